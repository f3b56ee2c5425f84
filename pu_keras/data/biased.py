"""For experiments: labels that favour some positives, as real ones do."""

import numpy as np

from pu_keras.errors import PUError, check_choice

BIASES = ("obvious", "column")


def biased_labels(
    x: np.ndarray, truth: np.ndarray, bias: str, random: np.random.Generator
) -> np.ndarray:
    """Which rows are labeled. A positive's chance is 0.9·r², within 0.01 and 0.95.

    r is its rank among the positives, from 0 to 1. For the bias `"obvious"` they are ranked by a
    supervised model's out-of-fold score, and for `"column"` by a numeric column drawn at random.
    """
    from scipy.stats import rankdata

    check_choice("bias", bias, BIASES)
    if x.dtype.kind not in "biuf":
        raise PUError(f"A `bias` needs rows of numbers. Received: {x.dtype}")
    features = x.reshape(len(x), -1)
    if bias == "obvious":
        scores = _supervised_scores(features, truth, int(random.integers(2**31)))
    else:
        numeric = [i for i, column in enumerate(features[truth].T) if len(np.unique(column)) > 2]
        if not numeric:
            raise PUError('The bias "column" needs a column with more than two values.')
        scores = features[:, random.choice(numeric)]
    rank = (rankdata(scores[truth]) - 0.5) / truth.sum()
    labeled = np.zeros(len(truth), bool)
    labeled[truth] = random.random(len(rank)) < np.clip(0.9 * rank**2, 0.01, 0.95)
    return labeled


def _supervised_scores(features: np.ndarray, truth: np.ndarray, seed: int) -> np.ndarray:
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.model_selection import StratifiedKFold, cross_val_predict

    model = HistGradientBoostingClassifier(max_iter=50, learning_rate=0.2, random_state=seed)
    folds = StratifiedKFold(3, shuffle=True, random_state=seed)
    return cross_val_predict(model, features, truth, cv=folds, method="decision_function")
