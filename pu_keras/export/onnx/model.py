"""A classifier as an ONNX file: its inputs, its scorer, and its decision."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx

from pu_keras.data.inputs import raw
from pu_keras.data.inputs.serving import SIGNATURE, Feeds, Serving
from pu_keras.estimates.calibration import ramp_limits
from pu_keras.export.exportable import Exportable
from pu_keras.export.light.program import Program
from pu_keras.export.onnx import cells, trees
from pu_keras.export.onnx.graph import Graph
from pu_keras.utils.errors import PUError

NETWORK_OPSET = 18
"""The highest that tf2onnx writes. Its operators mean the same in the file's own."""


def convert(classifier: Exportable, serving: Serving, description: str) -> bytes:
    graph, spec = Graph(), classifier.spec
    if serving.columns:
        rows = cells.rows(graph, serving.columns)
    else:
        rows = spec.pack({name: graph.input(name, *t) for name, t in spec.tensors.items()})
    outputs = {"probability": "float32", "prediction": "int32"}
    if taken := [each.name for each in graph.inputs if each.name in outputs]:
        raise PUError(f"The column {taken[0]!r} has the name of an ONNX file's output. Rename it.")

    if isinstance(program := classifier.scorer.light, Program):
        results = [rows]
        for operation, inputs, arguments in program.steps:
            given = (results[i] for i in inputs)
            results.append(OPERATIONS[operation](graph, *given, **arguments))
        score = results[-1]
    else:
        score = _network(graph, classifier, raw.named(rows))

    calibration = classifier.final_calibration
    knots = np.array(calibration.knots)
    starts, slopes, low, high = np.array([knots[:-1], calibration.slopes, *ramp_limits(knots)], "f")
    along = graph("Min", graph("Max", graph("Sub", score, starts), low), high)
    odds = graph("Add", graph("MatMul", along, slopes), float(calibration.values[0]))
    # ONNX Runtime's own sigmoid is too rough for small probabilities, and can leave 0 to 1.
    below = graph("Add", graph("Exp", graph("Neg", odds)), 1.0)
    probability = graph("Reciprocal", below, output="probability")
    flagged = graph("GreaterOrEqual", probability, float(classifier.threshold))
    graph("Cast", flagged, to=onnx.TensorProto.INT32, output="prediction")
    return graph.model(outputs, description)


def feeds(serving: Serving, rows: raw.Raw, requests: Feeds) -> Feeds:
    """`rows` as the file takes them, with each category's cells from the `requests` for them."""
    if not serving.columns:
        return {SIGNATURE: raw.named(rows)}
    sent = zip(serving.columns, requests[SIGNATURE].values(), rows.T, strict=True)
    return {SIGNATURE: {c.name: s if c.kind == "category" else v for c, s, v in sent}}


def _network(graph: Graph, classifier: Exportable, rows: dict[str, str]) -> str:
    """Adds a scorer that has layers of any other kind, through TensorFlow's graph of it."""
    import tensorflow as tf
    import tf2onnx

    spec, model = classifier.spec, classifier.scorer.model
    inputs = [tf.TensorSpec((None, *t.shape), t.dtype, name) for name, t in spec.tensors.items()]
    score = tf.function(
        lambda *x: model(spec.pack(dict(zip(rows, x, strict=True))), training=False)
    )
    try:
        handlers: dict[str, Any] = {"Erfc": (_erfc, [])}
        converted = tf2onnx.convert.from_function(
            score, inputs, NETWORK_OPSET, custom_op_handlers=handlers
        )[0]
        onnx.checker.check_model(converted)
    except Exception as error:  # the converter has no error class of its own
        reason = " ".join(str(error).split())[:300]
        raise PUError(
            f"The network can't be converted to ONNX: {reason}. Export a SavedModel."
        ) from error
    network = onnx.compose.add_prefix_graph(converted.graph, "pu_keras/network/")
    for given, own in zip(rows.values(), network.input, strict=True):
        graph("Identity", given, output=own.name)
    graph.nodes += network.node
    graph.constants += network.initializer
    return network.output[0].name


def _erfc(graph: Any, node: Any, name: str, arguments: Any) -> None:
    """GELU is written with erfc, which is 1 − erf."""
    one = graph.make_const(f"{name}/one", np.array(1, np.float32)).output[0]
    erf = graph.make_node("Erf", [node.input[0]]).output[0]
    node.type = "Sub"
    graph.replace_inputs(node, [one, erf])


def _calendar(graph: Graph, x: str, dates: np.ndarray) -> str:
    days = graph.columns(x, dates)
    whole, cycles = graph("Floor", days), []
    for period in (7.0, 365.25):
        turns = graph("Floor", graph("Div", graph("Add", whole, 0.125), period))
        cycles.append(graph("Sub", whole, graph("Mul", turns, period)))
    return graph.beside([x, *cycles, graph("Sub", days, whole)])


def _fill(graph: Graph, x: str, fills: np.ndarray) -> str:
    return graph("Where", graph("IsNaN", x), fills, x)


def _columns(
    graph: Graph,
    x: str,
    fills: np.ndarray,
    ramps: np.ndarray,
    matches: np.ndarray,
    gaps: np.ndarray,
) -> str:
    filled, parts = _fill(graph, x, fills), []
    if len(ramps):
        column, start, slope, low, high = ramps.T
        ramp = graph("Mul", graph("Sub", graph.columns(filled, column), start), slope)
        parts.append(graph("Min", graph("Max", ramp, low), high))
    if len(matches):
        same = graph("Equal", graph.columns(filled, matches[:, 0]), matches[:, 1])
        parts.append(graph.floats(same))
    if len(gaps):
        parts.append(graph.floats(graph("IsNaN", graph.columns(x, gaps))))
    return graph.beside(parts)


def _activation(graph: Graph, x: str, name: str) -> str:
    return graph("Mul", x, graph("Sigmoid", x)) if name == "silu" else graph(name.title(), x)


OPERATIONS: dict[str, Callable[..., str]] = {
    "pick": lambda graph, rows, name: rows[name],
    "calendar": _calendar,
    "fill": _fill,
    "columns": _columns,
    "rules": trees.rules,
    "dense": lambda g, x, kernel, bias: g("Add", g("MatMul", g.floats(x), kernel), bias),
    "activation": _activation,
    "affine": lambda g, x, scale, offset: g("Add", g("Mul", g.floats(x), scale), offset),
    "unit": lambda graph, x: graph("LpNormalization", x),
    "add": lambda graph, *parts: graph("Sum", *parts),
    "concatenate": lambda graph, *parts: graph.beside(parts),
    "reshape": Graph.shaped,
}
"""The counterparts of `light.program.OPERATIONS`, but for those that read text."""
