"""Importing this registers with Keras every layer of ours that a stored classifier may hold."""

import pu_keras.classifier.decision
import pu_keras.data.inputs.encoding
import pu_keras.data.inputs.text.encoding
import pu_keras.data.inputs.text.ngrams
import pu_keras.data.inputs.text.sentences
import pu_keras.migrations.trees
import pu_keras.networks.jitter
import pu_keras.networks.pretrained
import pu_keras.networks.rules  # noqa: F401
