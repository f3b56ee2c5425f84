"""Reads one file of verdicts, and finds its rows in the data."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pu_keras.data.inputs.kind import is_path
from pu_keras.data.pudata import PUData
from pu_keras.data.tables.cells import normal_form, quote
from pu_keras.data.tables.ids import AMBIGUOUS, match_ids
from pu_keras.data.tables.verbatim import VerbatimTable, read_verbatim
from pu_keras.estimates.sampling import TOP
from pu_keras.ledger.events import DRAWN, OFFERED, SUSPECT, Event, now
from pu_keras.ledger.roster import GONE, Roster
from pu_keras.ledger.tickets import Ticket, are_other_rows, id_checksums, id_name_of, marks_of
from pu_keras.reviewing.answers import read_answers
from pu_keras.reviewing.sheets import DRAW, REVIEWER, ROW, VERDICT, own_name
from pu_keras.utils.errors import PUError

_ROUNDED_OR_DATED = re.compile(
    r"\d[.,]?\d*e\+?\d+|\d{16,}|\d+[-/. ]\w+([-/. ]\d+)?( [\d:]+)?", re.I
)
"""What a spreadsheet makes of an id that it takes for a long number or a date."""


class Entry(NamedTuple):
    """One line of a file: what it says, its row's position, where it stands, and any ticket."""

    event: Event
    position: int
    place: str
    ticket: Ticket | None


def read_entries(source: Any, data: PUData, roster: Roster, same_rows: bool) -> list[Entry]:
    """The lines of a filled sheet, or of a plain table of ids and verdicts. See `gather`."""
    if is_path(source) and not Path(source).exists():
        raise PUError(f"{source} does not exist.")
    if is_path(source) and Path(source).suffix.lower() in (".html", ".htm"):
        raise PUError(
            f"{source} is the page, and the browser keeps its answers. Open it, press Download, "
            "and give the CSV file that it saves."
        )
    id_name = id_name_of(data.inputs)
    names = [own_name(id_name), id_name, "id"] if id_name else []
    sheet = read_verbatim(source, [names[0] if names else ROW, VERDICT])
    places = [sheet.table.at(line) for line in sheet.lines]
    values = _values(sheet, places, data)
    tickets = list(map(_ticket, sheet.column(DRAW) or [""] * len(places), places))
    ids = next((found for name in names if (found := sheet.column(name)) is not None), None)
    positions = _positions(sheet, places, tickets, ids, data)
    if any(tickets):
        _check_contents(sheet.table.source, tickets, positions, data, by_id=ids is not None)
    elif ids is None and not same_rows and set(values) != {OFFERED}:
        _check_order(sheet, positions, data)
    reviewers = sheet.column(REVIEWER) or [""] * len(places)
    marks = iter(marks_of(data, positions[positions != GONE]))
    name, time, entries = sheet.table.source if is_path(source) else "", now(), []
    for i, (position, ticket) in enumerate(zip(positions.tolist(), tickets, strict=True)):
        key = roster.key(position) if position != GONE else (-1, ids[i] if ids else "")
        event = Event(time, *key, values[i], reviewers[i].strip(), source=name)
        event = event._replace(mark=0 if position == GONE else next(marks))
        entries.append(Entry(with_ticket(event, ticket), position, places[i], ticket))
    return entries


def with_ticket(event: Event, ticket: Ticket | None) -> Event:
    """The event of a row that stands on a sheet."""
    if ticket is None:
        return event
    if ticket.stratum == TOP:
        return event._replace(chosen=SUSPECT, ticket=str(ticket))
    return event._replace(chosen=DRAWN, chance=ticket.count / ticket.size, ticket=str(ticket))


def _values(sheet: VerbatimTable, places: list[str], data: PUData) -> list[str]:
    column = sheet.column(VERDICT)
    if column is None and len(sheet.columns) == 2:
        column = sheet.columns[1]
    if column is None:
        raise PUError(f"{sheet.table.source} has no column {VERDICT!r}. {sheet.table.describe()}")
    # The page asks whether a row is a positive, whatever a "no" among the labels stands for.
    from_page = [*sheet.table.names][-2:] == [VERDICT, DRAW]
    answered_there = from_page and set(column) <= {"yes", "no", ""}
    origin = {} if answered_there else data.origin or {}
    return read_answers(column, places, origin.get("options") or origin.get("labels", {}))


def _ticket(text: str, place: str) -> Ticket | None:
    try:
        return Ticket.parse(text) if text.strip() else None
    except ValueError as error:
        raise PUError(f"{place}: the cell in the column {DRAW!r} {error}.") from None


