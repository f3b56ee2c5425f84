"""Tables of results, made from records alone."""

import itertools
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pu_keras.training.comparing.figures import markdown_table, mean_and_error, shown
from pu_keras.utils.errors import PUError
from pu_keras.utils.files import PathLike
from pu_keras.utils.wording import counted
from pu_keras.zoo import content, recipes, records
from pu_keras.zoo.records import Record

Row = tuple[str, ...]


@dataclass(frozen=True)
class Results:
    """A recipe's cells. Each has a record for each of its runs, or None where it wasn't run."""

    recipe: recipes.Recipe
    cells: dict[tuple[Row, str], list[Record | None]]
    folders: list[Path]

    @classmethod
    def read(cls, sources: Sequence[PathLike]) -> "Results":
        if not sources:
            raise PUError("Give a folder of results, or the name of a recipe.")
        folders = [_folder(source) for source in sources]
        named = str(sources[0]) in recipes.names() and not folders[0].exists()
        recipe = recipes.load(recipes.locate(sources[0])) if named else _joined(folders)
        found, layout = records.read(folders), recipe.table
        _check_agreement(folders, {run.settings.id for run in recipe.runs})
        cells = defaultdict(list)
        for labels, settings in recipe.runs:
            row = tuple(labels[axis] for axis in layout.rows)
            cells[row, labels.get(layout.columns or "", "")].append(found.get(settings.id))
        return cls(recipe, dict(cells), folders)

    @property
    def rows(self) -> list[Row]:
        return list(itertools.product(*(self.recipe.axes[axis] for axis in self.recipe.table.rows)))

    @property
    def columns(self) -> list[str]:
        return list(self.recipe.axes.get(self.recipe.table.columns or "", [""]))

    @property
    def done(self) -> list[Record]:
        """The record of each distinct run that was done."""
        return list({r.id: r for cell in self.cells.values() for r in cell if r}.values())

    @property
    def total(self) -> int:
        """How many distinct runs the recipe has."""
        return len({run.settings.id for run in self.recipe.runs})

    def summary(self, row: Row, column: str, metric: str) -> tuple[float, float, int]:
        """The mean, its standard error, and the number of values. Either figure may be NaN."""
        values = [r.metrics[metric] for r in self.cells[row, column] if r and metric in r.metrics]
        return *mean_and_error(values), len(values)

    def published(self, row: Row, column: str, metric: str) -> float | None:
        known = {str(name): values for name, values in self.recipe.published.items()}
        return known.get(metric, {}).get(" / ".join(row), {}).get(column)


def _folder(source: PathLike) -> Path:
    if (Path(source) / records.RECIPE).is_file():
        return Path(source)
    if str(source) in recipes.names():
        return content.RESULTS / source
    if inside := sorted(str(path.parent) for path in Path(source).glob(f"*/{records.RECIPE}")):
        raise PUError(f"{source} holds a folder for each recipe. Give one: {', '.join(inside)}")
    raise PUError(
        f"Results must be a folder with a {records.RECIPE}, as `zoo run` writes, or a name "
        f"from `pu-keras zoo list`. Received: {str(source)!r}"
    )


def _check_agreement(folders: list[Path], ids: set[str]) -> None:
    """Refuses folders with different results for one run, since a table could show only one."""
    found = [(folder, records.read([folder])) for folder in folders] if folders[1:] else []
    for (first, ours), (second, theirs) in itertools.combinations(found, 2):
        both = ids & ours.keys() & theirs.keys()
        if differing := sum(ours[run].metrics != theirs[run].metrics for run in both):
            raise PUError(
                f"{first} and {second} have different results for {counted(differing, 'run')}, as "
                "other data, another release or another processor gives. Print each folder alone."
            )


