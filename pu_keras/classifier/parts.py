"""What a classifier consists of, and how the parts are put together."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np
import polars as pl
import tensorflow as tf

from pu_keras.data.sample import Sample
from pu_keras.errors import Diverged
from pu_keras.inputs.spec import InputSpec
from pu_keras.labeling.calibration import Calibration, calibrate, ramp_limits
from pu_keras.labeling.prior import point_prior
from pu_keras.labeling.scores import HeldOut
from pu_keras.networks.copying import dtype_policy

SAMPLE_ROWS = 256
SAMPLE_BYTES = 16 * 2**20


@dataclass(frozen=True, eq=False)
class Parts:
    """Everything that a model folder stores.

    Attributes:
        scorer: A float32 model from raw rows to a score of shape (rows, 1).
        calibration: From the score to the log-odds in the training population.
        prior: The training population's share of positives; `prior_given` unless estimated.
        target_prior: The share in the population that the classifier was adjusted to, if it was.
        held: The held-out scores that all estimates come from.
        rows: A few raw training rows, for checking and quantizing exports.
        report, page, hidden: What `train` found: `report.json`, `report.html`, and the hidden
            positives or the file that holds them.
    """

    scorer: keras.Model
    spec: InputSpec
    method: str
    calibration: Calibration
    prior: float
    prior_given: bool
    held: HeldOut
    rows: np.ndarray | None = None
    threshold: float = 0.5
    target_prior: float | None = None
    report: dict[str, Any] | None = None
    page: str | None = None
    hidden: pl.DataFrame | Path | None = None

    @classmethod
    def calibrated(
        cls,
        scorer: keras.Model,
        sample: Sample,
        held: HeldOut,
        method: str,
        prior: float | None,
        balanced: bool = False,
    ) -> "Parts":
        """Estimates the prior unless it is given, and calibrates on the `held` scores."""
        used = point_prior(held) if prior is None else prior
        count = int(np.clip(SAMPLE_BYTES // sample.raw(np.arange(1)).nbytes, 32, SAMPLE_ROWS))
        random = np.random.default_rng(0)
        picks = [random.permutation(sample.positive)[: count // 4]]
        picks.append(random.permutation(sample.population)[: count - len(picks[0])])
        rows = sample.raw(random.permutation(np.concatenate(picks)))
        calibration = calibrate(held, used, balanced)
        return cls(scorer, sample.spec, method, calibration, used, prior is not None, held, rows)

    @property
    def final_calibration(self) -> Calibration:
        if self.target_prior is None:
            return self.calibration
        return self.calibration.shifted(self.prior, self.target_prior)

    @dtype_policy("float32")
    def model(self) -> keras.Model:
        raw = keras.Input(self.spec.shape, dtype=self.spec.dtype, name="input")
        final = self.final_calibration
        decision = Decision(list(final.knots), list(final.values), self.threshold)
        return keras.Model(raw, decision(self.scorer(raw)), name="classifier")


@keras.saving.register_keras_serializable("pu_keras")
class Decision(keras.layers.Layer):
    """From a score to `probability` and `prediction`. See `Calibration`."""

    def __init__(self, knots: list[float], values: list[float], threshold: float, **kwargs: Any):
        super().__init__(**kwargs)
        self.calibration = Calibration(tuple(knots), tuple(values))
        self.threshold = threshold

    def call(self, score: tf.Tensor) -> dict[str, tf.Tensor]:
        knots = np.array(self.calibration.knots)
        starts, slopes, low, high = (
            value.astype(np.float32)
            for value in (knots[:-1], self.calibration.slopes, *ramp_limits(knots))
        )
        along = tf.minimum(tf.maximum(score - starts, low), high)
        probability = tf.sigmoid(self.calibration.values[0] + tf.reduce_sum(along * slopes, axis=1))
        prediction = tf.cast(probability >= self.threshold, "int32")
        return {"probability": probability, "prediction": prediction}

    def get_config(self) -> dict[str, Any]:
        knots, values = list(self.calibration.knots), list(self.calibration.values)
        return {
            **super().get_config(),
            "knots": knots,
            "values": values,
            "threshold": self.threshold,
        }


@dtype_policy("float32")
def chain(spec: InputSpec, *layers: keras.layers.Layer) -> keras.Model:
    """A scorer that passes raw rows through `layers`."""
    raw = x = keras.Input(spec.shape, dtype=spec.dtype, name="raw")
    for layer in layers:
        x = layer(x)
    return keras.Model(raw, keras.layers.Reshape((1,), name="score")(x), name="scorer")


def runner(model: keras.Model) -> Callable[[np.ndarray], Any]:
    """`model` as a function of any number of rows, traced once and run on a few at a time."""
    shape, dtype = model.inputs[0].shape, model.inputs[0].dtype
    step = int(np.clip(2**18 // np.prod(shape[1:]), 8, 2048))
    step = min(step, 256) if len(shape) > 2 else step
    function = tf.function(lambda x: model(x, training=False), autograph=False)
    traced = function.get_concrete_function(tf.TensorSpec(shape, dtype))

    def run(rows: np.ndarray) -> Any:
        results = [
            traced(tf.constant(rows[start : start + step])) for start in range(0, len(rows), step)
        ]
        return keras.tree.map_structure(lambda *parts: np.concatenate(parts), *results)

    return run


def score(scorer: keras.Model, chunks: Iterable[np.ndarray]) -> np.ndarray:
    """The scorer's number for each row."""
    run = runner(scorer)
    scores = np.concatenate([run(chunk) for chunk in chunks]).ravel()
    if not np.isfinite(scores).all():
        raise Diverged("The network returns NaN or infinity. Train it with a lower learning rate.")
    return scores
