"""Runs a recipe: what is still to do, in what order, and with what tuning."""

import contextlib
import datetime
import itertools
import time
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import keras
import numpy as np
from PIL import Image
from scipy.stats import loguniform
from sklearn.model_selection import ParameterSampler

from pu_keras.backends import devices
from pu_keras.training.comparing.figures import rounded
from pu_keras.utils import archive, progress
from pu_keras.utils.errors import Diverged
from pu_keras.utils.files import atomic
from pu_keras.zoo import builders, measures, problems, records
from pu_keras.zoo.experiment import Experiment, generator_key
from pu_keras.zoo.recipes import Run
from pu_keras.zoo.records import Record
from pu_keras.zoo.settings import AUTO, Settings, digest


@dataclass
class Sweep:
    """The runs of a recipe, whose results go to `folder`."""

    runs: list[Run]
    folder: Path
    data: Path | None
    added: builders.Entries = field(default_factory=dict)
    keep: bool = False

    def groups(self) -> list[list[Run]]:
        """The distinct runs. Those that share a generator or a tuning stay together."""
        groups: dict[str, dict[str, Run]] = defaultdict(dict)
        for run in self.runs:
            settings = run.settings
            key = generator_key(settings) if self._two_stage(settings) else settings.id
            key = settings.changed({"seed": 0}).id if settings.tuning.trials > 1 else key
            groups[key].setdefault(settings.id, run)
        return [sorted(g.values(), key=lambda r: r.settings.gan.epochs) for g in groups.values()]

    def _two_stage(self, settings: Settings) -> bool:
        return not settings.through_train and builders.entry_of(settings, self.added).two_stage

    def known(self) -> dict[str, Record]:
        return records.read([self.folder])

    def rehearse(self, groups: list[list[Run]]) -> None:
        """Loads the missing runs' data and builds their models, so that mistakes show at once."""
        known = self.known()
        missing = [s for group in groups for _, s in group if s.id not in known]
        kinds = sorted({kind_of(settings): settings for settings in missing}.values(), key=_data)
        for _, same_data in itertools.groupby(kinds, _data):
            problem = None
            for settings in same_data:
                problem = problem or problems.pose(settings, self.data)
                builders.rehearse(settings, self.added, problem)

    def run(self, groups: list[list[Run]]) -> None:
        known, writer = self.known(), records.Writer(self.folder)
        left = sum(run.settings.id not in known for group in groups for run in group)
        progress.say(f"{left} of {sum(map(len, groups))} runs are still to do.")
        if left:
            devices.announce(" and ".join(sorted({s.precision for g in groups for _, s in g})))
        start, done = time.monotonic(), 0
        for group in groups:
            tuned = next((known[s.id].tuned for _, s in group if s.id in known), None)
            missing = [run for run in group if run.settings.id not in known]
            for labels, settings in missing:
                tuned = self._tune(settings) if tuned is None else tuned
                record = known[settings.id] = self._measure(settings, tuned)
                writer.add(record)
                self._trials_file(settings).unlink(missing_ok=True)
                done += 1
                rest = (time.monotonic() - start) / done * (left - done)
                progress.say(f"{_summary(labels, record)}. About {duration(rest)} to go.")
            if missing and not self.keep:
                self._tidy(generator_key(group[0].settings), set(known))
        with contextlib.suppress(OSError):
            self._generators.rmdir()

    def _tidy(self, key: str, recorded: set[str]) -> None:
        """Removes a generator's checkpoints once no run of the recipe needs them."""
        users = [s for _, s in self.runs if self._two_stage(s) and generator_key(s) == key]
        if not {settings.id for settings in users} <= recorded:
            return
        for settings in users:
            epochs = settings.shortened().gan.epochs
            (self._generators / f"{key}-{epochs}.npz").unlink(missing_ok=True)

    def _trials_file(self, settings: Settings) -> Path:
        return self.folder / f".tuning-{settings.changed({'seed': 0}).id}.npz"

    @property
    def _generators(self) -> Path:
        return self.folder.parent / ".generators"

    def experiment(self, settings: Settings, generators: Path | None = None) -> Experiment:
        keras.utils.clear_session()
        problem = problems.pose(settings, self.data)
        return Experiment(settings, problem, self.added, generators or self._generators)

    def _tune(self, settings: Settings) -> dict[str, float]:
        """Random search, from the recipe's own values, by the estimated held-out accuracy.

        All seeds share the result, which is found with seed 0's labels. All trials are judged under
        one prior: the method's own, or the lowest estimate, since weak models overstate it.
        """
        tuning = settings.tuning
        if tuning.trials == 1:
            return {}
        space = {path: loguniform(*limits) for path, limits in tuning.space.items()}
        drawn = ParameterSampler(space, 1 if settings.limit else tuning.trials - 1, random_state=0)
        trials = [{}, *({k: float(f"{v:.3g}") for k, v in values.items()} for values in drawn)]
        path = self._trials_file(settings)
        scores = archive.read(path)[1]["scores"] if path.exists() else []
        for values in trials[len(scores) :]:
            scores.append(self._trial(settings.changed({**values, "seed": 0})))
            archive.write(path, [], scores=scores)
        recall, called, priors = np.transpose(scores)
        return trials[int(np.argmax(2 * priors.min() * recall - called))]

    def _trial(self, settings: Settings) -> list[float]:
        """The shares of held-out P and U that are called positive, and the classifier's prior."""
        experiment = self.experiment(settings)
        try:
            classifier, valid = experiment.train().classifier, experiment.problem.valid
        except Diverged:
            return [0.0, 1.0, 1.0]
        assert classifier is not None and valid is not None
        called = classifier.predict(valid.raw(np.arange(len(valid))))
        return [called[valid.positive].mean(), called[valid.population].mean(), classifier.prior]

    def _measure(self, settings: Settings, tuned: dict[str, float]) -> Record:
        start, cpu_start = time.monotonic(), time.process_time()
        experiment = self.experiment(settings.changed(tuned))
        try:
            found = self._findings(experiment.train(), settings.id)
        except Diverged as error:
            found = {"error": str(error)}
        return Record(
            id=settings.id,
            settings=settings.stated(),
            seed=settings.seed,
            tuned=tuned,
            seconds=round(time.monotonic() - start, 1),
            cpu_seconds=round(time.process_time() - cpu_start, 1),
            reused_epochs=experiment.reused_epochs,
            data_source=experiment.problem.source,
            **found,
            **records.environment(),
        )

    def _findings(self, experiment: Experiment, name: str) -> dict[str, Any]:
        problem, gan = experiment.problem, experiment.gan
        found: dict[str, Any] = {}
        if experiment.classifier is not None:
            probability = experiment.classifier.predict_proba(problem.x_test)
            metrics = measures.of_scores(probability, problem.y_test)
        else:
            assert gan is not None
            metrics = measures.of_generator(gan, problem, experiment.settings.limit)
            if len(problem.train.encoder.shape) == 3:
                with atomic(self.folder / f"{name}.png", overwrite=True) as draft:
                    Image.fromarray(measures.picture(gan).squeeze()).save(draft, optimize=True)
            else:
                found["points"] = measures.points(gan, problem)
        if self.keep:
            self._keep(experiment, self.folder / "models" / name)
        if experiment.watch is not None:
            metrics |= experiment.watch.metrics
            found["histograms"] = experiment.watch.counts
        return {"metrics": rounded(metrics), **found}

    @staticmethod
    def _keep(experiment: Experiment, folder: Path) -> None:
        if experiment.classifier is not None:
            experiment.classifier.save(folder / "classifier", overwrite=True, private=True)
        if experiment.classifier is not None and experiment.settings.method.name != AUTO:
            with atomic(folder / "network.keras", overwrite=True) as draft:
                experiment.classifier.network.save(draft)
        if experiment.gan is not None:
            generator = experiment.gan.generator
            with atomic(folder / "generator.keras", overwrite=True) as draft:
                generator.save(draft)


def kind_of(settings: Settings) -> str:
    """Equal for runs with the same models and the same cost of a step."""
    kind = settings.model_dump(exclude={"seed", "split", "data"})
    kind["gan"].pop("epochs")
    return digest([_data(settings), kind])


def _data(settings: Settings) -> tuple[str, int]:
    return settings.data.name, settings.data.side or 0


def _summary(labels: dict[str, str], record: Record) -> str:
    shown = ", ".join(f"{name} {value:.3f}" for name, value in list(record.metrics.items())[:3])
    where = ", ".join(f"{axis}={label}" for axis, label in labels.items())
    return f"{where}, seed {record.seed}: {shown or 'diverged'}, in {record.seconds:.0f} s"


def duration(seconds: float) -> str:
    return str(datetime.timedelta(seconds=round(seconds)))
