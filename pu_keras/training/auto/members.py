"""What the learners for columns have in common."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import keras
import numpy as np

from pu_keras import archive
from pu_keras.networks.trees import Tree, Trees

NODE_BYTES = 20


@dataclass(frozen=True)
class Problem:
    """Encoded rows, which of them are labeled, and each row's fold."""

    x: np.ndarray
    labeled: np.ndarray
    folds: np.ndarray
    seed: int

    @property
    def count(self) -> int:
        return int(self.folds.max()) + 1


@dataclass(frozen=True)
class Member:
    """A learner that was trained once without each fold.

    Attributes:
        scores: Each row's score from the model that didn't see its fold.
        models: Each fold's arrays: kernels and biases, or those of `pack`.
        curve: The held-out loss as training went on.
    """

    kind: Literal["dense", "trees"]
    scores: np.ndarray
    models: list[list[np.ndarray]]
    curve: list[float]

    @property
    def size(self) -> int:
        """The bytes of the largest fold's model."""
        if self.kind == "trees":
            return NODE_BYTES * max(len(model[0]) for model in self.models)
        return sum(array.nbytes for array in self.models[0])

    def layer(self, folds: Sequence[int], weight: float = 1.0) -> keras.layers.Layer:
        """`weight` times the mean of these folds' models, as a layer on encoded rows."""
        models, weight = [self.models[k] for k in folds], weight / len(folds)
        if self.kind == "trees":
            return Trees.of(
                [t._replace(value=t.value * weight) for m in models for t in _unpack(m)]
            )
        features = keras.Input((len(models[0][0]),))
        outputs = []
        for model in models:
            x = features
            for kernel, bias in zip(model[::2], model[1::2], strict=True):
                last = kernel is model[-2]
                dense = keras.layers.Dense(kernel.shape[1], None if last else "relu")
                x = dense(x)
                dense.set_weights(
                    [array * (weight if last else 1) for array in (kernel, bias.ravel())]
                )
            outputs.append(x)
        return keras.Model(features, keras.layers.Add()(outputs) if outputs[1:] else outputs[0])

    def save(self, path: Path) -> None:
        arrays = [self.scores, *(array for model in self.models for array in model)]
        archive.write(path, arrays, kind=self.kind, each=len(self.models[0]), curve=self.curve)

    @classmethod
    def load(cls, path: Path) -> "Member":
        (scores, *arrays), facts = archive.read(path)
        models = [arrays[i : i + facts["each"]] for i in range(0, len(arrays), facts["each"])]
        return cls(facts["kind"], scores, models, facts["curve"])


def pack(trees: Sequence[Tree]) -> list[np.ndarray]:
    """The trees' nodes end to end, then each tree's depth and length."""
    *nodes, depths = zip(*trees, strict=True)
    lengths = np.array([len(tree.left) for tree in trees])
    return [*map(np.concatenate, nodes), np.array(depths), lengths]


def _unpack(model: list[np.ndarray]) -> list[Tree]:
    *nodes, depths, lengths = model
    columns = [np.split(column, np.cumsum(lengths)[:-1]) for column in nodes]
    return [Tree(*fields) for fields in zip(*columns, depths, strict=True)]
