"""What drawn rows say about the rows that are still open.

A drawn row stood for the rows that were open at its turn. Some of those have been picked since, by
someone who may know more than the score does. So its chance of a yes is a mean of the open rows'
rate and of the picked rows' known one. That holds however the rows were picked.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import betaincinv, logit

from pu_keras.estimates import curves
from pu_keras.estimates.posterior import DRAWS, binned
from pu_keras.estimates.verdicts import Judged

ERROR_LEVELS = (0.03, 0.2, 0.5, 0.8, 0.97)
"""The draws try the rates of wrong verdicts at these quantiles."""
FEW_DISAGREE = (0.3, 3.0)
"""What is believed before any second opinion, as so many that differ and so many that agree."""


def error_rate(pairs: float, differing: float) -> float:
    """The share e of wrong verdicts, if reviewers err independently. They differ on 2e(1 − e).

    >>> round(error_rate(100, 18), 3)
    0.1
    """
    return float(1 - np.sqrt(1 - 2 * min(differing / max(pairs, 1), 0.45))) / 2


@dataclass(frozen=True)
class Sample:
    """Groups of drawn rows that share a cell, and that stood for the same picked rows.

    Attributes:
        yes, no, skipped: What each group's answers are worth.
        still_open: The share of the rows that it stood for that nobody has picked.
        found: The share of them that was picked and found positive.
        opinions: See `Verdicts`.
    """

    cells: np.ndarray
    yes: np.ndarray
    no: np.ndarray
    skipped: np.ndarray
    still_open: np.ndarray
    found: np.ndarray
    opinions: tuple[int, int]

    @classmethod
    def of(
        cls,
        judged: Judged,
        edges: np.ndarray,
        open_rows: np.ndarray,
        labeled_since: np.ndarray,
        opinions: tuple[int, int],
    ) -> "Sample":
        """`open_rows` and `labeled_since` are counts for each cell."""
        cells, sampled = np.searchsorted(edges, judged.scores, "right"), judged.weights > 0
        later = np.zeros((2, len(cells)))  # how many were picked after each row, and were positive
        for cell in np.unique(cells[sampled]):
            own, picks = sampled & (cells == cell), ~sampled & (cells == cell)
            for counts, which in zip(later, (picks, picks & (judged.signs > 0)), strict=True):
                turns = np.sort(judged.turns[which])
                after = len(turns) - np.searchsorted(turns, judged.turns[own], "right")
                counts[own] = after + labeled_since[cell]
        groups, group = np.unique(
            np.vstack([cells, later])[:, sampled], axis=1, return_inverse=True
        )
        worth, signs = judged.worth[sampled], judged.signs[sampled]
        answers = (np.bincount(group.ravel(), worth * (signs == s)) for s in (1, -1, 0))
        cells, (picked, found) = groups[0].astype(int), groups[1:]
        left = np.maximum(open_rows + binned(judged.scores, edges, sampled), 1)[cells]
        yes, no, skipped = answers
        return cls(
            cells, yes, no, skipped, left / (left + picked), found / (left + picked), opinions
        )

    def rates(self, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's likeliest rate and `DRAWS` others, beginning from the rates at `start`.

        Skipped rows are all negative in half of the draws, and all positive in the others.
        """
        pairs, differing = self.opinions
        doubt = np.add(FEW_DISAGREE, (differing, pairs - differing))
        errors = [error_rate(1, d) for d in betaincinv(*doubt, ERROR_LEVELS)] if pairs else [0.0]
        cases = list(product(errors, (0, 1) if self.skipped.any() else (0,)))
        odds = logit(np.clip(start, 1e-5, 0.97))

        def curve(
            error: float, yes: np.ndarray, no: np.ndarray, count: int
        ) -> tuple[np.ndarray, ...]:
            scale, shift = self.still_open * (1 - 2 * error), self.found + self.still_open * error
            seen = curves.Seen(self.cells, yes, no, scale, shift)
            return curves.curve_draws(odds, seen, curves.OF_VERDICTS, count)

        estimate, rates = curve(error_rate(pairs, differing), self.yes, self.no, DRAWS)
        if len(cases) > 1:
            count, skipped = DRAWS // len(cases), self.skipped
            found = [
                curve(error, self.yes + side * skipped, self.no + (1 - side) * skipped, count)[1]
                for error, side in cases
            ]
            rates = np.vstack(found)
        return estimate, rates
