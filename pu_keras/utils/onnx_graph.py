"""Writes the nodes of an ONNX graph as calls. Importing this needs the `onnx` package."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSET, IR_VERSION = 20, 9


class OnnxGraph:
    """A value is the name of a node's output. Arrays and floats become constants."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []

    def input(self, name: str, shape: Sequence[int | str], dtype: str) -> str:
        self.inputs.append(_typed(name, shape, dtype))
        return name

    def __call__(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        output = output or f"pu_keras/{operator}_{len(self.nodes)}"
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def floats(self, value: str) -> str:
        return self("Cast", value, to=onnx.TensorProto.FLOAT)

    def integers(self, value: str) -> str:
        return self("Cast", value, to=onnx.TensorProto.INT64)

    def columns(self, value: str, which: Any) -> str:
        return self("Gather", value, np.asarray(which, np.int64), axis=1)

    def beside(self, parts: Sequence[str]) -> str:
        return self("Concat", *parts, axis=-1)

    def shaped(self, value: str, shape: Sequence[int]) -> str:
        """The same rows, each in another shape."""
        return self("Reshape", value, np.array([0, *shape], np.int64))

    def finished(
        self, name: str, outputs: dict[str, tuple[Sequence[int | str], str]], opsets: dict[str, int]
    ) -> onnx.ModelProto:
        """The model.

        Args:
            name: The graph's name.
            outputs: The shape of a row and the type of each output, by its name.
            opsets: The version of each domain of operators other than the standard one.
        """
        typed = [_typed(output, *form) for output, form in outputs.items()]
        graph = helper.make_graph(self.nodes, name, self.inputs, typed, self.constants)
        imports = [helper.make_opsetid(*opset) for opset in ({"": OPSET} | opsets).items()]
        return helper.make_model(graph, opset_imports=imports, ir_version=IR_VERSION)

    def _constant(self, value: Any) -> str:
        name = f"pu_keras/constant_{len(self.constants)}"
        array = np.array(value, np.float32) if isinstance(value, float) else np.asarray(value)
        self.constants.append(numpy_helper.from_array(array, name))
        return name


def _typed(name: str, shape: Sequence[int | str], dtype: str) -> onnx.ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(object if dtype == "string" else dtype))
    return helper.make_tensor_value_info(name, kind, ["rows", *shape])
