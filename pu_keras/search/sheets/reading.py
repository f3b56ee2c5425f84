"""Reads a filled sheet, or a plain table of rows and verdicts, line by line."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pu_keras.data.inputs.kind import is_path
from pu_keras.data.tables.verbatim import VerbatimTable, read_verbatim
from pu_keras.search.sheets.locating import Locator, plain
from pu_keras.search.sheets.offer_ids import OfferId
from pu_keras.search.sheets.verdict_words import read_verdicts
from pu_keras.search.showing import DRAW, REVIEWER, ROW, VERDICT, own_name
from pu_keras.search.store.cells import cells_of
from pu_keras.search.store.store import Store
from pu_keras.utils.errors import PUError

REASON, NOTE = "reason", "note"


class Line(NamedTuple):
    """One line of a file of verdicts.

    Attributes:
        position: Its row's, or `NOT_FOUND` if the row of a sheet's line isn't in this search.
        verdict: It is "" if the row wasn't reviewed.
        source: The file, or "" for a frame.
        place: Where the line stands, for messages.
    """

    position: int
    verdict: str
    reviewer: str
    reason: str
    note: str
    source: str
    place: str
    offer: OfferId | None


def read_lines(source: Any, store: Store, locator: Locator) -> list[Line]:
    if is_path(source) and not Path(source).exists():
        raise PUError(f"{source} does not exist.")
    if is_path(source) and Path(source).suffix.lower() in (".html", ".htm"):
        raise PUError(
            f"{source} is the page, and the browser keeps its answers. Open it, press Download, "
            "and give the CSV file that it saves."
        )
    id_name = store.state.settings.id_name
    sheet = read_verbatim(source, [own_name(id_name) if id_name else ROW, VERDICT])
    places, empty = [sheet.table.at(line) for line in sheet.lines], [""] * len(sheet.lines)
    verdicts = _verdicts(sheet, places, store.state.settings.reading)
    offers = list(map(_offer_id, sheet.column(DRAW) or empty, places))
    positions = locator.positions(sheet, places, offers, any(verdicts))
    reviewers = [" ".join(name.split()) for name in sheet.column(REVIEWER) or empty]
    remarks = (_remarks(sheet, name, store, positions) for name in (REASON, NOTE))
    sources = [sheet.table.source if is_path(source) else ""] * len(places)
    columns = positions.tolist(), verdicts, reviewers, *remarks, sources, places, offers
    return [*map(Line._make, zip(*columns, strict=True))]


def _verdicts(sheet: VerbatimTable, places: list[str], reading: dict[str, Any]) -> list[str]:
    column = sheet.column(VERDICT)
    if column is None and len(sheet.columns) == 2:
        column = sheet.columns[1]
    if column is None:
        raise PUError(f"{sheet.table.source} has no column {VERDICT!r}. {sheet.table.describe()}")
    # The page asks whether a row is a positive, whatever a "no" among the labels stands for.
    from_page = [*sheet.table.names][-2:] == [VERDICT, DRAW]
    answered_there = from_page and set(column) <= {"yes", "no", "skipped", "pending", ""}
    return read_verdicts(column, places, {} if answered_there else reading)


def _offer_id(text: str, place: str) -> OfferId | None:
    try:
        return OfferId.parse(text) if text.strip() else None
    except ValueError as error:
        raise PUError(f"{place}: the cell in the column {DRAW!r} {error}.") from None


def _remarks(sheet: VerbatimTable, name: str, store: Store, positions: np.ndarray) -> list[str]:
    """The reasons or the notes. Where the rows have such a column, a copy of their cell is none."""
    if (column := sheet.column(name)) is None:
        return [""] * len(positions)
    cells = {each.name.strip().casefold(): each for each in cells_of(store, positions.clip(0))}
    own = cells[name].to_list() if name in cells else [""] * len(column)
    pairs = zip(column, own, strict=True)
    return [text.strip() * (plain(text)[:1000] != plain(cell)[:1000]) for text, cell in pairs]
