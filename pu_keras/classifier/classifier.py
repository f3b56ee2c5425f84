"""`Classifier`: raw input, preprocessing, network, calibration, decision."""

from __future__ import annotations

import tempfile
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from pu_keras.classifier import folder, scoring
from pu_keras.classifier.core import Core
from pu_keras.classifier.explaining import Explainer
from pu_keras.classifier.new_input import NewInput, check_scores_target
from pu_keras.classifier.overwriting import check_file
from pu_keras.classifier.profile import Profile
from pu_keras.classifier.scorer import Scorer, score
from pu_keras.classifier.scoring_copy import export_folder
from pu_keras.classifier.seen_rows import SeenRows
from pu_keras.data.inputs import raw
from pu_keras.data.inputs.raw import Raw
from pu_keras.data.inputs.registry import read_new
from pu_keras.data.provenance import Provenance
from pu_keras.data.pudata import PUData, check_data
from pu_keras.data.splits import hashes_of
from pu_keras.estimates.labeling import Labeling
from pu_keras.estimates.posterior import ScoredRows
from pu_keras.estimates.scores import Estimate
from pu_keras.export.result import ExportResult
from pu_keras.utils.deferred import pl
from pu_keras.utils.errors import PUError, check_prior, check_share
from pu_keras.utils.files import PathLike

if TYPE_CHECKING:
    import keras

SAMPLE_ROWS = 256
SAMPLE_BYTES = 16 * 2**20


