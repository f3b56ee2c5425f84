"""`review`: draws unlabeled rows for a person to judge."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pu_keras import progress
from pu_keras.classifier.overwriting import check_file
from pu_keras.commands import free_name, train_again
from pu_keras.errors import PUError, check_count, check_seed
from pu_keras.files import PathLike
from pu_keras.inputs.kind import is_path
from pu_keras.labeling import sampling
from pu_keras.reviewing.candidates import Candidates, find_candidates
from pu_keras.reviewing.gathering import FEWEST_SAMPLED
from pu_keras.reviewing.sheets import WITHOUT_COMMAND, WRITERS, Sheet
from pu_keras.reviewing.tickets import Ticket, id_checksums, id_name_of, part_checksums

if TYPE_CHECKING:
    from pu_keras.classifier import Classifier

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
    """Writes a sheet of unlabeled rows to judge. Filled in, it goes to `train(verdicts=...)`.

    The rows are drawn with known chances, so their verdicts show how many positives are hidden
    and how good the classifier is, however the labeled ones were chosen.

    Args:
        classifier: One from `train` or `tune`.
        out: A `.csv` or `.xlsx` file, or an `.html` page that shows one row at a time.
        count: How many rows to draw.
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
    available = len(candidates.chances)
    if count + top > available:
        raise PUError(
            f"`count` and `top` together must be at most {available:,}, the number of rows without "
            f"a label or a verdict. Received: {count} and {top}"
        )
    draw = sampling.draw(candidates.chances, count, top, seed)
    on_page = path.suffix.lower() == ".html"
    filled = free_name(path.with_name(f"{path.stem}-filled.csv")) if on_page else path
    folder = candidates.origin.get("out")
    command = folder and train_again(candidates.origin, folder, filled)
    sheet = replace(_sheet(candidates, draw), filled=filled.name, command=command)
    WRITERS[path.suffix.lower()](sheet, path, overwrite)

    likely, worst = (round(margin) for margin in draw.margins())
    points = [f"{100 * rows / candidates.population:.2g}" for rows in (likely, worst)]
    progress.say(
        f"With these {count:,} verdicts, the number of hidden positives should be known to within "
        f"about ±{likely:,}, and the share of positives and the accuracy to within about "
        f"±{points[0]} points. If many more are hidden than the model thinks, that can grow to "
        f"±{worst:,} and ±{points[1]} points. Four times the verdicts halve it."
    )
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
    total = check_count("count", count, minimum=FEWEST_SAMPLED) + check_count("top", top, minimum=0)
    if total > MOST_ROWS:
        raise PUError(f"A review may have at most {MOST_ROWS:,} rows. Received: {total:,}")
    if Path(out).suffix.lower() not in WRITERS:
        raise PUError(f"A review goes to a .csv, .xlsx or .html file. Received: {out}")
    return check_file(out, overwrite, None)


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
    originals = candidates.original_cells(numbers)
    for i, row in enumerate(rows):
        kept = {name: str(texts[index[i]]) for name, texts in inputs.kept.items()}
        cells = originals[i] if originals else kept | row.cells
        rows[i] = replace(row, cells={n: v for n, v in cells.items() if n not in row.documents})
    return Sheet(rows, tickets, id_name, ids, _question(candidates))


def _question(candidates: Candidates) -> str:
    """What the reviewer is asked, with the names of the data and of its label if they have some."""
    options, files = (candidates.origin.get(key, {}) for key in ("options", "sources"))
    of = f" of {Path(candidates.source).name}" if is_path(candidates.source) else ""
    if "label" in options:
        value = f" as {options['positive_value']}" if "positive_value" in options else ""
        return f"Is this row{of} a positive, like those marked{value} in “{options['label']}”?"
    known = options.get("positive_ids") or files.get("positive")
    like = f", like those in {Path(known).name}" if is_path(known) else ""
    return f"Is this one{of} a positive{like}?"
