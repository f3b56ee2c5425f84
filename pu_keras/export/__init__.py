"""SavedModel and TFLite files, and the check that they agree with the model."""

from pu_keras.export.exporter import ExportResult, export
from pu_keras.export.product import Product

__all__ = ["ExportResult", "Product", "export"]
