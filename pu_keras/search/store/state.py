"""The state of a search, which follows from its ledger's records, one after the other."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from pu_keras.data.inputs.kind import POSITIVE, UNKNOWN
from pu_keras.data.scenarios import SINGLE_SAMPLE
from pu_keras.search.store import records as r
from pu_keras.search.store.answers import Reviewers, RowAnswers
from pu_keras.search.store.rows import RowIndex
from pu_keras.utils.deferred import pl


@dataclass
class Sample:
    """A draw, its step in the ledger, its offers by place, and the verdicts on a sheet's lines."""

    step: int
    draw: r.Draw
    offers: dict[int, r.Offer] = field(default_factory=dict)
    verdicts: dict[int, list[r.Verdict]] = field(default_factory=lambda: defaultdict(list))

    @property
    def is_out(self) -> bool:
        """Whether it is a sheet of which no verdict has come back."""
        return self.draw.kind == r.SHEET and not self.verdicts

    @property
    def keys(self) -> list[int]:
        return [offer.row for offer in self.offers.values() if offer.row is not None]


class AuditOrder(NamedTuple):
    """An audit's first step, its attempt, the positions in their order, and what ended it."""

    step: int
    attempt: int
    positions: np.ndarray
    ended_at: int | None = None
    cause: str = ""


