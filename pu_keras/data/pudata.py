"""`PUData`: labeled positives, unlabeled rows, and what the two mean."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from pu_keras import progress
from pu_keras.data import arrays, simulation
from pu_keras.data.batches import Batches
from pu_keras.data.sample import CASE_CONTROL, SINGLE_SAMPLE, Sample
from pu_keras.errors import PUError, check_count, check_seed, check_share, needs_extra
from pu_keras.files import PathLike
from pu_keras.inputs import readers
from pu_keras.inputs.rows import collect
from pu_keras.inputs.spec import Inputs


class PUData:
    """Labeled positives (P) and unlabeled rows, in one of two scenarios.

    - `"case-control"`: the unlabeled rows are a sample of the whole population.
    - `"single-sample"`: one sample was drawn and some of its positives were labeled. The
      population is all rows, labeled ones included.

    Make one with a `from_...` method.
    """

    def __init__(self, sample: Sample):
        self._sample = sample

    @classmethod
    def from_arrays(
        cls, positive: Any, unlabeled: Any, *, scenario: str = CASE_CONTROL
    ) -> "PUData":
        """From two arrays or `.npy` files. uint8 rows of shape (h, w, c) or (h, w) are images."""
        if readers.is_table(positive):
            return cls.from_table(positive, unlabeled, scenario=scenario)
        first = arrays.as_rows("positive", positive)
        inputs = arrays.join(first, arrays.as_rows("unlabeled", unlabeled))
        return cls._first_labeled(inputs, len(first), scenario)

    @classmethod
    def from_labels(
        cls,
        x: Any,
        labels: Any,
        *,
        positive_value: Any = None,
        scenario: str = SINGLE_SAMPLE,
        groups: Any = None,
        times: Any = None,
    ) -> "PUData":
        """From rows (an array or a frame) and a label for each: 1/0, 1/-1 or booleans.

        Args:
            positive_value: The label of the positives, where labels are spelled another way.
            groups: A value for each row. Rows with the same one are never split up.
            times: A number or datetime64 for each row. Splits then hold out the latest rows.
        """
        labeled = readers.parse_labels(labels, positive_value)
        if readers.is_table(x):
            inputs = _described(readers.read_features(x))
        else:
            rows = arrays.as_rows("x", x)
            inputs = Inputs(arrays.spec_of(rows), rows)
        for name, values in (("labels", labeled), ("groups", groups), ("times", times)):
            if values is not None and np.shape(values) != (len(inputs.rows),):
                raise PUError(
                    f"`{name}` must have one entry for each of the {len(inputs.rows)} rows. "
                    f"Received shape: {np.shape(values)}"
                )
        if groups is not None:
            groups = np.unique(np.asarray(groups).astype(str), return_inverse=True)[1]
        return cls(Sample.of(inputs, labeled, scenario, groups, _as_times(times)))

    @classmethod
    def from_datasets(
        cls, positive: tf.data.Dataset, unlabeled: tf.data.Dataset, *, scenario: str = CASE_CONTROL
    ) -> "PUData":
        """From two finite, unbatched data sets. They are read once, to disk if they are large."""
        first = arrays.dataset_rows("positive", positive)
        inputs = arrays.join(first, arrays.dataset_rows("unlabeled", unlabeled))
        return cls._first_labeled(inputs, len(first), scenario)

    @classmethod
    def from_tfds(
        cls,
        name: str,
        positive_classes: Collection[int | str],
        *,
        split: str = "train",
        data_dir: PathLike | None = None,
        seed: int = 0,
        **protocol: Any,
    ) -> "PUData":
        """From a labeled TensorFlow Datasets data set, with most labels hidden.

        Args:
            positive_classes: The numbers or names of the classes that count as positive.
            **protocol: How labels are hidden: the arguments of `simulate`.
        """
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
            for x, y in dataset.batch(256).as_numpy_iterator():
                truth.append(np.isin(y, wanted))
                yield x

        rows = collect(chunks())
        return cls.simulate(rows, np.concatenate(truth), seed=seed, **protocol)

    @classmethod
    def simulate(
        cls,
        x: Any,
        y: Any,
        *,
        n_labeled: int | None = None,
        labeled_share: float | None = None,
        rho: float | None = None,
        prior: float | None = None,
        scenario: str | None = None,
        seed: int = 0,
    ) -> "PUData":
        """Hides the labels of fully labeled data, for experiments. The result doesn't keep `y`.

        Give one of:

        - `n_labeled`: that many positives are labeled. By default U is all rows (case-control).
        - `labeled_share`: that share c of the positives is labeled (by default single-sample).
        - `rho` and `prior`: the D-GAN paper's split. A share `rho` of the positives goes into U,
          with as many negatives as give it that prior. The other positives are P.
        """
        rows = arrays.as_rows("x", x)
        truth = readers.parse_labels(y, name="y")
        if len(truth) != len(rows):
            raise PUError(f"`y` must have one entry for each of the {len(rows)} rows: {len(truth)}")
        random = np.random.default_rng(check_seed(seed))
        index, labeled, scenario = simulation.hide(
            truth, n_labeled, labeled_share, rho, prior, scenario, random
        )
        everything = Sample.of(Inputs(arrays.spec_of(rows), rows), truth, scenario)
        return cls(replace(everything.take(index), labeled=labeled))

    @classmethod
    def from_table(
        cls,
        table: Any,
        unlabeled: Any = None,
        *,
        label: str | None = None,
        positive_value: Any = None,
        scenario: str | None = None,
        group: str | None = None,
        time: str | None = None,
        **options: Any,
    ) -> "PUData":
        """From a table with a `label` column, or from a table of positives and an `unlabeled` one.

        A table is a CSV, TSV, Parquet or xlsx file, or a pandas or polars frame. The scenario is
        by default single-sample for one table and case-control for two.

        Args:
            group: A column whose equal values are never split up, such as a customer number.
            time: A column by which splits hold out the latest rows.
            **options: `kinds`, `keep`, `header`, `separator`, `decimal`, `date_order`, `encoding`
                and `sheet`, as described in docs/files.md.
        """
        if (
            isinstance(unlabeled, str)
            and not Path(unlabeled).suffix
            and not Path(unlabeled).exists()
        ):
            raise PUError(f"There is no file {unlabeled!r}. For a column, use label={unlabeled!r}.")
        read = readers.read_training_table(
            table,
            unlabeled,
            label=label,
            positive_value=positive_value,
            group=group,
            time=time,
            options=readers.TableOptions.of(options),
        )
        scenario = scenario or (SINGLE_SAMPLE if unlabeled is None else CASE_CONTROL)
        return cls(Sample.of(_described(read), read.labeled, scenario, read.groups, read.times))

    @classmethod
    def from_folders(
        cls,
        positive: PathLike,
        unlabeled: PathLike,
        *,
        scenario: str = CASE_CONTROL,
        image_size: int | tuple[int, int] | None = None,
    ) -> "PUData":
        """From two folders of images, resized to `image_size` or else to their median size."""
        inputs, counts = readers.read_image_folders([positive, unlabeled], size=image_size)
        return cls._first_labeled(inputs, counts[0], scenario)

    @classmethod
    def _first_labeled(cls, inputs: Inputs, count: int, scenario: str) -> "PUData":
        position = np.arange(len(inputs.rows))
        inputs = replace(inputs, numbers=np.where(position < count, position, position - count))
        return cls(Sample.of(inputs, position < count, scenario))

    @property
    def scenario(self) -> str:
        return self._sample.scenario

    @property
    def n_positive(self) -> int:
        """How many rows are labeled."""
        return len(self._sample.positive)

    @property
    def n_unlabeled(self) -> int:
        """How many rows are not labeled."""
        return len(self._sample) - self.n_positive

    @property
    def input_shape(self) -> tuple[int, ...]:
        """The shape of one row of a batch, which a network must accept."""
        return self._sample.encoder.shape

    def split(self, fraction: float = 0.1, *, seed: int = 0) -> tuple["PUData", "PUData"]:
        """Returns a training part and a held-out `fraction`.

        Identical rows, and rows of one group, stay on one side. With times, the latest rows are
        held out. A table's encoding is learned from the training part and used for both.
        """
        sample = self._sample.encoded_by(None)
        train, valid = sample.split(check_share("fraction", fraction), check_seed(seed))
        return PUData(train), PUData(valid)

    def batches(
        self,
        batch_size: int = 256,
        *,
        steps: int | None = None,
        seed: int = 0,
        mixed: bool = False,
        negative: Any = None,
    ) -> tf.data.Dataset:
        """An epoch for `fit`: dicts of "positive" and "unlabeled", with `batch_size` rows each.

        Images are scaled to [0, 1], tables are encoded, and arrays stay as they are. In
        single-sample data, "unlabeled" draws from all rows, and "labeled" marks the labeled ones.

        Args:
            steps: The length of an epoch. By default it covers the larger of P and U once.
            mixed: Draw one batch from P and U together, `{"rows": ..., "labeled": ...}`, as the
                original uPU and nnPU code does. Only those two methods take it.
            negative: An array of true negatives, for the supervised references PN and PNGAN.
        """
        if negative is not None:
            rows = arrays.as_rows("negative", negative)
            spec = self._sample.spec
            if mixed or arrays.spec_of(rows) != spec:
                raise PUError(
                    f"`negative` must be {spec.kind} rows of shape {spec.shape}, in an array, and "
                    f"can't go with `mixed`. Received: {rows.dtype} of shape {rows.shape}"
                )
            negative = rows[np.arange(len(rows))].astype(spec.dtype).reshape(-1, *spec.shape)
        size = check_count("batch_size", batch_size)
        steps = None if steps is None else check_count("steps", steps)
        return Batches(self._sample, size, check_seed(seed), steps, mixed, negative).dataset()

    def __repr__(self) -> str:
        spec = self._sample.inputs.spec
        return (
            f"PUData({self.n_positive} labeled, {self.n_unlabeled} unlabeled, {self.scenario}, "
            f"{spec.kind} rows of shape {spec.shape})"
        )


def sample_of(data: object, name: str = "data") -> Sample:
    """The inside of `data`, for the rest of the package."""
    if not isinstance(data, PUData):
        raise PUError(f"`{name}` must be a PUData. Received: {type(data).__name__}")
    return data._sample


def _described(table: readers.TrainingTable) -> Inputs:
    """Tells how each column was read, and returns the rows."""
    width = min(30, max(len(name) for name, _ in table.summary))
    progress.say("Columns:\n" + "\n".join(f"  {n:<{width}}  {how}" for n, how in table.summary))
    return replace(table.inputs, numbers=table.source_rows - 1)


def _as_times(times: Any) -> np.ndarray | None:
    if times is None:
        return None
    times = np.asarray(times)
    if times.dtype.kind not in "iufM" or not np.isfinite(times).all():
        raise PUError(f"`times` must be numbers or datetime64, none missing. Received: {times!r}")
    return np.unique(times, return_inverse=True)[1].astype(float)
