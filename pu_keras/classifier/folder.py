"""The model folder. docs/formats.md describes its files."""

import hashlib
import json
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import keras
import numpy as np
import polars as pl

from pu_keras.csv_out import csv_writer
from pu_keras.errors import PUError
from pu_keras.files import PathLike, atomic, check_free
from pu_keras.inputs.raw import Raw, each
from pu_keras.inputs.registry import spec_from_json
from pu_keras.labeling.calibration import Calibration
from pu_keras.labeling.stored import restore
from pu_keras.networks.copying import dtype_policy
from pu_keras.networks.pretrained import import_keras_hub

if TYPE_CHECKING:
    from pu_keras.classifier.classifier import Classifier

FORMAT_VERSION = 2
MANIFEST, SCORER, HELD_OUT = "classifier.json", "scorer.keras", "held_out.npz"
SAMPLE, REPORT, PAGE, HIDDEN = "sample.npy", "report.json", "report.html", "hidden_positives.csv"
NAMED_SAMPLE = "sample.npz"
FILES = (MANIFEST, SCORER, HELD_OUT, SAMPLE, NAMED_SAMPLE, REPORT, PAGE, HIDDEN)


def check_target(path: PathLike, overwrite: bool, also: tuple[str, ...] = ()) -> None:
    """Refuses a place that is taken. `overwrite` replaces a model folder, never other files."""
    path = check_free(path, overwrite, folder=True)
    if path.resolve() == Path.cwd().resolve():
        raise PUError(f"The model folder must not be the current folder. Received: {path}")
    others = sorted(p.name for p in path.glob("*") if p.name not in (*FILES, ".DS_Store", *also))
    if others:
        raise PUError(
            f"{path} holds {', '.join(others[:3])}, which replacing the folder would lose. "
            "Move those files, or choose another path."
        )


def save(classifier: "Classifier", path: PathLike, *, overwrite: bool, private: bool) -> None:
    check_target(path, overwrite)
    with atomic(path, overwrite, folder=True) as draft:
        classifier.scorer.save(draft / SCORER)
        if '"__lambda__"' in _architecture(draft / SCORER):
            raise PUError(
                "The network holds a Python lambda, which can't be loaded safely. Use a layer or "
                "a function with @keras.saving.register_keras_serializable in its place."
            )
        facts, arrays = classifier.labeling.to_stored()
        np.savez_compressed(draft / HELD_OUT, allow_pickle=False, **arrays)
        if classifier.report is not None:
            _write_json(draft / REPORT, classifier.report)
        if not private:
            _save_rows(classifier, draft)
        content = {
            "method": classifier.method,
            "input": classifier.spec.to_json(),
            "basis": classifier.labeling.basis,
            "labeling": facts,
            "origin": None if private else classifier.origin,
            "target_prior": classifier.target_prior,
            "threshold": classifier.threshold,
            "calibration": {
                "knots": classifier.calibration.knots,
                "values": classifier.calibration.values,
            },
            "sha256": {
                name: _digest(draft / name)
                for name in (SCORER, HELD_OUT, SAMPLE, NAMED_SAMPLE)
                if (draft / name).exists()
            },
        }
        manifest = {"format_version": FORMAT_VERSION, **content, "checksum": _checksum(content)}
        _write_json(draft / MANIFEST, manifest)


def _save_rows(classifier: "Classifier", draft: Path) -> None:
    if classifier.rows is not None:
        rows = each(lambda a: a.astype(str) if a.dtype == object else a, classifier.rows)
        if isinstance(rows, dict):
            np.savez_compressed(draft / NAMED_SAMPLE, **{f"rows/{n}": a for n, a in rows.items()})
        else:
            np.save(draft / SAMPLE, rows)
    if classifier.page is not None:
        (draft / PAGE).write_text(classifier.page, encoding="utf-8")
    hidden = hidden_positives(classifier.hidden)
    if hidden is not None:
        with csv_writer(draft / HIDDEN, hidden.columns) as write:
            for chunk in hidden.iter_slices(2**16):
                write([column.to_numpy() for column in chunk])