@dataclass(frozen=True, eq=False, repr=False)
class Classifier(Core):
    """What every method ends in. Get one from `train`, `to_classifier` or `Classifier.load`.

    Its input `x` is like the training data: an array, a `.npy` file or a `tf.data` data set of
    rows; a table file or frame; or a folder, a file or a list of files of images; or
    strings, or a folder of text files.

    >>> x = np.random.default_rng(0).normal(size=(600, 2))
    >>> data = pu.PUData.simulate(x, x[:, 0] > 0, labeled_share=0.5)
    >>> classifier = pu.train(data, time_budget=0.1, verbose=False)
    >>> classifier.predict([[2.0, 0.0], [-2.0, 0.0]]).tolist()
    [1, 0]
    >>> classifier.explain([[2.0, 0.0]])["reason_1"][0]
    'number 0 = 2'

    The first three attributes are public. The others, and those of `Core`, are for the package.

    Attributes:
        method: The name of the method that trained it.
        threshold: The probability from which a row is called positive.
        report: The contents of `report.json`, if it came from `train` or `tune` and wasn't
            adjusted.
        page: `report.html`.
        hidden: The hidden positives, or the file that holds them.
        provenance: What it was trained on, and how that was read.
        seen: Hashes of its training rows, with their held-out scores.
        path: The model folder that it was loaded from or trained into.
        search: The rows and verdicts that it was trained on, while they are in no folder. Only
            the package `search` looks inside.
    """

    report: dict[str, Any] | None = None
    page: str | None = None
    hidden: pl.DataFrame | folder.StoredRanking | None = None
    provenance: Provenance = field(default_factory=Provenance)
    seen: SeenRows | None = None
    path: Path | None = None
    search: object = None

    @classmethod
    def calibrated(
        cls, model: keras.Model, data: PUData, labeling: Labeling, method: str
    ) -> Classifier:
        """For the rest of the package: calibrates a scorer, and keeps a few rows of `data`."""
        count = int(np.clip(SAMPLE_BYTES // data.inputs.row_bytes, 32, SAMPLE_ROWS))
        random = np.random.default_rng(0)
        picks = [random.permutation(data.positive)[: count // 4]]
        picks.append(random.permutation(data.population)[: count - len(picks[0])])
        rows = data.raw(random.permutation(np.concatenate(picks)))
        kept = {"rows": rows, "profile": Profile.of_data(data), "provenance": data.provenance}
        return cls(
            Scorer(model, data.spec, rows),
            data.spec,
            labeling,
            labeling.calibrate(),
            method,
            **kept,
        )

    @property
    def hidden_positives(self) -> pl.DataFrame | None:
        """A polars frame of the unlabeled rows, likeliest positive first."""
        return self.hidden.read() if isinstance(self.hidden, folder.StoredRanking) else self.hidden

    def predict_proba(self, x: Any, *, strict: bool = False, **options: Any) -> np.ndarray:
        """Each row's probability of being positive. `options` are those of `PUData.from_table`.

        If a column of `x`, or its scores, plainly differ from the training data's, a warning says
        how. With `strict`, that is a `PUError`.
        """
        return scoring.column(self, "probability", x, strict, options)

    def predict(self, x: Any, *, strict: bool = False, **options: Any) -> np.ndarray:
        """1 for each row whose probability reaches the threshold, and 0 for the others."""
        return scoring.column(self, "prediction", x, strict, options)

    def explain(self, x: Any, **options: Any) -> pl.DataFrame:
        """For each row, the three columns or words that raise its score most, with their values.

        The polars frame has `reason_1` to `reason_3`, which read like "amount = 950". A cell is
        empty if nothing further raises the score. Images have no reasons.
        """
        if "keep" in options:
            raise PUError("`keep` has no effect on reasons. Use `write_scores` with `explain`.")
        explainer, parts = Explainer(self), []
        for chunk in NewInput.open(self.spec, x, **options).chunks:
            scoring.refuse_unreadable(chunk)
            parts.append(scoring.chunk_reasons(explainer, chunk))
        return pl.DataFrame({name: cells.tolist() for name, cells in raw.join(parts).items()})

    def _explain_raw(self, rows: Raw) -> dict[str, np.ndarray]:
        return Explainer(self).reasons(rows)

    def write_scores(
        self,
        x: Any,
        path: PathLike,
        *,
        overwrite: bool = False,
        explain: bool = False,
        strict: bool = False,
        top: int | None = None,
        only_open: bool = False,
        **options: Any,
    ) -> None:
        """Writes a CSV file with `probability` and `prediction` for each row, a chunk at a time.

        The id, the columns named in `keep`, or a file's name come first. An unreadable file gets
        empty scores, and the cause in `error`.

        Args:
            explain: Add the columns of `explain`.
            strict: Write nothing, and raise, where `predict_proba` would warn.
            top: Write only that many rows, by their probability, times any value. `row` counts
                them in `x`, from 0.
            only_open: Leave out the rows that are labeled, or have a verdict in the ledger.
        """
        check_scores_target(x, path, overwrite, top, *self.provenance.paths)
        if only_open:
            x = _with_search().open_rows(self, x, options)
        scored = scoring.Scoring(self, NewInput.open(self.spec, x, **options))
        scoring.write_scores(scored, path, overwrite, explain, strict, top)

    def evaluate(self, data: PUData | None = None) -> dict[str, Estimate]:
        """Estimates `prior`, `accuracy`, `precision`, `recall`, `f1` and `auc`, with intervals.

        By default they come from the held-out scores kept since training. New PU `data`, which
        the classifier hasn't trained on, gives them for that data's population. Any training rows
        among it count with their held-out scores. If a review corrected the classifier, the new
        labels aren't taken for a random sample either.
        """
        if data is None:
            return self.labeling.estimates(self.cut, self.target_prior)
        scores = self._scores_of(data := check_data(data).without_copies())
        if self.seen is not None:
            hashes = np.concatenate([*map(hashes_of, data.chunks(spec=self.spec))])
            scores = self.seen.held_out(hashes, scores)[1]
            data, scores = data.take(~np.isnan(scores)).with_both_sides(), scores[~np.isnan(scores)]
        if self.labeling.basis == "assumption":
            return Labeling.of(scores, data).estimates(self.cut)
        rows = ScoredRows.of(scores[data.population], data.labels[data.population])
        return self.labeling.posterior.carried_to(rows).metrics(self.cut)

    def _scores_of(self, data: PUData, positions: np.ndarray | None = None) -> np.ndarray:
        data.check_fits(self.spec)
        return score(self.scorer, data.chunks(positions, self.spec))

    def threshold_for(
        self, *, precision: float | None = None, recall: float | None = None
    ) -> float:
        """The lowest threshold with that estimated precision, or the highest with that recall."""
        labeling = self.labeling
        scores, precisions, recalls = labeling.posterior.precision_recall(self.target_prior)
        if recall is not None and precision is None:
            chosen = scores[recalls >= check_share("recall", recall, allow_one=True)][-1]
        elif precision is not None and recall is None:
            # An estimate from a handful of positives reaches any precision by chance.
            sound = recalls * len(labeling.held.positive) >= min(10, len(labeling.held.positive))
            precisions = precisions if labeling.informative else np.zeros_like(precisions)
            enough = sound & (precisions >= check_share("precision", precision, allow_one=True))
            if not enough.any():
                raise PUError(
                    f"No threshold reaches a `precision` of {precision}. The highest that the "
                    f"held-out data supports is {precisions[sound].max():.3f}."
                )
            chosen = scores[enough][0]
        else:
            raise PUError("Give either `precision` or `recall`.")
        probability = self.final_calibration.probability(chosen - 1e-5)  # room for rounding
        return float(np.clip(probability, 1e-30, 1 - 1e-7))

    def adjusted(self, *, prior: float | None = None, threshold: float | None = None) -> Classifier:
        """A copy for a population with another `prior`, or with another `threshold`."""
        changes: dict[str, Any] = {}
        if prior is not None:
            changes["target_prior"] = check_prior(prior)
        if threshold is not None:
            changes["threshold"] = check_share("threshold", threshold)
        return replace(self, **changes, report=None, page=None) if changes else self

    def save(self, path: PathLike, *, overwrite: bool = False, private: bool = False) -> None:
        """Writes a model folder, with its search. `private` leaves out rows, names and paths."""
        _with_search().save(self, Path(path), overwrite, private)

    def without_rows(self) -> Classifier:
        """For the rest of the package: the classifier that ships. It holds no row and no path."""
        about_rows: dict[str, Any] = dict.fromkeys(("rows", "report", "page", "hidden", "seen"))
        return replace(self, **about_rows, provenance=Provenance(), path=None, search=None)

    @classmethod
    def load(cls, path: PathLike, *, custom_objects: dict[str, Any] | None = None) -> Classifier:
        """Reads a model folder. `custom_objects` names any unregistered layers of your own."""
        return cls(**folder.load(path, custom_objects), path=Path(path).absolute())

    def export(
        self,
        path: PathLike,
        *,
        format: str | None = None,
        quantize: str | None = None,
        data: Any = None,
        version: int | None = None,
        overwrite: bool = False,
        edge_runner: bool = False,
    ) -> ExportResult:
        """Writes a SavedModel, a TFLite or an ONNX file, and checks it in a new process.

        Args:
            format: `"saved_model"`, `"tflite"` or `"onnx"`. By default it follows `path`.
                `"folder"` writes a model folder that only scores and serves, and holds no row.
            quantize: `"float16"` or `"int8"`, for TFLite.
            data: Real input to calibrate int8 and check the export on, in place of the rows kept
                with the classifier.
            version: The SavedModel's version. By default the next one in `path`.
            edge_runner: Also write `edge_runner.py` beside a TFLite file, which scores files on a
                device.
        """
        from pu_keras.backends import ON_TENSORFLOW

        for file in filter(Path.is_file, (Path(path), Path(f"{path}.json")) if overwrite else ()):
            check_file(file, overwrite, data, *self.provenance.paths)
        if format == "folder":
            unused = {"quantize": quantize, "data": data, "version": version}
            return self._export_folder(path, overwrite, unused | {"edge_runner": edge_runner})
        rows, categories = (self.rows, {}) if data is None else self._some_rows(data)
        checked = self if data is None else replace(self, rows=rows)
        options: dict[str, Any] = {"format": format, "quantize": quantize, "version": version}
        options |= {"overwrite": overwrite, "edge_runner": edge_runner, "categories": categories}
        if not ON_TENSORFLOW:
            return checked._export_elsewhere(path, options)
        from pu_keras.export.exporter import export

        return export(checked, path, **options)

    def _export_folder(
        self, path: PathLike, overwrite: bool, unused: dict[str, Any]
    ) -> ExportResult:
        for name in (name for name, value in unused.items() if value not in (None, False)):
            raise PUError(f"`{name}` has no effect on the format 'folder'. Leave it out.")
        return export_folder(self, Path(path), overwrite)

    def _export_elsewhere(self, path: PathLike, options: dict[str, Any]) -> ExportResult:
        from pu_keras.backends.elsewhere import on_tensorflow
        from pu_keras.networks.copying import has_own_classes

        if has_own_classes(self.scorer.model):
            raise PUError(
                "Exporting a network with classes of your own needs TensorFlow in this program. "
                "Save the classifier, and load and export it with KERAS_BACKEND=tensorflow."
            )
        bare = replace(self.without_rows(), rows=self.rows)
        with tempfile.TemporaryDirectory() as scratch:
            bare.save(saved := Path(scratch) / "model")
            found = on_tensorflow("Exporting", _export_saved, saved, path, options)
        return ExportResult(**found | {"path": Path(found["path"])})

    def _some_rows(self, data: Any) -> tuple[Raw, dict[str, list[str]]]:
        """A random sample of `data`, which may be larger than memory, and its known categories."""
        categories: dict[str, set[str]] = {}
        random = np.random.default_rng(0)
        rows: list[Raw] = []
        keys = np.empty(0)
        for chunk in read_new(self.spec, data):
            readable = chunk.raw if chunk.failed is None else raw.pick(chunk.raw, ~chunk.failed)
            keys = np.concatenate([keys, random.random(raw.count(readable))])
            lowest = np.argsort(keys)[: 2 * SAMPLE_ROWS]
            rows, keys = [raw.pick(raw.join([*rows, readable]), lowest)], keys[lowest]
            levels = chunk.inputs.levels if chunk.inputs else {}
            for column in self.spec.features(readable)[0]:
                known = filter(column.code, levels.get(column.name, ()))
                categories.setdefault(column.name, set()).update(known)
        if not len(keys):
            raise PUError("`data` must hold at least one readable row.")
        return rows[0], {name: sorted(values) for name, values in categories.items()}

    def __getstate__(self) -> dict[str, Any]:
        """The fields alone, since traced functions and opened tables can't be copied."""
        return {each.name: getattr(self, each.name) for each in fields(self)} | {"search": None}

    def __repr__(self) -> str:
        return f"Classifier({self.method}, prior={self.prior:.3g}, threshold={self.threshold:.3g})"


def _with_search() -> ModuleType:
    """The library's one link to the search, for the two public methods that need a ledger."""
    from pu_keras.search import model_folder

    return model_folder


def _export_saved(saved: str, path: str, options: dict[str, Any]) -> dict[str, Any]:
    from pu_keras.export.exporter import export

    return asdict(export(Classifier.load(saved), path, **options))
