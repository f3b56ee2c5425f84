"""The inside of a `PUData`: rows, labels and scenario, for the rest of the package."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pu_keras.data import splits
from pu_keras.errors import PUError, check_choice
from pu_keras.inputs.encoding import Encoder, Style, fit_encoder, to_raw, with_vocabularies
from pu_keras.inputs.rows import chunk_length, row_bytes
from pu_keras.inputs.spec import Inputs, InputSpec

CASE_CONTROL, SINGLE_SAMPLE = SCENARIOS = ("case-control", "single-sample")


@dataclass(frozen=True, eq=False)
class Sample:
    """Some rows of `inputs`. A *position* counts within the sample; `index` maps it to `inputs`.

    `labeled`, `contents` (fingerprints), `groups` and `times` have one entry for each position.
    """

    inputs: Inputs
    scenario: str
    index: np.ndarray
    labeled: np.ndarray
    contents: np.ndarray
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    given_encoder: Encoder | None = None

    @classmethod
    def of(
        cls,
        inputs: Inputs,
        labeled: np.ndarray,
        scenario: str,
        groups: np.ndarray | None = None,
        times: np.ndarray | None = None,
    ) -> "Sample":
        check_choice("scenario", scenario, SCENARIOS)
        if labeled.all() or not labeled.any():
            raise PUError(
                "The data must hold both labeled positives and unlabeled rows. Received: "
                f"{labeled.sum()} labeled and {(~labeled).sum()} unlabeled"
            )
        contents = splits.fingerprints(inputs.rows)
        return cls(inputs, scenario, np.arange(len(labeled)), labeled, contents, groups, times)

    def __len__(self) -> int:
        return len(self.index)

    @property
    def single_sample(self) -> bool:
        return self.scenario == SINGLE_SAMPLE

    @cached_property
    def positive(self) -> np.ndarray:
        """The positions of P."""
        return np.flatnonzero(self.labeled)

    @cached_property
    def population(self) -> np.ndarray:
        """The positions of U, the sample of the population."""
        return np.arange(len(self)) if self.single_sample else np.flatnonzero(~self.labeled)

    @cached_property
    def spec(self) -> InputSpec:
        if self.given_encoder:
            return self.given_encoder.spec
        if self.inputs.spec.kind != "table":
            return self.inputs.spec
        rows = self.inputs.rows[self.index[self.spread(200_000)]]
        return with_vocabularies(self.inputs.spec, self.inputs.levels, rows)

    @cached_property
    def encoder(self) -> Encoder:
        return self.given_encoder or self.fit_encoder(None)

    def fit_encoder(self, style: Style | None) -> Encoder:
        return fit_encoder(self.spec, self.raw(self.spread(50_000)), style)

    def encoded_by(self, encoder: Encoder | None) -> "Sample":
        """The same rows under another sample's encoder, or under their own again."""
        if encoder is not None and _layout(encoder.spec) != _layout(self.inputs.spec):
            raise PUError(
                "The data must have the form of the training data. "
                f"Expected {_layout(encoder.spec)}. Received: {_layout(self.inputs.spec)}"
            )
        return replace(self, given_encoder=encoder)

    def spread(self, most: int) -> np.ndarray:
        """At most `most` positions, and 64 MB of rows, drawn evenly and always the same."""
        most = min(most, max(64, 2**26 // row_bytes(self.inputs.rows)))
        if len(self) <= most:
            return np.arange(len(self))
        return np.sort(np.random.default_rng(0).choice(len(self), most, replace=False))

    def raw(self, positions: np.ndarray) -> np.ndarray:
        """The rows at `positions`, as a classifier's raw input."""
        rows = self.inputs.rows[self.index[positions]]
        return to_raw(self.spec, self.inputs.levels, rows).reshape(-1, *self.spec.shape)

    def chunks(self, positions: np.ndarray | None = None) -> Iterator[np.ndarray]:
        """`raw`, a few megabytes at a time."""
        positions = np.arange(len(self)) if positions is None else positions
        step = chunk_length(self.inputs.rows)
        for start in range(0, len(positions), step):
            yield self.raw(positions[start : start + step])

    def take(self, which: np.ndarray) -> "Sample":
        """The sample of the positions `which`, or of a mask over them."""
        return replace(
            self,
            index=self.index[which],
            labeled=self.labeled[which],
            contents=self.contents[which],
            groups=None if self.groups is None else self.groups[which],
            times=None if self.times is None else self.times[which],
        )

    @cached_property
    def merged(self) -> tuple["Sample", np.ndarray]:
        """The sample with each row once, and each of this sample's positions in it.

        Where every labeled row also stands in U, as when U is a whole data set, the data is really
        single-sample. Saying so keeps those rows from being trained on as unlabeled.
        """
        contents = self.contents[self.population]
        copies = splits.match(self.contents[self.positive], contents)
        distinct = len(np.unique(contents)) >= 0.9 * len(contents)  # else copies arise by chance
        if self.single_sample or copies is None or not distinct or len(copies) == len(contents):
            return self, np.arange(len(self))
        position = np.empty(len(self), int)
        position[self.population], position[self.positive] = np.arange(len(contents)), copies
        labeled = np.isin(np.arange(len(contents)), copies)
        once = replace(self.take(self.population), labeled=labeled, scenario=SINGLE_SAMPLE)
        return once, position

    def untied(self) -> "Sample":
        """The sample with its repeated rows free to be split up, if they must repeat by chance.

        Where the columns allow only few different rows, a repeat says nothing about being the same
        customer, and holding all repeats out would hide whole kinds of rows from the model.
        """
        if len(self.spec.shape) != 1 or len(np.unique(self.contents)) > len(self) / 4:
            return self
        rows = np.nan_to_num(self.raw(self.spread(20_000)), nan=np.inf)
        levels = np.array([len(np.unique(column)) for column in rows.T])
        by_chance = levels.max() <= 50 and np.log(levels).sum() <= np.log(len(self))
        return replace(self, contents=np.arange(len(self))) if by_chance else self

    def places(self, seed: int) -> np.ndarray:
        """See `splits.places`."""
        unit = splits.units(self.contents, self.groups)
        return splits.places(unit, self.labeled, self.times, seed)

    def split(self, fraction: float, seed: int) -> tuple["Sample", "Sample"]:
        """The training part and the held-out part, which takes the training part's encoder."""
        places = self.places(seed)
        # Coarse times or large groups may need more than `fraction` to hold out both kinds of rows.
        last = min(places[self.labeled].max(), places[~self.labeled].max())
        held = (places > 1 - fraction) | (places >= last)
        train, valid = self.take(~held), self.take(held)
        for name, part in (("training", train), ("held-out", valid)):
            if part.labeled.all() or not part.labeled.any():
                raise PUError(
                    f"Holding out {fraction:.0%} leaves {part.labeled.sum()} labeled and "
                    f"{(~part.labeled).sum()} unlabeled rows in the {name} part, which needs both. "
                    "Identical rows and rows of one group stay together, and a split by time "
                    "holds out the latest rows. Use more data or another fraction."
                )
        return train, valid.encoded_by(train.encoder)


def _layout(spec: InputSpec) -> str:
    columns = ", ".join(f"{column.name} ({column.kind})" for column in spec.columns)
    return f"the columns {columns}" if columns else f"{spec.kind} rows of shape {spec.shape}"
