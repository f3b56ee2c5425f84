"""Scores a Spark DataFrame in Arrow batches, with a model that is broadcast."""

import hashlib
import math
import tempfile
import warnings
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from pyspark.sql import Column, DataFrame, functions
from pyspark.sql.types import TimestampNTZType, TimestampType

from pu_keras.classifier.checking import InputCheck
from pu_keras.classifier.classifier import Classifier
from pu_keras.data.inputs.kind import Chunk
from pu_keras.data.inputs.raw import Raw
from pu_keras.data.inputs.registry import kind_of
from pu_keras.data.inputs.serving import SIGNATURE, Serving
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError, check_choice

OUTPUTS = ("probability", "prediction")
VALUES_AT_ONCE = 2**22
MODELS_KEPT, CHECKED_ROWS = 4, 5000

Loaded = tuple[Classifier, Serving]
_loaded: dict[str, Loaded] = {}
"""The models that this worker process has loaded, by the digest of their files."""


def score(
    classifier: Any,
    frame: DataFrame,
    custom_objects: dict[str, Any] | None,
    check: bool,
    options: dict[str, Any],
) -> DataFrame:
    """See `score_spark`. What can be checked on the driver is, before any job starts."""
    if not isinstance(frame, DataFrame):
        raise PUError(f"`frame` must be a Spark DataFrame. Received: {type(frame).__name__}")
    taken = [name for name in frame.columns if name.lower() in OUTPUTS]
    if taken:
        raise PUError(f"`frame` has a column {taken[0]!r} already. Rename it or drop it first.")
    for name in options:
        check_choice("options", name, ("decimal", "date_order"))
    if not isinstance(classifier, Classifier):
        classifier = Classifier.load(classifier, custom_objects=custom_objects)
    serving = kind_of(classifier.spec).serving(classifier.spec)
    keys = serving.locate(frame.columns, "`frame`")
    serving.check_options(options)
    columns = [_input(frame, key, serving, name).alias(name) for name, key in keys.items()]
    if check and not frame.isStreaming:
        _check(classifier, serving, frame.select(columns), options)
    files = _files_of(classifier)
    digest = hashlib.sha256(b"".join(files.values())).hexdigest()
    # A closure's size is limited. But Spark Connect has no context, and so can't broadcast.
    context = getattr(frame.sparkSession, "sparkContext", None)
    shared = context.broadcast(files) if context else SimpleNamespace(value=files)

    @functions.arrow_udf("probability float, prediction int")  # type: ignore[call-overload]
    def pu_keras_scores(rows: pa.Array) -> pa.Array:
        return _score_batch(_load(digest, shared, custom_objects), rows, options)

    # Spark would copy a deterministic function into any filter on its result, and run it twice.
    name, scores = f"pu_keras_{digest[:8]}", pu_keras_scores.asNondeterministic()
    scored = frame.withColumn(name, scores(functions.struct(*columns)))
    return scored.withColumns({output: scored[name][output] for output in OUTPUTS}).drop(name)


def _input(frame: DataFrame, key: str, serving: Serving, name: str) -> Column:
    """The frame's column `key`, for the model's input `name`.

    Spark puts a time without an offset into the session's zone, where training reads it as UTC. So
    if the training times had no offsets, a timestamp counts as the time that the session shows.
    """
    cells = frame[_quoted(key)]
    if not serving.columns or frame.schema[key].dataType != TimestampType():
        return cells
    offsets = serving.columns[[*serving.inputs[SIGNATURE]].index(name)].hints.get("offsets")
    zone = frame.sparkSession.conf.get("spark.sql.session.timeZone")
    if offsets is None and zone not in ("UTC", "Etc/UTC", "GMT", "Z", "+00:00"):
        warnings.warn(
            f"The model doesn't record whether the times in {key!r} had offsets in training, so "
            f"they are converted from Spark's time zone {zone} to UTC. If they had none, cast the "
            "column to timestamp_ntz, or train again.",
            stacklevel=4,
        )
    return cells.cast(TimestampNTZType()) if offsets == "no" else cells


def _quoted(name: str) -> str:
    """Without backticks, Spark takes a point in a name for the field of a struct."""
    return "`" + name.replace("`", "``") + "`"


def _files_of(classifier: Classifier) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "model"
        classifier.without_rows().save(model)
        return {file.name: file.read_bytes() for file in sorted(model.iterdir())}


def _load(digest: str, files: Any, custom_objects: dict[str, Any] | None) -> Loaded:
    if digest not in _loaded:
        with tempfile.TemporaryDirectory() as folder:
            for name, content in files.value.items():
                (Path(folder) / name).write_bytes(content)
            classifier = Classifier.load(folder, custom_objects=custom_objects)
            _loaded[digest] = classifier, kind_of(classifier.spec).serving(classifier.spec)
        if len(_loaded) > MODELS_KEPT:
            del _loaded[next(iter(_loaded))]
    return _loaded[digest]


def _score_batch(loaded: Loaded, rows: pa.StructArray, options: dict[str, Any]) -> pa.StructArray:
    classifier, serving = loaded
    parts = _raw_rows(serving, pa.table(pa.RecordBatch.from_struct_array(rows)), options)
    scores = np.concatenate([classifier.scorer(part) for part in parts])
    return pa.StructArray.from_arrays(classifier.decide(scores), OUTPUTS)


def _check(classifier: Classifier, serving: Serving, frame: DataFrame, options: Any) -> None:
    count = int(np.clip(VALUES_AT_ONCE // _width(serving), 100, CHECKED_ROWS))
    sample = frame.orderBy(functions.rand(0)).limit(count).toArrow()
    check = InputCheck(classifier, "`frame`")
    for rows in _raw_rows(serving, sample, options):
        check.add(Chunk(rows, {}), classifier.decide(classifier.scorer(rows))[0])
    check.tell(strict=False)


def _raw_rows(serving: Serving, table: pa.Table, options: dict[str, Any]) -> list[Raw]:
    """Times come with the session's zone, whose name may be one that only Java knows."""
    fields = [
        field.with_type(pa.timestamp(field.type.unit, "UTC"))
        if getattr(field.type, "tz", None)
        else field
        for field in table.schema
    ]
    frame = pl.DataFrame(table.cast(pa.schema(fields)))
    with progress.verbosity(False):
        parts = frame.iter_slices(max(1, VALUES_AT_ONCE // _width(serving)))
        return [serving.read_frame(part, **options) for part in parts]


def _width(serving: Serving) -> int:
    return sum(math.prod(tensor.shape) for tensor in serving.spec.tensors.values())
