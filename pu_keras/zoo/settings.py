"""The settings of one run. docs/reference/zoo.md describes each.

A run's id is a hash of the settings that differ from the defaults here. So a default must never
change, and a new setting's default must mean what runs did before it.
"""

import hashlib
import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import Field, ValidationError, model_validator

from pu_keras.training.plan import (
    Count,
    Gan,
    Natural,
    Network,
    Positive,
    Rate,
    Schedule,
    Section,
    Share,
)
from pu_keras.utils.errors import PUError

AUTO = "auto"

Seed = Annotated[int, Field(ge=0, lt=2**32)]
Classes = Annotated[list[int | str], Field(min_length=1)]


class Data(Section):
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w-]*$")]
    positive: Classes
    negative: Classes | None = None
    side: Count | None = None
    rows: Count | None = None


class Split(Section):
    n_labeled: Count | None = None
    labeled_share: Annotated[float, Field(gt=0, le=1)] | None = None
    rho: Share | None = None
    prior: Share | None = None
    held_out: Rate = 0.1
    bias: Literal["none", "obvious", "column", "surest"] = "none"
    verdicts: Natural = 0

    @model_validator(mode="after")
    def _one_protocol(self) -> Self:
        given = [*self.at_random, *(["bias"] if self.bias != "none" else [])]
        if self.bias == "surest":
            if given != ["labeled_share", "bias"]:
                raise ValueError("the `bias` surest goes with `labeled_share` alone")
        elif given not in (["n_labeled"], ["labeled_share"], ["rho", "prior"], ["bias"]):
            raise ValueError("give `n_labeled`, `labeled_share`, `rho` with `prior`, or a `bias`")
        return self

    @property
    def at_random(self) -> dict[str, Any]:
        """The arguments of `PUData.simulate`."""
        names = {"n_labeled", "labeled_share", "rho", "prior"}
        return self.model_dump(include=names, exclude_none=True)


class MethodSection(Section):
    name: str
    options: dict[str, bool | int | float | str] = {}
    calibrate: bool = False
    defaults: bool = False
    backbone: str | None = None
    source: str | None = None
    """For a method from a user's file, the file's checksum."""


class Tuning(Section):
    trials: Count = 1
    space: dict[str, Annotated[list[Positive], Field(min_length=2, max_length=2)]] = {}


class Settings(Section):
    data: Data
    split: Split
    method: MethodSection
    gan: Gan = Gan()
    network: Network = Network()
    schedule: Schedule = Schedule()
    tuning: Tuning = Tuning()
    precision: Literal["float32", "mixed_float16", "mixed_bfloat16"] = "float32"
    seed: Seed = 0
    limit: Count | None = None
    """For a quick try: each stage ends after two epochs of this many steps."""

    def stated(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True)

    def changed(self, values: Mapping[str, Any]) -> "Settings":
        """A copy with other values at dotted paths, such as `"schedule.epochs"`."""
        result = self.stated()
        for path, value in values.items():
            result = merged(result, nested(path, value))
        return validated(Settings, result, "The settings")

    def shortened(self) -> "Settings":
        """The settings with the epochs and steps that `limit` leaves."""
        if not self.limit:
            return self
        epochs = 2 if self.schedule.epochs else 0
        return self.changed({"gan.epochs": 1, "schedule": {"epochs": epochs, "steps": self.limit}})

    @property
    def through_train(self) -> bool:
        """Whether the run is one call of `train`, which reads no `gan`, `network` or `schedule`."""
        return self.method.name == AUTO or self.method.defaults

    @property
    def id(self) -> str:
        return digest(self.stated())


S = TypeVar("S", bound=Section)


def validated(kind: type[S], values: Any, where: str) -> S:
    """`values` as a `kind`, or an error that names the first setting at fault."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        path = ".".join(str(part) for part in fault["loc"] if "[" not in str(part))
        rule = {"extra_forbidden": "is not a setting", "missing": "is missing"}.get(fault["type"])
        message = fault["msg"].removeprefix("Value error, ")
        rule = rule or f"is wrong: {message}. Received: {str(fault['input'])[:200]}"
        raise PUError(f"{where}: `{path}` {rule}") from None


def nested(path: str, value: Any) -> dict[str, Any]:
    first, _, rest = path.partition(".")
    return {first: nested(rest, value) if rest else value}


def merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """`base` with `changes`, table by table."""
    both = [k for k in changes if isinstance(base.get(k), dict) and isinstance(changes[k], dict)]
    return base | changes | {key: merged(base[key], changes[key]) for key in both}


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
