"""The layer that holds the trees of model folders of format 1. New models use `Rules`."""

from typing import Any

import keras
from keras import ops

from pu_keras.backends import backend


@keras.saving.register_keras_serializable("pu_keras")
class Trees(keras.layers.Layer):
    """The sum of the leaves that a row reaches. Leaves lead to themselves, so no loop is needed."""

    def __init__(self, trees: int, nodes: int, depth: int, **kwargs: Any):
        super().__init__(**kwargs)
        self.trees, self.nodes, self.depth = trees, nodes, depth

        def table(name: str, length: int, dtype: str) -> keras.Variable:
            return self.add_weight((length,), "zeros", dtype, trainable=False, name=name)

        self.roots = table("roots", trees, "int32")
        self.feature = table("feature", nodes, "int32")
        self.threshold = table("threshold", nodes, "float32")
        self.children = table("children", 2 * nodes, "int32")
        self.value = table("value", nodes, "float32")
        self.built = True

    def call(self, x: Any) -> Any:
        feature, threshold, children = self.feature.value, self.threshold.value, self.children.value
        node = ops.zeros_like(x[:, :1], "int32") + self.roots.value
        cells = ops.reshape(x, [-1])
        first = (ops.cumsum(ops.ones_like(node[:, :1]), axis=0) - 1) * x.shape[1]
        for _ in range(self.depth):
            found = backend.gather(cells, first + backend.gather(feature, node))
            right = ops.cast(found > backend.gather(threshold, node), "int32")
            node = backend.gather(children, 2 * node + right)
        return ops.sum(backend.gather(self.value.value, node), axis=1, keepdims=True)

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return (input_shape[0], 1)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "trees": self.trees,
            "nodes": self.nodes,
            "depth": self.depth,
        }
