"""Writes the rows to review as a CSV file, a workbook or a page."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pu_keras.data.inputs.spec import Shown
from pu_keras.search.pages.cards import card
from pu_keras.search.pages.rendering import render_alone
from pu_keras.search.pages.words import marked_stems, words_for
from pu_keras.search.sheets.offer_ids import OfferId
from pu_keras.search.showing import DRAW, LONG_TEXT, ROW, VERDICT
from pu_keras.utils.csv_out import csv_writer, spreadsheet_safe
from pu_keras.utils.files import atomic

BOM = "\ufeff"
LONGEST_CELL = 32_000
"""A spreadsheet's cell holds little more."""
WITHOUT_COMMAND = "train again as before, with this sheet and all earlier ones as the verdicts."


@dataclass(frozen=True)
class Sheet:
    """The rows to review, in their order, with the ids of their offers.

    Attributes:
        cells: The rows by column. The first column holds their ids if they have an `id_name`.
        filled: The name of the file that will hold the verdicts.
        command: The command that trains with them, if one can.
        criteria, reasons: The search's criteria and its reviewers' reasons, which a page shows.
    """

    rows: list[Shown]
    cells: dict[str, list[str]]
    offers: list[OfferId]
    id_name: str
    question: str
    filled: str
    command: str | None
    criteria: str = ""
    reasons: tuple[str, ...] = ()

    def columns(self) -> dict[str, list[str]]:
        """The sheet as a table: what names a row, its empty verdict, its cells, and its offer."""
        cells = {name: [cell[:LONGEST_CELL] for cell in own] for name, own in self.cells.items()}
        offers = {DRAW: [str(offer) for offer in self.offers]}
        return self.keys() | {VERDICT: [""] * len(self.rows)} | cells | offers

    def keys(self) -> dict[str, list[str]]:
        """The columns that name a row."""
        ids = dict([*self.cells.items()][: bool(self.id_name)])
        return {ROW: [str(offer.row) for offer in self.offers]} | ids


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
    ids, words = [*keys.values()][1:] or [[""] * len(sheet.rows)], words_for(sheet.rows[0])
    setup = {
        "words": words._asdict(),
        "stems": marked_stems(sheet.criteria),
        "reasons": sheet.reasons,
        "draw": sheet.offers[0].draw,
        "file": sheet.filled,
        "keys": [cells[0] for cells in safe],
        "rows": [
            card(row, offer.row, ids[0][i], sheet.id_name)
            | {"keys": [cells[i + 1] for cells in safe], "offer": str(offer)}
            for i, (row, offer) in enumerate(zip(sheet.rows, sheet.offers, strict=True))
        ],
    }
    page = render_alone(
        "sheet.html",
        ["base", "judging", "lists"],
        ["dom", "setup", "card", "remarks", "controls", "sheet_file", "sheet"],
        setup=setup,
        words=words,
        question=sheet.question,
        criteria=sheet.criteria,
        sheet=sheet,
        otherwise=WITHOUT_COMMAND,
    )
    with atomic(path, overwrite) as draft:
        draft.write_text(page, encoding="utf-8")


WRITERS: dict[str, Callable[[Sheet, Path, bool], None]] = {
    ".csv": _write_csv,
    ".xlsx": _write_workbook,
    ".html": _write_page,
}
