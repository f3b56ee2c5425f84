import shutil

import pytest
from claims import TABLE, filled, one_learner_each, ranked, read

import pu_keras as pu


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))


@pytest.fixture
def quick(short_training):
    with one_learner_each():
        yield


@pytest.fixture(scope="session")
def first(tmp_path_factory):
    """A model of the biased labels, from trees alone, with its training file."""
    folder = tmp_path_factory.mktemp("first")
    TABLE.to_csv(folder / "claims.csv", index=False)
    with one_learner_each():
        return pu.train(read(folder / "claims.csv"), out=folder / "model"), folder


@pytest.fixture
def sheet():
    """A filled sheet, which is also in filled.csv."""
    data = read()
    return filled(pu.review(ranked(data), "sheet.csv", count=120, top=10, data=data))


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 340, "height": 640}) as context:
        yield context.new_page()
