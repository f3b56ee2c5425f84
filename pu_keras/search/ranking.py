"""Ranks a search's rows anew from its verdicts, in a fraction of a second. No model is trained."""

from __future__ import annotations

import atexit
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from pu_keras.data.inputs.text.vectors import sentence_vectors
from pu_keras.estimates.correction import Corrector
from pu_keras.estimates.similarity import Similarity
from pu_keras.search.content_ranking import ContentRanker
from pu_keras.search.store.cells import references_of
from pu_keras.search.store.dataset import ABSENT, Dataset
from pu_keras.search.store.store import Store
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError

FEW_POSITIVES = 100
"""A model of documents or pictures that knew fewer is no better than the quick ranker."""
RANKED_ANEW = 10_000
"""In a table, verdicts move only so many rows at the top."""
MOST_KNOWN = 3000
STEEPNESS = 6
"""Turns the quick ranker's scores into rough probabilities, by which samples lean to the top."""


class Ranker:
    """Gives each position of the `store` a probability of being positive, to choose rows by.

    Any thread may call it. `dataset` gives the store's rows.
    """

    def __init__(self, store: Store, dataset: Callable[[], Dataset]):
        self._store, self._dataset, self._lock = store, dataset, threading.Lock()
        self._basis: _Basis | None = None

    def probabilities(self) -> np.ndarray:
        with self._store.reading() as state:
            basis, known = self.basis(), state.best_guesses
            offered = state.mask(p for p, answers in state.answers.items() if answers.offer)
        with self._lock:
            found = np.zeros(len(known))
            found[basis.positions] = basis.ranked(known[basis.positions], offered[basis.positions])
        return found

    def most_like(self, position: int, count: int) -> np.ndarray:
        """The positions of the found pictures that are most like the one at `position`."""
        with self._store.reading() as state:
            basis, is_found = self.basis(), state.is_found & ~state.mask([position])
        found = np.flatnonzero(is_found[basis.positions])
        own = np.flatnonzero(basis.positions == position)
        can_compare = basis.similarity.vectors is not None or basis.similarity.applies
        if not len(found) or not len(own) or not can_compare:
            return found[:0]
        return basis.positions[basis.similarity.most_like(own, found, count)[0]]

    @property
    def encoder_problem(self) -> str:
        """Why the sentence encoder doesn't take part, if it has failed."""
        return self._basis.encoding.problem if self._basis else ""

    def wait_for_encoder(self) -> None:
        """Waits until the sentence encoder takes part. From then on, a search is repeatable."""
        self.probabilities()
        assert self._basis is not None
        self._basis.encoding.wait()

    def basis(self) -> _Basis:
        """What stays the same from one verdict to the next. The store must be reading."""
        state = self._store.state
        version = state.batches[-1], state.model, state.settings, int(state.is_duplicate.sum())
        if self._basis is None or self._basis.version != version:
            if self._basis is not None:
                self._basis.encoding.stop()
            self._basis = _Basis.of(self._store, self._dataset(), version)
        return self._basis


@dataclass(eq=False)
class _Encoding:
    """The sentence encoder's vectors, which a thread works out while the user reads."""

    vectors: np.ndarray | None = None
    problem: str = ""
    _stopped: threading.Event = field(default_factory=threading.Event)
    _thread: threading.Thread | None = None

    def begin(self, documents: list[str]) -> None:
        def work() -> None:
            try:
                self.vectors = sentence_vectors(documents, self._stopped)
            except PUError as error:
                self.problem = f"The ranking goes on without the sentence encoder. {error}"
                progress.say(f"Warning: {self.problem}")

        if self._thread is None:
            self._thread = threading.Thread(target=work, daemon=True)
            self._thread.start()
            atexit.register(self.stop)

    def wait(self) -> None:
        if self._thread is not None:
            self._thread.join()

    def stop(self) -> None:
        self._stopped.set()
        if self._thread is not None:
            self._thread.join(10)
            atexit.unregister(self.stop)


