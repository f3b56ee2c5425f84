"""BERT's layers (Devlin et al. 2019) as a session of ONNX Runtime."""

from typing import Any

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from pu_keras.data.inputs.text.bert_weights import Weights, layer_count

_FUSED = "com.microsoft"
"""The domain of ONNX Runtime's own operations."""

_EPSILON = 1e-12

_LARGEST_WEIGHT = 63
"""AVX2 adds two products of bytes in 16 bits, which overflows with weights of more than 7 bits."""


def session(weights: Weights, heads: int, int8: bool) -> onnxruntime.InferenceSession:
    """A session from token embeddings "x" to token vectors, both (documents, tokens, width).

    It has no mask, so the documents of a call must have equally many tokens. It runs on the
    calling thread, and several threads may call it at once.
    """
    graph = _Graph(weights, int8)
    x = graph.add("LayerNormalization", "x", *graph.pair("embeddings.LayerNorm"), epsilon=_EPSILON)
    for number in range(layer_count(weights)):
        layer = f"encoder.layer.{number}"
        parts = [f"{layer}.attention.self.{part}" for part in ("query", "key", "value")]
        bias = np.concatenate([weights[f"{part}.bias"] for part in parts])
        attended = graph.fused(
            "MultiHeadAttention", *graph.products(x, *parts), bias, num_heads=heads
        )
        x = graph.residual(x, attended, f"{layer}.attention.output")
        inner = f"{layer}.intermediate.dense"
        # keras-hub approximates GELU by tanh, as this does.
        hidden = graph.fused("FastGelu", *graph.products(x, inner), weights[f"{inner}.bias"])
        x = graph.residual(x, hidden, f"{layer}.output")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(graph.model(x), options, ["CPUExecutionProvider"])


class _Graph:
    """Collects operations. Each method returns the name of its result."""

    def __init__(self, weights: Weights, int8: bool):
        self._weights, self._int8 = weights, int8
        self._nodes: list[Any] = []
        self._constants: list[TensorProto] = []

    def add(self, operation: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        result = f"result {len(self._nodes)}"
        self._nodes.append(helper.make_node(operation, names, [result], **attributes))
        return result

    def fused(self, operation: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        return self.add(operation, *inputs, domain=_FUSED, **attributes)

    def pair(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]

    def residual(self, x: str, branch: str, name: str) -> str:
        """The layer normalization of `x` plus a dense layer of `branch`."""
        (product,) = self.products(branch, f"{name}.dense")
        norm, bias = self.pair(f"{name}.LayerNorm"), self._weights[f"{name}.dense.bias"]
        return self.fused("SkipLayerNormalization", product, x, *norm, bias, epsilon=_EPSILON)

    def products(self, x: str, *layers: str) -> list[str]:
        """`x` times the kernel of each dense layer.

        In int8 each token has a scale of its own, so that no document affects another.
        """
        kernels = [self._weights[f"{layer}.weight"].T for layer in layers]
        if not self._int8:
            return [self.add("MatMul", x, kernel) for kernel in kernels]
        largest = self.add("ReduceMax", self.add("Abs", x), axes=[-1])
        largest = self.add("Max", largest, np.array(1e-12, np.float32))
        step, zero = np.array(1 / 127, np.float32), np.array(128, np.uint8)
        rounded = self.add("QuantizeLinear", self.add("Div", x, largest), step, zero)
        results = []
        for kernel in kernels:
            scales = np.maximum(np.abs(kernel).max(axis=0), 1e-12) / _LARGEST_WEIGHT
            whole = np.round(kernel / scales).astype(np.int8)
            product = self.fused("MatMulIntegerToFloat", rounded, whole, step, scales, zero)
            results.append(self.add("Mul", product, largest))
        return results

    def model(self, output: str) -> bytes:
        shape = ["documents", "tokens", len(self._weights["embeddings.LayerNorm.bias"])]
        x, y = (helper.make_tensor_value_info(n, TensorProto.FLOAT, shape) for n in ("x", output))
        graph = helper.make_graph(self._nodes, "bert", [x], [y], self._constants)
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
        return helper.make_model(graph, opset_imports=versions, ir_version=8).SerializeToString()

    def _constant(self, value: np.ndarray) -> str:
        self._constants.append(numpy_helper.from_array(value, f"constant {len(self._constants)}"))
        return self._constants[-1].name
