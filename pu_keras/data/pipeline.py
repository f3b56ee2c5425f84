"""A `tf.data` data set of batches that remembers where it came from, and what was done to it."""

from collections.abc import Callable
from operator import methodcaller
from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow as tf

from pu_keras import internals

if TYPE_CHECKING:
    from pu_keras.data.batches import Batches

Step = tuple[str, Callable[[tf.data.Dataset], tf.data.Dataset]]


class Pipeline(internals.WrappedDataset):
    """What `PUData.batches` returns, also after `map`, `cache`, `prefetch` and `with_options`.

    Those keep each batch in its place, so `fit` can apply them again to other batches of the same
    data: those from the step at which a run resumes, or those under the training data's encoder.
    """

    def __init__(self, dataset: tf.data.Dataset, source: "Batches", steps: tuple[Step, ...] = ()):
        super().__init__(dataset)
        self.source, self.steps = source, steps

    def map(self, *args: Any, **kwargs: Any) -> "Pipeline":
        return self._then("map", args, kwargs)

    def cache(self, *args: Any, **kwargs: Any) -> "Pipeline":
        return self._then("cache", args, kwargs)

    def prefetch(self, *args: Any, **kwargs: Any) -> "Pipeline":
        return self._then("prefetch", args, kwargs)

    def with_options(self, *args: Any, **kwargs: Any) -> "Pipeline":
        return self._then("with_options", args, kwargs)

    def _then(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> "Pipeline":
        step = methodcaller(name, *args, **kwargs)
        return Pipeline(step(self.wrapped), self.source, (*self.steps, (name, step)))

    def has(self, name: str) -> bool:
        """Whether one of the steps is this method of `tf.data.Dataset`."""
        return any(each == name for each, _ in self.steps)

    def applied_to(self, batches: tf.data.Dataset) -> tf.data.Dataset:
        """Other batches after the same steps. A cache is left out, since it belongs to these."""
        for name, step in self.steps:
            batches = batches if name == "cache" else step(batches)
        return batches

    def preprocesses(self) -> bool:
        """Whether the steps change rows the same way each time, as no augmentation does."""
        if not self.has("map"):
            return False
        one = self.source.first_epoch().take(1)
        (unchanged,) = map(_rows, one)
        # Enough draws that a coin which is tossed once for a whole batch shows both of its sides.
        draws = map(_rows, self.applied_to(one.repeat(24)))
        first = next(draws)
        return not _equal(first, unchanged) and all(_equal(first, other) for other in draws)


def pipeline_behind(dataset: object) -> Pipeline | None:
    """The pipeline that `dataset` is, or that it was made from alone, by any transformations."""
    while isinstance(dataset, tf.data.Dataset) and not isinstance(dataset, Pipeline):
        inputs = internals.inputs_of(dataset)
        dataset = inputs[0] if len(inputs) == 1 else None
    return dataset if isinstance(dataset, Pipeline) else None


def _rows(batch: Any) -> list[np.ndarray]:
    rows = batch.get("unlabeled", batch.get("rows", ())) if isinstance(batch, dict) else batch
    return [tensor.numpy() for tensor in tf.nest.flatten(rows)]


def _equal(first: list[np.ndarray], second: list[np.ndarray]) -> bool:
    return len(first) == len(second) and all(map(np.array_equal, first, second))
