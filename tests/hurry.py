"""Turns off what costs TensorFlow more time than the tests' small steps do."""

import keras
import tensorflow as tf


def in_graphs():
    """No tidy tracebacks, and no optimized graphs."""
    keras.config.disable_traceback_filtering()
    tf.debugging.disable_traceback_filtering()
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
