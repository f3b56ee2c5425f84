"""Running a user's recipe, and making tables of its records."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import pu_keras as pu
from pu_keras.cli.commands import app
from pu_keras.utils.errors import Diverged
from pu_keras.zoo import builders, datasets, experiment, measures, problems, recipes, records, sweep

pytestmark = pytest.mark.slow

RECIPE = """format_version = 1
title = "Points"
seeds = [0, 1]
data = { name = "gaussians", positive = [1] }
split = { n_labeled = 200 }
network = { name = "mlp", units = [8] }
schedule = { epochs = 2, steps = 40, learning_rate = 0.03 }

[grid.method]
nnPU = { method.name = "nnpu" }
VPU = { method.name = "vpu" }

[published.accuracy]
VPU = { "" = 0.75 }
"""
HINGE = """import tensorflow as tf
import pu_keras as pu

class Hinge(pu.Method):
    def objective(self, positive, unlabeled):
        on_p = tf.reduce_mean(tf.nn.relu(1 - positive))
        return on_p + tf.reduce_mean(tf.nn.relu(1 + unlabeled))
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(text=RECIPE, name="points.toml"):
        Path(name).write_text(text, encoding="utf-8")
        return name

    return write


@pytest.fixture
def pretend(monkeypatch):
    """Runs that train nothing. Seed 0 scores 0.6 and seed 1 0.8. Returns the runs' settings."""
    seen = []

    def findings(self, trained, name):
        seen.append(trained.settings)
        return {"metrics": {"accuracy": 0.6 + 0.2 * trained.settings.seed}}

    monkeypatch.setattr(experiment.Experiment, "train", lambda self: self)
    monkeypatch.setattr(sweep.Sweep, "_findings", findings)
    return seen


def test_a_sweep_learns_and_takes_a_method_from_one_file(write, capsys):
    command = ["zoo", "run", write(RECIPE.replace("[0, 1]", "[0]")), "--add", write(HINGE, "h.py")]
    app([*command, "--keep-models"], standalone_mode=False)
    table = capsys.readouterr().out
    for method in ("nnPU", "VPU", "Hinge"):
        assert float(re.search(rf"\| {method} \| (\S+)", table)[1]) > 0.97
    for record in records.read([Path("zoo-results/points")]).values():
        assert (
            record.seconds > 0 and record.hardware and {"keras", "pu-keras"} < set(record.versions)
        )
        kept = pu.Classifier.load(f"zoo-results/points/models/{record.id}/classifier")
        assert kept.predict([[0.7, 0.7], [-0.7, -0.7]]).tolist() == [1, 0]
        assert Path(f"zoo-results/points/models/{record.id}/network.keras").is_file()
    assert pu.zoo.table(pu.zoo.run("points.toml")) == table  # it stays without `add`


def test_an_added_file_that_fails_is_named_with_its_line(write):
    with pytest.raises(pu.PUError, match=r"bad.py, line 2, .* NameError: name 'tf'"):
        pu.zoo.run(write(), add=[write("one = 1\ntf.constant(one)\n", "bad.py")])


def test_sweeps_resume_and_split_among_machines(write, pretend):
    first = pu.zoo.run(write(), "a", shard=(1, 2))
    second = pu.zoo.run("points.toml", "b", shard=(2, 2))
    assert len({settings.id for settings in pretend}) == len(pretend) == 4
    assert "| VPU | not run *(0.750)* |" in pu.zoo.table(first)
    # The mean of 0.6 and 0.8 has a standard error of 0.1.
    assert "| VPU | 0.700 ± 0.100 *(0.750)* |" in pu.zoo.table(first, second)

    pu.zoo.run("points.toml", "a")
    assert len(pretend) == 6
    pu.zoo.run(write(RECIPE.replace("[0, 1]", "[0, 1, 2]")), "a", only={"method": "VPU"})
    assert [(s.method.name, s.seed) for s in pretend[6:]] == [("vpu", 2)]
    assert "| nnPU | 0.700 ± 0.100 [2 of 3] |" in pu.zoo.table(first)
    with pytest.raises(pu.PUError, match=r"same recipe\. Theirs differ in seeds\."):
        pu.zoo.table(first, second)
    pu.zoo.run(write(RECIPE.replace("0.03", "0.02")), "a")  # other settings are other runs
    assert len(pretend) == 11


