"""Finds the row that each line of a file of verdicts is about, or refuses the file."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from pu_keras.data.tables.cells import normal_form, quote
from pu_keras.data.tables.ids import AMBIGUOUS, NOT_FOUND, normal_ids
from pu_keras.data.tables.verbatim import VerbatimTable
from pu_keras.search import row_hashes
from pu_keras.search.sheets.offer_ids import OfferId
from pu_keras.search.showing import DRAW, REVIEWER, ROW, VERDICT, columns_of, own_name
from pu_keras.search.store.dataset import Dataset
from pu_keras.search.store.store import Store
from pu_keras.utils.errors import PUError

_ROUNDED_OR_DATED = re.compile(
    r"\d[.,]?\d*e\+?\d+|\d{16,}|\d+[-/. ]\w+([-/. ]\d+)?( [\d:]+)?", re.I
)
"""What a spreadsheet makes of an id that it takes for a long number or a date."""
_MOST_COMPARED = 200
_OF_PREDICT = ("probability", "prediction")
_REMARKS = (VERDICT, REVIEWER, "reason", "note")


@dataclass(frozen=True)
class Locator:
    """Locates lines in the `store`.

    Attributes:
        dataset: Gives the rows as they are read. Only a sheet from another search needs them.
        keys_are_known: Whether the user has had this search's keys before. Otherwise a `row` counts
            the rows of a table that may have been in another order.
    """

    store: Store
    dataset: Callable[[], Dataset]
    keys_are_known: bool = True

    def positions(
        self, sheet: VerbatimTable, places: list[str], offers: list[OfferId | None], answered: bool
    ) -> np.ndarray:
        """Each line's position: by its offer if the ledger has it, else by its id or its key."""
        state, name = self.store.state, self.store.state.settings.id_name
        headings = [own_name(name), name, "id"] if name else []
        ids = next((c for heading in headings if (c := sheet.column(heading)) is not None), None)
        keys = self._keys(sheet, offers, required=ids is None)
        found = state.rows.positions([_number(key) for key in keys])
        if ids is not None:
            found = self._by_id(ids, found, offers)
        outside = []
        for i, offer in enumerate(offers):
            what, given = ("id", ids[i]) if ids is not None and ids[i].strip() else (ROW, keys[i])
            if offer is not None and not self._fits(offer, what, given, int(found[i])):
                if found[i] < 0 and what == "id":
                    raise _no_such_row(places[i], what, given, found[i], offer)
                raise PUError(
                    f"{places[i]}: the cell in the column {DRAW!r} belongs to another row than the "
                    f"{what} {quote(given)}. If some columns were sorted without the others, undo "
                    "that."
                )
            sample = offer and state.samples.get(offer.draw)
            if offer is not None and sample and (known := sample.offers.get(offer.place)):
                found[i] = NOT_FOUND if known.row is None else state.rows.position(known.row)
            elif found[i] < 0 and not (offer and what == "id" and found[i] == NOT_FOUND):
                raise _no_such_row(places[i], what, given, found[i], offer)
            elif offer is not None:
                outside.append((offer, found[i]))
        if outside:
            self._check_outside_sheet(sheet.table.source, outside, by_id=ids is not None)
        elif answered and not any(offers):
            (self._check_keys if ids is None else self._check_ids)(sheet, found)
        return np.where(found < 0, NOT_FOUND, state.originals[found.clip(0)])

    def _keys(
        self, sheet: VerbatimTable, offers: list[OfferId | None], required: bool
    ) -> list[str]:
        """The column of keys, without thousands marks. If it is gone, the offers know them."""
        if (column := sheet.column(ROW)) is not None:
            return [re.sub(r"[,.'\s](?=\d{3}(\D|$))", "", text.strip()) for text in column]
        if all(offers) or not required:
            return [str(offer.row) if offer else "" for offer in offers]
        name = self.store.state.settings.id_name
        wanted = f"{name!r} or {ROW!r}" if name else repr(ROW)
        advice = "" if name else " To name rows by their ids, train with --id."
        raise PUError(
            f"{sheet.table.source} must name its rows in a column {wanted}. "
            f"{sheet.table.describe()}{advice}"
        )

    def _by_id(
        self, ids: list[str], by_key: np.ndarray, offers: list[OfferId | None]
    ) -> np.ndarray:
        """The id decides. The key settles one that is empty, repeated or spoiled."""
        rows, originals = self.store.state.rows, self.store.state.originals
        found, given = rows.with_ids(ids), normal_ids(ids)
        at_key = rows.ids.gather(by_key.clip(0))
        agrees = ((normal_ids(at_key) == given) & (at_key != "")).to_numpy()
        agrees = agrees & ((found < 0) | (rows.ids.gather(found.clip(0)) == at_key).to_numpy())
        settled = agrees | (given == "").to_numpy()
        for i, (offer, hashed) in enumerate(zip(offers, row_hashes.id_hashes(at_key), strict=True)):
            spoiled = found[i] == AMBIGUOUS or _ROUNDED_OR_DATED.fullmatch(ids[i].strip())
            settled[i] |= bool(offer and spoiled and offer.id_hash == hashed)
        if not (settled := settled & (by_key >= 0)).all():
            own = np.flatnonzero((originals == np.arange(len(rows))) & (rows.keys >= 0))
            names = rows.ids.gather(own)
            repeated = rows.ids.gather(found.clip(0)).is_in(
                names.filter(names.is_duplicated()).implode()
            )
            found = np.where(repeated.to_numpy() & (found >= 0), AMBIGUOUS, found)
        return np.where(settled, by_key, found)

    def _fits(self, offer: OfferId, what: str, given: str, position: int) -> bool:
        """Whether a line's id or key is that of the row which its `draw` cell was made for."""
        if what == ROW:
            return _number(given) == offer.row
        name = self.store.state.rows.ids[position] if position >= 0 else given
        return offer.id_hash == row_hashes.id_hashes([name])[0] or (
            not offer.id_hash and position >= 0
        )

    def _check_outside_sheet(
        self, source: str, lines: list[tuple[OfferId, int]], by_id: bool
    ) -> None:
        if not (present := [(offer, position) for offer, position in lines if position >= 0]):
            raise PUError(f"{source} was drawn from other data: this has none of its ids.")
        dataset = self.dataset()
        index = dataset.index[[position for _, position in present]]
        rows = [[row] for row in dataset.inputs.spec.show(dataset.inputs, index)]
        if found := row_hashes.differences(rows, [offer.cell_hash for offer, _ in present], by_id):
            order = " Without an --id in both runs, its rows must keep their order." * (not by_id)
            raise PUError(
                f"{source} was drawn from other data: {found}. Give the same input as for that "
                f"run.{order}"
            )

    def _check_keys(self, sheet: VerbatimTable, positions: np.ndarray) -> None:
        """Compares the cells beside bare keys with the rows' own, where they tell rows apart."""
        state, source = self.store.state, sheet.table.source
        own, by_chance = self._agreement(sheet, positions)
        agreeing = own.mean(axis=1) >= 0.9
        if agreeing.any() and by_chance[agreeing].all(axis=0).mean() <= 0.5:
            return
        if (by_chance.mean(axis=1) <= 0.5).any():
            raise PUError(
                f"{source}: the cells beside its column {ROW!r} are not those of the search's rows "
                f"with these numbers. Take {ROW!r} from a sheet or from hidden_positives.csv, or "
                "name the rows by their ids."
            )
        if all(sheet.column(name) is not None for name in _OF_PREDICT):
            raise PUError(
                f"{source} seems to come from `predict`, whose {ROW!r} counts the rows of its own "
                "input, and not the search's. Name the rows by their ids, or predict with --keep "
                "and some columns, whose cells then show whether the numbers fit."
            )
        if not self.keys_are_known and state.settings.spec["kind"] == "table":
            raise PUError(
                f"{source} names rows by their numbers, and nothing shows that the table still has "
                "the order that they count. Name the rows by their ids and train with --id, or "
                "copy the rows' own cells into the file, under the table's column names."
            )

    def _check_ids(self, sheet: VerbatimTable, positions: np.ndarray) -> None:
        """Refuses ids beside cells that tell rows apart, if no such column fits their rows."""
        own, by_chance = (each.mean(axis=1) for each in self._agreement(sheet, positions))
        if (telling := by_chance <= 0.5).any() and not (own > (1 + by_chance) / 2)[telling].any():
            raise PUError(
                f"{sheet.table.source}: the cells beside its ids are not those of the search's "
                "rows with these ids, so it may be about other cases. If it is, add those with "
                "`update --data` first. If the ids are right, delete the other columns."
            )

    def _agreement(self, sheet: VerbatimTable, positions: np.ndarray) -> list[np.ndarray]:
        """For each of the rows' columns in the `sheet`: the lines that fit their own rows, and
        those that fit random rows."""
        state, count = self.store.state, min(len(positions), _MOST_COMPARED)
        others = {name.casefold() for name in sheet.table.names} - {ROW, *_REMARKS}
        if not others - {own_name(state.settings.id_name).casefold()} or self.store.lacks_rows:
            return [np.empty((0, count), bool)] * 2
        rounds = 1 + _MOST_COMPARED // (4 * count)
        decoys = np.random.default_rng(0).integers(len(state.rows), size=rounds * count)
        columns = columns_of(self.store, np.append(positions[:count], decoys))
        same = [
            [plain(a) == plain(b) for a, b in zip(cycle(given[:count]), cells, strict=False)]
            for name, cells in columns.items()
            if name != own_name(state.settings.id_name)
            and name.casefold() not in _REMARKS
            and (given := sheet.column(name))
        ]
        return np.split(np.array(same, bool).reshape(-1, (1 + rounds) * count), [count], axis=1)


def plain(cell: str) -> str:
    """A cell in a form that survives a spreadsheet, which rounds numbers and guards formulas."""
    try:
        return f"{float(cell):.6g}"
    except ValueError:
        return normal_form(" ".join(cell.replace("'", "").split()))


def _number(key: str) -> int:
    """A key as a number. Other text gives one that no row has."""
    whole = re.fullmatch(r"\+?(-?\d{1,15})([.,]0+)?", key.strip("'"))
    return int(whole[1]) if whole else 2**62


def _no_such_row(place: str, what: str, given: str, found: int, offer: OfferId | None) -> PUError:
    if found == AMBIGUOUS:
        return PUError(
            f"{place}: several rows of the data have the {what} {quote(given)}. Add the column "
            f"{ROW!r}, as a sheet has it."
        )
    advice = "copy that line back from the sheet as it was written"
    return PUError(
        f"{place}: the data has no {what} {quote(given)}. Give the data that the verdicts are "
        f"about, or {advice if offer else 'correct or delete that line'}."
    )
