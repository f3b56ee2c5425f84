"""Keras's `fit`, `evaluate` and `predict`, for PU data in each form that they accept."""

import inspect
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pu_keras import internals, replicas
from pu_keras.data.pipeline import Pipeline
from pu_keras.data.pudata import PUData
from pu_keras.errors import PUError, check_share
from pu_keras.inputs.raw import named
from pu_keras.internals import sublayers
from pu_keras.methods import feeding
from pu_keras.methods.engine import Engine
from pu_keras.methods.stepping import EpochHooks

_ON_IDS = keras.layers.Embedding, keras.layers.IntegerLookup, keras.layers.CategoryEncoding


class Fittable(Engine):
    """An engine that makes checked PU batches of its input, and builds itself for them."""

    _streams: tuple[tuple[str, ...], ...] = (("positive", "unlabeled"),)
    """The sets of keys that a batch may have, besides the optional "labeled"."""

    def __init__(self, **kwargs: Any):
        super().__init__(**kwargs)
        self._validated_on: PUData | None = None

    def _before_fit(self) -> None:
        """Runs when the model is built and `fit` is about to train."""

    def _begin_epoch(self, training: tf.data.Dataset) -> None:
        """Runs before each epoch, after any checkpoint has been restored."""

    def _end_epoch(self, training: tf.data.Dataset, validation: tf.data.Dataset | None) -> None:
        """Runs after each epoch, before the user's callbacks."""

    def _end_fit(self, training: tf.data.Dataset) -> None:
        """Runs when `fit` ends."""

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

    def _agree(self) -> None:
        """Gives all workers the chief's estimates, since their pipelines may shuffle otherwise."""
        own = [v for v in vars(self).values() if isinstance(v, keras.Variable)]
        own = [variable for variable in own if variable.dtype == "float32"]
        if own and self._strategy is not None:
            stored = replicas.from_chief(self._strategy, lambda: ([v.numpy() for v in own], {}))
            assert stored is not None
            for variable, value in zip(own, stored[0], strict=True):
                variable.assign(value)
