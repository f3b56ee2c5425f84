"""Writes CSV files in which no cell can run as a spreadsheet formula."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from pu_keras.utils.deferred import pl
from pu_keras.utils.errors import PUError
from pu_keras.utils.files import PathLike, atomic

_NEGATIVE = r"^-[0-9]*[.,]?[0-9]+(?:[eE][+-]?[0-9]+)?$"
_SIGN = r'(?:[\s--[\t\r\n]]|[\x00\x{200b}\x{feff}"])*[=+\-@＝＋－＠]'


@contextmanager
def csv_writer(
    path: PathLike, header: Sequence[str], overwrite: bool = False
) -> Iterator[Callable[[Sequence[np.ndarray]], None]]:
    """Yields a function that appends rows, given as one array for each name in `header`.

    The file is UTF-8, and appears only if the block ends without an error.
    """
    with atomic(path, overwrite) as draft, draft.open("wb") as file:

        def write(columns: Sequence[np.ndarray]) -> None:
            lengths = [len(column) for column in columns]
            if len(columns) != len(header) or len(set(lengths)) > 1:
                raise PUError(
                    f"{path} needs {len(header)} columns of one length. Received lengths: {lengths}"
                )
            frame = pl.DataFrame({str(i): _series(column) for i, column in enumerate(columns)})
            # A lone empty cell is quoted, or its row would be a blank line.
            empty = '""' if len(header) == 1 else ""
            file.write(frame.write_csv(include_header=False, null_value=empty).encode())

        write([np.array([name], object) for name in header])
        yield write


def spreadsheet_safe(texts: Sequence[str]) -> list[str]:
    """The texts as `csv_writer` would write them, for a file that something else writes."""
    return _series(np.array(texts, object)).fill_null("").to_list()


def _series(column: np.ndarray) -> pl.Series:
    column = np.asarray(column)
    if column.dtype.kind == "f":
        return pl.Series(column, nan_to_null=True)
    if column.dtype.kind in "biu":
        return pl.Series(column.astype(np.uint8) if column.dtype.kind == "b" else column)
    values = column.tolist()
    if column.dtype.kind not in "TU":
        values = ["" if value is None or value != value else str(value) for value in values]
    texts = pl.Series(values, dtype=pl.String).replace("", None)
    if not texts.str.contains(r"[=+@＝＋－＠\t\r]|(?:^|[^0-9A-Za-z])-").any():
        return texts
    cell = pl.first()
    # A spreadsheet that splits at semicolons or tabs starts new cells inside ours.
    inner = cell.str.replace_all(rf"([;\t\r\n])({_SIGN})", "${1}'${2}")
    risky = cell.str.contains(rf"^(?:[\t\r]|{_SIGN})") & ~cell.str.contains(_NEGATIVE)
    safe = pl.when(risky).then("'" + inner).otherwise(inner)
    return texts.to_frame().select(safe).to_series()
