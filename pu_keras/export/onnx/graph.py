"""The ONNX graph of a classifier."""

from onnx import helper

from pu_keras.utils.onnx_graph import OnnxGraph

TREES = "ai.onnx.ml"


class Graph(OnnxGraph):
    """Its outputs have one value for each row."""

    def model(self, outputs: dict[str, str], description: str) -> bytes:
        """The file's content. `outputs` gives the type of each, by its name."""
        model = self.finished("classifier", {n: ((), t) for n, t in outputs.items()}, {TREES: 3})
        helper.set_model_props(model, {"pu_keras": description})
        return model.SerializeToString()
