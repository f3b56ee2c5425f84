"""From whatever `fit`, `evaluate` and `to_classifier` are given, to batches or a `PUData`."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pu_keras import progress
from pu_keras.data.pipeline import Pipeline, pipeline_behind
from pu_keras.data.pudata import PUData
from pu_keras.errors import PUError
from pu_keras.inputs import raw
from pu_keras.inputs.encoding import Encoder, chained, rescaled
from pu_keras.inputs.table.sources import is_table
from pu_keras.methods.rows import RowForm
from pu_keras.replicas import Cut, Loader

BATCH_SIZE = 32
"""Keras's default."""
MOST_ROWS = 20_000
"""How many rows of each kind `to_classifier` reads from batches that may have no end."""


def as_data(name: str, x: Any, labels: Any = None) -> PUData | None:
    """`x` as a `PUData`, or None if it is a data set of PU batches already.

    The network gets arrays as they are, so that `predict` takes the same arrays as `fit`.
    """
    if isinstance(x, tuple | list) and labels is None and name != "x":
        if len(x) != 2:
            raise PUError(f"`{name}` must be (rows, labels), without weights. Received: {len(x)}")
        x, labels = x
    if isinstance(x, PUData | tf.data.Dataset):
        if labels is not None:
            raise PUError(f"`{name}` carries its own labels. Remove the second argument.")
        if isinstance(x, PUData):
            return x
        if not _has_labels(x):
            return None
        x, labels = _read_labeled(name, x)
    if labels is None:
        raise PUError(
            f"`{name}` must be rows with their labels (1 is labeled), a PUData, or "
            f"`PUData.batches(...)`. Received: {type(x).__name__} without labels"
        )
    labels = np.asarray(labels)
    labels = labels[:, 0] if labels.shape[1:] == (1,) else labels
    return _unencoded(partial(PUData.from_labels, labels=labels), _as_arrays(name, x))


def with_object_strings(x: Any) -> Any:
    """A dict's arrays of strings as arrays of objects, which are the only ones that Keras takes."""
    if not isinstance(x, dict):
        return x
    return raw.each(lambda a: np.asarray(a, object) if np.asarray(a).dtype.kind in "US" else a, x)


def batch_size_of(x: Any, given: int | None) -> int:
    """The size that is given, or else that of a batched data set of rows and labels."""
    if not isinstance(x, tf.data.Dataset) or not x.element_spec[1].shape.rank:
        return BATCH_SIZE if given is None else given
    if given is not None:
        raise PUError("The batches carry their own size. Remove `batch_size`.")
    return len(next(iter(x))[1])


def _has_labels(dataset: tf.data.Dataset) -> bool:
    return isinstance(dataset.element_spec, tuple) and len(dataset.element_spec) == 2


def _read_labeled(name: str, dataset: tf.data.Dataset) -> tuple[raw.Raw, np.ndarray]:
    """The rows and labels of a data set of pairs. Each step must then draw labeled rows anew."""
    if dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise PUError(f"`{name}` must be finite, since it is read once. Remove its `repeat()`.")
    progress.say(f"`{name}` is read once, so a random `map` in it is drawn only once.")
    batched = dataset if dataset.element_spec[1].shape.rank else dataset.batch(256)
    parts = list(batched.as_numpy_iterator())
    if not parts:
        raise PUError(f"`{name}` is empty.")
    return raw.join([rows for rows, _ in parts]), np.concatenate([labels for _, labels in parts])


def _as_arrays(name: str, x: Any) -> raw.Raw:
    if isinstance(x, Mapping):
        return dict(x)
    try:
        array = np.asarray(x)
        if array.dtype.kind in "biuf" or is_table(x):
            return array if array.dtype.kind in "biuf" else array.astype(np.float32)
    except (ValueError, TypeError):
        pass
    raise PUError(
        f"`{name}` must be an array of numbers, or a dict of named arrays, which may hold strings. "
        f"For a table with categories, use PUData.from_table. Received: {type(x).__name__}"
    )


def _unencoded(make: Callable[..., PUData], *rows: raw.Raw) -> PUData:
    """The data that `make` reads from `rows`, under an encoder that changes no value."""
    data = make(*rows)
    if isinstance(rows[0], dict) or rows[0].dtype != np.uint8:
        return data
    # The reader takes bytes for images, and gives grey ones an axis for the channel.
    as_given = keras.layers.Reshape(rows[0].shape[1:], dtype="float32")
    layer = chained(data.spec, rescaled(data.spec, 0.0, 1.0).layer, as_given, name="encoding")
    return data.encoded_by(Encoder(data.spec, layer))


