"""`train` and `estimate_prior`."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict, replace
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pu_keras import progress, replicas
from pu_keras.classifier import Classifier
from pu_keras.classifier.parts import Parts
from pu_keras.data.pudata import PUData, sample_of
from pu_keras.data.sample import CASE_CONTROL, SCENARIOS, SINGLE_SAMPLE, Sample
from pu_keras.errors import PUError, check_choice, check_seed, check_share
from pu_keras.files import PathLike
from pu_keras.labeling.quality import estimate_quality
from pu_keras.labeling.scores import Estimate, HeldOut
from pu_keras.training import auto, fitting, named
from pu_keras.training.outcome import Outcome, announce, finish
from pu_keras.training.plan import Plan, pu_methods
from pu_keras.training.workspace import workspace


def train(
    data: PUData,
    *,
    method: str = "auto",
    prior: float | None = None,
    seed: int = 0,
    out: PathLike | None = None,
    overwrite: bool = False,
    private: bool = False,
    time_budget: float | None = None,
    max_size: float | None = None,
    backbone: str | None = None,
    network: str | Callable[[tuple[int, ...]], keras.Model] | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    options: dict[str, Any] | None = None,
    precision: str | None = None,
    verbose: bool = True,
) -> Classifier:
    """Trains a calibrated classifier, with its report and a ranking of the hidden positives.

    A named method follows `TF_CONFIG`: every worker makes the same call, and the chief writes.

    Args:
        method: `"auto"`, or a name from docs/methods.md.
        prior: The share of positives in the population. It is estimated if not given.
        out: A folder to save the classifier to. With it, an interrupted call goes on where it
            stopped when it is repeated. `overwrite` and `private` are those of `Classifier.save`.
        time_budget: For `auto`, the seconds that training may take.
        max_size: For `auto`, the megabytes that the model's float32 weights may take.
        backbone: For `auto` on images, a keras-hub preset or its folder, or `"none"`.
        network: For a named method, the name of a network or a function from the input shape to
            one.
        epochs, batch_size, learning_rate: For a named method (the last stage of a two-stage one).
        options: For a named method, its own arguments, such as `{"weight": 0.3}`.
        precision: `"float32"`, `"mixed_float16"` (the default with a GPU) or `"mixed_bfloat16"`.
    """
    sample, prior = checked(data, prior, out, overwrite, private)
    check_choice("method", method, ["auto", *pu_methods()])
    for_auto = _given(time_budget=time_budget, max_size=max_size, backbone=backbone)
    for_named = _given(
        network=network,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        options=options or None,
    )
    for name in for_named if method == "auto" else for_auto:
        raise PUError(
            f"`{name}` has no effect with the method {method!r}. Leave it out, or change that."
        )
    if method == "auto" and len(sample.spec.shape) != 3 and precision in fitting.PRECISIONS[1:]:
        raise PUError(
            f"The automatic method trains on tables in float32. Received `precision`: {precision!r}"
        )
    seed = check_seed(seed)
    plan = auto.Limits(**for_auto) if method == "auto" else Plan(method, seed=seed, **for_named)

    if method == "auto":
        check_one_process("The automatic method")
    with (
        nullcontext() if method == "auto" else replicas.cluster() as strategy,
        progress.verbosity(verbose),
        fitting.training_policy(precision) as precision,
    ):
        announce(sample)
        settings = {
            **asdict(plan),
            "method": method,
            "prior": prior,
            "seed": seed,
            "precision": precision,
        }
        settings["network"] = getattr(network, "__name__", network)
        with workspace(out, overwrite, sample, settings, strategy) as folder:
            if isinstance(plan, Plan):
                outcome = named.run(sample, plan, prior, folder, strategy)
            else:
                fit = auto.cross_fit(sample, plan, seed, folder)
                parts = Parts.calibrated(
                    fit.scorer, sample, HeldOut.of(fit.scores, sample), method, prior
                )
                outcome = Outcome(parts, fit.scores, {**fit.choices, "seed": seed}, fit.curves)
            classifier = finish(
                replace(outcome, choices={"precision": precision, **outcome.choices}), sample
            )
            if out is not None and replicas.is_chief(strategy):
                classifier.save(out, overwrite=overwrite, private=private)
    return classifier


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

    It assumes that labeled positives are a random sample of all positives, and that some scores
    are reached by positives alone. If none are, the estimate is an upper bound.
    """
    if unlabeled is not None:
        check_choice("scenario", scenario or CASE_CONTROL, SCENARIOS)
        held = HeldOut(data, unlabeled, scenario == SINGLE_SAMPLE)
    elif scenario is not None:
        raise PUError("`scenario` goes with scores. A PUData knows its own.")
    else:
        sample = sample_of(data)
        with progress.verbosity(verbose), fitting.training_policy(None):
            scores = auto.cross_fit(sample, auto.Limits(), check_seed(seed), None).scores
        held = HeldOut.of(scores, sample)
    return estimate_quality(held, 0.0)["prior"]


def checked(
    data: PUData, prior: float | None, out: PathLike | None, overwrite: bool, private: bool
) -> tuple[Sample, float | None]:
    """The sample and the prior, after the checks that `train` and `tune` share."""
    if tf.distribute.has_strategy():
        raise PUError("Call this outside a strategy's scope. `train` follows TF_CONFIG by itself.")
    sample = sample_of(data).encoded_by(None)
    if out is None and (overwrite or private):
        raise PUError("`overwrite` and `private` have no effect without `out`.")
    if prior is not None:
        prior = check_share("prior", prior)
        if sample.single_sample and prior < sample.labeled.mean():
            progress.say(
                f"Warning: the prior, {prior:.3g}, can't be right: it is the share of positives "
                f"among all rows, and {sample.labeled.mean():.3g} of them are labeled already."
            )
    return sample, prior


def check_one_process(what: str) -> None:
    if replicas.tasks() > 1:
        raise PUError(
            f"{what} runs in one process, but TF_CONFIG describes {replicas.tasks()}. "
            "Unset it, or use `train` with a named method."
        )


def _given(**arguments: Any) -> dict[str, Any]:
    """The arguments that aren't None, with NumPy's numbers as Python's, which JSON can hold."""
    return {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in arguments.items()
        if value is not None
    }