@dataclass(eq=False)
class _Basis:
    """The rows at `positions`, which are all but the duplicates. Arrays have an entry for each.

    Attributes:
        trained: The probabilities from the latest model, or None if there is none.
        learned: The class that this model knew of each row, or 0.
        content: The quick ranker, if the rows are documents or pictures.
        wants_vectors: Whether the sentence encoder should join it.
    """

    version: object
    positions: np.ndarray
    similarity: Similarity
    trained: np.ndarray | None
    learned: np.ndarray
    content: ContentRanker | None
    wants_vectors: bool
    encoding: _Encoding = field(default_factory=_Encoding)

    @classmethod
    def of(cls, store: Store, dataset: Dataset, version: object) -> _Basis:
        state, model, rows = store.state, store.scores(), store.state.rows
        positions = np.flatnonzero((dataset.index != ABSENT) & ~state.is_duplicate)
        trained = vectors = None
        learned, has_new_rows = state.best_guesses, True
        if model is not None and state.model is not None:
            trained = model.by_position(rows, model.probabilities, np.nan)[positions]
            if not (has_new_rows := bool(np.isnan(trained).any())) and model.vectors is not None:
                vectors = model.by_position(rows, model.vectors, 0)[positions]
            trained = np.nan_to_num(trained, nan=float(np.nanmean(trained)))
            steps = {p: answers.history[0].step for p, answers in state.answers.items()}
            learned[[p for p, step in steps.items() if step >= state.model.learned]] = 0
        labels = state.labels[positions]
        similarity, content = Similarity(dataset.data(state, positions, labels), vectors), None
        is_quick = has_new_rows or (learned > 0).sum() < FEW_POSITIVES
        if similarity.applies and is_quick:
            documents, references = similarity.documents(), references_of(store, positions)
            pictures = similarity.pixels() if documents is None and vectors is None else None
            papers = references if references.width else None
            content = ContentRanker(documents, pictures, vectors, papers, state.settings.criteria)
        reads_text = content is not None and content.documents is not None
        wants = reads_text and (model is None or (has_new_rows and model.vectors is not None))
        return cls(version, positions, similarity, trained, learned[positions], content, wants)

    def ranked(self, known: np.ndarray, offered: np.ndarray) -> np.ndarray:
        if self.content is not None:
            scores = self._with_vectors(self.content).scores(known)
            if self.wants_vectors:  # after the first ranking, which somebody is waiting for
                criteria = [self.content.criteria] * bool(self.content.criteria)
                self.encoding.begin([*self.similarity.documents(), *criteria])
            return expit(STEEPNESS * (scores - np.quantile(scores, 0.95)))
        assert self.trained is not None
        rows = np.flatnonzero(offered & (known != 0) & (self.learned == 0))[-MOST_KNOWN:]
        if not len(rows):
            return self.trained
        corrected = self._corrector.fitted(self.trained, rows, (known[rows] > 0).astype(float))
        (top, columns), found = self._top, self.trained.copy()
        found[top] = corrected(top, columns)
        if len(top) < len(found):  # the others follow the lowest of those
            rest = ~np.isin(np.arange(len(found)), top)
            found[rest] *= min(1, found[top[-100:]].mean() / self.trained[top[-100:]].mean())
        return found

    def _with_vectors(self, content: ContentRanker) -> ContentRanker:
        if self.wants_vectors and (vectors := self.encoding.vectors) is not None:
            count, self.wants_vectors = len(self.positions), False
            of_criteria = vectors[count] if len(vectors) > count else None
            self.content = content = replace(
                content, vectors=vectors[:count], criteria_vector=of_criteria
            )
        return content

    @cached_property
    def _corrector(self) -> Corrector:
        return Corrector(self.similarity)

    @cached_property
    def _top(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows that verdicts may move, and their columns."""
        values = self.similarity.data.values
        assert self.trained is not None
        top = np.argsort(-self.trained * (1 if values is None else values), kind="stable")
        top = top if self.similarity.applies else top[:RANKED_ANEW]
        return top, self._corrector.columns(top)
