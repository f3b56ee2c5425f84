"""Every learner of the automatic method, and when it is worth its time."""

from typing import Any, NamedTuple

from pu_keras.training.learners.base import Learner
from pu_keras.training.learners.boosting import Boosted
from pu_keras.training.learners.convnet import Convnet
from pu_keras.training.learners.linear import Centred, Contrasted, Topical
from pu_keras.training.learners.neural import Neural
from pu_keras.training.learners.relabeled import Relabeled

LEARNERS: dict[str, Learner] = {
    "n-grams": Contrasted("ngrams"),
    "topics": Topical("ngrams"),
    "sentence encoder": Centred("sentences"),
    "boosted trees": Boosted("trees", 8, 300),
    "network": Neural("standard", (64, 32), 2500, 1.5e-2, 0.05, 5e-4, activation="silu"),
    "linear": Neural("standard", (), 1000, 1e-2, sparsity=1e-3),
    "screened network": Neural("standard", (64, 64), 3000, 5e-3, 0.1, 1e-3, features=40),
    "deep trees": Boosted("trees", 127, 120, ridge=0.1, emphasis=4),
    "randomized trees": Boosted("trees", 12, 300, randomized=True),
    "network on bins": Neural("bins", (32,), 1000, 5e-3, 0.1, 1e-3),
    "sparse network": Neural(
        "standard", (32, 32), 2000, 2e-2, 0.03, 1e-3, batch=256, activation="silu"
    ),
    "two-step trees": Boosted("trees", 63, 120, ridge=0.1, emphasis=2, two_steps=True),
    "relabeling linear": Relabeled("embedding"),
    "network on embeddings": Neural("embedding", (64,), 600, 1e-3, decay=1.0, dropout=0.7),
    "convnet": Convnet("pixels"),
}
"""In the order in which a short time budget is spent."""

FOLLOWERS: dict[str, tuple[tuple[str, ...], float]] = {
    "deep trees": (("boosted trees",), 0.6),
    "randomized trees": (("boosted trees",), 0.3),
    "network on bins": (("linear", "network"), 0.2),
    "sparse network": (("network",), 0.5),
    "two-step trees": (("deep trees",), 0.3),
}
"""These wait for other learners, and train only if those hold this share of the blend so far."""

ON_TRIAL = ("linear", "screened network", "deep trees", "randomized trees", "sparse network")
"""On a large table these train for the first fold, and for the others only if they help there."""

ON_LARGE_TABLES: dict[str, dict[str, Any]] = {
    "network": {"steps": 1000, "batch": 256},
    "sparse network": {"steps": 1000},
}
"""Settings that are quicker there, and as accurate."""

NOT_ON_LARGE_TABLES = ("network on bins",)
"""With many rows, trees find the same steps in a column."""


class Student(NamedTuple):
    """A model that may ship in place of a blend.

    Attributes:
        teachers: The learners that it is like.
        tolerance: The share of the blend's gain over a constant score that it may lose.
    """

    learner: Learner
    teachers: tuple[str, ...]
    tolerance: float = 0.0125


STUDENTS: dict[str, Student] = {
    "student trees": Student(
        Boosted("trees", 20, 200, rate=0.17, ridge=1.0, fewest_rows=10),
        ("boosted trees", "randomized trees", "network on bins", "linear"),
    ),
    # Deep trees differ so much between folds that their mean is better than held-out scores show.
    "deep student trees": Student(
        Boosted("trees", 63, 150, rate=0.2, ridge=0.1, fewest_rows=5),
        ("deep trees", "two-step trees"),
        tolerance=-0.01,
    ),
    "student network": Student(
        Neural("standard", (64, 32), 1500, 1e-2, 0.01, 1e-5, activation="silu"),
        ("network", "sparse network", "screened network", "linear"),
    ),
}

PILOT = Boosted("trees", 8, 40, rate=0.2)
"""Finds the rows of a large table that are clearly negative, of which few need be kept."""

QUICK = ("n-grams", "network", "boosted trees", "convnet")
"""The learners of a quick run. If none of them suits the data, it takes the first that does."""
