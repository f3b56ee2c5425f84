"""Decision trees as a Keras layer, so that they save and export like any network."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf


class Tree(NamedTuple):
    """One entry per node. Rows with `x[feature] > threshold` go right; leaves have left < 0."""

    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    value: np.ndarray
    depth: int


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

    @classmethod
    def of(cls, trees: Sequence[Tree]) -> "Trees":
        starts = np.cumsum([0] + [len(tree.left) for tree in trees])
        feature, threshold, left, right, value = (
            np.concatenate(column) for column in list(zip(*trees, strict=True))[:5]
        )
        leaf = left < 0
        children = np.stack([left, right], 1) + np.repeat(starts[:-1], np.diff(starts))[:, None]
        children[leaf] = np.flatnonzero(leaf)[:, None]
        # Round down, so that float32 rows fall on the side that they would in float64.
        rounded = threshold.astype(np.float32)
        rounded = np.where(rounded > threshold, np.nextafter(rounded, np.float32(-np.inf)), rounded)
        depth = max(1, *(tree.depth for tree in trees))
        layer = cls(len(trees), int(starts[-1]), int(depth), dtype="float32")
        layer.set_weights(
            [starts[:-1], np.where(leaf, 0, feature), rounded, children.ravel(), value]
        )
        return layer

    def call(self, x: tf.Tensor) -> tf.Tensor:
        feature, threshold, children = self.feature.value, self.threshold.value, self.children.value
        node = tf.zeros_like(x[:, :1], "int32") + self.roots
        for _ in range(self.depth):
            found = tf.gather(x, tf.gather(feature, node), batch_dims=1)
            right = tf.cast(found > tf.gather(threshold, node), "int32")
            node = tf.gather(children, 2 * node + right)
        return tf.reduce_sum(tf.gather(self.value.value, node), axis=1, keepdims=True)

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return (input_shape[0], 1)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "trees": self.trees,
            "nodes": self.nodes,
            "depth": self.depth,
        }
