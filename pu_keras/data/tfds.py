"""Fully labeled data sets from TensorFlow Datasets."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from pu_keras.data.inputs.image.files import DEFAULT_SIDE, fit_image
from pu_keras.data.inputs.rows import Rows, collect
from pu_keras.utils.errors import PUError, needs_extra
from pu_keras.utils.files import PathLike


def load(
    name: str, positive_classes: Collection[int | str], split: str, data_dir: PathLike | None
) -> tuple[Rows, np.ndarray]:
    """The rows, and which are positive. Images of several sizes are resized, as folders are."""
    try:
        import tensorflow_datasets as tfds
    except ImportError as error:
        raise PUError(needs_extra("`from_tfds`", "tfds", error)) from error
    dataset, info = tfds.load(
        name, split=split, data_dir=data_dir, as_supervised=True, with_info=True
    )
    names = list(getattr(info.features[info.supervised_keys[1]], "names", ()))
    known = [*names, *range(len(names))]
    if names and any(value not in known for value in positive_classes):
        raise PUError(
            f"`positive_classes` must be among {names} or their numbers. "
            f"Received: {positive_classes!r}"
        )
    wanted = [names.index(c) if isinstance(c, str) else c for c in positive_classes]
    truth = []

    def chunks() -> Iterator[np.ndarray]:
        for x, y in _batches(dataset):
            truth.append(np.isin(y, wanted))
            yield x

    element = dataset.element_spec[0]
    rows = np.concatenate([*chunks()]) if element.dtype == "string" else collect(chunks())
    return rows, np.concatenate(truth)


def _batches(dataset: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    element = dataset.element_spec[0]
    if element.shape.is_fully_defined():
        yield from dataset.batch(256).as_numpy_iterator()
        return
    if element.dtype != "uint8" or len(element.shape) != 3:
        raise PUError(f"The data set's rows must be images, or have one shape. Received: {element}")
    shapes = np.array([x.shape for x, _ in dataset.take(1000).as_numpy_iterator()])
    median = np.median(shapes[:, :2], axis=0)
    height, width = np.maximum(1, np.rint(median * min(1, DEFAULT_SIDE / median.max())))
    shape = int(height), int(width), 3 if shapes[:, 2].max() >= 3 else 1
    for x, y in dataset.as_numpy_iterator():
        yield fit_image(x, shape)[None], np.array([y])
