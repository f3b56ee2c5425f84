"""Sums of decision trees as a Keras layer, so that they save and export like any network.

Walking down a tree looks up single numbers, which TensorFlow does slowly. Here each node is a
*rule* that adds its value to the rows that reach it. A rule holds where its parent holds and its
own test passes. With the rows along the last axis, that takes only copies of whole rows of
booleans and a logical and, for one level of all trees at a time.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from pu_keras.backends import backend

BLOCK = 16
"""Tests of one column's categories are looked up this many at a time."""

_HUGE = np.finfo(np.float32).max


class Forest(NamedTuple):
    """The nodes of any number of trees, with parents before their children.

    Attributes:
        left, right: The children, or -1 for a leaf.
        column: The column that a node tests.
        threshold: A number goes right if it is above this.
        missing_right: Whether NaN goes right.
        subset: For a column of category codes, a row of `subsets`. Otherwise -1.
        value: A leaf's value.
        subsets: For each code, whether it goes right. The last entry serves all higher codes.
    """

    left: np.ndarray
    right: np.ndarray
    column: np.ndarray
    threshold: np.ndarray
    missing_right: np.ndarray
    subset: np.ndarray
    value: np.ndarray
    subsets: np.ndarray


class _Test(NamedTuple):
    """What a node asks. It has `subset`, the bytes of a row of booleans, if it asks for codes."""

    column: int
    threshold: float = 0.0
    missing_right: bool = False
    subset: bytes = b""


_Path = tuple[tuple[_Test, bool], ...]


@keras.saving.register_keras_serializable("pu_keras")
class Rules(keras.layers.Layer):
    """The sum of the leaves that a row reaches. Make one with `Rules.of`.

    Args:
        thresholds: How many different tests of numbers there are.
        blocks: How many blocks of tests of categories there are.
        codes: How many rows the table of those blocks has.
        levels: How many rules there are at each depth.
    """

    def __init__(self, thresholds: int, blocks: int, codes: int, levels: list[int], **kwargs: Any):
        super().__init__(**kwargs)
        self.thresholds, self.blocks, self.codes, self.levels = thresholds, blocks, codes, levels

        def table(name: str, shape: tuple[int, ...], dtype: str) -> keras.Variable:
            return self.add_weight(shape, "zeros", dtype, trainable=False, name=name)

        self.number = table("number", (thresholds,), "int32")
        self.threshold = table("threshold", (thresholds, 1), "float32")
        self.category = table("category", (blocks,), "int32")
        self.first_code = table("first_code", (blocks,), "int32")
        self.highest_code = table("highest_code", (blocks,), "float32")
        self.passes = table("passes", (codes, BLOCK), "bool")
        self.parent = table("parent", (sum(levels),), "int32")
        self.test = table("test", (sum(levels),), "int32")
        self.value = table("value", (sum(levels),), "float32")
        self.bias = table("bias", (), "float32")
        self.built = True

    @classmethod
    def of(cls, forests: Sequence[Forest], weight: float = 1.0) -> "Rules":
        """`weight` times the sum of all trees. Trees that begin alike share their rules."""
        root, *levels = _levels(forests)
        tests = dict.fromkeys(path[-1][0] for level in levels for path in level)
        numbers = [test for test in tests if not test.subset]
        blocks = _blocks([test for test in tests if test.subset])
        position = {test: i for i, test in enumerate(numbers)}
        for i, block in enumerate(blocks):
            position |= {test: len(numbers) + i * BLOCK + j for j, test in enumerate(block)}
        count = len(numbers) + BLOCK * len(blocks)
        tables = [_table(block) for block in blocks]
        lengths = np.array([len(table) for table in tables], int)

        parent, test = [], []
        for above, level in zip([root, *levels], levels, strict=False):
            index = {path: i for i, path in enumerate(above)}
            parent += [index[path[:-1]] for path in level]
            test += [position[path[-1][0]] + count * (not path[-1][1]) for path in level]
        layer = cls(
            len(numbers), len(blocks), int(lengths.sum()), list(map(len, levels)), dtype="float32"
        )
        weights: list[Any] = [
            [2 * test.column + test.missing_right for test in numbers],
            [test.threshold for test in numbers],
            [block[0].column for block in blocks],
            np.cumsum(lengths) - lengths,
            lengths - 1,
            np.concatenate([np.zeros((0, BLOCK), bool), *tables]),
            parent,
            test,
            [weight * value for level in levels for value in level.values()],
            weight * root[()],
        ]
        layer.set_weights(
            [
                np.reshape(w, v.shape).astype(v.dtype)
                for w, v in zip(weights, layer.weights, strict=True)
            ]
        )
        return layer

    def call(self, x: Any) -> Any:
        passed = [self._above_thresholds(x)]
        if self.blocks:
            passed.append(self._in_subsets(x))
        outcomes = ops.concatenate(passed, axis=0)
        outcomes = ops.concatenate([outcomes, ops.logical_not(outcomes)], axis=0)
        holds, sums = None, []
        for start, end in pairwise(accumulate(self.levels, initial=0)):
            parent, test, value = (t.value[start:end] for t in (self.parent, self.test, self.value))
            own = backend.gather(outcomes, test)
            holds = own if holds is None else own & backend.gather(holds, parent)
            sums.append(value[None, None] @ ops.cast(holds, "float32")[None])
        return ops.reshape(sum(sums[1:], sums[0]), (-1, 1)) + self.bias.value

    def _above_thresholds(self, x: Any) -> Any:
        """Each column stands twice: with NaN below all numbers, and with NaN above them."""
        columns = ops.transpose(x)
        missing = ops.isnan(columns)
        filled = [ops.where(missing, fill, columns) for fill in (-_HUGE, _HUGE)]
        doubled = ops.reshape(ops.stack(filled, axis=1), (2 * x.shape[1], -1))
        return backend.gather(doubled, self.number.value) > self.threshold.value

    def _in_subsets(self, x: Any) -> Any:
        codes = backend.gather(x, self.category.value, axis=1)
        highest = self.highest_code.value
        codes = ops.cast(ops.where((codes >= 0) & (codes < highest), codes, highest), "int32")
        found = backend.gather(self.passes.value, codes + self.first_code.value)
        return ops.transpose(ops.reshape(found, (-1, self.blocks * BLOCK)))

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return (input_shape[0], 1)

    def get_config(self) -> dict[str, Any]:
        names = ("thresholds", "blocks", "codes")
        own = {name: getattr(self, name) for name in names}
        return {**super().get_config(), **own, "levels": list(self.levels)}


