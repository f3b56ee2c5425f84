"""`export`: writes a draft, checks it, and only then puts it in place."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import keras

from pu_keras.data.inputs.raw import Raw, count
from pu_keras.data.inputs.registry import kind_of
from pu_keras.data.inputs.serving import Feeds, Serving, raw_feeds
from pu_keras.data.tables.cells import listing
from pu_keras.export import description, runner, saved_model, tflite
from pu_keras.export.agreement import Agreement, Disagreement, Reference
from pu_keras.export.exportable import Exportable
from pu_keras.export.quantization import Unquantizable, with_int8_layers, with_small_weights
from pu_keras.export.quiet import quiet
from pu_keras.export.result import ExportResult
from pu_keras.utils import internals, progress
from pu_keras.utils.errors import PUError, check_choice, needs_extra
from pu_keras.utils.files import PathLike, atomic

FORMATS = ("saved_model", "tflite", "onnx")
QUANTIZATIONS = ("float16", "int8")
SYNTHETIC_ROWS = 64


def export(
    classifier: Exportable,
    path: PathLike,
    *,
    format: str | None = None,
    quantize: str | None = None,
    version: int | None = None,
    overwrite: bool = False,
    edge_runner: bool = False,
    categories: Mapping[str, Sequence[str]] | None = None,
) -> ExportResult:
    """Writes a SavedModel, TFLite or ONNX file that agrees with the model, or nothing at all.

    It is checked on the classifier's rows, and on `categories`: more values for each such column.
    """
    path = Path(path)
    if path.suffix.lower() in (".keras", ".h5", ".pb", ".pt"):
        raise PUError(f"An export is a .tflite or .onnx file, or a folder. Received: {path}")
    named = {".tflite": "tflite", ".onnx": "onnx"}.get(path.suffix.lower())
    format = format or named or "saved_model"
    if named and format in FORMATS and format != named:
        raise PUError(f"The name {path} doesn't fit the `format` {format!r}. Change one of them.")
    _check_options(classifier, format, quantize, version)
    if edge_runner:
        if format != "tflite":
            raise PUError(f"`edge_runner` is for TFLite, not for {format!r}.")
        runner.check_place(path, overwrite)
    for layer in internals.sublayers(classifier.model):
        if isinstance(layer, keras.layers.LSTM | keras.layers.GRU):
            layer.use_cudnn = False  # a server's CPU can't run cuDNN's operation
    serving = kind_of(classifier.spec).serving(classifier.spec)
    rows = serving.synthetic_rows(SYNTHETIC_ROWS) if classifier.rows is None else classifier.rows

    precision, seen = "float32", categories or {}
    if format == "tflite":
        runner.check_categories(serving.columns, seen)
        precision, found = _export_tflite(classifier, serving, rows, path, quantize, overwrite)
    elif format == "onnx":
        found = _export_onnx(classifier, serving, *serving.trial(rows, seen), path, overwrite)
    else:
        path = saved_model.version_folder(path, version)
        found = _export_saved_model(classifier, *serving.trial(rows, seen), path, overwrite)
    files = [path] if path.is_file() else [file for file in path.rglob("*") if file.is_file()]
    size = sum(file.stat().st_size for file in files)
    result = ExportResult(
        path, format, precision, size, found.latency, found.largest, found.changed, count(rows)
    )
    _report(result, real=classifier.rows is not None)
    if edge_runner:
        progress.say(f"Wrote {runner.write(path)}, which scores files without TensorFlow.")
    if format == "saved_model":
        progress.say(f"{path / 'assets.extra' / 'request.json'} is a request that fits it.")
    return result


def _check_options(
    classifier: Exportable, format: str, quantize: str | None, version: int | None
) -> None:
    check_choice("format", format, (*FORMATS, "folder"))  # the classifier writes a folder itself
    if quantize is not None:
        check_choice("quantize", quantize, QUANTIZATIONS)
        if format != "tflite":
            raise PUError(f"`quantize` is for TFLite, not for {format!r}. Received: {quantize!r}")
    if version is not None and format != "saved_model":
        raise PUError(f"`version` is for a SavedModel, not for a file. Received: {version!r}")
    if quantize == "int8" and classifier.rows is None:
        raise PUError(
            "int8 is calibrated on real rows, and this classifier keeps none. Give a few hundred "
            "with --data (`data` in Python)."
        )


def _export_saved_model(
    classifier: Exportable, rows: Raw, feeds: Feeds, path: Path, overwrite: bool
) -> Agreement:
    with atomic(path, overwrite, folder=True) as draft:
        progress.say("Writing a SavedModel.")
        with quiet():
            reference = Reference.of(classifier, rows)
            saved_model.write(classifier, draft)
        return reference.check(draft, feeds, "float32", "saved_model")


def _export_onnx(
    classifier: Exportable,
    serving: Serving,
    rows: Raw,
    feeds: Feeds,
    path: Path,
    overwrite: bool,
) -> Agreement:
    if any(tensor.dtype == "string" for tensor in classifier.spec.tensors.values()):
        raise PUError(
            "This classifier reads text, and ONNX has no operators that normalize Unicode and cut "
            "it into n-grams or tokens. Export a SavedModel, or TFLite with its edge runner."
        )
    if keyed := [column.name for column in serving.columns if column.keyed]:
        raise PUError(
            f"This classifier is private, so it knows the values of {listing(keyed)} only by their "
            "hashes, and ONNX has no standard operator that hashes a string. Export a SavedModel, "
            "or TFLite with its edge runner."
        )
    with atomic(path, overwrite) as draft:
        progress.say("Converting to ONNX.")
        try:
            import onnxruntime  # noqa: F401

            from pu_keras.export.onnx import model

            with quiet():
                reference = Reference.of(classifier, rows)
                content = model.convert(classifier, serving, description.text(classifier, {}))
        except ImportError as error:
            raise PUError(needs_extra("An ONNX file", "onnx", error)) from error
        draft.write_bytes(content)
        return reference.check(draft, model.feeds(serving, rows, feeds), "float32", "onnx")


def _export_tflite(
    classifier: Exportable,
    serving: Serving,
    rows: Raw,
    path: Path,
    quantize: str | None,
    overwrite: bool,
) -> tuple[str, Agreement]:
    edge = serving.edge(classifier.model)
    with atomic(path, overwrite) as draft, atomic(f"{path}.json", overwrite) as sidecar:
        progress.say("Converting to TFLite.")
        with quiet():
            reference = Reference.of(classifier, rows)
            exact = tflite.convert(edge, classifier.model)
            arrays = edge.arrays(rows)

        def attempt(model: bytes, precision: str) -> tuple[str, Agreement]:
            draft.write_bytes(model)
            details = {"precision": precision, "sha256": hashlib.sha256(model).hexdigest()}
            description.write(classifier, sidecar, details | edge.details)
            return precision, reference.check(draft, raw_feeds(arrays), precision, "tflite")

        if quantize is None:
            return attempt(exact, "float32")
        small = with_small_weights(exact, quantize)
        if small is exact:
            progress.say(
                f"Only dense and convolutional layers become {quantize}, and this model has none, "
                "so the file is float32."
            )
            return attempt(exact, "float32")
        if quantize == "float16":
            return attempt(small, "float16")
        progress.say(f"Calibrating int8 on {count(rows)} rows.")
        try:
            with quiet():
                whole = with_small_weights(with_int8_layers(exact, arrays), "int8")
            return attempt(whole, "int8")
        except (Unquantizable, Disagreement) as error:
            progress.say(
                f"This network can't compute in int8: {error.reason}. Only its weights will be "
                "int8, which makes the file as small but no faster than float32."
            )
        return attempt(small, "int8 weights")


def _report(result: ExportResult, real: bool) -> None:
    size = result.size / 1e3
    sidecar = f" and its description {result.path.name}.json" * (result.format == "tflite")
    progress.say(
        f"Wrote {result.path} ({result.precision}, "
        + (f"{size / 1e3:,.1f} MB" if size >= 1e3 else f"{size:.1f} kB")
        + f"){sidecar}.\nChecked in a new process on {result.rows_checked} "
        f"{'real' if real else 'synthetic'} rows: largest difference "
        f"{result.largest_difference:.2g}, {result.decisions_changed:.1%} of decisions changed, "
        f"{result.latency * 1e3:.3g} ms for one row."
    )
    if not real:
        progress.say("To check it on real rows, give some with --data (`data` in Python).")
