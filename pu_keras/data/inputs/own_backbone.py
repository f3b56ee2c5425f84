"""The automatic method's view of images or arrays through a Keras network that the user names."""

from collections.abc import Iterable
from dataclasses import dataclass

import keras
import numpy as np

from pu_keras.backends import backend
from pu_keras.backends.steps import as_array
from pu_keras.data.inputs.encoding import Encoder, chained, fit_columns
from pu_keras.networks import reuse
from pu_keras.networks.copying import dtype_policy
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError
from pu_keras.utils.limits import Limits
from pu_keras.utils.shipped import zoo_networks

BATCH, SCALING_ROWS = 64, 2000
MAY_KNOW_THE_LABELS = (
    "The figures hold only if the backbone was not trained with the labels of these rows. If it "
    "was, it can know them by heart: the classifier then looks too good, and too few positives "
    "seem hidden. Use a network that was trained on other rows, or train without a backbone."
)


@dataclass(frozen=True, kw_only=True)
class OwnEmbedding(Encoder):
    """The frozen network's standardized vectors."""

    def encode(self, chunks: Iterable[np.ndarray], total: int) -> np.ndarray:
        return _vectors(self.layer, chunks, total)


@dtype_policy("float32")
def views(values: Encoder, raw: np.ndarray, limits: Limits) -> dict[str, Encoder] | None:
    """The view "embedding" behind `values`, or None if the backbone is no Keras network."""
    if not reuse.is_keras_network(limits.backbone):
        return None
    spec = values.spec
    embedder = reuse.features(limits.backbone, values.shape, images=spec.kind == "image")
    embedder.trainable = False
    if (size := 4 * embedder.count_params()) >= limits.bytes:
        raise PUError(f"The `backbone` takes {size / 1e6:.2g} MB, above `max_size`.")
    progress.say(f"Using the backbone {limits.backbone}.")
    some = raw[:: max(1, len(raw) // SCALING_ROWS)]
    vectors = _vectors(chained(spec, values.layer, embedder, name="vectors"), [some], len(some))
    scaling = fit_columns(vectors, "standard")
    layer = chained(spec, values.layer, embedder, scaling, name="embedding")
    notes = {"backbone": str(limits.backbone)}
    warnings = () if limits.backbone in zoo_networks() else (MAY_KNOW_THE_LABELS,)
    return {"embedding": OwnEmbedding(spec, layer, notes=notes, warnings=warnings)}


def _vectors(network: keras.Layer, chunks: Iterable[np.ndarray], total: int) -> np.ndarray:
    """Every batch is filled up to one size, so that the network is traced once."""
    run, parts = backend.compiled(lambda rows: network(rows, training=False)), []
    with progress.bar("Embedding", total, "row") as bar:
        for chunk in chunks:
            for start in range(0, len(chunk), BATCH):
                index = np.arange(start, min(start + BATCH, len(chunk)))
                rows = keras.ops.convert_to_tensor(chunk[np.resize(index, BATCH)])
                parts.append(as_array(run(rows))[: len(index)])
                bar.update(len(index))
    return np.concatenate(parts)
