"""The automatic method. Every choice that it makes rests on the data and out-of-fold scores."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from pu_keras import archive, progress
from pu_keras.data.sample import Sample
from pu_keras.errors import PUError
from pu_keras.networks.copying import dtype_policy
from pu_keras.training.auto import columns, photos, pixels
from pu_keras.training.auto.job import Job, Limits
from pu_keras.training.outcome import CrossFit

__all__ = ["Limits", "cross_fit", "survey"]


def cross_fit(
    sample: Sample, limits: Limits, seed: int, folder: Path | None, quick: bool = False
) -> CrossFit:
    """Trains models that each leave out one fold, and joins them."""
    if limits.backbone is not None and sample.spec.kind != "image":
        raise PUError(f"`backbone` is for images, not for {sample.spec.kind} rows.")
    once, position = sample.merged
    job = Job(once, limits, seed, folder, quick)
    if len(sample.spec.shape) == 3:
        result = (None if quick else photos.cross_fit(job)) or pixels.cross_fit(job)
    else:
        with dtype_policy("float32"):  # these models are too small to gain from 16 bits
            result = columns.cross_fit(job)
    return replace(result, scores=result.scores[position])


def survey(sample: Sample, seed: int, folder: Path | None) -> np.ndarray:
    """Out-of-fold scores from a short run, for a named method's prior and hidden positives."""
    if folder is not None and (folder / "survey.npz").exists():
        return archive.read(folder / "survey.npz")[0][0]
    progress.say("Ranking all rows with quick out-of-fold models.")
    scores = cross_fit(sample, Limits(), seed, folder, quick=True).scores
    if folder is not None:
        archive.write(folder / "survey.npz", [scores])
    return scores
