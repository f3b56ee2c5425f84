"""A scikit-learn estimator around `train`, and scorers that need no negatives."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import make_scorer
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from pu_keras.data.inputs.table.labels import parse_labels
from pu_keras.data.pudata import PUData
from pu_keras.data.scenarios import SCENARIOS, SINGLE_SAMPLE
from pu_keras.data.weighting import weighted
from pu_keras.estimates.scores import HeldOut, rates
from pu_keras.training.one_call import checked, train_classifier
from pu_keras.training.options import TrainingOptions
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError, check_choice, check_prior

__all__ = ["PUClassifier", "pu_scorer"]


class PUClassifier(ClassifierMixin, BaseEstimator):
    """`pu_keras.train` as an estimator. `y` is 1 for labeled positives, and 0 or -1 for the rest.

    The parameters are those of `train`, with `random_state` for `seed`. `X` is an array or a frame.

    Attributes:
        classifier_: The trained `Classifier`, to save or export.
        prior_: The share of positives, as given or estimated.

    >>> PUClassifier(method="nnpu", prior=0.4).get_params()["prior"]
    0.4
    """

    def __init__(
        self,
        *,
        method: str | type = "auto",
        prior: float | None = None,
        scenario: str = SINGLE_SAMPLE,
        time_budget: float | None = None,
        max_size: float | None = None,
        backbone: str | None = None,
        network: Any = None,
        epochs: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        options: dict[str, Any] | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ):
        self.method = method
        self.prior = prior
        self.scenario = scenario
        self.time_budget = time_budget
        self.max_size = max_size
        self.backbone = backbone
        self.network = network
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.options = options
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> "PUClassifier":
        """Trains.

        Args:
            groups: Rows with the same value stay together in held-out folds.
            sample_weight: How many rows of the population each row stands for. The model, the
                prior and the metrics all follow it, so it is no way to balance the classes.
        """
        arguments = self.get_params(deep=False)
        scenario, seed = arguments.pop("scenario"), arguments.pop("random_state")
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        with progress.verbosity(self.verbose):
            data = PUData.from_labels(X, y, scenario=scenario, groups=groups)
        if sample_weight is not None:
            data = weighted(data, sample_weight, int(seed))
        self._columns = [str(name) for name in X.columns] if hasattr(X, "columns") else None
        validate_data(self, X, skip_check_array=True)
        with progress.verbosity(arguments.pop("verbose")):
            data, prior = checked(data, arguments.pop("prior"), None, False, False)
            self.classifier_ = train_classifier(
                data, TrainingOptions(prior=prior, seed=seed, **arguments)
            )
        self.prior_ = self.classifier_.prior
        labels, labeled = np.ravel(y), parse_labels(y)
        self.classes_ = labels[[labeled.argmin(), labeled.argmax()]]
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probabilities of being negative and of being positive."""
        check_is_fitted(self)
        with progress.verbosity(self.verbose):
            positive = self.classifier_.predict_proba(self._as_in_fit(X)).astype(np.float64)
        return np.stack([1 - positive, positive], axis=1)

    def _as_in_fit(self, X: Any) -> Any:
        """Columns by their position, where only one of `fit` and this call has a frame."""
        if self._columns is None:
            return np.asarray(X) if hasattr(X, "columns") else X
        if hasattr(X, "columns") or np.ndim(X) != 2:
            return X
        X = np.asarray(X, None if isinstance(X, np.ndarray) else object)
        validate_data(self, X, reset=False, skip_check_array=True)
        cells = X.T if X.dtype != object else [[_cell(value) for value in part] for part in X.T]
        return pl.DataFrame(dict(zip(self._columns, cells, strict=True)), strict=False)

    def predict(self, X: Any) -> np.ndarray:
        positive = self.predict_proba(X)[:, 1] >= self.classifier_.threshold
        return self.classes_[positive.astype(int)]

    def score(self, X: Any, y: Any) -> float:
        """The AUC of P against U. Accuracy would count each hidden positive found as an error."""
        return _score(y, self.predict_proba(X)[:, 1], "auc", None, self.scenario)


def _cell(value: Any) -> Any:
    """A value of an array of objects, in which NaN marks a missing cell of any type."""
    return None if value != value else value


def pu_scorer(
    metric: str = "auc", *, prior: float | None = None, scenario: str = SINGLE_SAMPLE
) -> Callable[..., float]:
    """A `scoring=` for any scikit-learn classifier on PU labels.

    `"auc"` is the AUC of P against U, and takes no prior. `"accuracy"`, `"precision"` and `"f1"`
    need one `prior` for all candidates, since each under its own estimate would favour a useless
    one.

    >>> from sklearn.dummy import DummyClassifier
    >>> x, y = [[0], [1], [2], [3]], [1, 0, 0, 0]
    >>> eager = DummyClassifier(strategy="constant", constant=1).fit(x, y)
    >>> pu_scorer("accuracy", prior=0.5)(eager, x, y)
    0.5
    """
    check_choice("metric", metric, ("auc", "accuracy", "precision", "recall", "f1"))
    check_choice("scenario", scenario, SCENARIOS)
    if (prior is None) != (metric in ("auc", "recall")):
        rule = "needs a `prior`; see `estimate_prior`" if prior is None else "takes no `prior`"
        raise PUError(f"The metric {metric!r} {rule}.")
    prior = None if prior is None else check_prior(prior)
    response = ("predict_proba", "decision_function") if metric == "auc" else "predict"
    return make_scorer(
        _score, response_method=response, metric=metric, prior=prior, scenario=scenario
    )


def _score(y: Any, output: np.ndarray, metric: str, prior: float | None, scenario: str) -> float:
    labeled = parse_labels(y, name="y")
    output = output if metric == "auc" else parse_labels(output, name="predictions")
    held = HeldOut(output[labeled], output[~labeled], scenario == SINGLE_SAMPLE)
    if metric == "auc":
        return held.auc
    return float(rates(*held.shares_above(0.5), prior or 0.5)[metric])
