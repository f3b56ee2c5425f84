"""The `tf.data` pipeline. A batch depends on the seed and its number alone, so a run can resume."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import tensorflow as tf

from pu_keras.data.pipeline import Pipeline, pipeline_behind
from pu_keras.data.pudata import PUData
from pu_keras.inputs.raw import Raw, count, each, named
from pu_keras.inputs.rows import MEMORY_LIMIT
from pu_keras.replicas import Cut

Batch = dict[str, Any]
"""Each value is a tensor, or a dict of tensors where a row has named inputs."""
_FEATURES: "WeakKeyDictionary[PUData, tf.Tensor]" = WeakKeyDictionary()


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
        return self._counted(dataset)

    def first_epoch(self, cut: Cut | None = None) -> tf.data.Dataset:
        """One epoch, in the same order each time that it is read."""
        dataset = self._load(self._epoch(tf.constant(0, "int64")), cut)
        return self._counted(dataset) if cut is None else dataset

    def _counted(self, epoch: tf.data.Dataset) -> Pipeline:
        return Pipeline(epoch.apply(tf.data.experimental.assert_cardinality(len(self))), self)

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
        data, encoded = self.data, _encoded_fetcher(self.data)
        positive, population = tf.constant(data.positive), tf.constant(data.population)
        labeled = tf.constant(data.labeled)
        negative = None if self.negative is None else _negative_fetcher(data, self.negative)

        def mixed(draw: tf.Tensor) -> Batch:
            rows = encoded(tf.gather(tf.concat([positive, population], 0), draw))
            return {"rows": rows, "labeled": draw < len(data.positive)}

        def separate(*draw: tf.Tensor) -> Batch:
            unlabeled = tf.gather(population, draw[1])
            batch = {
                "positive": encoded(tf.gather(positive, draw[0])),
                "unlabeled": encoded(unlabeled),
            }
            if data.single_sample:
                batch["labeled"] = tf.gather(labeled, unlabeled)
            if negative is not None:
                batch["negative"] = negative(draw[2])
            return batch

        # Nothing here needs tuning, and closing an iterator would wait out the tuner's long sleep.
        options = tf.data.Options()
        options.autotune.enabled = False
        return draws.map(mixed if self.mixed else separate).prefetch(2).with_options(options)


def distinct_rows(dataset: object) -> tuple[int | None, int | None]:
    """After how many rows P and U repeat in an epoch. For a user's own data set it is unknown."""
    pipeline = pipeline_behind(dataset)
    if pipeline is None:
        return None, None
    return len(pipeline.source.data.positive), len(pipeline.source.data.population)


def _encodes_strings(data: PUData) -> bool:
    """Whether the encoder reads strings, which takes too long to do again at every step."""
    has_strings = any(tensor.dtype == "string" for tensor in data.spec.tensors.values())
    return has_strings and not isinstance(data.encoder.shape, dict)


def _encoded_fetcher(data: PUData) -> Callable[[tf.Tensor], Raw]:
    if not _encodes_strings(data):
        fetch, encode = _fetcher(data), data.encoder.layer
        return lambda positions: encode(fetch(positions))
    if data not in _FEATURES:
        _FEATURES[data] = tf.constant(data.encoder.encode(data.chunks(), len(data)))
    return _gatherer(_FEATURES[data])


def _negative_fetcher(data: PUData, rows: Raw) -> Callable[[tf.Tensor], Raw]:
    if _encodes_strings(data):
        return _gatherer(data.encoder.encode([rows], count(rows)))
    fetch, encode = _gatherer(rows), data.encoder.layer
    return lambda positions: encode(fetch(positions))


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
    tensors = each(tf.convert_to_tensor, rows)
    return lambda positions: each(lambda tensor: tf.gather(tensor, positions), tensors)
