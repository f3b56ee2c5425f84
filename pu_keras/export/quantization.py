"""Quantizes the dense and convolutional layers of a TFLite model, and nothing around them.

The converter's own options round every constant, which breaks column encodings, tree thresholds
and the calibration. So the operations to quantize are picked here, in the converted graph.
"""

from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from ai_edge_litert.tools import flatbuffer_utils

from pu_keras.data.inputs import raw

_OPS, _TYPES = schema.BuiltinOperator, schema.TensorType
_CHANNEL_AXES = {_OPS.FULLY_CONNECTED: 0, _OPS.CONV_2D: 0, _OPS.DEPTHWISE_CONV_2D: 3}
_SPARED = {"float16": 0.0, "int8": 0.01}
"""The share of the weights that may stay float32."""


class Unquantizable(Exception):
    """A network that can't be made to compute in int8."""

    def __init__(self, reason: str):
        super().__init__(reason)
        self.reason = reason


def with_small_weights(content: bytes, precision: str) -> bytes:
    """Stores float32 kernels as float16 or int8. Returns `content` itself if there are none."""
    model = flatbuffer_utils.read_model_from_bytearray(bytearray(content))
    graph = model.subgraphs[0]
    kernels = _kernels_to_shrink(model, graph, _SPARED[precision])
    if not kernels:
        return content
    for kernel, axis in kernels.items():
        expansion = schema.OperatorT()
        expansion.opcodeIndex = len(model.operatorCodes)
        expansion.inputs, expansion.outputs = [len(graph.tensors)], [kernel]
        graph.operators.insert(0, expansion)
        graph.tensors.append(_shrunk(model, graph.tensors[kernel], axis, precision))
        graph.tensors[kernel].buffer = 0

    dequantize = schema.OperatorCodeT()
    dequantize.builtinCode = dequantize.deprecatedBuiltinCode = _OPS.DEQUANTIZE
    dequantize.version = 3 if precision == "float16" else 5
    model.operatorCodes.append(dequantize)
    used = {tensor.buffer for part in model.subgraphs for tensor in part.tensors}
    used |= {entry.buffer for entry in model.metadata or []}
    model.buffers = [b if i in used else schema.BufferT() for i, b in enumerate(model.buffers)]
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))


def with_int8_layers(content: bytes, rows: raw.Raw) -> bytes:
    """Makes the hidden layers compute in int8, over the ranges that `rows` give them.

    A layer that returns a score stays in float, since the calibration magnifies its steps.
    """
    model = flatbuffer_utils.read_model_from_bytearray(bytearray(content))
    graph = model.subgraphs[0]
    hidden = _hidden_operators(model, graph)
    if not hidden:
        raise Unquantizable("it has no hidden layer")
    for i, tensor in enumerate(graph.tensors):
        tensor.name = f"t{i}"  # the quantizer picks operators by their outputs' names
    exact, touched = [], set()
    for i, operator in enumerate(graph.operators):
        if i in hidden:
            touched.update([*operator.inputs, *operator.outputs])
        else:
            exact.append(graph.tensors[operator.outputs[0]].name)
    activations = [i for i in touched - {-1} if _is_activation(model, graph.tensors[i])]
    for i, (low, high) in zip(activations, _ranges(content, rows, activations), strict=True):
        measured = graph.tensors[i].quantization = schema.QuantizationParametersT()
        measured.min, measured.max = [low], [high]
    calibrated = bytes(flatbuffer_utils.convert_object_to_bytearray(model))
    try:
        # The public route to it, `QuantizationDebugger`, can't calibrate on rows that hold NaN.
        from tensorflow.lite.python.convert import mlir_quantize

        return mlir_quantize(calibrated, denylisted_nodes=exact)
    except Exception as error:  # the converter's own error class is not public
        raise Unquantizable(str(error).strip().partition("\n")[0][:200]) from error


