"""How far a search has come, and whether it may stop. docs/reference/search.md lists the keys."""

from pathlib import Path
from typing import Any

import numpy as np

from pu_keras.classifier import manifest
from pu_keras.estimates.scores import Estimate
from pu_keras.estimates.value import found_value
from pu_keras.search.estimates import (
    Hidden,
    basis_of,
    hidden_positives,
    model_has_missed_kind,
    row_values,
)
from pu_keras.search.evidence import evidence_of
from pu_keras.search.stopping.audit import HITS, Goal
from pu_keras.search.stopping.decision import BY_COUNT, Stop, decide_stop
from pu_keras.search.stopping.overlooked import Overlooked
from pu_keras.search.store.records import PENDING, SKIPPED
from pu_keras.search.store.store import Store
from pu_keras.utils.commands import shown
from pu_keras.utils.wording import counted


def status_of(store: Store, goal: Goal) -> dict[str, Any]:
    """The store must be reading."""
    state, evidence, values = (
        store.state,
        evidence_of(store.state),
        row_values(store, as_given=True),
    )
    hidden, overlooked = hidden_positives(store, evidence), Overlooked.of(state)
    stop, undecided = decide_stop(state, goal, hidden.chances), [*state.undecided().values()]
    hidden = hidden._replace(number=stop.spanning(hidden.number, len(hidden.chances)))
    conflicts, warnings = int(state.in_conflict.sum()), [*evidence.verdicts.warnings]
    if not set(overlooked.warnings()) <= set(stop.blockers):
        warnings = [*overlooked.warnings(), *warnings]
    warnings += _reasons_to_train(store)
    pairs = [{v.record.verdict for v in a.pair.values()} for a in state.answers.values() if a.pair]
    found, missed = int(state.is_found.sum()), overlooked.with_conflicts(conflicts)
    return {
        "found": found,
        "found_value": None if values is None else found_value(values[state.is_found]),
        "reviewed": int(state.is_reviewed.sum()),
        "open": int(state.is_open.sum()),
        "skipped": undecided.count(SKIPPED),
        "pending": undecided.count(PENDING),
        "conflicts": conflicts,
        "duplicates": int(state.is_duplicate.sum()),
        **_figures(found, hidden, missed, goal, stop),
        "audits_given_up": sum(audit.cause == HITS for audit in state.audits),
        "second_opinions": {"rows": len(pairs), "differing": sum(len(pair) > 1 for pair in pairs)},
        "has_ledger": True,
        "warnings": warnings,
    }


def _reasons_to_train(store: Store) -> list[str]:
    state, update, found = store.state, shown("update", store.folder or "DIR"), []
    is_new = (state.rows.changed_in >= state.trained_batches) & ~state.is_duplicate
    if state.model is not None and (new := int(is_new.sum())):
        found.append(
            f"{counted(new, 'row')} came or changed after the last training. To rank and count "
            f"them with the full model, run `{update}`."
        )
    if model_has_missed_kind(state):
        found.append(
            "The last training knew nothing of the positives that an audit turned up, so the "
            f"figures on the hidden ones are rough. For better ones, run `{update}`."
        )
    return found


def status_of_training(folder: Path, goal: Goal) -> dict[str, Any]:
    """The figures of a folder without a ledger. No audit vouches for a stop there."""
    content = manifest.read(folder)
    manifest.check_files(folder, content)
    labeling = manifest.read_labeling(folder, content)
    signs, posterior = labeling.judged.signs, labeling.posterior
    report = (
        manifest.read_json(folder, manifest.REPORT) if (folder / manifest.REPORT).exists() else {}
    )
    labeled = report.get("rows", {}).get("labeled", len(labeling.held.positive))
    found, open_rows = labeled + int((signs > 0).sum()), posterior.open_rows
    more = max(0, open_rows + 1 - goal.too_many(found))
    hidden = Hidden(posterior.hidden, None, basis_of(labeling), np.empty(0))
    return {
        "found": found,
        "found_value": None,
        "reviewed": int(np.count_nonzero(signs)),
        "open": open_rows,
        **dict.fromkeys(("skipped", "pending", "conflicts", "duplicates"), 0),
        **_figures(
            found, hidden, Estimate(0, 0, 0), goal, Stop(None if more else BY_COUNT, None, more)
        ),
        "audits_given_up": 0,
        "second_opinions": dict(zip(("rows", "differing"), labeling.opinions, strict=True)),
        "has_ledger": False,
        "warnings": [],
    }


def _figures(
    found: int, hidden: Hidden, missed: Estimate, goal: Goal, stop: Stop
) -> dict[str, Any]:
    likely, fewest, most = np.add(hidden.number, missed).tolist()
    shares = (found / (found + number) if number else 1.0 for number in (likely, most, fewest))
    progress = stop.progress
    return {
        "hidden": hidden.number._asdict(),
        "hidden_value": hidden.value and hidden.value._asdict(),
        "overlooked": missed._asdict(),
        "found_share": Estimate(*shares)._asdict(),
        "basis": hidden.basis,
        "recall": goal.recall,
        "confidence": goal.confidence,
        "may_stop": stop.evidence is not None,
        "more_to_review": stop.more,
        "audit": progress and {"read": progress.read, "hits": progress.hits},
        "stop": {
            "evidence": stop.evidence,
            "audit_pool": progress and progress.design.rows,
            "audit_length": stop.audit_rows if progress is None else progress.needed_once_settled,
            "blockers": list(stop.blockers),
        },
    }
