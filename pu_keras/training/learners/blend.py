"""A weighted sum of trained learners, and how its weights are chosen."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import keras
import numpy as np

from pu_keras.data.inputs.encoding import Encoder
from pu_keras.data.inputs.raw import Raw
from pu_keras.training.learners.base import Learner, Member, Task
from pu_keras.training.learners.judging import fit_scores
from pu_keras.utils.errors import PUError

SMALLEST_SHARE = 0.03


class Part(NamedTuple):
    """A learner, what it learned, and its weight in a blend."""

    learner: Learner
    member: Member
    weight: float = 1.0


@dataclass(frozen=True)
class Blend:
    """The sum of `parts`, by their names.

    Attributes:
        shipped: The numbers of the models whose mean becomes the classifier.
    """

    parts: dict[str, Part]
    shipped: Sequence[int]

    @classmethod
    def of(cls, parts: dict[str, Part], task: Task, size: float = math.inf) -> "Blend":
        """Weighs the parts. The least goes, until all count and they fit in `size` bytes."""
        sizes = {
            name: sum(map(part.learner.size, part.member.models)) if size < math.inf else 0
            for name, part in parts.items()
        }
        names = [name for name in parts if sizes[name] <= size]
        if not names:
            smallest = (min(sizes.values()) + task.limits.bytes - size) / 1e6
            raise PUError(
                f"`max_size` must allow the smallest model, which takes {smallest:.3g} MB."
            )
        while len(names) > 1:
            columns = np.stack([parts[name].member.scores for name in names], axis=1)
            weights = np.maximum(fit_scores(columns, task).weights, 1e-3).tolist()
            weighted = {n: parts[n]._replace(weight=w) for n, w in zip(names, weights, strict=True)}
            blend = cls(weighted, range(task.count))
            shares = blend.shares
            if sum(sizes[n] for n in names) <= size and min(shares.values()) >= SMALLEST_SHARE:
                return blend
            names.remove(min(shares, key=shares.__getitem__))
        return cls({names[0]: parts[names[0]]}, range(task.count))

    @property
    def scores(self) -> np.ndarray:
        """Each row's out-of-fold score."""
        return np.sum([part.weight * part.member.scores for part in self.parts.values()], axis=0)

    @property
    def shares(self) -> dict[str, float]:
        """How much of the spread of the scores comes from each part."""
        spreads = {n: p.weight * p.member.scores.std() + 1e-12 for n, p in self.parts.items()}
        return {name: spread / sum(spreads.values()) for name, spread in spreads.items()}

    @property
    def trained_share(self) -> float | None:
        """That of a lone member. A weighted sum of several has no border of its own."""
        first, *others = self.parts.values()
        return None if others else first.member.trained_share

    @property
    def views(self) -> list[str]:
        """The views that it reads."""
        return list(dict.fromkeys(part.learner.view for part in self.parts.values()))

    def predict(self, k: int, encoded: dict[str, Any]) -> np.ndarray:
        """The scores that the models of fold k give to some rows, which are given in each view."""
        scores = [
            weight * learner.predict(member.models[k], encoded[learner.view])
            for learner, member, weight in self.parts.values()
        ]
        return np.sum(scores, axis=0)

    def layers(self, views: dict[str, Encoder]) -> Callable[[Raw], Any]:
        """A function that adds the shipped models to a Keras graph, from raw rows to scores."""

        def blended(raw: Raw) -> Any:
            features = {view: views[view].layer(raw) for view in self.views}
            outputs = []
            for name, (learner, member, weight) in self.parts.items():
                models = [member.models[k] for k in self.shipped]
                layer = learner.layer(models, views[learner.view].shape, weight / len(models))
                layer.name = name.replace(" ", "_")
                outputs.append(layer(features[learner.view]))
            return keras.layers.Add()(outputs) if outputs[1:] else outputs[0]

        return blended
