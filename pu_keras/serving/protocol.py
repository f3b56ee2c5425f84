"""The JSON of TensorFlow Serving's REST API: requests in, and responses out."""

import base64
import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pu_keras.data.inputs.spec import Tensor
from pu_keras.utils.errors import PUError

if TYPE_CHECKING:
    from pu_keras.data.inputs.serving import Serving

MAX_BODY_BYTES = 32 * 2**20
MAX_ROWS = 10_000

Json = dict[str, Any]


@dataclass(frozen=True)
class Query:
    """A request to predict.

    Attributes:
        values: For each of the model's inputs, a value for each row. Binary values are `bytes`.
        by_row: Whether it came in the row format, which the response then takes too.
        explain: Whether it asks for reasons.
    """

    values: dict[str, list[Any]]
    by_row: bool
    explain: bool


def parse(body: bytes, serving: "Serving") -> Query:
    """Reads a request in the row format (`instances`) or the column format (`inputs`)."""
    try:
        request = json.loads(body, object_hook=_binary)
    except PUError:
        raise
    except (ValueError, RecursionError) as error:
        raise PUError(f"The body must be JSON: {error}") from None
    if not isinstance(request, dict) or ("instances" in request) == ("inputs" in request):
        raise PUError('The body must be a JSON object with either "instances" or "inputs".')
    signature, explain = request.get("signature_name", ""), request.get("explain", False)
    if signature not in ("", *serving.inputs):
        raise PUError(
            f'"signature_name" must be one of {list(serving.inputs)}. Received: {signature!r:.60}'
        )
    if not isinstance(explain, bool):
        raise PUError(f'"explain" must be true or false. Received: {explain!r:.60}')
    if "instances" in request:
        return Query(_from_rows(request["instances"], serving, signature), True, explain)
    return Query(_from_columns(request["inputs"], serving, signature), False, explain)


def _binary(value: Json) -> Json | bytes:
    """The bytes that `{"b64": ...}` stands for. Serving takes line breaks and missing padding."""
    if len(value) != 1 or not isinstance(value.get("b64"), str):
        return value
    text = "".join(value["b64"].split())
    try:
        return base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError as error:
        raise PUError(f'A "b64" value must be base64: {error}') from None


def _from_rows(rows: Any, serving: "Serving", signature: str) -> dict[str, list[Any]]:
    _check_rows('"instances"', rows)
    if not any(isinstance(row, dict) for row in rows):
        return {_only_input(serving, signature): rows}
    values: dict[str, list[Any]] = {}
    keys: dict[str, str] = {}
    for i, row in enumerate(rows):
        if not isinstance(row, dict):
            raise PUError(f'Row {i + 1} of "instances" must be an object, as the others are.')
        if not i or row.keys() != rows[i - 1].keys():
            keys = serving.locate(row, f"Row {i + 1}", signature)
        if values and keys.keys() != values.keys():
            raise PUError(f"Row {i + 1} must have the inputs {list(values)}, as the others have.")
        for name, key in keys.items():
            values.setdefault(name, []).append(row[key])
    return values


def _from_columns(columns: Any, serving: "Serving", signature: str) -> dict[str, list[Any]]:
    if not isinstance(columns, dict):
        _check_rows('"inputs"', columns)
        return {_only_input(serving, signature): columns}
    keys = serving.locate(columns, '"inputs"', signature)
    for key in keys.values():
        _check_rows(f'{key!r} in "inputs"', columns[key])
    lengths = {key: len(columns[key]) for key in keys.values()}
    if len(set(lengths.values())) > 1:
        raise PUError(f'The lists in "inputs" must have one length. Received: {lengths}')
    return {name: columns[key] for name, key in keys.items()}


def _check_rows(subject: str, rows: Any) -> None:
    if not isinstance(rows, list) or not rows:
        raise PUError(f"{subject} must be a list with a value for each row. Received: {rows!r:.60}")
    if len(rows) > MAX_ROWS:
        raise PUError(f"A request may have at most {MAX_ROWS:,} rows. Received: {len(rows):,}")


def _only_input(serving: "Serving", signature: str) -> str:
    """The name that a request may leave out, where the model has just one input."""
    names = list(serving.inputs[signature or next(iter(serving.inputs))])
    if len(names) > 1:
        raise PUError(f"The model has several inputs, so the request must name them: {names}")
    return names[0]


