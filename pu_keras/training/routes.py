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
from pu_keras.ledger.record import Record
from pu_keras.methods import replicas
from pu_keras.training import correcting, fitting, named
from pu_keras.training.choice import MethodChoice
from pu_keras.training.cross_fitting import CrossFitting
from pu_keras.training.finishing import announce, finish
from pu_keras.training.outcome import Outcome
from pu_keras.training.workspace import workspace
from pu_keras.utils.errors import PUError
from pu_keras.utils.files import PathLike
from pu_keras.utils.limits import Limits


@dataclass(frozen=True)
class Run:
    """The arguments of `train` that both routes take."""

    data: PUData
    verdicts: Verdicts
    record: Record
    prior: float | None
    seed: int
    precision: str | None
    out: PathLike | None
    overwrite: bool
    private: bool

    @contextmanager
    def begin(
        self, settings: dict[str, Any], strategy: backend.Strategy = None
    ) -> Iterator[tuple[Path | None, str]]:
        """Sets the precision and opens the folder for checkpoints, and yields the two."""
        check_outside_scope()
        with fitting.training_policy(self.precision) as precision:
            announce(self.data)
            settings = settings | {"prior": self.prior, "seed": self.seed, "precision": precision}
            settings["back end"] = NAME
            if self.verdicts.values[self.data.labels == 0].any():
                settings["verdicts"] = self.verdicts.digest
            known = int(self.verdicts.values.astype(bool).sum())
            with workspace(
                self.out, self.overwrite, self.data, settings, strategy, known
            ) as folder:
                yield folder, precision

    def save(self, classifier: Classifier) -> None:
        if self.out is not None:
            classifier.save(self.out, overwrite=self.overwrite, private=self.private)


def automatic(run: Run, limits: Limits) -> Classifier:
    """Trains the automatic method."""
    check_one_process("The automatic method")
    settings = {**asdict(limits), "method": "auto"}
    with run.begin(settings) as (folder, precision):
        data, verdicts = run.data, run.verdicts
        cross_fitting = CrossFitting(data.with_extra_negatives(), limits, run.seed, folder)
        if "pixels" not in cross_fitting.views:  # the other learners gain nothing from 16 bits
            if run.precision not in (None, "float32") and "embedding" not in cross_fitting.views:
                raise PUError(
                    "The automatic method trains on tables in float32. "
                    f"Received `precision`: {run.precision!r}"
                )
            precision = "float32"
        devices.announce(precision)
        if verdicts.values.any() or len(data.extra_negatives):
            outcome = correcting.both_rounds(cross_fitting, data, verdicts)
        else:
            outcome = cross_fitting.fit()
        outcome = _noted(outcome, precision=precision, seed=run.seed)
        classifier = finish(outcome, run.data, "auto", run.prior, run.verdicts, run.out, run.record)
        run.save(classifier)
    return classifier


def named_method(run: Run, method: Any, arguments: dict[str, Any]) -> Classifier:
    """Trains one method, on all the workers that `TF_CONFIG` names."""
    choice = MethodChoice(method, seed=run.seed, **arguments)
    with (
        replicas.cluster() as strategy,
        run.begin(choice.described(), strategy) as (folder, precision),
    ):
        devices.announce(precision)
        outcome, verdicts = correcting.around_named(
            lambda data, ranking: named.train_method(
                data, choice, run.prior, folder, strategy, ranking
            ),
            run.data,
            run.verdicts,
            choice.entry.needs_negatives,
            run.seed,
        )
        outcome = _noted(outcome, precision=precision)
        classifier = finish(
            outcome, run.data, choice.name, run.prior, verdicts, run.out, run.record
        )
        if replicas.is_chief(strategy):
            run.save(classifier)
    return classifier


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


def _noted(outcome: Outcome, **choices: Any) -> Outcome:
    where = {"backend": NAME, "device": devices.device()}
    return replace(outcome, choices=outcome.choices | choices | where)