def test_folders_that_disagree_on_a_run_are_not_joined(write, pretend):
    first, second = (pu.zoo.run(write(), out) for out in "ab")
    assert pu.zoo.table(first, second) == pu.zoo.table(first)
    (path,) = second.glob("records-*.jsonl")
    path.write_text(path.read_text().replace('"accuracy": 0.6', '"accuracy": 0.5', 1))
    with pytest.raises(pu.PUError, match="have different results for 1 run,"):
        pu.zoo.table(first, second)


def test_one_seed_can_be_run_alone(write, pretend):
    pu.zoo.run(write(), only={"seed": "1"})
    assert [settings.seed for settings in pretend] == [1, 1]
    with pytest.raises(pu.PUError, match=r"`seed` must be one of '0', '1'\. Received: '2'"):
        pu.zoo.run("points.toml", only={"seed": "2"})


def test_pu_benchs_data_and_its_surest_labels(write, data):
    news = datasets.load("20newsgroups", data)
    assert (news.x_test[1], news.y_test[1], len(news.x)) == ("Re: 1\nin orbit", "sci", 520)
    mushrooms = datasets.load("mushrooms", data)
    assert mushrooms.x.shape == (480, 3 + 2) and (mushrooms.x.sum(axis=1) == 2).all()
    settings = recipes.load(recipes.locate("pu-bench-biased")).runs[0].settings
    problem = problems.pose(settings, data)
    labeled = problem.whole.index[problem.whole.positive]
    assert len(labeled) == round(problem.y.sum() / 10) and problem.y[labeled].all()


def test_tuning_keeps_the_best_trial_for_all_seeds(write, pretend, monkeypatch):
    tried = []

    def trial(self, settings):
        tried.append(settings.schedule.learning_rate)
        return [1.0, 0.4 + abs(np.log(tried[-1] / 1e-3)) / 10, 0.4]

    monkeypatch.setattr(sweep.Sweep, "_trial", trial)
    tuning = 'tuning = { trials = 6, space = { "schedule.learning_rate" = [1e-4, 1e-2] } }\n[grid'
    pu.zoo.run(write(RECIPE.replace("[grid", tuning)), only={"method": "VPU"})
    assert len(set(tried)) == 6 and tried[0] == 0.03
    best = min(tried, key=lambda rate: abs(np.log(rate / 1e-3)))
    assert [settings.schedule.learning_rate for settings in pretend] == [best, best]


def test_a_real_trial_and_an_estimate_that_grows_with_the_work(write):
    runs = recipes.load(Path(write())).runs
    found = sweep.Sweep(runs, Path("out"), None)._trial(runs[1].settings)
    assert found == pytest.approx([1, 0.5, 0.5], abs=0.15) and found[2] != 0.5  # VPU gets no prior
    short = pu.zoo.estimate_time("points.toml", only={"method": "nnPU"})
    long = pu.zoo.estimate_time(write(RECIPE.replace("40", "4000000")), only={"method": "nnPU"})
    assert 0 < 10 * short < long
    assert not Path("zoo-results").exists()


def test_runs_share_and_continue_one_generator(write):
    text = RECIPE.partition("[grid")[0].replace("[0, 1]", "[0]").replace("epochs = 2", "epochs = 1")
    text += """method = { name = "dgan" }
        gan = { plain = true }
        grid = { "gan.epochs" = [2, 1] }
        table = { columns = "gan.epochs" }"""
    pu.zoo.run(write(text), only={"gan.epochs": "1"})
    found = records.read([pu.zoo.run("points.toml")]).values()
    assert {r.settings["gan"]["epochs"]: r.reused_epochs for r in found} == {1: 0, 2: 1}
    assert [path.name for path in Path("zoo-results").iterdir()] == ["points"]


