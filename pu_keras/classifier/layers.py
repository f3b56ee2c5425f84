"""Importing this registers with Keras every layer of ours that a stored classifier may hold."""

import pu_keras.classifier.decision
import pu_keras.inputs.encoding
import pu_keras.inputs.text.encoding
import pu_keras.inputs.text.ngrams
import pu_keras.inputs.text.sentences
import pu_keras.migrations.trees
import pu_keras.networks.jitter
import pu_keras.networks.pretrained
import pu_keras.networks.rules  # noqa: F401
