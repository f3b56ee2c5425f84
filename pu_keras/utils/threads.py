"""How many threads TensorFlow splits one operation among. It reads that once, as it starts."""

import os
from collections.abc import Mapping
from typing import Any

VARIABLE = "TF_NUM_INTRAOP_THREADS"


def keep_operations_whole(tensors: Mapping[str, Any]) -> None:
    """Keeps TensorFlow from splitting operations, if the rows of these `tensors` are columns.

    Splitting doubles their cost, and learners and batches already run side by side.
    """
    if all(len(shape) == 1 and dtype != "string" for shape, dtype in tensors.values()):
        os.environ.setdefault(VARIABLE, "1")


def split_alike_everywhere() -> None:
    """Sets a number that doesn't follow the cores, since a sum's last digits depend on it."""
    os.environ.setdefault(VARIABLE, "2")
