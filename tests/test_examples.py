"""Runs the `>>>` examples in the docstrings, and checks that the public names have some."""

import doctest
import importlib
import inspect
import re
from pathlib import Path

import pytest

import pu_keras as pu

pytestmark = pytest.mark.slow

ROOT = Path(pu.__file__).parent
MODULES = [
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(ROOT.rglob("*.py"))
    if re.search(r">>>(?!.*\+SKIP)", path.read_text("utf-8"))  # those need a hub or a server
]


@pytest.mark.usefixtures("short_training")
@pytest.mark.parametrize("name", MODULES)
def test_the_examples_give_what_they_show(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    module = importlib.import_module(name)
    failed, tried = doctest.testmod(module, extraglobs={"pu": pu}, optionflags=flags)
    assert tried and not failed


def test_every_public_function_and_class_has_an_example():
    found = {name: getattr(pu, name) for name in pu.__all__}
    for prefix, module in [each for each in found.items() if inspect.ismodule(each[1])]:
        found |= {f"{prefix}.{name}": getattr(module, name) for name in module.__all__}
    lacking = [n for n, value in found.items() if callable(value) and ">>>" not in value.__doc__]
    assert lacking == []