class SearchState:
    """Arrays have an entry for each position of `rows`, and dicts of rows are by position.

    Attributes:
        records: The whole ledger. A record's *step* is its place in this list.
        grown_at: The step at which new rows last came, or open ones changed.
        labels: What the inputs say of each row now: 1, -1 or 0.
        label_steps: The step at which a row's label last changed.
        originals: For a duplicate, the position of the row that is kept, and otherwise its own.
        samples: Every draw, by its number.
        offers: Each row's latest offer on the page that came before its first answer.
        held: For each person, the offers on the page that they haven't answered yet.
        models: Each model, by its step.
        trained_batches: How many of the batches the latest model knew.
    """

    settings: r.Settings

    def __init__(self, index_of: Callable[[r.Batch], pl.DataFrame]):
        self._index_of = index_of
        self.records: list[r.Record] = []
        self.batches: list[r.Batch] = []
        self.rows, self.reviewers = RowIndex(), Reviewers()
        self.labels, self._votes, self._decisions = np.zeros((3, 0), np.int8)
        self._split, self.originals = np.zeros(0, bool), np.zeros(0, np.int64)
        self.grown_at = self.trained_batches = 0
        self.label_steps: dict[int, int] = {}
        self.answers: dict[int, RowAnswers] = {}
        self.samples: dict[int, Sample] = {}
        self.offers: dict[int, r.Offer] = {}
        self.held: dict[str, dict[int, r.Offer]] = defaultdict(dict)
        self.audits: list[AuditOrder] = []
        self.models: dict[int, r.Model] = {}
        self._batch_steps: list[int] = []
        self._last_answered: dict[str, int] = {}
        self._released: dict[tuple[str, int], r.Offer] = {}

    def add(self, record: r.Record) -> None:
        step = len(self.records)
        match record:
            case r.Offer():
                self._add_offer(record)
            case r.Verdict():
                self._add_verdict(step, record)
            case r.Draw():
                self.samples[record.draw] = Sample(step, record)
            case r.Label():
                position = self.rows.position(record.row)
                self.labels[position], self.label_steps[position] = record.label, step
            case r.Merge():
                kept = record.row if record.kept is None else record.kept
                self.originals[self.rows.position(record.row)] = self.rows.position(kept)
            case r.Batch():
                self._add_batch(record)
            case r.Settings():
                self.settings = record
            case r.Rename():
                self.reviewers.rename(record)
            case r.Audit():
                positions = self.rows.positions(np.frombuffer(record.keys, "<i8"))
                self.audits.append(AuditOrder(step, record.attempt, positions))
            case r.AuditEnd():
                self.audits[-1] = self.audits[-1]._replace(ended_at=step, cause=record.cause)
            case r.Model():
                self.models[step], self.trained_batches = record, len(self.batches)
        self.records.append(record)

    @property
    def outcomes(self) -> np.ndarray:
        """1, -1 or 0 for each row: by its final decision, else its label, else unanimous votes."""
        by_votes = np.where(self._split, UNKNOWN, self._votes)
        return _first_known(self._decisions, self.labels, by_votes)

    @property
    def best_guesses(self) -> np.ndarray:
        """The `outcomes`, with the first vote on a row in conflict. Models and estimates use it."""
        return _first_known(self._decisions, self.labels, self._votes)

    @property
    def is_duplicate(self) -> np.ndarray:
        return self.originals != np.arange(len(self.rows))

    @property
    def in_conflict(self) -> np.ndarray:
        """The rows with both a yes and a no, which no decision or label has settled."""
        return self._split & (self.outcomes == UNKNOWN) & ~self.is_duplicate

    @property
    def is_open(self) -> np.ndarray:
        """The rows that have no label, no yes and no no. Skipped and pending ones are open."""
        return (self.best_guesses == UNKNOWN) & self.rows.in_population & ~self.is_duplicate

    @property
    def is_found(self) -> np.ndarray:
        return (self.outcomes == POSITIVE) & ~self.is_duplicate

    @property
    def is_reviewed(self) -> np.ndarray:
        """The rows to which a reviewer has said yes or no."""
        return (self._votes != UNKNOWN) | (self._decisions != UNKNOWN)

    @property
    def intakes(self) -> np.ndarray:
        """The intake in which each row first came."""
        return np.array([batch.intake for batch in self.batches])[self.rows.first_batches]

    @property
    def input_names(self) -> list[str]:
        """Each batch's name for outputs: its file's, with a folder or a number if that repeats."""
        paths = [PurePath(batch.source.strip("`")) for batch in self.batches]
        folders = defaultdict[str, set[str]](set)
        for path in paths:
            folders[path.name].add(path.parent.name)
        names, seen = [], Counter[str]()
        for path in paths:
            name = "/".join(path.parts[-2:]) if len(folders[path.name]) > 1 else path.name
            seen[name] += 1
            names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
        return names

    @property
    def began(self) -> str:
        """The time of the first record, which tells this search from any other."""
        return self.records[0].time

    @property
    def single_sample(self) -> bool:
        return self.settings.scenario == SINGLE_SAMPLE

    @property
    def model(self) -> r.Model | None:
        """The latest model."""
        return next(reversed(self.models.values()), None)

    @property
    def audit(self) -> AuditOrder | None:
        """The audit that is under way."""
        return self.audits[-1] if self.audits and self.audits[-1].ended_at is None else None

    @property
    def has_work(self) -> bool:
        """Whether the search holds anything that its first inputs can't bring back."""
        return bool(self.answers or self.label_steps) or any(b.intake for b in self.batches)

    def changed_since(self, step: int) -> np.ndarray:
        """Which rows came after a step, or have changed since in a cell that the model reads."""
        return np.array(self._batch_steps)[self.rows.changed_in] > step

    def answered_since(self, step: int) -> list[int]:
        """The positions whose first answer came after a step, in the order of those answers."""
        return [p for p, answers in self.answers.items() if answers.history[0].step > step]

    def on_sheets(self, sheets: Iterable[Sample]) -> np.ndarray:
        """Which rows stand on any of these sheets."""
        return self.mask(self.rows.positions([key for sheet in sheets for key in sheet.keys]))

    def undecided(self) -> dict[int, str]:
        """`SKIPPED` or `PENDING` for each open row that has such an answer."""
        is_open = self.is_open
        standing = ((p, answers.standing) for p, answers in self.answers.items() if is_open[p])
        return {position: answer.record.verdict for position, answer in standing if answer}

    def mask(self, positions: Iterable[int]) -> np.ndarray:
        mask = np.zeros(len(self.rows), bool)
        mask[list(positions)] = True
        return mask

    def _add_batch(self, batch: r.Batch) -> None:
        known = len(self.rows)
        self.rows = self.rows.with_batch(self._index_of(batch), len(self.batches))
        self.batches.append(batch)
        self._batch_steps.append(len(self.records))
        more = (0, len(self.rows) - known)
        self.labels = np.append(self.labels, self.rows.first_labels[known:])
        self.originals = np.append(self.originals, np.arange(known, len(self.rows)))
        self._votes, self._decisions = np.pad(self._votes, more), np.pad(self._decisions, more)
        self._split = np.pad(self._split, more)
        if (
            len(self.rows) > known
            or self.is_open[self.rows.changed_in == len(self.batches) - 1].any()
        ):
            self.grown_at = len(self.records)

    def _add_offer(self, offer: r.Offer) -> None:
        sample = self.samples[offer.draw]
        sample.offers[offer.place] = offer
        if sample.draw.kind == r.PAGE and offer.row is not None:
            position = self.rows.position(offer.row)
            if offer.chosen != r.SECOND:  # it has left whoever held it before
                for offers in self.held.values():
                    offers.pop(position, None)
            self.held[self.reviewers.person(offer.reviewer)][position] = offer
            if position not in self.answers:
                self.offers[position] = offer

    def _add_verdict(self, step: int, verdict: r.Verdict) -> None:
        if verdict.row is None:
            return
        position, person = self.rows.position(verdict.row), self.reviewers.meet(verdict.reviewer)
        offer = self.offers.get(position)
        if verdict.draw is not None and verdict.place is not None:
            offer = self.samples[verdict.draw].offers[verdict.place]
            self.samples[verdict.draw].verdicts[verdict.place].append(verdict)
        answers = self.answers.setdefault(position, RowAnswers(offer))
        was_held = position in self.held[person] or (person, position) in self._released
        is_undo = self._last_answered.get(person) == position
        answers.add(step, verdict, person, is_undo, was_held or verdict.draw is not None)
        self._last_answered[person] = position
        self._update_hold(person, position, verdict)
        signs, decision = answers.signs, answers.decision
        self._votes[position], self._split[position] = (signs or [0])[0], len(set(signs)) > 1
        self._decisions[position] = r.SIGNS[decision.record.verdict] if decision else UNKNOWN

    def _update_hold(self, person: str, position: int, verdict: r.Verdict) -> None:
        """An answer releases its row. To withdraw it brings the row back, before all others."""
        if offer := self.held[person].pop(position, None):
            self._released[person, position] = offer
        offer = self._released.get((person, position))
        if offer and verdict.verdict == r.WITHDRAWN and not verdict.final:
            self.held[person] = {position: offer._replace(time=verdict.time)} | self.held[person]


def _first_known(first: np.ndarray, second: np.ndarray, third: np.ndarray) -> np.ndarray:
    return np.where(first != UNKNOWN, first, np.where(second != UNKNOWN, second, third))
