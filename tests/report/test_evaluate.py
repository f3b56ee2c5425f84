"""`evaluate`, on data whose truth is known."""

import json

import numpy as np
import pandas as pd
import pytest
import toys
from sklearn import metrics

import pu_keras as pu

pytestmark = pytest.mark.xdist_group("report")


@pytest.fixture(scope="module")
def ideal(by_hand):
    return by_hand(toys.linear(), toys.case_control(2000, 8000, gap=3))


def covers(estimate, value):
    return estimate["low"] <= value <= estimate["high"]


@pytest.mark.parametrize("prior", [0.05, 0.4, 0.8])
def test_the_new_share_and_precision_need_no_label(ideal, prior):
    x, y = toys.gaussians(5000, prior, gap=3, seed=1)
    report = pu.evaluate(ideal, x)
    assert report["prior"]["estimate"] == pytest.approx(y.mean(), abs=0.02)
    assert report["prior"]["high"] - report["prior"]["low"] < 0.25
    assert covers(report["hidden"], y.sum())
    assert covers(report["precision"], y[x[:, 0] > np.log(1.5) / 3].mean())
    assert report["basis"] == "assumption" and "look as they did" in report["verdict"]


def test_true_labels_give_the_usual_metrics(ideal, tmp_path):
    x, y = toys.gaussians(1000, gap=3, seed=2)
    np.save(tmp_path / "y.npy", y)
    report, called = pu.evaluate(ideal, x, truth=tmp_path / "y.npy"), ideal.predict(x)
    for name in ("accuracy", "precision", "recall", "f1"):
        expected = getattr(metrics, f"{name}_score")(y, called)
        assert report[name]["estimate"] == pytest.approx(expected)
    auc = metrics.roc_auc_score(y, x[:, 0])
    assert report["auc"]["estimate"] == pytest.approx(auc, abs=1e-4)
    assert report["basis"] == "truth" and report["hidden"]["high"] == 0


@pytest.mark.parametrize("knows_more", [False, True])
def test_the_outcomes_of_chosen_cases_are_no_sample(ideal, knows_more):
    """Whoever chose them went by the score, and perhaps by what no column holds."""
    random, covered = np.random.default_rng(0), []
    for seed in range(10):
        x, y = toys.gaussians(3000, 0.2, gap=3, seed=seed)
        chance = np.where(x[:, 0] > 0, 0.5, 0.03) * (np.where(y, 1.5, 0.5) if knows_more else 1)
        checked = random.random(3000) < chance
        report = pu.evaluate(ideal, x, truth=np.where(checked, y, np.nan), verbose=False)
        covered.append(covers(report["hidden"], y[~checked].sum()))
        assert report["hidden"]["estimate"] == pytest.approx(y[~checked].sum(), abs=0.12 * y.sum())
    assert sum(covered) >= 9


def test_evaluate_and_the_chances_of_predict_agree(ideal):
    x, _ = toys.gaussians(5000, 0.4, gap=3, seed=3)
    hidden = pu.evaluate(ideal, x, verbose=False)["hidden"]["estimate"]
    assert ideal.predict_proba(x).sum() == pytest.approx(hidden, rel=0.03)


def test_a_column_of_truth_or_of_known_positives(trained, claims, tmp_path):
    table, y = claims(1500, seed=5, gold=0.25)
    table["Checked"] = np.where(np.arange(1500) % 3, "", np.where(y, "Yes", "no"))
    partly = pu.evaluate(trained, table, truth="checked", out=tmp_path / "report")
    assert partly["rows"]["unlabeled"] == 1000
    assert covers(partly["hidden"], y[table["Checked"] == ""].sum())
    assert json.loads((tmp_path / "report" / "report.json").read_text()) == partly
    assert "plan = gold" in (tmp_path / "report" / "report.html").read_text()
    known = pu.evaluate(trained, table, label="fraud", out=tmp_path / "report", overwrite=True)
    assert covers(known["hidden"], y.sum() - table["fraud"].sum())


@pytest.mark.usefixtures("short_training")
def test_after_a_review_new_labels_are_not_taken_for_typical(tmp_path):
    def draw(seed, prior):
        x, y = toys.gaussians(3000, prior, gap=3, seed=seed)
        return x, y, y & (x[:, 1] > 0.3) & (np.random.default_rng(seed).random(3000) < 0.8)

    x, y, labeled = draw(0, 0.3)
    data = pu.PUData.from_labels(x, labeled)
    quick = {"time_budget": 0.001, "verbose": False}
    first = pu.train(data, **quick)
    sheet = pd.read_csv(pu.review(first, tmp_path / "sheet.csv", data=data))
    second = pu.train(data, verdicts=sheet.assign(verdict=y[sheet["row"]]), **quick)
    assert second.report["basis"] == "review" and "end assumes" not in second.report["verdict"]
    assert len(second.hidden_positives) == (~labeled).sum() - 200
    assert f"among the {len(second.hidden_positives):,} rows that" in second.report["verdict"]

    x, y, labeled = draw(1, 0.5)
    assert pu.evaluate(first, x, label=labeled)["prior"]["estimate"] < 0.7 * y.mean()
    assert covers(pu.evaluate(second, x, label=labeled)["hidden"], (y & ~labeled).sum())
    prior = second.evaluate(pu.PUData.from_labels(x, labeled))["prior"]
    assert prior.low < y.mean() < prior.high < prior.low + 0.25


def test_changed_columns_get_no_praise(trained, claims):
    table = claims(300, seed=6)[0]
    table["amount"] *= 100
    report = pu.evaluate(trained, table)
    assert report["verdict"].startswith("Don't trust") and "'amount'" in report["warnings"][0]
    with pytest.raises(pu.PUError, match="'amount'"):
        pu.evaluate(trained, table, strict=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"truth": "nope"}, r"no column 'nope' \(--truth"),
        ({"truth": "fraud", "label": "fraud"}, "either `truth`"),
        ({"truth": [1, 0]}, "each of the 50 rows"),
        ({"truth": [1] + [None] * 49}, "use --label"),
        ({"truth": "plan"}, "must hold 1/0"),
        ({"positive_value": "x"}, "no effect"),
        ({"overwrite": True}, "no effect"),
    ],
)
def test_bad_labels_are_refused(trained, claims, options, message):
    with pytest.raises(pu.PUError, match=message):
        pu.evaluate(trained, claims(50)[0], **options)


def test_overwrite_spares_a_model_folder(trained, claims, tmp_path):
    trained.save(tmp_path / "model")
    with pytest.raises(pu.PUError, match="no report of `evaluate`"):
        pu.evaluate(trained, claims(50)[0], out=tmp_path / "model", overwrite=True)
