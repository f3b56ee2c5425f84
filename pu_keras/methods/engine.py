"""The plumbing that all methods share: building, XLA, loss scaling, replicas and random streams."""

import inspect
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pu_keras import internals, replicas
from pu_keras.data.pipeline import Pipeline
from pu_keras.data.pudata import PUData
from pu_keras.errors import PUError, check_seed, check_share
from pu_keras.inputs.encoding import Encoder, keras_inputs
from pu_keras.inputs.raw import Raw, named
from pu_keras.internals import sublayers
from pu_keras.methods import feeding
from pu_keras.methods.rows import RowForm
from pu_keras.methods.stepping import EpochHooks, stepper
from pu_keras.networks.copying import lookups

_ON_IDS = keras.layers.Embedding, keras.layers.IntegerLookup, keras.layers.CategoryEncoding


class Engine(internals.SelfBuildingModel):
    """A Keras model that trains on PU batches.

    All of its state is in weights and optimizers, and all of its randomness follows from `seed`
    and `step`. So any checkpoint of weights resumes exactly.
    """

    train_function: Any
    test_function: Any
    jit_compile: bool

    _streams: tuple[tuple[str, ...], ...] = (("positive", "unlabeled"),)
    """The sets of keys that a batch may have, besides the optional "labeled"."""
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
        self._validated_on: PUData | None = None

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

    def _begin_epoch(self, training: tf.data.Dataset) -> None:
        """Runs before each epoch, after any checkpoint has been restored."""

    def _end_epoch(self, training: tf.data.Dataset, validation: tf.data.Dataset | None) -> None:
        """Runs after each epoch, before the user's callbacks."""

    def _end_fit(self, training: tf.data.Dataset) -> None:
        """Runs when `fit` ends."""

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

    def fit(self, x: Any = None, *args: Any, **kwargs: Any) -> keras.callbacks.History:
        """Keras's `fit`. Each step trains on `batch_size` labeled rows and as many of U.

        `x` and `validation_data` may each be:

        - an array or a dict of named arrays, with labels in which 1 marks a labeled positive;
        - a finite `tf.data` data set of such rows and labels, which is read once;
        - a `PUData`;
        - `PUData.batches`, or a `tf.data` data set of the same dicts, which is streamed.

        >>> import pu_keras as pu
        >>> x = np.arange(100.0).reshape(-1, 1) / 100
        >>> model = pu.NNPU(keras.layers.Dense(1), prior=0.4)
        >>> model.compile("adam", jit_compile=False)
        >>> model.fit(x, x[:, 0] >= 0.8, batch_size=16, epochs=2, verbose=0).epoch
        [0, 1]
        """
        options = self._keywords(keras.Model.fit, x, args, kwargs)
        validation, held_size = options.pop("validation_data", None), options.get("batch_size")
        held_size = options.pop("validation_batch_size", None) or held_size
        x, held_out = self._training_batches(x, options, split=validation is None)
        validation = held_out if validation is None else validation
        self._check_batches("x", x)
        self._check_blending(x)
        if feeding.pipeline_behind(x) is not None:
            self._encoder = feeding.training_encoder(x, self._rows)
        self._before_fit()

        steps = options.get("steps_per_epoch")
        if isinstance(x, Pipeline) and not x.has("cache"):
            step = self.distribute_strategy.experimental_local_results(self.step.value)[0]
            load = feeding.after_steps(x, partial(x.source.stream, step.read_value))
            training, steps = x.applied_to(x.source.first_epoch()), steps or len(x.source)
        else:
            load, training = partial(feeding.cut_up, x), x if steps is None else x.take(steps)
        x, options["steps_per_epoch"] = self._distributed(load, steps)
        self._validated_on = None
        if validation is not None:
            load = self._held_out("validation_data", validation, None, held_size)
            validation, steps = load(None), options.get("validation_steps")
            options["validation_data"], options["validation_steps"] = self._distributed(load, steps)
            if self._encoder is not None and (behind := feeding.pipeline_behind(validation)):
                self._validated_on = behind.source.data
            validation = validation.take(steps) if steps else validation
        hooks = EpochHooks(training, validation)
        options["callbacks"] = [hooks, *keras.tree.flatten(options.get("callbacks") or [])]
        internals.start_fit_at(self, None)  # an interrupted `fit` may have left a checkpoint's
        history = super().fit(x, **options | {"shuffle": False})  # the batches shuffle themselves
        self._end_fit(training)
        self._agree()
        return history

    def evaluate(self, x: Any = None, *args: Any, **kwargs: Any) -> Any:
        """Keras's `evaluate`, on whatever `fit` takes."""
        if internals.is_validation(kwargs):
            return super().evaluate(x, *args, **kwargs)
        options = self._keywords(keras.Model.evaluate, x, args, kwargs)
        load = self._held_out("x", x, options.pop("y", None), options.pop("batch_size", None))
        x, options["steps"] = self._distributed(load, options.get("steps"))
        self._follow_phase()
        return super().evaluate(x, **options)

    def predict(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        """Keras's `predict`, on rows as the network reads them."""
        return super().predict(feeding.with_object_strings(x), *args, **kwargs)

    def _keywords(
        self, function: Any, x: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> dict[str, Any]:
        """The arguments after `x` of Keras's `fit` or `evaluate`, by their names."""
        given = inspect.signature(function).bind(self, x, *args, **kwargs).arguments
        for name in ("class_weight", "sample_weight"):
            if given.get(name) is not None:
                raise PUError(
                    f"`{name}` can't be used: a PU objective weighs the classes by the prior, and "
                    "needs U to be a plain sample of the population."
                )
        options = {name: value for name, value in given.items() if name not in ("self", "x")}
        return dict(options.pop("kwargs", {})) | options

    def _training_batches(
        self, x: Any, options: dict[str, Any], split: bool
    ) -> tuple[tf.data.Dataset, PUData | None]:
        """The batches, and the rows that `validation_split` holds out. It uses up its `options`."""
        data = feeding.as_data("x", x, options.pop("y", None))
        size, fraction = options.pop("batch_size", None), options.pop("validation_split", 0.0)
        if data is None:
            if size is not None or fraction:
                name = "validation_split" if size is None else "batch_size"
                raise PUError(f"`{name}` is for rows, and these are batches already. Remove it.")
            return x, None
        if not options.get("shuffle", True):
            raise PUError("`shuffle` can't be off: each step draws its labeled rows at random.")
        held_out, encoder = None, data.given_encoder
        if fraction and split:
            data, held_out = data.split(check_share("validation_split", fraction), seed=self.seed)
            data = data.encoded_by(encoder)
        negative = True if "negative" in self._streams[0] else None
        size = feeding.batch_size_of(x, size)
        return data.batches(size, seed=self.seed, negative=negative), held_out

    def _held_out(self, name: str, x: Any, labels: Any, size: int | None) -> replicas.Loader:
        """A loader of checked batches under the training data's encoder."""
        data = feeding.as_data(name, x, labels)
        if data is not None:
            x = data.batches(size or 256, seed=self.seed)
        load = feeding.held_out_loader(name, x, self._encoder)
        self._check_batches(name, load(None), held_out=True)
        return load

    def _before_fit(self) -> None:
        """Runs when the model is built and `fit` is about to train."""

    def _distributed(self, load: replicas.Loader, steps: int | None) -> tuple[Any, int | None]:
        """The batches and the number of steps to hand to Keras."""
        if self._strategy is None:
            return load(None), steps
        return replicas.sharded(self._strategy, load, steps)

    def _check_batches(self, name: str, dataset: tf.data.Dataset, held_out: bool = False) -> None:
        """Refuses batches that the method can't read, and builds the model for the first."""
        element = dataset.element_spec
        keys = set(element) - {"labeled"} if isinstance(element, dict) else set()
        allowed = [set(stream) - {"labeled"} for stream in self._streams]
        if keys not in allowed and not (held_out and keys == {"positive", "unlabeled"}):
            wanted = " or ".join(str(list(stream)) for stream in self._streams)
            raise PUError(
                f"`{name}` must be `PUData.batches(...)`, or a tf.data.Dataset of dicts with the "
                f"keys {wanted}, for {type(self).__name__}. Received: {element}"
            )
        form = feeding.form_of(name, {key: element[key] for key in keys})
        if not self.built:
            with self._scope():
                self._build_on(form)
        elif (form.shape, form.not_floats) != (self._rows.shape, self._rows.not_floats):
            raise PUError(f"`{name}` must have {self._rows}. Received: {form}")
        self._build_optimizers()

    def _check_blending(self, dataset: tf.data.Dataset) -> None:
        """Refuses to blend ids that arrive as floats. `build` has refused all other types."""
        if self._blends and any(isinstance(layer, _ON_IDS) for layer in sublayers(self)):
            for name, rows in named(next(iter(dataset))["unlabeled"]).items():
                if np.array_equal(rows, np.round(rows)) and np.max(rows) > 1:
                    raise self._cannot_blend(f"{name!r} holds whole numbers for an embedding")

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

    def _agree(self) -> None:
        """Gives all workers the chief's estimates, since their pipelines may shuffle otherwise."""
        own = [v for v in vars(self).values() if isinstance(v, keras.Variable)]
        own = [variable for variable in own if variable.dtype == "float32"]
        if own and self._strategy is not None:
            stored = replicas.from_chief(self._strategy, lambda: ([v.numpy() for v in own], {}))
            assert stored is not None
            for variable, value in zip(own, stored[0], strict=True):
                variable.assign(value)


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