def form_of(name: str, specs: dict[str, Any]) -> RowForm:
    """The one form that a batch's positive, unlabeled and other rows have."""
    tensors = [tensor for rows in specs.values() for tensor in raw.named(rows).values()]
    if all(isinstance(t, tf.TensorSpec) and t.shape[1:].is_fully_defined() for t in tensors):
        form, *others = map(RowForm.of, specs.values())
        floats = all(tensor.dtype == tf.float32 for tensor in tensors)
        if (form.is_dict or floats) and all(other == form for other in others):
            return form
    raise PUError(
        f"`{name}` must hold float32 rows of one fixed shape, or dicts of named tensors of fixed "
        f"shapes. Received: {specs}"
    )


def training_encoder(dataset: tf.data.Dataset, form: RowForm) -> Encoder | None:
    """The encoder behind `dataset`, or None if new rows must come as a `map` has left them."""
    pipeline = pipeline_behind(dataset)
    if pipeline is None:
        return None
    encoder = pipeline.source.data.encoder
    if encoder.shape == form.shape and not pipeline.preprocesses():
        return encoder
    progress.say(
        "Warning: a `map` preprocesses these batches, and a classifier won't repeat that. To ship "
        "it with the model, make it the first layer of the network."
    )
    # Nobody could do by hand what an encoder has learned from a table.
    learned = not isinstance(encoder.layer, keras.layers.Identity | keras.layers.Rescaling)
    return encoder if learned and encoder.shape == form.shape else None


def held_out_loader(name: str, dataset: Any, encoder: Encoder | None) -> Loader:
    """Held-out batches under the training data's encoder, and the same in every epoch."""
    pipeline = pipeline_behind(dataset)
    if pipeline is None:
        return partial(cut_up, dataset)
    own = pipeline.source.data
    fits = encoder is None or _same(encoder, own.encoder)
    if fits and (pipeline is not dataset or pipeline.has("cache")):
        return partial(cut_up, dataset)
    if pipeline is not dataset:
        raise PUError(
            f"`{name}` is encoded unlike the training data, which only `map`, `cache` and "
            "`prefetch` leave room to change. Remove its other steps, or take it from `split`."
        )
    batches = replace(pipeline.source, data=own if fits else own.encoded_by(encoder))
    return after_steps(pipeline, batches.first_epoch)


def after_steps(pipeline: Pipeline, load: Loader) -> Loader:
    """A loader for what `load` gives, after the steps of `pipeline`."""
    if not pipeline.has("map"):  # then each worker can read its own rows alone
        return lambda cut: pipeline.applied_to(load(cut))
    return lambda cut: cut_up(pipeline.applied_to(load(None)), cut)


def cut_up(dataset: Any, cut: Cut | None) -> Any:
    return dataset if cut is None else cut(dataset)


def _same(first: Encoder, second: Encoder) -> bool:
    configs = (keras.saving.serialize_keras_object(each.layer) for each in (first, second))
    return first is second or (first.spec == second.spec and next(configs) == next(configs))


def data_in(name: str, dataset: tf.data.Dataset, encoder: Encoder | None) -> PUData:
    """The rows of PU batches: those that they were drawn from, or else those that they hold."""
    pipeline = pipeline_behind(dataset)
    if pipeline is not None and encoder is not None:
        return pipeline.source.data
    keys = set(dataset.element_spec) if isinstance(dataset.element_spec, dict) else set()
    if not keys >= {"positive", "unlabeled"} and keys != {"rows", "labeled"}:
        raise PUError(
            f"`{name}` must hold (rows, labels), or dicts of 'positive' and 'unlabeled' rows. "
            f"Received: {dataset.element_spec}"
        )
    sides, count = [], 0
    for batch in itertools.islice(dataset.as_numpy_iterator(), MOST_ROWS):
        if "rows" in batch:
            sides.append([raw.pick(batch["rows"], batch["labeled"] == b) for b in (True, False)])
        else:
            sides.append([batch["positive"], batch["unlabeled"]])
        count += raw.count(sides[-1][1])
        if count >= MOST_ROWS:
            break
    if not sides:
        raise PUError(f"`{name}` is empty.")
    data = _unencoded(PUData.from_arrays, *map(raw.join, zip(*sides, strict=True)))
    # Batches repeat a small set. As groups, its copies don't narrow the intervals.
    return replace(data, groups=np.unique(data.contents, return_inverse=True)[1])