def _kernels_to_shrink(model: Any, graph: Any, spared: float) -> dict[int, int]:
    """Float32 kernels and the axes of their output channels, without the smallest ones.

    Those save next to nothing, and as first and last layers they cause much of the error.
    """
    layers = [operator for operator in graph.operators if _has_kernel(model, graph, operator)]
    axes = {layer.inputs[1]: _CHANNEL_AXES[_code(model, layer)] for layer in layers}
    sizes = {kernel: int(np.prod(graph.tensors[kernel].shape)) for kernel in axes}
    rising = sorted(sizes, key=sizes.__getitem__)
    totals = np.cumsum([sizes[kernel] for kernel in rising])
    return {
        kernel: axes[kernel]
        for kernel, total in zip(rising, totals, strict=True)
        if total > spared * totals[-1] and graph.tensors[kernel].type == _TYPES.FLOAT32
    }


def _ranges(content: bytes, rows: raw.Raw, tensors: list[int]) -> np.ndarray:
    """The lowest and the highest value that each of `tensors` takes on `rows`."""
    interpreter = Interpreter(
        model_content=content,
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        experimental_preserve_all_tensors=True,
    )
    interpreter.allocate_tensors()
    runner = interpreter.get_signature_runner()
    ranges = np.zeros((len(tensors), 2))
    given = {name: details["index"] for name, details in runner.get_input_details().items()}
    del runner  # the interpreter refuses to run while a runner refers to it
    for row in range(raw.count(rows)):
        for name, values in raw.named(rows).items():
            interpreter.set_tensor(given[name], values[row : row + 1])
        interpreter.invoke()
        for i, values in enumerate(map(interpreter.get_tensor, tensors)):
            ranges[i] = values.min(initial=ranges[i, 0]), values.max(initial=ranges[i, 1])
    return ranges


def _hidden_operators(model: Any, graph: Any) -> set[int]:
    """The operators from the first kernels up to the last ones, without those."""
    operators = list(enumerate(graph.operators))
    kernels = {i for i, operator in operators if _has_kernel(model, graph, operator)}
    after: set[int] = set()
    made: set[int] = set()
    for i, operator in operators:
        if i in kernels or made.intersection(operator.inputs):
            after.add(i)
            made.update(operator.outputs)
    before: set[int] = set()
    needed: set[int] = set()
    for i, operator in reversed(operators):
        if needed.intersection(operator.outputs):
            before.add(i)
        if i in before or i in kernels:
            needed.update(operator.inputs)
    return after & before


def _code(model: Any, operator: Any) -> int:
    code = model.operatorCodes[operator.opcodeIndex]
    return max(code.builtinCode, code.deprecatedBuiltinCode)


def _has_kernel(model: Any, graph: Any, operator: Any) -> bool:
    """Whether it is a dense or convolutional layer with constant weights."""
    if _code(model, operator) not in _CHANNEL_AXES:
        return False
    return model.buffers[graph.tensors[operator.inputs[1]].buffer].data is not None


def _is_activation(model: Any, tensor: Any) -> bool:
    return tensor.type == _TYPES.FLOAT32 and model.buffers[tensor.buffer].data is None


def _shrunk(model: Any, kernel: Any, axis: int, precision: str) -> Any:
    """A new tensor with the kernel's values. In int8, each output channel has its own scale."""
    values = np.frombuffer(model.buffers[kernel.buffer].data, np.float32).reshape(kernel.shape)
    tensor, buffer = schema.TensorT(), schema.BufferT()
    tensor.name, tensor.shape = f"kernel{len(model.buffers)}", kernel.shape
    if precision == "float16":
        tensor.type, values = _TYPES.FLOAT16, np.clip(values, -65504, 65504).astype(np.float16)
    else:
        others = tuple(i for i in range(values.ndim) if i != axis)
        scale = np.maximum(np.abs(values).max(others, keepdims=True) / 127, np.float32(1e-30))
        tensor.type, values = _TYPES.INT8, np.rint(values / scale).astype(np.int8)
        tensor.quantization = schema.QuantizationParametersT()
        tensor.quantization.scale = scale.ravel()
        tensor.quantization.zeroPoint = np.zeros(scale.size, np.int64)
        tensor.quantization.quantizedDimension = axis
    tensor.buffer, buffer.data = len(model.buffers), values.ravel().view(np.uint8)
    model.buffers.append(buffer)
    return tensor
