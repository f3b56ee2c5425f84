"""`review`: draws open rows for a person to judge on a sheet."""

import hashlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pu_keras.classifier.overwriting import check_file
from pu_keras.estimates.verdicts import FEWEST_SAMPLED
from pu_keras.search import choosing, row_hashes, sampling
from pu_keras.search.choosing import Choice
from pu_keras.search.evidence import sizes_of
from pu_keras.search.ranking import Ranker
from pu_keras.search.sheets.offer_ids import OfferId
from pu_keras.search.sheets.source import SheetSource, source_of
from pu_keras.search.sheets.writing import WITHOUT_COMMAND, WRITERS, Sheet
from pu_keras.search.showing import columns_of, question_of, shown_rows
from pu_keras.search.stopping import audit
from pu_keras.search.store import records as r
from pu_keras.search.store.dataset import Dataset, LatestDataset
from pu_keras.search.store.state import SearchState
from pu_keras.search.store.store import Store
from pu_keras.search.summaries.team import reasons_of
from pu_keras.utils import progress
from pu_keras.utils.commands import free_name, shown
from pu_keras.utils.errors import PUError, check_count, check_seed
from pu_keras.utils.files import PathLike

if TYPE_CHECKING:
    from pu_keras.classifier.classifier import Classifier

MOST_ROWS = 20_000


