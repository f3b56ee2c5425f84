"""The limits that a user sets on the automatic method, and those of the machine."""

import math
from dataclasses import dataclass
from functools import cache

from pu_keras.utils.errors import check_positive


@dataclass(frozen=True)
class Limits:
    """`train` describes the first three. A `quick` run does a fraction of the usual work."""

    time_budget: float | None = None
    max_size: float | None = None
    backbone: str | None = None
    quick: bool = False

    def __post_init__(self) -> None:
        for name in ("time_budget", "max_size"):
            if getattr(self, name) is not None:
                check_positive(name, getattr(self, name))

    @property
    def bytes(self) -> float:
        """How many bytes the model's weights may take."""
        return math.inf if self.max_size is None else self.max_size * 1e6

    def seconds(self, default: float) -> float:
        """The seconds to plan the work for. Only a `time_budget` is also held against the clock."""
        return self.time_budget or default


@cache
def cores() -> int:
    """How many cores this process may use, within its affinity and its container's quota."""
    import joblib

    return int(joblib.cpu_count())
