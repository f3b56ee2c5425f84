"""The rows of a search by their names, without their contents."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pu_keras.data.inputs.kind import POSITIVE
from pu_keras.data.pudata import PUData
from pu_keras.data.splits import copies_of_labeled
from pu_keras.data.tables.ids import NOT_FOUND, match_ids
from pu_keras.ledger.events import Event
from pu_keras.ledger.tickets import id_name_of
from pu_keras.utils.deferred import pl

GONE = NOT_FOUND
"""The position of a row that is no longer in the data."""


@dataclass(frozen=True, eq=False)
class Roster:
    """Each array has an entry for each position.

    Attributes:
        batches: 0 for the first rows, and 1, 2 and so on for those that came later.
        values: What each row is worth if it is positive, where the user has said.
        scores: Each row's out-of-fold score, once a model has trained.
        since: How many events the ledger held when the last batch came.
        copies: Which rows of U also stand among the labeled ones, if the two were given apart.
    """

    numbers: np.ndarray
    ids: pl.Series | None
    labels: np.ndarray
    batches: np.ndarray
    values: np.ndarray | None
    scores: np.ndarray | None
    single_sample: bool
    since: int = 0
    copies: np.ndarray | None = None

    @classmethod
    def of(cls, data: PUData) -> Roster:
        name = id_name_of(data.inputs)
        ids = None if name is None else pl.Series(data.inputs.kept[name][data.index].tolist())
        batches = np.zeros(len(data), np.int16)
        copies = None if data.single_sample else copies_of_labeled(data.contents, data.labeled)
        arrays = data.row_numbers, ids, data.labels, batches, data.values
        return cls(*arrays, None, data.single_sample, copies=copies)

    def after(self, earlier: Roster, events: int) -> Roster:
        """The roster with the batches of an `earlier` one, and its other rows as the next."""
        found = earlier.find(self.numbers, self.ids)
        batches = np.where(found == GONE, earlier.batches.max() + 1, earlier.batches[found])
        grew = ((found == GONE) & ~self.labeled).any()
        return replace(self, batches=batches, since=events if grew else earlier.since)

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def labeled(self) -> np.ndarray:
        return self.labels == POSITIVE

    def find(self, numbers: Sequence[int] | np.ndarray, ids: Any) -> np.ndarray:
        """The position of each row, or `GONE`: by its id if both have ids, else by its number."""
        if not len(numbers):
            return np.empty(0, int)
        order = self._unlabeled_first
        found = match_ids(pl.Series(self.numbers[order]), pl.Series(numbers), exact=True)
        if self.ids is not None and ids is not None:
            ids = pl.Series(ids, dtype=pl.String)
            found = np.where(ids != "", match_ids(self.ids.gather(order), ids), found)
        return np.where(found < 0, GONE, order[found])

    def positions(self, events: Sequence[Event]) -> np.ndarray:
        return self.find([event.row for event in events], [event.id for event in events])

    def key(self, position: int) -> tuple[int, str]:
        """The `row` and the `id` of an event."""
        return int(self.numbers[position]), "" if self.ids is None else self.ids[int(position)]

    def name(self, position: int) -> str:
        """What a message calls a row: its id, or else its number."""
        row, name = self.key(position)
        return name or f"row {row}"

    @cached_property
    def _unlabeled_first(self) -> np.ndarray:
        """P and U may use the same numbers or ids, and verdicts are about U."""
        return np.argsort(np.abs(self.labels) + self.labeled, kind="stable")

    def write(self, path: Path) -> None:
        columns = {name: getattr(self, name) for name in _COLUMNS}
        facts = json.dumps({"single_sample": self.single_sample, "since": self.since})
        frame = pl.DataFrame({name: each for name, each in columns.items() if each is not None})
        frame.write_parquet(path, metadata={"roster": facts})

    @classmethod
    def read(cls, path: Path) -> Roster:
        frame = pl.read_parquet(path, glob=False)
        columns: dict[str, Any] = dict.fromkeys(_COLUMNS)
        columns |= {c.name: c if c.name == "ids" else c.to_numpy() for c in frame}
        return cls(**columns, **json.loads(pl.read_parquet_metadata(path)["roster"]))


_COLUMNS = ("numbers", "ids", "labels", "batches", "values", "scores", "copies")
