"""A labeled data set with its labels hidden, as a run's settings ask."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pu_keras.data.pudata import PUData
from pu_keras.data.scenarios import CASE_CONTROL
from pu_keras.errors import PUError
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
        return self.x[self.y == 0].astype(self.train.spec.tensors["input"].dtype)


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
    protocol = split.model_dump(exclude={"held_out"})
    whole = PUData.simulate(x, y == 1, scenario=CASE_CONTROL, seed=settings.seed, **protocol)
    train, valid = (
        whole.split(split.held_out, seed=settings.seed) if split.held_out else (whole, None)
    )
    if data.name not in datasets.POINTS:
        train = train.encoded_by(train.encoded_by(None).fit_encoder(standardized=True))
    valid = None if valid is None else valid.encoded_by(train.encoder)
    prior = split.prior or float(y[y >= 0].mean())
    test = binary(labeled.x_test, labeled.y_test)
    return Problem(whole, train, valid, prior, x, y, *test, labeled.source)
