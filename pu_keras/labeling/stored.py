"""Restores a labeling from a model folder."""

from typing import Any

import numpy as np

from pu_keras.labeling.at_random import AtRandom
from pu_keras.labeling.base import Labeling
from pu_keras.labeling.reviewed import Reviewed

LABELINGS: dict[str, type[Labeling]] = {each.basis: each for each in (AtRandom, Reviewed)}


def restore(basis: str, facts: dict[str, Any], arrays: dict[str, np.ndarray]) -> Labeling:
    """The labeling with this `basis`, from what its `to_stored` gave."""
    return LABELINGS[basis].from_stored(facts, arrays)
