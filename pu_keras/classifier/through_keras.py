"""What a `Scorer` needs Keras for: running its model, and converting it."""

import re
import tempfile
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import ops

import pu_keras.classifier.layers  # noqa: F401
from pu_keras.backends import ON_TENSORFLOW, backend
from pu_keras.backends.elsewhere import on_tensorflow
from pu_keras.data.inputs import raw
from pu_keras.data.inputs.raw import Raw
from pu_keras.data.inputs.registry import spec_from_json
from pu_keras.data.inputs.spec import InputSpec
from pu_keras.utils.deferred import tf
from pu_keras.utils.errors import PUError
from pu_keras.utils.internals import sublayers


def runner(model: keras.Model, spec: InputSpec) -> Callable[[Raw], np.ndarray]:
    """On TensorFlow it is a plain graph. XLA would take seconds for each size of batch."""
    function = backend.compiled(lambda rows: model(rows, training=False))
    looks_up = any(isinstance(layer, keras.layers.Embedding) for layer in sublayers(model))
    place = backend.exactly if looks_up else nullcontext
    if ON_TENSORFLOW:
        specs = {name: tf.TensorSpec((None, *t.shape), t.dtype) for name, t in spec.tensors.items()}
        function = function.get_concrete_function(spec.pack(specs))  # type: ignore[attr-defined]

    def run(rows: Raw) -> np.ndarray:
        try:
            with place():
                scores = ops.convert_to_numpy(function(raw.each(ops.convert_to_tensor, rows)))
        except (IndexError, backend.OpError) as error:  # such as an index past an embedding
            # TensorFlow's message has a stack trace, the cause, and the node in double brackets.
            lines = getattr(error, "message", str(error)).splitlines()
            lines = [line.strip() for line in lines if line.strip() and "[[" not in line]
            cause = ([line for line in lines if re.search("ind(ex|ices)", line)] or lines)[-1]
            raise PUError(f"The network refuses the input: {cause}") from None
        if looks_up and np.isnan(scores).any():  # which is what JAX reads past an embedding
            raise PUError("The network returns NaN. Every id must be below its `input_dim`.")
        return scores

    return run


def exact_scores(model: keras.Model, rows: Raw) -> np.ndarray:
    """The scores in full float32, which a GPU would round to fewer bits."""
    with backend.exactly():
        scores = model(raw.each(ops.convert_to_tensor, rows), training=False)
    return np.ravel(ops.convert_to_numpy(scores))


def as_tflite(model: keras.Model, spec: InputSpec) -> bytes:
    """The model as the contents of a TFLite file."""
    if ON_TENSORFLOW:
        from pu_keras.export import quiet, tflite

        with quiet.quiet():
            return tflite.convert_scorer(model, spec)
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder) / "scorer.keras")
        on_tensorflow("Converting", _convert_file, path, spec.to_json())
        return path.with_suffix(".tflite").read_bytes()


def _convert_file(path: str, spec: dict[str, Any]) -> None:
    try:
        model = keras.saving.load_model(path, compile=False)
    except (TypeError, ValueError) as error:  # it has layers that only the user's program knows
        raise PUError(str(error)) from error
    Path(path).with_suffix(".tflite").write_bytes(as_tflite(model, spec_from_json(spec)))