def test_a_diverged_run_is_recorded_and_labels_stay_text(write, monkeypatch):
    def diverge(self):
        raise Diverged("the loss had become nan")

    monkeypatch.setattr(experiment.Experiment, "train", diverge)
    table = pu.zoo.table(pu.zoo.run(write(RECIPE.replace("nnPU =", '"<b>|$x" ='))), plot="p.svg")
    assert r"| \<b>\|$x | no figure [2 diverged] |" in table


def test_the_balanced_f1_by_hand():
    # One of two positives is found, and two of eight negatives are flagged.
    found = measures.of_scores(np.array([1, 0, 1, 1, *[0] * 6]), np.arange(10) < 2)
    assert found["f1"] == pytest.approx(2 / (2 + 1 + 2))
    assert found["f1_balanced"] == pytest.approx(2 * 0.5 / (2 * 0.5 + 0.5 + 0.25))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format_version = 1", "", "must have a `format_version`"),
        ("format_version = 1", "format_version = 2", "newer pu-keras"),
        ('"Points"', "Points", "must be TOML.*line 2"),
        ("epochs = 2", "epoch = 2", "`schedule.epoch` is not a setting"),
        ("epochs = 2", 'epochs = "2"', "`schedule.epochs` is wrong.*integer. Received: 2"),
        ("0.03", "nan", "`schedule.learning_rate` is wrong"),
        ("n_labeled = 200", "rho = 0.5", "`rho` with `prior`"),
        ("[0, 1]", "[0, 0]", "each seed once"),
        ('"vpu"', '"vpo"', "run VPU: `method.name` must be one of.*'vpo'"),
        ('"vpu"', '"vpu", method.options.gamma = 1', "`method.options` must be one of"),
        ('"vpu"', '"vpu", method.options.weight = -1', "`weight` must be"),
        ('"vpu"', '"vpu", seed = 3', "Use `seeds`"),
        ('"mlp", units = [8]', '"lenet"', "is for images"),
        ('"vpu"', '"vpu", schedule.mixed = true', "`mixed` is for uPU"),
        ('"vpu"', '"vpu", gan.epochs = 3', "`gan.epochs` has no effect"),
        ('"vpu"', '"auto", method.calibrate = true', "takes no `options`"),
        ("units = [8]", "dropout = 0.1", "needs a discriminator"),
        ("positive = [1]", "positive = [7]", r"has \['0', '1'\]"),
        ('"gaussians"', '"avila"', "needs uci/avila-tr.txt"),
        ("seeds", 'extends = "points.toml"\nseeds', "circle"),
        ("seeds", 'table = { rows = ["digit"] }\nseeds', "`table.rows`"),
        (
            "seeds",
            'tuning = { trials = 2, space = { "split.rate" = [1, 2] } }\nseeds',
            "split.rate",
        ),
    ],
)
def test_a_bad_recipe_is_refused_before_anything_is_written(write, old, new, message):
    with pytest.raises(pu.PUError, match=message):
        pu.zoo.run(write(RECIPE.replace(old, new)))
    assert not Path("zoo-results").exists()


def test_damaged_or_newer_records_and_foreign_folders_are_refused(write, pretend):
    folder = pu.zoo.run(write())
    (path,) = folder.glob("records-*")
    text = path.read_text()
    for changed, message in (
        (text[:-20], "line 4 is damaged"),
        (json.dumps({"format_version": 2}), "newer pu-keras"),
    ):
        path.write_text(changed)
        with pytest.raises(pu.PUError, match=message):
            pu.zoo.table(folder)
    (folder / "recipe.json").unlink()
    with pytest.raises(pu.PUError, match="holds something else"):
        pu.zoo.run("points.toml")


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("first", ["7", "", "nan", "seven"])
def test_a_data_table_is_read_whole_or_refused_by_line(tmp_path, ending, first):
    lines = [f"{cell}, {'0, ' * 9}A" for cell in ("1", "2", first, "4", "5")]
    (tmp_path / "uci").mkdir()
    (tmp_path / "uci" / "pageblocks.txt").write_bytes(ending.join([*lines, "", ""]).encode())
    if first == "7":
        found = datasets.load("page-blocks", tmp_path)
        assert sorted([*found.x[:, 0], *found.x_test[:, 0]]) == [1, 2, 4, 5, 7]
        assert found.y_test.tolist() == ["A", "A"]
    else:
        with pytest.raises(pu.PUError, match="line 3, must hold 10 finite numbers"):
            datasets.load("page-blocks", tmp_path)


