"""Trains a classifier, and estimates a prior. Arguments are checked before TensorFlow loads."""

import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pu_keras.data.pudata import PUData, check_data
from pu_keras.data.scenarios import CASE_CONTROL, SCENARIOS, SINGLE_SAMPLE
from pu_keras.estimates.scores import Estimate, HeldOut
from pu_keras.estimates.verdicts import Verdicts
from pu_keras.training.options import TrainingOptions
from pu_keras.training.output import Output
from pu_keras.utils import progress, threads
from pu_keras.utils.errors import PUError, check_choice, check_prior, check_seed
from pu_keras.utils.files import PathLike
from pu_keras.utils.limits import Limits

if TYPE_CHECKING:
    from pu_keras.classifier.classifier import Classifier


def train_classifier(
    data: PUData,
    options: TrainingOptions,
    verdicts: Verdicts | None = None,
    output: Output | None = None,
) -> "Classifier":
    """Trains on `data` that `checked` has passed. `pu_keras.train` adds a search around this."""
    if "tensorflow" not in sys.modules:  # else its settings are the caller's
        if options.method == "auto":
            threads.keep_operations_whole(data.inputs.spec.tensors)
        threads.split_alike_everywhere()

    from pu_keras.training import routes

    run = routes.Run(data, verdicts or Verdicts.of_labels(data.labels), options, output or Output())
    return routes.automatic(run) if options.method == "auto" else routes.named_method(run)


def estimate_prior(
    data: Any,
    unlabeled: Any = None,
    *,
    scenario: str | None = None,
    seed: int = 0,
    verbose: bool = True,
) -> Estimate:
    """The share of positives in the population, with a 95% interval.

    `estimate_prior(data)` trains the automatic method on a `PUData` and uses its out-of-fold
    scores. `estimate_prior(positive_scores, unlabeled_scores)` uses your own model's scores, of
    rows that it didn't train on, in the given `scenario` (by default case-control).

    The estimate assumes that the labeled positives are a random sample of all positives. The
    interval also allows for obvious positives being labeled more often, and for overlap.

    >>> positive_scores, unlabeled_scores = [1.0] * 100, [1.0] * 300 + [0.0] * 700
    >>> round(estimate_prior(positive_scores, unlabeled_scores).estimate, 1)
    0.3
    """
    if unlabeled is None and scenario is not None:
        raise PUError("`scenario` goes with scores. A PUData knows its own.")
    if unlabeled is None:
        data, seed = check_data(data).encoded_by(None).without_copies(), check_seed(seed)
        from pu_keras.training import cross_fitting, fitting

        with progress.verbosity(verbose), fitting.training_policy(None):
            held = HeldOut.of(cross_fitting.cross_fit(data, Limits(), seed, None).scores, data)
    else:
        check_choice("scenario", scenario or CASE_CONTROL, SCENARIOS)
        held = HeldOut(data, unlabeled, scenario == SINGLE_SAMPLE)

    from pu_keras.estimates.labeling import Labeling

    return Labeling.of_scores(held).estimates(0.0)["prior"]


def checked(
    data: PUData, prior: float | None, out: PathLike | None, overwrite: bool, private: bool
) -> tuple[PUData, float | None]:
    """The data and the prior, after the checks that `train` and `tune` share."""
    data = check_data(data).encoded_by(None).without_copies()
    data = replace(data, private=private)
    if out is None and (overwrite or private):
        raise PUError("`overwrite` and `private` have no effect without `out`.")
    if prior is not None:
        prior = check_prior(prior)
        if data.single_sample and prior < data.labeled.mean():
            progress.say(
                f"Warning: the prior, {prior:.3g}, can't be right: it is the share of positives "
                f"among all rows, and {data.labeled.mean():.3g} of them are labeled already."
            )
    return data, prior
