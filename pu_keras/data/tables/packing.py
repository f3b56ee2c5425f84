"""Opens a file that may be gzipped or zipped, and tells its format by its content."""

import gzip
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from pu_keras.data.tables.cells import listing
from pu_keras.utils.errors import PUError

SUFFIXES: tuple[str, ...] = (
    ".csv",
    ".tsv",
    ".tab",
    ".txt",
    ".dat",
    ".data",
    ".json",
    ".jsonl",
    ".ndjson",
)
SUFFIXES += (".parquet", ".pq", ".xlsx", ".xlsm", ".ris", ".nbib", ".bib", ".bibtex", ".ciw")
"""The usual suffixes of the formats that are read."""

OTHER_WORKBOOKS = (".xlsb", ".ods", ".numbers")

_UNREAD = {
    rb"(?s).{257}ustar": "a tar archive. Unpack it first",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd": "packed with bzip2, xz or Zstandard. Unpack it first",
    rb"7z\xbc\xaf|Rar!\x1a": "a 7-Zip or RAR archive. Unpack it first",
    rb"ARROW1|FEA1": "an Arrow or Feather file. Save the table as Parquet or CSV",
    rb"SQLite format 3": "an SQLite database. Save the table as CSV or Parquet",
    rb"\x89HDF": "an HDF5 file. Save the table as CSV or Parquet",
    rb"\x80[\x02-\x05]": "a pickle, which is never loaded. Save the table as CSV or Parquet",
    rb"\x93NUMPY": "a NumPy array. Give it the suffix .npy",
    rb"%PDF-": "a PDF document. Save the table as CSV or .xlsx",
}


@dataclass(frozen=True)
class TableFile:
    """A file that holds one table.

    Attributes:
        path: The file.
        member: The table's name inside it, if it is a zip archive.
    """

    path: Path
    member: str | None = None

    def __str__(self) -> str:
        return str(self.path)

    @classmethod
    def at(cls, path: Path) -> "TableFile":
        """Returns the table at a path, or the only one in a zip archive."""
        if path.exists() and not path.is_file():
            raise PUError(f"{path} is not a regular file, so it can't be read as a table.")
        try:
            with path.open("rb") as file:
                zipped = file.read(2) == b"PK" and path.suffix.lower() not in OTHER_WORKBOOKS
            return cls(path, _only_table(path) if zipped else None)
        except OSError as error:
            raise PUError(f"Can't read {path}: {error.strerror}.") from None

    @contextmanager
    def open(self) -> Iterator[Any]:
        """Yields the unpacked bytes as a file."""
        with self.path.open("rb") as file:
            try:
                if self.member is not None:
                    with zipfile.ZipFile(file) as archive, _open_member(self, archive) as member:
                        yield member
                else:
                    yield gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
                packing = "gzip" if self.member is None else "zip"
                raise PUError(
                    f"{self} is a damaged or incomplete {packing} file: {error}"
                ) from None

    def format(self) -> str:
        """Returns "parquet", "workbook" or "text", by the content: suffixes are often wrong."""
        with self.open() as file:
            start = file.read(512)
        if not start:
            raise PUError(f"{self} is empty.")
        # A signature such as PAR1 may also be a column's name, but then only text follows it.
        if not re.search(rb"[\0-\x08\x0e-\x19]|^%PDF-", start):
            return "text"
        suffix = PurePosixPath((self.member or self.path.name).lower()).suffix
        if start.startswith(b"\xd0\xcf\x11\xe0") or suffix in OTHER_WORKBOOKS:
            raise PUError(
                f"{self} is a password-protected workbook or is in a format other than .xlsx. "
                "Save it as .xlsx without a password, or as CSV."
            )
        for signature, description in _UNREAD.items():
            if re.match(signature, start):
                raise PUError(f"{self} is {description}.")
        return {b"PAR1": "parquet", b"PK\x03\x04": "workbook"}.get(start[:4], "text")


def _open_member(file: TableFile, archive: zipfile.ZipFile) -> Any:
    try:
        return archive.open(str(file.member))
    except RuntimeError as error:  # a password, or a rare kind of compression
        raise PUError(f"{file} can't be unpacked here, so unpack it first: {error}") from None


def _only_table(path: Path) -> str | None:
    """The name of the table in a zip archive, or None if the file is no such archive."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
    except zipfile.BadZipFile as error:
        if path.suffix.lower() == ".zip":
            raise PUError(f"{path} is a damaged or incomplete zip file: {error}") from None
        return None
    if "[Content_Types].xml" in names:
        return None
    files = [n for n in names if not n.endswith("/") and not re.search(r"(^|/)(\.|__MACOSX)", n)]
    tables = [n for n in files if PurePosixPath(n.lower()).suffix in SUFFIXES]
    tables = [n for n in tables if not re.search(r"(?i)(^|/)(readme|licen[cs]e)\b", n)]
    if len(found := tables or files) != 1:
        raise PUError(
            f"{path} is a zip archive of {listing(files, 5) or 'no file'}, but it must hold one "
            "table. Unpack it, and name the table itself."
        )
    return found[0]
