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

_SLOWER_FUSIONS = ["SkipLayerNormFusion"]
"""On a CPU the fused operator takes four times as long as an addition and a normalization."""

_LARGEST_WEIGHT = 63
"""AVX2 adds two products of bytes in 16 bits, which overflows with weights of more than 7 bits."""

Dense = tuple[np.ndarray, np.ndarray]
"""A layer's kernel, of shape (inputs, outputs), and its bias."""


class Session:
    """Runs each batch on one core, which wastes less time than sharing a batch among cores."""

    def __init__(self, model: bytes):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            model, options, ["CPUExecutionProvider"], disabled_optimizers=_SLOWER_FUSIONS
        )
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
        """Multi-head self-attention without a mask, up to its output layer.

        On a CPU these standard operators are quicker than ONNX Runtime's fused one.
        """
        size = len(query[1]) // heads
        scale = np.float32(size**-0.5)
        queries, keys, values = self.products(x, scale * query[0], key[0], value[0])

        def by_head(x: str, order: list[int]) -> str:
            return self("Transpose", self.shaped(x, [0, heads, size]), perm=order)

        # The keys' bias adds the same to all logits of a query, which the softmax ignores.
        queries = by_head(self("Add", queries, scale * query[1]), [0, 2, 1, 3])
        weights = self("Softmax", self("MatMul", queries, by_head(keys, [0, 2, 3, 1])))
        mixed = self("MatMul", weights, by_head(self("Add", values, value[1]), [0, 2, 1, 3]))
        return self.shaped(self("Transpose", mixed, perm=[0, 2, 1, 3]), [0, heads * size])

    def products(self, x: str, *kernels: np.ndarray) -> list[str]:
        """`x` times each of the kernels."""
        if not self._int8:
            return [self("MatMul", x, kernel) for kernel in kernels]
        largest = self("Max", self("ReduceMax", self("Abs", x), [-1]), 1e-12)
        step, zero = 1 / 127, np.uint8(128)
        rounded = self("QuantizeLinear", self("Mul", x, self("Reciprocal", largest)), step, zero)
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
