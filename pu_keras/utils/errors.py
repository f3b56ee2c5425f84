"""The errors that a user can cause, and the checks that raise them."""

import math
import numbers
from collections.abc import Collection
from typing import Any

SEVERAL_LABELS = (
    "For several labels at once, train a Keras model that has a logit for each with a loss from "
    "`pu.losses`, as docs/manual/keras.md shows."
)


class PUError(ValueError):
    """Input that pu-keras refuses. The message names the input, the rule and the value.

    >>> check_share("prior", 1.5)
    Traceback (most recent call last):
    pu_keras.utils.errors.PUError: `prior` must lie in (0, 1). Received: 1.5
    """


class Diverged(PUError):
    """Training ended in NaN or infinity."""


def needs_extra(what: str, extra: str, cause: ImportError) -> str:
    """The message for an optional dependency that isn't installed."""
    return (
        f"{what} needs the `{extra}` extra ({cause}). "
        f'For that, run `pip install ".[{extra}]"` in the checkout of pu-keras.'
    )


def check_share(
    name: str, value: float, *, allow_zero: bool = False, allow_one: bool = False
) -> float:
    """Returns `value` as a float if it lies between 0 and 1, or on an end that is allowed."""
    ends = [0] * allow_zero + [1] * allow_one
    if _is_number(value) and (0 < value < 1 or value in ends):
        return float(value)
    interval = f"{'[' if allow_zero else '('}0, 1{']' if allow_one else ')'}"
    raise PUError(f"`{name}` must lie in {interval}. Received: {value!r}")


def check_prior(prior: Any) -> float:
    """Returns the share of positives as a float, where there can be only one label."""
    if isinstance(values := check_priors(prior), list):
        raise PUError(f"`prior` must be one number here. Received: {values}. {SEVERAL_LABELS}")
    return values


def check_priors(prior: Any) -> float | list[float]:
    """Returns one share of positives as a float, or one for each label as a list."""
    values = prior.tolist() if hasattr(prior, "tolist") else prior
    if isinstance(values, list | tuple) and values:
        return [check_share(f"prior[{i}]", value) for i, value in enumerate(values)]
    return check_share("prior", values)


def check_rate(name: str, value: float) -> float:
    """Returns `value` as a float if it lies in [0, 1)."""
    if _is_number(value) and 0 <= value < 1:
        return float(value)
    raise PUError(f"`{name}` must lie in [0, 1). Received: {value!r}")


def check_positive(name: str, value: float, *, allow_zero: bool = False) -> float:
    """Returns `value` as a float if it is finite and above zero."""
    if _is_number(value) and math.isfinite(value) and (value > 0 or (allow_zero and value == 0)):
        return float(value)
    rule = "0 or more" if allow_zero else "above 0"
    raise PUError(f"`{name}` must be a finite number, {rule}. Received: {value!r}")


def check_count(name: str, value: int, *, minimum: int = 1) -> int:
    """Returns `value` as an int if it is a whole number of at least `minimum`."""
    if _is_number(value) and isinstance(value, numbers.Integral) and int(value) >= minimum:
        return int(value)
    raise PUError(f"`{name}` must be a whole number of at least {minimum}. Received: {value!r}")


def check_seed(seed: int) -> int:
    """Returns `seed` as an int if every random number generator in use accepts it."""
    if check_count("seed", seed, minimum=0) >= 2**32:
        raise PUError(f"`seed` must be below 2**32. Received: {seed!r}")
    return int(seed)


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Refuses a `value` that is not one of `choices`."""
    if value not in tuple(choices):
        listed = ", ".join(map(repr, choices))
        raise PUError(f"`{name}` must be one of {listed}. Received: {value!r}")


def check_version(what: object, version: object, newest: int) -> int:
    """Returns the `format_version` of a stored file if this release can read it."""
    if not isinstance(version, int) or version < 1:
        raise PUError(f"{what} must have a `format_version`, now {newest}. Received: {version!r}")
    if version > newest:
        raise PUError(
            f"{what} has format version {version}, from a newer pu-keras. This one reads versions "
            f"up to {newest}. Upgrade pu-keras."
        )
    return version


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)
