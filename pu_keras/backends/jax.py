"""Gradients, compiling and random streams, on JAX.

Steps are written as if variables could be changed in place. Here they run in a `_State`, which
notes what they read and write, and so makes pure functions of them. Between two steps the
variables hold the newest values, as on the other back ends.
"""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import islice
from typing import Any

import jax
import jax.numpy as jnp
import keras
import numpy as np

from pu_keras.backends.one_device import *  # noqa: F403
from pu_keras.utils import internals
from pu_keras.utils.errors import PUError

Values = dict[int, jax.Array]
"""Variables' values, by the variables' ids."""

COUNTER = "int32"
COMPILES = True
OpError = jax.errors.JaxRuntimeError

# XLA reads this once, as it starts.
if "xla_gpu_deterministic_ops" not in (_flags := os.environ.get("XLA_FLAGS", "")):
    os.environ["XLA_FLAGS"] = f"{_flags} --xla_gpu_deterministic_ops=true".strip()


class _State(keras.StatelessScope):
    """The variables' values during one step. It adds each that it meets to `known`.

    A gradient is taken of a `probe`: zeros that are added to every read of a variable. So it is
    that of the value at the time of the read, also after spectral normalization has assigned one.
    """

    active: "_State | None" = None

    def __init__(self, known: dict[int, keras.Variable], values: Values):
        super().__init__(collect_losses=True)
        self.known, self.given = known, values
        self.written: Values = {}
        self.probes: Values = {}

    def get_current_value(self, variable: keras.Variable) -> jax.Array:
        key = id(variable)
        self.known[key] = variable
        value = self.written.get(key, self.given.get(key, internals.stored_value(variable)))
        return value + self.probes[key] if key in self.probes else value

    def add_update(self, update: tuple[keras.Variable, jax.Array]) -> None:
        variable, value = update
        self.known[id(variable)] = variable
        self.written[id(variable)] = jax.lax.stop_gradient(value)

    def run(self, function: Callable[..., Any], *arguments: Any) -> tuple[Values, Any]:
        """What the function writes, and what it returns."""
        before, _State.active = _State.active, self
        try:
            with self:
                result = function(*arguments)
            return self.written, result
        finally:
            _State.active = before


def descend(
    optimizer: keras.Optimizer,
    variables: Sequence[keras.Variable],
    loss_of: Callable[[], tuple[jax.Array, Any]],
) -> Any:
    state = _State.active
    if state is None:
        return _eager(lambda: descend(optimizer, variables, loss_of))()
    outer = state.probes

    def scaled(probes: Values) -> tuple[jax.Array, Any]:
        state.probes = outer | probes
        loss, result = loss_of()
        return optimizer.scale_loss(loss), (result, state.written)

    zeros = {id(variable): jnp.zeros(variable.shape, variable.dtype) for variable in variables}
    gradients, (result, state.written) = jax.grad(scaled, has_aux=True)(zeros)
    state.probes = outer
    every = internals.variables_under(optimizer)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Gradients do not exist")  # where some networks rest
        weights, slots = optimizer.stateless_apply(
            [variable.value for variable in optimizer.variables],
            [gradients.get(id(variable)) for variable in every],
            [variable.value for variable in every],
        )
    for variable, value in zip([*every, *optimizer.variables], [*weights, *slots], strict=True):
        variable.assign(value)
    return result


def compiled(
    function: Callable[..., Any], xla: bool = False, layers: Sequence[keras.Layer] = ()
) -> Callable[..., Any]:
    return _jitted(function, lambda pure: pure)


def repeated(step: Callable[..., Any]) -> Callable[..., Any]:
    def scanned(pure: Callable[..., Any]) -> Callable[..., Any]:
        def run(values: Values, shared: Any, *stacks: Any) -> tuple[Values, Any]:
            def one(values: Values, parts: Any) -> tuple[Values, Any]:
                written, result = pure(values, shared, *parts)
                return values | written, result

            values, results = jax.lax.scan(one, values, stacks)
            return values, jax.tree.map(lambda each: each[-1], results)

        return run

    return _jitted(step, scanned)


def _eager(function: Callable[..., Any]) -> Callable[..., Any]:
    def run(*arguments: Any) -> Any:
        known: dict[int, keras.Variable] = {}
        return _assigned(known, *_State(known, {}).run(function, *arguments))

    return run