def _positions(
    sheet: VerbatimTable,
    places: list[str],
    tickets: list[Ticket | None],
    ids: list[str] | None,
    data: PUData,
) -> np.ndarray:
    """Each line's row, by its id if both have ids, and otherwise by its number."""
    # P and U may use the same numbers or ids, and verdicts are about U.
    order = np.argsort(np.abs(data.labels) + data.labeled, kind="stable")
    numbers, id_name = data.row_numbers[order], id_name_of(data.inputs)
    if ids is not None and id_name is not None:
        what, given = "id", ids
        known = data.inputs.kept[id_name][data.index[order]]
        found, as_drawn = _by_id(known, ids, numbers, tickets)
    else:
        what, given = "row", _row_numbers(sheet, tickets, id_name)
        found = match_ids(numbers, given)
        as_drawn = [
            not t or (i >= 0 and t.row == numbers[i]) for t, i in zip(tickets, found, strict=True)
        ]
    for place, name, ticket, i, fits in zip(places, given, tickets, found, as_drawn, strict=True):
        if i < 0 and not (i == GONE and ticket and fits):
            problem = "several rows of the data have the" if i == AMBIGUOUS else "the data has no"
            advice = "copy that line back from the sheet as it was written"
            raise PUError(
                f"{place}: {problem} {what} {quote(name)}. Give the data that the verdicts are "
                f"about, or {advice if ticket else 'correct or delete that line'}."
            )
        if not fits:
            raise PUError(
                f"{place}: the cell in the column {DRAW!r} belongs to another row than the {what} "
                f"{quote(name)}. If some columns were sorted without the others, undo that."
            )
    return np.where(found == GONE, GONE, order[found])


def _row_numbers(
    sheet: VerbatimTable, tickets: list[Ticket | None], id_name: str | None
) -> list[str]:
    """The column of row numbers, without thousands marks. If it is gone, the tickets know them."""
    if (column := sheet.column(ROW)) is not None:
        return [re.sub(r"[,.'\s](?=\d{3}(\D|$))", "", text.strip()) for text in column]
    if all(tickets):
        return [str(ticket.row) for ticket in filter(None, tickets)]
    wanted = f"{id_name!r} or {ROW!r}" if id_name else repr(ROW)
    advice = "" if id_name else " To name rows by their ids, train with --id."
    raise PUError(
        f"{sheet.table.source} must name its rows in a column {wanted}. "
        f"{sheet.table.describe()}{advice}"
    )


def _by_id(
    known: np.ndarray, ids: list[str], numbers: np.ndarray, tickets: list[Ticket | None]
) -> tuple[np.ndarray, list[bool]]:
    """Each id's place among the `known`, and whether that is the id its ticket was made for."""
    found = match_ids(known, ids)
    by_ticket = match_ids(numbers, [ticket.row if ticket else -1 for ticket in tickets])
    for i, (ticket, name) in enumerate(
        zip(tickets, id_checksums(known[np.maximum(by_ticket, 0)]), strict=True)
    ):
        spoiled = found[i] == AMBIGUOUS or _ROUNDED_OR_DATED.fullmatch(ids[i].strip())
        if ticket and ticket.name == name and by_ticket[i] >= 0 and spoiled:
            found[i] = by_ticket[i]
    names = id_checksums([known[i] if i >= 0 else text for i, text in zip(found, ids, strict=True)])
    lines = zip(tickets, names, found, strict=True)
    return found, [not t or t.name == name or (t.name == 0 and i >= 0) for t, name, i in lines]


def _check_contents(
    source: str, tickets: list[Ticket | None], positions: np.ndarray, data: PUData, by_id: bool
) -> None:
    """Refuses a sheet that was drawn from other data. With ids, cells may have been updated."""
    drawn = {i: ticket for i, ticket in enumerate(tickets) if ticket and positions[i] != GONE}
    if not drawn:
        raise PUError(f"{source} was drawn from other data: this has none of its ids.")
    then = next(iter(drawn.values())).rows
    has_grown = then < len(data) and data.inputs.places is not None
    if then != len(data) and not by_id and not has_grown:
        raise PUError(
            f"{source} was drawn from data with {then:,} rows, but this has {len(data):,}. Give "
            "the same input as for that run. Only rows with an --id, in both runs, can be found "
            "in a table that has changed."
        )
    rows = data.inputs.spec.show(data.inputs, data.index[positions[list(drawn)]])
    if detail := are_other_rows(rows, [ticket.mark for ticket in drawn.values()], by_id):
        raise PUError(
            f"{source} was drawn from other data: {detail}. Give the same input as for that run."
            + ("" if by_id else " Its rows must keep their order.")
        )


def _check_order(sheet: VerbatimTable, positions: np.ndarray, data: PUData) -> None:
    """Refuses numbers of a table's rows, unless cells beside them show that these are the rows."""
    if not hasattr(data.inputs.spec, "id_name"):  # other inputs have nothing but their order
        return
    others = np.random.default_rng(0).integers(len(data), size=len(positions))
    here, elsewhere = (_same_cells(sheet, rows, data) for rows in (positions, others))
    agreeing = here.all(axis=1)
    if elsewhere[agreeing].all(axis=0).mean() > 0.5:
        raise PUError(
            f"{sheet.table.source} names rows by their numbers, and nothing shows that the table "
            "still has the order that they count. Name the rows by their ids and train with --id, "
            "or copy the rows' own cells into the file, under the table's column names."
        )


def _same_cells(sheet: VerbatimTable, positions: np.ndarray, data: PUData) -> np.ndarray:
    """For each of the data's columns in the `sheet`, which lines fit the rows at `positions`."""
    rows = [
        r.cells | r.documents for r in data.inputs.spec.show(data.inputs, data.index[positions])
    ]
    same = [
        [_plain(cell) == _plain(row[name]) for cell, row in zip(cells, rows, strict=True)]
        for name in rows[0]
        if (cells := sheet.column(own_name(name))) is not None
    ]
    return np.array(same, bool).reshape(-1, len(rows))


def _plain(cell: str) -> str:
    try:
        return f"{float(cell):.6g}"
    except ValueError:
        return normal_form(cell)
