"""The zoo's own recipes, results and models."""

import json
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from sklearn.datasets import load_digits

import pu_keras as pu
from pu_keras.cli.commands import app
from pu_keras.training import named
from pu_keras.zoo import builders, content, datasets, problems, recipes, records
from pu_keras.zoo.sweep import Sweep

RECIPES = {name: recipes.load(recipes.locate(name)) for name in recipes.names()}
MEASURED = sorted(path.name for path in content.RESULTS.iterdir())


def telling_runs():
    """By recipe, the runs that bring a new method, network, data set, metric or kind of split."""
    seen, chosen = set(), {}
    for name, recipe in RECIPES.items():
        for run in recipe.runs:
            s = run.settings
            method = s.method.name, s.method.calibrate, s.schedule.mixed
            parts = {method, s.network.name, s.network.normalization, s.data.name}
            parts |= {*recipe.table.metrics, ("side", s.data.side), ("bias", s.split.bias)}
            parts |= {("train", s.through_train), ("l2", s.schedule.l2_on)}
            parts |= {("averaged", s.gan.ema_momentum)}
            parts |= {s.precision if s.method.name == "nnpu" else "float32"}
            if not parts <= seen:
                chosen.setdefault(name, []).append(run)
                seen |= parts
    return chosen


TELLING = telling_runs()


@pytest.fixture
def eager():
    """Two steps take less time than tracing them would."""
    tf.config.run_functions_eagerly(True)
    yield
    tf.config.run_functions_eagerly(False)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Batch normalization", "ignore:Even though")
@pytest.mark.usefixtures("offline_tfds", "eager", "short_training")
@pytest.mark.parametrize(("name", "runs"), TELLING.items(), ids=list(TELLING))
def test_each_kind_of_run_works_on_stand_in_data(name, runs, data, tmp_path, monkeypatch):
    monkeypatch.setattr(datasets, "FACE", (12, 12, 3))
    monkeypatch.setattr(named, "quick_scores", lambda data, *_: np.arange(len(data)) % 7.0)
    short = {"limit": 1, "tuning.trials": 1, "schedule.batch_size": 8, "gan.size": "compact"}
    if runs[0].settings.data.name == "cifar10" and runs[0].settings.split.n_labeled:
        short["split.n_labeled"] = 40  # the stand-in has 30 images of each class
    runs = [run._replace(settings=run.settings.changed(short)) for run in runs]
    if any(run.settings.through_train for run in runs):
        tf.config.run_functions_eagerly(False)
        runs = [next(run for run in runs if run.settings.through_train)]
    sweep = Sweep(runs, tmp_path / name, data)
    sweep.run(sweep.groups())
    found = records.read([sweep.folder])
    for run in runs:
        metrics = found[run.settings.id].metrics
        assert all(0 <= metrics[shown] <= 1 for shown in RECIPES[name].table.metrics)


@pytest.mark.parametrize("name", RECIPES)
def test_each_recipe_has_valid_settings_that_are_all_used(name):
    for run in RECIPES[name].runs:
        builders.check(run.settings, {})
    builders.check_used([run.settings for run in RECIPES[name].runs], {})


@pytest.mark.parametrize("name", RECIPES)
def test_published_figures_belong_to_cells(name):
    recipe = RECIPES[name]
    assert set(recipe.published) <= set(recipe.table.metrics)
    assert not recipe.published or "*(0." in pu.zoo.table(name).split("\n- ")[0]


@pytest.mark.slow
@pytest.mark.parametrize("name", MEASURED)
def test_our_results_are_those_of_todays_recipe_and_can_be_drawn(name, tmp_path):
    ids = {run.settings.id for run in RECIPES[name].runs}
    assert set(records.read([content.RESULTS / name])) <= ids
    assert records.read_recipe(content.RESULTS / name).runs == RECIPES[name].runs
    assert "with pu-keras 0." in pu.zoo.table(name, plot=tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_the_results_page_shows_the_stored_records():
    publish = runpy.run_path(str(Path(__file__).parents[2] / "zoo" / "publish.py"))
    page = publish["PAGE"].read_text("utf-8")
    emptied = publish["BLOCK"].sub(r"\1", page)
    assert "| Spambase |" not in emptied and "| `dgan-fig10` |" not in emptied
    assert publish["current"](emptied) == page


def test_the_list_counts_the_runs_that_are_done(capsys):
    app(["zoo", "list"], standalone_mode=False)
    listed = capsys.readouterr().out
    assert re.search(r"\* dgan-fig11-protocol +2 of 12 runs done", listed)
    assert re.search(r"  dgan-fig10 +0 of 12 runs done", listed)


def test_a_split_has_the_stated_counts_and_stl10s_unlabelled_rows_join_u(data, offline_tfds):
    settings = RECIPES["dgan-fig7"].runs[0].settings.changed({"split.prior": 0.6})
    problem = problems.pose(settings, data)  # 210 rows of each class
    assert (len(problem.train.positive), len(problem.train.population)) == (105, 175)
    assert problem.y[problem.train.index[problem.train.population]].sum() == 105
    assert (problem.x[problem.y == 1][:, 8] == 255).all() and len(problem.y_test) == 8

    stl = next(s for labels, s in RECIPES["vpu-datasets"].runs if labels["data"] == "STL-10")
    problem = problems.pose(stl, data)
    assert (len(problem.whole.positive), len(problem.whole.population)) == (40, 400)
    assert problem.prior == 0.5
    datasets.load.cache_clear()
    faces = datasets.load("celeb_a", None)
    assert faces.x.shape == (40, 64, 64, 3) and faces.y.sum() == 14


def test_trained_models_are_small_and_have_cards():
    assert sum(path.stat().st_size for path in content.MODELS.rglob("*")) < 15e6
    assert len(content.model_summaries()) == 5
    for name in content.model_summaries():
        headings = re.findall("^## (.*)", pu.zoo.card(name), re.MULTILINE)
        assert headings == ["Input", "Data", "Protocol", "Metrics", "Limits"]
        record = json.loads((content.MODELS / name / "record.json").read_text("utf-8"))
        assert f"accuracy {record['metrics']['accuracy']:.3f}" in pu.zoo.card(name)
        classifier = pu.zoo.load(name)
        assert classifier.evaluate()["auc"].estimate > 0.9


def test_the_dgan_finds_eights_that_it_never_saw_and_generates_other_digits():
    x, y = load_digits(return_X_y=True)
    small = tf.image.resize(x.reshape(-1, 8, 8, 1), (20, 16))
    images = np.pad(np.clip(small * 32 - 130, 0, 255), [(0, 0), (4, 4), (6, 6), (0, 0)])
    classifier = pu.zoo.load("dgan-mnist-8")
    found = classifier.predict_proba(images.astype(np.uint8))
    assert found[y == 8].mean() > found[y != 8].mean() + 0.4
    noise = np.random.default_rng(0).normal(size=(200, 100))
    generated = np.uint8(255 * pu.zoo.load_generator("dgan-mnist-8")(noise))
    assert classifier.predict(generated).mean() < 0.1 < generated.mean() / 100


def test_a_model_without_a_generator_is_refused():
    with pytest.raises(pu.PUError, match=r"'pgan-mnist-8'\. Received: 'vpu-fashion'"):
        pu.zoo.load_generator("vpu-fashion")
