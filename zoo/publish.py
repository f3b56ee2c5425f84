"""Copies records from `pu-keras zoo run` into the repository, and rewrites the docs' tables.

python zoo/publish.py FOLDER...
"""

import re
import shutil
import sys
from pathlib import Path

from pu_keras import zoo
from pu_keras.zoo import content, recipes, records

DOCS = Path(__file__).resolve().parent.parent / "docs"
PAGE = DOCS / "evidence" / "papers.md"


def results(*folders: str) -> None:
    for source in map(Path, folders):
        recipe, target = recipes.load(recipes.locate(source.name)), content.RESULTS / source.name
        found = records.read([target, source])
        kept = [found[i] for i in dict.fromkeys(r.settings.id for r in recipe.runs) if i in found]
        records.write_recipe(target, recipe)
        writer = records.Writer(target, "shipped")
        for record in kept:
            writer.add(record)
            for picture in source.glob(f"{record.id}.png"):
                shutil.copy(picture, target)

    page = PAGE.read_text("utf-8")
    for name in re.findall(r"^<!-- (\S+) -->$", page, re.MULTILINE):
        figure = f"figures/{name}.png"
        drawn = figure in page and (content.RESULTS / name).exists()
        table = zoo.table(name, plot=DOCS / figure if drawn else None, overwrite=True)
        start = page.index(f"<!-- {name} -->\n") + len(f"<!-- {name} -->\n")
        page = page[:start] + table + page[page.index("<!-- end of table -->", start) :]
    PAGE.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    results(*sys.argv[1:])
