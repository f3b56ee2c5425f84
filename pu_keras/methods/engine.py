"""What every method's step rests on: building, XLA, loss scaling, replicas and random streams."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import keras
import tensorflow as tf

from pu_keras import internals, replicas
from pu_keras.errors import PUError, check_seed
from pu_keras.inputs.encoding import Encoder, keras_inputs
from pu_keras.inputs.raw import Raw
from pu_keras.internals import sublayers
from pu_keras.methods.rows import RowForm
from pu_keras.methods.stepping import stepper
from pu_keras.networks.copying import lookups


class Engine(internals.SelfBuildingModel):
    """A Keras model that trains on PU batches.

    All of its state is in weights and optimizers, and all of its randomness follows from `seed`
    and `step`. So any checkpoint of weights resumes exactly.
    """

    train_function: Any
    test_function: Any
    jit_compile: bool

    _takes_named_inputs = False
    """Whether a row may be a dict of tensors."""

    @property
    def _blends(self) -> bool:
        """Whether the method trains on weighted means of rows."""
        return False

    def __init__(self, *, seed: int = 0, **kwargs: Any):
        super().__init__(**{**kwargs, "autocast": False})
        self.seed = check_seed(seed)
        self.step = self._state("step", 0, "int64")
        self.epoch = self._state("epoch", 0, "int64")
        self._encoder: Encoder | None = None
        self._traced_phase = 0
        self._form: RowForm | None = None
        self._strategy = tf.distribute.get_strategy() if tf.distribute.has_strategy() else None

    def _scope(self) -> AbstractContextManager[Any]:
        if self._strategy is None and tf.distribute.has_strategy():
            raise PUError("Make the model and its networks inside the strategy's scope.")
        return nullcontext() if self._strategy is None else self._strategy.scope()

    def _state(self, name: str, value: float, dtype: str = "float32") -> keras.Variable:
        start = keras.initializers.Constant(value)
        return self.add_weight((), start, dtype, trainable=False, autocast=False, name=name)

    def _optimized(self) -> list[tuple[keras.Optimizer, list[keras.Variable]]]:
        """Each optimizer, with the variables that it updates."""
        raise NotImplementedError

    def _phase(self) -> int:
        """A method whose step changes between epochs returns another number when it does."""
        return 0

    @property
    def _rows(self) -> RowForm:
        """The form of the rows that the model was built for."""
        assert self._form is not None
        return self._form

    def _check_network(self, name: str, network: keras.layers.Layer, shape: Any) -> Any:
        """Builds `network` on rows of `shape`, and returns the shape of an output row."""
        if not isinstance(network, keras.layers.Layer):
            raise PUError(f"`{name}` must be a Keras model. Received: {type(network).__name__}")
        for layer in sublayers(network):
            if isinstance(layer, keras.layers.SpectralNormalization):
                layer.dtype_policy = "float32"  # else it rounds its kernel to 16 bits every step
        form = self._rows if isinstance(shape, dict) else RowForm.of(tf.zeros((1, *shape)))
        # While a model loads, its vocabularies are still missing, so they can't run yet.
        rows = form.symbols() if lookups(network) else form.zeros(2)
        try:
            return tuple(network(rows, training=False).shape[1:])
        except (ValueError, TypeError, KeyError, AttributeError, tf.errors.OpError) as error:
            expected = getattr(network, "input_shape", "another one")
            raise PUError(
                f"`{name}` must take {form} and return one tensor. Its input shape: {expected}"
            ) from error

    def _check_logit(self, name: str, network: keras.layers.Layer, shape: Any) -> None:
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
            if "string" in self._rows.not_floats.values():
                self.jit_compile = False  # XLA has no strings
            for optimizer, variables in self._optimized():
                self._check_scope([*variables, *optimizer.variables])
                if not optimizer.built:
                    with self._scope():
                        optimizer.build(variables)

    def _check_scope(self, variables: list[keras.Variable]) -> None:
        if self._strategy is None:
            return
        for variable in variables:
            if not self._strategy.extended.variable_created_in_scope(variable.value):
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

    def _cannot_blend(self, reason: str) -> PUError:
        return PUError(
            f"{type(self).__name__} trains on blends of rows (mixup), which needs floats, but "
            f"{reason}. Use a method that doesn't blend, such as nnPU, (TED)ⁿ, or VPU with "
            "regularizer=None."
        )

    def _build_for(self, encoder: Encoder) -> None:
        """Builds the model for the rows that `encoder` makes."""
        self._encoder = encoder
        self._build_on(RowForm.of(encoder.layer.compute_output_spec(keras_inputs(encoder.spec))))

    def _build_on(self, form: RowForm) -> None:
        self._form = form
        self.build(form.batch_shape)

    def build(self, input_shape: Any) -> None:
        """Builds the networks. Keras passes shapes alone, so a dict's types come from elsewhere."""
        if isinstance(input_shape, dict) and not self._takes_named_inputs:
            raise PUError(
                f"{type(self).__name__} generates rows, so a row must be one tensor of floats. "
                f"Received the named inputs {sorted(input_shape)}. Use a method such as nnPU."
            )
        if not isinstance(input_shape, dict):
            self._form = RowForm.of(tf.TensorSpec(input_shape))
        elif self._form is None:
            self._form = _form_for(input_shape, self._input_types())
        if self._blends and self._rows.not_floats:
            name, dtype = next(iter(self._rows.not_floats.items()))
            raise self._cannot_blend(f"the input {name!r} holds {dtype}")
        self._build_networks(self._rows.shape)

    def _input_types(self) -> dict[str, str]:
        """The types that the network declares for its named inputs."""
        return {}

    def get_build_config(self) -> dict[str, Any] | None:
        if not self.built:
            return None
        types = {"types": self._rows.not_floats} if self._rows.is_dict else {}
        return {"input_shape": self._rows.batch_shape, **types}

    def build_from_config(self, config: dict[str, Any]) -> None:
        if "types" in config:
            self._build_on(_form_for(config["input_shape"], config["types"]))
        else:
            super().build_from_config(config)

    def _build_networks(self, shape: Any) -> None:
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

    def _track_loss(self, loss: tf.Tensor) -> None:
        next(metric for metric in self.metrics if metric.name == "loss").update_state(loss)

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
        # TensorFlow can't make the zeros for an unused weight from Keras's wrapper of it.
        gradients = tape.gradient(loss, [v.value for v in variables], unconnected_gradients="zero")
        optimizer.apply(replicas.averaged(gradients), variables)


def _form_for(shapes: dict[str, Any], types: dict[str, str]) -> RowForm:
    return RowForm.of({n: tf.TensorSpec(s, types.get(n, "float32")) for n, s in shapes.items()})


def logits(network: keras.layers.Layer, *batches: Raw, training: bool) -> list[tf.Tensor]:
    """The network's float32 logits for each batch, from one pass over them all."""
    rows = tf.nest.map_structure(lambda *parts: tf.concat(parts, 0), *batches)
    joined = tf.reshape(tf.cast(network(rows, training=training), "float32"), [-1])
    return tf.split(joined, [rows_in(batch) for batch in batches])


def rows_in(batch: Raw) -> Any:
    """The batch's length, as a Python number where its shape is static."""
    first = tf.nest.flatten(batch)[0]
    return first.shape[0] or tf.shape(first)[0]
