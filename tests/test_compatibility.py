"""Programs written against a release keep working, and what it stored still opens.

tests/fixtures/write.py wrote the fixtures with the release. Only public names are used here.
"""

import json
import re
import tarfile
from pathlib import Path
from types import SimpleNamespace

import api_pin
import keras
import numpy as np
import pytest
import stored_runs
import toys
import typer

import pu_keras as pu
import pu_keras.keras_objects
from pu_keras.training.workspace import workspace

FIXTURES = Path(__file__).parent / "fixtures"
STORED = FIXTURES / "format-1"
EXPECTED = json.loads((STORED / "expected.json").read_text())
# Scores differ between AVX2 and AVX-512 by rounding, which training compounds.
SCORED, TRAINED = 1e-5, 1e-3


def test_nothing_released_is_gone_or_broken():
    """Additions pass. A default that changes on purpose is listed in new-defaults.txt."""
    pinned = (FIXTURES / "public-api.txt").read_text().splitlines()
    new_defaults = (FIXTURES / "new-defaults.txt").read_text().splitlines()
    roots, commands = api_pin.interface()
    flags = [line for line in pinned if line.startswith("pu-keras")]
    breaks = api_pin.command_breaks(flags, commands)
    for line in sorted(set(pinned) - set(flags)):
        breaks += api_pin.python_breaks(line, roots, new_defaults)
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
    assert not api_pin.python_breaks("m.Child(*, seed=1)", roots, ["m.Child(seed=)"])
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


def test_registered_keras_names_still_resolve():
    missing = [n for n in EXPECTED["registered"] if not keras.saving.get_registered_object(n)]
    assert missing == []


@pytest.fixture
def unpack(tmp_path, monkeypatch):
    """Unpacks a fixture into the current folder, and returns its expected scores."""
    monkeypatch.chdir(tmp_path)

    def unpack(name):
        with tarfile.open(STORED / f"{name}.tar.xz") as packed:
            packed.extractall()
        return EXPECTED[name]

    return unpack


def customers():
    return pu.PUData.from_table("train.csv", label="fraud")


@pytest.mark.parametrize(("name", "source"), [("blend", "new.csv"), ("backbone", "new.npy")])
def test_a_stored_classifier_gives_its_old_scores_and_saves_anew(name, source, unpack):
    if name == "backbone":
        pytest.importorskip("keras_hub", exc_type=ImportError)
    expected = unpack(name)
    classifier = pu.Classifier.load("model")
    np.testing.assert_allclose(classifier.predict_proba(source), expected, atol=SCORED)
    assert classifier.evaluate()["prior"].estimate == pytest.approx(classifier.prior, abs=0.02)
    classifier.save("again")
    again = pu.Classifier.load("again")
    np.testing.assert_allclose(again.predict_proba(source), expected, atol=SCORED)


def test_a_stored_method_keeps_its_encoder_and_optimizer(unpack):
    expected = unpack("method")
    model = keras.saving.load_model("method.keras")
    assert (type(model), model.prior, model.gamma) == (pu.NNPU, 0.35, 0.5)
    assert int(model.optimizer.iterations) == 20
    other = pu.PUData.from_table(toys.customers(300, seed=4)[0], label="fraud")  # other statistics
    found = model.to_classifier(other, calibrate=False).predict_proba("new.csv")
    np.testing.assert_allclose(found, expected, atol=SCORED)


def test_both_stored_stages_of_a_gan_load(unpack):
    expected = unpack("gan")
    gan, second = (keras.saving.load_model(f"{name}.keras") for name in ("gan", "second"))
    found = [*np.ravel(gan.generate(4, seed=0)), *np.ravel(second(stored_runs.ROWS))]
    np.testing.assert_allclose(found, expected, atol=SCORED)


def test_a_stored_checkpoint_ends_where_an_unbroken_run_did(unpack, capsys):
    expected = unpack("checkpoint")
    model = pu.VPU(stored_runs.network(), weight=0.1, alpha=0.3)
    callbacks = [pu.callbacks.Checkpoint("checkpoint.npz")]
    stored_runs.fit(model, toys.case_control(), 3, keras.optimizers.Adam(0.05), callbacks=callbacks)
    assert "Resuming after epoch 2" in capsys.readouterr().err
    np.testing.assert_allclose(np.ravel(model(stored_runs.ROWS)), expected, atol=TRAINED)


@pytest.mark.parametrize("name", ["unfinished_named", "unfinished_automatic"])
def test_an_unfinished_run_of_another_release_starts_over_and_says_so(name, unpack, capsys):
    unpack(name)
    with workspace("model", False, customers(), {}) as folder:
        assert [path.name for path in folder.iterdir()] == ["run.npz"]
    assert "another release, so this starts over" in capsys.readouterr().err


def test_stored_results_are_found_by_their_run_ids(unpack):
    def figures(table):
        rows = [line for line in table.splitlines() if line.startswith("|")]
        return re.findall(r"\d\.\d+", "".join(rows))

    unpack("results")
    tables = sorted(Path().resolve().glob("*.md"))
    assert len(tables) == 14
    for table in tables:
        expected = figures(table.read_text("utf-8"))
        assert expected and figures(pu.zoo.table(table.with_suffix(""))) == expected
