"""`tune`: a whole search in one call."""

import contextlib
import io
import json
import math
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras_tuner as kt
import numpy as np

from pu_keras.classifier.classifier import Classifier
from pu_keras.data.pudata import PUData
from pu_keras.search.training_session import new_search
from pu_keras.training import fitting, named
from pu_keras.training.choice import method_choices
from pu_keras.training.cross_fitting import quick_scores
from pu_keras.training.finishing import announce, finish
from pu_keras.training.one_call import checked
from pu_keras.training.routes import check_one_process, check_outside_scope
from pu_keras.training.workspace import workspace
from pu_keras.tuning.hypermodel import OBJECTIVE, Network, PUHyperModel
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError, check_choice, check_count, check_seed
from pu_keras.utils.files import PathLike

TUNERS = {"random": kt.RandomSearch, "hyperband": kt.Hyperband, "bayesian": kt.BayesianOptimization}


def tune(
    data: PUData,
    *,
    method: str | type | Sequence[str | type] = "vpu",
    tuner: str = "random",
    trials: int = 20,
    epochs: int = 20,
    network: Network | None = None,
    prior: float | None = None,
    seed: int = 0,
    out: PathLike | None = None,
    overwrite: bool = False,
    private: bool = False,
    precision: str | None = None,
    verbose: bool = True,
) -> Classifier:
    """Searches `PUHyperModel`'s space, and returns the best trial as `train` would.

    Trials are compared on one held-out part. The winner is calibrated and judged on another.

    Args:
        method: A method's name or a subclass of `Method`, or several to choose from.
        tuner: `"random"`, `"hyperband"` or `"bayesian"`.
        trials: The most trials to run. `epochs` is the most that each may take.
        out: A folder to save the classifier to. With it, an interrupted search goes on when
            repeated.
        precision: As for `train`.

    >>> x = np.random.default_rng(0).normal(size=(400, 1))
    >>> data = PUData.simulate(x, x[:, 0] > 0, labeled_share=0.5)
    >>> tune(data, method="vpu", trials=1, epochs=1, verbose=False).method
    'vpu'
    """
    sample, prior = checked(data, prior, out, overwrite, private)
    check_outside_scope()
    check_one_process("Tuning")
    methods, seed = method_choices(method), check_seed(seed)
    trials, epochs = check_count("trials", trials), check_count("epochs", epochs)
    check_choice("tuner", tuner, TUNERS)
    settings = {
        "method": list(methods),
        "tuner": tuner,
        "trials": trials,
        "epochs": epochs,
        "network": getattr(network, "__name__", None),
        "prior": prior,
        "seed": seed,
    }
    if precision is not None:
        settings["precision"] = precision
    with (
        progress.verbosity(verbose),
        new_search(sample, out, overwrite, private) as session,
        fitting.training_policy(precision) as used_precision,
        workspace(session.output, sample := session.data, settings) as folder,
        tempfile.TemporaryDirectory(prefix="pu-keras-") as scratch,
    ):
        announce(sample)
        rest, final = named.held_out_split(sample, seed)
        train, valid = named.held_out_split(rest, seed)
        space = PUHyperModel(train, valid, method, network=network, prior=prior, seed=seed)
        space._epochs = epochs
        scores = quick_scores(sample, seed, folder)
        if prior is None and any(choice.entry.needs_prior for choice in methods.values()):
            space._estimate = named.working_prior(sample, scores)
        search = _search(space, tuner, trials, epochs, seed, folder or Path(scratch))

        trial = search.oracle.get_best_trials(1)[0]
        winner, final = search.load_model(trial), final.encoded_by(space._train.encoder)
        found = [t.score for t in search.oracle.trials.values() if t.status == "COMPLETED"]
        best = search.get_best_hyperparameters(1)[0].values
        choices = {"tuner": tuner, "trials": len(found), "seed": seed}
        choices |= {name: value for name, value in best.items() if not name.startswith("tuner/")}
        lines = {
            "held-out AUC of P against U": found,
            "best": np.maximum.accumulate(found).tolist(),
        }
        progress.say("Best: " + ", ".join(f"{name}={value}" for name, value in choices.items()))
        choices["precision"] = used_precision
        chosen = space._choice(trial.hyperparameters)
        outcome = named.outcome_of(winner, sample, final, scores, choices)
        warnings = named.unused_negatives(sample, chosen) + outcome.warnings
        outcome = replace(outcome, curves={"Trials": lines}, warnings=warnings)
        trained = finish(outcome, sample, chosen.name, prior, session.verdicts, session.output)
        session.output.keep(trained)
    return session.attached(trained.classifier)


def _search(
    space: PUHyperModel, name: str, trials: int, epochs: int, seed: int, folder: Path
) -> kt.Tuner:
    class Reporting(TUNERS[name]):  # type: ignore[valid-type,misc]
        def on_trial_end(self, trial: Any) -> None:
            super().on_trial_end(trial)
            failure = (trial.message or "").strip().rpartition("\n")[2]
            result = (
                f"failed: {failure}"
                if failure
                else f"held-out AUC of P against U {trial.score:.4f}"
            )
            progress.say(f"Trial {len(self.oracle.end_order)} of at most {trials}: {result}")

    size = {"max_trials": trials}
    if name == "hyperband":
        size = {"max_epochs": epochs, "factor": _hyperband_factor(trials, epochs)}
    # KerasTuner prints to standard output, and takes a seed of 0 for none.
    with contextlib.redirect_stdout(io.StringIO()):
        try:
            search = Reporting(
                space, OBJECTIVE, **size, seed=seed + 1, directory=folder, project_name="trials"
            )
        except json.JSONDecodeError as error:  # KerasTuner doesn't write its state atomically
            raise PUError(
                f"The search in {folder} is damaged. Delete it to start afresh."
            ) from error
        search.oracle.max_trials = trials
        try:
            search.search(epochs=epochs, verbose=0)
        except RuntimeError as error:
            reason = str(error).strip().rpartition("\n")[2]
            raise PUError(f"Three trials in a row failed. The last: {reason}") from error
    return search


def _hyperband_factor(trials: int, epochs: int) -> int:
    """The gentlest halving whose first bracket, and so a fully trained model, fits in `trials`."""
    for factor in range(3, epochs + 1):
        rounds = int(math.log(epochs, factor) + 1e-9) + 1
        last = math.ceil(1 + math.log(epochs, factor)) / rounds
        if sum(math.ceil(last * factor**i) for i in range(rounds)) <= trials:
            return factor
    return epochs + 2  # a single round
