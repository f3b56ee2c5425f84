"""What an export needs of a classifier."""

from collections.abc import Callable
from typing import Any, Protocol

import keras
import tensorflow as tf

from pu_keras.data.inputs.graph import tensor_specs
from pu_keras.data.inputs.raw import Raw, named
from pu_keras.data.inputs.serving import Serving
from pu_keras.data.inputs.spec import InputSpec, Tensor
from pu_keras.estimates.calibration import Calibration


class Exportable(Protocol):
    """`Classifier` is one. It imports this package, so this package can't name it."""

    @property
    def model(self) -> keras.Model:
        """A float32 model from raw rows to `probability` and `prediction`."""

    @property
    def scorer(self) -> Any:
        """Its `Scorer`."""

    @property
    def final_calibration(self) -> Calibration:
        """From the score to the log-odds."""

    def made_up_rows(self, count: int) -> Raw:
        """Plausible rows that belong to nobody."""

    @property
    def spec(self) -> InputSpec:
        """What a row looks like."""

    @property
    def prior(self) -> float:
        """The share of positives that the probabilities assume."""

    @property
    def threshold(self) -> float:
        """The probability from which `prediction` is 1."""

    @property
    def rows(self) -> Raw | None:
        """Real rows to check an export on and to calibrate int8 with. No export may hold them."""


def traced(function: Callable[..., Any], inputs: dict[str, Tensor]) -> Any:
    """`function` as a graph whose inputs have the names in `inputs`."""

    def serve(*tensors: tf.Tensor) -> Any:
        return function(*tensors)

    return tf.function(serve, autograph=False).get_concrete_function(*tensor_specs(inputs))


def traced_model(classifier: Exportable) -> Callable[[Raw], dict[str, tf.Tensor]]:
    """The model as a function of raw rows. It is traced once, however many graphs call it."""
    spec = classifier.spec
    whole = Serving(spec).edge(classifier.model)
    graph = traced(whole.score, whole.inputs)
    return lambda rows: graph(*(tf.convert_to_tensor(named(rows)[name]) for name in spec.tensors))
