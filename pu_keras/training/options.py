"""The arguments of `train` that decide how it trains. Checking them loads no TensorFlow."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from pu_keras.data.inputs.kind import is_path
from pu_keras.methods.registry import pu_methods
from pu_keras.training.choice import MethodChoice
from pu_keras.utils.errors import PUError, check_choice, check_prior, check_seed
from pu_keras.utils.limits import GivenModel, Limits

_FOR_AUTO = ("time_budget", "max_size", "backbone")
_FOR_NAMED = ("network", "epochs", "batch_size", "learning_rate", "options")


@dataclass(frozen=True)
class TrainingOptions:
    """See `pu_keras.train`. An option that the method wouldn't read is refused."""

    method: str | type = "auto"
    prior: float | None = None
    seed: int = 0
    precision: str | None = None
    time_budget: float | None = None
    max_size: float | None = None
    backbone: Any = None
    network: str | Callable[[Any], Any] | None = None
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    options: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).copy().items():
            if isinstance(value, np.generic):  # which JSON can't hold
                object.__setattr__(self, name, value.item())
        check_seed(self.seed)
        if self.prior is not None:
            check_prior(self.prior)
        if not isinstance(self.method, type):
            check_choice("method", self.method, ["auto", *pu_methods()])
        for name in self._given(_FOR_NAMED if self.method == "auto" else _FOR_AUTO):
            raise PUError(
                f"`{name}` has no effect with the method {self.method!r}. Leave it out, or change "
                "that."
            )
        self.limits() if self.method == "auto" else self.choice()

    def limits(self) -> Limits:
        """The options of the automatic method."""
        return Limits(**self._given(_FOR_AUTO))

    def choice(self) -> MethodChoice:
        """The options of a named method."""
        return MethodChoice(self.method, seed=self.seed, **self._given(_FOR_NAMED))

    def to_json(self) -> dict[str, Any] | None:
        """The options as a folder keeps them, or None if one is a function or the like."""
        with suppress(TypeError, ValueError):
            given = self._given(tuple(each.name for each in fields(self)))
            if is_path(backbone := given.get("backbone", ())) and Path(backbone).exists():
                given["backbone"] = str(Path(backbone).absolute())
            elif hasattr(backbone, "weights"):  # the classifier will hold it
                from pu_keras.networks.copying import has_own_classes

                if not has_own_classes(backbone):
                    given["backbone"] = GivenModel.of(backbone)
            return dict(json.loads(json.dumps(given, allow_nan=False)))
        return None

    def _given(self, names: tuple[str, ...]) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in names}
        return {name: value for name, value in values.items() if value is not None and value != {}}
