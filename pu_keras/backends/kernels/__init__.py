"""Faster arithmetic for stock Keras layers, while a training step is compiled for a CPU.

The layers and their weights stay what they are, so saving and exporting never see any of this.
"""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf

from pu_keras.backends.kernels.layers import lowered


def compiled(step: Callable[..., Any], layers: Sequence[keras.Layer]) -> Callable[..., Any]:
    """`step` under XLA. Without a GPU, those of `layers` that have a faster form use it."""

    def on_cpu(*arguments: Any) -> Any:
        with lowered(layers):
            return step(*arguments)

    chosen = step if tf.config.get_visible_devices("GPU") else on_cpu
    return tf.function(chosen, jit_compile=True, autograph=False)
