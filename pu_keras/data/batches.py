"""The `tf.data` pipeline. A batch depends on the seed and its number alone, so a run can resume."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from pu_keras.data.pudata import PUData
from pu_keras.inputs.raw import Raw, count, each, named
from pu_keras.inputs.rows import MEMORY_LIMIT
from pu_keras.replicas import Cut

Batch = dict[str, tf.Tensor]


@dataclass(frozen=True, eq=False)
class Batches:
    """The recipe for a data set's batches. See `PUData.batches`."""

    data: PUData
    size: int
    seed: int = 0
    steps: int | None = None
    mixed: bool = False
    negative: Raw | None = None

    def __len__(self) -> int:
        positive, population = len(self.data.positive), len(self.data.population)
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
        dataset._pu_rows = (len(self.data.positive), len(self.data.population))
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
        positive, population = len(self.data.positive), len(self.data.population)
        pools = [positive + population] if self.mixed else [positive, population]
        pools += [] if self.negative is None else [count(self.negative)]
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
        data, encode = self.data, self.data.encoder.layer
        fetch = _fetcher(data)
        positive, population = tf.constant(data.positive), tf.constant(data.population)
        labeled = tf.constant(data.labeled)
        negative = None if self.negative is None else _gatherer(self.negative)

        def mixed(draw: tf.Tensor) -> Batch:
            rows = fetch(tf.gather(tf.concat([positive, population], 0), draw))
            return {"rows": encode(rows), "labeled": draw < len(data.positive)}

        def separate(*draw: tf.Tensor) -> Batch:
            unlabeled = tf.gather(population, draw[1])
            batch = {
                "positive": encode(fetch(tf.gather(positive, draw[0]))),
                "unlabeled": encode(fetch(unlabeled)),
            }
            if data.single_sample:
                batch["labeled"] = tf.gather(labeled, unlabeled)
            if negative is not None:
                batch["negative"] = encode(negative(draw[2]))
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


def _fetcher(data: PUData) -> Callable[[tf.Tensor], Raw]:
    """Looks rows up in tensors if they are few, and reads them batch by batch if not."""
    tensors = data.spec.tensors
    has_strings = any(tensor.dtype == "string" for tensor in tensors.values())
    one_row = sum(array.nbytes for array in named(data.raw(np.arange(1))).values())
    if has_strings or len(data) * one_row <= MEMORY_LIMIT:
        return _gatherer(data.raw(np.arange(len(data))))

    def read(positions: np.ndarray) -> list[np.ndarray]:
        return list(named(data.raw(positions)).values())

    def fetch(positions: tf.Tensor) -> Raw:
        types = [tensor.dtype for tensor in tensors.values()]
        found = tf.nest.flatten(tf.numpy_function(read, [positions], types, stateful=False))
        return data.spec.pack(
            {
                name: tf.ensure_shape(rows, (*positions.shape, *tensor.shape))
                for (name, tensor), rows in zip(tensors.items(), found, strict=True)
            }
        )

    return fetch


def _gatherer(rows: Raw) -> Callable[[tf.Tensor], Raw]:
    tensors = each(tf.constant, rows)
    return lambda positions: each(lambda tensor: tf.gather(tensor, positions), tensors)
