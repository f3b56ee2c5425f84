"""Lays out the chart of the positives found against the rows read. Places are in percent."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from pu_keras.search.store import records as r
from pu_keras.utils.deferred import pl

MOST_CORNERS = 400


class Chart(NamedTuple):
    """What the template draws. A vertical place counts from the top.

    Attributes:
        points: The corners of the curve, as SVG takes them.
        x_ticks, y_ticks: The number and the place of each tick.
        audits: The place and the width of each stretch that an audit read.
        all_positives: The place and the height of the range in which the curve would end if
            every row were read, if that is known and doesn't dwarf the curve.
    """

    points: str
    x_ticks: list[tuple[int, float]]
    y_ticks: list[tuple[int, float]]
    audits: list[tuple[float, float]]
    all_positives: tuple[float, float] | None


def chart_of(curve: pl.DataFrame, status: dict[str, Any], labeled: int) -> Chart:
    """For a `curve_frame` and the status. It leaves out the `labeled` positives."""
    read, found = np.arange(len(curve) + 1), np.append(0, curve["found"].to_numpy() - labeled)
    total = int(found[-1])
    low, high = (total + status["hidden"][end] for end in ("low", "high"))
    has_range = status["basis"] == "review" and low < high <= max(4 * total, 10)
    x_ticks, y_ticks = _ticks(len(curve)), _ticks(high if has_range else total)
    x, y = 100 * read / x_ticks[-1], 100 - 100 * found / y_ticks[-1]
    corners = np.unique(np.linspace(0, len(x) - 1, MOST_CORNERS).astype(int))
    in_audit = np.pad((curve["how"] == r.AUDIT).to_numpy(), 1).astype(int)
    stretches = 100 * np.flatnonzero(np.diff(in_audit)).reshape(-1, 2) / x_ticks[-1]
    top, height = 100 - 100 * high / y_ticks[-1], 100 * (high - low) / y_ticks[-1]
    return Chart(
        " ".join(f"{x[i]:.2f},{y[i]:.2f}" for i in corners),
        [(tick, 100 * tick / x_ticks[-1]) for tick in x_ticks],
        [(tick, 100 - 100 * tick / y_ticks[-1]) for tick in y_ticks],
        [(round(start, 2), round(end - start, 2)) for start, end in stretches.tolist()],
        (round(top, 2), round(height, 2)) if has_range else None,
    )


def _ticks(most: float) -> list[int]:
    """Up to six round whole numbers, from 0 to `most` or more.

    >>> _ticks(0), _ticks(7), _ticks(1234)
    ([0, 1], [0, 2, 4, 6, 8], [0, 500, 1000, 1500])
    """
    most = max(most, 1)
    unit = 10 ** max(0, math.floor(math.log10(most / 5)))
    step = next(unit * factor for factor in (1, 2, 5, 10) if 5 * unit * factor >= most)
    return [*range(0, math.ceil(most / step) * step + 1, step)]
