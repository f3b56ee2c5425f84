"""Looks a search's rows up by their id, their words and their state, and tells each one's past."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from pu_keras.data.inputs.kind import NEGATIVE
from pu_keras.data.references.citation import bare_doi
from pu_keras.data.tables.references import RECORD
from pu_keras.search.showing import columns_of, shown_rows
from pu_keras.search.store import records as r
from pu_keras.search.store.cells import cells_of, references_of
from pu_keras.search.store.state import SearchState
from pu_keras.search.store.store import Store
from pu_keras.utils.deferred import pl
from pu_keras.utils.errors import PUError, check_choice

FOUND, EXCLUDED, CONFLICTING, OPEN = "found", "excluded", "conflicting", "open"
ALL, MINE, DECIDED = "all", "mine", "decided"
FILTERS = (ALL, OPEN, FOUND, EXCLUDED, r.PENDING, r.SKIPPED, CONFLICTING, DECIDED, MINE)


class Finder:
    """Finds rows in the `store`. It indexes their text at the first search for words.

    Any thread may call it, and it doesn't hold the store while it reads the text.
    """

    def __init__(self, store: Store):
        self._store, self._lock = store, threading.Lock()
        self._indexed: tuple[tuple[str, int], pl.Series] | None = None

    def positions(self, words: str = "", only: str = ALL, reviewer: str = "") -> np.ndarray:
        """The rows of the filter `only` that hold all `words`, in any case and without accents.

        A row whose id or key is just `words` comes first. A duplicate stands for the row that is
        kept in its place. The reviewer's own rows come newest first.
        """
        check_choice("only", only, FILTERS)
        if not isinstance(words, str):
            raise PUError(f"`words` must be text. Received: {words!r}")
        with self._store.reading() as state:
            chosen, originals = _filtered(state, only, reviewer), state.originals.copy()
            rows = state.rows
        sought = (bare_doi(w) or w if "doi" in w.lower() else w for w in words.split())
        if not (query := _folded(pl.Series([" ".join(sought)]))[0]):
            return chosen
        texts, holding = self._texts(), np.arange(len(rows))
        for word in sorted(set(query.split()), key=len, reverse=True):
            holding = holding[texts.gather(holding).str.contains(word, literal=True).to_numpy()]
        named = holding[(_folded(rows.ids.gather(holding)) == query).to_numpy()]
        by_key = np.flatnonzero((pl.Series(rows.keys).cast(pl.String) == query).to_numpy())
        ranks = np.zeros(len(rows), np.int8)
        for rank, own in enumerate((holding, by_key, named), 1):
            ranks[originals[own]] = rank
        chosen = chosen[ranks[chosen] > 0]
        return chosen[np.argsort(-ranks[chosen], kind="stable")]

    def _texts(self) -> pl.Series:
        """Each row's id and cells, as one folded text."""
        with self._lock:
            with self._store.reading() as state:
                version = state.batches[-1].name, int(state.is_duplicate.sum())
                if self._indexed is not None and self._indexed[0] == version:
                    return self._indexed[1]
                columns = [state.rows.ids, *_text_columns(self._store)]
            whole = pl.select(pl.concat_str(columns, separator="\n")).to_series()
            self._indexed = version, _folded(whole)
            return self._indexed[1]


def states_of(state: SearchState, positions: np.ndarray) -> list[str]:
    """`FOUND`, `EXCLUDED`, `CONFLICTING`, `PENDING`, `SKIPPED` or `OPEN` for each of these rows."""
    outcomes, undecided = state.outcomes[positions], state.undecided()
    settled = np.select(
        [outcomes > 0, outcomes < 0, state.in_conflict[positions]],
        [FOUND, EXCLUDED, CONFLICTING],
        OPEN,
    )
    pairs = zip(positions.tolist(), settled.tolist(), strict=True)
    return [undecided.get(position, otherwise) for position, otherwise in pairs]


