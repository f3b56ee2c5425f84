"""Records from an Excel workbook."""

import warnings
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from pu_keras import progress
from pu_keras.errors import PUError
from pu_keras.inputs.table.cells import cell_text, listing, name_key
from pu_keras.inputs.table.layout import Record


def read_workbook(path: Path, sheet: str | None, expected: Sequence[str]) -> Generator[Record]:
    """The rows of the named sheet, or of the one that looks most like the `expected` table."""
    import openpyxl

    with path.open("rb") as file, _damage(path):
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        yield from _rows(_choose(path, book.worksheets, sheet, expected))


@contextmanager
def _damage(path: Path) -> Iterator[None]:
    # openpyxl warns of styles that it drops, and damage surfaces as almost any exception.
    warnings.filterwarnings("ignore", category=UserWarning, module=r"openpyxl\.")
    try:
        yield
    except PUError:
        raise
    except Exception as error:
        raise PUError(f"{path} is damaged or is not an .xlsx workbook: {error}") from None


def _rows(sheet: Any) -> Iterator[Record]:
    sheet.reset_dimensions()  # some programs record a wrong size, which would cut the table short
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = [cell_text(value) for value in values]
        while cells and not cells[-1]:
            cells.pop()
        yield number, cells


def _choose(path: Path, sheets: list[Any], wanted: str | None, expected: Sequence[str]) -> Any:
    titles = [sheet.title for sheet in sheets]
    if wanted is not None:
        for key in (str, name_key):
            for sheet in sheets:
                if key(sheet.title) == key(str(wanted)):
                    return sheet
        raise PUError(
            f"{path} has no sheet {wanted!r} (--sheet, `sheet` in Python). "
            f"Its sheets are {listing(titles)}."
        )
    keys = set(map(name_key, expected))

    def likeness(sheet: Any) -> tuple[bool, int, int]:
        rows = [cells for _, cells in islice(_rows(sheet), 30) if cells]
        named = max((len(keys & set(map(name_key, row))) for row in rows), default=0)
        return sheet.sheet_state == "visible", named, sum(map(len, rows[-1:]))

    if len(sheets) == 1:
        return sheets[0]
    chosen = max(sheets, key=likeness)
    progress.say(
        f"{path}: reading sheet {chosen.title!r} out of {listing(titles)}. "
        "Choose another with --sheet (`sheet` in Python)."
    )
    return chosen
