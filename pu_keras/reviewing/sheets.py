"""Writes the rows to review as a CSV file, a workbook or a page."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pu_keras.classifier.overwriting import VERDICT
from pu_keras.data.inputs.spec import Shown
from pu_keras.ledger.tickets import Ticket
from pu_keras.reviewing.showing import LONG_TEXT, for_page, render_page
from pu_keras.utils.csv_out import csv_writer, spreadsheet_safe
from pu_keras.utils.files import atomic

ROW, DRAW, REVIEWER = "row", "draw", "reviewer"
BOM = "\ufeff"
LONGEST_CELL = 32_000
"""A spreadsheet's cell holds little more."""
WITHOUT_COMMAND = "train again as before, with this sheet and all earlier ones as the verdicts."


@dataclass(frozen=True)
class Sheet:
    """The rows to review, in their order, with their tickets, and their ids if they have some.

    Attributes:
        filled: The name of the file that will hold the verdicts.
        command: The command that trains with them, if one can.
    """

    rows: list[Shown]
    tickets: list[Ticket]
    id_name: str | None
    ids: list[str] | None
    question: str
    filled: str = ""
    command: str | None = None

    def columns(self) -> dict[str, list[str]]:
        """The sheet as a table: what names a row, its empty verdict, its cells, and its ticket."""
        cells = table_of(self.rows, self.id_name)
        return {
            **self.keys(),
            VERDICT: [""] * len(self.rows),
            **{name: [cell[:LONGEST_CELL] for cell in own] for name, own in cells.items()},
            DRAW: [str(ticket) for ticket in self.tickets],
        }

    def keys(self) -> dict[str, list[str]]:
        """The columns that name a row."""
        keys = {ROW: [str(ticket.row) for ticket in self.tickets]}
        return keys | ({own_name(self.id_name): self.ids} if self.id_name and self.ids else {})


def table_of(rows: list[Shown], without: str | None = None) -> dict[str, list[str]]:
    """The rows' cells by column. Rows from different files may have different columns."""
    cells = [row.cells | row.documents for row in rows]
    names = dict.fromkeys(name for row in cells for name in row if name != without)
    return {own_name(name): [row.get(name, "") for row in cells] for name in names}


def own_name(name: str) -> str:
    """The heading of one of the user's columns, which must not be one of the sheet's own."""
    return f"{name}_input" if name.strip().casefold() in (ROW, VERDICT, DRAW, REVIEWER) else name


def _write_csv(sheet: Sheet, path: Path, overwrite: bool) -> None:
    columns = sheet.columns()
    first, *names = columns
    # Excel takes a file without this mark for the local code page, and spoils its accents.
    mark = "" if all("".join([name, *cells]).isascii() for name, cells in columns.items()) else BOM
    with csv_writer(path, [mark + first, *names], overwrite) as write:
        write([np.array(cells, object) for cells in columns.values()])


def _write_workbook(sheet: Sheet, path: Path, overwrite: bool) -> None:
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.styles import Alignment, Font, PatternFill
    from openpyxl.worksheet.datavalidation import DataValidation

    book = openpyxl.Workbook()
    page = book.active
    page.title = "Review"
    keys = list(sheet.keys())
    for number, (name, texts) in enumerate(sheet.columns().items(), 1):
        numeric = name not in keys[1:] and all(map(_is_plain_number, filter(None, texts)))
        longest = max(map(len, [name, *texts]))
        for line, text in enumerate([name, *texts], 1):
            cell = page.cell(line, number)
            if text and numeric and line > 1:
                cell.value = float(text) if "." in text else int(text)
            elif text:
                cell.value = ILLEGAL_CHARACTERS_RE.sub("", text)
                cell.data_type = "s"  # text that starts with = stays text
            cell.alignment = Alignment(vertical="top", wrap_text=longest > LONG_TEXT)
            cell.font = Font(bold=line == 1, color="999999" if name == DRAW else None)
            if name == VERDICT:
                cell.fill = PatternFill("solid", fgColor="FFF4CC")
        width = 8 if name == DRAW else min(80, max(9, longest + 2))
        page.column_dimensions[cell.column_letter].width = width
        if name == VERDICT:
            choices = DataValidation("list", formula1='"yes,no"', allow_blank=True)
            choices.add(f"{cell.column_letter}2:{cell.coordinate}")
            page.add_data_validation(choices)
    page.freeze_panes = page.cell(2, len(keys) + 2)
    with atomic(path, overwrite) as draft:
        book.save(draft)


def _is_plain_number(text: str) -> bool:
    return len(text) <= 15 and bool(re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?", text))


def _write_page(sheet: Sheet, path: Path, overwrite: bool) -> None:
    keys = sheet.keys()
    safe = [spreadsheet_safe([name, *cells]) for name, cells in keys.items()]
    content = {
        "draw": sheet.tickets[0].draw,
        "file": sheet.filled,
        "header": [*(cells[0] for cells in safe), VERDICT, DRAW],
        "rows": [
            {
                "title": sheet.ids[i] if sheet.ids else f"Row {ticket.row}",
                "keys": [cells[i + 1] for cells in safe],
                "ticket": str(ticket),
                **for_page(row, sheet.id_name),
            }
            for i, (row, ticket) in enumerate(zip(sheet.rows, sheet.tickets, strict=True))
        ],
    }
    page = render_page(
        content=content, question=sheet.question, sheet=sheet, otherwise=WITHOUT_COMMAND
    )
    with atomic(path, overwrite) as draft:
        draft.write_text(page, encoding="utf-8")


WRITERS: dict[str, Callable[[Sheet, Path, bool], None]] = {
    ".csv": _write_csv,
    ".xlsx": _write_workbook,
    ".html": _write_page,
}
