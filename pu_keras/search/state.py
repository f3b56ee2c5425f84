"""A model folder as a search sees it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pu_keras.classifier import manifest
from pu_keras.estimates.labeling import Labeling
from pu_keras.ledger import events as ledger
from pu_keras.ledger.record import Record
from pu_keras.ledger.standing import Standing
from pu_keras.utils.commands import shown
from pu_keras.utils.errors import PUError


@dataclass(frozen=True, eq=False)
class State:
    """What the last training left in `folder`. Only the ledger changes until the next one."""

    folder: Path
    content: dict[str, Any]
    labeling: Labeling
    stored: Record | None

    @classmethod
    def read(cls, folder: Path, last: "State | None" = None) -> "State":
        """Returns the `last` state if the folder hasn't been trained again since."""
        content = manifest.read(folder)
        if last is not None and last.content == content:
            return last
        manifest.check_files(folder, content)
        return cls(folder, content, manifest.read_labeling(folder, content), Record.read(folder))

    @cached_property
    def origin(self) -> dict[str, Any]:
        return dict(self.content["origin"] or {})

    @property
    def is_private(self) -> bool:
        return self.stored is None and not (self.folder / manifest.HIDDEN).exists()

    @property
    def record(self) -> Record:
        """Refuses a folder that has no ledger."""
        if self.stored is None:
            raise self.no_ledger()
        return self.stored

    def no_ledger(self) -> PUError:
        if self.is_private:
            return PUError(
                f"{self.folder} is private or holds only a classifier, so it has no ledger. Review "
                "it with --out SHEET and `train --verdicts`, or train without --private."
            )
        return PUError(
            f"{self.folder} has no ledger yet. Run `{shown('update', self.folder)}` to start one, "
            "with any sheets that it was trained on as --verdicts."
        )

    def standing(self) -> Standing:
        """Reads the ledger as it is now."""
        return Standing.of(ledger.read(self.folder), self.record.roster)
