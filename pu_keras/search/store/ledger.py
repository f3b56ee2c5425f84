"""`ledger.sqlite`: a table for each kind of record, with a `step` that orders all records.

A transaction is the lock. Its records are on the disk when it ends, or none of them is.
"""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, get_type_hints

from pu_keras.search.store.records import TABLES, Record
from pu_keras.utils.errors import PUError, check_version

FORMAT_VERSION = 2
WAIT_SECONDS = 120
_TABLE_OF = {kind: table for table, kind in TABLES.items()}


class Transaction:
    """An open ledger, which no other program changes meanwhile."""

    def __init__(self, path: Path, database: sqlite3.Connection):
        self.path, self.database = path, database

    @property
    def version(self) -> int:
        """The file's format version. It is 0 for an empty file."""
        version = self.database.execute("PRAGMA user_version").fetchone()[0]
        return version and check_version(self.path, version, FORMAT_VERSION)

    def began(self) -> str | None:
        """The time of the first record, which tells one search from another."""
        found = self.database.execute("SELECT time FROM settings WHERE step = 0").fetchone()
        return found and found[0]

    def read(self, start: int) -> list[Record]:
        """The records from the step `start` on, oldest first."""
        found = {}
        for table, kind in TABLES.items():
            query = f"SELECT step, {', '.join(kind._fields)} FROM {table} WHERE step >= ?"
            for step, *values in self.database.execute(query, [start]):
                for i in _json_fields(table):
                    values[i] = json.loads(values[i])
                found[step] = kind._make(values)
        if missing := set(range(start, start + len(found))) - found.keys():
            raise PUError(f"{self.path} is damaged: step {min(missing)} is missing. Restore it.")
        return [found[step] for step in sorted(found)]

    def append(self, start: int, records: Sequence[Record]) -> None:
        """Writes the `records` as the steps from `start` on."""
        for step, record in enumerate(records, start):
            values: list[Any] = [step, *record]
            table = _TABLE_OF[type(record)]
            for i in _json_fields(table):
                values[i + 1] = json.dumps(values[i + 1], allow_nan=False)
            places = ", ".join("?" * len(values))
            self.database.execute(f"INSERT INTO {table} VALUES ({places})", values)

    def start_anew(self) -> None:
        """Leaves an empty table for each kind of record."""
        for table, kind in TABLES.items():
            self.database.execute(f"DROP TABLE IF EXISTS {table}")
            columns = ", ".join(kind._fields)
            self.database.execute(f"CREATE TABLE {table} (step INTEGER PRIMARY KEY, {columns})")
        self.database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


@contextmanager
def transaction(path: Path, *, write: bool = False, create: bool = False) -> Iterator[Transaction]:
    """Opens the ledger at `path`. What the block writes counts only if it ends without an error."""
    address = f"{path.absolute().as_uri()}?mode={'rwc' if create else 'rw'}"
    try:
        with closing(
            sqlite3.connect(address, WAIT_SECONDS, uri=True, isolation_level=None)
        ) as file:
            file.execute("PRAGMA synchronous = EXTRA")
            file.execute("PRAGMA fullfsync = ON")  # on macOS, fsync stops at the drive's cache
            file.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield Transaction(path, file)
            file.execute("COMMIT")
    except sqlite3.Error as error:
        action = "written" if write else "read"
        raise PUError(f"{path} can't be {action}: {error}. Nothing in it was changed.") from error
    except UnicodeEncodeError as error:
        raise PUError(
            f"A ledger holds only valid Unicode text. Received: {error.object!r}"
        ) from None


@cache
def _json_fields(table: str) -> tuple[int, ...]:
    """The places of a record's dicts and lists, which are stored as JSON."""
    hints = map(str, get_type_hints(TABLES[table]).values())
    return tuple(i for i, hint in enumerate(hints) if hint.startswith(("dict", "list")))