def load(path: PathLike, custom_objects: dict[str, Any] | None) -> dict[str, Any]:
    """The fields of the classifier in a model folder."""
    path = Path(path)
    content = _manifest(path)
    for name, digest in content["sha256"].items():
        if name in (SAMPLE, NAMED_SAMPLE) and not (path / name).exists():
            continue  # users may delete the files that hold training rows
        if not (path / name).is_file() or _digest(path / name) != digest:
            raise _damaged(path, f"{name} is missing or has changed since it was saved")
    with np.load(path / HELD_OUT, allow_pickle=False) as arrays:
        labeling = restore(content["basis"], content["labeling"], dict(arrays))
    return {
        "scorer": _load_scorer(path / SCORER, custom_objects),
        "spec": spec_from_json(content["input"]),
        "labeling": labeling,
        "calibration": Calibration(**{k: tuple(v) for k, v in content["calibration"].items()}),
        "rows": _load_rows(path, content["sha256"]),
        "report": _read_json(path, REPORT) if (path / REPORT).exists() else None,
        "page": (path / PAGE).read_text("utf-8", "replace") if (path / PAGE).exists() else None,
        "hidden": (path / HIDDEN).resolve() if (path / HIDDEN).exists() else None,
        **{name: content[name] for name in ("method", "target_prior", "threshold", "origin")},
    }


def _load_rows(path: Path, checked: dict[str, str]) -> Raw | None:
    if SAMPLE in checked and (path / SAMPLE).exists():
        rows = np.load(path / SAMPLE, allow_pickle=False)
    elif NAMED_SAMPLE in checked and (path / NAMED_SAMPLE).exists():
        with np.load(path / NAMED_SAMPLE, allow_pickle=False) as arrays:
            rows = {name.removeprefix("rows/"): array for name, array in arrays.items()}
    else:
        return None
    return each(lambda array: array.astype(object) if array.dtype.kind == "U" else array, rows)


def hidden_positives(hidden: pl.DataFrame | Path | None) -> pl.DataFrame | None:
    """The ranking, which a loaded classifier reads only when it is asked for."""
    if not isinstance(hidden, Path):
        return hidden
    numbers = {"row": pl.Int64, "probability": pl.Float32}
    try:
        table = pl.read_csv(hidden, infer_schema=False).fill_null("")
        return table.with_columns(pl.col(name).cast(kind) for name, kind in numbers.items())
    except (OSError, pl.exceptions.PolarsError) as error:
        raise _damaged(hidden.parent, f"{HIDDEN} can't be read") from error


def _manifest(path: Path) -> dict[str, Any]:
    if not (path / MANIFEST).is_file():
        reason = f"it has no {MANIFEST}" if path.exists() else "it does not exist"
        raise PUError(f"{path} is not a model folder: {reason}.")
    content = _read_json(path, MANIFEST)
    version = content.pop("format_version", None)
    if not isinstance(version, int) or version < 1:
        raise _damaged(path, f"{MANIFEST} has no valid format_version")
    if version > FORMAT_VERSION:
        raise PUError(
            f"{path} has format version {version}, from a newer pu-keras. This one reads versions "
            f"up to {FORMAT_VERSION}. Upgrade pu-keras."
        )
    if content.pop("checksum", None) != _checksum(content):
        raise _damaged(path, f"{MANIFEST} has changed since it was saved")
    return _from_format_1(content) if version == 1 else content


def _from_format_1(content: dict[str, Any]) -> dict[str, Any]:
    facts = {name: content[name] for name in ("prior", "prior_given")} | content["held_out"]
    return content | {"basis": "assumption", "labeling": facts, "origin": None}


@dtype_policy("float32")
def _load_scorer(path: Path, custom_objects: dict[str, Any] | None) -> keras.Model:
    if '"keras_hub' in _architecture(path):
        import_keras_hub()
    try:
        return keras.saving.load_model(path, custom_objects, compile=False, safe_mode=True)
    except (TypeError, ValueError) as error:
        reason = str(error).rpartition("Exception encountered: ")[2].partition(". ")[0]
        raise PUError(
            f"The network in {path} can't be rebuilt: {reason[:300]}. If it has layers of your "
            "own, load it in Python and pass them as `custom_objects`."
        ) from error


def _architecture(path: Path) -> str:
    with zipfile.ZipFile(path) as archive:
        return archive.read("config.json").decode()


def _read_json(folder: Path, name: str) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / name).read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise _damaged(folder, f"{name} is not a JSON object") from error


def _write_json(path: Path, value: dict[str, Any]) -> None:
    path.write_text(json.dumps(value, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def _damaged(path: Path, reason: str) -> PUError:
    return PUError(f"The model folder {path} is damaged: {reason}. Restore it, or train again.")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _checksum(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