def test_every_released_format_opens():
    folder = Path(__file__).parents[1] / "fixtures" / "format-1" / "zoo"
    stored = records.read([folder / "points"])
    assert {run.settings.id for run in recipes.load(folder / "points.toml").runs} == set(stored)
    printed = (folder / "table.md").read_text("utf-8")
    assert pu.zoo.table(folder / "points") == printed.replace(
        ". Data:", ", with pu-keras 0.1.0. Data:"
    )


def test_a_grid_over_the_methods_name_gives_a_row_for_each(write, pretend):
    text = RECIPE.partition("[grid")[0] + 'grid = { "method.name" = ["nnpu", "vpu"] }'
    table = pu.zoo.table(pu.zoo.run(write(text), add=[write(HINGE, "h.py")]))
    assert re.findall(r"^\| (\w+) \| 0\.700", table, re.MULTILINE) == ["nnpu", "vpu", "Hinge"]


def settings_of(write, **changes):
    return recipes.load(Path(write())).runs[0].settings.changed(changes)


@pytest.mark.usefixtures("short_training")
def test_a_run_with_defaults_is_what_train_does(write):
    method = {"name": "nnpu", "defaults": True, "options": {"gamma": 0.5}}
    settings = settings_of(write, method=method, seed=1, **{"data.rows": 800})
    run = sweep.Sweep([], Path("out"), None).experiment(settings).train()
    assert len(run.problem.whole.population) == 800
    trained = pu.train(run.problem.whole, method="nnpu", options={"gamma": 0.5}, seed=1)
    x = run.problem.x_test
    np.testing.assert_array_equal(run.classifier.predict_proba(x), trained.predict_proba(x))


@pytest.mark.parametrize(("l2_on", "decayed"), [("kernels", 2), ("all", 4)])
def test_l2_decays_the_kernels_or_every_parameter(write, l2_on, decayed):
    settings = settings_of(write, schedule={"l2": 0.1, "l2_on": l2_on})
    model = builders.trainer_for(settings, {}, problems.pose(settings, None)).new_model()
    assert len(model.network.losses) == decayed


def test_images_are_enlarged_and_adults_categories_become_indicators(write, data):
    cifar = {"name": "cifar10", "positive": [0, 1], "side": 24}
    problem = problems.pose(settings_of(write, data=cifar, **{"split.n_labeled": 30}), data)
    assert problem.x.shape[1:] == problem.x_test.shape[1:] == (24, 24, 3)
    assert problem.x.dtype == np.uint8
    adult = datasets.load("adult", data)
    assert adult.x.shape == (400, 6 + 9) and adult.y_test.tolist() == [0, 1] * 200


@pytest.mark.usefixtures("short_training")
def test_the_truth_answers_a_sheet_whose_negatives_pnu_trains_on(write):
    text = RECIPE.partition("split =")[0].replace("[0, 1]", "[0]").replace("] }", "], rows = 900 }")
    text += 'split = { bias = "column", verdicts = 60 }\nmethod = { name = "pnu", defaults = true }'
    folder = pu.zoo.run(write(text), steps=1, keep_models=True)
    (record,) = records.read([folder]).values()
    assert record.metrics["auc"] > 0.95
    assert (
        pu.Classifier.load(folder / "models" / record.id / "classifier").report["basis"] == "review"
    )
    with pytest.raises(pu.PUError, match="verdicts` needs"):
        pu.zoo.run(write(text.replace(", defaults = true", "")))
