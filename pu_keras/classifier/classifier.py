"""`Classifier`: raw input, preprocessing, network, calibration, decision."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import keras
import numpy as np
import polars as pl

from pu_keras import export, progress
from pu_keras.classifier import folder
from pu_keras.classifier.inputs import raw_chunks
from pu_keras.classifier.parts import SAMPLE_ROWS, Parts, runner, score
from pu_keras.data.pudata import PUData, sample_of
from pu_keras.errors import PUError, check_share
from pu_keras.files import PathLike, check_free
from pu_keras.inputs import readers
from pu_keras.inputs.encoding import Encoder
from pu_keras.labeling.quality import estimate_quality, precision_recall
from pu_keras.labeling.scores import Estimate, HeldOut

_NOT_CSV = (".xlsx", ".xls", ".parquet", ".pq", ".tsv", ".json", ".jsonl", ".npy", ".gz", ".zip")


class Classifier:
    """What every method ends in. Get one from `train`, `to_classifier` or `Classifier.load`.

    Its input `x` is like the training data: an array, a `.npy` file or a `tf.data` data set of
    rows; a table file or frame; or a folder, a file or a list of files of images.
    """

    def __init__(self, parts: Parts):
        self._parts = parts

    @property
    def prior(self) -> float:
        """The share of positives that the probabilities assume."""
        return self._parts.target_prior or self._parts.prior

    @property
    def threshold(self) -> float:
        """The probability from which a row is called positive."""
        return self._parts.threshold

    @property
    def method(self) -> str:
        """The name of the method that trained it."""
        return self._parts.method

    @property
    def report(self) -> dict[str, Any] | None:
        """The contents of `report.json`, if it came from `train` or `tune` and wasn't adjusted."""
        return self._parts.report

    @property
    def hidden_positives(self) -> pl.DataFrame | None:
        """A polars frame of the unlabeled rows, likeliest positive first. See docs/formats.md."""
        return folder.hidden_positives(self._parts)

    @cached_property
    def model(self) -> keras.Model:
        """The Keras model from raw rows to `probability` and `prediction`."""
        return self._parts.model()

    @cached_property
    def _run(self) -> Callable[[np.ndarray], dict[str, np.ndarray]]:
        return runner(self.model)

    def predict_proba(self, x: Any, **options: Any) -> np.ndarray:
        """Each row's probability of being positive. `options` are those of `PUData.from_table`."""
        return self._column("probability", x, options)

    def predict(self, x: Any, **options: Any) -> np.ndarray:
        """1 for each row whose probability reaches the threshold, and 0 for the others."""
        return self._column("prediction", x, options)

    def write_scores(
        self, x: Any, path: PathLike, *, overwrite: bool = False, **options: Any
    ) -> None:
        """Writes a CSV file with `probability` and `prediction` for each row, a chunk at a time.

        The columns named in `keep`, or an image's `file`, come first. An unreadable image gets
        empty scores, and the reason in `error`.
        """
        check_free(path, overwrite)
        if str(path) == "-" or Path(path).suffix.lower() in _NOT_CSV:
            raise PUError(f"Scores go to a CSV file, such as scores.csv. Received: {path}")
        chunks = self._scored(x, options)
        first = next(chunks)
        with readers.csv_writer(path, list(first), overwrite) as write:
            for chunk in chain([first], chunks):
                for name in ("probability", "prediction") if self._failed(chunk).any() else ():
                    chunk[name] = np.where(self._failed(chunk), "", chunk[name].astype(str))
                write(list(chunk.values()))

    def _column(self, name: str, x: Any, options: dict[str, Any]) -> np.ndarray:
        if "keep" in options:
            raise PUError("`keep` has no effect on an array of scores. Use `write_scores`.")
        values = []
        for chunk in self._scored(x, options):
            for i in np.flatnonzero(self._failed(chunk)):
                raise PUError(f"The image {chunk['file'][i]} can't be read: {chunk['error'][i]}")
            values.append(chunk[name])
        return np.concatenate(values)

    def _failed(self, chunk: dict[str, np.ndarray]) -> np.ndarray:
        from_files = self._parts.spec.kind == "image" and "error" in chunk
        return chunk["error"] != "" if from_files else np.zeros(0, bool)

    def _scored(self, x: Any, options: dict[str, Any]) -> Iterator[dict[str, np.ndarray]]:
        count = 0
        with progress.bar("Scoring", None) as bar:
            for rows, kept in raw_chunks(x, self._parts.spec, **options):
                if len(rows):
                    scores = self._run(rows)
                    text = {f"{n}_input" if n in scores else n: v for n, v in kept.items()}
                    yield text | {name: scores[name] for name in ("probability", "prediction")}
                    count += len(rows)
                    bar.update(0 if self._failed(kept).size else len(rows))  # files have their own
        if not count:
            raise PUError(f"{x if isinstance(x, str | Path) else '`x`'} must not be empty.")

    def evaluate(self, data: PUData | None = None) -> dict[str, Estimate]:
        """Estimates `prior`, `accuracy`, `precision`, `recall`, `f1` and `auc`, with intervals.

        By default they come from the held-out scores kept since training. New PU `data`, which
        the classifier hasn't trained on, gives them for that data's population.
        """
        parts = self._parts
        threshold = parts.final_calibration.score_at(parts.threshold)
        if data is None:
            given = parts.prior if parts.prior_given else None
            return estimate_quality(parts.held, threshold, given, parts.target_prior)
        sample = sample_of(data).encoded_by(Encoder(parts.spec, parts.scorer))
        return estimate_quality(HeldOut.of(score(parts.scorer, sample.chunks()), sample), threshold)

    def threshold_for(
        self, *, precision: float | None = None, recall: float | None = None
    ) -> float:
        """The lowest threshold with that estimated precision, or the highest with that recall."""
        parts = self._parts
        scores, precisions, recalls = precision_recall(parts.held, parts.prior, parts.target_prior)
        if recall is not None and precision is None:
            chosen = scores[recalls >= check_share("recall", recall, allow_one=True)][-1]
        elif precision is not None and recall is None:
            # An estimate from a handful of positives reaches any precision by chance.
            sound = recalls * len(parts.held.positive) >= min(10, len(parts.held.positive))
            precisions = precisions if parts.held.informative else np.zeros_like(precisions)
            enough = sound & (precisions >= check_share("precision", precision, allow_one=True))
            if not enough.any():
                raise PUError(
                    f"No threshold reaches a `precision` of {precision}. The highest that the "
                    f"held-out data supports is {precisions[sound].max():.3f}."
                )
            chosen = scores[enough][0]
        else:
            raise PUError("Give either `precision` or `recall`.")
        probability = parts.final_calibration.probability(chosen - 1e-5)  # room for rounding
        return float(np.clip(probability, 1e-30, 1 - 1e-7))

    def adjusted(
        self, *, prior: float | None = None, threshold: float | None = None
    ) -> "Classifier":
        """A copy for a population with another `prior`, or with another `threshold`."""
        parts = self._parts
        if prior is not None:
            parts = replace(parts, target_prior=check_share("prior", prior), report=None, page=None)
        if threshold is not None:
            threshold = check_share("threshold", threshold)
            parts = replace(parts, threshold=threshold, report=None, page=None)
        return Classifier(parts)

    def save(self, path: PathLike, *, overwrite: bool = False, private: bool = False) -> None:
        """Writes a model folder. `private` leaves out every file that holds training rows."""
        folder.save(self._parts, path, overwrite=overwrite, private=private)

    @classmethod
    def load(cls, path: PathLike, *, custom_objects: dict[str, Any] | None = None) -> "Classifier":
        """Reads a model folder. `custom_objects` names any unregistered layers of your own."""
        return cls(folder.load(path, custom_objects))

    def export(
        self,
        path: PathLike,
        *,
        format: str | None = None,
        quantize: str | None = None,
        data: Any = None,
        version: int | None = None,
        overwrite: bool = False,
    ) -> export.ExportResult:
        """Writes a SavedModel or a TFLite file, and checks it in a new process.

        Args:
            format: `"saved_model"` or `"tflite"`. By default TFLite if `path` ends in `.tflite`.
            quantize: `"float16"` or `"int8"`, for TFLite.
            data: Real input to calibrate int8 and check the export on, in place of the rows kept
                with the classifier.
            version: The SavedModel's version. By default the next one in `path`.
        """
        parts = self._parts
        rows = parts.rows if data is None else self._some_rows(data)
        product = export.Product(self.model, parts.spec, self.prior, self.threshold, rows)
        return export.export(
            product, path, format=format, quantize=quantize, version=version, overwrite=overwrite
        )

    def _some_rows(self, data: Any) -> np.ndarray:
        """A random sample of all of `data`, which may be sorted and larger than memory."""
        random = np.random.default_rng(0)
        spec = self._parts.spec
        rows, keys = np.empty((0, *spec.shape), spec.dtype), np.empty(0)
        for chunk, kept in raw_chunks(data, spec):
            chunk = np.delete(chunk, np.flatnonzero(self._failed(kept)), axis=0)
            keys = np.concatenate([keys, random.random(len(chunk))])
            lowest = np.argsort(keys)[: 2 * SAMPLE_ROWS]
            rows, keys = np.concatenate([rows, chunk])[lowest], keys[lowest]
        if not len(rows):
            raise PUError("`data` must hold at least one readable row.")
        return rows

    def __getstate__(self) -> dict[str, Any]:
        return {"_parts": self._parts}  # traced functions can't be copied

    def __repr__(self) -> str:
        return f"Classifier({self.method}, prior={self.prior:.3g}, threshold={self.threshold:.3g})"
