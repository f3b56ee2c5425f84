"""The batches on TensorFlow, as a `tf.data` pipeline."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import methodcaller
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import tensorflow as tf

from pu_keras.data.drawn import Batch, Drawn
from pu_keras.data.inputs.raw import Raw, count, each, named
from pu_keras.data.inputs.rows import MEMORY_LIMIT
from pu_keras.utils import internals

Step = Callable[[tf.data.Dataset], tf.data.Dataset]
_FEATURES: WeakKeyDictionary[Any, tf.Tensor] = WeakKeyDictionary()


def pipeline_of(source: Any) -> "Pipeline":
    """The batches that `source`, a `Batches`, describes."""
    if source.start is not None:
        draws = tf.data.Dataset.range(1).flat_map(partial(_from_start, source))
    else:
        epochs = tf.data.Dataset.random(source.seed + 1, rerandomize_each_iteration=True)
        draws = (epochs if source.reshuffled else tf.data.Dataset.range(1)).take(1)
        draws = draws.flat_map(partial(_epoch, source))
        draws = draws.apply(tf.data.experimental.assert_cardinality(len(source)))
    return Pipeline(_load(source, draws if source.cut is None else source.cut(draws)), source)


def _from_start(source: Any, _: tf.Tensor) -> tf.data.Dataset:
    start = tf.cast(source.start(), "int64")
    epochs = tf.data.Dataset.range(start // len(source), 2**40)
    return epochs.flat_map(partial(_epoch, source)).skip(start % len(source))


def _epoch(source: Any, epoch: tf.Tensor) -> tf.data.Dataset:
    """Each batch's draws from each pool. A small pool is shuffled and used again."""
    needed = len(source) * source.size
    draws = []
    for i, pool in enumerate(source.pools):
        seed = tf.stack([tf.constant(source.seed * 4 + i, "int64"), epoch])
        keys = tf.random.stateless_uniform((math.ceil(needed / pool), pool), seed, dtype="float64")
        order = tf.reshape(tf.argsort(keys), [-1])[:needed]
        draws.append(tf.reshape(order, (len(source), source.size)))
    return tf.data.Dataset.from_tensor_slices(tuple(draws))


def _load(source: Any, draws: tf.data.Dataset) -> tf.data.Dataset:
    data, encoded = source.data, _encoded_fetcher(source.data)
    positive, population = tf.constant(data.positive), tf.constant(data.population)
    labeled = tf.constant(data.labeled)
    negative = None if source.negative is None else _negative_fetcher(data, source.negative)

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
    return draws.map(mixed if source.mixed else separate).prefetch(2).with_options(options)


class Pipeline(Drawn, tf.data.Dataset):
    """What `PUData.batches` returns, also after `map`, `cache`, `prefetch` and `with_options`.

    Those keep each batch in its place, so `fit` can apply them again to other batches of the same
    data: those from the step at which a run resumes, or those under the training data's encoder.
    """

    def __init__(
        self, dataset: tf.data.Dataset, source: Any, steps: tuple[tuple[str, Step], ...] = ()
    ):
        self.wrapped, self.source, self.steps = dataset, source, steps
        super().__init__(internals.handle_of(dataset))

    def _inputs(self) -> list[tf.data.Dataset]:
        return [self.wrapped]

    @property
    def element_spec(self) -> Any:
        return self.wrapped.element_spec

    def map(self, *args: Any, **kwargs: Any) -> "Pipeline":
        return self._then("map", methodcaller("map", *args, **kwargs))

    def cache(self, *args: Any, **kwargs: Any) -> "Pipeline":
        return self._then("cache", methodcaller("cache", *args, **kwargs))

    def prefetch(self, *args: Any, **kwargs: Any) -> "Pipeline":
        return self._then("prefetch", methodcaller("prefetch", *args, **kwargs))

    def with_options(self, *args: Any, **kwargs: Any) -> "Pipeline":
        return self._then("with_options", methodcaller("with_options", *args, **kwargs))

    def _then(self, name: str, step: Step) -> "Pipeline":
        return Pipeline(step(self.wrapped), self.source, (*self.steps, (name, step)))

    def has(self, *names: str) -> bool:
        return any(name in names for name, _ in self.steps)

    def changed(self, **changes: Any) -> "Pipeline":
        """The same steps on a source with these changes. A cache is left out: it holds the old."""
        pipeline = replace(self.source, **changes).dataset()
        for name, step in self.steps:
            pipeline = pipeline if name == "cache" else pipeline._then(name, step)
        return pipeline


def _encodes_strings(data: Any) -> bool:
    """Whether the encoder reads strings, which takes too long to do again at every step."""
    has_strings = any(tensor.dtype == "string" for tensor in data.spec.tensors.values())
    return has_strings and not isinstance(data.encoder.shape, dict)


def _encoded_fetcher(data: Any) -> Callable[[tf.Tensor], Raw]:
    if not _encodes_strings(data):
        fetch, encode = _fetcher(data), data.encoder.layer
        return lambda positions: encode(fetch(positions))
    if data not in _FEATURES:
        _FEATURES[data] = tf.constant(data.encoder.encode(data.chunks(), len(data)))
    return _gatherer(_FEATURES[data])


def _negative_fetcher(data: Any, rows: Raw) -> Callable[[tf.Tensor], Raw]:
    if _encodes_strings(data):
        return _gatherer(data.encoder.encode([rows], count(rows)))
    fetch, encode = _gatherer(rows), data.encoder.layer
    return lambda positions: encode(fetch(positions))


def _fetcher(data: Any) -> Callable[[tf.Tensor], Raw]:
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
