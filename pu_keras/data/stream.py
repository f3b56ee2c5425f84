"""The batches on JAX and PyTorch. Rows that fit stay on the device, and are drawn there."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import count, islice
from typing import Any, NoReturn

import keras
import numpy as np
from keras import ops

from pu_keras.backends import backend, check_tensorflow
from pu_keras.data.drawn import Batch, Drawn
from pu_keras.data.inputs import raw
from pu_keras.data.inputs.rows import MEMORY_LIMIT
from pu_keras.utils.errors import PUError


class Stream(Drawn, keras.utils.PyDataset):
    """What `PUData.batches` returns. Reading batch 0 begins another pass."""

    def __init__(self, source: Any):
        super().__init__()
        if any(tensor.dtype == "string" for tensor in source.data.spec.tensors.values()):
            check_tensorflow("Text")
        self.source, self._passes, self._first = source, count(), 0
        self._orders: dict[int, list[np.ndarray]] = {}

    @property
    def num_batches(self) -> int | None:
        return None if self.source.start is not None else len(self.source)

    def __len__(self) -> int:
        return len(self.source)

    def __iter__(self) -> Iterator[Batch]:
        return islice(map(self.__getitem__, count()), self.num_batches)

    def __getitem__(self, index: int) -> Batch:
        source, data = self.source, self.source.data
        if index == 0 and source.start is not None:
            self._first = int(source.start())
        elif index == 0 and source.reshuffled:
            self._first = next(self._passes) * len(source)
        epoch, step = divmod(self._first + index, len(source))
        if epoch not in self._orders:
            self._orders = {epoch: self._epoch(epoch)}
        draws = [order[step] for order in self._orders[epoch]]
        if source.mixed:
            positions = {"rows": np.concatenate([data.positive, data.population])[draws[0]]}
            marks = {"labeled": draws[0] < len(data.positive)}
        else:
            unlabeled = data.population[draws[1]]
            positions = {"positive": data.positive[draws[0]], "unlabeled": unlabeled}
            marks = {"labeled": data.labeled[unlabeled]} if data.single_sample else {}
        batch = self._fetch(positions) | raw.named(raw.each(ops.convert_to_tensor, marks))
        return batch if source.negative is None else batch | self._negative({"negative": draws[2]})

    def _epoch(self, epoch: int) -> list[np.ndarray]:
        """Each batch's draws from each pool. A small pool is shuffled and used again."""
        source, orders = self.source, []
        for i, pool in enumerate(source.pools):
            random = np.random.default_rng([source.seed, i, epoch])
            rounds = math.ceil(len(source) * source.size / pool)
            order = random.permuted(np.tile(np.arange(pool), (rounds, 1)), axis=1)
            orders.append(np.resize(order, (len(source), source.size)))
        return orders

    @cached_property
    def _fetch(self) -> Callable[[dict[str, np.ndarray]], Batch]:
        data = self.source.data
        if len(data) * data.inputs.row_bytes <= MEMORY_LIMIT:
            return self._on_device(data.raw(np.arange(len(data))))
        encode = backend.compiled(lambda rows: raw.each(data.encoder.layer, rows))
        return lambda positions: encode(raw.each(data.raw, positions))

    @cached_property
    def _negative(self) -> Callable[[dict[str, np.ndarray]], Batch]:
        return self._on_device(self.source.negative)

    def _on_device(self, rows: raw.Raw) -> Callable[[dict[str, np.ndarray]], Batch]:
        layer, tensors = self.source.data.encoder.layer, backend.compiled(lambda x: x)(rows)

        @backend.compiled
        def draw(tensors: raw.Raw, positions: Any) -> Batch:
            def encoded(which: Any) -> raw.Raw:
                return layer(raw.each(lambda tensor: backend.gather(tensor, which), tensors))

            return {name: encoded(which) for name, which in positions.items()}

        return lambda positions: draw(tensors, positions)

    @cached_property
    def element_spec(self) -> Batch:
        """The shapes and types of a batch, as `tf.data` gives them."""
        source = self.source
        rows = source.data.encoder.output
        keys = ["rows"] if source.mixed else ["positive", "unlabeled"]
        keys += [] if source.negative is None else ["negative"]
        marked = source.mixed or source.data.single_sample
        marks = {"labeled": keras.KerasTensor((None,), "bool")} if marked else {}
        return dict.fromkeys(keys, rows) | marks

    def take(self, steps: int) -> "Stream":
        """At most so many batches in a pass."""
        return self.changed(steps=min(steps, len(self.source)))

    def changed(self, **changes: Any) -> "Stream":
        return Stream(replace(self.source, **changes))

    def map(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Refuses, since these batches are not `tf.data`'s."""
        raise PUError(
            "`map` on batches needs KERAS_BACKEND=tensorflow. On another back end, put "
            "augmentation into the first layers of the network."
        )
