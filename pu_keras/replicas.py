"""Training on several replicas, with every workaround for Keras under `tf.distribute`.

Stock `fit` fails there in its symbolic build and when it reduces scalar logs. It also clips
gradients and checks them for overflow before they are summed, and lets batch norm's statistics
drift apart. So the step, its logs and the reduction of gradients are ours.
"""

import io
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pu_keras import archive, internals
from pu_keras.errors import PUError

Cut = Callable[[tf.data.Dataset], tf.data.Dataset]
Loader = Callable[[Cut | None], tf.data.Dataset]
Stored = tuple[list[np.ndarray], dict[str, Any]]


def count() -> int:
    """Inside a step, the number of replicas."""
    context = tf.distribute.get_replica_context()
    return 1 if context is None else int(context.num_replicas_in_sync)


def number() -> tf.Tensor:
    """Inside a step, this replica's number."""
    own = tf.distribute.get_replica_context().replica_id_in_sync_group if count() > 1 else 0
    return tf.cast(own, "int64")


def gathered(values: tf.Tensor) -> tf.Tensor:
    """Inside a step, the values of all replicas end to end. Gradients flow back to each."""
    return values if count() == 1 else tf.distribute.get_replica_context().all_gather(values, 0)


def averaged(values: list[Any]) -> list[tf.Tensor]:
    """Inside a step, each value's mean over the replicas."""
    if count() == 1 or not values:
        return values
    dense = [tf.identity(tf.convert_to_tensor(v)) for v in values]  # each gets a device
    return list(tf.distribute.get_replica_context().all_reduce("MEAN", dense))


def stepper(
    strategy: tf.distribute.Strategy,
    step: Callable[[Any], dict[str, tf.Tensor]],
    optimizers: list[keras.Optimizer],
    trained: list[keras.layers.Layer],
) -> Callable[[Any], dict[str, tf.Tensor]]:
    """`step` on every replica. It must give its optimizers gradients that are `averaged`."""
    norms = [layer for layer in trained if isinstance(layer, keras.layers.BatchNormalization)]
    statistics = [v for layer in norms for v in (layer.moving_mean, layer.moving_variance)]

    def on_replica(batch: Any) -> dict[str, tf.Tensor]:
        logs = step(batch)
        for variable, mean in zip(statistics, averaged(statistics), strict=True):
            variable.assign(mean)
        return logs

    def run(batch: Any) -> dict[str, tf.Tensor]:
        with internals.gradients_unreduced(optimizers):
            logs = strategy.run(on_replica, (batch,))
        return {name: strategy.reduce("MEAN", value, None) for name, value in logs.items()}

    return run


def sharded(
    strategy: tf.distribute.Strategy, load: Loader, steps: int | None
) -> tuple[tf.distribute.DistributedDataset, int | None]:
    """Each replica's equal share of every global batch, and an epoch's steps if they are known.

    Rows that are left over are dropped. `load` gets a function that cuts global batches down to
    this worker's, and may read their rows after that.
    """
    total, whole = strategy.num_replicas_in_sync, load(None)
    sizes = [rows.shape[0] for rows in tf.nest.flatten(whole.element_spec)]
    size = min((size for size in sizes if size is not None), default=total)
    if size < total:
        raise PUError(f"A batch must have a row for each of the {total} replicas. Received: {size}")
    if steps is None and None not in sizes and whole.cardinality() > 0:
        steps = int(whole.cardinality())

    def enough(*batch: Any) -> tf.Tensor:
        return tf.reduce_all([tf.shape(rows)[0] >= total for rows in tf.nest.flatten(batch)])

    def for_worker(context: tf.distribute.InputContext) -> tf.data.Dataset:
        local = total // context.num_input_pipelines
        first = context.input_pipeline_id * local

        def shares(rows: tf.Tensor) -> tf.Tensor:
            each = (rows.shape[0] or tf.shape(rows)[0]) // total
            mine = rows[first * each : (first + local) * each]
            return tf.reshape(mine, (local, each, *rows.shape[1:]))

        def split(*batch: Any) -> tf.data.Dataset:
            parts = batch[0] if isinstance(batch[0], dict) else batch
            return tf.data.Dataset.from_tensor_slices(tf.nest.map_structure(shares, parts))

        mine = load(lambda batches: batches.filter(enough).flat_map(split))
        # Before each step on finite input, the workers would ask each other whether it has ended.
        return mine if steps is None else mine.repeat()

    return strategy.distribute_datasets_from_function(for_worker), steps


