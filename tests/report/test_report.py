"""What the report says, how its page looks, and what its folder protects."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import toys

import pu_keras as pu
from pu_keras.classifier.classifier import Classifier
from pu_keras.estimates.labeling import Labeling
from pu_keras.estimates.posterior import POSTERIOR_SAMPLES, Posterior, ScoredRows
from pu_keras.report.findings import Findings

pytestmark = pytest.mark.xdist_group("report")
FIXTURES = Path(__file__).parents[1] / "fixtures"
RANDOM = np.random.default_rng(0)


def findings(data, scores):
    """The verdict and the warnings, if a model had given those out-of-fold scores."""
    scores = np.asarray(scores, float)
    classifier = Classifier.calibrated(None, data, Labeling.of(scores, data), "by hand")
    found = Findings(classifier, data, scores)
    return " ".join(found.verdict()), " ".join(found.warnings())


def test_the_report_opens_with_the_hidden_and_what_they_rest_on(trained, claims):
    table, y = claims(2000)
    report, hidden = trained.report, trained.report["hidden"]
    assert hidden["low"] <= y.sum() - table["fraud"].sum() <= hidden["high"]
    opening = report["verdict"].split(". ")[0]
    assert opening.startswith("At least {low:,} positives".format(**hidden)) and ", if " in opening
    assert report["hidden_range"] == {"low": hidden["low"], "high": hidden["high"]}
    chances = trained.hidden_positives["probability"]
    assert chances.sum() == pytest.approx(hidden["estimate"], abs=1)
    assert (report["format_version"], report["basis"], report["warnings"]) == (2, "assumption", [])
    assert list(report["importance"])[-1] == "age" and list(report["left_out"]) == ["note"]


def test_the_ranking_has_reasons_and_keeps_its_promise(trained, claims):
    y = claims(2000)[1]
    ranking = trained.hidden_positives
    assert ranking.columns == ["row", "claim", "probability", "reason_1", "reason_2", "reason_3"]
    assert {reason.split()[0] for reason in ranking["reason_1"][:100]} == {"plan", "amount"}
    assert set(ranking["reason_1"][trained.report["rows"]["explained"] :]) == {""}
    for line in trained.report["check_the_top"]:
        found = y[ranking["row"][: line["rows"]]].sum()
        assert line["positives"]["low"] <= found <= line["positives"]["high"]


def test_the_expected_finds_are_the_sum_of_the_chances():
    chances = np.repeat([0.0, 0.1, 0.9], [900, 50, 50])
    rates = np.tile([0.0, 0.1, 0.9], (POSTERIOR_SAMPLES, 1))
    posterior = Posterior(
        ScoredRows.of(chances, np.zeros(1000)), np.array([0.05, 0.5]), rates, chances
    )
    assert [posterior.hits(rows).estimate for rows in (10, 20, 50, 100)] == [9, 18, 45, 50]
    assert posterior.hits(50)[1:] == (40, 49)  # the binomial's 2% and 98% points


def test_an_upper_end_has_its_condition_in_the_same_sentence():
    x, y = toys.gaussians(3000, 0.1, gap=4)
    data = pu.PUData.from_labels(x, y & (np.random.default_rng(1).random(3000) < 0.2))
    high = Labeling.of(x[:, 0], data).posterior.hidden.high
    sentences = findings(data, x[:, 0])[0].split(". ")
    (sentence,) = (each for each in sentences if f"up to {high:,}" in each)
    assert high < data.n_unlabeled and "at most 4 times as likely to be labeled" in sentence
    assert any(each.startswith("Verdicts on") and "settle it" in each for each in sentences)


@pytest.mark.parametrize("share", [10, 3])
def test_where_only_the_surest_are_labeled_every_open_row_may_be_positive(share):
    x, y = toys.gaussians(3000, 0.4, gap=3)
    sureness = x[:, 0]
    data = pu.PUData.from_labels(x, y & (sureness > np.quantile(sureness[y], 1 - 1 / share)))
    scores = sureness + np.random.default_rng(0).normal(0, 0.2, 3000)
    hidden = Labeling.of(scores, data).posterior.hidden
    assert hidden.low <= y.sum() - data.n_positive < hidden.high == data.n_unlabeled
    assert "set no upper limit" in findings(data, scores)[0]


def test_a_ranking_by_value_says_what_each_length_of_the_list_is_worth(claims):
    table, y = claims(2000)
    data = pu.PUData.from_table(table, label="fraud", id="claim", value="amount")
    classifier = pu.train(data, time_budget=0.1, verbose=False)
    report, ranking = classifier.report, classifier.hidden_positives
    amounts = table["amount"].fillna(table["amount"].median()).clip(lower=0).to_numpy()
    assert report["found_value"] == pytest.approx(amounts[table["fraud"] == 1].sum(), rel=1e-3)
    assert "The found positives are worth" in report["verdict"] and report["check_the_top"]
    for line in report["check_the_top"]:
        top = ranking[: line["rows"]]
        expected = amounts[top["row"]] @ top["probability"].to_numpy()
        assert line["value"]["estimate"] == pytest.approx(expected, rel=1e-3)
        assert line["value"]["low"] <= (amounts * y)[top["row"]].sum() <= line["value"]["high"] + 1
    assert "ranked by their chance × their value" in classifier.page


def test_the_page_tells_a_suspects_chance_from_what_predict_gives(trained, claims):
    top = trained.hidden_positives[:20]
    predicted = trained.predict_proba(claims(2000)[0].iloc[top["row"].to_numpy()])
    assert predicted.mean() > top["probability"].mean()
    assert "although it has no label" in trained.page and "another, higher figure" in trained.page


def test_a_repeated_customer_gets_no_praise_until_it_is_grouped():
    customer = RANDOM.permutation(np.arange(150).repeat(8))
    labels = (RANDOM.random(150) < 0.25)[customer]
    table = pd.DataFrame({"customer_id": [f"C{i}" for i in customer], "y": labels})
    table["amount"] = RANDOM.random(1200)
    verdict, warnings = findings(pu.PUData.from_table(table, label="y"), labels + table["amount"])
    assert verdict.startswith("Don't trust") and "--group customer_id" in warnings
    grouped = pu.PUData.from_table(table, label="y", group="customer_id")
    assert "--group" not in findings(grouped, table["amount"])[1]


def test_a_leak_is_named_with_the_way_to_leave_it_out():
    x, y = toys.gaussians(1500, 0.25, gap=2)
    labeled = y & (RANDOM.random(1500) < 0.4)
    closed = labeled & (RANDOM.random(1500) < 0.6)
    table = pd.DataFrame({"a": x[:, 0], "case closed": np.where(closed, "yes", ""), "y": labeled})
    verdict, warnings = findings(pu.PUData.from_table(table, label="y"), x[:, 0] + 9 * closed)
    assert verdict.startswith("Don't trust") and "--column 'case closed=ignore'" in warnings


def test_swapped_labels_find_no_hidden_positive():
    x, y = toys.gaussians(2000, 0.3, gap=3)
    data = pu.PUData.from_labels(x, ~(y & (RANDOM.random(2000) < 0.5)))
    verdict, warnings = findings(data, -x[:, 0])
    assert (
        verdict.startswith("Labels alone can't show") and "Hardly any hidden positive" in warnings
    )
    assert "wrong way round" in warnings and "--scenario" in warnings


def test_with_no_positive_in_u_it_is_the_unlabeled_rows_that_are_not_flagged():
    x = np.concatenate([RANDOM.normal(8, 1, (40, 3)), RANDOM.normal(0, 1, (200, 3))])
    warnings = findings(pu.PUData.from_arrays(x[:40], x[40:]), x.sum(axis=1))[1]
    assert "No unlabeled row is called positive, though" in warnings
    assert "gives the label away" not in warnings


def test_overwrite_spares_a_users_own_files(trained, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "report.html").write_text("mine")
    trained.save(tmp_path / "model")
    with (tmp_path / "model" / "hidden_positives.csv").open("a") as file:
        file.write("my notes\n")
    with pytest.raises(pu.PUError, match=r"holds report\.html"):
        trained.save(tmp_path / "mine", overwrite=True)
    trained.save(tmp_path / "model", overwrite=True)
    assert (tmp_path / "model" / "hidden_positives-edited.csv").read_text().endswith("my notes\n")


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    "cut", [lambda text: text[:-3], lambda text: text[: text.index(b"\n", 999) + 1]]
)
def test_a_cut_off_ranking_is_an_error_but_the_model_works(version, cut, tmp_path):
    shutil.copytree(FIXTURES / f"format-{version}" / "table", tmp_path / "model")
    ranking = tmp_path / "model" / "hidden_positives.csv"
    ranking.write_bytes(cut(ranking.read_bytes()))
    classifier = pu.Classifier.load(tmp_path / "model")
    with pytest.raises(pu.PUError, match=r"hidden_positives\.csv is cut off"):
        classifier.hidden_positives  # noqa: B018
    assert len(classifier.predict(toys.customers(3)[0])) == 3


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on the PATH")
def test_the_page_fits_a_phone_and_a_desk(trained, tmp_path):
    from playwright.sync_api import sync_playwright

    trained.save(tmp_path / "model")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto((tmp_path / "model" / "report.html").as_uri())
        page.click("#hidden summary")
        for width in (340, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("#hidden li").count() == 20
        assert trained.hidden_positives["claim"][0] in page.inner_text("#hidden li")
        assert "it is constant" in page.inner_text("#left-out")
        assert "precision" not in page.inner_text("#details").lower()
        assert page.locator("h2").all_inner_texts()[-1] == "How it was trained"


def test_labels_on_the_surest_positives_give_the_suspects_an_order_but_no_chance():
    x = np.random.default_rng(0).normal(size=(1500, 2))
    data = pu.PUData.from_labels(x, x[:, 0] > 1.6)
    classifier = pu.train(data, time_budget=0.001, verbose=False)
    assert classifier.report["check_the_top"] == [] and "but no chance" in classifier.page
    assert "&lt;1%</span>" not in classifier.page and "should hold" not in classifier.page
