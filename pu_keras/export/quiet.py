"""Keeps the converter's chatter from the user, and the user's logging from the converter."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

import tensorflow as tf


@contextmanager
def quiet() -> Iterator[None]:
    """Discards what TensorFlow prints. Its C++ code writes straight to the file descriptors."""
    with ExitStack() as stack:
        # A log handler that is made inside the block would keep writing to the closed sink. So
        # TensorFlow makes its own now, and absl finds one on the root logger and adds none.
        tf.get_logger()
        placeholder = logging.NullHandler()
        logging.root.addHandler(placeholder)
        stack.callback(logging.root.removeHandler, placeholder)

        sink = stack.enter_context(Path(os.devnull).open("w", encoding="utf-8"))
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        for descriptor in (1, 2):
            saved = os.dup(descriptor)
            stack.callback(os.close, saved)
            stack.callback(os.dup2, saved, descriptor)
            os.dup2(sink.fileno(), descriptor)
        stack.enter_context(redirect_stdout(sink))
        stack.enter_context(redirect_stderr(sink))
        yield
