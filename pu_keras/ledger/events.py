"""The ledger's file: a list of events in SQLite that only ever grows."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from pu_keras.utils.errors import PUError, check_version

LEDGER = "ledger.sqlite"
FORMAT_VERSION = 1
WAIT_SECONDS = 120

OFFERED, YES, NO, SKIPPED, PENDING = "offered", "yes", "no", "skipped", "pending"
SIGNS = {YES: 1, NO: -1}
SUSPECT, DRAWN, PICKED, SECOND = "suspect", "drawn", "picked", "second"


class Event(NamedTuple):
    """A row was put before a reviewer, or got a verdict.

    Attributes:
        time: In UTC, as ISO 8601.
        row, id: The row's number, and its id or "".
        verdict: `OFFERED`, or one of the four answers.
        chosen: How the row came up: for its rank, by a draw, by a person, or for a second opinion.
        chance: That of being drawn, for this sheet or at this turn.
        source: The file that the verdict came from, if any.
        ticket: The row's `Ticket`, if it stands on a sheet.
        mark: A checksum of one of its cells, by which other data with the same ids is told apart.
    """

    time: str
    row: int
    id: str
    verdict: str
    reviewer: str = ""
    chosen: str = PICKED
    chance: float | None = None
    source: str = ""
    ticket: str = ""
    mark: int = 0


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


def has_answers(events: Sequence[Event]) -> bool:
    return any(event.verdict != OFFERED for event in events)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps others from adding events, and from replacing the folder.

    The lock lies beside the folder, since retraining swaps the folder itself. Where nothing can be
    written there, the folder can't be swapped either, and the lock lies inside.
    """
    from filelock import FileLock, Timeout

    folder = folder.resolve()
    place = folder.parent if os.access(folder.parent, os.W_OK) else folder
    try:
        with FileLock(place / f".{folder.name[:40]}.lock", timeout=WAIT_SECONDS):
            yield
    except Timeout:
        raise PUError(f"Another program has held {folder} for two minutes. Try again.") from None


def read(folder: Path) -> list[Event]:
    """All events, oldest first."""
    if not (folder / LEDGER).is_file():
        return []
    with _connected(folder, "read") as database:
        version = database.execute("PRAGMA user_version").fetchone()[0]
        if not version:  # its first transaction never ended
            return []
        check_version(folder / LEDGER, version, FORMAT_VERSION)
        query = f"SELECT {', '.join(Event._fields)} FROM events ORDER BY number"
        return [*map(Event._make, database.execute(query))]


def add(folder: Path, events: Sequence[Event]) -> None:
    """Appends all of the `events` or none. They are on disk when this returns."""
    with _connected(folder, "written") as database:
        database.execute("PRAGMA synchronous = EXTRA")
        database.execute("BEGIN IMMEDIATE")
        columns, places = ", ".join(Event._fields), ", ".join("?" * len(Event._fields))
        database.execute(
            f"CREATE TABLE IF NOT EXISTS events (number INTEGER PRIMARY KEY, {columns})"
        )
        database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        database.executemany(f"INSERT INTO events ({columns}) VALUES ({places})", events)
        database.execute("COMMIT")


@contextmanager
def _connected(folder: Path, action: str) -> Iterator[sqlite3.Connection]:
    path = folder / LEDGER
    try:
        with closing(sqlite3.connect(path, WAIT_SECONDS, isolation_level=None)) as database:
            yield database
    except sqlite3.Error as error:
        raise PUError(f"{path} can't be {action}: {error}. Nothing in it was changed.") from error
