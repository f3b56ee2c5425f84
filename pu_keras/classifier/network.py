"""Takes the network that a named method trained out of a classifier's scorer."""

from typing import Any

import keras
import numpy as np
from keras import ops

from pu_keras.data.inputs.array.spec import ArraySpec
from pu_keras.data.inputs.encoding import ColumnEncoding, passes_bytes
from pu_keras.data.inputs.raw import INPUT
from pu_keras.data.inputs.spec import InputSpec
from pu_keras.networks.copying import Unsavable, dtype_policy, float32_copy
from pu_keras.networks.jitter import Jitter
from pu_keras.networks.reuse import EMBEDDER
from pu_keras.utils.errors import PUError
from pu_keras.utils.internals import sublayers


@dtype_policy("float32")
def network_of(scorer: keras.Model, spec: InputSpec) -> keras.Model:
    """A copy of the scorer's network, without augmentation and without a layer of this package."""
    names = [layer.name for layer in scorer.layers]
    if "network" not in names:
        raise PUError(
            "Only a named method has a `network`. The automatic method blends several models: "
            "use `classifier.model` for the whole of it, or train with a `method` such as nnpu."
        )
    place = names.index("network")
    encoding, trained = scorer.layers[place - 1 : place + 1]
    if isinstance(trained, Unsavable):
        trained.get_config()  # raises the reason why it can't be copied
    if isinstance(trained, keras.Sequential) and isinstance(trained.layers[0], Jitter):
        (trained,) = trained.layers[1:]

    encoded = encoding.compute_output_spec(scorer.input)
    copy = float32_copy(trained, keras.tree.map_structure(_blank_row, encoded))
    if isinstance(spec, ArraySpec) and not isinstance(encoding, keras.layers.Identity):
        rows = keras.Input(spec.shape)
        return keras.Model(rows, copy(_scaled(rows, encoding)), name="scaled_network")
    if passes_bytes(spec, encoding):
        pixels = keras.Input(spec.tensors[INPUT].shape)
        as_bytes = keras.layers.Reshape(encoded.shape[1:])(keras.layers.Rescaling(255.0)(pixels))
        return keras.Model(pixels, copy(as_bytes), name="scaled_network")
    if isinstance(copy, keras.Model):
        return copy
    rows = keras.tree.map_structure(lambda t: keras.Input(t.shape[1:], dtype=t.dtype), encoded)
    return keras.Model(rows, copy(rows), name="network")


def embedder_of(scorer: keras.Model) -> keras.Model:
    """The backbone inside a scorer, which must have one."""
    return next(layer for layer in sublayers(scorer) if layer.name == EMBEDDER)


def _blank_row(tensor: keras.KerasTensor) -> Any:
    shape = (1, *tensor.shape[1:])
    row = np.full(shape, "", object) if tensor.dtype == "string" else np.zeros(shape)
    return ops.convert_to_tensor(row, tensor.dtype)


def _scaled(rows: keras.KerasTensor, encoding: keras.Layer) -> keras.KerasTensor:
    """What `encoding` makes of an array's rows, which have no gaps, by Keras's own layers."""
    if not isinstance(encoding, ColumnEncoding):
        return type(encoding).from_config(encoding.get_config())(rows)
    _, start, slope, low, high = encoding.ramps.astype(float).T
    centred = keras.layers.Rescaling(1.0, (-start).tolist())(rows)
    standardized = keras.layers.Rescaling(slope.tolist())(centred)
    return ops.clip(standardized, float(low.min()), float(high.max()))