def predictions(outputs: dict[str, list[Any]], by_row: bool) -> Json:
    """The response to a request to predict."""
    if not by_row:
        return {"outputs": outputs}
    rows = zip(*outputs.values(), strict=True)
    return {"predictions": [dict(zip(outputs, row, strict=True)) for row in rows]}


def status(version: int) -> Json:
    """The response to a request for the status. Protobuf's JSON spells integers as strings."""
    fine = {"error_code": "OK", "error_message": ""}
    return {
        "model_version_status": [{"version": str(version), "state": "AVAILABLE", "status": fine}]
    }


def metadata(name: str, version: int, serving: "Serving") -> Json:
    """The response to a request for the metadata: each signature's inputs and outputs."""
    outputs = {
        "probability": _tensor_info("probability", "DT_FLOAT", [None]),
        "prediction": _tensor_info("prediction", "DT_INT32", [None]),
    }
    signatures = {
        signature: {
            "inputs": {
                key: _input_info(f"{signature}_{key}", tensor) for key, tensor in inputs.items()
            },
            "outputs": outputs,
            "method_name": "tensorflow/serving/predict",
            "defaults": {},
        }
        for signature, inputs in serving.inputs.items()
    }
    return {
        "model_spec": {"name": name, "signature_name": "", "version": str(version)},
        "metadata": {"signature_def": {"signature_def": signatures}},
    }


def schemas(serving: "Serving") -> tuple[Json, Json]:
    """The JSON schemas of a request to predict, and of its response."""
    forms = [_row_schema(serving, inputs) for inputs in serving.inputs.values()]
    by_row, by_column = ({"anyOf": [shape(form) for form in forms]} for shape in (_rows, _columns))
    request = {
        "instances": by_row | {"description": "An object for each row."},
        "inputs": by_column | {"description": "A list for each input, in place of instances."},
        "signature_name": {"type": "string", "enum": list(serving.inputs)},
        "explain": {"type": "boolean", "default": False},
    }
    outputs = {
        "probability": {"type": "number", "minimum": 0, "maximum": 1},
        "prediction": {"type": "integer", "enum": [0, 1]},
    }
    row = _object(outputs | {f"reason_{i}": {"type": "string"} for i in (1, 2, 3)}, outputs)
    return _object(request), _object({"predictions": _rows(row), "outputs": _columns(row)})


def _row_schema(serving: "Serving", inputs: dict[str, Tensor]) -> Json:
    found = {}
    for i, (name, (shape, dtype)) in enumerate(inputs.items()):
        kind = {"string": "string", "float32": "number", "bool": "boolean"}.get(dtype, "integer")
        schema: Json = {"type": kind}
        if name.endswith("_bytes") and not serving.columns:
            schema = _object({"b64": {"type": "string", "contentEncoding": "base64"}}, ["b64"])
        elif serving.columns:
            column = serving.columns[i]
            schema = {"type": [kind, "null"], "description": f"{column.name} ({column.kind})"}
            schema |= {"examples": column.known_values[:10]} if column.known_values else {}
        for size in reversed(shape):
            schema = {"type": "array", "items": schema, "minItems": size, "maxItems": size}
        found[name] = schema
    return _object(found, found)


def _object(properties: Json, required: Any = ()) -> Json:
    return {"type": "object", "properties": properties, "required": list(required)}


def _rows(row: Json) -> Json:
    return {"type": "array", "items": row, "minItems": 1, "maxItems": MAX_ROWS}


def _columns(row: Json) -> Json:
    return _object({name: _rows(cell) for name, cell in row["properties"].items()}, row["required"])


def _input_info(name: str, tensor: Tensor) -> Json:
    dtype = "DT_FLOAT" if tensor.dtype == "float32" else f"DT_{tensor.dtype.upper()}"
    return _tensor_info(name, dtype, (None, *tensor.shape))


def _tensor_info(name: str, dtype: str, shape: Any) -> Json:
    sizes = [{"size": str(-1 if size is None else size), "name": ""} for size in shape]
    return {
        "dtype": dtype,
        "tensor_shape": {"dim": sizes, "unknown_rank": False},
        "name": f"{name}:0",
    }
