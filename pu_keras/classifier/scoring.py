"""Scores new input a chunk at a time, and writes the scores or the highest of them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from pu_keras.classifier.checking import InputCheck
from pu_keras.classifier.core import Core
from pu_keras.classifier.explaining import Explainer
from pu_keras.classifier.new_input import NewInput
from pu_keras.data.inputs import raw
from pu_keras.data.inputs.kind import Chunk
from pu_keras.data.inputs.raw import Raw
from pu_keras.data.inputs.spec import Inputs, InputSpec, Shown
from pu_keras.estimates import wording
from pu_keras.estimates.posterior import Posterior, ScoredRows, binned
from pu_keras.estimates.scores import Estimate
from pu_keras.utils import progress
from pu_keras.utils.csv_out import csv_writer
from pu_keras.utils.errors import PUError
from pu_keras.utils.files import PathLike

SCORES = ("probability", "prediction")
EXPLAINED_AT_ONCE = 1024


@dataclass(frozen=True)
class Scored:
    """A `chunk` with its scores. `first` is the number of its first row in the input.

    Rows are ranked by their `priority`, which is the probability times any value.
    """

    chunk: Chunk
    probability: np.ndarray
    prediction: np.ndarray
    first: int
    priority: np.ndarray
    scores: np.ndarray

    @property
    def is_open(self) -> np.ndarray:
        """Which rows have neither a label nor a verdict, as far as that was asked."""
        signs = self.chunk.signs
        return np.ones(len(self.probability), bool) if signs is None else signs == 0

    @property
    def readable(self) -> np.ndarray:
        """Which rows have a score."""
        failed = self.chunk.failed
        return np.ones(len(self.probability), bool) if failed is None else ~failed


@dataclass(frozen=True)
class Picked:
    """Some scored rows, with all that is needed to write, explain or show them."""

    raw: Raw
    numbers: np.ndarray
    kept: dict[str, np.ndarray]
    probability: np.ndarray
    prediction: np.ndarray
    priority: np.ndarray
    shown: np.ndarray

    @classmethod
    def of(cls, spec: InputSpec, scored: Scored, which: np.ndarray, show: bool) -> "Picked":
        chunk = scored.chunk
        return cls(
            raw.pick(chunk.raw, which),
            scored.first + which,
            {name: values[which] for name, values in chunk.kept.items()},
            scored.probability[which],
            scored.prediction[which],
            scored.priority[which],
            np.array(shown_rows(spec, chunk, which) if show else [Shown()] * len(which), object),
        )

    def take(self, which: np.ndarray) -> "Picked":
        return Picked(*(raw.pick(rows, which) for rows in vars(self).values()))

    def best_with(self, other: "Picked", count: int) -> "Picked":
        """The `count` highest of both, highest first. Of equal rows, the earlier comes first."""
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        both = Picked(*map(raw.join, pairs))
        return both.take(_highest(both.priority, count))


class Scoring:
    """One pass over an input. The counts and `check` grow as its chunks are read."""

    def __init__(self, classifier: Core, source: NewInput):
        self.classifier, self.source = classifier, source
        self.check = InputCheck(classifier, source.name)
        self.rows = self.readable = self.flagged = 0
        self._edges = classifier.labeling.edges
        self._in_cells = np.zeros((3, len(self._edges) + 1))

    def posterior(self) -> Posterior:
        """The posterior for the rows so far. It needs only how many rows each bin holds."""
        rows = ScoredRows(np.append(-np.inf, self._edges), *self._in_cells)
        return self.classifier.labeling.posterior.carried_to(rows)

    def hits(self, posterior: Posterior, probabilities: np.ndarray) -> Estimate:
        """How many positives the top rows hold, which have these `probabilities`."""
        if (np.diff(probabilities) <= 0).all():
            return posterior.hits(len(probabilities))
        edges = self.classifier.final_calibration.probability(self._edges).astype(np.float32)
        scores = np.append(self._edges[0] - 1, self._edges)[np.digitize(probabilities, edges)]
        return posterior.total(scores, np.ones(len(scores)))

    def __iter__(self) -> Iterator[Scored]:
        with progress.bar("Scoring", None) as bar:
            for chunk in self.source.chunks:
                scores = self.classifier.scorer(chunk.raw)
                probability, prediction = self.classifier.decide(scores)
                values = self.classifier.spec.worth(chunk.raw)
                priority = probability if values is None else probability * values
                scored = Scored(chunk, probability, prediction, self.rows, priority, scores)
                counted = scored.readable & scored.is_open
                self.check.add(chunk, scored.probability)
                self.rows += len(scored.probability)
                self.readable += int(counted.sum())
                self.flagged += int(scored.prediction[counted].sum())
                signs = np.zeros(len(probability)) if chunk.signs is None else chunk.signs
                for cells, sign in zip(self._in_cells, (1, -1, 0), strict=True):
                    cells += binned(scores[scored.readable & (signs == sign)], self._edges)
                yield scored
                if chunk.failed is None:  # files have their own bar
                    bar.update(len(scored.probability))


def column(
    classifier: Core, name: str, x: Any, strict: bool, options: dict[str, Any]
) -> np.ndarray:
    """The `probability` or the `prediction` of every row."""
    if "keep" in options:
        raise PUError("`keep` has no effect on an array of scores. Use `write_scores`.")
    scoring = Scoring(classifier, NewInput.open(classifier.spec, x, **options))
    values = []
    for scored in scoring:
        refuse_unreadable(scored.chunk)
        values.append(getattr(scored, name))
    scoring.check.tell(strict)
    return np.concatenate(values)


def refuse_unreadable(chunk: Chunk) -> None:
    if chunk.failed is not None and chunk.failed.any():
        file, error = (chunk.kept[key][chunk.failed.argmax()] for key in ("file", "error"))
        raise PUError(f"The file {file} can't be read: {error}")


def shown_rows(spec: InputSpec, chunk: Chunk, which: np.ndarray) -> list[Shown]:
    """Some rows of a chunk, for a person."""
    return spec.show(chunk.inputs or Inputs(spec, raw.named(chunk.raw)), which)


def chunk_reasons(explainer: Explainer, chunk: Chunk) -> dict[str, np.ndarray]:
    """The reasons of every row of a chunk."""
    rows, parts = np.arange(raw.count(chunk.raw)), []
    for which in np.split(rows, rows[EXPLAINED_AT_ONCE::EXPLAINED_AT_ONCE]):
        shown = shown_rows(explainer.spec, chunk, which) if chunk.inputs else None
        parts.append(explainer.reasons(raw.pick(chunk.raw, which), shown))
    return raw.join(parts)


def highest(spec: InputSpec, chunks: Iterable[Scored], count: int, show: bool) -> Picked:
    """The `count` readable rows with the highest probabilities, highest first."""
    best: Picked | None = None
    for scored in chunks:
        eligible = scored.readable & scored.is_open
        if best is not None and len(best.probability) == count:
            eligible = eligible & (scored.priority > best.priority[-1])
        which = np.flatnonzero(eligible)
        picked = Picked.of(spec, scored, which[_highest(scored.priority[which], count)], show)
        best = picked if best is None else best.best_with(picked, count)
    assert best is not None
    return best


def _highest(probability: np.ndarray, count: int) -> np.ndarray:
    return np.argsort(-probability, kind="stable")[:count]


def write_scores(
    scoring: Scoring, path: PathLike, overwrite: bool, explain: bool, strict: bool, top: int | None
) -> None:
    """See `Classifier.write_scores`."""
    explainer = Explainer(scoring.classifier) if explain else None
    tables = _every_row(scoring, explainer) if top is None else _top_rows(scoring, explainer, top)
    first = next(tables)
    with csv_writer(path, list(first), overwrite) as write:
        for table in chain([first], tables):
            write(list(table.values()))
        scoring.check.tell(strict)
    progress.say(
        f"Flagged {scoring.flagged:,} of {scoring.readable:,} rows, at a threshold of "
        f"{scoring.classifier.threshold:.3g}."
    )
    labeling = scoring.classifier.labeling
    if scoring.readable and labeling.informative:
        posterior = scoring.posterior()
        sentences = [f"All rows together should hold {wording.amount(posterior.hidden, labeling)}."]
        if top is not None:
            hits = wording.amount(scoring.hits(posterior, first["probability"]), labeling)
            sentences.append(f"The top {len(first['row']):,} should hold {hits}.")
        progress.say(" ".join([*sentences, wording.UNCHANGED]))


def _every_row(scoring: Scoring, explainer: Explainer | None) -> Iterator[dict[str, np.ndarray]]:
    for scored in scoring:
        own = {name: getattr(scored, name) for name in SCORES}
        if explainer:
            own |= chunk_reasons(explainer, scored.chunk)
        if not scored.readable.all():
            own = {n: np.where(scored.readable, cells.astype(str), "") for n, cells in own.items()}
        if scored.chunk.signs is None:
            yield with_kept({}, scored.chunk.kept, own)
        else:
            numbers = {"row": scored.first + np.arange(len(scored.probability))}
            yield raw.pick(with_kept(numbers, scored.chunk.kept, own), scored.is_open)


def _top_rows(
    scoring: Scoring, explainer: Explainer | None, count: int
) -> Iterator[dict[str, np.ndarray]]:
    chunks = iter(scoring)
    first = next(chunks)
    if explainer:  # before the rest is scored
        explainer.require_reasons(first.chunk.raw)
    best = highest(
        scoring.classifier.spec, chain([first], chunks), count, show=explainer is not None
    )
    own = {name: getattr(best, name) for name in SCORES}
    if explainer:
        own |= explainer.reasons(best.raw, list(best.shown))
    yield with_kept({"row": best.numbers}, best.kept, own)


def with_kept(
    before: dict[str, Any], kept: dict[str, Any], after: dict[str, Any]
) -> dict[str, Any]:
    """An output's columns. A kept column that has the name of one of ours gets the end `_input`."""
    ours = before | after
    return before | {f"{n}_input" if n in ours else n: cells for n, cells in kept.items()} | after
