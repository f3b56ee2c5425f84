"""`PUData`: labeled positives, unlabeled rows, perhaps known negatives, and what they mean."""

import hashlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pu_keras.data import near_duplicates, simulation, sources, splits
from pu_keras.data.bias import preference
from pu_keras.data.inputs.kind import NEGATIVE, POSITIVE, UNKNOWN
from pu_keras.data.inputs.raw import Raw
from pu_keras.data.inputs.rows import CHUNK_BYTES
from pu_keras.data.inputs.spec import Inputs, InputSpec
from pu_keras.data.provenance import Provenance
from pu_keras.data.scenarios import CASE_CONTROL, SCENARIOS, SINGLE_SAMPLE
from pu_keras.utils.errors import PUError, check_choice, check_count, check_seed, check_share
from pu_keras.utils.files import PathLike

if TYPE_CHECKING:
    import tensorflow as tf

    from pu_keras.data.inputs.encoding import Encoder


@dataclass(frozen=True, eq=False, repr=False)
class PUData:
    """Labeled positives (P) and unlabeled rows, in one of two scenarios.

    - `"case-control"`: the unlabeled rows are a sample of the whole population.
    - `"single-sample"`: one sample was drawn and some of its positives were labeled. The
      population is all rows, labeled ones included.

    Make one with a `from_...` method:

    >>> data = PUData.from_labels([[0.1], [0.9], [0.8], [0.2]], [0, 1, 0, 0])
    >>> data.n_positive, data.n_unlabeled, data.scenario
    (1, 3, 'single-sample')

    A *position* counts the rows of this data, and `index` maps it to a row of `inputs`, which a
    split shares with the data that it came from.

    Attributes:
        labels: For each position, 1 if it is a labeled positive, -1 if it is known to be negative,
            and 0 if nothing is known. A known negative is still part of the population.
        contents: For each position, a fingerprint that identical rows share.
        groups: For each position, a number. Rows with the same one are never split up.
        times: For each position, a number by which splits hold out the latest rows.
        extra_negatives: The rows of `inputs` that are known negatives from outside the population.
            They have no position.
        given_encoder: The encoder of the training part, if this is the held-out part of a split.
        provenance: The files that the rows came from, and the options that they were read with.
        left_out: The reason for each column that isn't a feature, by its name.
        warnings: What the reader found that may make the result wrong.
        private: Whether the model is for a private folder. See `InputSpec.fitted`.
    """

    inputs: Inputs
    index: np.ndarray
    labels: np.ndarray
    contents: np.ndarray
    scenario: str = SINGLE_SAMPLE
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    extra_negatives: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    given_encoder: "Encoder | None" = None
    provenance: Provenance = field(default_factory=Provenance)
    left_out: dict[str, str] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    private: bool = False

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

    def __len__(self) -> int:
        return len(self.index)

    @property
    def n_positive(self) -> int:
        """How many rows are labeled positives."""
        return len(self.positive)

    @property
    def n_unlabeled(self) -> int:
        """How many rows have no label."""
        return int(np.count_nonzero(self.labels == UNKNOWN))

    @property
    def n_negative(self) -> int:
        """How many rows are known to be negative."""
        return len(self.negative_index)

    @property
    def single_sample(self) -> bool:
        return self.scenario == SINGLE_SAMPLE

    @cached_property
    def labeled(self) -> np.ndarray:
        """Which positions are labeled positives."""
        return self.labels == POSITIVE

    @cached_property
    def positive(self) -> np.ndarray:
        """The positions of P."""
        return np.flatnonzero(self.labeled)

    @cached_property
    def population(self) -> np.ndarray:
        """The positions of U, the sample of the population."""
        return np.arange(len(self)) if self.single_sample else np.flatnonzero(~self.labeled)

    @property
    def negative_index(self) -> np.ndarray:
        """The rows of `inputs` that are known to be negative."""
        return np.concatenate([self.index[self.labels == NEGATIVE], self.extra_negatives])

    def known_negatives(self) -> Raw:
        """The known negatives, as raw rows."""
        if not self.n_negative:
            raise PUError(
                "The data has no known negatives. Name them with --negative-value or --negative "
                "(`negative_value` or `negative` in Python)."
            )
        return self.spec.raw(self.inputs, self.negative_index)

    @property
    def row_numbers(self) -> np.ndarray:
        """Each position's place in the array or file that it came from, counted from 0."""
        return self.index if self.inputs.numbers is None else self.inputs.numbers[self.index]

    @property
    def ids(self) -> np.ndarray | None:
        """Each position's name, as text, if the rows have names."""
        name = self.inputs.id_name
        return None if name is None else self.inputs.kept[name][self.index]

    @cached_property
    def values(self) -> np.ndarray | None:
        """What each position is worth if it is positive, if a column says so."""
        return self._worth(as_given=False)

    @cached_property
    def given_values(self) -> np.ndarray | None:
        """The same as the column has it, with NaN for an empty cell."""
        return self._worth(as_given=True)

    def _worth(self, as_given: bool) -> np.ndarray | None:
        if self.spec.worth(self.raw(np.arange(1))) is None:
            return None
        return np.concatenate([np.asarray(self.spec.worth(c, as_given)) for c in self.chunks()])

    @cached_property
    def spec(self) -> InputSpec:
        """What the raw rows look like, with the vocabularies of the training rows."""
        if self.given_encoder:
            return self.given_encoder.spec
        some = self.some_positions(200_000)
        groups = None if self.groups is None else self.groups[some]
        return self.inputs.spec.fitted(self.inputs, self.index[some], groups, self.private)

    @cached_property
    def encoder(self) -> "Encoder":
        """What turns raw rows into those of a batch."""
        return self.given_encoder or self.fit_encoder(standardized=False)

    def fit_encoder(self, standardized: bool) -> "Encoder":
        """Learns an encoder from these rows. See `InputSpec.encoder`."""
        return self.spec.encoder(self.raw(self.some_positions(50_000)), standardized)

    def encoded_by(self, encoder: "Encoder | None") -> Self:
        """The same rows under another data's encoder, or under their own again."""
        if encoder is not None:
            self.check_fits(encoder.spec)
        return self if encoder is self.given_encoder else replace(self, given_encoder=encoder)

    def check_fits(self, spec: InputSpec) -> None:
        if spec.layout() != self.inputs.spec.layout():
            raise PUError(
                "The data must have the form of the training data. "
                f"Expected {spec.layout()}. Received: {self.inputs.spec.layout()}"
            )

    def some_positions(self, most: int) -> np.ndarray:
        """At most `most` positions, and 64 MB of rows, drawn at random but always the same."""
        most = min(most, max(64, 2**26 // self.inputs.row_bytes))
        if len(self) <= most:
            return np.arange(len(self))
        return np.sort(np.random.default_rng(0).choice(len(self), most, replace=False))

    def raw(self, positions: np.ndarray) -> Raw:
        """The rows at `positions`, as a classifier's raw input."""
        return self.spec.raw(self.inputs, self.index[positions])

    def chunks(
        self, positions: np.ndarray | None = None, spec: InputSpec | None = None
    ) -> Iterator[Raw]:
        """Yields the raw rows at `positions`, or all, in parts. `spec` may be another model's."""
        positions = np.arange(len(self)) if positions is None else positions
        step = max(1, min(2**14, CHUNK_BYTES // self.inputs.row_bytes))
        for start in range(0, len(positions), step):
            yield (spec or self.spec).raw(self.inputs, self.index[positions[start : start + step]])

    def take(self, which: np.ndarray) -> Self:
        """The data of the positions `which`, or of a mask over them."""
        return replace(
            self,
            index=self.index[which],
            labels=self.labels[which],
            contents=self.contents[which],
            groups=None if self.groups is None else self.groups[which],
            times=None if self.times is None else self.times[which],
        )

    @cached_property
    def digest(self) -> str:
        """A checksum of the rows, in their order."""
        return hashlib.sha256(self.contents.tobytes()).hexdigest()

    def with_extra_negatives(self) -> Self:
        """The data with the negatives from outside the population as further rows, to train on."""
        extra = self.extra_negatives
        if not len(extra):
            return self

        def continued(values: np.ndarray | None, more: np.ndarray) -> np.ndarray | None:
            return None if values is None else np.concatenate([values, more])

        random = np.random.default_rng(0)
        return replace(
            self,
            index=np.concatenate([self.index, extra]),
            labels=np.concatenate([self.labels, np.full(len(extra), NEGATIVE, np.int8)]),
            contents=np.concatenate([self.contents, splits.fingerprints(self.inputs, extra)]),
            groups=continued(self.groups, -1 - np.arange(len(extra))),
            times=None
            if self.times is None
            else continued(self.times, random.choice(self.times, len(extra))),
            extra_negatives=extra[:0],
        )

    def positions_of(self, part: Self) -> np.ndarray:
        """The position here of each row of `part`, which was taken or split from this data."""
        own, wanted = (2 * each.index + each.labeled for each in (self, part))
        order = np.argsort(own)
        return order[np.searchsorted(own[order], wanted)]

    def without_copies(self) -> Self:
        """The data with each row once, if every labeled row also stands among the unlabeled ones.

        That happens when U is a whole data set, and the data is then really single-sample. The
        copies in U get the label, which keeps them from being trained on as unlabeled.
        """
        as_it_is = self.single_sample or not self.n_positive
        copies = None if as_it_is else splits.copies_in_u(self.contents, self.labeled)
        if copies is None:
            return self
        once = self.take(self.population)
        labels = once.labels.copy()
        labels[copies] = POSITIVE
        return replace(once, labels=labels, scenario=SINGLE_SAMPLE)

    def with_chance_repeats_apart(self) -> Self:
        """The data with its repeated rows free to be split up, if they must repeat by chance.

        Where the columns allow only few different rows, a repeat says nothing about being the same
        customer, and holding all repeats out would hide whole kinds of rows from the model.
        """
        if len(np.unique(self.contents)) > len(self) / 4:
            return self
        columns, values = self.spec.features(self.raw(self.some_positions(20_000)))
        if not columns or not splits.repeat_by_chance(values, len(self)):
            return self
        return replace(self, contents=np.arange(len(self)))

    @cached_property
    def units(self) -> np.ndarray:
        """For each position, a number that it shares with the rows that it must stay with."""
        return near_duplicates.widened(
            splits.units(self.contents, self.groups), self.inputs, self.index
        )

    def split_order(self, seed: int) -> np.ndarray:
        """For each position, a number in (0, 1) by which to cut splits. See `splits.order`."""
        return splits.order(self.units, self.labeled, self.times, seed)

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
