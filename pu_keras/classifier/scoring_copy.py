"""Writes a model folder that only scores and serves, and holds no row."""

import timeit
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pu_keras.classifier.overwriting import LEDGER
from pu_keras.data.inputs import raw
from pu_keras.export.result import ExportResult
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError

if TYPE_CHECKING:
    from pu_keras.classifier.classifier import Classifier


def export_folder(classifier: "Classifier", path: Path, overwrite: bool) -> ExportResult:
    """Writes the copy, loads it again, and compares its scores with the classifier's."""
    if (path / LEDGER).exists():
        raise PUError(f"{path} holds a search, which the copy would replace. Choose another path.")
    classifier.without_rows().save(path, overwrite=overwrite)
    copy = type(classifier).load(path, custom_objects=classifier.scorer.custom_objects)
    rows = classifier.made_up_rows(64) if classifier.rows is None else classifier.rows
    (expected, decisions), (found, own) = (c.decide(c.scorer(rows)) for c in (classifier, copy))
    one = raw.pick(rows, slice(1))
    latency = float(np.median(timeit.repeat(lambda: copy.scorer(one), number=1, repeat=5)))
    size = sum(file.stat().st_size for file in path.iterdir())
    difference, changed = float(np.abs(found - expected).max()), float(np.mean(own != decisions))
    progress.say(f"Wrote {path}, which scores and serves, and holds no row ({size / 1e6:.2g} MB).")
    return ExportResult(path, "folder", "float32", size, latency, difference, changed, len(found))
