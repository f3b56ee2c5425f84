"""Spreads a column of lists of numbers, such as embeddings, over a column for each number."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from pu_keras.data.tables.cells import name_key, quote
from pu_keras.data.tables.options import TableOptions
from pu_keras.utils import progress
from pu_keras.utils.deferred import pl


def holds_number_lists(dtype: Any) -> bool:
    """Whether an Arrow type is that of lists of numbers."""
    lists = pa.ListType | pa.LargeListType | pa.FixedSizeListType
    return isinstance(dtype, lists) and (
        pa.types.is_floating(dtype.value_type) or pa.types.is_integer(dtype.value_type)
    )


@dataclass(frozen=True)
class VectorColumns:
    """The columns of a table that are spread.

    Attributes:
        widths: How many numbers each has, by its position.
        whole: The positions of those that also stay as they are, since the user named them.
    """

    widths: dict[int, int]
    whole: frozenset[int]

    @classmethod
    def find(
        cls,
        source: str,
        names: Sequence[str],
        lists: Mapping[int, Iterable[Any]],
        named: Sequence[str],
        options: TableOptions,
    ) -> VectorColumns:
        """Finds the columns whose lists all have one length. An empty list is a missing one.

        Args:
            lists: The Arrow arrays of each column that holds lists of numbers, by its position.
            named: The columns that the caller needs under their own names.
            options: A column to which they give a kind is not spread.
        """
        widths: dict[int, int] = {}
        for i, arrays in lists.items():
            if name_key(names[i]) in {name_key(str(name)) for name in options.kinds}:
                continue
            lengths = {n for array in arrays for n in _lengths(array).unique() if n}
            if len(lengths) == 1:
                widths[i] = lengths.pop()
            elif lengths:
                progress.say(
                    f"{source}: column {quote(names[i])} has lists of {min(lengths)} to "
                    f"{max(lengths)} numbers. Only lists of one length are read as features."
                )
        keys = {name_key(str(name)) for name in (*named, *options.keep)} if widths else set()
        return cls(widths, frozenset(i for i in widths if name_key(names[i]) in keys))

    def names(self, names: Sequence[str]) -> list[str]:
        """All names. The new ones state the length, so that lists of another fit no model."""
        stay = [name for i, name in enumerate(names) if self.stays(i)]
        return stay + [f"{names[i]}[{j + 1}/{n}]" for i, n in self.widths.items() for j in range(n)]

    def spread(self, arrays: Any) -> list[pl.Series]:
        """The new columns of some rows, from their Arrow `arrays` by position."""
        columns = []
        for i, width in self.widths.items():
            array = arrays[i]
            filled = (_lengths(array) > 0).to_numpy()
            numbers = array.flatten().to_numpy(zero_copy_only=False).reshape(-1, width)
            matrix = np.full((len(array), width), np.nan, np.result_type(numbers, np.float32), "F")
            matrix[filled] = numbers
            columns += [pl.Series(column) for column in matrix.T]
        return columns

    def stays(self, position: int) -> bool:
        """Whether a column is also read as it is. Those that are come before the new ones."""
        return position not in self.widths or position in self.whole


def _lengths(array: Any) -> pl.Series:
    import pyarrow.compute as pc

    return pl.Series(pc.list_value_length(array)).fill_null(0)
