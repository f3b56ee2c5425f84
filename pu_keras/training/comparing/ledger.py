"""The folder in which a comparison keeps its finished runs, so that it can go on."""

import json
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pu_keras.training.comparing.results import PLOT, RUNS, TABLE
from pu_keras.utils.errors import PUError, check_version
from pu_keras.utils.files import PathLike, atomic, check_free

FORMAT_VERSION = 1
LEDGER, CHECKPOINTS = "comparison.json", ".checkpoints"


@dataclass
class Ledger:
    """What all runs have in common, the shared prior, and the runs so far, by their keys."""

    folder: Path | None
    settings: dict[str, Any]
    prior: float | None = None
    runs: dict[str, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def open(cls, out: PathLike | None, settings: dict[str, Any], overwrite: bool) -> "Ledger":
        """The ledger in `out` if it has these `settings`, or else a new one. Nothing is written."""
        folder = None if out is None else check_folder(out)
        if folder is None or overwrite or not (folder / LEDGER).exists():
            return cls(folder, settings)
        stored = _read(folder / LEDGER)
        changed = [name for name in settings if settings[name] != stored["settings"].get(name)]
        if changed:
            raise PUError(
                f"{folder} holds a comparison with another {' and '.join(changed)}. Choose another "
                "folder, or start anew with --overwrite (overwrite=True in Python)."
            )
        return cls(folder, settings, stored["prior"], stored["runs"])

    def checkpoints(self, name: str) -> Path | None:
        """A folder for the checkpoints of one piece of work."""
        return self.folder and self.folder / CHECKPOINTS / name

    def begin(self) -> None:
        """Removes what another comparison has left in the folder."""
        if self.folder is not None and self.prior is None:
            self.clear_checkpoints()
            for name in (RUNS, TABLE, PLOT):
                (self.folder / name).unlink(missing_ok=True)
            self.save()

    def clear_checkpoints(self) -> None:
        if self.folder is not None and (self.folder / CHECKPOINTS).exists():
            shutil.rmtree(self.folder / CHECKPOINTS)

    def save(self) -> None:
        if self.folder is not None:
            content = {"settings": self.settings, "prior": self.prior, "runs": self.runs}
            with atomic(self.folder / LEDGER, overwrite=True) as draft:
                text = json.dumps({"format_version": FORMAT_VERSION, **content}, indent=1)
                draft.write_text(text + "\n", encoding="utf-8")


def check_folder(out: PathLike) -> Path:
    """Refuses a folder that holds something other than a comparison."""
    folder = check_free(out, overwrite=True, folder=True)
    if any(folder.glob("[!.]*")) and not (folder / LEDGER).exists():
        raise PUError(f"{folder} holds something other than a comparison. Choose another folder.")
    return folder


def _read(path: Path) -> dict[str, Any]:
    try:
        stored = dict(json.loads(path.read_bytes()))
        check_version(path, stored.get("format_version"), FORMAT_VERSION)
        return {name: dict(stored[name]) for name in ("settings", "runs")} | {
            "prior": stored["prior"]
        }
    except PUError:
        raise
    except (ValueError, TypeError, KeyError) as error:
        raise PUError(
            f"{path} is damaged. Start anew with --overwrite (overwrite=True in Python)."
        ) from error
