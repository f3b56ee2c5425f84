"""Checks what PU losses and metrics get: labels and outputs, with a column for each label."""

from typing import Any

from keras import ops

from pu_keras.utils.errors import PUError


def as_columns(y_true: Any, y_pred: Any, prior: float | list[float] | None) -> tuple[Any, Any]:
    """Both as float32 matrices of one shape. A `prior` must have a share for each column."""
    labels, output = (ops.cast(ops.convert_to_tensor(y), "float32") for y in (y_true, y_pred))
    label_row, output_row = (tuple(y.shape[1:]) or (1,) for y in (labels, output))
    if len(output_row) > 1 or label_row not in (output_row, (None,)):
        raise PUError(
            "The model must return one logit for each row, or one for each column of a matrix of "
            f"labels. Received: outputs of shape {output.shape}, labels of shape {labels.shape}"
        )
    (columns,) = output_row
    if prior is not None and columns != (len(prior) if isinstance(prior, list) else 1):
        raise PUError(
            f"`prior` must have one share for each of the model's {columns} outputs. "
            f"Received: {prior}"
        )
    return ops.reshape(labels, (-1, columns)), ops.reshape(output, (-1, columns))


def are_valid(labels: Any) -> Any:
    """Which of the labels are 1, 0 or −1."""
    return (labels == 1) | (labels == 0) | (labels == -1)


def check_name(owner: object, name: object) -> None:
    """Refuses a prior in the place of the name, which comes first where no prior is needed."""
    if not isinstance(name, str | None):
        raise PUError(
            f"The `name` of {type(owner).__name__} must be text, and is no place for a prior. "
            f"Received: {name!r}"
        )
