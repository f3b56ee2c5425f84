"""SavedModel and TFLite files, and the check that they agree with the model."""

from pu_keras.export.exporter import ExportResult, export

__all__ = ["ExportResult", "export"]
