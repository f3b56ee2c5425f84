"""The model folder. docs/formats.md describes its files."""

import hashlib
import json
import zipfile
from pathlib import Path
from typing import Any

import keras
import numpy as np
import polars as pl

from pu_keras.classifier.parts import Parts
from pu_keras.errors import PUError
from pu_keras.files import PathLike, atomic, check_free
from pu_keras.inputs import readers
from pu_keras.inputs.spec import InputSpec
from pu_keras.labeling.calibration import Calibration
from pu_keras.labeling.scores import HeldOut
from pu_keras.networks.copying import dtype_policy
from pu_keras.networks.pretrained import import_keras_hub

FORMAT_VERSION = 1
MANIFEST, SCORER, HELD_OUT = "classifier.json", "scorer.keras", "held_out.npz"
SAMPLE, REPORT, PAGE, HIDDEN = "sample.npy", "report.json", "report.html", "hidden_positives.csv"
FILES = (MANIFEST, SCORER, HELD_OUT, SAMPLE, REPORT, PAGE, HIDDEN)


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


def save(parts: Parts, path: PathLike, *, overwrite: bool, private: bool) -> None:
    check_target(path, overwrite)
    with atomic(path, overwrite, folder=True) as draft:
        parts.scorer.save(draft / SCORER)
        if '"__lambda__"' in _architecture(draft / SCORER):
            raise PUError(
                "The network holds a Python lambda, which can't be loaded safely. Use a layer or "
                "a function with @keras.saving.register_keras_serializable in its place."
            )
        held = parts.held
        np.savez_compressed(draft / HELD_OUT, positive=held.positive, unlabeled=held.unlabeled)
        if parts.report is not None:
            _write_json(draft / REPORT, parts.report)
        if not private:
            _save_rows(parts, draft)
        content = {
            "method": parts.method,
            "input": parts.spec.to_json(),
            "prior": parts.prior,
            "prior_given": parts.prior_given,
            "target_prior": parts.target_prior,
            "threshold": parts.threshold,
            "calibration": {"knots": parts.calibration.knots, "values": parts.calibration.values},
            "held_out": {"single_sample": held.single_sample, "independence": held.independence},
            "sha256": {
                n: _digest(draft / n) for n in (SCORER, HELD_OUT, SAMPLE) if (draft / n).exists()
            },
        }
        manifest = {"format_version": FORMAT_VERSION, **content, "checksum": _checksum(content)}
        _write_json(draft / MANIFEST, manifest)


def _save_rows(parts: Parts, draft: Path) -> None:
    if parts.rows is not None:
        np.save(draft / SAMPLE, parts.rows)
    if parts.page is not None:
        (draft / PAGE).write_text(parts.page, encoding="utf-8")
    hidden = hidden_positives(parts)
    if hidden is not None:
        with readers.csv_writer(draft / HIDDEN, hidden.columns) as write:
            for chunk in hidden.iter_slices(2**16):
                write([column.to_numpy() for column in chunk])


def load(path: PathLike, custom_objects: dict[str, Any] | None) -> Parts:
    path = Path(path)
    content = _manifest(path)
    for name, digest in content["sha256"].items():
        if name == SAMPLE and not (path / name).exists():
            continue  # users may delete the files that hold training rows
        if not (path / name).is_file() or _digest(path / name) != digest:
            raise _damaged(path, f"{name} is missing or has changed since it was saved")
    with np.load(path / HELD_OUT, allow_pickle=False) as scores:
        held = HeldOut(scores["positive"], scores["unlabeled"], **content["held_out"])
    has_rows = SAMPLE in content["sha256"] and (path / SAMPLE).exists()
    return Parts(
        scorer=_load_scorer(path / SCORER, custom_objects),
        spec=InputSpec.from_json(content["input"]),
        calibration=Calibration(**{k: tuple(v) for k, v in content["calibration"].items()}),
        held=held,
        rows=np.load(path / SAMPLE, allow_pickle=False) if has_rows else None,
        report=_read_json(path, REPORT) if (path / REPORT).exists() else None,
        page=(path / PAGE).read_text("utf-8", "replace") if (path / PAGE).exists() else None,
        hidden=(path / HIDDEN).resolve() if (path / HIDDEN).exists() else None,
        **{k: content[k] for k in ("method", "prior", "prior_given", "target_prior", "threshold")},
    )


def hidden_positives(parts: Parts) -> pl.DataFrame | None:
    """The ranking, which a loaded classifier reads only when it is asked for."""
    if not isinstance(parts.hidden, Path):
        return parts.hidden
    numbers = {"row": pl.Int64, "probability": pl.Float32}
    try:
        table = pl.read_csv(parts.hidden, infer_schema=False).fill_null("")
        return table.with_columns(pl.col(name).cast(kind) for name, kind in numbers.items())
    except (OSError, pl.exceptions.PolarsError) as error:
        raise _damaged(parts.hidden.parent, f"{HIDDEN} can't be read") from error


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
    return content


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
