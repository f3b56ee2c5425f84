"""Turns off what costs TensorFlow more time than the tests' small steps do."""

import keras
import tensorflow as tf
from tensorflow.python import pywrap_tfe
from tensorflow.python.eager import context
from tensorflow.python.util import tf_stack


def in_graphs():
    """No tidy tracebacks, no optimized graphs, and one stack trace for all operations."""
    keras.config.disable_traceback_filtering()
    tf.debugging.disable_traceback_filtering()
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    stack = tf_stack.extract_stack()
    tf_stack.extract_stack = lambda stacklevel=1: stack


def in_eager_operations():
    """Each would be wrapped in a function of its own. This starts TensorFlow's devices."""
    context.ensure_initialized()
    pywrap_tfe.TFE_ContextSetRunEagerOpAsFunction(context.context()._handle, False)
