"""`PUData`: how users make positive and unlabeled data, split it and draw batches from it."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pu_keras.data import simulation, sources, splits
from pu_keras.data.bias import preference
from pu_keras.data.inputs.spec import Inputs
from pu_keras.data.labeled_rows import LabeledRows
from pu_keras.data.provenance import Provenance
from pu_keras.data.scenarios import CASE_CONTROL, SCENARIOS, SINGLE_SAMPLE
from pu_keras.utils.errors import PUError, check_choice, check_count, check_seed, check_share
from pu_keras.utils.files import PathLike

if TYPE_CHECKING:
    import tensorflow as tf


class PUData(LabeledRows):
    """Labeled positives (P) and unlabeled rows, in one of two scenarios.

    - `"case-control"`: the unlabeled rows are a sample of the whole population.
    - `"single-sample"`: one sample was drawn and some of its positives were labeled. The
      population is all rows, labeled ones included.

    Make one with a `from_...` method:

    >>> data = PUData.from_labels([[0.1], [0.9], [0.8], [0.2]], [0, 1, 0, 0])
    >>> data.n_positive, data.n_unlabeled, data.scenario
    (1, 3, 'single-sample')
    """

    def __new__(cls, *parts: Any, **named_parts: Any) -> Self:
        if parts and not isinstance(parts[0], Inputs):
            raise PUError(
                "Make a PUData with a `from_...` method, such as `PUData.from_labels(x, labels)` "
                f"or `PUData.from_table(path, label=...)`. Received: {type(parts[0]).__name__}"
            )
        return super().__new__(cls)

    @classmethod
    def from_arrays(
        cls, positive: Any, unlabeled: Any, *, negative: Any = None, scenario: str = CASE_CONTROL
    ) -> "PUData":
        """From arrays, dicts of arrays or `.npy` files. uint8 rows of shape (h, w, c) are images.

        `negative` holds rows that are known to be negative, if there are any.

        >>> PUData.from_arrays(np.ones((2, 3)), np.zeros((5, 3))).input_shape
        (3,)
        """
        given = {"positive": positive, "unlabeled": unlabeled, "negative": negative}
        return cls.read(sources.as_arrays(given), scenario)

    @classmethod
    def from_labels(
        cls,
        x: Any,
        labels: Any,
        *,
        positive_value: Any = None,
        negative_value: Any = None,
        scenario: str = SINGLE_SAMPLE,
        groups: Any = None,
        times: Any = None,
        ids: Any = None,
    ) -> "PUData":
        """From rows and a label for each: 1/0, 1/-1 or booleans.

        Args:
            x: An array, a dict of named arrays, or a frame.
            positive_value: The label of the positives, where labels are spelled another way.
            negative_value: The label of rows that are known to be negative, or a list of such.
            groups: A value for each row. Rows with the same one are never split up.
            times: A number or datetime64 for each row. Splits then hold out the latest rows.
            ids: A name for each row, which the outputs carry.

        >>> x = {"size": [0.5, 2.0, 1.5, 0.1], "shop": [3, 0, 1, 3]}
        >>> data = PUData.from_labels(x, [1, 0, -1, 0], negative_value=-1)
        >>> data.n_positive, data.n_unlabeled, data.n_negative
        (1, 2, 1)
        """
        inputs = sources.read(sources.as_arrays({"rows": x}), {})
        values = positive_value, negative_value
        data = cls.of(sources.with_labels(inputs, labels, *values, groups, times, ids), scenario)
        data = data.with_both_sides()
        spellings = {"positive_value": positive_value, "negative_value": negative_value}
        return replace(data, provenance=Provenance.of({}, spellings, scenario))

    @classmethod
    def from_datasets(
        cls,
        positive: "tf.data.Dataset",
        unlabeled: "tf.data.Dataset",
        *,
        negative: "tf.data.Dataset | None" = None,
        scenario: str = CASE_CONTROL,
    ) -> "PUData":
        """From finite, unbatched data sets, whose elements are tensors or dicts of tensors.

        They are read once, to disk if they are large. So a random `map` in them is drawn only
        once: augment the result of `batches` instead.
        """
        given = {"positive": positive, "unlabeled": unlabeled, "negative": negative}
        return cls.read(sources.from_datasets(given), scenario)

    @classmethod
    def from_table(
        cls,
        table: Any,
        unlabeled: Any = None,
        *,
        label: str | None = None,
        positive_value: Any = None,
        negative_value: Any = None,
        negative: Any = None,
        id: str | None = None,
        positive_ids: Any = None,
        scenario: str | None = None,
        group: str | None = None,
        time: str | None = None,
        value: str | None = None,
        **options: Any,
    ) -> "PUData":
        """From a table with a `label` column, or from a table of positives and an `unlabeled` one.

        A table is a file, or a pandas or polars frame. The scenario is by default single-sample
        for one table and case-control for two.

        Args:
            positive_value: The label of the positives, where labels are spelled another way.
            negative_value: The label of rows that are known to be negative, or a list of such.
            negative: A further table, of rows that are known to be negative.
            id: A column that names each row in every output.
            positive_ids: A list of the positives' ids, or a file of them, in place of `label`.
            group: A column whose equal values are never split up, such as a customer number.
            time: A column by which splits hold out the latest rows.
            value: A column that says what a case is worth. Suspects are ranked by chance × value.
            **options: How to read the table, as described in docs/reference/files.md.

        >>> import polars as pl
        >>> table = pl.DataFrame({"amount": [120.5, 8.0, 14.2], "fraud": [1, 0, 0]})
        >>> PUData.from_table(table, label="fraud").n_unlabeled
        2
        """
        named_like_a_column = isinstance(unlabeled, str) and not Path(unlabeled).suffix
        if named_like_a_column and not Path(unlabeled).exists():
            raise PUError(f"There is no file {unlabeled!r}. For a column, use label={unlabeled!r}.")
        given = {"rows": table} if unlabeled is None else {"positive": table}
        given |= {"unlabeled": unlabeled, "negative": negative}
        options |= {"label": label, "positive_value": positive_value, "group": group, "time": time}
        options |= {"negative_value": negative_value, "id": id, "positive_ids": positive_ids}
        options["value"] = value
        sources.check_tables(given, options)
        return cls.read(given, scenario, **options)

    @classmethod
    def from_folders(
        cls,
        positive: PathLike,
        unlabeled: PathLike,
        *,
        negative: PathLike | None = None,
        scenario: str = CASE_CONTROL,
        image_size: int | tuple[int, int] | None = None,
    ) -> "PUData":
        """From folders of files. Images are resized to `image_size`, or to their median size."""
        given = {"positive": positive, "unlabeled": unlabeled, "negative": negative}
        sources.check_folders(given)
        return cls.read(given, scenario, image_size=image_size)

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
        from pu_keras.data import tfds

        rows, truth = tfds.load(name, positive_classes, split, data_dir)
        return cls.simulate(rows, truth, seed=seed, **protocol)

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
        bias: Any = None,
        scenario: str | None = None,
        seed: int = 0,
    ) -> "PUData":
        """Hides the labels of fully labeled data, for experiments. The result doesn't keep `y`.

        Give one of:

        - `n_labeled`: that many positives are labeled. By default U is all rows (case-control).
        - `labeled_share`: that share c of the positives is labeled (by default single-sample).
        - `rho` and `prior`: the D-GAN paper's split. A share `rho` of the positives goes into U,
          with as many negatives as give it that prior. The other positives are P.

        Positives are labeled at random, unless a `bias` ranks them: `"obvious"` by a supervised
        model's score, `"column"` by a numeric column drawn at random, or a column's name, or a
        number for each row. A positive of rank r, from 0 to 1, is then labeled with the chance
        3·c·r², kept between 1% and 95%. With a `bias`, c is 0.3 unless it is given.

        >>> x = np.arange(100.0).reshape(-1, 1)
        >>> PUData.simulate(x, x[:, 0] >= 60, labeled_share=0.25).n_positive
        10
        """
        inputs = sources.read(sources.as_arrays({"rows": x}), {})
        truth = sources.truth_of(y, len(inputs.labels))
        random = np.random.default_rng(check_seed(seed))
        preferences = None if bias is None else preference(bias, inputs, truth, random)
        index, labeled, scenario = simulation.hide(
            truth, n_labeled, labeled_share, rho, prior, scenario, random, preferences
        )
        everything = cls.of(replace(inputs, labels=truth.astype(np.int8)), scenario)
        everything = everything.with_both_sides()
        return replace(everything.take(index), labels=labeled.astype(np.int8))

    @classmethod
    def read(cls, given: dict[str, Any], scenario: str | None, **options: Any) -> "PUData":
        """From sources of any kind, by their roles. Sources and options that are None are unset."""
        return cls.read_any(given, scenario, **options).with_both_sides()

    @classmethod
    def read_any(cls, given: dict[str, Any], scenario: str | None, **options: Any) -> "PUData":
        """`read`, for data that may have no labeled positive yet."""
        given, options = sources.one_a_role(sources.present(given)), sources.present(options)
        scenario = scenario or (SINGLE_SAMPLE if "rows" in given else CASE_CONTROL)
        check_choice("scenario", scenario, SCENARIOS)
        inputs = sources.read(given, options)
        if scenario == SINGLE_SAMPLE and "rows" not in given:  # all files together are the sample
            inputs = replace(inputs, extra_negatives=0)
        return replace(cls.of(inputs, scenario), provenance=Provenance.of(given, options, scenario))

    @classmethod
    def of(cls, inputs: Inputs, scenario: str) -> "PUData":
        """From what an input kind has read."""
        check_choice("scenario", scenario, SCENARIOS)
        everything = cls(
            inputs,
            np.arange(len(inputs.labels)),
            inputs.labels,
            splits.fingerprints(inputs),
            scenario,
            inputs.groups,
            inputs.times,
            left_out=inputs.left_out,
            warnings=inputs.warnings,
        )
        labels, extra = sources.settle_negatives(inputs, everything.contents)
        inside = np.arange(len(labels) - inputs.extra_negatives)
        return replace(everything.take(inside), labels=labels[inside], extra_negatives=extra)

    def with_both_sides(self) -> Self:
        """Returns the data, unless it lacks labeled positives or unlabeled rows."""
        if not self.n_positive or not self.n_unlabeled:
            raise PUError(
                "The data must hold both labeled positives and unlabeled rows. Received: "
                f"{self.n_positive} labeled and {self.n_unlabeled} unlabeled"
            )
        return self

    @property
    def input_shape(self) -> Any:
        """The shape of a row of a batch, which a network must accept. Named inputs have a dict."""
        return self.encoder.shape

    def split(self, fraction: float = 0.1, *, seed: int = 0) -> tuple["PUData", "PUData"]:
        """Returns a training part and a held-out `fraction`.

        Identical rows, and rows of one group, stay on one side. With times, the latest rows are
        held out. A table's encoding is learned from the training part and used for both.

        >>> x = np.arange(200.0).reshape(-1, 1)
        >>> train, valid = PUData.from_labels(x, x[:, 0] < 50).split(0.2)
        >>> train.n_positive, valid.n_positive
        (40, 10)
        """
        fraction, whole = check_share("fraction", fraction), self.encoded_by(None)
        held = splits.held_out(self.split_order(check_seed(seed)), self.labeled, fraction)
        train, valid = whole.take(~held), whole.take(held)
        valid = replace(valid, extra_negatives=self.extra_negatives[:0])
        return train, valid.encoded_by(train.encoder)

    def batches(
        self,
        batch_size: int = 256,
        *,
        steps: int | None = None,
        seed: int = 0,
        mixed: bool = False,
        negative: Any = None,
    ) -> Any:
        """An epoch for `fit`: dicts of "positive" and "unlabeled", with `batch_size` rows each.

        Images are scaled to [0, 1], tables are encoded, and arrays stay as they are. In
        single-sample data, "unlabeled" draws from all rows, and "labeled" marks the labeled ones.
        They are a `tf.data` data set on TensorFlow, and a Keras `PyDataset` on other back ends.

        Args:
            steps: The length of an epoch. By default it covers the larger of P and U once.
            mixed: Draw one batch from P and U together, `{"rows": ..., "labeled": ...}`, as the
                original uPU and nnPU code does. Only those two methods take it.
            negative: Adds the key "negative", for PNU and the supervised references. It is an
                array of negatives, or True for the data's own known negatives.

        >>> data = PUData.from_arrays(np.ones((2, 3)), np.zeros((5, 3)))
        >>> tuple(next(iter(data.batches(4)))["positive"].shape)
        (4, 3)
        """
        from pu_keras.data.batches import Batches

        if negative is not None:
            if mixed:
                raise PUError("`negative` can't go with `mixed`.")
            own = negative is True
            negative = self.known_negatives() if own else sources.negatives(negative, self.spec)
        size = check_count("batch_size", batch_size)
        steps = None if steps is None else check_count("steps", steps)
        return Batches(self, size, check_seed(seed), steps, mixed, negative).dataset()

    def __repr__(self) -> str:
        negatives = f"{self.n_negative} known negatives, " if self.n_negative else ""
        return (
            f"PUData({self.n_positive} labeled, {self.n_unlabeled} unlabeled, {negatives}"
            f"{self.scenario}, {self.inputs.spec.layout()})"
        )


def check_data(data: object, name: str = "data") -> PUData:
    """Returns `data` if it is a `PUData`."""
    if not isinstance(data, PUData):
        raise PUError(f"`{name}` must be a PUData. Received: {type(data).__name__}")
    return data
