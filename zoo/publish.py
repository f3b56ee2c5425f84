"""Copies records from `pu-keras zoo run` into the repository, and rewrites the docs' tables.

python zoo/publish.py FOLDER...
"""

import re
import shutil
import sys
from pathlib import Path

from pu_keras.training.comparing.figures import markdown_table
from pu_keras.zoo import content, figures, recipes, records, tables

DOCS = Path(__file__).resolve().parent.parent / "docs"
PAGE = DOCS / "evidence" / "papers.md"
BLOCK = re.compile(r"^(<!-- (?!end)([^\n]+) -->\n).*?^(?=<!-- end -->)", re.MULTILINE | re.DOTALL)
"""A generated part of the page. Its comment holds a recipe's name and metrics, or "not run"."""


def copy_records(source: Path) -> None:
    """Adds a folder's records to ours. A run that both have is replaced."""
    recipe, target = recipes.load(recipes.locate(source.name)), content.RESULTS / source.name
    found = records.read([target, source])
    kept = [found[i] for i in dict.fromkeys(r.settings.id for r in recipe.runs) if i in found]
    records.write_recipe(target, recipe)
    writer = records.Writer(target, "shipped")
    for record in kept:
        writer.add(record)
        for picture in source.glob(f"{record.id}.png"):
            shutil.copy(picture, target)


def current(page: str) -> str:
    """The page with each generated part as the stored records give it."""

    def part(match: re.Match[str]) -> str:
        return f"{match[1]}{_not_run() if match[2] == 'not run' else _table(*match[2].split())}\n"

    return BLOCK.sub(part, page)


def _table(name: str, *metrics: str) -> str:
    results = tables.Results.read([name])
    seeds = len({record.seed for record in results.done})
    releases = ", ".join(sorted({record.versions["pu-keras"] for record in results.done}))
    source = f"`{name}`, {seeds} seed{'s' * (seeds > 1)}, pu-keras {releases}"
    return f"{tables.grid(results, metrics)}\n\n<sub>{source}</sub>"


def _not_run() -> str:
    ours = {name: tables.Results.read([name]) for name in recipes.names()}
    rows = [
        [f"`{name}`", results.recipe.title, f"{len(results.done)} of {results.total:,}"]
        for name, results in ours.items()
        if len(results.done) < results.total
    ]
    return markdown_table(["Recipe", "Experiment", "Runs done"], rows)


def main(folders: list[Path]) -> None:
    page = PAGE.read_text("utf-8")
    for source in folders:
        copy_records(source)
        if (figure := f"figures/{source.name}.png") in page:
            figures.draw(tables.Results.read([source.name]), DOCS / figure, True)
    PAGE.write_text(current(page), encoding="utf-8")


if __name__ == "__main__":
    main([Path(folder) for folder in sys.argv[1:]])
