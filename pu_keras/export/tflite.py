"""A float32 TFLite model of built-in operations."""

import tempfile
from pathlib import Path

import keras
import tensorflow as tf

from pu_keras.data.inputs.serving import SIGNATURE, Edge, Serving
from pu_keras.data.inputs.spec import InputSpec
from pu_keras.export import saved_model
from pu_keras.export.exportable import traced
from pu_keras.utils import internals
from pu_keras.utils.errors import PUError


def convert(edge: Edge, model: keras.Model) -> bytes:
    """The contents of a TFLite file for the part of `model` that runs on a device."""
    with tempfile.TemporaryDirectory() as folder:
        saved_model.save({SIGNATURE: traced(edge.score, edge.inputs)}, model, Path(folder))
        converter = tf.lite.TFLiteConverter.from_saved_model(folder)
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
        try:
            return converter.convert()
        except Exception as error:  # the converter's own error class is not public
            loops = any(isinstance(each, keras.layers.RNN) for each in internals.sublayers(model))
            change = "Make its recurrent layers with unroll=True" if loops else "Change the network"
            raise PUError(
                f"The network can't be converted to TFLite: {_reason(error)}. {change}, or export "
                "a SavedModel."
            ) from error


def convert_scorer(model: keras.Model, spec: InputSpec) -> bytes:
    """The same for a scorer, which takes raw rows."""
    return convert(Serving(spec).edge(model), model)


def _reason(error: Exception) -> str:
    operations = {found.operator.name for found in getattr(error, "errors", [])} - {""}
    if operations:
        return f"it has no built-in operation for {', '.join(sorted(operations))}"
    return " ".join(str(error).rpartition("error: ")[2].split())[:300]
