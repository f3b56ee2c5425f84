"""Gradients, compiling, random streams and replicas, on TensorFlow.

Under `tf.distribute`, stock `fit` fails when it reduces scalar logs. It also clips gradients and
checks them for overflow before they are summed, and lets batch norm's statistics drift apart. So
the step, its logs and the reduction of gradients are ours.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, TypeAlias

import keras
import tensorflow as tf

from pu_keras.backends import kernels
from pu_keras.utils import internals
from pu_keras.utils.errors import PUError

Tensor: TypeAlias = tf.Tensor
Logs = dict[str, Tensor]
Step = Callable[[Any], Logs]
Strategy: TypeAlias = tf.distribute.Strategy | None

COUNTER = "int64"
"""The type of the variables that count steps."""
COMPILES = True
"""Whether a step is compiled by default."""
OpError = tf.errors.OpError
"""What an operation raises when it can't take its inputs."""


def descend(
    optimizer: keras.Optimizer,
    variables: Sequence[keras.Variable],
    loss_of: Callable[[], tuple[Tensor, Any]],
) -> Any:
    """Makes one update of `variables`. `loss_of` returns the loss, and what this call returns.

    `loss_of` may itself call `descend` on other variables.
    """
    # TensorFlow can't make the zeros for an unused weight from Keras's wrapper of it.
    values = [variable.value for variable in variables]
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(values)
        loss, result = loss_of()
        loss = optimizer.scale_loss(loss)
    gradients = tape.gradient(loss, values, unconnected_gradients="zero")
    optimizer.apply(_averaged(gradients), variables)
    return result


def compiled(
    function: Callable[..., Any], xla: bool = False, layers: Sequence[keras.Layer] = ()
) -> Callable[..., Any]:
    """`function` as a graph. With `xla` that takes longer to make, and runs faster.

    Under XLA, those of the function's `layers` that have a faster form on a CPU use it.
    """
    if xla:
        return kernels.compiled(function, layers)
    return tf.function(function, reduce_retracing=True, autograph=False)


def repeated(step: Callable[..., Any]) -> Callable[..., Any]:
    """A compiled loop. Given `shared` and stacks, it calls `step(shared, *parts)` along them."""

    def run(shared: Any, *stacks: Tensor) -> None:
        def one(i: Tensor) -> list[Tensor]:
            step(shared, *(stack[i] for stack in stacks))
            return [i + 1]

        tf.while_loop(lambda i: i < stacks[0].shape[0], one, [0])

    return compiled(run)


def step_function(model: Any, step: Step, training: bool) -> Callable[[Iterator], Logs]:
    """What Keras's `fit` or `evaluate` calls to run a method's `step` on the next batches.

    The step runs under XLA, or without it from the moment that it fails to compile.
    """
    layers, first = internals.sublayers(model), True
    under_xla = kernels.compiled(step, layers)
    if model._strategy is not None:
        optimizers = [optimizer for optimizer, _ in model._optimized()]
        step = _on_replicas(model._strategy, step, optimizers, layers if training else [])
    plain = step if model.run_eagerly else tf.function(step, autograph=False)

    def run(batch: Any) -> Logs:
        nonlocal first
        may_fall_back, first = first and model.jit_compile, False
        try:
            return (under_xla if model.jit_compile else plain)(batch)
        except OpError as error:
            if not may_fall_back:
                raise
            logs, model.jit_compile = plain(batch), False
            reason = error.message.strip().partition("\n")[0][:200]
            warnings.warn(
                f"XLA can't compile this network, so it runs without: {reason}", stacklevel=1
            )
            return logs

    def execute(iterator: Iterator) -> Logs:
        logs = run(next(iterator))
        for _, batch in zip(range(model.steps_per_execution - 1), iterator, strict=False):
            logs = run(batch)
        return logs

    return execute


def reader(variable: keras.Variable) -> Callable[[], Any]:
    """A function with which an input pipeline reads the variable's value when it starts."""
    return getattr(variable.value, "values", [variable.value])[0].read_value  # one replica's copy


def stream(number: int, step: Any) -> Tensor:
    """A seed for the draws below, which differs between the streams, the steps and the replicas."""
    return tf.stack([number + 2**40 * _replica(), tf.cast(step, "int64")])


def normal(shape: Sequence[Any], seed: Tensor) -> Tensor:
    """Standard normal float32 values."""
    return tf.random.stateless_normal(shape, seed)


def uniform(shape: Sequence[Any], seed: Tensor) -> Tensor:
    """float32 values between 0 and 1."""
    return tf.random.stateless_uniform(shape, seed)


def integers(count: Any, below: int, seed: Tensor) -> Tensor:
    """Whole numbers from 0, each equally likely."""
    return tf.random.stateless_uniform([count], seed, 0, below, "int32")


def permutation(count: Any, seed: Tensor) -> Tensor:
    """The numbers below `count` in a random order."""
    return tf.argsort(tf.random.stateless_uniform([count], seed))


