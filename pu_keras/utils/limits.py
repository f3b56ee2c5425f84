"""The limits that a user sets on the automatic method, and those of the machine."""

import hashlib
import math
import os
import re
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

from pu_keras.utils.errors import PUError, check_positive


class GivenModel(str):
    """A Keras model that was given as a backbone, and as text its name and its weights' hash.

    The text tells an interrupted run whether it is repeated with the same backbone.
    """

    model: Any

    @classmethod
    def of(cls, model: Any) -> Self:
        if not hasattr(model, "get_weights"):
            raise PUError(
                "`backbone` must be a name, a path or a Keras model, such as "
                "`classifier.network`. "
                f"Received: {type(model).__name__}"
            )
        digest = hashlib.sha256()
        for weight in model.get_weights():
            digest.update(weight.tobytes())
        return cls.named(f"{model.name} (weights {digest.hexdigest()[:12]})", model)

    @classmethod
    def named(cls, text: str, model: Any) -> Self:
        given = cls(text)
        given.model = model
        return given

    @staticmethod
    def is_text(backbone: str) -> bool:
        """Whether `backbone` is the text that `of` gives a model."""
        return re.fullmatch(r".* \(weights [0-9a-f]{12}\)", backbone) is not None

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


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
        given: Any = self.backbone
        if not isinstance(given, str | None):
            text = os.fspath(given) if isinstance(given, os.PathLike) else GivenModel.of(given)
            object.__setattr__(self, "backbone", text)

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
