"""Calls one of our functions in a new process on TensorFlow, which alone can convert a model."""

import importlib.util
import json
import os
import pkgutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pu_keras.utils import progress
from pu_keras.utils.errors import PUError


def on_tensorflow(what: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """The function's result. It and the arguments pass as JSON, with paths as text."""
    if importlib.util.find_spec("tensorflow") is None:
        raise PUError(
            f"{what} needs TensorFlow, which isn't installed. Save the classifier, and run "
            "`pu-keras export` on its folder where it is."
        )
    request = [f"{function.__module__}:{function.__name__}", progress.is_verbose(), *arguments]
    settings = {"TF_CPP_MIN_LOG_LEVEL": "3", **os.environ, "KERAS_BACKEND": "tensorflow"}
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder) / "answer.json"
        command = [sys.executable, "-P", "-m", __name__, str(answer)]
        sent = json.dumps(request, default=str).encode()
        code = subprocess.run(command, input=sent, env=settings, check=False).returncode
        if not answer.exists():
            raise PUError(f"{what} failed: the process on TensorFlow ended with status {code}.")
        outcome = json.loads(answer.read_text("utf-8"))
    if "error" in outcome:
        raise PUError(outcome["error"])
    return outcome["result"]


def main(answer: Path) -> None:
    name, verbose, *arguments = json.load(sys.stdin)
    try:
        with progress.verbosity(verbose):
            outcome = {"result": pkgutil.resolve_name(name)(*arguments)}
    except (PUError, OSError) as error:
        outcome = {"error": str(error)}
    answer.write_text(json.dumps(outcome, default=str), "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
