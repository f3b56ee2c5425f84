"""The two routes through `train`: the automatic method, and a named one."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from pu_keras.backends import NAME, backend, devices
from pu_keras.classifier.classifier import Classifier
from pu_keras.data.pudata import PUData
from pu_keras.estimates.verdicts import Verdicts
from pu_keras.methods import replicas
from pu_keras.networks.reuse import is_keras_network
from pu_keras.training import correcting, fitting, named
from pu_keras.training.cross_fitting import CrossFitting
from pu_keras.training.finishing import announce, finish
from pu_keras.training.options import TrainingOptions
from pu_keras.training.outcome import Outcome
from pu_keras.training.output import Output
from pu_keras.training.workspace import workspace
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError


@dataclass(frozen=True)
class Run:
    """What both routes take."""

    data: PUData
    verdicts: Verdicts
    options: TrainingOptions
    output: Output

    @contextmanager
    def begin(
        self, settings: dict[str, Any], strategy: backend.Strategy = None
    ) -> Iterator[tuple[Path | None, str]]:
        """Sets the precision and opens the folder for checkpoints, and yields the two."""
        check_outside_scope()
        with fitting.training_policy(self.options.precision) as precision:
            announce(self.data)
            settings = settings | {"prior": self.options.prior, "seed": self.options.seed}
            settings |= {"precision": precision, "back end": NAME}
            if self.verdicts.values[self.data.labels == 0].any():
                settings["verdicts"] = self.verdicts.digest
            with workspace(self.output, self.data, settings, strategy) as folder:
                yield folder, precision


def automatic(run: Run) -> Classifier:
    """Trains the automatic method."""
    limits = run.options.limits()
    check_one_process("The automatic method")
    if is_keras_network(limits.backbone):
        import pu_keras.keras_objects  # noqa: F401  (its file may hold a method)
    settings = {**asdict(limits), "method": "auto"}
    with run.begin(settings) as (folder, precision):
        data, verdicts = run.data, run.verdicts
        cross_fitting = CrossFitting(data.with_extra_negatives(), limits, run.options.seed, folder)
        if "pixels" not in cross_fitting.views:  # the other learners gain nothing from 16 bits
            if run.options.precision not in (None, "float32"):
                _object_to_precision(run.options, cross_fitting)
            precision = "float32"
        devices.announce(precision)
        if verdicts.values.any() or len(data.extra_negatives):
            outcome = correcting.both_rounds(cross_fitting, data, verdicts)
        else:
            outcome = cross_fitting.fit()
        outcome = _noted(outcome, precision=precision, seed=run.options.seed)
        trained = finish(outcome, data, "auto", run.options.prior, verdicts, run.output)
        run.output.keep(trained)
    return trained.classifier


def named_method(run: Run) -> Classifier:
    """Trains one method, on all the workers that `TF_CONFIG` names."""
    choice = run.options.choice()
    with (
        replicas.cluster() as strategy,
        run.begin(choice.described(), strategy) as (folder, precision),
    ):
        devices.announce(precision)
        outcome, verdicts = correcting.around_named(
            lambda data, ranking: named.train_method(
                data, choice, run.options.prior, folder, strategy, ranking
            ),
            run.data,
            run.verdicts,
            choice.entry.needs_negatives,
            run.options.seed,
        )
        outcome = _noted(outcome, precision=precision)
        trained = finish(outcome, run.data, choice.name, run.options.prior, verdicts, run.output)
        if replicas.is_chief(strategy):
            run.output.keep(trained)
    return trained.classifier


def check_outside_scope() -> None:
    """Refuses to train inside a strategy's scope."""
    if backend.current_strategy() is not None:
        raise PUError("Call this outside a strategy's scope. `train` follows TF_CONFIG by itself.")


def check_one_process(what: str) -> None:
    """Refuses a `TF_CONFIG` with several workers."""
    if replicas.tasks() > 1:
        raise PUError(
            f"{what} runs in one process, but TF_CONFIG describes {replicas.tasks()}. "
            "Unset it, or use `train` with a named method."
        )


def _object_to_precision(options: TrainingOptions, cross_fitting: CrossFitting) -> None:
    """Refuses a mixed precision that no learner would use, or warns of it for a preset's photos.

    Whether photos get a preset or a convnet can depend on a download, so the user can't know.
    """
    if "embedding" not in cross_fitting.views or is_keras_network(options.backbone):
        raise PUError(
            "The automatic method trains on tables in float32, as it does on text and with your "
            f"own backbone. Received `precision`: {options.precision!r}"
        )
    progress.say(
        f"Warning: {options.precision} is not used, since only small models are trained on the "
        "backbone's vectors. To train a network in it, use --backbone none or choose a --method."
    )


def _noted(outcome: Outcome, **choices: Any) -> Outcome:
    where = {"backend": NAME, "device": devices.device()}
    return replace(outcome, choices=outcome.choices | choices | where)
