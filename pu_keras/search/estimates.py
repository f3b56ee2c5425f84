"""How many positives a search's open rows hide, by the latest model and all verdicts since.

Where there is no model, or one that knew hardly anything, the number comes from the order in which
the quick ranker offered the rows.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from pu_keras.estimates import wording
from pu_keras.estimates.labeling import Labeling
from pu_keras.estimates.posterior import TAIL, Posterior
from pu_keras.estimates.prequential import depth_scores, depths_of, prequential_posterior
from pu_keras.estimates.scores import Estimate
from pu_keras.estimates.value import hidden_value
from pu_keras.estimates.verdicts import FEWEST_SAMPLED
from pu_keras.search.evidence import Evidence
from pu_keras.search.stopping.audit import HITS
from pu_keras.search.store import records as r
from pu_keras.search.store.files import ModelScores
from pu_keras.search.store.state import SearchState
from pu_keras.search.store.store import Store

FEW_POSITIVES = 50
"""The scores of a model that had fewer positives and no sample say less than the ranker's order."""
FEWEST_SUSPECTS = 30
"""The shortest run of the last suspects whose hit rate is held against the estimate."""
RECENT_ROWS = 50
"""The verdicts that give the recent yield. They can only widen a range, so any number is safe."""


class Hidden(NamedTuple):
    """The positives among the open rows.

    Attributes:
        basis: What the figures rest on: "assumption", "prior", "review", or "none" where there is
            neither a model nor a sample.
        chances: The open rows' probabilities of being positive, from the highest down.
    """

    number: Estimate
    value: Estimate | None
    basis: str
    chances: np.ndarray


def row_values(store: Store, as_given: bool = False) -> np.ndarray | None:
    """What the newest version of each position is worth, as `InputSpec.worth` gives it."""
    model, rows = store.scores(), store.state.rows
    if model is None or model.values is None:
        return None
    known, newer = model.values, rows.values
    if as_given:
        known, missing = known if model.given_values is None else model.given_values, np.nan
    else:
        missing = float(np.median(known))
        newer = np.nan_to_num(newer, nan=missing).clip(min=0)
    is_newer = rows.changed_in >= store.state.trained_batches
    return np.where(is_newer, newer, model.by_position(rows, known, missing))


def hidden_positives(store: Store, evidence: Evidence) -> Hidden:
    """Right after a training, the figures are those of its report."""
    model, labeled = store.scores(), evidence.labels > 0
    is_open = ~labeled & (evidence.verdicts.values == 0)
    if not is_open.any():
        basis = "review" if evidence.verdicts.values.any() else "none"
        nothing = Estimate(0, 0, 0)
        return Hidden(nothing, None if row_values(store) is None else nothing, basis, np.empty(0))
    if model is None or not labeled.any():
        return _without_model(store.state, evidence)
    scores = model.by_position(store.state.rows, model.scores, np.nan)[evidence.positions]
    for side, held in (
        (labeled, model.labeling.held.positive),
        (~labeled, model.labeling.held.unlabeled),
    ):
        new = side & np.isnan(scores)  # a row that came since is taken to be like a random one
        scores[new] = np.random.default_rng(0).choice(held, new.sum())
    labeling, posterior = _posterior(store, model, scores, evidence)
    if _knew_little(model) and labeling.basis == "review" and not labeling.prior_given:
        by_ranker, has_sample = _by_ranker(store.state, evidence)
        posterior = posterior.with_totals(by_ranker.totals) if has_sample else posterior
    values = None if (found := row_values(store)) is None else found[evidence.positions]
    value = hidden_value(posterior, scores, values, labeled, evidence.verdicts)
    chances = np.sort(posterior.probability(scores[is_open]))[::-1]
    number = posterior.hidden
    if model_has_missed_kind(store.state):
        number = _with_recent_yield(number, store.state, len(chances))
    elif values is None:  # a ranking by value may well take negatives first
        number = _with_last_suspects(number, evidence, store.state.grown_at, len(chances))
    hidden = Hidden(number, value and value.hidden, basis_of(labeling), chances)
    return _with_changed_rows(hidden, store.state, found)


def model_has_missed_kind(state: SearchState) -> bool:
    """Whether an audit was given up for its hits after the latest model was trained."""
    ends = (audit.ended_at or 0 for audit in state.audits if audit.cause == HITS)
    return state.model is not None and max(ends, default=-1) >= state.model.learned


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
        return labeling, labeling.posterior
    if np.array_equal(held.positive, stored.held.positive):
        return stored, stored.posterior
    posterior = Labeling.of_rows(held, scores, labeled, evidence.verdicts, stored.prior).posterior
    return stored, posterior.with_totals(stored.posterior.totals)


