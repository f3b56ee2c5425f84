"""Brings results and models from `pu-keras zoo run` into the repository.

python zoo/publish.py results FOLDER...    copies the records, and rewrites the tables in the docs
python zoo/publish.py model NAME FOLDER    copies a kept model, and lists it with its checksums

A model needs its card first, in zoo/models/NAME/card.md. The card's third line is its summary.
"""

import hashlib
import json
import re
import shutil
import sys
from pathlib import Path

from pu_keras import zoo
from pu_keras.zoo import content, models, recipes, records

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


def model(name: str, source: str) -> None:
    target = content.MODELS / name
    summary = (target / "card.md").read_text("utf-8").splitlines()[2]
    shutil.copytree(source, target, dirs_exist_ok=True)
    checksums = {
        path.relative_to(target).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in sorted(target.rglob("*"))
        if path.is_file()
    }
    listed = models.index() | {name: {"summary": summary, "sha256": checksums}}
    index = json.dumps({"format_version": 1, "models": listed}, indent=1)
    (content.MODELS / "index.json").write_text(index + "\n", encoding="utf-8")


if __name__ == "__main__":
    if sys.argv[1:2] == ["results"]:
        results(*sys.argv[2:])
    elif sys.argv[1:2] == ["model"] and len(sys.argv) == 4:
        model(*sys.argv[2:])
    else:
        sys.exit(__doc__)
