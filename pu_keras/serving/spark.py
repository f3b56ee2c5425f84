"""Scores a Spark DataFrame in Arrow batches, with a model that travels inside the job."""

import hashlib
import math
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from pyspark.sql import DataFrame, functions

from pu_keras import progress
from pu_keras.classifier import Classifier
from pu_keras.errors import PUError, check_choice
from pu_keras.inputs.registry import kind_of
from pu_keras.inputs.serving import Serving
from pu_keras.serving.model import load

OUTPUTS = ("probability", "prediction")
VALUES_AT_ONCE = 2**22
MODELS_KEPT = 4

Loaded = tuple[Classifier, Serving]
_loaded: dict[str, Loaded] = {}
"""The models that this worker process has loaded, by the digest of their files."""


def score(
    classifier: Any,
    frame: DataFrame,
    custom_objects: dict[str, Any] | None,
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
        classifier = load(Path(classifier), custom_objects)[0]
    serving = kind_of(classifier.spec).serving(classifier.spec)
    keys = serving.locate(frame.columns, "`frame`")
    serving.check_options(options)
    files = _files_of(classifier)
    digest = hashlib.sha256(b"".join(files.values())).hexdigest()

    @functions.arrow_udf("probability float, prediction int")  # type: ignore[call-overload]
    def pu_keras_scores(rows: pa.Array) -> pa.Array:
        return _score_batch(_load(digest, files, custom_objects), rows, options)

    inputs = functions.struct(*(frame[_quoted(key)].alias(name) for name, key in keys.items()))
    scores = pu_keras_scores(inputs)
    return frame.withColumns({name: scores[name] for name in OUTPUTS})


def _quoted(name: str) -> str:
    """Without backticks, Spark takes a point in a name for the field of a struct."""
    return "`" + name.replace("`", "``") + "`"


def _files_of(classifier: Classifier) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "model"
        replace(classifier, rows=None, report=None, page=None, hidden=None, origin=None).save(model)
        return {file.name: file.read_bytes() for file in sorted(model.iterdir())}


def _load(digest: str, files: dict[str, bytes], custom_objects: dict[str, Any] | None) -> Loaded:
    if digest not in _loaded:
        with tempfile.TemporaryDirectory() as folder:
            for name, content in files.items():
                (Path(folder) / name).write_bytes(content)
            _loaded[digest] = load(Path(folder), custom_objects)
        if len(_loaded) > MODELS_KEPT:
            del _loaded[next(iter(_loaded))]
    return _loaded[digest]


def _score_batch(loaded: Loaded, rows: pa.StructArray, options: dict[str, Any]) -> pa.StructArray:
    classifier, serving = loaded
    frame = pl.DataFrame(pa.RecordBatch.from_struct_array(rows))
    width = sum(math.prod(tensor.shape) for tensor in classifier.spec.tensors.values())
    with progress.verbosity(False):
        parts = [
            classifier._run(serving.read_frame(part, **options))
            for part in frame.iter_slices(max(1, VALUES_AT_ONCE // width))
        ]
    columns = [np.concatenate([part[name] for part in parts]) for name in OUTPUTS]
    return pa.StructArray.from_arrays(columns, OUTPUTS)
