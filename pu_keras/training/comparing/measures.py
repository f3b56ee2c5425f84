"""What a comparison measures of one classifier, on rows that it never saw."""

import numpy as np

from pu_keras.classifier.classifier import Classifier
from pu_keras.data.pudata import PUData
from pu_keras.estimates.scores import HeldOut, rates, true_auc
from pu_keras.training.comparing.figures import rounded, true_metrics


def measure(
    classifier: Classifier, test: PUData, prior: float, truth: np.ndarray | None
) -> dict[str, float]:
    """The metrics as the labels and the shared `prior` estimate them, and as `truth` has them."""
    scores = classifier._scores_of(test)
    called = classifier.calibration.probability(scores) >= classifier.threshold
    pu_auc = HeldOut.of(scores, test).auc
    estimated = rates(*HeldOut.of(called.astype(float), test).shares_above(0.5), prior)
    estimated["auc"] = true_auc(pu_auc, prior)
    found = {"own_prior": classifier.prior, "pu_auc": pu_auc}
    found |= {f"estimated_{name}": value for name, value in estimated.items()}
    if truth is not None:
        rows = test.population[~np.isnan(truth[test.population])]
        y = truth[rows] == 1
        if y.any() and not y.all():  # else too few rows have a known class
            true = true_metrics(y, called[rows], scores[rows])
            found |= {f"true_{name}": value for name, value in true.items()}
    return rounded(found)
