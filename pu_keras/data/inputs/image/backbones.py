"""Chooses a frozen pretrained backbone for photos, and the side at which it sees them."""

from collections.abc import Iterable
from dataclasses import dataclass

import keras
import numpy as np

from pu_keras.backends import devices
from pu_keras.backends.steps import as_array
from pu_keras.data.inputs.encoding import Encoder, chained, fit_columns
from pu_keras.data.inputs.image.embeddings import embed
from pu_keras.data.inputs.rows import in_chunks
from pu_keras.networks import presets, pretrained
from pu_keras.networks.copying import dtype_policy
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError
from pu_keras.utils.limits import Limits

BUDGET = 2700
GIGAFLOPS = 90
"""What two cores do in a second. Planning by it, and not by the clock, keeps runs repeatable."""
SMALLEST_SIDE = 96

IN_INT8 = ("hf://facebook/dinov2-small",)
"""These train in int8. Measure another with benchmarks/encoder_accuracy.py before adding it."""

Shape = tuple[int, ...]


@dataclass(frozen=True, kw_only=True)
class Embedding(Encoder):
    """A backbone's standardized vectors. For training, each is computed once and cached."""

    embedder: keras.Model
    scaling: keras.layers.Layer
    int8: bool

    def encode(self, chunks: Iterable[np.ndarray], total: int) -> np.ndarray:
        vectors = embed(self.embedder, chunks, total, self.int8)
        return np.concatenate([as_array(self.scaling(chunk)) for chunk in in_chunks(vectors)])


@dtype_policy("float32")
def embedding(pixels: Encoder, raw: np.ndarray, total: int, limits: Limits) -> Embedding | None:
    """The embedding for `total` images like `raw`, or None if a convnet should start afresh."""
    found = _backbone(raw.shape[1:], total, limits)
    if found is None:
        return None
    name, side, embedder = found
    progress.say(f"Using the pretrained backbone {name} at {side} pixels.")
    int8 = name in IN_INT8
    vectors = embed(embedder, in_chunks(raw), len(raw), int8)
    scaling = fit_columns(vectors[np.arange(len(raw))], "standard")
    return Embedding(
        pixels.spec,
        chained(pixels.spec, pixels.layer, embedder, scaling, name="embedding"),
        seconds=BUDGET,
        notes={"backbone": f"{name} at {side} pixels"},
        embedder=embedder,
        scaling=scaling,
        int8=int8,
    )


def _backbone(shape: Shape, total: int, limits: Limits) -> tuple[str, int, keras.Model] | None:
    asked = limits.backbone
    if asked == "none" or (asked is None and not _are_photos(shape)):
        reason = "." if asked else ", as these images aren't photos."
        progress.say(f"Training a convnet from scratch{reason}")
        return None
    if asked is not None:
        if shape[2] not in (1, 3):
            raise PUError(f"A `backbone` needs images of 1 or 3 channels. Received: {shape}")
        known = next((p for p in pretrained.PRESETS if p.name == asked), None)
        side = (_side(shape, total, limits, known) or _sides(shape, known)[0]) if known else None
        embedder = pretrained.embedder(asked, shape, side)
        if 4 * embedder.count_params() >= limits.bytes:
            raise PUError(
                f"The `backbone` takes {4e-6 * embedder.count_params():.0f} MB, above `max_size`."
            )
        return asked, side or pretrained.input_side(embedder), embedder

    reason, failure = "no pretrained backbone fits the limits on time and size", None
    for preset in pretrained.PRESETS:
        side = _side(shape, total, limits, preset)
        if side and preset.megabytes * 1e6 <= limits.bytes:
            try:
                embedder = pretrained.embedder(preset.name, shape, side)
            except presets.BackboneUnavailable as error:
                failure = error
                reason = str(error).rstrip(".")
            else:
                if failure:
                    progress.say(f"{failure} Going on with a less accurate backbone.")
                return preset.name, side, embedder
    progress.say(
        f"Training a convnet from scratch, which is usually less accurate on photos: {reason}."
    )
    return None


def _are_photos(shape: Shape) -> bool:
    """Colour images of 32 pixels or more count as photos, and so do grey ones of 64 or more."""
    height, width, channels = shape
    return channels in (1, 3) and min(height, width) >= (32 if channels == 3 else 64)


def _sides(shape: Shape, preset: pretrained.Preset) -> list[int]:
    """The sides worth using: larger ones only as far as the images have the detail."""
    sides = [side for side in range(0, 225, preset.stride) if side >= SMALLEST_SIDE]
    return [side for side in sides if side <= max(sides[0], 1.5 * max(shape[:2]))]


def _side(shape: Shape, total: int, limits: Limits, preset: pretrained.Preset) -> int:
    """The largest side at which all images are embedded in 60% of the budget, or 0."""
    seconds = total * preset.gigaflops_at_224 / (GIGAFLOPS * devices.speed())
    allowed = 0.6 * limits.seconds(BUDGET)
    return max((s for s in _sides(shape, preset) if seconds * (s / 224) ** 2 <= allowed), default=0)
