"""The rows of a search, without their contents: each one's key, id, and where its contents lie."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from pu_keras.data.tables.ids import NOT_FOUND, match_ids
from pu_keras.utils.deferred import pl

_NONE = partial(np.empty, 0, np.int64)


def batch_index(
    keys: np.ndarray,
    places: np.ndarray,
    ids: Any,
    labels: np.ndarray,
    in_population: np.ndarray,
    groups: np.ndarray | None = None,
    times: np.ndarray | None = None,
    values: np.ndarray | None = None,
    changed: np.ndarray | None = None,
) -> pl.DataFrame:
    """What a batch's file `NAME.parquet` says of each of its rows. See `RowIndex`."""
    count = len(keys)
    return pl.DataFrame(
        [
            pl.Series("row", keys, pl.Int64),
            pl.Series("place", places, pl.Int64),
            pl.Series("id", [""] * count if ids is None else ids, pl.String),
            pl.Series("label", labels, pl.Int8),
            pl.Series("in_population", in_population, pl.Boolean),
            pl.Series("group", np.full(count, np.nan) if groups is None else groups, pl.Float64),
            pl.Series("time", np.full(count, np.nan) if times is None else times, pl.Float64),
            pl.Series("value", np.full(count, np.nan) if values is None else values, pl.Float64),
            pl.Series("changed", np.zeros(count, bool) if changed is None else changed, pl.Boolean),
        ]
    )


@dataclass(frozen=True, eq=False)
class RowIndex:
    """Each array has an entry for each *position*, which counts the rows in the order of arrival.

    Attributes:
        keys: The `row` of every output. Rows of separate inputs of positives or negatives count
            down from -1.
        ids: The id or the file's name, or "".
        batches, places: The batch with the row's newest version, and its place in there.
        changed_in: The batch in which it came, or last changed in a cell that the model reads.
        first_batches, first_labels: The batch that it first came in, and its label then.
        in_population: Whether it belongs to the sample of the population. Separate positives of
            case-control data don't, and nor do separate negatives.
        groups, times: Those that were given beside the rows, and otherwise NaN.
        values: The newest version's value as it was given, if that came after the first inputs.
    """

    keys: np.ndarray = field(default_factory=_NONE)
    ids: pl.Series = field(default_factory=lambda: pl.Series("id", [], pl.String))
    batches: np.ndarray = field(default_factory=_NONE)
    places: np.ndarray = field(default_factory=_NONE)
    changed_in: np.ndarray = field(default_factory=_NONE)
    first_batches: np.ndarray = field(default_factory=_NONE)
    first_labels: np.ndarray = field(default_factory=partial(np.empty, 0, np.int8))
    in_population: np.ndarray = field(default_factory=partial(np.empty, 0, bool))
    groups: np.ndarray = field(default_factory=partial(np.empty, 0))
    times: np.ndarray = field(default_factory=partial(np.empty, 0))
    values: np.ndarray = field(default_factory=partial(np.empty, 0))

    def __len__(self) -> int:
        return len(self.keys)

    def with_batch(self, index: pl.DataFrame, batch: int) -> RowIndex:
        """The rows after a batch, whose known keys bring newer versions."""
        found = self.positions(index["row"].to_numpy())
        new, newer = index.filter(found == NOT_FOUND), index.filter(found != NOT_FOUND)

        def longer(old: np.ndarray, column: str) -> np.ndarray:
            return np.append(old, new[column].to_numpy())

        batches = np.append(self.batches, np.full(len(new), batch))
        places, groups = longer(self.places, "place"), longer(self.groups, "group")
        times, known = longer(self.times, "time"), found[found != NOT_FOUND]
        batches[known], places[known] = batch, newer["place"].to_numpy()
        changed_in = np.append(self.changed_in, np.full(len(new), batch))
        changed_in[known[newer["changed"].to_numpy()]] = batch
        values = longer(self.values, "value")
        values[known] = newer["value"].to_numpy()
        for own, column in ((groups, newer["group"]), (times, newer["time"])):
            own[known] = np.where(column.is_nan(), own[known], column)
        return RowIndex(
            longer(self.keys, "row"),
            pl.concat([self.ids, new["id"]], rechunk=True),
            batches,
            places,
            changed_in,
            np.append(self.first_batches, np.full(len(new), batch)),
            longer(self.first_labels, "label"),
            longer(self.in_population, "in_population"),
            groups,
            times,
            values,
        )

    def positions(self, keys: Sequence[int] | np.ndarray) -> np.ndarray:
        """The position of each key, or `NOT_FOUND`."""
        order, in_order = self._sorted
        found = np.searchsorted(in_order[:-1], keys)
        return np.where(in_order[found] == keys, order[found], NOT_FOUND)

    def position(self, key: int) -> int:
        """The position of a key, or `NOT_FOUND`."""
        order, in_order = self._sorted
        found = in_order[:-1].searchsorted(key)
        return int(order[found]) if in_order[found] == key else NOT_FOUND

    def with_ids(self, ids: Any, among: np.ndarray | None = None) -> np.ndarray:
        """The position of the latest row with each id, or what `match_ids` gives for none.

        Only the positions `among` count. By default, separate positives and negatives come last.
        """
        order = np.arange(len(self)) if among is None else among
        order = order[::-1][np.argsort(self.keys[order[::-1]] < 0, kind="stable")]
        found = match_ids(self.ids.gather(order), ids)
        return np.where(found < 0, found, np.append(order, NOT_FOUND)[found.clip(min=0)])

    def name(self, position: int) -> str:
        """What a message calls a row: its id, or else its key."""
        return self.ids[int(position)] or f"row {self.keys[position]}"

    @cached_property
    def _sorted(self) -> tuple[np.ndarray, np.ndarray]:
        """The positions by rising key, and those keys. Each ends with an entry for no row."""
        order = np.argsort(self.keys, kind="stable")
        return np.append(order, NOT_FOUND), np.append(self.keys[order], 0)
