"""Every private name of Keras and its back ends that training relies on.

Each is here because no public one does its job. Look here first when a new version of a
library fails the tests. Three more are overrides: `Pipeline._inputs`, and `PUModel`'s
`_maybe_symbolic_build` and `_symbolic_build`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import keras


def handle_of(dataset: Any) -> Any:
    """The tensor from which a subclass of `tf.data.Dataset` gives this data set's elements."""
    return dataset._variant_tensor


def inputs_of(dataset: Any) -> list[Any]:
    """The data sets that this one was made from, by its last transformation."""
    return list(dataset._inputs())


def stored_value(variable: keras.Variable) -> Any:
    """The variable's own tensor, whatever scope is open."""
    return variable._value


def variables_under(optimizer: keras.Optimizer) -> list[keras.Variable]:
    """The variables that an optimizer was built for."""
    return list(optimizer._trainable_variables)


def sublayers(network: keras.layers.Layer) -> list[keras.layers.Layer]:
    """The network and every layer in it, at any depth."""
    return list(network._flatten_layers())


def start_fit_at(model: keras.Model, epoch: int | None) -> None:
    """Replaces the `initial_epoch` of a `fit` that has begun, as `BackupAndRestore` does."""
    model._initial_epoch = epoch


def is_validation(arguments: dict[str, Any]) -> bool:
    """Whether these arguments of `evaluate` come from `fit`, which has prepared the data."""
    return bool(arguments.get("_use_cached_eval_dataset"))


@contextmanager
def gradients_unreduced(optimizers: list[keras.Optimizer]) -> Iterator[None]:
    """Inside the block, the optimizers don't sum gradients over the replicas."""
    inner = [getattr(optimizer, "inner_optimizer", optimizer) for optimizer in optimizers]
    for optimizer in inner:
        vars(optimizer)["_all_reduce_sum_gradients"] = list
    try:
        yield
    finally:
        for optimizer in inner:
            del vars(optimizer)["_all_reduce_sum_gradients"]


def node_behind(tensor: keras.KerasTensor) -> tuple[Any, tuple[Any, ...]]:
    """The layer that made a tensor of a functional model, and the arguments that it was given."""
    layer, index, _ = tensor._keras_history
    return layer, layer._inbound_nodes[index].arguments.args


def operation_behind(array: Any) -> tuple[str | None, list[Any]]:
    """The name of the operation that made a traced JAX array, and its arguments."""
    operation = getattr(getattr(array, "primal", array), "parent", None)
    return (operation.primitive.name, list(operation.in_tracers)) if operation else (None, [])
