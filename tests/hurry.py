"""Turns off what costs TensorFlow more time than the tests' small steps do."""

from functools import partial

import keras
import tensorflow as tf
from tensorflow.python import pywrap_tfe
from tensorflow.python.eager import context
from tensorflow.python.framework import ops


def in_graphs():
    """No tidy tracebacks, no optimized graphs, and no stack trace for each operation."""
    keras.config.disable_traceback_filtering()
    tf.debugging.disable_traceback_filtering()
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    ops._create_c_op = partial(ops._create_c_op, extract_traceback=False)


def in_eager_operations():
    """Each would be wrapped in a function of its own. This starts TensorFlow's devices."""
    context.ensure_initialized()
    pywrap_tfe.TFE_ContextSetRunEagerOpAsFunction(context.context()._handle, False)
