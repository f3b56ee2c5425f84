"""The record of a search: one page that shows an outsider what was done, and why it stopped."""

import re
from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from pu_keras.search.outputs import history_frame
from pu_keras.search.pages.overview import overview_of, words_of
from pu_keras.search.pages.rendering import render_alone
from pu_keras.search.sentences import found_and_hidden
from pu_keras.search.stopping.audit import Goal
from pu_keras.search.store import records as r
from pu_keras.search.store.cells import is_retracted, references_of
from pu_keras.search.store.state import SearchState
from pu_keras.search.store.store import Store
from pu_keras.search.summaries.flow import flow_frame, read_rows, reasons_frame
from pu_keras.version import __version__


def record_page(store: Store, goal: Goal, folder: Path) -> str:
    """The page as HTML. It holds no row's cells, and no path. The store must be reading."""
    state, values = store.state, overview_of(store, goal, words_of(store))
    status, curve, flow = values["status"], values["curve"], flow_frame(state)
    total = flow.drop("source", "time").sum().row(0, named=True)
    excluded = reasons_frame(state)
    reasons = sorted((line for line in excluded.rows() if line[1]), key=lambda line: -line[1])
    decided = [answers for answers in state.answers.values() if answers.decision]
    verdicts = [record.time for record in state.records if isinstance(record, r.Verdict)]
    return render_alone(
        "record.html",
        ["base", "figures", "record"],
        [],
        **values,
        name=folder.resolve().name,
        wordings=_wordings(state),
        written=r.now(),
        version=__version__,
        ledger_records=len(state.records),
        dates=[time[:10] for time in (*verdicts[:1], *verdicts[-1:])],
        inputs=flow.to_dicts(),
        total=total,
        retracted=_retracted_rows(store),
        reasons=reasons,
        without_reason=total["excluded"] - excluded["excluded"].sum(),
        came_up=Counter(curve["how"].to_list()),
        decisions=len(decided),
        changed_decisions=_changed_decisions(state),
        settled=sum(
            len({v.record.verdict for v in (*a.pair.values(), *a.decided.values())}) > 1
            for a in decided
        ),
        hidden=found_and_hidden(status)[1:],
        warnings=[_without_commands(text) for text in status["warnings"]],
        models=[line | {"kept": _kept(line)} for line in history_frame(state).to_dicts()],
    )


def _retracted_rows(store: Store) -> list[int]:
    """The numbers of the included papers whose title, in any copy, marks a retraction."""
    found = np.flatnonzero(store.state.is_found)
    if not (references := references_of(store, found)).width:
        return []
    return store.state.rows.keys[found[is_retracted(references)]].tolist()


def _without_commands(warning: str) -> str:
    """The sentences that state a fact. An outsider can't follow advice, which also holds paths."""
    marked = re.sub(r"`[^`]*`", "`", warning)
    return " ".join(each for each in re.split(r"(?<=\.) ", marked) if "`" not in each)


def _wordings(state: SearchState) -> list[dict[str, Any]]:
    """Each version of the question and the criteria, and how many rows were first read under it."""
    found: list[dict[str, Any]] = []
    unread = set(state.rows.keys[read_rows(state)].tolist())
    for record in state.records:
        if isinstance(record, r.Settings):
            words = {"question": record.question, "criteria": record.criteria}
            if not found or not words.items() <= found[-1].items():
                found.append(words | {"since": record.time[:10], "read": 0})
        elif isinstance(record, r.Verdict) and record.verdict in r.SIGNS and record.row in unread:
            unread.remove(record.row)
            found[-1]["read"] += 1
    return [each for each in found if each["read"] or each is found[-1]]


def _changed_decisions(state: SearchState) -> list[tuple[str, str, int]]:
    """Whose final decisions another person has withdrawn or reversed, who did so, and how often."""
    changes = Counter[tuple[str, str]]()
    for answers in state.answers.values():
        finals = (answer.record for answer in answers.history if answer.record.final)
        for old, new in pairwise(finals):
            names = state.reviewers.name(old.reviewer), state.reviewers.name(new.reviewer)
            if old.verdict not in (r.WITHDRAWN, new.verdict) and names[0] != names[1]:
                changes[names] += 1
    return [(*names, count) for names, count in changes.items()]


def _kept(model: dict[str, Any]) -> str:
    """Whether a model kept its promise, as far as that is sure whatever its unread suspects are."""
    fewest, most = model["found"], model["found"] + model["suspects"] - model["reviewed"]
    if fewest > model["promised_high"]:
        return "More than promised"
    if most < model["promised_low"]:
        return "Fewer than promised"
    is_inside = model["promised_low"] <= fewest and most <= model["promised_high"]
    return "As promised" if is_inside else "Too few are read to tell"
