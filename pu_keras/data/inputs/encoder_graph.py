"""Builds a frozen encoder for ONNX Runtime, and runs it on every core."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import onnxruntime

from pu_keras.utils.limits import cores
from pu_keras.utils.onnx_graph import OnnxGraph

_FUSED = "com.microsoft"
"""The domain of ONNX Runtime's own operators."""

_LARGEST_WEIGHT = 63
"""AVX2 adds two products of bytes in 16 bits, which overflows with weights of more than 7 bits."""

Dense = tuple[np.ndarray, np.ndarray]
"""A layer's kernel, of shape (inputs, outputs), and its bias."""


class Session:
    """Runs each batch on one core, which wastes less time than sharing a batch among cores."""

    def __init__(self, model: bytes):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        self._free_cores = threading.BoundedSemaphore(cores())  # several threads may call at once

    def __call__(
        self,
        batches: Sequence[np.ndarray],
        prepare: Callable[[np.ndarray], np.ndarray] = np.asarray,
    ) -> np.ndarray:
        """The vectors of the rows of all batches. `prepare` makes the input from a batch."""

        def run(batch: np.ndarray) -> np.ndarray:
            with self._free_cores:
                return self._session.run(None, {"x": prepare(batch)})[0]

        with ThreadPoolExecutor(cores()) as pool:
            return np.concatenate([*pool.map(run, batches)])


class EncoderGraph(OnnxGraph):
    """A graph from the input "x" to one vector for each row.

    With `int8`, dense layers multiply integers (dynamic quantization). Each token and each output
    has a scale of its own, so that no row affects another.
    """

    def __init__(self, int8: bool):
        super().__init__()
        self._int8 = int8

    def fused(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """One of ONNX Runtime's own operators, each of which does the work of several."""
        return self(operator, *inputs, domain=_FUSED, **attributes)

    def attention(self, x: str, query: Dense, key: Dense, value: Dense, heads: int) -> str:
        """Multi-head self-attention without a mask, up to its output layer."""
        kernels, biases = zip(query, key, value, strict=True)
        projections = self.products(x, *kernels)
        return self.fused(
            "MultiHeadAttention", *projections, np.concatenate(biases), num_heads=heads
        )

    def products(self, x: str, *kernels: np.ndarray) -> list[str]:
        """`x` times each of the kernels."""
        if not self._int8:
            return [self("MatMul", x, kernel) for kernel in kernels]
        largest = self("Max", self("ReduceMax", self("Abs", x), [-1]), 1e-12)
        step, zero = 1 / 127, np.uint8(128)
        rounded = self("QuantizeLinear", self("Div", x, largest), step, zero)
        results = []
        for kernel in kernels:
            scales = np.maximum(np.abs(kernel).max(axis=0), 1e-12) / _LARGEST_WEIGHT
            whole = np.round(kernel / scales).astype(np.int8)
            product = self.fused("MatMulIntegerToFloat", rounded, whole, step, scales, zero)
            results.append(self("Mul", product, largest))
        return results

    def session(self, vectors: str) -> Session:
        model = self.finished("encoder", {vectors: (["width"], "float32")}, {_FUSED: 1})
        return Session(model.SerializeToString())
