"""A labeled data set with its labels hidden, as a run's settings ask."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from keras import ops

from pu_keras.data import bias, sources
from pu_keras.data.pudata import PUData
from pu_keras.data.scenarios import CASE_CONTROL
from pu_keras.training.named import prepared
from pu_keras.utils.errors import PUError
from pu_keras.zoo import datasets
from pu_keras.zoo.settings import Settings


@dataclass(frozen=True)
class Problem:
    """PU methods get `train` and `valid`, and `prior` if they need one. `valid` may be None.

    The true classes, `y` and `y_test`, are for measuring and for the supervised references.
    """

    whole: PUData
    train: PUData
    valid: PUData | None
    prior: float
    x: np.ndarray
    y: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray
    source: str

    @property
    def negatives(self) -> np.ndarray:
        return sources.negatives(self.x[self.y == 0], self.train.spec)


def pose(settings: Settings, root: Path | None) -> Problem:
    data, split = settings.data, settings.split
    labeled = datasets.load(data.name, root)
    present = set(labeled.y.astype(str).tolist()) - {str(datasets.UNKNOWN)}
    positive = {str(name) for name in data.positive}
    negative = {str(name) for name in data.negative or present - positive}
    if not negative or positive & negative or not positive | negative <= present:
        raise PUError(
            f"`data.positive` and `data.negative` must be different classes of {data.name!r}, "
            f"which has {sorted(present)}. Received: {data.positive} and {data.negative}"
        )

    def binary(x: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sides = [np.isin(classes.astype(str), list(side)) for side in (positive, negative)]
        y = np.select(sides, [1, 0], datasets.UNKNOWN)
        used = (y >= 0) | (classes.astype(str) == str(datasets.UNKNOWN))
        return (x, y) if used.all() else (x[used], y[used])

    x, y = binary(labeled.x, labeled.y)
    x_test, y_test = binary(labeled.x_test, labeled.y_test)
    if data.rows is not None and data.rows < len(x):
        kept = np.sort(np.random.default_rng(settings.seed).choice(len(x), data.rows, False))
        x, y = x[kept], y[kept]
    if data.side is not None:
        x, x_test = _resized(x, data.side), _resized(x_test, data.side)
    if split.bias == "none":
        seed, protocol = settings.seed, split.at_random
        whole = PUData.simulate(x, y == 1, scenario=CASE_CONTROL, seed=seed, **protocol)
    elif split.bias == "surest":
        whole = _surest_labeled(x, y == 1, split.at_random["labeled_share"], settings.seed)
    else:
        whole = PUData.simulate(x, y == 1, bias=split.bias, labeled_share=0.3, seed=settings.seed)
    train, valid = (
        whole.split(split.held_out, seed=settings.seed) if split.held_out else (whole, None)
    )
    if data.name not in datasets.POINTS:
        train = prepared(train)
    valid = None if valid is None else valid.encoded_by(train.encoder)
    prior = split.prior or float(y[y >= 0].mean())
    return Problem(whole, train, valid, prior, x, y, x_test, y_test, labeled.source)


def _surest_labeled(x: np.ndarray, truth: np.ndarray, share: float, seed: int) -> PUData:
    """One sample, whose labels are the `share` of positives that a supervised model ranks first."""
    inputs = sources.read(sources.as_arrays({"rows": x}), {})
    sureness = bias.preference("obvious", inputs, truth, np.random.default_rng(seed))
    surest = np.flatnonzero(truth)[np.argsort(-sureness, kind="stable")]
    labeled = np.isin(np.arange(len(x)), surest[: round(share * len(surest))])
    return PUData.from_labels(x, labeled)


def _resized(images: np.ndarray, side: int) -> np.ndarray:
    if images.ndim != 4:
        raise PUError(f"`data.side` is for images. Received rows of shape {images.shape[1:]}")
    parts = np.array_split(images, 1 + len(images) // 1000)
    resized = (ops.image.resize(ops.cast(part, "float32"), (side, side)) for part in parts)
    return np.concatenate([np.rint(ops.convert_to_numpy(x)).astype(np.uint8) for x in resized])
