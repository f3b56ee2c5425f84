"""SavedModel and TFLite files, and the check that they agree with the model."""

from pu_keras.export.product import Product

ExportResult = object
__all__ = ["ExportResult", "Product"]