def _jitted(function: Callable[..., Any], wrap: Callable[..., Any]) -> Callable[..., Any]:
    known: dict[int, keras.Variable] = {}
    forms = set()

    def pure(values: Values, *arguments: Any) -> tuple[Values, Any]:
        written, result = _State(known, values).run(function, *arguments)
        return {key: written[key] for key in written if values or not surveying}, result

    jitted, surveying = jax.jit(wrap(pure)), False

    def run(*arguments: Any) -> Any:
        nonlocal surveying
        leaves, structure = jax.tree.flatten(arguments)
        if (form := (structure, *map(np.shape, leaves))) not in forms:
            surveying = True  # a first trace finds the variables, which the second takes as inputs
            try:
                jax.eval_shape(lambda *given: wrap(pure)({}, *given), *arguments)
            finally:
                surveying = False
            forms.add(form)
        values = {key: internals.stored_value(variable) for key, variable in known.items()}
        return _assigned(known, *jitted(values, *arguments))

    return run


def _assigned(known: dict[int, keras.Variable], written: Values, result: Any) -> Any:
    for key, value in written.items():
        known[key].assign(value)
    return result


def step_function(model: Any, step: Callable[[Any], Any], training: bool) -> Callable[..., Any]:
    one = compiled(step) if model.jit_compile else _eager(step)
    several = repeated(lambda _, batch: step(batch))
    model.compute_metrics(None, np.zeros((1, 1)), np.zeros((1, 1)))  # makes their variables
    model.reset_metrics()

    def execute(state: tuple[list[jax.Array], ...], iterator: Iterator) -> tuple[Any, Any]:
        if any(state):  # Keras has taken the values out of the variables
            slots = [model.optimizer.variables] if training else []
            weights = model.trainable_variables, model.non_trainable_variables
            groups = *weights, *slots, model.metrics_variables
            for variables, values in zip(groups, state, strict=True):
                for variable, value in zip(variables, values, strict=True):
                    variable.assign(value)
        batches = [next(iterator), *islice(iterator, model.steps_per_execution - 1)]
        shapes = {tuple(map(np.shape, jax.tree.leaves(batch))) for batch in batches}
        if model.jit_compile and len(batches) > 1 and len(shapes) == 1:
            logs = several(None, _stacked(batches))
        else:
            *_, logs = map(one, batches)
        return logs, tuple([] for _ in state)

    return execute


@jax.jit
def _stacked(batches: list[Any]) -> Any:
    return jax.tree.map(lambda *parts: jnp.stack(parts), *batches)


def stream(number: int, step: Any) -> jax.Array:
    key = jax.random.fold_in(jax.random.key(number % 2**31), number >> 31)
    return jax.random.fold_in(key, step)


def normal(shape: Sequence[Any], seed: jax.Array) -> jax.Array:
    return jax.random.normal(seed, shape)


def uniform(shape: Sequence[Any], seed: jax.Array) -> jax.Array:
    return jax.random.uniform(seed, shape)


def integers(count: int, below: int, seed: jax.Array) -> jax.Array:
    return jax.random.randint(seed, [count], 0, below)


def permutation(count: int, seed: jax.Array) -> jax.Array:
    return jax.random.permutation(seed, count)


def layer_seed(seed: int, layer: int, step: Any) -> jax.Array:
    return jax.random.bits(jax.random.fold_in(stream(seed, step), layer), (2,))


def gather(values: Any, positions: Any, axis: int = 0) -> jax.Array:
    return jnp.take(values, jnp.asarray(positions), axis)


def as_integers(values: jax.Array) -> jax.Array:
    floats = jnp.issubdtype(values.dtype, jnp.floating)
    return values.astype("float32").view("int32") if floats else values.astype("int32")


_MOVES = ("convert_element_type", "reshape", "squeeze", "broadcast_in_dim", "transpose")


def is_probability(output: jax.Array) -> bool:
    """Whether a sigmoid or a softmax has made any of these values. Only a compiled step can tell.

    Casting, reshaping, joining, pooling and averaging make no logit of a probability.
    """
    name, inputs = internals.operation_behind(output)
    if name in (*_MOVES, "concatenate", "stack", "reduce_max", "reduce_sum"):
        return any(map(is_probability, inputs))
    if name == "add":
        return all(map(is_probability, inputs))
    if name == "div":  # a softmax, or a mean
        return internals.operation_behind(inputs[0])[0] == "exp" or is_probability(inputs[0])
    return name == "logistic"


def require(condition: jax.Array, message: str, values: jax.Array) -> None:
    def check(holds: np.ndarray, received: np.ndarray) -> None:
        if not holds:
            raise PUError(f"{message} {received}")

    jax.debug.callback(check, condition, values)


def accelerator() -> str | None:
    device = jax.devices()[0]
    return None if device.platform == "cpu" else str(device.device_kind)


def repeatably() -> None:
    """XLA's flag was set above."""


def exactly() -> AbstractContextManager[Any]:
    return jax.default_matmul_precision("highest")