def _joined(folders: list[Path]) -> recipes.Recipe:
    """The folders' one recipe, with the methods that any of them added."""
    joined, *others = (records.read_recipe(folder) for folder in folders)
    for other, folder in zip(others, folders[1:], strict=True):
        joined = joined.with_methods(other.axes["method"])
        ours, theirs = joined.model_dump(), other.with_methods(joined.axes["method"]).model_dump()
        if differing := [key for key in ours if ours[key] != theirs[key]]:
            raise PUError(
                f"{folder} and {folders[0]} must hold results of the same recipe. Theirs differ in "
                f"{', '.join(differing)}."
            )
    return joined


def markdown(results: Results) -> str:
    recipe, layout = results.recipe, results.recipe.table
    lines = [f"### {_text(recipe.title)}", ""]
    for metrics in [[name] for name in layout.metrics] if layout.columns else [layout.metrics]:
        lines += [f"`{metrics[0]}`:", ""] if layout.columns else []
        lines += [grid(results, metrics), ""]
    return "\n".join([*lines, *(f"- {line}" for line in _facts(results))]) + "\n"


def grid(results: Results, metrics: Sequence[str]) -> str:
    """The figures alone, as one Markdown table."""
    cells = [(column, metric) for metric in metrics for column in results.columns]
    header = map(axis_name, results.recipe.table.rows)
    body = [[*map(_text, r), *(_cell(results, r, *s) for s in cells)] for r in results.rows]
    return markdown_table([*header, *(_text(c) or f"`{m}`" for c, m in cells)], body)


def _cell(results: Results, row: Row, column: str, metric: str) -> str:
    mean, error, count = results.summary(row, column, metric)
    runs = results.cells[row, column]
    diverged = sum(bool(record and record.error) for record in runs)
    parts = [shown(mean, error) if any(runs) else "not run"]
    parts += [f"[{count} of {len(runs)}]"] if 0 < count < len(runs) else []
    parts += [f"[{diverged} diverged]"] if diverged else []
    published = results.published(row, column, metric)
    return " ".join(parts + ([] if published is None else [f"*({published:.3f})*"]))


def _facts(results: Results) -> list[str]:
    recipe, done = results.recipe, results.done
    headed = {*recipe.table.rows, recipe.table.columns}
    over = [
        axis_name(a) for a, labels in recipe.axes.items() if a not in headed and len(labels) > 1
    ]
    seeds = ", ".join(map(str, recipe.seeds))
    facts = [f"Seeds: {seeds}." + "".join(f" Cells are means over `{axis}`." for axis in over)]
    if recipe.published:
        facts[0] += " Published figures are in *(italics)*."
    if done:
        where, sources = (
            "; ".join(sorted({_text(getattr(record, name)) for record in done}))
            for name in ("hardware", "data_source")
        )
        spent = f"{_counted(len(done), 'run')}, {_time_spent(done)}"
        releases = " and ".join(sorted({_text(r.versions.get("pu-keras", "?")) for r in done}))
        facts.append(f"{spent} on {where}, with pu-keras {releases}. Data: {sources}.")
    else:
        facts.append("Nothing has been run. `pu-keras zoo list` marks the recipes with results.")
    if recipe.settings.get("limit"):
        facts.append(
            f"A quick try: each stage was cut to epochs of {recipe.settings['limit']} steps."
        )
    return facts + [_text(note) for note in recipe.notes]


def _time_spent(done: list[Record]) -> str:
    """Processor time, if every run has it and ran without a GPU, and otherwise the clock's."""
    if all(record.cpu_seconds and record.hardware.endswith("core(s)") for record in done):
        return _counted(round(sum(r.cpu_seconds or 0 for r in done) / 60), "CPU minute")
    return _counted(round(sum(record.seconds for record in done) / 60), "minute")


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def axis_name(axis: str) -> str:
    return _text(axis.removeprefix("data.").removeprefix("split.").removeprefix("schedule."))


def _text(text: str) -> str:
    """A user's text, which must stay text in Markdown."""
    return re.sub(r"[\\|<\[*]", r"\\\g<0>", " ".join(text.split()))
