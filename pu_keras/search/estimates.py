"""How many positives a search's open rows hide, by the latest model and all verdicts since."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pu_keras.estimates import wording
from pu_keras.estimates.labeling import Labeling
from pu_keras.estimates.posterior import Posterior
from pu_keras.estimates.scores import Estimate
from pu_keras.estimates.value import hidden_value
from pu_keras.search.evidence import Evidence
from pu_keras.search.store import records as r
from pu_keras.search.store.files import ModelScores
from pu_keras.search.store.store import Store


class Hidden(NamedTuple):
    """The positives among the open rows.

    Attributes:
        basis: What the figures rest on: "assumption", "prior" or "review".
        chances: The open rows' probabilities of being positive, from the highest down.
    """

    number: Estimate
    value: Estimate | None
    basis: str
    chances: np.ndarray


def row_values(store: Store) -> np.ndarray | None:
    """What each position is worth, if a column says so. A row since the training has the median."""
    model = store.scores()
    if model is None or model.values is None:
        return None
    return model.by_position(store.state.rows, model.values, float(np.median(model.values)))


def hidden_positives(store: Store, evidence: Evidence) -> Hidden:
    """Right after a training, the figures are those of its report."""
    model, labeled = store.scores(), evidence.labels > 0
    is_open = ~labeled & (evidence.verdicts.values == 0)
    if model is None or not labeled.any() or not is_open.any():
        return _without_model(evidence, int(is_open.sum()))
    scores = model.by_position(store.state.rows, model.scores, np.nan)[evidence.positions]
    for side, held in (
        (labeled, model.labeling.held.positive),
        (~labeled, model.labeling.held.unlabeled),
    ):
        new = side & np.isnan(scores)  # a row that came since is taken to be like a random one
        scores[new] = np.random.default_rng(0).choice(held, new.sum())
    labeling, posterior = _posterior(store, model, scores, evidence)
    values = None if (found := row_values(store)) is None else found[evidence.positions]
    value = hidden_value(posterior, scores, values, labeled, evidence.verdicts)
    chances = np.sort(posterior.chance(scores[is_open]))[::-1]
    return Hidden(posterior.hidden, value, basis_of(labeling), chances)


def basis_of(labeling: Labeling) -> str:
    if wording.is_assumed(labeling):
        return "assumption"
    return labeling.basis.replace("assumption", "prior")


def _posterior(
    store: Store, model: ModelScores, scores: np.ndarray, evidence: Evidence
) -> tuple[Labeling, Posterior]:
    stored, labeled, state = model.labeling, evidence.labels > 0, store.state
    held = replace(stored.held, positive=scores[labeled], unlabeled=scores[~labeled])
    assert state.model is not None
    later = state.records[state.model.learned :]
    if any(isinstance(record, r.Verdict | r.Label | r.Batch | r.Merge) for record in later):
        prior = stored.prior if stored.prior_given else None
        labeling = Labeling.of_rows(held, scores, labeled, evidence.verdicts, prior)
        return labeling, labeling.draws
    if np.array_equal(held.positive, stored.held.positive):
        return stored, stored.draws
    posterior = Labeling.of_rows(held, scores, labeled, evidence.verdicts, stored.prior).draws
    return stored, posterior.with_totals(stored.draws.totals)


def _without_model(evidence: Evidence, open_rows: int) -> Hidden:
    """Nothing bounds the number but the open rows. The estimate is the samples' share of them."""
    verdicts, share = evidence.verdicts, 0.0
    if verdicts.rounds:
        weights = np.concatenate([each.weights for each in verdicts.rounds])
        share = float(np.average(verdicts.values[verdicts.sampled] > 0, weights=weights))
    count = Estimate(round(share * open_rows), 0, open_rows)
    return Hidden(
        count, None, "review" if verdicts.rounds else "assumption", np.full(open_rows, share)
    )
