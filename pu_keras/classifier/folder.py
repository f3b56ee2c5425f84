"""The model folder. docs/reference/formats.md describes its files."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pu_keras.classifier import manifest, privacy
from pu_keras.classifier.manifest import (
    HELD_OUT,
    HIDDEN,
    NAMED_SAMPLE,
    PAGE,
    PROFILE,
    REPORT,
    SAMPLE,
    SEEN,
    damaged,
    read_json,
    write_json,
)
from pu_keras.classifier.profile import Profile
from pu_keras.classifier.scorer import Scorer
from pu_keras.classifier.seen_rows import SeenRows
from pu_keras.data.inputs.raw import Raw, named
from pu_keras.data.inputs.registry import spec_from_json
from pu_keras.data.inputs.spec import InputSpec
from pu_keras.data.provenance import Provenance
from pu_keras.estimates.calibration import Calibration
from pu_keras.utils.csv_out import csv_writer
from pu_keras.utils.deferred import pl
from pu_keras.utils.files import PathLike


@dataclass(frozen=True)
class StoredRanking:
    """`hidden_positives.csv`, which is read only when asked for. It had at least `rows` rows."""

    path: Path
    rows: int

    def read(self) -> pl.DataFrame:
        numbers = {"row": pl.Int64, "probability": pl.Float32}
        try:
            content = self.path.read_bytes()
            if not content.endswith((b"\n", b"\r")):
                raise damaged(self.path.parent, f"{HIDDEN} is cut off in the middle of a row")
            table = pl.read_csv(content, infer_schema=False).fill_null("")
            table = table.with_columns(pl.col(name).cast(kind) for name, kind in numbers.items())
        except (OSError, pl.exceptions.PolarsError) as error:
            raise damaged(self.path.parent, f"{HIDDEN} can't be read") from error
        if len(table) < self.rows:
            reason = f"{HIDDEN} is cut off, with {len(table):,} of its {self.rows:,} rows"
            raise damaged(self.path.parent, reason)
        return table


def write(classifier: Any, draft: Path, private: bool) -> None:
    """Writes the fields of a `Classifier` into an empty folder. `load` returns them."""
    report, provenance = classifier.report, classifier.provenance
    if private:
        classifier = replace(classifier, spec=classifier.spec.with_keys())
        report = report and privacy.report_of(report, classifier.spec, provenance.warnings)
        provenance = provenance.anonymous()
    classifier.scorer.write(draft)
    facts, arrays = classifier.labeling.to_stored()
    np.savez_compressed(draft / HELD_OUT, allow_pickle=False, **arrays)
    if report is not None:
        write_json(draft / REPORT, report)
    if classifier.profile is not None:
        write_json(draft / PROFILE, classifier.profile.to_json(), indent=None)
    hidden = None if private else classifier.hidden_positives
    if not private:
        _save_rows(classifier, hidden, draft)
    content = {
        "method": classifier.method,
        "input": classifier.spec.to_json(),
        "basis": classifier.labeling.basis,
        "labeling": facts,
        "provenance": asdict(provenance),
        "target_prior": classifier.target_prior,
        "threshold": classifier.threshold,
        "calibration": {
            "knots": classifier.calibration.knots,
            "values": classifier.calibration.values,
        },
        "hidden_rows": None if hidden is None else len(hidden),
    }
    manifest.write(draft, content)


def _save_rows(classifier: Any, hidden: pl.DataFrame | None, draft: Path) -> None:
    if classifier.rows is not None:
        _save_sample(classifier.rows, draft)
    if classifier.seen is not None:
        classifier.seen.write(draft / SEEN)
    if classifier.page is not None:
        (draft / PAGE).write_text(classifier.page, encoding="utf-8")
    if hidden is not None:
        with csv_writer(draft / HIDDEN, hidden.columns) as write:
            for chunk in hidden.iter_slices(2**16):
                write([column.to_numpy() for column in chunk])


def load(path: PathLike, custom_objects: dict[str, Any] | None) -> dict[str, Any]:
    """The fields of the classifier in a model folder."""
    return manifest.read_whole(Path(path), partial(_fields, Path(path), custom_objects))


def _fields(
    path: Path, custom_objects: dict[str, Any] | None, content: dict[str, Any]
) -> dict[str, Any]:
    labeling = manifest.read_labeling(path, content)
    report = read_json(path, REPORT) if (path / REPORT).exists() else None
    # Format 1 didn't count the ranked rows, but it ranked every unlabeled one.
    ranked = content["hidden_rows"]
    if ranked is None:
        ranked = (report or {}).get("rows", {}).get("unlabeled", len(labeling.held.unlabeled))
    ranking = StoredRanking((path / HIDDEN).resolve(), ranked)
    spec = spec_from_json(content["input"])
    rows = _load_sample(path, spec, content["sha256"])
    has_profile = PROFILE in content["sha256"]
    return {
        "scorer": Scorer.read(path, spec, rows, custom_objects),
        "spec": spec,
        "labeling": labeling,
        "calibration": Calibration(**{k: tuple(v) for k, v in content["calibration"].items()}),
        "rows": rows,
        "report": report,
        "seen": SeenRows.read(path / SEEN) if (path / SEEN).exists() else None,
        "profile": Profile.from_json(read_json(path, PROFILE)) if has_profile else None,
        "page": (path / PAGE).read_text("utf-8", "replace") if (path / PAGE).exists() else None,
        "hidden": ranking if ranking.path.exists() else None,
        "provenance": Provenance(**content["provenance"]),
        **{name: content[name] for name in ("method", "target_prior", "threshold")},
    }


def _save_sample(rows: Raw, draft: Path) -> None:
    if not isinstance(rows, dict) and rows.dtype != object:
        np.save(draft / SAMPLE, rows)
        return
    arrays = {}
    for name, array in named(rows).items():
        if array.dtype == object:  # as JSON, since NumPy would pad each string to the longest
            text = json.dumps(array.tolist(), default=bytes.decode)
            arrays[f"texts/{name}"] = np.frombuffer(text.encode(), np.uint8)
        else:
            arrays[f"rows/{name}"] = array
    np.savez_compressed(draft / NAMED_SAMPLE, allow_pickle=False, **arrays)


def _load_sample(path: Path, spec: InputSpec, checked: dict[str, str]) -> Raw | None:
    if SAMPLE in checked and (path / SAMPLE).exists():
        return np.load(path / SAMPLE, allow_pickle=False)
    if NAMED_SAMPLE not in checked or not (path / NAMED_SAMPLE).exists():
        return None
    rows = {}
    with np.load(path / NAMED_SAMPLE, allow_pickle=False) as arrays:
        for key, array in arrays.items():
            form, _, name = key.partition("/")
            rows[name] = np.array(json.loads(array.tobytes()), object) if form == "texts" else array
    return spec.pack(rows)
