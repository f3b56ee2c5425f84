"""Runs the Python examples and the `pu-keras` commands in the README and the docs."""

import re
import shlex
from pathlib import Path

import corpus
import numpy as np
import polars as pl
import pytest
import toys

from pu_keras.cli.commands import app
from pu_keras.networks.presets import BackboneUnavailable
from pu_keras.search.web import server as live
from pu_keras.training.learners import registry

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"```(python|sh|toml)\n(.*?)```", re.DOTALL)
NAMES = ("train", "review", "search", "predict", "ship")
ONE_STORY = [ROOT / "docs" / "manual" / f"{n}.md" for n in NAMES]
"""Each of these pages goes on with the files that the one before it made."""
WITH_EXAMPLES = [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))]
STORIES = [ONE_STORY, *([page] for page in WITH_EXAMPLES if page not in ONE_STORY)]
CUSTOMERS, TRUTH = toys.customers(500)


def name_of(page):
    return f"{page.parent.name}/{page.stem}" if page.parent != ROOT else page.stem


def fill_page(words):
    """Does what a reader does with the review page. The same seed draws the same rows."""
    app([word.replace(".html", "-filled.csv") for word in words], standalone_mode=False)
    sheet = pl.read_csv("sheet-filled.csv", infer_schema=False)
    sheet.with_columns(verdict=TRUTH[sheet["row"].cast(int)]).write_csv("sheet-filled.csv")


def judge_some(search, *_):
    """Does what a reader does on the live page."""
    rows = search.next(20)
    search.record(rows.with_columns(verdict=np.arange(20) % 3 == 0))


def run_command(line):
    words = shlex.split(line, comments=True)
    app(words, standalone_mode=False)
    for flag in {"--out", "--plot", "--found", "--record"} & set(words):
        assert Path(words[words.index(flag) + 1]).exists()
    if "sheet.html" in words:
        fill_page(words)


@pytest.mark.slow
@pytest.mark.usefixtures("short_training")
@pytest.mark.parametrize("pages", STORIES, ids=lambda pages: name_of(pages[0]))
def test_examples_run(pages, tmp_path, monkeypatch):
    for name in set(registry.LEARNERS) - {"n-grams", "boosted trees", "relabeling linear"}:
        monkeypatch.delitem(registry.LEARNERS, name)
    monkeypatch.setattr(registry, "STUDENTS", {})
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    CUSTOMERS.to_csv("customers.csv", index=False)
    toys.customers(50, seed=1)[0].drop(columns="fraud").to_csv("new.csv", index=False)
    toys.customers(100, seed=2)[0].to_csv("april.csv", index=False)
    papers = [f"TY  - JOUR\nTI  - {title}\nER  - \n" for title in corpus.tickets(80)[0]]
    Path("library.ris").write_text("".join(papers))
    Path("embase.ris").write_text("".join(papers[:60]))
    titles = enumerate(corpus.tickets(80)[0][50:], 1)
    Path("pubmed.nbib").write_text("".join(f"PMID- {i}\nTI  - {title}\n\n" for i, title in titles))
    Path("known.ris").write_text("".join(papers[:3]))
    monkeypatch.setattr(live, "serve", judge_some)
    np.save("p.npy", toys.gaussians(200, prior=1)[0])
    np.save("u.npy", toys.gaussians(500, seed=1)[0])
    for page in pages:
        names = {}
        for language, code in BLOCK.findall(page.read_text("utf-8")):
            if file := re.match(r"# (\w+\.\w+)\n", code):  # the reader saves it under this name
                Path(file[1]).write_text(code, "utf-8")
            elif language == "python":
                try:
                    exec(compile(code, page.name, "exec"), names)
                except BackboneUnavailable as error:
                    pytest.skip(f"needs a backbone from its hub: {error}")
            for line in re.findall(r"^pu-keras (.*)", code, re.MULTILINE):
                run_command(line)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    text = page.read_text("utf-8")
    for target, anchor in re.findall(r'(?:\]\(|src=")(?!http)([^)#"]*)#?([^)"]*)', text):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page for page in PAGES[1:] if page.relative_to(ROOT).as_posix() not in readme] == []
