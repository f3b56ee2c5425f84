"""How many positives to expect from checking the top of a ranking."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pu_keras.labeling.scores import Estimate

MOST_LINES = 7


class Line(NamedTuple):
    """Checking that many rows should give `found` positives, which are a `share` of the hidden."""

    checked: int
    found: Estimate
    hit_rate: float
    share: float

    def to_json(self) -> dict[str, Any]:
        return {"rows": self.checked, "positives": self.found._asdict()}


@dataclass(frozen=True, eq=False)
class Effort:
    """The ranked rows' falling `chances` of being positive, and how many are `hidden` in all.

    >>> effort = Effort(np.array([0.9, 0.8, 0.2, 0.1]), Estimate(2, 1, 3))
    >>> effort.expected(np.array([2]))[0].round(1).tolist()
    [1.7]
    """

    chances: np.ndarray
    hidden: Estimate

    def expected(self, checked: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The positives among the first `checked` rows, and the two ends of their interval.

        If the number hidden is wrong, every chance is wrong by about the same factor. The interval
        adds that doubt to the luck of the draw.
        """
        hidden, chances = self.hidden, self.chances[: checked.max()]
        low, high = (end / max(hidden.estimate, 1) for end in (hidden.low, hidden.high))
        found, fewest, most = (
            np.cumsum(np.minimum(chances * factor, 1))[checked - 1]
            for factor in (1, min(low, 1), max(high, 1))
        )
        luck = 1.96 * np.sqrt(np.cumsum(chances * (1 - chances))[checked - 1] + 0.25)
        below, above = np.hypot(found - fewest, luck), np.hypot(most - found, luck)
        return found, np.maximum(found - below, 0), np.minimum(found + above, checked)

    @property
    def reach(self) -> int:
        """A number of checks beyond which few positives are left to find."""
        most_found = np.searchsorted(np.cumsum(self.chances), 0.8 * self.chances.sum()) + 1
        return int(min(len(self.chances), max(50, most_found)))

    def lines(self) -> list[Line]:
        """The table, at round numbers of checks."""
        steps = np.outer(10 ** np.arange(1, 10), [1, 2, 5]).ravel()
        steps = steps[: np.searchsorted(steps, self.reach) + 1]
        if len(steps) > MOST_LINES:  # of the short lists, only 10, 100 and so on stay
            steps = np.concatenate([steps[:-4:3], steps[-4:]])
        checked = np.unique(np.minimum(steps, len(self.chances)))
        total = max(self.chances.sum(), self.hidden.estimate, 1e-9)
        return [
            Line(int(n), _whole(found, low, high), found / n, found / total)
            for n, found, low, high in zip(checked, *self.expected(checked), strict=True)
        ]


def _whole(found: float, low: float, high: float) -> Estimate:
    return Estimate(round(found), math.floor(low), math.ceil(high))
