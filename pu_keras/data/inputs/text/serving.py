"""How exports take text. A SavedModel takes raw strings, and a TFLite file their n-grams."""

from typing import Any

import numpy as np

from pu_keras.data.inputs.raw import Raw
from pu_keras.data.inputs.serving import Edge, Serving

_WORDS = (
    "the of and to a in is it you that for on with this not was are have be at but we all can "
    "new more one time good please call now , . ! ? 1 2 Café 你 好"
)


class TextServing(Serving):
    """A client sends a string for each document."""

    def edge(self, model: Any) -> Edge:
        from pu_keras.data.inputs.text.graph import after_ngrams

        return after_ngrams(self.spec, model)

    def synthetic_rows(self, count: int) -> Raw:
        return synthetic_documents(count)


def synthetic_documents(count: int) -> np.ndarray:
    """Everyday words at random."""
    random = np.random.default_rng(0)
    lengths = random.integers(1, 20, count)
    return np.array([" ".join(random.choice(_WORDS.split(), n)) for n in lengths], object)
