"""The recipe for batches. A batch depends on the seed and its number alone, so a run can resume."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pu_keras.backends import ON_TENSORFLOW
from pu_keras.data.inputs.raw import Raw, count
from pu_keras.data.stream import Stream


@dataclass(frozen=True, eq=False)
class Batches:
    """The recipe for the batches of `data`, a `PUData`. See `PUData.batches`.

    Attributes:
        reshuffled: Whether the epoch has another order each time that it is read.
        start: If given, the batches have no end. They begin with the one whose number this returns
            when reading starts.
        cut: What a worker keeps of each batch. It comes before any row is read.
    """

    data: Any
    size: int
    seed: int = 0
    steps: int | None = None
    mixed: bool = False
    negative: Raw | None = None
    reshuffled: bool = True
    start: Callable[[], Any] | None = None
    cut: Callable[[Any], Any] | None = None

    def __len__(self) -> int:
        positive, population = len(self.data.positive), len(self.data.population)
        rows = positive + population if self.mixed else max(positive, population)
        return self.steps or math.ceil(rows / self.size)

    @property
    def pools(self) -> list[int]:
        """The sizes of the sets of rows from which each batch draws."""
        positive, population = len(self.data.positive), len(self.data.population)
        pools = [positive + population] if self.mixed else [positive, population]
        return pools + ([] if self.negative is None else [count(self.negative)])

    def dataset(self) -> Any:
        """The batches: a `tf.data` data set on TensorFlow, and else a Keras `PyDataset`."""
        if not ON_TENSORFLOW:
            return Stream(self)
        from pu_keras.data.pipeline import pipeline_of

        return pipeline_of(self)
