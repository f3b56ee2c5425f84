"""SavedModel, TFLite and ONNX files, and the check that they agree with the model."""
