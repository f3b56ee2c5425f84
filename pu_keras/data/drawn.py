"""What `PUData.batches` returns has this in common on every back end."""

from typing import Any

from pu_keras.data.inputs.datasets import is_dataset
from pu_keras.utils import internals

Batch = dict[str, Any]
"""Each value is a tensor, or a dict of tensors where a row has named inputs."""


class Drawn:
    """Batches that know their `source`, the `Batches` from which they are drawn."""

    source: Any

    def has(self, *names: str) -> bool:
        """Whether one of these methods of `tf.data.Dataset` has been applied."""
        return False

    def changed(self, **changes: Any) -> Any:
        """The same batches from a source with these changes."""
        raise NotImplementedError


def drawn_behind(batches: Any) -> Drawn | None:
    """The `Drawn` that `batches` are, or were made from alone, by any transformations."""
    while is_dataset(batches) and not isinstance(batches, Drawn):
        inputs = internals.inputs_of(batches)
        batches = inputs[0] if len(inputs) == 1 else None
    return batches if isinstance(batches, Drawn) else None
