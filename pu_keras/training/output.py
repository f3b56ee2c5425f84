"""Where a training run keeps its checkpoints, and who receives its result."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from pu_keras.classifier.classifier import Classifier
    from pu_keras.estimates.posterior import Posterior


class Trained(NamedTuple):
    """A classifier, and what its training found out about each row of the data.

    Attributes:
        scores: Each row's score from a model that didn't train on it.
        posterior: The posterior samples that turn those scores into probabilities.
        suspects: The positions of the open rows, in the order of `hidden_positives.csv`.
        vectors: A pretrained network's vector of each row, if training used one.
    """

    classifier: "Classifier"
    scores: np.ndarray
    posterior: "Posterior"
    suspects: np.ndarray
    vectors: np.ndarray | None


@dataclass(frozen=True)
class Output:
    """By default a run keeps nothing, and only returns its classifier.

    Attributes:
        folder: The model folder that it will be saved in, for the commands that the report shows.
        can_update: Whether the command `update` will work on that folder.
        checkpoints: The folder for the checkpoints of an unfinished run.
        overwrite: Whether another run's checkpoints may be discarded.
        check: Refuses the output before training starts. Of several workers, the chief calls it.
        keep: Receives the result, before the checkpoints are removed. Only the chief calls it.
    """

    folder: Path | None = None
    can_update: bool = False
    checkpoints: Path | None = None
    overwrite: bool = False
    check: Callable[[], object] = lambda: None
    keep: Callable[[Trained], object] = lambda _: None
