"""`PUModel`: what Keras needs to build, compile, fit and save a model on PU batches."""

import inspect
import itertools
import json
import warnings
from collections.abc import Callable, Iterable
from typing import Any, Self

import keras

from pu_keras.backends import backend, devices
from pu_keras.backends.steps import loss_scaled
from pu_keras.data.drawn import Batch, drawn_behind
from pu_keras.data.inputs.encoding import Encoder
from pu_keras.data.inputs.raw import each
from pu_keras.data.inputs.registry import spec_from_json
from pu_keras.methods import checks, feeding, replicas
from pu_keras.methods.rows import RowForm
from pu_keras.methods.terms import Tensor
from pu_keras.networks.copying import NotRebuildable, float32_copy, has_own_classes
from pu_keras.utils import internals
from pu_keras.utils.errors import PUError, check_seed

Batches = Iterable[Batch]
Logs = dict[str, Tensor]


class PUModel(keras.Model):
    """The part of a `Method` that faces Keras. It knows no objective.

    Each argument of `__init__` is saved through the attribute of the same name. All other state is
    in weights and optimizers, and all randomness follows from `seed` and `step`, so any checkpoint
    of weights resumes exactly.
    """

    train_function: Any
    test_function: Any
    jit_compile: bool
    _rows: RowForm
    """The form of the rows that the model was built for."""

    _streams: tuple[tuple[str, ...], ...] = (("positive", "unlabeled"),)
    """The sets of keys that a batch may have, besides the optional "labeled"."""
    _generative = False
    """Whether this is a GAN, which leaves classifying to a second stage."""
    _blends = False
    """Whether the method trains on weighted means of rows."""
    _warmup: int | None = None
    """The number of epochs after which the step changes, if it does. `_warm` then turns True."""

    def __init__(self, network: keras.Layer, *, seed: int = 0, **kwargs: Any):
        super().__init__(**{**kwargs, "autocast": False})
        self.network, self.seed = network, check_seed(seed)
        self.step = self._state("step", 0, backend.COUNTER)
        self.epoch = self._state("epoch", 0, backend.COUNTER)
        self._warm = False
        self._encoder: Encoder | None = None
        self._validated_on: Callable[[], Any] = lambda: None
        self._strategy = backend.current_strategy()

    # What a method may define.

    def _networks(self) -> list[keras.Layer]:
        """The networks that `optimizer` trains. Each returns one logit."""
        return [self.network]

    def _begin_epoch(self, training: Batches) -> None:
        """Runs before each epoch, after any checkpoint has been restored."""

    def _end_epoch(self, training: Batches, held_out: Batches) -> None:
        """Runs after each epoch. `held_out` is the validation data, or else the training data."""

    def _end_fit(self, training: Batches) -> None:
        """Runs when `fit` ends."""

    # What a method may use.

    def _state(self, name: str, value: float, dtype: str = "float32") -> keras.Variable:
        """A number that is saved with the weights."""
        start = keras.initializers.Constant(value)
        return self.add_weight((), start, dtype, trainable=False, autocast=False, name=name)

    def _seed(self, stream: int) -> Tensor:
        """A seed for this step. Each use in a step takes its own `stream`, below 15."""
        return backend.stream(self.seed * 16 + stream, self.step.value)

    def _network_copy(self) -> keras.Layer:
        copy = float32_copy(self.network, self._rows.zeros(1))
        copy.name = "network"
        return copy

    # Building and compiling.

    def build(self, input_shape: Any) -> None:
        if not hasattr(self, "_rows"):  # Keras passes shapes alone
            self._rows = checks.declared_form(self.network, input_shape)
        if self._blends:
            checks.check_blendable(self, self._rows)
        self._build_networks()

    def _build_networks(self) -> None:
        for network in self._networks():
            checks.check_logit("network", network, self._rows)

    def _build_on(self, form: RowForm) -> None:
        self._rows = form
        with backend.scope(self._strategy):
            self.build(form.batch_shape)

    def _build_for(self, encoder: Encoder) -> None:
        """Builds the model for the rows that `encoder` makes."""
        self._encoder = encoder
        self._build_on(RowForm.of(encoder.output))

    def _maybe_symbolic_build(self, *args: Any, **kwargs: Any) -> None:
        """`fit` has built the model. Keras's own way fails on several workers."""

    _symbolic_build = _maybe_symbolic_build

    def compile(
        self,
        optimizer: Any = "adam",
        *,
        metrics: Any = None,
        jit_compile: bool | str = "auto",
        run_eagerly: bool = False,
        steps_per_execution: int = 1,
    ) -> None:
        """Keras's `compile`, without a loss. Metrics see 1 for P and 0 for U.

        By default the step is compiled with XLA on TensorFlow and JAX, and is eager on PyTorch.
        """
        if self._streams[-1] != ("positive", "negative"):
            checks.warn_of_stock_metrics(metrics)
        options: dict[str, Any] = {
            "run_eagerly": run_eagerly,
            "steps_per_execution": steps_per_execution,
        }
        options |= {} if metrics is None else {"metrics": metrics}
        xla = backend.COMPILES if jit_compile == "auto" else bool(jit_compile)
        xla = xla and not run_eagerly and self._strategy is None
        with backend.scope(self._strategy):
            super().compile(loss_scaled(optimizer, self), jit_compile=xla, **options)
        options["jit_compile"] = jit_compile
        self._compile_arguments = keras.saving.serialize_keras_object(options)
        self._build_optimizers()

    def _optimized(self) -> list[tuple[keras.Optimizer, list[keras.Variable]]]:
        """Each optimizer, with the variables that it updates."""
        return [(self.optimizer, trainable(self._networks()))]

    def _build_optimizers(self) -> None:
        if self.built and self.compiled:
            if "string" in self._rows.not_floats.values():
                self.jit_compile = False  # XLA has no strings
            for optimizer, variables in self._optimized():
                backend.check_scope(self._strategy, [*variables, *optimizer.variables])
                if not optimizer.built:
                    with backend.scope(self._strategy):
                        optimizer.build(variables)

    def make_train_function(self, force: bool = False) -> None:
        if self.train_function is None or force:
            run, calls = backend.step_function(self, self.train_step, True), itertools.count()

            def watched(*arguments: Any) -> Any:
                result = run(*arguments)  # on JAX the logs come with a state
                if next(calls) % 32 == 0:  # reading the loss waits for the device
                    logs = result if isinstance(result, dict) else result[0]
                    checks.check_finite(logs, self.step)
                return result

            self.train_function = watched

    def make_test_function(self, force: bool = False) -> None:
        if self.test_function is None or force:
            self.test_function = backend.step_function(self, self.test_step, False)

    def _follow_warmup(self) -> None:
        """Compiles the steps anew when the warm-up has ended."""
        warm = self._warmup is not None and bool(self.epoch.numpy() >= self._warmup)
        if warm != self._warm:
            self._warm = warm
            self.make_train_function(force=True)
            self.make_test_function(force=True)

    # Training and evaluating.

    def fit(self, x: Any = None, *args: Any, **kwargs: Any) -> keras.callbacks.History:
        """Keras's `fit`. Each step trains on `batch_size` labeled rows and as many of U.

        `x` and `validation_data` may each be:

        - an array or a dict of named arrays, with labels in which 1 marks a labeled positive;
        - a finite `tf.data` data set of such rows and labels, which is read once;
        - a `PUData`;
        - `PUData.batches`, or a `tf.data` data set of the same dicts, which is streamed.

        >>> import numpy as np
        >>> import pu_keras as pu
        >>> x = np.arange(100.0).reshape(-1, 1) / 100
        >>> model = pu.NNPU(keras.layers.Dense(1), prior=0.4)
        >>> model.compile("adam", jit_compile=False)
        >>> model.fit(x, x[:, 0] >= 0.8, batch_size=16, epochs=2, verbose=0).epoch
        [0, 1]
        """
        options = feeding.keywords(keras.Model.fit, x, args, kwargs)
        x, valid, valid_size = feeding.for_fit(x, options, self.seed, self._streams)
        self._take(feeding.form_of("x", x, type(self).__name__, self._streams), "x")
        if self._blends:
            checks.check_blendable(self, self._rows, feeding.each_batch(x))
        self._encoder = feeding.encoder_of(x, self._rows, self._encoder)
        checks.check_pixel_range(self.network, self._encoder)
        self._warn_if_uncopyable()
        if not self.step.numpy():
            checks.check_ids(self._networks(), drawn_behind(x))
        if options.get("verbose", "auto"):
            devices.announce(checks.precision_of(self))

        x, training, steps = feeding.resumable(x, self.step, options.get("steps_per_epoch"))
        x, options["steps_per_epoch"] = replicas.sharded(self._strategy, x, steps)
        held_out, self._validated_on = training, lambda: None
        if valid is not None:
            valid = self._held_out("validation_data", valid, None, valid_size)
            steps = options.get("validation_steps")
            sharded = replicas.sharded(self._strategy, valid, steps)
            options["validation_data"], options["validation_steps"] = sharded
            # In a function, since TensorFlow would export a data set with the model.
            held_out, self._validated_on = valid.take(steps) if steps else valid, lambda: valid

        callbacks = keras.tree.flatten(options.get("callbacks") or [])
        options["callbacks"] = [self._epoch_hooks(training, held_out), *callbacks]
        internals.start_fit_at(self, None)  # an interrupted `fit` may have left a checkpoint's
        history = super().fit(x, **options | {"shuffle": False})  # the batches shuffle themselves
        self._end_fit(training)
        self._agree()
        return history

    def evaluate(self, x: Any = None, *args: Any, **kwargs: Any) -> Any:
        """Keras's `evaluate`, on whatever `fit` takes."""
        if internals.is_validation(kwargs):
            return super().evaluate(x, *args, **kwargs)
        options = feeding.keywords(keras.Model.evaluate, x, args, kwargs)
        x = self._held_out("x", x, options.pop("y", None), options.pop("batch_size", None))
        x, options["steps"] = replicas.sharded(self._strategy, x, options.get("steps"))
        self._follow_warmup()
        return super().evaluate(x, **options)

    def predict(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        """Keras's `predict`, on rows as the network reads them."""
        return super().predict(feeding.with_object_strings(x), *args, **kwargs)

    def _held_out(self, name: str, x: Any, labels: Any, size: int | None) -> Any:
        batches = feeding.held_out(name, x, labels, size, self.seed, self._encoder)
        streams = dict.fromkeys([*self._streams, ("positive", "unlabeled")])
        self._take(feeding.form_of(name, batches, type(self).__name__, streams), name)
        return batches

    def _take(self, form: RowForm, name: str) -> None:
        """Builds the model for the first form of rows, and refuses any other."""
        if not self.built:
            self._build_on(form)
        elif form != self._rows:
            raise PUError(f"`{name}` must have {self._rows}. Received: {form}")
        self._build_optimizers()

    def _warn_if_uncopyable(self) -> None:
        if not self._generative and has_own_classes(self.network) and not self.step.numpy():
            try:
                self._network_copy()
            except NotRebuildable as error:
                warnings.warn(
                    f"{error} Until then, its classifier can predict and be exported, but it "
                    "shares its weights with this model, and neither can be saved.",
                    stacklevel=3,
                )

    def _epoch_hooks(self, training: Batches, held_out: Batches) -> keras.callbacks.Callback:
        """The first callback, so a loss of NaN stops the run before a checkpoint is written."""

        def begin(epoch: int, logs: Logs) -> None:
            self._follow_warmup()
            self._begin_epoch(training)

        def end(epoch: int, logs: Logs) -> None:
            checks.check_finite(logs, self.step)
            self.epoch.assign_add(1)
            self._end_epoch(training, held_out)
            self._agree()

        return keras.callbacks.LambdaCallback(on_epoch_begin=begin, on_epoch_end=end)

    def _agree(self) -> None:
        """Gives all workers the chief's estimates, since their pipelines may shuffle otherwise."""
        own = [v for v in vars(self).values() if isinstance(v, keras.Variable)]
        own = [variable for variable in own if variable.dtype == "float32"]
        if own and self._strategy is not None:
            values, _ = replicas.from_chief(self._strategy, lambda: ([v.numpy() for v in own], {}))
            for variable, value in zip(own, values, strict=True):
                variable.assign(value)

    # Saving.

    @classmethod
    def _arguments(cls) -> dict[str, Any]:
        """The arguments that the class takes, its parents' included, with their defaults."""
        left_out = ("self", "network") if cls._generative else ("self",)
        return {
            name: parameter.default
            for parent in reversed(cls.__mro__)
            if issubclass(parent, PUModel)
            for name, parameter in inspect.signature(parent.__init__).parameters.items()
            if name not in left_out and parameter.kind is not parameter.VAR_KEYWORD
        }

    def _values(self) -> dict[str, Any]:
        """The values of those arguments. It refuses a class that doesn't keep them all."""
        if missing := [name for name in self._arguments() if not hasattr(self, name)]:
            raise PUError(
                f"{type(self).__name__} must keep each argument of `__init__` in an attribute of "
                f"the same name, so that it can be saved. Missing: {missing}"
            )
        return {name: getattr(self, name) for name in self._arguments()}

    def _settings(self) -> dict[str, Any]:
        """Those values that are numbers, text or None."""
        return {k: v for k, v in self._values().items() if isinstance(v, int | float | str | None)}

    def get_config(self) -> dict[str, Any]:
        config = self._values()
        if self._encoder is not None:
            spec = json.dumps(self._encoder.spec.to_json())
            config["encoder"] = {"spec": spec, "layer": self._encoder.layer}
        return {"name": self.name, **keras.saving.serialize_keras_object(config)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        arguments = keras.saving.deserialize_keras_object(config)
        encoder = arguments.pop("encoder", None)
        model = cls(**arguments)
        if encoder is not None:
            model._encoder = Encoder(spec_from_json(json.loads(encoder["spec"])), encoder["layer"])
        return model

    def get_build_config(self) -> dict[str, Any] | None:
        if not self.built:
            return None
        return {"input_shape": self._rows.batch_shape, "types": self._rows.not_floats}

    def build_from_config(self, config: dict[str, Any]) -> None:
        shape = each(lambda shape: tuple(shape[1:]), config["input_shape"])
        self._build_on(RowForm(shape, config.get("types", {})))

    def get_compile_config(self) -> dict[str, Any]:
        if not self.compiled:
            return {}
        optimizers = keras.saving.serialize_keras_object([o for o, _ in self._optimized()])
        return {**self._compile_arguments, "optimizers": optimizers}

    def compile_from_config(self, config: dict[str, Any]) -> None:
        arguments = keras.saving.deserialize_keras_object(config)
        self.compile(*arguments.pop("optimizers"), **arguments)


def trainable(networks: list[keras.Layer]) -> list[keras.Variable]:
    return [variable for network in networks for variable in network.trainable_variables]
