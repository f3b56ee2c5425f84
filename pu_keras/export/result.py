"""What an export returns."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ExportResult:
    """What was exported, and how it compared with the Keras model in a new process.

    Attributes:
        path: The file, or the SavedModel's version folder.
        format: `"saved_model"`, `"tflite"`, `"onnx"` or `"folder"`, which this process checks.
        precision: `"float32"`, `"float16"`, `"int8"`, or `"int8 weights"` with float arithmetic.
        size: In bytes.
        latency: The median time to score one row, in seconds.
        largest_difference: Between the export's probabilities and the model's.
        decisions_changed: The share of rows whose `prediction` differs.
        rows_checked: How many rows were compared.
    """

    path: Path
    format: str
    precision: str
    size: int
    latency: float
    largest_difference: float
    decisions_changed: float
    rows_checked: int
