"""Makes a SavedModel run without XLA, which TensorFlow Serving has switched off by default."""

from pathlib import Path

from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from pu_keras.utils.errors import PUError

_MUST_COMPILE = "_XlaMustCompile"


def remove(folder: Path) -> None:
    """Drops every demand for XLA from the SavedModel, and refuses operations that only XLA has.

    Keras makes that demand for grouped convolutions, which TensorFlow's own kernels can run too.
    The check of the export then runs those kernels, and so shows what Serving would do.
    """
    path = folder / "saved_model.pb"
    model = SavedModel.FromString(path.read_bytes())
    graph = model.meta_graphs[0].graph_def
    functions = graph.library.function
    nodes = [*graph.node, *(node for function in functions for node in function.node_def)]
    if only_xla := sorted({node.op for node in nodes if node.op.startswith("Xla")}):
        raise PUError(
            f"The network uses {', '.join(only_xla)}, which only XLA can run, and TensorFlow "
            "Serving has XLA off unless it is started with --xla_cpu_compilation_enabled=true. "
            "Change the network, or serve the model folder with `pu-keras serve`."
        )
    marked = [part for part in (*nodes, *functions) if _MUST_COMPILE in part.attr]
    for part in marked:
        del part.attr[_MUST_COMPILE]
    if marked:
        path.write_bytes(model.SerializeToString(deterministic=True))
        (folder / "fingerprint.pb").unlink(missing_ok=True)  # it is optional, and no longer true
