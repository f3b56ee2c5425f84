"""A scorer as a list of steps on NumPy arrays."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import erf, expit

from pu_keras.data.inputs.raw import Raw
from pu_keras.data.inputs.text.documents import joined
from pu_keras.export.light.ngrams import ngrams
from pu_keras.export.light.rules import rules
from pu_keras.utils import archive
from pu_keras.utils.errors import needs_extra
from pu_keras.utils.hub import BackboneUnavailable

ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "linear": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "silu": lambda x: x * (0.5 + 0.5 * np.tanh(x / 2)),
    "gelu": lambda x: x * (0.5 + 0.5 * erf(x / np.float32(2**0.5))),
    "tanh": np.tanh,
    "sigmoid": expit,
}


class Step(NamedTuple):
    """One of the `OPERATIONS`, or "sentences" for a sentence encoder.

    Its `inputs` count the earlier results, and 0 is the raw rows.
    """

    operation: str
    inputs: list[int]
    arguments: dict[str, Any]


class Program:
    """The last step gives the scores."""

    def __init__(self, steps: list[Step]):
        self.steps, self._functions = steps, [*map(_function, steps)]

    def __call__(self, rows: Raw) -> np.ndarray:
        results = [rows]
        with np.errstate(all="ignore"):
            for step, function in zip(self.steps, self._functions, strict=True):
                results.append(function(*(results[i] for i in step.inputs)))
        return results[-1]

    def __reduce__(self) -> tuple[type, tuple[list[Step]]]:
        return Program, (self.steps,)

    def write(self, path: Path) -> None:
        arrays: list[np.ndarray] = []
        steps = []
        for operation, inputs, arguments in self.steps:
            own = {name: a for name, a in arguments.items() if isinstance(a, np.ndarray)}
            others = {name: value for name, value in arguments.items() if name not in own}
            steps.append([operation, inputs, others, list(own)])
            arrays += own.values()
        archive.write(path, arrays, steps=steps)

    @classmethod
    def read(cls, path: Path) -> "Program":
        stored, facts = archive.read(path)
        arrays = iter(stored)
        return cls(
            [
                Step(operation, inputs, others | {name: next(arrays) for name in names})
                for operation, inputs, others, names in facts["steps"]
            ]
        )


def _function(step: Step) -> Callable[..., Any]:
    """The step as a function of its inputs. A sentence encoder keeps a session between calls."""
    if step.operation != "sentences":
        return partial(OPERATIONS[step.operation], **step.arguments)
    try:
        from pu_keras.data.inputs.text.bert import Bert
    except ImportError as error:
        raise BackboneUnavailable(needs_extra("A sentence encoder", "pretrained", error)) from error
    return Bert.from_stored(**step.arguments)


def _calendar(x: np.ndarray, dates: np.ndarray) -> np.ndarray:
    """See `encoding._with_calendar`."""
    days = x[:, dates]
    whole = np.floor(days)
    cycles = [whole - period * np.floor((whole + 0.125) / period) for period in (7.0, 365.25)]
    return np.hstack([x, *cycles, days - whole])


def _columns(
    x: np.ndarray, fills: np.ndarray, ramps: np.ndarray, matches: np.ndarray, gaps: np.ndarray
) -> np.ndarray:
    """See `ColumnEncoding`. It works on columns as rows, which are quicker to copy."""
    missing = np.isnan(x.T)
    filled = np.where(missing, fills[:, None], x.T)
    column, start, slope, low, high = ramps.T[..., None]
    parts = [
        np.clip((filled[column[:, 0].astype(int)] - start) * slope, low, high),
        filled[matches[:, 0].astype(int)] == matches[:, 1:],
        missing[gaps],
    ]
    return np.vstack(parts, dtype=np.float32).T


def _unit(x: np.ndarray) -> np.ndarray:
    return x / np.maximum(np.linalg.norm(x, axis=-1, keepdims=True), 1e-12)


OPERATIONS: dict[str, Callable[..., Any]] = {
    "pick": lambda rows, name: rows[name],
    "documents": joined,
    "ngrams": ngrams,
    "calendar": _calendar,
    "fill": lambda x, fills: np.where(np.isnan(x), fills, x),
    "columns": _columns,
    "rules": rules,
    "dense": lambda x, kernel, bias: x @ kernel + bias,
    "activation": lambda x, name: ACTIVATIONS[name](x),
    "affine": lambda x, scale, offset: x.astype(np.float32, copy=False) * scale + offset,
    "unit": _unit,
    "add": lambda *parts: sum(parts[1:], parts[0]),
    "concatenate": lambda *parts: np.concatenate(parts, axis=-1),
    "reshape": lambda x, shape: x.reshape(x.shape[0], *shape),
}
