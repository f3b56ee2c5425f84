"""Every learner of the automatic method, in the order in which a short time budget is spent."""

from pu_keras.learners.base import Learner
from pu_keras.learners.convnet import Convnet
from pu_keras.learners.forests import Bagged, Boosted
from pu_keras.learners.neural import Neural
from pu_keras.learners.relabeled import Relabeled

LEARNERS: dict[str, Learner] = {
    "screened network": Neural("standard", (64, 64), 3000, 5e-3, 0.1, 1e-3, features=40),
    "network": Neural("standard", (64, 64), 3000, 5e-3, decay=0.1, sparsity=1e-3),
    "boosted trees": Boosted("trees", 8, 300),
    "linear": Neural("standard", (), 1000, 1e-2, sparsity=1e-3),
    "two-step trees": Boosted("trees", 63, 120, two_steps=True),
    "random forest": Bagged("trees", 40, 600),
    "sparse network": Neural("standard", (64, 64), 3000, 5e-3, decay=0.3, sparsity=4e-3),
    "network on bins": Neural("bins", (64, 64), 1500, 3e-3, decay=0.1, sparsity=3e-4),
    "relabeling linear": Relabeled("embedding"),
    "network on embeddings": Neural("embedding", (64,), 600, 1e-3, decay=1.0, dropout=0.7),
    "convnet": Convnet("pixels"),
}

QUICK = ("network", "boosted trees", "convnet")
"""The learners of a quick run. If none of them suits the data, it takes the first that does."""
