"""What the hidden positives are worth."""

import numpy as np

from pu_keras.estimates.labeling import Labeling
from pu_keras.estimates.posterior import Posterior
from pu_keras.estimates.scores import Estimate, HeldOut
from pu_keras.estimates.verdicts import Verdicts


def hidden_value(
    draws: Posterior,
    scores: np.ndarray,
    values: np.ndarray | None,
    labeled: np.ndarray,
    verdicts: Verdicts,
) -> Estimate | None:
    """The sum of the `values` of the positives among the open rows, if rows have values.

    Costly rows may be positive more or less often than others with their score. So the interval
    also spans that of a sample in which each row counts by its value.
    """
    if values is None:
        return None
    is_open = ~labeled & (verdicts.values == 0)
    estimate, low, high = draws.total(scores[is_open], values[is_open])
    if verdicts.rounds and values.any():
        held = HeldOut(scores[labeled], scores[~labeled], single_sample=True)
        by_value = verdicts.weighted(values + 0.01 * values.mean())
        other = Labeling.of_rows(held, scores, labeled, by_value).draws
        _, lower, higher = other.total(scores[is_open], values[is_open])
        low, high = min(low, lower), max(high, higher)
    return Estimate(*(float(f"{number:.6g}") for number in (estimate, low, high)))
