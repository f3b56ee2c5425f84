"""`LabeledRows`: the rows of a `PUData` by position, with their labels and their encoder."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from pu_keras.data import near_duplicates, splits
from pu_keras.data.inputs.kind import NEGATIVE, POSITIVE, UNKNOWN
from pu_keras.data.inputs.raw import Raw
from pu_keras.data.inputs.rows import CHUNK_BYTES
from pu_keras.data.inputs.spec import Inputs, InputSpec
from pu_keras.data.provenance import Provenance
from pu_keras.data.scenarios import SINGLE_SAMPLE
from pu_keras.utils.errors import PUError

if TYPE_CHECKING:
    from pu_keras.data.inputs.encoding import Encoder


@dataclass(frozen=True, eq=False, repr=False)
class LabeledRows:
    """A selection of rows that have been read, each with its label. `PUData` is its one subclass.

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
        """Whether the labeled rows are part of the sample of the population."""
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
        """Refuses rows of another form than `spec` describes."""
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
