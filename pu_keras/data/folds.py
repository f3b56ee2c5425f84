"""Folds for cross-fitting."""

import numpy as np

from pu_keras.data.pudata import PUData
from pu_keras.utils.errors import PUError

FEWEST_ROWS = 3


def assign_folds(data: PUData, count: int, seed: int) -> np.ndarray:
    """Each row's fold. Every fold has rows, and leaves both kinds of rows to train on."""
    others = len(data) - data.n_positive
    if min(data.n_positive, others) < FEWEST_ROWS:
        raise PUError(
            f"Training needs at least {FEWEST_ROWS} labeled and {FEWEST_ROWS} unlabeled rows. "
            f"Received: {data.n_positive} and {others}"
        )
    order = data.with_chance_repeats_apart().split_order(seed)
    folds = np.unique((order * count).astype(int), return_inverse=True)[1]
    if any(len(np.unique(folds[side])) < 2 for side in (data.labeled, ~data.labeled)):
        raise PUError(
            "The labeled rows, or the unlabeled ones, can't be split into folds: they are all "
            "identical, of one group, or from one stretch of time."
        )
    return folds
