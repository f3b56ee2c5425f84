"""Programs that follow the released docs keep working."""

from pathlib import Path
from types import SimpleNamespace

import api_pin
import pytest
import typer

FIXTURES = Path(__file__).parent / "fixtures"


def test_nothing_released_is_gone_or_broken():
    """Additions pass. To break a line on purpose, change it and give the step in CHANGELOG.md."""
    pinned = (FIXTURES / "public-api.txt").read_text().splitlines()
    roots, commands = api_pin.interface()
    flags = [line for line in pinned if line.startswith("pu-keras")]
    breaks = api_pin.command_breaks(flags, commands)
    for line in sorted(set(pinned) - set(flags)):
        breaks += api_pin.python_breaks(line, roots)
    assert breaks == []


@pytest.mark.parametrize(
    ("function", "fault"),
    [
        (lambda a, b=1, *, c=2, **options: 0, None),
        (lambda a, b=1, new=0, *, c=2, newer=0, **options: 0, None),
        (lambda a=0, b=1, c=2, **more: 0, None),
        (lambda a, *, b=1, c=2, **options: 0, "`b` has lost its position"),
        (lambda a, new=0, b=1, *, c=2, **options: 0, "`b` has lost its position"),
        (lambda x=0, b=1, *, c=2, **options: 0, "`a` is gone"),
        (lambda a, b=1, **options: 0, "`c` is gone"),
        (lambda a, b=1, *, c=2: 0, "`**options` is gone"),
        (lambda a, b=1, *, c, **options: 0, "`c` is now required"),
        (lambda a, b=1, *, c=3, **options: 0, "`c` has another default"),
        (lambda a, b=1, *, c=2, new, **options: 0, "`new` is new and required"),
    ],
)
def test_the_pin_tells_breaks_from_additions(function, fault):
    roots = {"m": SimpleNamespace(f=function, added=1)}
    found = api_pin.python_breaks("m.f(a, b=1, *, c=2, **options)", roots)
    assert found == ([f"m.f: {fault}"] if fault else [])


def test_the_pin_follows_names_and_inherited_keywords():
    class Parent:
        def __init__(self, seed=0): ...
        def prior(self): ...

    class Child(Parent):
        def __init__(self, **kwargs): ...

    class Closed(Parent):
        def __init__(self): ...

    roots = {"m": SimpleNamespace(Child=Child, Closed=Closed)}
    assert not api_pin.python_breaks("m.Child(seed=)", roots)
    assert not api_pin.python_breaks("m.Child(*, seed=0)", roots)
    for line in ("m.Closed(seed=)", "m.Child.prior", "m.Child.fit(self)", "m.Other"):
        assert api_pin.python_breaks(line, roots)


def test_the_pin_tells_broken_commands_from_extended_ones():
    def commands(function):
        app = typer.Typer(add_completion=False)
        app.command()(function)
        return api_pin.commands_of(typer.main.get_command(app))

    def released(model: str, seed: int = 0): ...
    def extended(folder: str, seed: int = 0, top: int = 0): ...
    def renamed(model: str, random_state: int = 0): ...
    def demanding(model: str, data: str, seed: int = 0): ...

    pinned = list(api_pin.command_lines(commands(released)))
    assert api_pin.command_breaks(pinned, commands(extended)) == []
    assert api_pin.command_breaks(pinned, commands(renamed)) == ["pu-keras --seed VALUE is gone"]
    assert api_pin.command_breaks(pinned, commands(demanding)) == [
        "pu-keras ARGUMENT-2 (required) is new"
    ]
