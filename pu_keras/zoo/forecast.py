"""How long a sweep will take."""

import contextlib
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from pu_keras.utils import progress
from pu_keras.utils.errors import Diverged, PUError
from pu_keras.zoo import builders, problems
from pu_keras.zoo.experiment import generator_key
from pu_keras.zoo.recipes import Run
from pu_keras.zoo.settings import Settings
from pu_keras.zoo.sweep import Sweep, kind_of

PROBE_STEPS = 8


def seconds(sweep: Sweep, groups: list[list[Run]]) -> float:
    """The seconds that the missing runs will take, from a few steps of each kind of run."""
    known, total = sweep.known(), 0.0
    probes: dict[str, tuple[float, dict[str, float]]] = {}
    for group in groups:
        todo = [settings for _, settings in group if settings.id not in known]
        reached: dict[str, int] = defaultdict(int)
        for i, settings in enumerate(todo):
            if settings.through_train:
                raise PUError(
                    "The automatic method and `method.defaults` set their own work, which has no "
                    "estimate. Leave those runs out with --only."
                )
            key = kind_of(settings)
            if key not in probes:
                probes[key] = _probe(sweep, settings)
            overhead, step = probes[key]
            problem = problems.pose(settings, sweep.data)
            steps = len(builders.trainer_for(settings, sweep.added, problem).batches)
            first, last = settings.shortened().gan.epochs, settings.shortened().schedule.epochs
            before, reached[generator_key(settings)] = reached[generator_key(settings)], first
            stepping = steps * ((first - before) * step["gan"] + last * step["classifier"])
            tunes = i == 0 and len(todo) == len(group) and settings.tuning.trials > 1
            total += (overhead + stepping) * (1 + tunes * settings.tuning.trials)
    return total


def _probe(sweep: Sweep, settings: Settings) -> tuple[float, dict[str, float]]:
    """The seconds of a run of next to no steps, and those of a step in each stage."""
    with tempfile.TemporaryDirectory() as scratch, progress.verbosity(False):
        experiment = sweep.experiment(settings.changed({"limit": PROBE_STEPS}), Path(scratch))
        start = time.monotonic()
        with contextlib.suppress(Diverged):
            experiment.train()
    return time.monotonic() - start, defaultdict(float, experiment.step_seconds)
