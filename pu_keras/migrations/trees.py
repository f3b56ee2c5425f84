"""The layer that holds the trees of model folders of format 1. New models use `Rules`."""

from typing import Any

import keras
import tensorflow as tf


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