def _with_last_suspects(hidden: Estimate, evidence: Evidence, since: int, rows: int) -> Estimate:
    """Lowers an estimate that the last suspects contradict, and its low end. The high end stays.

    Unless the ranking is worse than chance, the open `rows` are positive no more often than the
    suspects before them. That assumption may make the range wider, but never narrower.
    """
    verdicts = evidence.verdicts
    assert verdicts.turns is not None
    is_suspect = verdicts.teaching & (verdicts.turns > since)
    is_suspect[verdicts.sampled] = False
    is_hit = verdicts.values[is_suspect][np.argsort(-verdicts.turns[is_suspect])] > 0
    if len(is_hit) < FEWEST_SUSPECTS:
        return hidden
    hits, read = np.cumsum(is_hit), np.arange(1, len(is_hit) + 1)
    levels = np.array([[TAIL], [1 - TAIL]])
    bounds = rows * betaincinv(hits + 0.5, read - hits + 0.5, levels)[:, FEWEST_SUSPECTS - 1 :]
    least, most = bounds[:, bounds[1].argmin()].astype(int).tolist()  # of Jeffreys' interval
    if hidden.estimate <= most:
        return hidden
    return Estimate(most, min(hidden.low, least), hidden.high)


def _with_changed_rows(hidden: Hidden, state: SearchState, values: np.ndarray | None) -> Hidden:
    """Allows for any outcome of the open rows whose cells aren't those that the model scored."""
    rows, trained = state.rows, state.trained_batches
    changed = state.is_open & (rows.first_batches < trained) & (rows.changed_in >= trained)
    if not changed.any():
        return hidden

    def widened(figure: Estimate, weights: np.ndarray) -> Estimate:
        doubt, most = weights[changed].sum().item(), weights[state.is_open].sum().item()
        high = max(figure.high, min(figure.high + doubt, most))
        return Estimate(figure.estimate, max(0, figure.low - doubt), high)

    value = None if hidden.value is None or values is None else widened(hidden.value, values)
    return hidden._replace(number=widened(hidden.number, np.ones(len(rows), int)), value=value)


def _with_recent_yield(hidden: Estimate, state: SearchState, rows: int) -> Estimate:
    """Raises the figures of a model that can't see the kind which the search is finding.

    Such a model takes each find off its guess, until that is 0. While the last rows still yield,
    the guess is as many again as they held, and the high end grows by the same.
    """
    more = int((state.outcomes[state.answered_since(-1)[-RECENT_ROWS:]] > 0).sum())
    return Estimate(
        min(max(hidden.estimate, more), rows), hidden.low, min(hidden.high + more, rows)
    )


def _knew_little(model: ModelScores) -> bool:
    labeling = model.labeling
    positives = len(labeling.held.positive) + np.count_nonzero(labeling.judged.signs > 0)
    return labeling.basis != "review" and int(positives) < FEW_POSITIVES


def _without_model(state: SearchState, evidence: Evidence) -> Hidden:
    """Without a sample, nothing bounds the number but the open rows."""
    posterior, has_sample = _by_ranker(state, evidence)
    hidden, chances = posterior.hidden, posterior.probabilities[posterior.rows.open > 0][::-1]
    if has_sample:
        return Hidden(hidden, None, "review", chances)
    return Hidden(Estimate(hidden.estimate, 0, posterior.open_rows), None, "none", chances)


def _by_ranker(state: SearchState, evidence: Evidence) -> tuple[Posterior, bool]:
    """The prequential posterior, and whether it rests on a sample.

    Depths are counted from the time that new rows last came, since those changed every rank.
    """
    positions, verdicts = evidence.positions, evidence.verdicts
    steps, ranks = np.full((2, len(state.rows)), np.nan)
    offers = state.offers | {p: a.offer for p, a in state.answers.items() if a.offer}
    for position, offer in offers.items():
        if offer.rank is not None and (step := state.samples[offer.draw].step) > state.grown_at:
            steps[position], ranks[position] = step, offer.rank
    is_seen = verdicts.values != 0
    is_seen[verdicts.sampled] = True
    steps = np.where(is_seen, steps[positions], np.nan)
    has_depth = ~np.isnan(steps)
    kept = has_depth | ((evidence.labels <= 0) & (verdicts.values == 0))
    depths = depths_of(steps[kept], ranks[positions][kept])
    rounds = tuple(each.among(has_depth) for each in verdicts.rounds)
    own_verdicts = replace(verdicts, rounds=rounds).take(kept)
    has_sample = np.count_nonzero(own_verdicts.values[own_verdicts.sampled]) >= FEWEST_SAMPLED
    return prequential_posterior(depth_scores(depths), own_verdicts), bool(has_sample)