def review(
    classifier: "Classifier | PathLike",
    out: PathLike,
    *,
    count: int = 200,
    top: int = 0,
    data: Any = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Path:
    """Writes a sheet of open rows to judge. Filled in, it goes to `update` or `train`.

    The rows are sampled with known probabilities, so their verdicts show how many positives are
    hidden and how good the classifier is, however the labeled ones were chosen. During an audit,
    they are its next rows.

    Args:
        classifier: One from `train` or `tune`, or a model folder.
        out: A `.csv` or `.xlsx` file, or an `.html` page that shows one row at a time.
        count: How many rows to draw. It may be 0, with `top`.
        top: How many of the likeliest suspects to add. They are shuffled in, and train the model,
            but are no part of the sample.
        data: The `PUData` that the classifier was trained on, or the file or folder of its
            unlabeled rows. It is needed only where no folder holds them, as for a private one.
            A list of `Path`s gives further training files.

    >>> import pu_keras as pu
    >>> x = np.random.default_rng(0).normal(size=(600, 2))
    >>> data = pu.PUData.simulate(x, x[:, 0] > 0, bias="obvious")
    >>> sheet = review(pu.train(data, verbose=False), "sheet.csv", count=50)
    >>> sheet.read_text().splitlines()[0]
    'row,verdict,number 0,number 1,draw'
    """
    path = check_request(out, count, top, seed, overwrite)
    source = source_of(classifier, data)
    store, folder = source.store, source.store.folder
    check_file(
        path,
        overwrite,
        *source.inputs,
        *(batch.path for batch in store.state.batches if batch.path),
    )
    dataset = LatestDataset(store)
    chances = Ranker(store, dataset).probabilities() if source.chances is None else source.chances
    on_page = path.suffix.lower() == ".html"
    filled = free_name(path.with_name(f"{path.stem}-filled.csv")) if on_page else path
    command = None
    if folder is not None:
        can_train = store.state.model is not None and store.state.settings.training is not None
        command = shown(
            "update", folder, "--verdicts", filled.absolute(), *["--no-train"] * (not can_train)
        )
    is_noted = folder is None or os.access(folder, os.W_OK)
    with store.changing() if is_noted else store.reading():
        if folder is not None and is_noted:
            audit.advance(store, audit.Goal())
        choices, notes = _choose(source, chances, count, top, seed, path)
        draw, offers = _offers(store, dataset(), choices, path)
        if earlier := store.state.samples.get(draw.draw):
            notes.append(
                f"These are the rows of {earlier.draw.source}, whose verdicts haven't come back. "
                "Two people may share them."
                + " For other rows, give another --seed."
                * (store.state.audit is None)
            )
        elif is_noted:
            choosing.add_offers(store, draw, choices, chances)
        positions, state = np.array([choice.position for choice in choices]), store.state
        rows, about = shown_rows(store, positions), (state.settings.id_name, question_of(state))
        for_page = state.settings.criteria, (*reasons_of(state).values(),)
        cells = columns_of(store, positions)
        sheet = Sheet(rows, cells, offers, *about, filled.name, command, *for_page)
        WRITERS[path.suffix.lower()](sheet, path, overwrite)

    if rows[0].picture is not None and not on_page:
        notes.append("A sheet can't show the pictures. A path that ends in .html gives a page.")
    if rows[0].series is not None and not on_page:
        notes.append("A path that ends in .html gives a page, with a plot of each whole row.")
    task = "Fill its column 'verdict' with yes or no, from the top, and delete no line"
    if on_page:
        task = f"Open it in a browser, answer, and download {filled.name} to the page's folder"
    then = f"run `{command}`." if command else WITHOUT_COMMAND
    progress.say("\n".join([*notes, f"Wrote {path}. {task}. Then {then}"]))
    return path


def check_request(out: PathLike, count: int, top: int, seed: int, overwrite: bool) -> Path:
    """Refuses what `review` can't do, before anything is loaded. Returns `out` as a path."""
    check_seed(seed)
    total = check_count("count", count, minimum=0) + check_count("top", top, minimum=0)
    if count < FEWEST_SAMPLED and (count or not top):
        raise PUError(
            f"`count` must be at least {FEWEST_SAMPLED}, or 0 with `top`. Received: {count}"
        )
    if total > MOST_ROWS:
        raise PUError(f"A review may have at most {MOST_ROWS:,} rows. Received: {total:,}")
    if Path(out).suffix.lower() not in WRITERS:
        raise PUError(f"A review goes to a .csv, .xlsx or .html file. Received: {out}")
    return check_file(out, overwrite)


def _choose(
    source: SheetSource, chances: np.ndarray, count: int, top: int, seed: int, path: Path
) -> tuple[list[Choice], list[str]]:
    """The sheet's rows in their order, and sentences on what they will show."""
    store, state = source.store, source.store.state
    may_draw = state.is_open & source.may_draw
    if (found := _of_the_audit(state, chances, may_draw, count + top, path)) is not None:
        return found
    undecided = state.mask(state.undecided())
    free = np.flatnonzero(
        may_draw & ~undecided if count + top <= (may_draw & ~undecided).sum() else may_draw
    )
    if count + top > len(free):
        raise PUError(
            f"`count` and `top` together must be at most {len(free):,}, the number of rows without "
            f"a label or a verdict. Received: {count} and {top}"
        )
    pool, random = choosing.pool_of(store, chances, free), np.random.default_rng(seed)
    drawn = sampling.draw(pool, count, top, random)
    drawn = drawn._replace(top=random.permutation(drawn.top))
    notes = [_margins(pool, drawn, int(state.rows.in_population.sum()))] if count else []
    return choosing.mixed(drawn, free, random), notes


def _of_the_audit(
    state: SearchState, chances: np.ndarray, may_draw: np.ndarray, count: int, path: Path
) -> tuple[list[Choice], list[str]] | None:
    """An audit's next rows. Those on other sheets come again only once it needs no others."""
    if (reached := audit.progress_of(state, audit.Goal())) is None:
        return None
    others = (sheet for sheet in audit.sheets_out(state) if sheet.draw.source != str(path))
    held = state.on_sheets(others)
    needed = np.append(audit.still_needed(state, reached), reached.outside)
    note = "An audit is under way, so these are its next rows, in its random order."
    if reached.passes:
        note = "The search may stop already. These are further rows of its audit."
    elif len(needed) and held[needed].all():
        held[:] = False
        note = "The audit needs only rows that are out on other sheets, so this one repeats them."
    choices = choosing.audit_rows(state, chances, may_draw & ~held, count)
    return (choices, [note]) if choices else None


def _margins(pool: sampling.Pool, drawn: sampling.Drawn, population: int) -> str:
    count, before = len(drawn.sampled), len(pool.sampled)
    if before >= FEWEST_SAMPLED:
        return (
            f"With the {before:,} rows that were drawn before, these {count:,} should narrow the "
            f"ranges by roughly {1 - np.sqrt(before / (before + count)):.0%}, and by more if new "
            "rows have come since."
        )
    likely, worst = (round(margin) for margin in drawn.margins(pool.chances))
    points = [f"{100 * rows / population:.2g}" for rows in (likely, worst)]
    return (
        f"With these {count:,} verdicts, the number of hidden positives should be known to within "
        f"about ±{likely:,}, and the share of positives and the accuracy to about ±{points[0]} "
        f"points. If many more are hidden than the model thinks, that can grow to ±{worst:,} and "
        f"±{points[1]} points. Four times the verdicts halve it."
    )


def _offers(
    store: Store, dataset: Dataset, choices: list[Choice], path: Path
) -> tuple[r.Draw, list[OfferId]]:
    """The draw's number follows from its rows, so it is the same in each form of a sheet."""
    state, positions = store.state, np.array([choice.position for choice in choices])
    keys, sizes = state.rows.keys[positions].tolist(), sizes_of(state)
    ids = state.rows.ids.gather(positions)
    names = row_hashes.id_hashes(ids) if state.settings.id_name else [0] * len(keys)
    cells = row_hashes.cell_hashes(dataset.inputs, dataset.index[positions])
    number = int.from_bytes(
        hashlib.sha256(repr((keys, choices, sizes, cells)).encode()).digest()[:4]
    )
    sampled = sum(choice.chosen == r.DRAWN for choice in choices)
    offers = [
        OfferId(number, i, keys[i], sampled, *sizes, names[i], cells[i], choice.probability)
        for i, choice in enumerate(choices)
    ]
    return r.Draw(r.now(), number, r.SHEET, sampled, str(path), *sizes), offers
