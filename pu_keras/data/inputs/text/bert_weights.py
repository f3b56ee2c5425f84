"""The weights of a BERT, under the names and in the shapes of Hugging Face's transformers."""

from pathlib import Path
from typing import Any

import numpy as np

Weights = dict[str, np.ndarray]

_LAYER_PARTS = (
    "attention.self.query",
    "attention.self.key",
    "attention.self.value",
    "attention.output.dense",
    "attention.output.LayerNorm",
    "output.LayerNorm",
    "intermediate.dense",
    "output.dense",
)
"""In the order of the weights of keras-hub's `TransformerEncoder`. Each has a weight and a bias."""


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


def from_keras(backbone: Any) -> Weights:
    """The same, of a `keras_hub.models.BertBackbone`."""
    tables = {
        "word": backbone.token_embedding,
        "position": backbone.position_embedding,
        "token_type": backbone.segment_embedding,
    }
    found = {f"embeddings.{n}_embeddings.weight": t.get_weights()[0] for n, t in tables.items()}
    pairs = {"embeddings.LayerNorm": backbone.embeddings_layer_norm.get_weights()}
    for number, layer in enumerate(backbone.transformer_layers):
        arrays = iter(layer.get_weights())
        pairs |= {f"encoder.layer.{number}.{p}": (next(arrays), next(arrays)) for p in _LAYER_PARTS}
    for name, (weight, bias) in pairs.items():
        matrix = weight if weight.ndim == 1 else weight.reshape(-1, bias.size).T
        found |= {f"{name}.weight": matrix, f"{name}.bias": bias.ravel()}
    return found