def rows_frame(store: Store, positions: np.ndarray) -> pl.DataFrame:
    """`row`, any id, the cells, and `review_state`. The store must be reading."""
    state = store.state
    cells = columns_of(store, positions if len(positions) else np.arange(1))
    cells = {f"{n}_input" if n == "review_state" else n: own for n, own in cells.items()}
    cells["review_state"] = states_of(state, positions)
    texts = (pl.Series(name, own[: len(positions)], pl.String) for name, own in cells.items())
    return pl.DataFrame([pl.Series("row", state.rows.keys[positions], pl.Int64), *texts])


def position_of(state: SearchState, row: Any) -> int:
    """The position of the row with this key or id, or of the row that is kept in its place."""
    position = -1
    if isinstance(row, str) and row.strip():
        position = int(state.rows.with_ids([row])[0])
    elif isinstance(row, int | np.integer) and not isinstance(row, bool) and abs(int(row)) < 2**62:
        position = state.rows.position(int(row))
    if position < 0:
        raise PUError(f"`row` must be the number or the id of one of the rows. Received: {row!r}")
    return int(state.originals[position])


def answers_frame(state: SearchState, position: int) -> pl.DataFrame:
    """Every answer that a row has had, oldest first, and whether it still `stands`."""
    lines = []
    if answers := state.answers.get(position):
        standing = {a.step for a in (*answers.votes.values(), answers.decision) if a}
        for step, verdict, how, _ in answers.history:
            who, said = state.reviewers.name(verdict.reviewer), (verdict.reason, verdict.note)
            lines.append(
                (verdict.time, who, verdict.verdict, *said, how, verdict.final, step in standing)
            )
    texts = [(n, pl.String) for n in ("time", "reviewer", "verdict", "reason", "note", "how")]
    return pl.DataFrame(
        lines, [*texts, ("final", pl.Boolean), ("stands", pl.Boolean)], orient="row"
    )


def _filtered(state: SearchState, only: str, reviewer: str) -> np.ndarray:
    if only == MINE:
        person, steps = state.reviewers.person(reviewer), {}
        for position, answers in state.answers.items():
            if vote := answers.votes.get(person):
                steps[position] = vote.step
            if (last := answers.decision) and state.reviewers.person(
                last.record.reviewer
            ) == person:
                steps[position] = max(last.step, steps.get(position, 0))
        return np.array(sorted(steps, key=steps.__getitem__, reverse=True), int)
    masks: dict[str, Callable[[], np.ndarray]] = {
        ALL: lambda: np.full(len(state.rows), True),
        OPEN: lambda: state.is_open,
        FOUND: lambda: state.is_found,
        EXCLUDED: lambda: state.outcomes == NEGATIVE,
        r.PENDING: lambda: state.mask(p for p, v in state.undecided().items() if v == r.PENDING),
        r.SKIPPED: lambda: state.mask(p for p, v in state.undecided().items() if v == r.SKIPPED),
        CONFLICTING: lambda: state.in_conflict,
        DECIDED: lambda: state.mask(p for p, own in state.answers.items() if own.decision),
    }
    return np.flatnonzero(masks[only]() & ~state.is_duplicate)


def _text_columns(store: Store) -> list[pl.Series]:
    """The cells of all rows, or their documents. A reference's whole record would repeat them."""
    everything, first = np.arange(len(store.state.rows)), np.arange(1)
    if (cells := cells_of(store, everything)).width:
        is_paper = references_of(store, first).width > 0
        return [column for column in cells if not (is_paper and column.name == RECORD)]
    if not shown_rows(store, first)[0].documents:
        return []
    return [pl.Series(["\n".join(row.documents.values()) for row in shown_rows(store, everything)])]


def _folded(texts: pl.Series) -> pl.Series:
    """The texts in lower case and without accents."""
    return texts.str.normalize("NFKD").str.replace_all("[\u0300-\u036f]", "").str.to_lowercase()
