"""Gradients and random streams, on PyTorch. Steps run eagerly unless `jit_compile` is True."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import keras
import numpy as np
import torch
from keras import ops

from pu_keras.backends.one_device import *  # noqa: F403
from pu_keras.utils.errors import PUError

COUNTER = "int64"
COMPILES = False
OpError = RuntimeError


def descend(
    optimizer: keras.Optimizer,
    variables: Sequence[keras.Variable],
    loss_of: Callable[[], tuple[torch.Tensor, Any]],
) -> Any:
    values = [variable.value for variable in variables]
    with torch.enable_grad():
        loss, result = loss_of()
        loss = optimizer.scale_loss(loss)
    gradients = torch.autograd.grad(loss, values, materialize_grads=True)
    with torch.no_grad():
        optimizer.apply(list(gradients), variables)
    return keras.tree.map_structure(lambda x: x.detach() if torch.is_tensor(x) else x, result)


def compiled(
    function: Callable[..., Any], xla: bool = False, layers: Sequence[keras.Layer] = ()
) -> Callable[..., Any]:
    @torch.no_grad()
    def run(*arguments: Any) -> Any:
        return function(*keras.tree.map_structure(_as_tensor, arguments))

    return run


def _as_tensor(value: Any) -> Any:
    is_array = isinstance(value, np.ndarray)
    return ops.convert_to_tensor(np.require(value, requirements=["C", "W"])) if is_array else value


def repeated(step: Callable[..., Any]) -> Callable[..., Any]:
    def run(shared: Any, *stacks: Any) -> Any:
        return [step(shared, *parts) for parts in zip(*stacks, strict=True)][-1]

    return compiled(run)


def step_function(model: Any, step: Callable[[Any], Any], training: bool) -> Callable[..., Any]:
    run = compiled(torch.compile(step) if model.jit_compile else step)

    def seeded(batch: Any) -> Any:
        """Keras's dropout draws from PyTorch's global generator, unless the layer has a seed."""
        with _seeded(model.step.value.device, stream(model.seed * 16 + 15, model.step.value)):
            return run(batch)

    return lambda batches: [*map(seeded, batches)][-1]


@contextmanager
def _seeded(device: torch.device, seed: int) -> Iterator[None]:
    """Seeds the generators of the CPU and of `device` for a while, and touches no other GPU."""
    devices = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(devices, device_type=device.type):
        torch.default_generator.manual_seed(seed)
        for each in devices:
            state = torch.Generator(each).manual_seed(seed).get_state()
            torch.get_device_module(each).set_rng_state(state, each)
        yield


def stream(number: int, step: Any) -> int:
    return int(np.random.SeedSequence([number, int(step)]).generate_state(1)[0])


def _generator(seed: int) -> torch.Generator:
    """On the CPU, so that a seed gives the same draws on every device."""
    return torch.Generator().manual_seed(seed)


def normal(shape: Sequence[Any], seed: int) -> torch.Tensor:
    return ops.convert_to_tensor(torch.randn(*shape, generator=_generator(seed)))


def uniform(shape: Sequence[Any], seed: int) -> torch.Tensor:
    return ops.convert_to_tensor(torch.rand(*shape, generator=_generator(seed)))


def integers(count: int, below: int, seed: int) -> torch.Tensor:
    return ops.convert_to_tensor(torch.randint(below, [count], generator=_generator(seed)))


def permutation(count: int, seed: int) -> torch.Tensor:
    return ops.convert_to_tensor(torch.randperm(count, generator=_generator(seed)))


def layer_seed(seed: int, layer: int, step: Any) -> np.ndarray:
    """Keras adds the two numbers, so they must lie far from those of other layers and steps."""
    return np.array([stream(seed * 1009 + layer, step) >> 2, 0])


def gather(values: Any, positions: Any, axis: int = 0) -> torch.Tensor:
    return ops.convert_to_tensor(values)[(*[slice(None)] * axis, ops.cast(positions, "int64"))]


def as_integers(values: torch.Tensor) -> torch.Tensor:
    return (values.float().view(torch.int32) if values.is_floating_point() else values).long()


_MOVES = ("ToCopy", "Clone", "Alias", "View", "UnsafeView", "Reshape", "Squeeze", "Unsqueeze")
_MOVES_AND_JOINS = (*_MOVES, "Permute", "Transpose", "Cat", "Stack")


def is_probability(output: torch.Tensor) -> bool:
    """Whether a sigmoid or a softmax has made any of these values. Only a gradient step can tell.

    Casting, reshaping, joining, pooling and averaging make no logit of a probability.
    """

    def is_behind(step: Any) -> bool:
        name = "" if step is None else step.name()
        if name.startswith((*_MOVES_AND_JOINS, "Amax", "Mean", "Sum")):
            return any(is_behind(earlier) for earlier, _ in step.next_functions)
        if name.startswith("AddBackward"):
            return all(is_behind(earlier) for earlier, _ in step.next_functions)
        if name.startswith("DivBackward"):
            return is_behind(step.next_functions[0][0])
        return name.startswith(("Sigmoid", "Softmax"))

    return is_behind(output.grad_fn)


def require(condition: torch.Tensor, message: str, values: torch.Tensor) -> None:
    if not values.is_meta and not condition:  # Keras finds shapes with tensors that have no values
        raise PUError(f"{message} {values.tolist()}")


def accelerator() -> str | None:
    device = ops.zeros(1).device
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return None if device.type == "cpu" else str(device.type)


def repeatably() -> None:
    torch.use_deterministic_algorithms(True, warn_only=True)


@contextmanager
def exactly() -> Iterator[None]:
    with torch.backends.cudnn.flags(enabled=False):
        yield
