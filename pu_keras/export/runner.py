"""Puts the edge runner beside a TFLite file. It lies in the wheel, or in a checkout's export/."""

from pathlib import Path

from pu_keras.utils.files import atomic, check_free

NAME = "edge_runner.py"
_HERE = Path(__file__).parent
_SOURCE = (_HERE / "files" if (_HERE / "files").is_dir() else _HERE.parents[1] / "export") / NAME


def check_place(model: Path, overwrite: bool) -> None:
    """Refuses to replace another file of that name unasked. Several models may share a runner."""
    runner = model.with_name(NAME)
    check_free(
        runner, overwrite or (runner.is_file() and runner.read_bytes() == _SOURCE.read_bytes())
    )


def write(model: Path) -> Path:
    """Writes the runner beside `model`, and returns its path."""
    with atomic(model.with_name(NAME), overwrite=True) as draft:
        draft.write_bytes(_SOURCE.read_bytes())
    return model.with_name(NAME)
