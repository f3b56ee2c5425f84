"""The `tf.data` pipeline. A batch depends on the seed and its number alone, so a run can resume."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from pu_keras.data.sample import Sample
from pu_keras.inputs.rows import MEMORY_LIMIT
from pu_keras.replicas import Cut

Batch = dict[str, tf.Tensor]


@dataclass(frozen=True, eq=False)
class Batches:
    """The recipe for a sample's batches. See `PUData.batches`."""

    sample: Sample
    size: int
    seed: int = 0
    steps: int | None = None
    mixed: bool = False
    negative: np.ndarray | None = None

    def __len__(self) -> int:
        positive, population = len(self.sample.positive), len(self.sample.population)
        rows = positive + population if self.mixed else max(positive, population)
        return self.steps or math.ceil(rows / self.size)

    def dataset(self) -> tf.data.Dataset:
        """One epoch, in another order each time that it is read."""
        epochs = tf.data.Dataset.random(self.seed + 1, rerandomize_each_iteration=True).take(1)
        dataset = self._load(epochs.flat_map(self._epoch))
        dataset = dataset.apply(tf.data.experimental.assert_cardinality(len(self)))
        dataset._pu_batches = self
        return dataset

    def first_epoch(self, cut: Cut | None = None) -> tf.data.Dataset:
        """One epoch, in the same order each time that it is read."""
        dataset = self._load(self._epoch(tf.constant(0, "int64")), cut)
        if cut is None:
            dataset = dataset.apply(tf.data.experimental.assert_cardinality(len(self)))
        dataset._pu_rows = (len(self.sample.positive), len(self.sample.population))
        return dataset

    def stream(self, first: Callable[[], tf.Tensor], cut: Cut | None = None) -> tf.data.Dataset:
        """Batches without end, from the one numbered `first()` when reading starts."""

        def from_first(_: tf.Tensor) -> tf.data.Dataset:
            start = tf.cast(first(), "int64")
            epochs = tf.data.Dataset.range(start // len(self), 2**40)
            return epochs.flat_map(self._epoch).skip(start % len(self))

        return self._load(tf.data.Dataset.range(1).flat_map(from_first), cut)

    def _epoch(self, epoch: tf.Tensor) -> tf.data.Dataset:
        """Each batch's draws from each pool. A small pool is shuffled and used again."""
        positive, population = len(self.sample.positive), len(self.sample.population)
        pools = [positive + population] if self.mixed else [positive, population]
        pools += [] if self.negative is None else [len(self.negative)]
        needed = len(self) * self.size
        draws = []
        for i, pool in enumerate(pools):
            seed = tf.stack([tf.constant(self.seed * 4 + i, "int64"), epoch])
            keys = tf.random.stateless_uniform(
                (math.ceil(needed / pool), pool), seed, dtype="float64"
            )
            order = tf.reshape(tf.argsort(keys), [-1])[:needed]
            draws.append(tf.reshape(order, (len(self), self.size)))
        return tf.data.Dataset.from_tensor_slices(tuple(draws))

    def _load(self, draws: tf.data.Dataset, cut: Cut | None = None) -> tf.data.Dataset:
        """A worker's `cut` comes first, so that it reads only its own rows."""
        draws = draws if cut is None else cut(draws)
        sample, encode = self.sample, self.sample.encoder.layer
        fetch = _fetcher(sample)
        positive, population = tf.constant(sample.positive), tf.constant(sample.population)
        labeled = tf.constant(sample.labeled)
        negative = None if self.negative is None else tf.constant(self.negative)

        def mixed(draw: tf.Tensor) -> Batch:
            rows = fetch(tf.gather(tf.concat([positive, population], 0), draw))
            return {"rows": encode(rows), "labeled": draw < len(sample.positive)}

        def separate(*draw: tf.Tensor) -> Batch:
            unlabeled = tf.gather(population, draw[1])
            batch = {
                "positive": encode(fetch(tf.gather(positive, draw[0]))),
                "unlabeled": encode(fetch(unlabeled)),
            }
            if sample.single_sample:
                batch["labeled"] = tf.gather(labeled, unlabeled)
            if negative is not None:
                batch["negative"] = encode(tf.gather(negative, draw[2]))
            return batch

        # Nothing here needs tuning, and closing an iterator would wait out the tuner's long sleep.
        options = tf.data.Options()
        options.autotune.enabled = False
        return draws.map(mixed if self.mixed else separate).prefetch(2).with_options(options)


def batches_of(dataset: object) -> Batches | None:
    """The recipe behind `dataset`, if it came straight from `PUData.batches`."""
    return getattr(dataset, "_pu_batches", None)


def distinct_rows(dataset: object) -> tuple[int | None, int | None]:
    """After how many rows P and U repeat in a `first_epoch`. For other data sets it is unknown."""
    return getattr(dataset, "_pu_rows", (None, None))


def _fetcher(sample: Sample) -> Callable[[tf.Tensor], tf.Tensor]:
    """Looks rows up in a tensor if they are few, and reads them batch by batch if not."""
    spec = sample.spec
    if len(sample) * math.prod(spec.shape) * np.dtype(spec.dtype).itemsize <= MEMORY_LIMIT:
        rows = tf.constant(sample.raw(np.arange(len(sample))))
        return lambda positions: tf.gather(rows, positions)
    return lambda positions: tf.ensure_shape(
        tf.numpy_function(sample.raw, [positions], spec.dtype, stateful=False),
        (*positions.shape, *spec.shape),
    )
