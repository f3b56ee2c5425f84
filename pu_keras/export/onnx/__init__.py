"""ONNX files. Importing a module of this package needs the `onnx` extra."""
