"""The answers of a back end that trains on one device: there is no strategy, and one replica."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeAlias

Strategy: TypeAlias = Any

__all__ = ["Strategy", "check_scope", "current_strategy", "gathered", "reader", "scope"]


def current_strategy() -> None:
    return None


def scope(strategy: None) -> AbstractContextManager[None]:
    return nullcontext()


def check_scope(strategy: None, variables: Sequence[Any]) -> None:
    """Every variable is in scope."""


def gathered(values: Any) -> Any:
    return values


def reader(variable: Any) -> Callable[[], Any]:
    return variable.numpy
