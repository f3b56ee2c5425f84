"""PUSB: PU learning with a selection bias (Kato et al. 2019)."""

from typing import Any

import keras
import numpy as np
from keras import ops

from pu_keras.estimates.calibration import Calibration
from pu_keras.estimates.scores import HeldOut
from pu_keras.methods.model import Batches
from pu_keras.methods.risk import NNPU
from pu_keras.methods.terms import (
    Tensor,
)


@keras.saving.register_keras_serializable("pu_keras")
class PUSB(NNPU):
    """nnPU with the logistic loss, which calls the top π share of U positive.

    It assumes that a positive is the more likely to be labeled, the more obvious it is. The network
    then learns the right order of the rows, but too low a posterior. So the output is
    sigmoid(f − cutoff), which is 1/2 at the border of that share and no calibrated probability.

    Args:
        prior: π. Biased labels can't tell it, so it should come from elsewhere.
        **kwargs: `beta`, `gamma` and `seed`.

    >>> model = PUSB(keras.layers.Dense(1), prior=0.4)
    >>> model.surrogate
    'logistic'
    """

    _streams = (("positive", "unlabeled"),)
    _calibrates = False

    def __init__(
        self,
        network: keras.Layer,
        prior: float,
        *,
        surrogate: str = "logistic",
        **kwargs: Any,
    ):
        super().__init__(network, prior, surrogate=surrogate, **kwargs)
        self.cutoff = self._state("cutoff", 0.0)

    def posterior(self, logit: Tensor) -> Tensor:
        return ops.sigmoid(logit - self.cutoff)

    def _trained_share(self) -> float | None:
        return None  # under biased labels its border lies too high

    def _end_fit(self, training: Batches) -> None:
        self.cutoff.assign(np.quantile(self._logits_of(training).unlabeled, 1 - self.prior))

    def _own_calibration(self, held: HeldOut, prior: float) -> Calibration:
        """A classifier takes its cutoff from held-out rows, which score as new ones will."""
        cutoff = float(np.quantile(held.population, 1 - prior))
        return Calibration((cutoff, cutoff + 1), (0.0, 1.0))