def _levels(forests: Sequence[Forest]) -> list[dict[_Path, float]]:
    """For each depth, the value of each rule, by the tests and outcomes that lead to it.

    A node takes on the value of one child, and a rule adds the difference to its parent. So that
    child needs no rule if it is a leaf.
    """
    rules: dict[_Path, float] = {(): 0.0, ((_Test(0), True),): 0.0}  # no table may be empty
    for forest in forests:
        left, right, value = forest.left.tolist(), forest.right.tolist(), forest.value.tolist()
        for node in np.flatnonzero(forest.left >= 0)[::-1]:
            value[node] = value[left[node] if left[left[node]] < 0 else right[node]]
        paths: dict[int, _Path] = {}
        for node, test in enumerate(_tests(forest)):
            if node not in paths:
                rules[()] += value[node]
            if left[node] < 0:
                continue
            for child, outcome in ((left[node], False), (right[node], True)):
                path = paths[child] = (*paths.get(node, ()), (test, outcome))
                if left[child] >= 0 or value[child] != value[node]:
                    rules[path] = rules.get(path, 0.0) + value[child] - value[node]
    levels: list[dict[_Path, float]] = [{} for _ in range(1 + max(map(len, rules)))]
    for path, total in rules.items():
        levels[len(path)][path] = total
    return levels


def _tests(forest: Forest) -> list[_Test]:
    # Rounding down puts float32 rows on the side on which they would fall in float64.
    highest = np.nextafter(_HUGE, np.float32(0))
    rounded = np.clip(forest.threshold, -highest, highest).astype(np.float32)
    rounded = np.where(rounded > forest.threshold, np.nextafter(rounded, -highest), rounded)
    fields = (forest.column, rounded, forest.missing_right, forest.subset)
    return [
        _Test(column, threshold, missing_right)
        if subset < 0
        else _Test(column, subset=forest.subsets[subset].tobytes())
        for column, threshold, missing_right, subset in zip(
            *(f.tolist() for f in fields), strict=True
        )
    ]


def _blocks(tests: list[_Test]) -> list[list[_Test]]:
    by_column: dict[int, list[_Test]] = {}
    for test in tests:
        by_column.setdefault(test.column, []).append(test)
    return [own[i : i + BLOCK] for own in by_column.values() for i in range(0, len(own), BLOCK)]


def _table(block: list[_Test]) -> np.ndarray:
    """Whether each code passes each test, without the high codes that all tests treat alike."""
    longest = max(len(test.subset) for test in block)
    table = np.zeros((longest, BLOCK), bool)
    for i, test in enumerate(block):
        table[:, i] = np.frombuffer(test.subset.ljust(longest, test.subset[-1:]), bool)
    return table[: np.flatnonzero((table != table[-1]).any(axis=1)).max(initial=0) + 2]
