"""What the found positives, the hidden ones and any list of suspects are worth."""

from typing import NamedTuple

import numpy as np

from pu_keras.estimates.labeling import Labeling
from pu_keras.estimates.posterior import Posterior
from pu_keras.estimates.scores import Estimate, HeldOut
from pu_keras.estimates.verdicts import Verdicts

NEGLIGIBLE = 1e-3
"""A sum below this share of the mean row's value is given as 0."""


class Value(NamedTuple):
    """Each row's score and value, and the posterior of which open rows are positive.

    Attributes:
        by_value: The posterior if each sampled row is weighted by its value. Costly rows may be
            positive more or less often than others with their score, so intervals span it too.
    """

    posterior: Posterior
    by_value: Posterior | None
    scores: np.ndarray
    values: np.ndarray
    is_open: np.ndarray
    is_found: np.ndarray

    @property
    def hidden(self) -> Estimate:
        """The sum of the values of the positives among all open rows."""
        return self.among(np.flatnonzero(self.is_open))

    def among(self, positions: np.ndarray) -> Estimate:
        """The sum of the values of the positives among the open rows at `positions`."""
        rows = self.scores[positions], self.values[positions]
        estimate, low, high = self.posterior.total(*rows)
        if self.by_value is not None:
            _, lower, higher = self.by_value.total(*rows)
            low, high = min(low, lower), max(high, higher)
        least = NEGLIGIBLE * self.values.mean()
        return Estimate(*(float(f"{n:.6g}") if n >= least else 0.0 for n in (estimate, low, high)))


def hidden_value(
    posterior: Posterior,
    scores: np.ndarray,
    values: np.ndarray | None,
    labeled: np.ndarray,
    verdicts: Verdicts,
) -> Value | None:
    """The estimates of value, if the rows have `values`."""
    if values is None:
        return None
    by_value = None
    if verdicts.rounds and values.any():
        held = HeldOut(scores[labeled], scores[~labeled], single_sample=True)
        weighted = verdicts.weighted(values + 0.01 * values.mean())
        by_value = Labeling.of_rows(held, scores, labeled, weighted).posterior
    is_open, is_found = ~labeled & (verdicts.values == 0), labeled | (verdicts.values > 0)
    return Value(posterior, by_value, scores, values, is_open, is_found)


def found_value(given: np.ndarray) -> float:
    """The sum of the found rows' values as they were given, to the seven digits of a float32.

    >>> found_value(np.array([120.5, np.nan, -20]))
    100.5
    """
    return float(f"{np.nansum(given):.7g}")
