"""A folder of results: the recipe as it was run, and a record of each run.

Each process writes a file of its own, so the folders of several machines can be copied together.
"""

import json
import os
import platform
import secrets
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pu_keras.training.plan import Section
from pu_keras.utils.errors import PUError, check_version
from pu_keras.utils.files import atomic
from pu_keras.version import __version__
from pu_keras.zoo import recipes
from pu_keras.zoo.settings import validated

FORMAT_VERSION = 1
RECIPE = "recipe.json"


class Record(Section):
    """One run. Its times leave out the `reused_epochs` of a generator that another run trained.

    `seconds` is by the clock. `cpu_seconds`, which releases up to 0.3.0 lack, is the processor time
    of all threads, which other work on the machine hardly changes.
    """

    format_version: int = FORMAT_VERSION
    id: str
    settings: dict[str, Any]
    seed: int
    metrics: dict[str, float] = {}
    error: str | None = None
    tuned: dict[str, float] = {}
    seconds: float
    cpu_seconds: float | None = None
    reused_epochs: int = 0
    data_source: str
    hardware: str
    versions: dict[str, str]
    histograms: list[list[int]] = []
    points: dict[str, list[list[float]]] = {}


def read(folders: Iterable[Path]) -> dict[str, Record]:
    """The records in the folders, by their ids."""
    found = {}
    for path in (path for folder in folders for path in sorted(folder.glob("records-*.jsonl"))):
        for number, line in enumerate(path.read_bytes().splitlines(), 1):
            if line.strip():
                where = f"{path}, line {number}"
                record = validated(Record, _parse(line, path, where), where)
                found[record.id] = record
    return found


class Writer:
    def __init__(self, folder: Path, name: str | None = None):
        self._path = folder / f"records-{name or secrets.token_hex(4)}.jsonl"
        self._text = ""

    def add(self, record: Record) -> None:
        stated = record.model_dump(exclude_defaults=True)
        self._text += json.dumps({"format_version": FORMAT_VERSION, "seed": record.seed, **stated})
        self._text += "\n"
        with atomic(self._path, overwrite=True) as draft:
            draft.write_text(self._text, encoding="utf-8")


def write_recipe(folder: Path, recipe: recipes.Recipe) -> None:
    """Methods that were added to the folder before stay in its table."""
    before = read_recipe(folder).axes["method"] if (folder / RECIPE).exists() else {}
    recipe = recipe.with_methods({k: v for k, v in before.items() if recipes.is_added(v)})
    with atomic(folder / RECIPE, overwrite=True) as draft:
        draft.write_text(json.dumps(recipe.model_dump(), indent=1) + "\n", encoding="utf-8")


def read_recipe(folder: Path) -> recipes.Recipe:
    path = folder / RECIPE
    return recipes.parse(_parse(path.read_bytes(), path, str(path)), path)


def _parse(text: bytes, path: Path, where: str) -> dict[str, Any]:
    try:
        values = json.loads(text)
        version = values.get("format_version")
    except (ValueError, AttributeError, RecursionError) as error:
        raise PUError(f"{where} is damaged: it must be a JSON object.") from error
    check_version(path, version, FORMAT_VERSION)
    return dict(values)


def environment() -> dict[str, Any]:
    """A record's `hardware` and `versions`."""
    from pu_keras.backends import NAME, backend

    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    named = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    parts = [next(named, platform.processor() or platform.machine()), f"{cores} core(s)"]
    parts += filter(None, [backend.accelerator()])
    versions = {"pu-keras": __version__, "python": platform.python_version()}
    versions |= {name: sys.modules[name].__version__ for name in (NAME, "keras", "numpy")}
    return {"hardware": ", ".join(parts), "versions": versions}
