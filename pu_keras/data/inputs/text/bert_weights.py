"""The weights of a BERT, under the names and in the shapes of Hugging Face's transformers."""

from pathlib import Path

import numpy as np

Weights = dict[str, np.ndarray]


def layer_count(weights: Weights) -> int:
    return sum(name.endswith("query.weight") for name in weights)


def from_safetensors(path: Path) -> Weights:
    """The weights of the embeddings and the layers, without those of any head."""
    from safetensors.numpy import load_file

    found = {}
    for stored, value in load_file(path).items():
        name = stored.removeprefix("bert.").replace(".gamma", ".weight").replace(".beta", ".bias")
        if name.startswith(("embeddings.", "encoder.")) and name.endswith((".weight", ".bias")):
            found[name] = value.astype(np.float32, copy=False)
    return found
