"""Decides whether a sentence encoder joins the n-grams, and which."""

import os
from typing import TYPE_CHECKING

import numpy as np

from pu_keras.data.inputs.text.documents import lengths
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError
from pu_keras.utils.limits import Limits

if TYPE_CHECKING:
    from pu_keras.data.inputs.text.sentences import SentenceVectors

ENGLISH = "hf://sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "hf://sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
"""Both are under the Apache 2.0 licence."""

DEFAULT = os.environ.get("PU_KERAS_SENTENCE_ENCODER") or ENGLISH
"""The encoder that is used unasked, or "none"."""

IN_INT8 = (ENGLISH,)
"""These train in int8. Measure another with benchmarks/encoder_accuracy.py before adding it."""

BUDGET = 2700
DEFAULT_BYTES = 92e6
TOKENS_A_SECOND, CHARACTERS_PER_TOKEN, MOST_TOKENS = 10_000, 4, 256
"""The default on two cores. Planning by these, and not by the clock, keeps runs repeatable."""


def sentence_encoder(
    documents: np.ndarray, total: int, limits: Limits
) -> "tuple[str, SentenceVectors] | None":
    """The name and the layer of the encoder for `total` documents like these, if there is one."""
    from pu_keras.data.inputs.text.sentences import SentenceVectors
    from pu_keras.networks.presets import BackboneUnavailable

    name = limits.backbone or DEFAULT
    if name == "none" or limits.quick:
        return None
    if limits.backbone is not None:
        layer = SentenceVectors.from_preset(name)
        if (size := 4 * layer.count_params()) >= limits.bytes:
            raise PUError(f"The `backbone` takes {size / 1e6:.0f} MB, above `max_size`.")
        return name, layer

    obstacle = _obstacle(documents, total, limits)
    if obstacle is None:
        try:
            layer = SentenceVectors.from_preset(name)
        except BackboneUnavailable as error:
            obstacle = str(error)
        else:
            _warn_of_other_scripts(documents)
            return name, layer
    progress.say(f"Using n-grams alone, which are usually a little less accurate. {obstacle}")
    return None


def mean_tokens(documents: np.ndarray) -> float:
    """About how many tokens of a document an encoder reads."""
    return float(np.minimum(2 + lengths(documents) / CHARACTERS_PER_TOKEN, MOST_TOKENS).mean())


def _obstacle(documents: np.ndarray, total: int, limits: Limits) -> str | None:
    """Why the default encoder doesn't fit the limits, if it doesn't."""
    from pu_keras.backends import devices

    if limits.bytes <= DEFAULT_BYTES:
        return f"The sentence encoder takes {DEFAULT_BYTES / 1e6:.0f} MB, above `max_size`."
    rate = TOKENS_A_SECOND * devices.speed()
    needed = total * mean_tokens(documents) / rate / 0.6  # the rest of the budget is for training
    if needed > limits.seconds(BUDGET):
        return f"The sentence encoder needs a `time_budget` of {np.ceil(needed):.0f} seconds."
    return None


def _warn_of_other_scripts(documents: np.ndarray) -> None:
    letters = [c for document in documents[:1000] for c in document[:200] if c.isalpha()]
    if sum(not letter.isascii() for letter in letters) > 0.01 * len(letters):
        progress.say(
            "The default sentence encoder knows English, and this text seems to hold another "
            f"language. For that, pass --backbone {MULTILINGUAL} (`backbone` in Python)."
        )
