"""What the page gets to know of rows. The store must be reading for each of these functions."""

from typing import Any

import numpy as np

from pu_keras.search.finding import answers_frame, states_of
from pu_keras.search.pages import cards
from pu_keras.search.showing import shown_rows
from pu_keras.search.store import records as r
from pu_keras.search.store.state import SearchState
from pu_keras.search.store.store import Store
from pu_keras.search.summaries.team import reasons_of


def row_to_judge(store: Store, position: int, reviewer: str) -> dict[str, Any]:
    """A row with the reviewer's own vote. It tells nothing of other votes, or of why it came up."""
    state, (shown,) = store.state, shown_rows(store, np.array([position]))
    answers, person = state.answers.get(position), state.reviewers.person(reviewer)
    own = answers.votes.get(person) if answers else None
    return cards.card(shown, *_names(state, position)) | {
        "seen": len(answers.history) if answers else 0,
        "own": own and said(state, own.record),
    }


def row_with_history(store: Store, position: int, reviewer: str) -> dict[str, Any]:
    """The same with its state, its label, every answer, and the inputs that it came in."""
    state, answers = store.state, store.state.answers.get(position)
    copies = np.flatnonzero(state.originals == position)
    batches, names = state.rows.first_batches[copies], state.input_names
    return row_to_judge(store, position, reviewer) | {
        "state": states_of(state, np.array([position]))[0],
        "label": int(state.labels[position]),
        "decision": answers and answers.decision and said(state, answers.decision.record),
        "history": answers_frame(state, position).to_dicts(),
        "inputs": [
            {"source": names[b], "time": state.batches[b].time, "is_copy": copy != position}
            for copy, b in zip(copies.tolist(), batches, strict=True)
        ],
    }


def lines(store: Store, positions: np.ndarray) -> list[dict[str, Any]]:
    """Rows for a list, each with its state and the answers that stand."""
    state, found = store.state, []
    shown = shown_rows(store, positions) if len(positions) else []
    states = states_of(state, positions)
    for position, row, own in zip(positions.tolist(), shown, states, strict=True):
        answers = state.answers.get(position)
        standing = [*answers.votes.values(), answers.decision] if answers else []
        votes = [said(state, answer.record) for answer in standing if answer]
        facts = {"state": own, "votes": votes, "label": int(state.labels[position])}
        found.append(cards.line(row, *_names(state, position)) | facts)
    return found


def last_vote(store: Store, reviewer: str) -> dict[str, Any] | None:
    """The reviewer's latest vote that stands, which is the one that Undo withdraws."""
    state, person = store.state, store.state.reviewers.person(reviewer)
    own = ((a.votes[person], p) for p, a in state.answers.items() if person in a.votes)
    if (latest := max(own, key=lambda each: each[0].step, default=None)) is None:
        return None
    vote, position = latest
    line = cards.line(shown_rows(store, np.array([position]))[0], *_names(state, position))
    seen = len(state.answers[position].history)
    return {"row": line["row"], "title": line["title"], "seen": seen} | said(state, vote.record)


def team(state: SearchState, reviewer: str) -> dict[str, Any]:
    """What the reviewer is called now, the team's reasons, and the counts that need no estimate."""
    return {
        "reviewer": state.reviewers.name(reviewer),
        "reasons": [*reasons_of(state).values()],
        "counts": counts(state),
    }


def counts(state: SearchState) -> dict[str, int]:
    """The status's `found`, `reviewed`, `open` and `conflicts`, at this `version` of the ledger."""
    masks = state.is_found, state.is_reviewed, state.is_open, state.in_conflict
    names = ("found", "reviewed", "open", "conflicts")
    found = {name: int(mask.sum()) for name, mask in zip(names, masks, strict=True)}
    return found | {"version": len(state.records)}


def said(state: SearchState, verdict: r.Verdict) -> dict[str, Any]:
    fields = {name: getattr(verdict, name) for name in ("verdict", "reason", "note", "final")}
    return fields | {"reviewer": state.reviewers.name(verdict.reviewer)}


def _names(state: SearchState, position: int) -> tuple[int, str, str]:
    return int(state.rows.keys[position]), state.rows.ids[position], state.settings.id_name
