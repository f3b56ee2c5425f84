"""Refuses networks and batches that a method can't train on, and notices a failed training."""

import re
import warnings
from collections.abc import Iterable
from typing import Any

import keras
import numpy as np

from pu_keras.backends import backend
from pu_keras.backends.steps import as_array
from pu_keras.data.drawn import Batch, Drawn
from pu_keras.data.inputs.encoding import Encoder, passes_bytes
from pu_keras.data.inputs.raw import named, pick
from pu_keras.methods.rows import RowForm
from pu_keras.networks.copying import lookups
from pu_keras.networks.reuse import EMBEDDER
from pu_keras.utils.errors import SEVERAL_LABELS, Diverged, PUError
from pu_keras.utils.internals import sublayers

_ON_IDS = keras.layers.Embedding, keras.layers.IntegerLookup, keras.layers.CategoryEncoding


def output_shape(name: str, network: keras.Layer, form: RowForm) -> tuple[int, ...]:
    """Builds `network` on rows of this form, and returns the shape of an output row."""
    if not isinstance(network, keras.Layer):
        raise PUError(f"`{name}` must be a Keras model. Received: {type(network).__name__}")
    for layer in sublayers(network):
        if isinstance(layer, keras.layers.SpectralNormalization):
            layer.dtype_policy = "float32"  # else it rounds its kernel to 16 bits every step
    # While a model loads, its vocabularies are still missing, so they can't run yet.
    rows = form.symbols() if lookups(network) else form.zeros(2)
    try:
        return tuple(network(rows, training=False).shape[1:])
    except (ValueError, TypeError, KeyError, AttributeError, backend.OpError) as error:
        expected = getattr(network, "input_shape", "another one")
        raise PUError(
            f"`{name}` must take {form} and return one tensor. Its input shape: {expected}"
        ) from error


def check_logit(name: str, network: keras.Layer, form: RowForm) -> None:
    """Builds `network`, which must return one logit for each row."""
    output = output_shape(name, network, form)
    last = (getattr(network, "layers", None) or [network])[-1]
    activation = getattr(getattr(last, "activation", None), "__name__", "linear")
    if output not in ((), (1,)) or activation in ("sigmoid", "softmax"):
        raise PUError(
            f"`{name}` must return one logit for each row, as Dense(1) without an activation "
            f"does. Received: shape {output}, activation {activation}"
            + (f". {SEVERAL_LABELS}" if len(output) == 1 and output[0] > 2 else "")
        )


def declared_form(network: keras.Layer, batch_shape: Any) -> RowForm:
    """The form of batches of this shape, with the types that the network gives its inputs."""
    if not isinstance(batch_shape, dict):
        return RowForm(tuple(batch_shape[1:]), {})
    inputs = getattr(network, "input", None)
    if not isinstance(inputs, dict):
        inputs = {each.name: each for each in keras.tree.flatten(inputs) if each is not None}
    types = RowForm.of({name: inputs[name] for name in batch_shape if name in inputs}).not_floats
    return RowForm({name: tuple(shape[1:]) for name, shape in batch_shape.items()}, types)


def check_blendable(method: keras.Model, form: RowForm, batches: Iterable[Batch] = ()) -> None:
    """Refuses to blend anything but floats, and ids that arrive as floats in the first batch."""
    reasons = [f"the input {name!r} holds {dtype}" for name, dtype in form.not_floats.items()]
    on_ids = any(isinstance(layer, _ON_IDS) for layer in sublayers(method))
    if on_ids and not reasons and (batch := next(iter(batches), None)):
        reasons = [
            f"{name!r} holds whole numbers for an embedding"
            for name, rows in named(as_array(batch["unlabeled"])).items()
            if np.array_equal(rows, np.round(rows)) and np.max(rows) > 1
        ]
    if reasons:
        raise PUError(
            f"{type(method).__name__} trains on blends of rows (mixup), which needs floats, but "
            f"{reasons[0]}. Use a method that doesn't blend, such as nnPU, (TED)ⁿ, or VPU with "
            "regularizer=None."
        )


def check_ids(networks: list[keras.Layer], batches: Drawn | None) -> None:
    """Refuses ids past the end of an embedding, which a compiled step or a GPU reads in silence."""
    embedding = keras.layers.Embedding
    users = [n for n in networks if any(isinstance(layer, embedding) for layer in sublayers(n))]
    if not users or batches is None or batches.has("map"):
        return
    data = batches.source.data
    for chunk in data.chunks():
        arrays = [a.reshape(len(a), -1) for a in named(chunk).values() if a.dtype.kind in "iuf"]
        highest = [values.max(axis=1).argmax() for values in arrays]
        highest += [row for values in arrays for row in values.argmax(axis=0)[:64]]
        rows, reason = data.encoder(pick(chunk, np.unique([0, *highest]))), "it returns NaN"
        try:
            with backend.exactly():
                output = users[0](keras.tree.map_structure(keras.ops.convert_to_tensor, rows))
            if not np.isnan(as_array(output)).any():
                continue
        except (IndexError, backend.OpError) as error:
            reason = str(next(iter(re.findall(r"ind(?:ices\[|ex out).*", str(error))), error))
        raise PUError(
            "Every id must be below the `input_dim` of its Embedding, but the network fails on "
            f"the rows with the highest values: {reason[:200]}"
        )


def precision_of(model: keras.Layer) -> str:
    """The dtype policy of the model's layers that have 16 bits, or else float32."""
    names = (layer.dtype_policy.name for layer in sublayers(model) if layer.weights)
    return next((name for name in names if "16" in name), "float32")


def warn_of_stock_metrics(metrics: Any) -> None:
    """Warns of Keras's own accuracies, precisions and F-scores, which need true negatives."""
    for metric in keras.tree.flatten(metrics):
        name, ours = str(getattr(metric, "name", metric)), "pu_keras" in type(metric).__module__
        if not ours and re.search("acc|precision|f1|fbeta", name, re.IGNORECASE):
            warnings.warn(
                f"The metric {name!r} takes every unlabeled row for a negative, so it counts each "
                "hidden positive that is found as an error. Use those of pu.metrics.",
                stacklevel=3,
            )


def check_finite(logs: dict[str, Any], step: keras.Variable) -> None:
    """Stops a training whose loss is no longer a number."""
    loss = float(logs.get("loss", 0.0))
    if not np.isfinite(loss):
        raise Diverged(
            f"Training stopped: the loss had become {loss} by step {int(step.numpy())}. "
            "Lower the learning rate, or check the scale of the inputs."
        )


def check_pixel_range(network: keras.Layer, encoder: Encoder | None) -> None:
    """Refuses pixels from 0 to 255 for a network from `networks.backbone`, which takes [0, 1]."""
    layers = [layer.name for layer in getattr(network, "layers", ())]
    if layers[1:2] == [EMBEDDER] and encoder and passes_bytes(encoder.spec, encoder.layer):
        raise PUError(
            "A network from `networks.backbone` takes images in [0, 1], and `fit` passes arrays on "
            "as they are. Give it `x / 255`, or `PUData.from_labels(x, labels)`. Received: uint8"
        )
