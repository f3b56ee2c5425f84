"""Reads the search in a model folder of format 3, which held no row's contents.

Its ledger was one table of events, and `rows.parquet` had each row's number, id, label and score.
Both stay in the folder as they are until the next training.
"""

from __future__ import annotations

import json
import sqlite3
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pu_keras.migrations.sheets import offer_fields
from pu_keras.utils.deferred import pl
from pu_keras.utils.errors import PUError

ROSTER, VECTORS = "rows.parquet", "vectors.npy"
OFFERED = "offered"


class OldEvent(NamedTuple):
    """A row was `OFFERED`, or got a verdict.

    Attributes:
        chance: A sampled row's probability of being on its sheet, or of being drawn at its turn.
        offer: What `offer_fields` reads in its line of a sheet, if it stood on one.
        cell_hash: A hash of one of its cells.
    """

    time: str
    row: int
    id: str
    verdict: str
    reviewer: str
    chosen: str
    chance: float | None
    source: str
    offer: dict[str, Any] | None
    cell_hash: int


class OldRows(NamedTuple):
    """Each row's number in its input, and whatever else that release kept of it.

    Attributes:
        intakes: 0 for the first rows, and 1, 2 and so on for those that came later.
        copies: Which unlabeled rows equal a separate positive. It didn't say which one.
        grown_at: How many events the ledger held when the last of them came.
    """

    numbers: np.ndarray
    ids: list[str] | None
    labels: np.ndarray
    intakes: np.ndarray
    scores: np.ndarray
    values: np.ndarray | None
    vectors: np.ndarray | None
    copies: np.ndarray
    single_sample: bool
    grown_at: int


def read_events(database: sqlite3.Connection) -> list[OldEvent]:
    """All events, oldest first. The table stays in a ledger after it has been upgraded."""
    columns = "time, row, id, verdict, reviewer, chosen, chance, source, ticket, mark"
    found = database.execute(f"SELECT {columns} FROM events ORDER BY number")
    return [
        OldEvent._make([*e, offer_fields(ticket) if ticket else None, mark])
        for *e, ticket, mark in found
    ]


def read_rows(folder: Path) -> OldRows:
    try:
        frame = pl.read_parquet(content := (folder / ROSTER).read_bytes())
        facts = json.loads(pl.read_parquet_metadata(content)["roster"])
    except (OSError, pl.exceptions.PolarsError) as error:
        raise PUError(f"{folder / ROSTER} is missing or damaged. Restore it.") from error
    has_vectors = (folder / VECTORS).is_file()
    return OldRows(
        frame["numbers"].to_numpy().astype(np.int64),
        frame["ids"].to_list() if "ids" in frame else None,
        frame["labels"].to_numpy(),
        frame["batches"].to_numpy(),
        frame["scores"].to_numpy(),
        frame["values"].to_numpy() if "values" in frame else None,
        np.load(folder / VECTORS, allow_pickle=False) if has_vectors else None,
        frame["copies"].to_numpy() if "copies" in frame else np.zeros(len(frame), bool),
        facts["single_sample"],
        facts["since"],
    )
