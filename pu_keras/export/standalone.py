"""Runs an export as a deployment would: with neither pu_keras nor Keras, and TFLite without TF.

    python standalone.py FORMAT EXPORT ANSWER.npz < FEEDS.npz

The arrays in FEEDS are named SIGNATURE/INPUT. The reason for a failure goes to ANSWER.txt.
"""

import importlib.util
import io
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

BATCH = 32
OUTPUTS = ("probability", "prediction")

Arrays = dict[str, np.ndarray]
Runner = Callable[[str, Arrays], Arrays]


def _block(*packages: str) -> None:
    modules: dict[str, Any] = sys.modules
    modules.update(dict.fromkeys(packages))


def _tflite(path: Path) -> Runner:
    _block("pu_keras", "keras", "tensorflow")
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_content=path.read_bytes())
    runners = {s: interpreter.get_signature_runner(s) for s in interpreter.get_signature_list()}
    return lambda signature, inputs: runners[signature](**inputs)


def _onnx(path: Path) -> Runner:
    _block("pu_keras", "keras", "tensorflow")
    from onnxruntime import InferenceSession

    session = InferenceSession(path.read_bytes(), providers=["CPUExecutionProvider"])

    def run(signature: str, inputs: Arrays) -> Arrays:
        feed = {
            n: np.char.decode(a, "utf-8") if a.dtype.kind == "S" else a for n, a in inputs.items()
        }
        return dict(zip(OUTPUTS, session.run(OUTPUTS, feed), strict=True))

    return run


def _saved_model(path: Path) -> Runner:
    """Loads it into a session, as TensorFlow Serving does."""
    _block("pu_keras", "keras", "pandas")  # TensorFlow would import pandas, which takes time
    import tensorflow as tf

    if _needs_text_operations(path):
        # Serving has these operations built in. The package itself would import Keras.
        package = importlib.util.find_spec("tensorflow_text")
        assert package is not None and package.origin is not None
        for library in Path(package.origin).parent.glob("python/ops/_*.so"):
            tf.load_op_library(str(library))
    session = tf.compat.v1.Session(graph=tf.Graph())
    with session.graph.as_default():
        signatures = tf.compat.v1.saved_model.loader.load(session, ["serve"], str(path))

    def run(signature: str, inputs: Arrays) -> Arrays:
        tensors = signatures.signature_def[signature]
        if set(tensors.inputs) != set(inputs):
            raise ValueError(f"{signature} has the inputs {sorted(tensors.inputs)}")
        feed = {tensors.inputs[name].name: values for name, values in inputs.items()}
        return session.run({name: tensors.outputs[name].name for name in OUTPUTS}, feed)

    return run


def _needs_text_operations(path: Path) -> bool:
    """Whether the SavedModel has operations that TensorFlow lacks, and tensorflow-text may have."""
    import tensorflow as tf
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    graph = SavedModel.FromString((path / "saved_model.pb").read_bytes()).meta_graphs[0]
    used = [operation.name for operation in graph.meta_info_def.stripped_op_list.op]
    foreign = not all(hasattr(tf.raw_ops, name) for name in used)
    return foreign and importlib.util.find_spec("tensorflow_text") is not None


def _answer(format: str, path: Path, feeds: dict[str, Arrays]) -> Arrays:
    run = {"saved_model": _saved_model, "tflite": _tflite, "onnx": _onnx}[format](path)

    def rows(signature: str, start: int, count: int) -> Arrays:
        return {name: values[start : start + count] for name, values in feeds[signature].items()}

    found = []
    for signature, inputs in feeds.items():
        count = len(next(iter(inputs.values())))
        found += [run(signature, rows(signature, i, BATCH)) for i in range(0, count, BATCH)]
        found.append(run(signature, rows(signature, 0, 1)))

    signature = next(iter(feeds))
    row, times = rows(signature, 0, 1), [time.perf_counter()]
    while len(times) < 4 or (len(times) < 200 and times[-1] - times[0] < 0.2):
        run(signature, row)
        times.append(time.perf_counter())
    answer = {name: np.concatenate([part[name] for part in found]) for name in OUTPUTS}
    return answer | {"latency": np.array(np.median(np.diff(times)))}


def main(format: str, path: Path, answer: Path) -> None:
    feeds: dict[str, Arrays] = {}
    for key, values in np.load(io.BytesIO(sys.stdin.buffer.read()), allow_pickle=False).items():
        signature, name = key.split("/", 1)
        feeds.setdefault(signature, {})[name] = values
    try:
        np.savez(answer, allow_pickle=False, **_answer(format, path, feeds))
    except Exception as error:
        reason = " ".join(f"{type(error).__name__}: {error}".split())
        answer.with_suffix(".txt").write_text(reason[:300], "utf-8")
        raise


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
