"""Runs the Python examples and the `pu-keras` commands in the README and the docs."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import toys

from pu_keras.cli.commands import app
from pu_keras.networks.presets import BackboneUnavailable

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"```(python|sh)\n(.*?)```", re.DOTALL)


def name_of(page):
    return f"{page.parent.name}/{page.stem}" if page.parent != ROOT else page.stem


@pytest.mark.usefixtures("short_training")
@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=name_of
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toys.customers(500)[0].to_csv("customers.csv", index=False)
    toys.customers(50, seed=1)[0].drop(columns="fraud").to_csv("new.csv", index=False)
    np.save("p.npy", toys.gaussians(200, prior=1)[0])
    np.save("u.npy", toys.gaussians(500, seed=1)[0])
    names = {}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            try:
                exec(compile(code, page.name, "exec"), names)
            except BackboneUnavailable as error:
                pytest.skip(f"needs a backbone from its hub: {error}")
        for line in re.findall(r"^pu-keras (.*)", code, re.MULTILINE):
            words = shlex.split(line, comments=True)
            if words[0] == "export" and not Path("model").exists():
                shutil.copytree(ROOT / "tests" / "fixtures" / "format-1" / "table", "model")
            app(words, standalone_mode=False)
            for flag in {"--out", "--plot"} & set(words):
                assert Path(words[words.index(flag) + 1]).exists()


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
