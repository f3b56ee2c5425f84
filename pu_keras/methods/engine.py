"""The plumbing that all methods share: building, XLA, loss scaling, replicas and random streams."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from pu_keras import replicas
from pu_keras.data.batches import batches_of
from pu_keras.errors import PUError, check_seed
from pu_keras.inputs.encoding import Encoder
from pu_keras.methods.stepping import EpochHooks, stepper
from pu_keras.networks.copying import sublayers


class Engine(keras.Model):
    """A Keras model that trains on PU batches.

    All of its state is in weights and optimizers, and all of its randomness follows from `seed`
    and `step`. So any checkpoint of weights resumes exactly.
    """

    train_function: Any
    test_function: Any
    jit_compile: bool

    _streams: tuple[tuple[str, ...], ...] = (("positive", "unlabeled"),)
    """The sets of keys that a batch may have, besides the optional "labeled"."""

    def __init__(self, *, seed: int = 0, **kwargs: Any):
        super().__init__(**{**kwargs, "autocast": False})
        self.seed = check_seed(seed)
        self.step = self._state("step", 0, "int64")
        self.epoch = self._state("epoch", 0, "int64")
        self._encoder: Encoder | None = None
        self._traced_phase = 0

    @property
    def _strategy(self) -> tf.distribute.Strategy | None:
        """The strategy in whose scope the model was made."""
        return self._distribute_strategy

    def _scope(self) -> AbstractContextManager[Any]:
        if self._strategy is None and tf.distribute.has_strategy():
            raise PUError("Make the model and its networks inside the strategy's scope.")
        return nullcontext() if self._strategy is None else self._strategy.scope()

    def _maybe_symbolic_build(self, *args: Any, **kwargs: Any) -> None:
        """`_check_batches` has built everything."""

    def _state(self, name: str, value: float, dtype: str = "float32") -> keras.Variable:
        start = keras.initializers.Constant(value)
        return self.add_weight((), start, dtype, trainable=False, autocast=False, name=name)

    def _optimized(self) -> list[tuple[keras.Optimizer, list[keras.Variable]]]:
        """Each optimizer, with the variables that it updates."""
        raise NotImplementedError

    def _phase(self) -> int:
        """A method whose step changes between epochs returns another number when it does."""
        return 0

    def _begin_epoch(self, training: tf.data.Dataset) -> None:
        """Runs before each epoch, after any checkpoint has been restored."""

    def _end_epoch(self, training: tf.data.Dataset, validation: tf.data.Dataset | None) -> None:
        """Runs after each epoch, before the user's callbacks."""

    def _end_fit(self, training: tf.data.Dataset) -> None:
        """Runs when `fit` ends."""

    def _check_network(self, name: str, network: keras.layers.Layer, shape: tuple[int, ...]) -> Any:
        """Builds `network` on rows of `shape`, and returns the shape of an output row."""
        if not isinstance(network, keras.layers.Layer):
            raise PUError(f"`{name}` must be a Keras model. Received: {type(network).__name__}")
        for layer in sublayers(network):
            if isinstance(layer, keras.layers.SpectralNormalization):
                layer.dtype_policy = "float32"  # else it rounds its kernel to 16 bits every step
        try:
            return tuple(network(tf.zeros((2, *shape)), training=False).shape[1:])
        except (ValueError, AttributeError, tf.errors.InvalidArgumentError) as error:
            expected = getattr(network, "input_shape", "another one")
            raise PUError(
                f"`{name}` must take rows of shape {shape} and return one tensor. "
                f"Its input shape: {expected}"
            ) from error

    def _check_logit(self, name: str, network: keras.layers.Layer, shape: tuple[int, ...]) -> None:
        output = self._check_network(name, network, shape)
        last = (getattr(network, "layers", None) or [network])[-1]
        activation = getattr(getattr(last, "activation", None), "__name__", "linear")
        if output not in ((), (1,)) or activation in ("sigmoid", "softmax"):
            raise PUError(
                f"`{name}` must return one logit for each row, as Dense(1) without an activation "
                f"does. Received: shape {output}, activation {activation}"
            )

    def _compile(
        self, optimizer: Any, metrics: Any, jit_compile: bool, run_eagerly: bool, steps: int
    ) -> None:
        with self._scope():
            keras.Model.compile(
                self,
                optimizer=self._scaled(optimizer),
                metrics=metrics,
                jit_compile=bool(jit_compile) and not run_eagerly and self._strategy is None,
                run_eagerly=run_eagerly,
                steps_per_execution=steps,
            )
        self._compile_arguments = keras.saving.serialize_keras_object(
            {"metrics": metrics, "jit_compile": jit_compile, "run_eagerly": run_eagerly}
        ) | {"steps_per_execution": steps}

    def _scaled(self, optimizer: Any) -> keras.Optimizer:
        half = any(layer.compute_dtype == "float16" for layer in sublayers(self))
        with self._scope():
            optimizer = keras.optimizers.get(optimizer)
            if half and not isinstance(optimizer, keras.optimizers.LossScaleOptimizer):
                return keras.optimizers.LossScaleOptimizer(optimizer, initial_scale=2.0**10)
        return optimizer

    def _build_optimizers(self) -> None:
        if self.built and self.compiled:
            for optimizer, variables in self._optimized():
                self._check_scope([*variables, *optimizer.variables])
                if not optimizer.built:
                    with self._scope():
                        optimizer.build(variables)

    def _check_scope(self, variables: list[keras.Variable]) -> None:
        for variable in variables if self._strategy else ():
            if not self.distribute_strategy.extended.variable_created_in_scope(variable.value):
                raise PUError(
                    "Make the networks and the optimizers inside the strategy's scope. "
                    f"Received: {variable.path}, from outside"
                )

    def get_compile_config(self) -> dict[str, Any]:
        if not self.compiled:
            return {}
        optimizers = [optimizer for optimizer, _ in self._optimized()]
        return {
            **self._compile_arguments,
            "optimizers": keras.saving.serialize_keras_object(optimizers),
        }

    def compile_from_config(self, config: dict[str, Any]) -> None:
        arguments = keras.saving.deserialize_keras_object(config)
        self.compile(*arguments.pop("optimizers"), **arguments)

    def fit(self, x: Any = None, *args: Any, **kwargs: Any) -> keras.callbacks.History:
        """Keras's `fit`, on `PUData.batches` or a `tf.data` data set with the same structure."""
        validation = kwargs.get("validation_data")
        self._check_batches("x", x)
        unused = [name for name in ("batch_size", "class_weight") if kwargs.get(name) is not None]
        if args or unused:
            raise PUError(f"The batches carry their own size and labels. Remove: {unused or args}")
        steps, source = kwargs.get("steps_per_epoch"), batches_of(x)
        training = x if steps is None else x.take(steps)
        if source is not None:
            self._encoder = source.data.encoder
            kwargs["steps_per_epoch"] = steps or len(source)
            training = source.first_epoch()
            step = self.distribute_strategy.experimental_local_results(self.step.value)[0]
            x, _ = self._spread(partial(source.stream, step.read_value), kwargs["steps_per_epoch"])
        else:
            x, kwargs["steps_per_epoch"] = self._spread(partial(_cut, x), steps)
        if validation is not None:
            load = self._held_out(validation)
            self._check_batches("validation_data", validation := load(None))
            steps = kwargs.get("validation_steps")
            kwargs["validation_data"], kwargs["validation_steps"] = self._spread(load, steps)
            validation = validation.take(steps) if steps else validation
        hooks = EpochHooks(training, validation)
        kwargs["callbacks"] = [hooks, *keras.tree.flatten(kwargs.get("callbacks") or [])]
        kwargs["shuffle"] = False  # the batches shuffle themselves
        self._initial_epoch = None  # an interrupted `fit` may have left a checkpoint's
        history = super().fit(x, **kwargs)
        self._end_fit(training)
        self._agree()
        return history

    def evaluate(self, x: Any = None, *args: Any, **kwargs: Any) -> Any:
        """Keras's `evaluate`, on batches like those for `fit`."""
        if not kwargs.get("_use_cached_eval_dataset"):
            load = self._held_out(x)
            self._check_batches("x", load(None))
            x, steps = self._spread(load, kwargs.get("steps"))
            kwargs |= {} if steps is None else {"steps": steps}
            self._follow_phase()
        return super().evaluate(x, *args, **kwargs)

    def _held_out(self, dataset: Any) -> replicas.Loader:
        """Held-out batches under the training data's encoder, and the same in every epoch."""
        source = batches_of(dataset)
        if source is None:
            return partial(_cut, dataset)
        data = source.data.encoded_by(self._encoder or source.data.encoder)
        return replace(source, data=data).first_epoch

    def _spread(self, load: replicas.Loader, steps: int | None) -> tuple[Any, int | None]:
        """The batches and the number of steps to hand to Keras."""
        if self._strategy is None:
            return load(None), steps
        return replicas.sharded(self._strategy, load, steps)

    def _check_batches(self, name: str, dataset: Any) -> None:
        element = dataset.element_spec if isinstance(dataset, tf.data.Dataset) else None
        keys = set(element) - {"labeled"} if isinstance(element, dict) else None
        allowed = [set(stream) - {"labeled"} for stream in self._streams]
        if name == "validation_data":
            allowed.append({"positive", "unlabeled"})
        if keys is None or keys not in allowed or not isinstance(element, dict):
            wanted = " or ".join(str(list(stream)) for stream in self._streams)
            raise PUError(
                f"`{name}` must be `PUData.batches(...)`, or a tf.data.Dataset of dicts with the "
                f"keys {wanted}, for {type(self).__name__}. "
                f"Received: {element or type(dataset).__name__}"
            )
        shapes = {tuple(element[key].shape[1:]) for key in keys}
        floats = all(element[key].dtype == tf.float32 for key in keys)
        if len(shapes) > 1 or None in next(iter(shapes)) or not floats:
            raise PUError(
                f"`{name}` must hold float32 rows of one fixed shape. Received: {element}"
            )
        if not self.built:
            with self._scope():
                self.build((None, *shapes.pop()))
        elif shapes != {self._row_shape}:
            raise PUError(
                f"`{name}` must have rows of shape {self._row_shape}. Received: {shapes.pop()}"
            )
        self._build_optimizers()

    def _build_for(self, encoder: Encoder) -> None:
        """Builds the model for the rows that `encoder` makes."""
        self._encoder = encoder
        self.build((None, *encoder.shape))

    def build(self, input_shape: tuple[Any, ...]) -> None:
        self._row_shape = tuple(input_shape[1:])
        self._build_networks(self._row_shape)

    def _build_networks(self, shape: tuple[int, ...]) -> None:
        raise NotImplementedError

    def make_train_function(self, force: bool = False) -> None:
        if self.train_function is None or force:
            self.train_function = stepper(self, self.train_step, watch=True)

    def _follow_phase(self) -> None:
        if self._phase() != self._traced_phase:
            self._traced_phase = self._phase()
            self.make_train_function(force=True)
            self.make_test_function(force=True)

    def make_test_function(self, force: bool = False) -> None:
        if self.test_function is None or force:
            self.test_function = stepper(self, self.test_step, watch=False)

    def _seed(self, stream: int) -> tf.Tensor:
        """A stateless seed for this step. Each use in a step takes its own `stream`, below 16."""
        return tf.stack([self.seed * 16 + stream + 2**40 * replicas.number(), self.step.value])

    def _reseed_layers(self) -> None:
        """Ties dropout and augmentation to the step, since Keras doesn't save their state."""
        states = [v for v in self.variables if v.name == "seed_generator_state"]
        for i, state in enumerate(states):
            seed = (self.seed * 1009 + i + 1 + 1_000_003 * replicas.number()) % (2**31 - 1)
            state.assign(tf.cast(tf.stack([seed, self.step.value * 64]), state.dtype))

    def _descend(
        self,
        optimizer: keras.Optimizer,
        tape: tf.GradientTape,
        loss: tf.Tensor,
        networks: list[keras.layers.Layer],
    ) -> None:
        """One update of `networks`, on `loss` plus their own regularization losses."""
        with tape:
            for network in networks:
                loss += sum(tf.cast(extra, "float32") for extra in network.losses)
            loss = optimizer.scale_loss(loss)
        variables = [v for network in networks for v in network.trainable_variables]
        gradients = tape.gradient(loss, variables, unconnected_gradients="zero")
        optimizer.apply(replicas.averaged(gradients), variables)

    def _agree(self) -> None:
        """Gives all workers the chief's estimates, since their pipelines may shuffle otherwise."""
        own = [v for v in self._non_trainable_variables if v.dtype == "float32"]
        if own and self._strategy is not None:
            stored = replicas.from_chief(self._strategy, lambda: ([v.numpy() for v in own], {}))
            for variable, value in zip(own, stored[0] if stored else (), strict=True):
                variable.assign(value)


def _cut(dataset: Any, cut: replicas.Cut | None) -> Any:
    return dataset if cut is None else cut(dataset)


def logits(network: keras.layers.Layer, *batches: tf.Tensor, training: bool) -> list[tf.Tensor]:
    """The network's float32 logits for each batch, from one pass over them all."""
    joined = tf.reshape(tf.cast(network(tf.concat(batches, 0), training=training), "float32"), [-1])
    return tf.split(joined, [rows_in(batch) for batch in batches])


def rows_in(batch: tf.Tensor) -> Any:
    """The batch's length, as a Python number where its shape is static."""
    return batch.shape[0] or tf.shape(batch)[0]