def layer_seed(seed: int, layer: int, step: Tensor) -> Tensor:
    """The state for the `SeedGenerator` of a model's random layer, by its number, in this step."""
    return tf.stack([(seed * 1009 + layer + 1 + 1_000_003 * _replica()) % (2**31 - 1), step * 64])


def gather(values: Any, positions: Any, axis: int = 0) -> Tensor:
    """`ops.take` for positions that are never negative, without its operations for those."""
    return tf.gather(values, positions, axis=axis)


def as_integers(values: Tensor) -> Tensor:
    """An integer for each value of any type: a float's bits, or a string's hash."""
    if values.dtype == tf.string:
        return tf.strings.to_hash_bucket_fast(values, 2**31)
    if values.dtype.is_floating:
        values = tf.bitcast(tf.cast(values, "float32"), "int32")
    return tf.cast(values, "int64")


_MOVES = ("Cast", "Identity", "EnsureShape", "Reshape", "Squeeze", "ExpandDims", "Transpose")


def is_probability(output: Tensor) -> bool:
    """Whether a sigmoid or a softmax has made any of these values. Only a traced step can tell.

    Casting, reshaping, joining, pooling and averaging make no logit of a probability.
    """
    if not tf.is_symbolic_tensor(output):
        return False
    if output.op.type in (*_MOVES, "ConcatV2", "Pack", "Max", "Mean", "Sum"):
        return any(map(is_probability, output.op.inputs))
    if output.op.type == "AddV2":
        return all(map(is_probability, output.op.inputs))
    if output.op.type == "RealDiv":
        return is_probability(output.op.inputs[0])
    return output.op.type in ("Sigmoid", "Softmax")


def require(condition: Tensor, message: str, values: Tensor) -> None:
    """Inside a step, raises an error with the `values` unless `condition` holds. XLA skips it."""
    tf.debugging.Assert(condition, [message, values])


def accelerator() -> str | None:
    """The model of the GPU on which steps run, if they run on one."""
    for device in tf.config.get_visible_devices("GPU"):
        return str(tf.config.experimental.get_device_details(device).get("device_name", "a GPU"))
    return None


def repeatably() -> None:
    """Asks for operations whose results don't depend on the order of a GPU's threads."""
    tf.config.experimental.enable_op_determinism()


def exactly() -> AbstractContextManager[Any]:
    """Inside the block, float32 products keep all their bits, and a bad index is not read as 0."""
    return tf.device("CPU")


def current_strategy() -> Strategy:
    """The strategy whose scope this is, if any."""
    return tf.distribute.get_strategy() if tf.distribute.has_strategy() else None


def scope(strategy: Strategy) -> AbstractContextManager[Any]:
    """The scope in which to make the variables of a model that has this strategy."""
    if strategy is None and tf.distribute.has_strategy():
        raise PUError("Make the model and its networks inside the strategy's scope.")
    return nullcontext() if strategy is None else strategy.scope()


def check_scope(strategy: Strategy, variables: Sequence[keras.Variable]) -> None:
    """Refuses variables that the replicas don't share."""
    for variable in variables:
        if strategy is not None and not strategy.extended.variable_created_in_scope(variable.value):
            raise PUError(
                "Make the networks and the optimizers inside the strategy's scope. "
                f"Received: {variable.path}, from outside"
            )


def gathered(values: Tensor) -> Tensor:
    """Inside a step, the values of all replicas end to end. Gradients flow back to each."""
    context = _among_replicas()
    return values if context is None else context.all_gather(values, 0)


def _among_replicas() -> tf.distribute.ReplicaContext | None:
    context = tf.distribute.get_replica_context()
    return context if context is not None and context.num_replicas_in_sync > 1 else None


def _replica() -> Tensor:
    context = _among_replicas()
    return tf.cast(0 if context is None else context.replica_id_in_sync_group, "int64")


def _averaged(values: list[Any]) -> list[Tensor]:
    context = _among_replicas()
    if context is None or not values:
        return values
    dense = [tf.identity(tf.convert_to_tensor(v)) for v in values]  # each gets a device
    return list(context.all_reduce("MEAN", dense))


def _on_replicas(
    strategy: tf.distribute.Strategy,
    step: Step,
    optimizers: list[keras.Optimizer],
    trained: list[keras.Layer],
) -> Step:
    norms = [layer for layer in trained if isinstance(layer, keras.layers.BatchNormalization)]
    statistics = [v for layer in norms for v in (layer.moving_mean, layer.moving_variance)]

    def on_replica(batch: Any) -> Logs:
        logs = step(batch)
        for variable, mean in zip(statistics, _averaged(statistics), strict=True):
            variable.assign(mean)
        return logs

    def run(batch: Any) -> Logs:
        with internals.gradients_unreduced(optimizers):  # `descend` has averaged them
            logs = strategy.run(on_replica, (batch,))
        return tf.nest.map_structure(partial(strategy.reduce, "MEAN", axis=None), logs)

    return run
