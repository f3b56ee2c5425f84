"""`review`: draws unlabeled rows for a person to judge."""

import hashlib
import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pu_keras.classifier.overwriting import check_file
from pu_keras.estimates import sampling
from pu_keras.ledger import events as ledger
from pu_keras.ledger.events import OFFERED, Event
from pu_keras.ledger.evidence import FEWEST_SAMPLED, evidence
from pu_keras.ledger.record import Record
from pu_keras.ledger.standing import Standing
from pu_keras.ledger.tickets import Ticket, id_checksums, id_name_of, part_checksums
from pu_keras.reviewing.candidates import Candidates, find_candidates
from pu_keras.reviewing.gathering import origin_of
from pu_keras.reviewing.reading import with_ticket
from pu_keras.reviewing.sheets import WITHOUT_COMMAND, WRITERS, Sheet
from pu_keras.reviewing.showing import as_written, question_of
from pu_keras.utils import progress
from pu_keras.utils.commands import can_update, free_name, shown
from pu_keras.utils.errors import PUError, check_count, check_seed
from pu_keras.utils.files import PathLike

if TYPE_CHECKING:
    from pu_keras.classifier.classifier import Classifier

MOST_ROWS = 20_000


def review(
    classifier: "Classifier",
    out: PathLike,
    *,
    count: int = 200,
    top: int = 0,
    data: Any = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Path:
    """Writes a sheet of open rows to judge. Filled in, it goes to `update` or `train`.

    The rows are drawn with known chances, so their verdicts show how many positives are hidden
    and how good the classifier is, however the labeled ones were chosen.

    Args:
        classifier: One from `train` or `tune`.
        out: A `.csv` or `.xlsx` file, or an `.html` page that shows one row at a time.
        count: How many rows to draw. It may be 0, with `top`.
        top: How many of the likeliest suspects to add. They are shuffled in, and train the model,
            but are no part of the sample.
        data: The `PUData` that the classifier was trained on, or the file or folder of its
            unlabeled rows. It is needed only if they weren't files, have moved, or the folder is
            private. A list of `Path`s gives further training files.

    >>> import pu_keras as pu
    >>> x = np.random.default_rng(0).normal(size=(600, 2))
    >>> data = pu.PUData.simulate(x, x[:, 0] > 0, bias="obvious")
    >>> sheet = review(pu.train(data, verbose=False), "sheet.csv", count=50, data=data)
    >>> sheet.read_text().splitlines()[0]
    'row,verdict,number 0,number 1,draw'
    """
    path = check_request(out, count, top, seed, overwrite)
    candidates = find_candidates(classifier, data)
    check_file(path, overwrite, classifier.origin, candidates.source)
    check_file(path, overwrite, candidates.origin)
    folder, search = ((classifier.origin or {}).get(name, "") for name in ("out", "search"))
    record = Record.read(Path(folder)) if origin_of(folder).get("search") == search else None
    pool = sampling.Pool(candidates.chances, candidates.values)
    if record is not None:
        candidates, pool = _still_open(candidates, Standing.of(record.events, record.roster))
    available = len(candidates.chances)
    if count + top > available:
        raise PUError(
            f"`count` and `top` together must be at most {available:,}, the number of rows without "
            f"a label or a verdict. Received: {count} and {top}"
        )
    draw = sampling.draw(pool, count, top, seed)
    on_page = path.suffix.lower() == ".html"
    filled = free_name(path.with_name(f"{path.stem}-filled.csv")) if on_page else path
    command = None
    if folder and can_update(candidates.origin) and classifier.hidden is not None:
        command = shown("update", Path(folder), "--verdicts", filled.absolute())
    sheet = replace(_sheet(candidates, draw), filled=filled.name, command=command)
    WRITERS[path.suffix.lower()](sheet, path, overwrite)
    if record is not None and os.access(folder, os.W_OK):
        _note_draw(Path(folder), sheet, path)

    if count and len(pool.sampled) >= FEWEST_SAMPLED:
        narrower = 1 - np.sqrt(len(pool.sampled) / (len(pool.sampled) + count))
        progress.say(
            f"With the {len(pool.sampled):,} rows that were drawn before, these {count:,} should "
            f"narrow the ranges by roughly {narrower:.0%}, and by more if new rows have come since."
        )
    elif count:
        _tell_margins(draw, candidates.population)
    if sheet.rows[0].picture is not None and not on_page:
        progress.say("A sheet can't show the pictures. A path that ends in .html gives a page.")
    task = "Fill its column 'verdict' with yes or no, from the top, and delete no line"
    if on_page:
        task = f"Open it in a browser, answer, and download {filled.name} to the page's folder"
    then = f"run `{command}`." if command else WITHOUT_COMMAND
    progress.say(f"Wrote {path}. {task}. Then {then}")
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
    return check_file(out, overwrite, None)


def _still_open(candidates: Candidates, standing: Standing) -> tuple[Candidates, sampling.Pool]:
    """The candidates without those that have been answered since the last training."""
    roster, name = standing.roster, id_name_of(candidates.inputs)
    ids = name and candidates.inputs.kept[name][candidates.index].tolist()
    positions = roster.find(candidates.numbers, ids)
    kept = ~standing.mask(standing.answers)[positions]
    index, chances, positions = candidates.index[kept], candidates.chances[kept], positions[kept]
    known = int(np.count_nonzero(evidence(standing)[1].values))
    values = None if roster.values is None else roster.values[positions]
    pool = sampling.Pool(chances, values, roster.batches[positions], standing.sampled_batches())
    return replace(candidates, index=index, chances=chances, known=known), pool


def _note_draw(folder: Path, sheet: Sheet, path: Path) -> None:
    """Writes the draw to the ledger, which then knows the lines that a sheet comes back without."""
    ids, time = sheet.ids or [""] * len(sheet.rows), ledger.now()
    offers = [
        with_ticket(Event(time, int(t.row), name, OFFERED, source=str(path), mark=t.mark), t)
        for t, name in zip(sheet.tickets, ids, strict=True)
    ]
    with ledger.locked(folder):
        ledger.add(folder, offers)


def _tell_margins(draw: sampling.Draw, population: int) -> None:
    likely, worst = (round(margin) for margin in draw.margins())
    points = [f"{100 * rows / population:.2g}" for rows in (likely, worst)]
    progress.say(
        f"With these {draw.counts.sum():,} verdicts, the number of hidden positives should be "
        f"known to within about ±{likely:,}, and the share of positives and the accuracy to about "
        f"±{points[0]} points. If many more are hidden than the model thinks, that can grow to "
        f"±{worst:,} and ±{points[1]} points. Four times the verdicts halve it."
    )


def _sheet(candidates: Candidates, draw: sampling.Draw) -> Sheet:
    inputs, index = candidates.inputs, candidates.index[draw.rows]
    numbers = index if inputs.numbers is None else inputs.numbers[index]
    rows = inputs.spec.show(inputs, index)
    id_name = id_name_of(inputs)
    ids = None if id_name is None else inputs.kept[id_name][index].tolist()
    names = [0] * len(rows) if ids is None else id_checksums(ids)
    parts = [sorted(part_checksums(row).items()) for row in rows]
    identity = repr((numbers.tolist(), draw.sizes.tolist(), candidates.known, parts))
    number = int.from_bytes(hashlib.sha256(identity.encode()).digest()[:4])
    sizes, counts = np.append(draw.sizes, 0), np.append(draw.counts, 0)  # the last is `TOP`'s
    tickets = [
        Ticket(
            number,
            order,
            len(rows),
            stratum,
            sizes[stratum],
            counts[stratum],
            candidates.rows,
            candidates.labeled,
            candidates.known,
            numbers[order],
            names[order],
            *parts[order][order % len(parts[order])],
        )
        for order, stratum in enumerate(draw.strata)
    ]
    rows = as_written(inputs, index, candidates.originals)
    return Sheet(rows, tickets, id_name, ids, question_of(candidates.origin))
