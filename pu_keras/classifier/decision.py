"""The last layer of a classifier."""

from typing import Any

import keras
import numpy as np
from keras import ops

from pu_keras.data.inputs.encoding import keras_inputs
from pu_keras.data.inputs.spec import InputSpec
from pu_keras.estimates.calibration import Calibration, ramp_limits
from pu_keras.networks.copying import dtype_policy


@dtype_policy("float32")
def with_decision(
    scorer: keras.Model, spec: InputSpec, calibration: Calibration, threshold: float
) -> keras.Model:
    rows = keras_inputs(spec, "input")
    decision = Decision(list(calibration.knots), list(calibration.values), threshold)
    return keras.Model(rows, decision(scorer(rows)), name="classifier")


@keras.saving.register_keras_serializable("pu_keras")
class Decision(keras.layers.Layer):
    """From a score to `probability` and `prediction`. See `Calibration`."""

    def __init__(self, knots: list[float], values: list[float], threshold: float, **kwargs: Any):
        super().__init__(**kwargs)
        self.calibration = Calibration(tuple(knots), tuple(values))
        self.threshold = threshold

    def call(self, score: Any) -> dict[str, Any]:
        knots = np.array(self.calibration.knots)
        starts, slopes, low, high = (
            ops.convert_to_tensor(value.astype(np.float32))
            for value in (knots[:-1], self.calibration.slopes, *ramp_limits(knots))
        )
        along = ops.minimum(ops.maximum(score - starts, low), high)
        probability = ops.sigmoid(self.calibration.values[0] + ops.sum(along * slopes, axis=1))
        prediction = ops.cast(probability >= self.threshold, "int32")
        return {"probability": probability, "prediction": prediction}

    def get_config(self) -> dict[str, Any]:
        knots, values = list(self.calibration.knots), list(self.calibration.values)
        return {
            **super().get_config(),
            "knots": knots,
            "values": values,
            "threshold": self.threshold,
        }
