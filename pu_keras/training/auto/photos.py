"""Photos: a frozen pretrained backbone, run once, and heads trained as for columns."""

from dataclasses import replace

import keras
import numpy as np

from pu_keras import progress
from pu_keras.classifier.parts import chain
from pu_keras.data.sample import Sample
from pu_keras.errors import PUError
from pu_keras.inputs.spec import Inputs, InputSpec
from pu_keras.networks import pretrained
from pu_keras.networks.copying import dtype_policy
from pu_keras.training.auto import columns
from pu_keras.training.auto.job import Job
from pu_keras.training.auto.neural import Neural
from pu_keras.training.auto.relabeled import Relabeled
from pu_keras.training.embeddings import embed
from pu_keras.training.outcome import CrossFit

BUDGET = 2700
GIGAFLOPS = 90
"""What two cores do in a second. Planning by it, and not by the clock, keeps runs repeatable."""
SMALLEST_SIDE = 96

HEADS: columns.Learners = {
    "relabeling linear": ("standard", Relabeled()),
    "network": ("standard", Neural((64,), 600, 1e-3, decay=1.0, dropout=0.7)),
}


def cross_fit(job: Job) -> CrossFit | None:
    """None if a network should be trained from scratch."""
    sample = job.sample
    with dtype_policy("float32"):
        found = _backbone(job)
        if found is None:
            return None
        name, side, embedder = found
        progress.say(f"Using the pretrained backbone {name} at {side} pixels.")
        rows = embed(embedder, sample.chunks(), len(sample))
        inputs = Inputs(InputSpec("array", rows.shape[1:]), rows)
        vectors = replace(sample, inputs=inputs, index=np.arange(len(sample)))
        room = job.limits.max_size and job.limits.max_size - 4e-6 * embedder.count_params()
        heads = columns.cross_fit(
            replace(job, sample=vectors, limits=replace(job.limits, max_size=room)), HEADS, BUDGET
        )
        heads.scorer.name = "heads"
        scorer = chain(sample.spec, sample.encoder.layer, embedder, heads.scorer)
    return replace(
        heads, scorer=scorer, choices={"backbone": f"{name} at {side} pixels", **heads.choices}
    )


def _backbone(job: Job) -> tuple[str, int, keras.Model] | None:
    sample, asked = job.sample, job.limits.backbone
    if asked == "none" or (asked is None and not _are_photos(sample)):
        progress.say(
            "Training a convnet from scratch"
            + ("." if asked else ", as these images aren't photos.")
        )
        return None
    if asked is not None:
        if sample.spec.shape[2] not in (1, 3):
            raise PUError(
                f"A `backbone` needs images of 1 or 3 channels. Received: {sample.spec.shape}"
            )
        known = next((p for p in pretrained.PRESETS if p.name == asked), None)
        side = (_side(job, known) or _sides(sample, known)[0]) if known else 224
        embedder = pretrained.embedder(asked, sample.spec.shape, side)
        if 4 * embedder.count_params() >= job.limits.bytes:
            raise PUError(
                f"The `backbone` takes {4e-6 * embedder.count_params():.0f} MB, above `max_size`."
            )
        return asked, side, embedder

    reason = "no pretrained backbone fits the limits on time and size"
    for preset in pretrained.PRESETS:
        side = _side(job, preset)
        if side and preset.megabytes * 1e6 <= job.limits.bytes:
            try:
                return preset.name, side, pretrained.embedder(preset.name, sample.spec.shape, side)
            except pretrained.BackboneUnavailable as error:
                reason = str(error).rstrip(".")
    progress.say(
        f"Training a convnet from scratch, which is usually less accurate on photos: {reason}."
    )
    return None


def _are_photos(sample: Sample) -> bool:
    """Colour images of 32 pixels or more, and grey ones of 64 or more."""
    if sample.spec.kind != "image":
        return False
    height, width, channels = sample.spec.shape
    return channels in (1, 3) and min(height, width) >= (32 if channels == 3 else 64)


def _sides(sample: Sample, preset: pretrained.Preset) -> list[int]:
    """The sides worth using: larger ones only as far as the images have the detail."""
    sides = [side for side in range(0, 225, preset.stride) if side >= SMALLEST_SIDE]
    return [side for side in sides if side <= max(sides[0], 1.5 * max(sample.spec.shape[:2]))]


def _side(job: Job, preset: pretrained.Preset) -> int:
    """The largest side at which all images are embedded in 60% of the budget, or 0."""
    seconds = len(job.sample) * preset.gigaflops_at_224 / GIGAFLOPS
    sides = _sides(job.sample, preset)
    return max(
        (s for s in sides if seconds * (s / 224) ** 2 <= 0.6 * job.budget(BUDGET)), default=0
    )
