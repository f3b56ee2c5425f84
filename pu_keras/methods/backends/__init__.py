"""What a training step needs and `keras.ops` lacks, in one module for each of Keras's back ends.

The methods import `backend`, and no back end by its name. So far there is only TensorFlow's.
"""

from pu_keras.methods.backends import tensorflow as backend

__all__ = ["backend"]
