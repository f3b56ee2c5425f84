"""What the workers of a `tf.distribute` strategy share: batches, files and the cluster."""

from __future__ import annotations

import io
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from pu_keras.backends import check_tensorflow
from pu_keras.data.drawn import Drawn
from pu_keras.utils import archive
from pu_keras.utils.deferred import tf
from pu_keras.utils.errors import PUError

Stored = tuple[list[np.ndarray], dict[str, Any]]


def sharded(
    strategy: tf.distribute.Strategy | None, whole: tf.data.Dataset, steps: int | None
) -> tuple[Any, int | None]:
    """Each replica's equal share of every global batch, and an epoch's steps if they are known.

    Rows that are left over are dropped.
    """
    if strategy is None:
        return whole, steps
    total = strategy.num_replicas_in_sync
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

        def cut(batches: tf.data.Dataset) -> tf.data.Dataset:
            return batches.filter(enough).flat_map(split)

        reads_own_rows = isinstance(whole, Drawn) and not whole.has("map", "cache")
        mine = whole.changed(cut=cut) if reads_own_rows else cut(whole)
        # Before each step on finite input, the workers would ask each other whether it has ended.
        return mine if steps is None else mine.repeat()

    return strategy.distribute_datasets_from_function(for_worker), steps


def is_chief(strategy: tf.distribute.Strategy | None) -> bool:
    """Whether this process is the one that writes."""
    return strategy is None or bool(strategy.extended.should_checkpoint)


def from_chief(strategy: tf.distribute.Strategy | None, work: Callable[[], Stored]) -> Stored:
    """Runs `work` on the chief, and gives every worker its arrays and facts, or its error."""
    if strategy is None or strategy.cluster_resolver is None:
        return work()
    message = io.BytesIO()
    if is_chief(strategy):
        try:
            arrays, facts = work()
            np.savez(message, *arrays, outcome=json.dumps({"facts": facts}))
        except (PUError, OSError) as error:
            np.savez(message, outcome=json.dumps({"error": str(error)}))
    words = np.frombuffer(message.getvalue() + bytes(-message.tell() % 4), np.int32)
    parts = strategy.experimental_distribute_values_from_function(
        lambda c: tf.constant(words if c.replica_id_in_sync_group == 0 else [0], "int32")
    )
    received = strategy.gather(parts, 0).numpy()[: 1 - strategy.num_replicas_in_sync or None]
    with np.load(io.BytesIO(received.tobytes()), allow_pickle=False) as file:
        outcome = json.loads(str(file["outcome"]))
        if "error" in outcome:
            raise PUError(outcome["error"])
        return [file[f"arr_{i}"] for i in range(len(file.files) - 1)], outcome["facts"]


def read_on_chief(strategy: tf.distribute.Strategy | None, path: Path) -> Stored:
    """The chief's archive at `path`, or nothing if it has none. Workers need no shared disk."""
    return from_chief(strategy, lambda: archive.read(path) if path.exists() else ([], {}))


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
    check_tensorflow("TF_CONFIG")
    try:
        yield _joined(os.environ["TF_CONFIG"])
    except (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError) as error:
        raise PUError(
            "Another worker has stopped. Start them all again to go on from the last checkpoint."
        ) from error
