"""The `pu-keras` command. Nothing here imports TensorFlow before a command needs it."""

import atexit
import gc
import io
import os
import re
import signal
import sys
import warnings
from collections import Counter
from typing import Any

import typer

from pu_keras.cli.quiet import silence_libraries
from pu_keras.utils.commands import FLAGS
from pu_keras.utils.errors import SEVERAL_LABELS, PUError
from pu_keras.utils.threads import split_alike_everywhere

TRAINING = {"train", "update", "tune", "compare", "zoo"}
"""The commands that follow `KERAS_BACKEND`."""


def main() -> None:
    """Runs a command. A user's mistake ends with one message and exit status 2."""
    silence_libraries()
    gc.set_threshold(100_000, 50, 100)  # TensorFlow makes millions of objects that all stay
    atexit.register(gc.freeze)  # and collecting them at the end would take over a second
    if not os.environ.get("KERAS_BACKEND") or not set(sys.argv[1:2]) & TRAINING:
        os.environ["KERAS_BACKEND"] = "tensorflow"
    if isinstance(sys.stdout, io.TextIOWrapper):  # tables hold π and ±, which some code pages lack
        sys.stdout.reconfigure(encoding="utf-8")
    warnings.showwarning = _show_warning
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that scratch files are removed
    if sys.argv[1:2] in (["tune"], ["compare"], ["demo"], ["zoo"]):  # `train` does this itself
        split_alike_everywhere()
    from pu_keras.cli.commands import app

    command = typer.main.get_command(app)
    _hide_types_of_flags(command)
    try:
        _refuse_repeated_options(command, sys.argv[1:])
        command(prog_name="pu-keras")
    except (PUError, OSError) as error:
        print(f"Error: {_with_flags(str(error))}", file=sys.stderr)
        sys.exit(2)


def _hide_types_of_flags(command: Any, parent: typer.Context | None = None) -> None:
    """A flag takes no value, so `--help` must not show `<bool>` beside it."""
    context = typer.Context(command, parent, **command.context_settings)
    for parameter in command.get_params(context):
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    for subcommand in getattr(command, "commands", {}).values():
        _hide_types_of_flags(subcommand, context)


def _refuse_repeated_options(command: Any, words: list[str]) -> None:
    """Refuses an option that takes one value and is given twice. Typer would keep only the last."""
    context = typer.Context(command, resilient_parsing=True, **command.context_settings)
    _, rest, given = command.make_parser(context).parse_args([*words])
    for option, count in Counter(given).items():
        is_switch = getattr(option, "is_flag", False) and not option.secondary_opts
        if count > 1 and not (option.multiple or is_switch):
            name = " or ".join([max(option.opts, key=len), *option.secondary_opts])
            more = f" {SEVERAL_LABELS}" * (name == "--label")
            raise PUError(
                f"{name} takes one value, but is given {count} times. Give it once.{more}"
            )
    if rest and (subcommand := getattr(command, "commands", {}).get(rest[0])):
        _refuse_repeated_options(subcommand, rest[1:])


def _with_flags(message: str) -> str:
    """The message with the flags that were typed, in place of the Python arguments behind them."""
    typed = {word.partition("=")[0] for word in sys.argv[1:]} - {"--data"}  # a recipe has a `data`

    def flag(found: re.Match[str]) -> str:
        name = FLAGS.get(found[1], found[1].replace("_", "-"))
        return next((f for f in (f"--{name}", f"--target-{name}") if f in typed), found[0])

    return re.sub(r"`(\w+)`(?! in Python)", flag, message)


def _show_warning(message: Any, category: type, filename: str, *_: Any, **__: Any) -> None:
    """Our own warnings are for users. Those of libraries are for us, and show in the tests."""
    if "pu_keras" in filename:
        print(f"Warning: {message}", file=sys.stderr)
