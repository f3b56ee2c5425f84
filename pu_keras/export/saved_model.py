"""A SavedModel by TensorFlow Serving's conventions."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pu_keras.data.inputs.raw import Raw
from pu_keras.data.inputs.registry import kind_of
from pu_keras.data.inputs.serving import Serving
from pu_keras.export import description, xla
from pu_keras.export.exportable import Exportable, traced, traced_model
from pu_keras.utils.errors import PUError, check_count

WARM_UP_SIZES = (1, 8)


def version_folder(base: Path, version: int | None) -> Path:
    """Where `version` goes. By default it is one above the highest in `base`."""
    if base.is_file():
        raise PUError(f"A SavedModel goes into a folder, but {base} is a file.")
    if (base / "saved_model.pb").exists():
        raise PUError(f"{base} is itself a SavedModel. Give the folder that holds the versions.")
    found = {int(p.name): p for p in base.glob("*") if p.name.isascii() and p.name.isdigit()}
    if version is None:
        return base / str(max(found, default=0) + 1)
    if check_count("version", version, minimum=0) >= 2**63:
        raise PUError(f"`version` must be below 2**63. Received: {version!r}")
    folder = found.get(version, base / str(version))
    if folder.is_dir() and any(folder.iterdir()) and not (folder / "saved_model.pb").exists():
        raise PUError(f"{folder} holds files that are not a SavedModel. Choose another version.")
    return folder


def write(classifier: Exportable, folder: Path) -> None:
    """Writes the model into `folder`, with its description and requests that fit it."""
    serving, answers = kind_of(classifier.spec).serving(classifier.spec), traced_model(classifier)
    signatures = {name: _traced(answers, serving, name) for name in serving.inputs}
    save(signatures, classifier.model, folder)
    xla.remove(folder)

    extra = folder / "assets.extra"
    extra.mkdir()
    description.write(classifier, extra / "input.json", serving.details())
    example = json.dumps(serving.example_request(classifier.made_up_rows(2)), ensure_ascii=False)
    (extra / "request.json").write_text(example + "\n", encoding="utf-8")
    with tf.io.TFRecordWriter(str(extra / "tf_serving_warmup_requests")) as writer:
        for size in WARM_UP_SIZES:
            requests = serving.requests(serving.synthetic_rows(size))
            for signature, request in requests.items():
                writer.write(_prediction_log(signature, request))


def save(signatures: dict[str, Any], model: keras.Model, folder: Path) -> None:
    """Saves traced functions of `model` with the variables that they read, and no others."""
    module = tf.Module()
    used = {id(v): v for function in signatures.values() for v in function.variables}
    module.weights = list(used.values())
    module.resources = _resources(model)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(module, str(folder), signatures, options)


def _traced(answers: Callable[[Raw], Any], serving: Serving, signature: str) -> Any:
    inputs = serving.inputs[signature]
    return traced(lambda *tensors: answers(serving.to_raw(signature, *tensors)), inputs)


def _resources(model: keras.Model) -> list[Any]:
    """The model's state that is no variable, such as lookup tables and tokenizers."""
    parts = tf.train.TrackableView(model).descendants()
    return [p for p in parts if isinstance(p, tf.saved_model.experimental.TrackableResource)]


def _prediction_log(signature: str, inputs: dict[str, np.ndarray]) -> bytes:
    """Serving's `PredictionLog` message, whose Python package would pin TensorFlow's version."""
    request = _field(1, _field(3, signature.encode()))  # model_spec.signature_name
    for name, values in inputs.items():
        tensor = tf.make_tensor_proto(values.tolist() if values.dtype.kind == "S" else values)
        request += _field(2, _field(1, name.encode()) + _field(2, tensor.SerializeToString()))
    return _field(6, _field(1, request))  # predict_log.request


def _field(number: int, payload: bytes) -> bytes:
    """A length-delimited protobuf field."""
    head, length = [number << 3 | 2], len(payload)
    while length > 127:
        head.append(length & 127 | 128)
        length >>= 7
    return bytes([*head, length]) + payload