def is_chief(strategy: tf.distribute.Strategy | None) -> bool:
    """Whether this process is the one that writes."""
    return strategy is None or bool(strategy.extended.should_checkpoint)


def from_chief(
    strategy: tf.distribute.Strategy | None, work: Callable[[], Stored | None]
) -> Stored | None:
    """Runs `work` on the chief, and gives every worker its arrays and facts, or its error."""
    if strategy is None or strategy.cluster_resolver is None:
        return work()
    message = io.BytesIO()
    if is_chief(strategy):
        arrays: list[np.ndarray] = []
        outcome: dict[str, Any]
        try:
            result = work()
            arrays, outcome = (result[0], {"facts": result[1]}) if result else ([], {})
        except (PUError, OSError) as error:
            outcome = {"error": str(error)}
        np.savez(message, *arrays, outcome=json.dumps(outcome))
    words = np.frombuffer(message.getvalue() + bytes(-message.tell() % 4), np.int32)
    parts = strategy.experimental_distribute_values_from_function(
        lambda c: tf.constant(words if c.replica_id_in_sync_group == 0 else [0], "int32")
    )
    received = strategy.gather(parts, 0).numpy()[: 1 - strategy.num_replicas_in_sync or None]
    with np.load(io.BytesIO(received.tobytes()), allow_pickle=False) as file:
        outcome = json.loads(str(file["outcome"]))
        if "error" in outcome:
            raise PUError(outcome["error"])
        arrays = [file[f"arr_{i}"] for i in range(len(file.files) - 1)]
    return (arrays, outcome["facts"]) if outcome else None


def read_on_chief(strategy: tf.distribute.Strategy | None, path: Path) -> Stored | None:
    """The chief's archive at `path`, if it has one. Workers need no shared disk."""
    return from_chief(strategy, lambda: archive.read(path) if path.exists() else None)


def tasks() -> int:
    """The number of training processes that `TF_CONFIG` describes: 0 if it is not set."""
    text = os.environ.get("TF_CONFIG", "").strip() or "{}"
    try:
        config = json.loads(text)
        cluster = config.get("cluster")
        if not cluster:
            return 0
        task = config["task"]
        fine = set(cluster) <= {"chief", "worker"} and _lists_of_text(cluster.values())
        if fine and 0 <= int(task["index"]) < len(cluster[task["type"]]):
            return sum(map(len, cluster.values()))
    except (ValueError, KeyError, TypeError, AttributeError):
        pass
    raise PUError(
        "TF_CONFIG must be JSON, with a `cluster` of `worker` (and `chief`) addresses and a `task` "
        f"with the `type` and `index` of one of them. Received: {text[:300]}"
    )


def _lists_of_text(values: Iterable[Any]) -> bool:
    return all(isinstance(v, list) and all(isinstance(a, str) for a in v) for v in values)


@cache
def _joined(config: str) -> tf.distribute.Strategy:
    try:
        return tf.distribute.MultiWorkerMirroredStrategy()
    except RuntimeError as error:
        raise PUError(
            "To follow TF_CONFIG, `train` must come before any other use of TensorFlow."
        ) from error
    except (tf.errors.OpError, ValueError) as error:
        reason = getattr(error, "message", str(error)).strip().partition("\n")[0]
        raise PUError(f"The cluster in TF_CONFIG can't be joined: {reason}") from error


@contextmanager
def cluster() -> Iterator[tf.distribute.Strategy | None]:
    """The strategy that `TF_CONFIG` describes, if it is set. It waits for the other workers."""
    if not tasks():
        yield None
        return
    try:
        yield _joined(os.environ["TF_CONFIG"])
    except (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError) as error:
        raise PUError(
            "Another worker has stopped. Start them all again to go on from the last checkpoint."
        ) from error
