"""The files of a search in a model folder."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pu_keras.ledger import events as ledger
from pu_keras.ledger.events import Event
from pu_keras.ledger.roster import Roster

ROSTER, VECTORS = "rows.parquet", "vectors.npy"


@dataclass(frozen=True)
class Record:
    """A search as a model saw it. `vectors` are a pretrained network's, one for each row."""

    roster: Roster
    events: list[Event]
    vectors: np.ndarray | None = None

    @classmethod
    def read(cls, folder: Path) -> "Record | None":
        """It is None for a private folder, and for one from before there were ledgers."""
        if not (folder / ROSTER).is_file():
            return None
        has_vectors = (folder / VECTORS).is_file()
        vectors = np.load(folder / VECTORS, allow_pickle=False) if has_vectors else None
        return cls(Roster.read(folder / ROSTER), ledger.read(folder), vectors)

    def write(self, folder: Path, kept: list[Event]) -> None:
        """`kept` are the events of the folder that this replaces, which may have grown since."""
        self.roster.write(folder / ROSTER)
        if self.vectors is not None:
            np.save(folder / VECTORS, self.vectors.astype(np.float16))
        ledger.add(folder, list(dict.fromkeys([*kept, *self.events])))
