"""Recipes: settings, a grid that varies them, and the table to make of the results."""

import itertools
import tomllib
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from pu_keras.training.plan import Section
from pu_keras.utils.errors import PUError, check_version
from pu_keras.utils.files import PathLike
from pu_keras.zoo import content
from pu_keras.zoo.settings import Seed, Settings, merged, nested, validated

FORMAT_VERSION = 1
MOST_RUNS = 100_000
Metric = Literal[
    "accuracy", "f1", "f1_balanced", "precision", "recall", "auc",
    "d_positive", "d_negative", "unlabeled_auc", "generated_positive", "judge_accuracy",
]  # fmt: skip
_SETTINGS = [name for name in Settings.model_fields if name != "seed"]


class Run(NamedTuple):
    """A point of the grid: its label on each axis, and its settings."""

    labels: dict[str, str]
    settings: Settings


class Layout(Section):
    """`rows` and `columns` name axes of the grid. Results are averaged over the other axes."""

    rows: list[str] = ["method"]
    columns: str | None = None
    metrics: Annotated[list[Metric], Field(min_length=1)] = ["accuracy"]
    plot: Literal["points", "lines", "histograms", "samples"] = "points"


class Recipe(Section):
    format_version: Literal[1]
    title: str
    notes: list[str] = []
    seeds: Annotated[list[Seed], Field(min_length=1)] = [0]
    grid: dict[str, list[Any] | dict[str, dict[str, Any]]] = {}
    table: Layout = Layout()
    published: dict[Metric, dict[str, dict[str, float]]] = {}
    settings: dict[str, Any]

    @cached_property
    def axes(self) -> dict[str, dict[str, dict[str, Any]]]:
        """For each axis, each label's changes to the settings. "method" is always one."""
        axes = {
            name: values
            if isinstance(values, dict)
            else {_label(v): nested(name, v) for v in values}
            for name, values in self.grid.items()
        }
        if "method.name" in axes and "method" not in axes:
            return {"method" if name == "method.name" else name: axes[name] for name in axes}
        method = self.settings.get("method")
        name = method.get("name") if isinstance(method, dict) else None
        return axes | {"method": axes.get("method", {str(name): {}})}

    @cached_property
    def runs(self) -> list[Run]:
        """Every run. Where axes change the same setting, the later one wins."""
        runs = []
        for seed, *point in itertools.product(self.seeds, *self.axes.values()):
            values, labels = self.settings, dict(zip(self.axes, point, strict=True))
            for axis, label in labels.items():
                changes = self.axes[axis][label]
                values = merged(values, changes)
                if is_added(changes):  # the other methods' options are not its own
                    values = values | {"method": changes["method"]}
            if "seed" in values:
                raise PUError(f"{', '.join(point)}: `seed` is not a setting. Use `seeds`.")
            runs.append(Run(labels, validated(Settings, values | {"seed": seed}, ", ".join(point))))
        return runs

    def with_methods(self, methods: dict[str, dict[str, Any]]) -> "Recipe":
        """A copy whose axis "method" also has those of `methods` that it lacks."""
        own = self.axes["method"]
        more = {label: changes for label, changes in methods.items() if label not in own}
        if not more:
            return self
        grid = dict(self.grid)
        if "method" not in grid:
            grid.pop("method.name", None)
        return self.changed(grid=grid | {"method": own | more})

    def changed(self, **values: Any) -> "Recipe":
        return Recipe(**(self.model_dump() | values))


def is_added(changes: dict[str, Any]) -> bool:
    """Whether a label's changes stand for a method from a user's file."""
    return isinstance(changes.get("method"), dict) and "source" in changes["method"]


def names() -> list[str]:
    return sorted(path.stem for path in content.RECIPES.glob("*.toml"))


def locate(name: PathLike, beside: Path = Path()) -> Path:
    """The file of a recipe that is given by its name in the zoo, or by its path."""
    if str(name) in names():
        return content.RECIPES / f"{name}.toml"
    if not (beside / name).is_file():
        raise PUError(
            f"A recipe must be a TOML file or one of {', '.join(names())}. Received: {str(name)!r}"
        )
    return beside / name


def load(path: Path) -> Recipe:
    values = _read(path, ())
    if "settings" in values:
        raise PUError(f"{path}: `settings` is not a setting")
    settings = {name: values.pop(name) for name in _SETTINGS if name in values}
    return parse(values | {"settings": settings}, path)


def parse(values: Any, path: Path) -> Recipe:
    """A recipe whose every run is valid."""
    recipe = validated(Recipe, values, str(path))
    count = len(recipe.seeds)
    for name, labels in recipe.axes.items():
        count *= len(labels)
        stated = "method.name" if name == "method" and name not in recipe.grid else name
        if not labels or len(labels) != len(recipe.grid.get(stated, labels)):
            raise PUError(
                f"{path}: `grid.{stated}` must hold at least one value, and each only once."
            )
    if count > MOST_RUNS or len(set(recipe.seeds)) < len(recipe.seeds):
        raise PUError(
            f"{path}: a recipe may have {MOST_RUNS:,} runs, and each seed once. "
            f"Received: {count:,} runs, seeds {recipe.seeds[:20]}"
        )
    shown = [*recipe.table.rows, *([recipe.table.columns] if recipe.table.columns else [])]
    if "method" not in shown or len(set(shown) & set(recipe.axes)) < len(shown):
        raise PUError(
            f"{path}: `table.rows` and `table.columns` must be different axes among "
            f"{list(recipe.axes)}, and include 'method'. Received: {shown}"
        )
    try:
        recipe.runs  # noqa: B018
    except PUError as error:
        raise PUError(f"{path}, run {error}") from None
    return recipe


def _read(path: Path, children: tuple[Path, ...]) -> dict[str, Any]:
    """The file's values over those of the recipe that it `extends`. An axis is replaced whole."""
    try:
        values = tomllib.loads(path.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeError, RecursionError) as error:
        raise PUError(f"{path} must be TOML in UTF-8: {error}") from error
    check_version(path, values.get("format_version"), FORMAT_VERSION)
    if "extends" not in values:
        return values
    parent = locate(str(values.pop("extends")), path.parent).resolve()
    if parent in children:
        raise PUError(f"{path}: `extends` leads in a circle, back to {parent}.")
    base = _read(parent, (*children, parent))
    result = merged(base, values)
    if isinstance(base.get("grid"), dict) and isinstance(values.get("grid"), dict):
        result["grid"] = base["grid"] | values["grid"]
    if "published" in values:
        result["published"] = values["published"]
    return result


def _label(value: Any) -> str:
    return " ".join(map(str, value)) if isinstance(value, list) else str(value)
