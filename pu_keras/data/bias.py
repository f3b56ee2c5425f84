"""Simulated labeling that prefers some positives to others, as real labeling does."""

from typing import Any

import numpy as np

from pu_keras.data.inputs.raw import Raw, named
from pu_keras.data.inputs.spec import Inputs
from pu_keras.utils.errors import PUError

BIASES = ("obvious", "column")
USUAL_SHARE = 0.3
LOWEST_CHANCE, HIGHEST_CHANCE = 0.01, 0.95


def preference(
    bias: Any, inputs: Inputs, truth: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """For each positive, the square of its rank among the positives, from 0 to 1."""
    from scipy.stats import rankdata

    index = np.arange(len(truth))
    spec = inputs.spec.fitted(inputs, index)
    if not isinstance(bias, str):
        values = np.asarray(bias, float)
        if values.shape != truth.shape:
            raise PUError(
                f"`bias` must have a number for each of the {len(truth)} rows. "
                f"Received shape: {values.shape}"
            )
    elif bias == "obvious":
        values = _supervised_scores(spec.raw(inputs, index), truth, int(random.integers(2**31)))
    else:
        columns, found = spec.features(spec.raw(inputs, index))
        numeric = {c.name: i for i, c in enumerate(columns) if c.kind in ("number", "date")}
        if bias not in numeric and (bias != "column" or not numeric):
            choices = ", ".join(map(repr, [*BIASES[: 1 + bool(numeric)], *numeric][:12]))
            raise PUError(f"`bias` must be numbers, or one of {choices}. Received: {bias!r}")
        values = found[:, numeric[bias] if bias in numeric else random.choice([*numeric.values()])]
    ranks = rankdata(np.nan_to_num(values[truth], nan=-np.inf))
    return ((ranks - 0.5) / len(ranks)) ** 2


def chances(preferences: np.ndarray, share: float) -> np.ndarray:
    """Each positive's chance of being labeled, so that about `share` of them are."""
    return np.clip(3 * share * preferences, LOWEST_CHANCE, HIGHEST_CHANCE)


def _supervised_scores(rows: Raw, truth: np.ndarray, seed: int) -> np.ndarray:
    """Out-of-fold scores of a model that sees the truth: trees, or a linear one on words."""
    import lightgbm  # not its scikit-learn classes, which the command line loads it without
    from scipy import sparse
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold, cross_val_predict

    arrays = [array.reshape(len(truth), -1) for array in named(rows).values()]
    texts = [[" ".join(row) for row in array] for array in arrays if array.dtype == object]
    folds = StratifiedKFold(3, shuffle=True, random_state=seed)
    if texts:
        words = TfidfVectorizer(sublinear_tf=True, token_pattern=r"\w+")
        x, model = sparse.hstack([words.fit_transform(t) for t in texts]), LogisticRegression(C=10)
        return cross_val_predict(model, x, truth, cv=folds, method="predict_proba")[:, 1]
    x, scores = np.hstack(arrays), np.empty(len(truth))
    settings = {"objective": "binary", "seed": seed, "num_threads": 1, "verbose": -1}
    settings["feature_fraction"] = min(1.0, 50 / x.shape[1])
    for train, held in folds.split(x, truth):
        trees = lightgbm.train(settings, lightgbm.Dataset(x[train], truth[train]))
        scores[held] = trees.predict(x[held], num_threads=1)
    return scores
