"""Estimates from reviewed samples: which share of the unreviewed rows is positive, by score.

The rows are cut into cells by their held-out score. Within a cell, each verdict counts by the
inverse of its chance of being drawn, and the cell's rate gets a beta distribution with as many
observations as those unequal weights are worth. Normal intervals would be too narrow where
positives are rare.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pu_keras.labeling.correction import shifted_to

DRAWS = 1000
VERDICTS_IN_A_CELL, MOST_CELLS = 22, 12
MODEL_COUNT = 0.5
"""How many verdicts the model's own chances are worth in each cell."""
UNSEEN = 0.65
"""How many verdicts against the trend each end of an interval allows for, on each side of the cut.
No positive among 25 verdicts doesn't show that thousands of rows hold none."""


@dataclass(frozen=True, eq=False)
class Tallies:
    """Held-out scores of the population's rows, by what is known of them. No row is named.

    Attributes:
        labeled: The sorted scores of held-out labeled rows.
        rest: The sorted scores of held-out rows whose class is unknown.
        rest_chances: The model's chance that each of those is positive.
        totals: How many labeled rows, and how many of unknown class, the population has.
        known: The scores of the other rows, which have a verdict or are known negatives.
        known_positive: Which of those are positive.
        known_open: For each round and known row, 1 if that round could have sampled the row.
        sample: The scores of the sampled rows of all rounds.
        sample_values: Their verdicts: 1, -1, or 0 for a skipped row.
        sample_weights: How many rows each stands for.
        sample_rounds: The round of each.
        incomplete: For each round, whether rows are gone from its sheet.
        labeled_since: For each round, how many of the rows it stands for are labeled by now.
    """

    labeled: np.ndarray
    rest: np.ndarray
    rest_chances: np.ndarray
    totals: np.ndarray
    known: np.ndarray
    known_positive: np.ndarray
    known_open: np.ndarray
    sample: np.ndarray
    sample_values: np.ndarray
    sample_weights: np.ndarray
    sample_rounds: np.ndarray
    incomplete: np.ndarray
    labeled_since: np.ndarray

    @cached_property
    def edges(self) -> np.ndarray:
        """The scores between the cells, which hold about equally many verdicts."""
        answered = self.sample[self.sample_values != 0]
        count = int(np.clip(len(answered) // VERDICTS_IN_A_CELL, 2, MOST_CELLS))
        return np.unique(np.quantile(answered, np.arange(1, count) / count))

    @property
    def rest_weight(self) -> float:
        """How many rows of unknown class each held-out one stands for."""
        return float(self.totals[1] / max(1, len(self.rest)))

    @property
    def labeled_weight(self) -> float:
        """How many of the population's labeled rows each held-out one stands for."""
        return float(self.totals[0] / len(self.labeled))

    @cached_property
    def chances(self) -> np.ndarray:
        """The chances of `rest`: in the model's order, but at the sample's rate in each cell."""
        rate, count, answered, model = self.cells(self.edges)
        observed = (rate * count + MODEL_COUNT * model) / (count + MODEL_COUNT)
        rates = answered * observed + (1 - answered) * model
        parts = np.split(self.rest_chances, np.searchsorted(self.rest, self.edges))
        return np.concatenate([shifted_to(*pair) for pair in zip(parts, rates, strict=True)])

    def cells(self, edges: np.ndarray) -> tuple[np.ndarray, ...]:
        """Four figures for each cell between `edges`, all about its rows of unknown class.

        They are the rate that the samples imply, the number of verdicts that this is worth, the
        share of the rows that the answered verdicts stand for, and the model's own rate.
        """
        held = binned(self.rest, edges)
        rest = np.maximum(held * self.rest_weight, 1e-9)
        model = (binned(self.rest, edges, self.rest_chances) + 5e-10) / (held + 1e-9)
        labeled = binned(self.labeled, edges) / len(self.labeled)
        positives, count, answered, reached = np.zeros((4, len(rest)))
        for number, since in enumerate(self.labeled_since):
            weights = self.sample_weights * (self.sample_rounds == number)
            given = weights * (self.sample_values != 0)
            total = binned(self.sample, edges, given)
            rate = binned(self.sample, edges, given * (self.sample_values > 0)) / (total + 1e-12)
            worth = total**2 / (binned(self.sample, edges, given**2) + 1e-12)
            # The rate is that of all rows which the round could have drawn. Some are known by now.
            known = self.known_open[number]
            frame = rest + binned(self.known, edges, known) + since * labeled
            found = binned(self.known, edges, known * self.known_positive) + since * labeled
            left = np.clip((rate * frame - found) / rest, 0, 1)
            own = binned(self.sample, edges, given > 0)
            worth *= np.minimum(1, (rest + own) / frame)
            positives, count = positives + left * worth, count + worth
            seen = binned(self.sample, edges, weights)
            answered += total
            reached += np.maximum(seen, frame) if self.incomplete[number] else seen
        share = np.where(reached > 0, answered / (reached + 1e-12), 1.0)
        return positives / (count + 1e-12), count, share, model

    def draw_rates(self, edges: np.ndarray, first_flagged: int) -> np.ndarray:
        """Draws of each cell's rate, of shape (2, `DRAWS`, cells): leaning low, and leaning high.

        Skipped rows count as negative in the first, and as positive in the second.
        """
        random = np.random.default_rng(0)
        rate, count, answered, model = self.cells(edges)
        at_stake = binned(self.rest, edges) / (count + 1) + 1e-12
        unseen = np.concatenate(
            [s / s.sum() for s in np.split(at_stake, [first_flagged]) if len(s)]
        )
        yes = rate * count + MODEL_COUNT * model + 1e-3
        no = (1 - rate) * count + MODEL_COUNT * (1 - model) + 1e-3
        skipped = np.where(answered > 0, count / (answered + 1e-12) - count, VERDICTS_IN_A_CELL)
        against = np.maximum(skipped, 0) + UNSEEN * unseen
        size = DRAWS, len(rate)
        return np.stack(
            [random.beta(yes, no + against, size), random.beta(yes + against, no, size)]
        )


def binned(scores: np.ndarray, edges: np.ndarray, weights: Any = None) -> np.ndarray:
    """The number of `scores`, or the sum of their weights, in each cell. An edge starts a cell."""
    cells = np.searchsorted(edges, scores, "right")
    return np.bincount(cells, weights, len(edges) + 1).astype(float)
