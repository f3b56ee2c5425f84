"""From whatever `fit`, `evaluate` and `to_classifier` are given, to batches or a `PUData`."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import keras
import numpy as np

from pu_keras.backends import ON_TENSORFLOW, backend
from pu_keras.backends.steps import as_array
from pu_keras.data.drawn import Batch, Drawn, drawn_behind
from pu_keras.data.inputs import raw
from pu_keras.data.inputs.datasets import is_dataset
from pu_keras.data.inputs.encoding import Encoder, chained, rescaled
from pu_keras.data.pudata import PUData
from pu_keras.data.tables.sources import is_table
from pu_keras.estimates.scores import HeldOut
from pu_keras.methods.rows import RowForm
from pu_keras.utils import progress
from pu_keras.utils.deferred import tf
from pu_keras.utils.errors import PUError, check_share

BATCH_SIZE = 32
"""Keras's default."""
MOST_ROWS = 20_000
"""How many rows of U are read from batches, which may have no end, to estimate something."""


def keywords(
    function: Any, x: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[str, Any]:
    """The arguments after `x` of Keras's `fit` or `evaluate`, by their names."""
    given = inspect.signature(function).bind(None, x, *args, **kwargs).arguments
    for name in ("class_weight", "sample_weight"):
        if given.get(name) is not None:
            raise PUError(
                f"`{name}` can't be used: a PU objective weighs the classes by the prior, and "
                "needs U to be a plain sample of the population."
            )
    options = {name: value for name, value in given.items() if name not in ("self", "x")}
    return dict(options.pop("kwargs", {})) | options


def for_fit(
    x: Any, options: dict[str, Any], seed: int, streams: Sequence[tuple[str, ...]]
) -> tuple[Any, Any, int | None]:
    """The training batches, any validation data and its batch size. It uses up their `options`."""
    data = _as_data("x", x, options.pop("y", None))
    size, fraction = options.pop("batch_size", None), options.pop("validation_split", 0.0)
    valid = options.pop("validation_data", None)
    valid_size = options.pop("validation_batch_size", None) or size
    if data is None:
        if size is not None or fraction:
            name = "validation_split" if size is None else "batch_size"
            raise PUError(f"`{name}` is for rows, and these are batches already. Remove it.")
        return x, valid, valid_size
    if not options.get("shuffle", True):
        raise PUError("`shuffle` can't be off: each step draws its labeled rows at random.")
    if fraction and valid is None:
        part, valid = data.split(check_share("validation_split", fraction), seed=seed)
        data = part.encoded_by(data.given_encoder)
    negative = True if "negative" in streams[0] else None
    return data.batches(_batch_size(x, size), seed=seed, negative=negative), valid, valid_size


def resumable(batches: Any, step: keras.Variable, steps: int | None) -> tuple[Any, Any, int | None]:
    """The batches from the model's `step` on where that is possible, one epoch, and its steps."""
    if not isinstance(batches, Drawn) or batches.has("cache"):
        return batches, batches if steps is None else batches.take(steps), steps
    stream = batches.changed(start=backend.reader(step))
    return stream, batches.changed(reshuffled=False), steps or len(batches.source)


def held_out(
    name: str, x: Any, labels: Any, size: int | None, seed: int, encoder: Encoder | None
) -> Any:
    """Batches under the training data's encoder, and the same in every epoch."""
    data = _as_data(name, x, labels)
    batches = x if data is None else data.batches(size or 256, seed=seed)
    pipeline = drawn_behind(batches)
    if pipeline is None:
        return batches
    data = pipeline.source.data
    if encoder is not None and not _same(encoder, data.encoder):
        data = data.encoded_by(encoder)
    elif pipeline is not batches or pipeline.has("cache"):
        return batches
    if pipeline is not batches:
        raise PUError(
            f"`{name}` is encoded unlike the training data, which only `map`, `cache` and "
            "`prefetch` leave room to change. Remove its other steps, or take it from `split`."
        )
    return pipeline.changed(data=data, reshuffled=False)


def for_calibration(valid: Any, labels: Any, encoder: Encoder | None, form: RowForm) -> PUData:
    """The held-out rows of `to_classifier`, with the encoder that the classifier gets."""
    if valid is None:
        raise PUError(
            "`to_classifier` needs held-out data, for its estimates and any calibration. Pass it "
            "as `valid`."
        )
    data = _as_data("valid", valid, labels)
    data = _data_in(valid, encoder) if data is None else data
    data = data.encoded_by(encoder or data.encoder)
    if data.encoder.shape != form.shape:
        raise PUError(f"`valid` must have {form}. Received: {data.encoder.shape}")
    return data


def form_of(name: str, batches: Any, method: str, streams: Iterable[tuple[str, ...]]) -> RowForm:
    """The one form that the rows of the batches have, whose keys must be one of the `streams`."""
    element = batches.element_spec
    keys = set(element) - {"labeled"} if isinstance(element, dict) else set()
    if keys not in [set(stream) - {"labeled"} for stream in streams]:
        wanted = " or ".join(str(list(stream)) for stream in streams)
        raise PUError(
            f"`{name}` must be `PUData.batches(...)`, or a tf.data.Dataset of dicts with the "
            f"keys {wanted}, for {method}. Received: {element}"
        )
    tensors = [tensor for key in keys for tensor in raw.named(element[key]).values()]
    if all(map(_has_fixed_rows, tensors)):
        form, *others = (RowForm.of(element[key]) for key in keys)
        floats = all(
            keras.backend.standardize_dtype(tensor.dtype) == "float32" for tensor in tensors
        )
        if (isinstance(form.shape, dict) or floats) and all(other == form for other in others):
            return form
    raise PUError(
        f"`{name}` must hold float32 rows of one fixed shape, or dicts of named tensors of fixed "
        f"shapes. Received: {element}"
    )


def _has_fixed_rows(tensor: Any) -> bool:
    if isinstance(tensor, keras.KerasTensor):
        return None not in tensor.shape[1:]
    return isinstance(tensor, tf.TensorSpec) and tensor.shape[1:].is_fully_defined()


def encoder_of(batches: Any, form: RowForm, before: Encoder | None) -> Encoder | None:
    """The encoder behind training batches. It is None if a `map` has changed their form."""
    pipeline = drawn_behind(batches)
    if pipeline is None:
        return before
    if pipeline.has("map"):
        progress.say(
            "A classifier won't repeat the `map` of these batches. That is right for augmentation. "
            "Preprocessing belongs in the first layers of the network."
        )
    encoder = pipeline.source.data.encoder
    return encoder if encoder.shape == form.shape else None


def scores_of(batches: Iterable[Batch], score: Callable[[raw.Raw], Any]) -> HeldOut:
    """The scores of P and of U in one pass over the batches, or in their first `MOST_ROWS`."""
    limits: dict[str, int | None] = {"positive": None, "unlabeled": None}
    if (pipeline := drawn_behind(batches)) is not None:
        # Batches repeat a small set. Counting its rows again would overstate what is known.
        data = pipeline.source.data
        limits = {"positive": len(data.positive), "unlabeled": len(data.population)}
    found: dict[str, list[float]] = {side: [] for side in limits}
    for batch in each_batch(batches):
        for side, limit in limits.items():
            if limit is None or len(found[side]) < limit:
                found[side].extend(as_array(score(batch[side])))
        if len(found["unlabeled"]) >= MOST_ROWS:
            break
    positive, unlabeled = (np.array(found[side][:limit]) for side, limit in limits.items())
    return HeldOut(positive, unlabeled)


def each_batch(batches: Any) -> Iterable[Batch]:
    """The batches in a form that the back end takes."""
    foreign = is_dataset(batches) and not ON_TENSORFLOW
    return batches.as_numpy_iterator() if foreign else batches


def with_object_strings(x: Any) -> Any:
    """A dict's arrays of strings as arrays of objects, which are the only ones that Keras takes."""
    if not isinstance(x, dict):
        return x
    return raw.each(lambda a: np.asarray(a, object) if np.asarray(a).dtype.kind in "US" else a, x)


def _as_data(name: str, x: Any, labels: Any) -> PUData | None:
    """`x` as a `PUData`, or None if it is a data set of PU batches already.

    The network gets arrays as they are, so that `predict` takes the same arrays as `fit`.
    """
    if isinstance(x, tuple | list) and labels is None and name != "x":
        if len(x) != 2:
            raise PUError(f"`{name}` must be (rows, labels), without weights. Received: {len(x)}")
        x, labels = x
    if isinstance(x, PUData | Drawn) or is_dataset(x):
        if labels is not None:
            raise PUError(f"`{name}` carries its own labels. Remove the second argument.")
        if isinstance(x, PUData):
            return x
        if not isinstance(x.element_spec, tuple) or len(x.element_spec) != 2:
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


def _batch_size(x: Any, given: int | None) -> int:
    """The size that is given, or else that of a batched data set of rows and labels."""
    if not is_dataset(x) or not x.element_spec[1].shape.rank:
        return BATCH_SIZE if given is None else given
    if given is not None:
        raise PUError("The batches carry their own size. Remove `batch_size`.")
    return len(next(iter(x))[1])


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


def _same(first: Encoder, second: Encoder) -> bool:
    configs = (keras.saving.serialize_keras_object(each.layer) for each in (first, second))
    return first is second or (first.spec == second.spec and next(configs) == next(configs))


def _data_in(dataset: Any, encoder: Encoder | None) -> PUData:
    """The rows of PU batches: those that they were drawn from, or else those that they hold."""
    pipeline = drawn_behind(dataset)
    if pipeline is not None and encoder is not None:
        if not _changes_rows(pipeline):
            return pipeline.source.data
        if not isinstance(encoder.layer, keras.layers.Identity):
            raise PUError(
                "A `map` changes the held-out batches, and a classifier can't repeat it. If it "
                "preprocesses, make it the first layer of the network, and train again. If it "
                "augments, pass `to_classifier` the held-out data without it."
            )
    keys = set(dataset.element_spec) if isinstance(dataset.element_spec, dict) else set()
    if not keys >= {"positive", "unlabeled"} and keys != {"rows", "labeled"}:
        raise PUError(
            "`valid` must hold (rows, labels), or dicts of 'positive' and 'unlabeled' rows. "
            f"Received: {dataset.element_spec}"
        )
    sides, count = [], 0
    for batch in map(as_array, itertools.islice(each_batch(dataset), MOST_ROWS)):
        if "rows" in batch:
            sides.append([raw.pick(batch["rows"], batch["labeled"] == b) for b in (True, False)])
        else:
            sides.append([batch["positive"], batch["unlabeled"]])
        count += raw.count(sides[-1][1])
        if count >= MOST_ROWS:
            break
    if not sides:
        raise PUError("`valid` is empty.")
    data = _unencoded(PUData.from_arrays, *map(raw.join, zip(*sides, strict=True)))
    # Batches repeat a small set. As groups, its copies don't narrow the intervals.
    return replace(data, groups=np.unique(data.contents, return_inverse=True)[1])


def _changes_rows(pipeline: Drawn) -> bool:
    """Whether a `map` changes the first batch."""
    if not pipeline.has("map"):
        return False
    mapped = pipeline.changed(reshuffled=False)
    first, second = (tf.nest.flatten(next(iter(b))) for b in (mapped, mapped.source.dataset()))
    return len(first) != len(second) or not all(map(np.array_equal, first, second))
