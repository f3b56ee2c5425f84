"""A small description of the training data's columns. It holds no row and no rare value."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pu_keras.data.inputs.spec import Column
from pu_keras.data.pudata import PUData

LEVELS = (0.01, 0.05, 0.125, 0.25, 0.375, 0.5, 0.625, 0.75, 0.875, 0.95, 0.99)
MOST_ROWS, MOST_BYTES = 20_000, 2**25
ROWS_BEYOND = 5
"""At least this many rows lie at or beyond each stored quantile, so no extreme value is stored."""

MISSING, ZERO, FIRST_RANGE = 0, 1, 2
"""The bins of a number. Zeros have their own, so that a mostly zero column keeps a scale."""


@dataclass(frozen=True)
class ColumnProfile:
    """The share of rows in each bin of one column.

    A category's bins are its codes. A number's are the missing cells, the zeros, and then the
    ranges below, between and above `edges`, with an edge in the range above it.

    Attributes:
        edges: Rounded quantiles of the numbers other than zero.
        population: The shares in the population.
        positive: The shares among the labeled positives.
        unseen: For a category, the share of new rows that should have none of its known values.
    """

    edges: tuple[float, ...]
    population: tuple[float, ...]
    positive: tuple[float, ...]
    unseen: float = 0.0

    @classmethod
    def of(cls, column: Column, population: np.ndarray, positive: np.ndarray) -> "ColumnProfile":
        edges = () if column.kind == "category" else _edges(population)
        shares = [
            tuple((bin_counts(column, edges, values) / len(values)).round(4).tolist())
            for values in (population, positive)
        ]
        unseen = _unseen_share(population) if column.kind == "category" else 0.0
        return cls(edges, shares[0], shares[1], unseen)

    def typical(self, column: Column, levels: np.ndarray) -> np.ndarray:
        """The values at those `levels` of the column's distribution, as far as the bins tell."""
        if column.kind == "category":
            values = np.arange(len(self.population), dtype=float)
        else:
            edges = np.array(self.edges or [0.0])
            ranges = [edges[0], *(edges[:-1] + edges[1:]) / 2, edges[-1]]
            whole = (edges == edges.round()).all()  # a count or a code has nothing in between
            values = np.array([np.nan, 0, *(np.floor(ranges) if whole else ranges)])
        order = np.argsort(values[: len(self.population)])
        cumulative = np.cumsum(np.array(self.population)[order])
        return values[order[np.searchsorted(cumulative, levels * cumulative[-1])]]


@dataclass(frozen=True)
class Profile:
    """The profile of each column, and the number of independent `rows` that it was made from."""

    rows: int
    columns: dict[str, ColumnProfile]

    @classmethod
    def of(
        cls,
        columns: Sequence[Column],
        population: np.ndarray,
        positive: np.ndarray,
        independent_rows: int | None = None,
    ) -> "Profile":
        """From some rows of the population and of the labeled positives."""
        sides = zip(columns, population.T, positive.T, strict=True)
        rows = independent_rows or len(population)
        return cls(rows, {side[0].name: ColumnProfile.of(*side) for side in sides})

    @classmethod
    def of_data(cls, data: PUData) -> "Profile":
        """From a sample of the training data."""
        random = np.random.default_rng(0)
        most = int(np.clip(MOST_BYTES // data.inputs.row_bytes, 256, MOST_ROWS))
        some = [np.sort(random.permutation(s)[:most]) for s in (data.population, data.positive)]
        (columns, population), (_, positive) = (data.spec.measures(data.raw(s)) for s in some)
        independent = None if data.groups is None else len(np.unique(data.groups[some[0]]))
        return cls.of(columns, population, positive, independent)

    def references(self, columns: Sequence[Column], count: int) -> np.ndarray:
        """Made-up rows that cover each column's distribution evenly (a Latin hypercube)."""
        random = np.random.default_rng(0)
        levels = (np.arange(count) + 0.5) / count
        values = [self.columns[c.name].typical(c, random.permutation(levels)) for c in columns]
        return np.array(values, np.float32).reshape(-1, count).T

    def to_json(self) -> dict[str, Any]:
        return {"rows": self.rows, "columns": {name: vars(c) for name, c in self.columns.items()}}

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> "Profile":
        columns = {
            name: ColumnProfile(
                tuple(c["edges"]), tuple(c["population"]), tuple(c["positive"]), c["unseen"]
            )
            for name, c in value["columns"].items()
        }
        return cls(value["rows"], columns)


def bin_counts(column: Column, edges: Sequence[float], values: np.ndarray) -> np.ndarray:
    """How many of `values` lie in each bin. See `ColumnProfile`."""
    if column.kind == "category":
        return np.bincount(values.astype(int), minlength=len(column.vocabulary) + 1)
    # Raw input is float32, in which an edge must still equal the values that it stands for.
    limits = np.array(edges, np.float32)
    bins = FIRST_RANGE + np.searchsorted(limits, values.astype(np.float32), "right")
    bins[values == 0] = ZERO
    bins[np.isnan(values)] = MISSING
    return np.bincount(bins, minlength=FIRST_RANGE + len(edges) + 1)


def _edges(values: np.ndarray) -> tuple[float, ...]:
    values = values[~np.isnan(values) & (values != 0)].astype(np.float64)
    if len(values) < 2 * ROWS_BEYOND:
        return ()
    margin = ROWS_BEYOND / len(values)
    edges = np.unique(np.quantile(values, np.clip(LEVELS, margin, 1 - margin), method="nearest"))
    # A quantile is one row's value. Rounding hides it, unless many rows share it anyway.
    gaps = np.diff(edges, prepend=-np.inf, append=np.inf)
    room = np.minimum(np.minimum(gaps[:-1], gaps[1:]), np.abs(edges))
    digits = -np.floor(np.log10(room / 2)).astype(int)
    rounded = {
        float(str(np.float32(edge))) if (values == edge).sum() >= ROWS_BEYOND else round(edge, n)
        for edge, n in zip(edges.tolist(), digits.tolist(), strict=True)
    }
    return tuple(sorted(rounded))


def _unseen_share(codes: np.ndarray) -> float:
    """The rows whose value is unknown, or would be without that row (after Good and Turing)."""
    counts = np.bincount(codes.astype(int))
    barely_known = counts[1:][counts[1:] <= ROWS_BEYOND]
    return round(float(counts[0] + barely_known.sum()) / len(codes), 4)
