"""Turns a Keras scorer into a `Program`, if every layer has a counterpart there."""

from typing import Any

import numpy as np
from keras.ops import convert_to_numpy

from pu_keras.data.inputs.raw import INPUT
from pu_keras.export.light.program import ACTIVATIONS, Program, Step
from pu_keras.utils.internals import node_behind

Call = tuple[str, dict[str, Any]]


class NoCounterpart(Exception):
    """A layer that only Keras or LiteRT can run."""


def lowered(model: Any) -> Program | None:
    steps: list[Step] = []
    try:
        _add(model, 0, steps)
    except NoCounterpart:
        return None
    return Program(steps)


def _add(layer: Any, given: Any, steps: list[Step]) -> int:
    """Appends the layer's steps, and returns the number of its result.

    `given` is the number of its input, or a list or a dict of such. A dict stands for the raw rows.
    """
    if not type(layer).__module__.startswith(("keras.", "pu_keras.")):
        raise NoCounterpart
    kind = type(layer).__name__
    if kind == "Functional":
        return _add_graph(layer, given, steps)
    if kind == "Sequential":
        for each in layer.layers:
            given = _add(each, given, steps)
        return given
    if isinstance(given, dict) and kind not in ("Documents", "OtherColumns"):
        raise NoCounterpart
    inputs = given if isinstance(given, list) else [0 if isinstance(given, dict) else given]
    for operation, arguments in _calls(layer, kind):
        steps.append(Step(operation, inputs, arguments))
        inputs = [len(steps)]
    return inputs[0]


def _add_graph(model: Any, given: Any, steps: list[Step]) -> int:
    results: dict[int, int] = {}
    if isinstance(model.input, dict):
        for name, tensor in model.input.items():
            if given == 0:
                steps.append(Step("pick", [0], {"name": name}))
            results[id(tensor)] = given[name] if given else len(steps)
    elif len(model.inputs) == 1:
        results[id(model.inputs[0])] = given

    def result_of(tensor: Any) -> Any:
        if isinstance(tensor, dict):
            return {name: result_of(each) for name, each in tensor.items()}
        if isinstance(tensor, list | tuple):
            return [result_of(each) for each in tensor]
        if id(tensor) not in results:
            layer, arguments = node_behind(tensor)
            if len(arguments) != 1:
                raise NoCounterpart
            results[id(tensor)] = _add(layer, result_of(arguments[0]), steps)
        return results[id(tensor)]

    return result_of(model.outputs[0])


def _calls(layer: Any, kind: str) -> list[Call]:
    if kind in ("Dropout", "Identity", "GaussianNoise"):
        return []
    if kind == "Dense":
        kernel = convert_to_numpy(layer.kernel)
        bias = layer.bias.numpy() if layer.use_bias else np.zeros(layer.units, np.float32)
        return [("dense", {"kernel": kernel, "bias": bias}), *_activation(layer.activation)]
    if kind == "Activation":
        return _activation(layer.activation)
    if kind == "ReLU" and not (layer.max_value or layer.negative_slope or layer.threshold):
        return [("activation", {"name": "relu"})]
    if kind == "BatchNormalization" and layer.axis == -1 and layer.scale and layer.center:
        gamma, beta, mean, variance = layer.get_weights()
        scale = gamma / np.sqrt(variance + layer.epsilon)
        return [_affine(scale, beta - mean * scale)]
    if kind == "Rescaling":
        return [_affine(layer.scale, layer.offset)]
    if kind in ("Flatten", "Reshape"):
        return [("reshape", {"shape": [*getattr(layer, "target_shape", [-1])]})]
    if kind in ("ColumnEncoding", "TreeColumns"):
        calendar: list[Call] = [("calendar", {"dates": layer.dates})] if len(layer.dates) else []
        if kind == "TreeColumns":
            return [*calendar, ("fill", {"fills": layer.fills})]
        names = ("fills", "ramps", "matches", "gaps")
        return [*calendar, ("columns", {name: getattr(layer, name) for name in names})]
    if kind == "Rules":
        tables = {weight.name: np.array(weight.numpy()) for weight in layer.weights}
        return [("rules", tables | {"levels": list(layer.levels)})]
    if kind == "NGrams":
        return [("ngrams", {"keys": layer.keys, "rarities": layer.rarities})]
    if kind == "SentenceVectors" and (encoder := layer.light()):
        return [("sentences", encoder.to_stored())]
    if kind == "OtherColumns":
        return [("pick", {"name": INPUT})]
    if kind in ("Add", "Documents") or (kind == "Concatenate" and layer.axis == -1):
        return [(kind.lower(), {})]
    if kind == "UnitNormalization" and layer.axis == -1:
        return [("unit", {})]
    raise NoCounterpart


def _affine(scale: Any, offset: Any) -> Call:
    return "affine", {"scale": np.array(scale, np.float32), "offset": np.array(offset, np.float32)}


def _activation(function: Any) -> list[Call]:
    name = getattr(function, "__name__", "")
    if name not in ACTIVATIONS or not function.__module__.startswith("keras."):
        raise NoCounterpart
    return [] if name == "linear" else [("activation", {"name": name})]
