"""Keeps the libraries' log lines away from a command's user.

TensorFlow writes some lines straight to the standard error descriptor before it reads its own
log settings, such as the note that oneDNN is on. So the descriptor leads through a small filter
process for as long as the command runs. That works whenever and in whichever thread TensorFlow is
imported, and the last words of a crash still arrive, since the filter outlives the command.
"""

import atexit
import logging
import os
import subprocess
import sys
from contextlib import suppress

_STDERR = 2
_FILTER = r"""
import re, sys
noise = re.compile(
    rb"[IW]\d{4} [\d:.]+ +\d+ \S+:\d+\] "
    rb"|WARNING: All log messages before absl::InitializeLog"
    rb"|INFO: Created TensorFlow Lite"
)
for line in sys.stdin.buffer:
    if not noise.match(line):
        sys.stderr.buffer.write(line)
        sys.stderr.buffer.flush()
"""


def silence_libraries() -> None:
    """Hides the libraries' notes and warnings, unless `TF_CPP_MIN_LOG_LEVEL` asks for them."""
    if os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") != "3":
        return
    os.environ.setdefault("GLOG_minloglevel", "3")
    for name in ("tensorflow", "absl", "huggingface_hub"):
        logging.getLogger(name).disabled = True
    if sys.stderr is sys.__stderr__:  # otherwise a calling program has taken charge of it
        _filter_native_lines()


def _filter_native_lines() -> None:
    """Python's own `sys.stderr` bypasses the filter, so that no message is delayed or dropped."""
    if sys.stderr is None:
        return
    direct = os.dup(_STDERR)
    process = subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _FILTER],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        start_new_session=True,  # Ctrl-C is for the command alone
    )
    assert process.stdin is not None
    with process.stdin as pipe:
        os.dup2(pipe.fileno(), _STDERR)
    sys.stderr = os.fdopen(
        direct, "w", buffering=1, encoding=sys.stderr.encoding, errors=sys.stderr.errors
    )

    @atexit.register
    def finish() -> None:
        os.dup2(direct, _STDERR)
        with suppress(subprocess.TimeoutExpired):  # a child process may still hold the pipe
            process.wait(timeout=1)
