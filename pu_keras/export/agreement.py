"""Checks that an export, run in a new process, gives the Keras model's answers."""

import io
import math
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from pu_keras.data.inputs import raw
from pu_keras.data.inputs.serving import Feeds
from pu_keras.export import standalone
from pu_keras.export.exportable import Exportable, traced_model
from pu_keras.utils.errors import PUError


class Tolerance(NamedTuple):
    """The largest and the mean difference in probability, and the share of changed decisions."""

    largest: float
    mean: float
    changed: float


TOLERANCES = {
    "float32": Tolerance(1e-4, 1e-4, 0.0),
    "float16": Tolerance(0.02, 0.002, 0.01),
    "int8": Tolerance(0.2, 0.01, 0.02),
    "int8 weights": Tolerance(0.2, 0.01, 0.02),
}


class Agreement(NamedTuple):
    """The largest difference, the share of changed decisions, and the seconds for one row."""

    largest: float
    changed: float
    latency: float


class Disagreement(PUError):
    """An export that fails to run, or gives other answers than the model."""

    def __init__(self, reason: str, advice: str = ""):
        super().__init__(f"The export failed its check, so nothing was written: {reason}.{advice}")
        self.reason = reason


@dataclass(frozen=True)
class Reference:
    """The Keras model's answers for some rows."""

    probability: np.ndarray
    prediction: np.ndarray
    threshold: float

    @classmethod
    def of(cls, classifier: Exportable, rows: raw.Raw) -> "Reference":
        with tf.device("CPU"):  # a GPU rounds float32 products to fewer bits
            answers, step = traced_model(classifier), standalone.BATCH
            starts = range(0, raw.count(rows), step)
            found = [answers(raw.pick(rows, slice(i, i + step))) for i in starts]
        probability, prediction = (
            np.concatenate([f[n] for f in found]) for n in standalone.OUTPUTS
        )
        return cls(probability, prediction, classifier.threshold)

    def check(self, path: Path, feeds: Feeds, precision: str, format: str) -> Agreement:
        """Runs the export at `path` on `feeds`, which hold the rows or the first of them."""
        found = _run(path, format, feeds)
        # Each signature answers for its rows in batches, and then for the first one alone.
        counts = [len(next(iter(inputs.values()))) for inputs in feeds.values()]
        index = np.concatenate([[*range(count), 0] for count in counts])
        if any(found[name].shape != index.shape for name in standalone.OUTPUTS):
            raise Disagreement("it doesn't give one answer for each row")
        expected = self.probability[index]
        difference = np.abs(found["probability"] - expected)
        changed = found["prediction"] != self.prediction[index]
        share = float(changed[: len(self.prediction)].mean())
        # Rounding alone moves a row that lies on the threshold.
        clear = changed & ~np.isclose(expected, self.threshold, rtol=1e-3, atol=0)

        allowed = TOLERANCES[precision]
        if not difference.max() <= allowed.largest:
            reason = f"a probability differs by {difference.max():.2g} (limit {allowed.largest:g})"
        elif difference.mean() > allowed.mean:
            reason = f"probabilities differ by {difference.mean():.2g} on average"
            reason += f" (limit {allowed.mean:g})"
        elif clear.sum() > math.ceil(allowed.changed * len(clear)):
            reason = f"{clear.mean():.1%} of decisions change (limit {allowed.changed:.0%})"
        else:
            return Agreement(float(difference.max()), share, float(found["latency"]))
        if precision == "float32":
            advice = " The network must not be random at inference, or mix the rows of a batch."
        else:
            advice = (
                f" Export it {'without quantization' if precision == 'float16' else 'in float16'}."
            )
        raise Disagreement(reason, advice)


def _run(path: Path, format: str, feeds: Feeds) -> dict[str, np.ndarray]:
    request = io.BytesIO()  # real rows go through a pipe, not through a file
    arrays = {f"{s}/{name}": array for s, inputs in feeds.items() for name, array in inputs.items()}
    np.savez(request, allow_pickle=False, **arrays)
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder) / "answer.npz"
        process = subprocess.run(
            [sys.executable, "-P", standalone.__file__, format, path, answer],
            input=request.getvalue(),
            capture_output=True,
            env=os.environ | {"CUDA_VISIBLE_DEVICES": "-1"},
        )
        if process.returncode:
            error = answer.with_suffix(".txt")
            why = error.read_text("utf-8") if error.exists() else f"status {process.returncode}"
            raise Disagreement(f"it doesn't run in a new process ({why})")
        with np.load(answer, allow_pickle=False) as found:
            return dict(found)
