"""The loop as users go through it: train, draw a sheet, fill it, and train again."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import corpus
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
import toys
from PIL import Image

import pu_keras as pu
from pu_keras.cli.commands import app
from pu_keras.learners import registry
from pu_keras.reviewing.gathering import gather

pytestmark = [pytest.mark.xdist_group("review"), pytest.mark.usefixtures("short_training")]
HOSTILE = "=1+1</script><script>document.title='run'</script>"


def claims(count, seed=0):
    """Gold plans and large amounts are fraud, but only gold plans were ever looked at."""
    table, y = toys.customers(count, seed)
    looked_at = (table["plan"] == "gold") & (np.random.default_rng(seed + 99).random(count) < 0.7)
    table = table.assign(fraud=looked_at.astype(int), plan=table["plan"].str.title(), note=HOSTILE)
    return table, dict(zip(table["id"], y, strict=True))


TABLE, TRUTH = claims(1500)


def command(line):
    app(line.split(), standalone_mode=False)


def filled(path, name="filled.csv"):
    sheet = (pd.read_excel if path.endswith("xlsx") else pd.read_csv)(path)
    sheet["verdict"] = ["yes" if TRUTH[name] else "no" for name in sheet["id"]]
    sheet.to_csv(name, index=False)
    return sheet


def unranked(count):
    """Stands for a classifier that suspects each of `count` unlabeled rows alike."""
    ranking = pl.DataFrame({"row": np.arange(count), "probability": 0.5})
    return SimpleNamespace(origin=None, hidden_positives=ranking)


def read(table=TABLE, **options):
    return pu.PUData.from_table(table, label="fraud", **{"id": "id"} | options)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """A model of the biased labels, from trees alone, with its training file."""
    folder = tmp_path_factory.mktemp("first")
    TABLE.to_csv(folder / "claims.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(registry, "LEARNERS", {"boosted trees": registry.LEARNERS["boosted trees"]})
        patch.setattr(registry, "STUDENTS", {})
        return pu.train(read(folder / "claims.csv"), out=folder / "model"), folder


@pytest.fixture
def sheet(first):
    pu.review(first[0], "sheet.csv", count=120, top=10)
    return filled("sheet.csv")


def test_a_review_finds_what_the_labels_missed(first, capsys):
    before, folder = first
    prior = np.mean(list(TRUTH.values()))
    assert before.report["basis"] == "assumption" and before.report["prior"]["high"] < prior - 0.05
    assert "pu-keras review" in before.report["verdict"]

    command(f"review {folder / 'model'} --count 200 --top 20 --out sheet.xlsx")
    assert "should be known to within about ±" in capsys.readouterr().err
    sheet = filled("sheet.xlsx")
    assert list(sheet) == [
        "row",
        "id",
        "verdict",
        "plan",
        "amount",
        "age",
        "joined",
        "note",
        "draw",
    ]
    assert len(sheet) == 220 and (TABLE["id"][sheet["row"]].to_numpy() == sheet["id"]).all()
    assert set(sheet["plan"]) == {"Basic", "Plus", "Gold"}
    assert openpyxl.load_workbook("sheet.xlsx").active["H2"].data_type == "s"

    command(f"train {folder / 'claims.csv'} --label fraud --id id --verdicts filled.csv --out m")
    report, after = json.loads(Path("m/report.json").read_text()), pu.Classifier.load("m")
    assert report["basis"] == "review" and report["review"]["contradicts_random_labeling"]
    assert "higher 'amount'" in " ".join(report["review"]["findings"])
    assert report["prior"]["low"] <= prior <= report["prior"]["high"] < prior + 0.1
    suspects = after.hidden_positives["id"].to_list()
    assert not set(suspects) & set(sheet["id"])
    left = sum(TRUTH[name] for name in suspects)
    assert report["hidden"]["low"] <= left <= report["hidden"]["high"]
    new, truth = claims(1000, seed=1)
    y = np.array(list(truth.values()))
    assert np.mean(after.predict(new) == y) > 0.93 > 0.87 > np.mean(before.predict(new) == y)
    cut = after.threshold_for(recall=0.7)
    assert np.mean(after.adjusted(threshold=cut).predict(new)[y]) == pytest.approx(0.7, abs=0.12)

    pu.review(after, "second.csv", count=50)
    assert not set(filled("second.csv", "second-filled.csv")["id"]) & set(sheet["id"])
    both = gather(["second-filled.csv", "filled.csv"], read())[1]
    assert [len(each.rows) for each in both.rounds] == [50, 200] and both.warnings == ()
    assert len(both.rounds[0].excluded) == 220
    assert "sheets of all rounds" in gather("second-filled.csv", read())[1].warnings[0]


def test_a_named_method_is_calibrated_and_judged_by_the_review(sheet):
    classifier = pu.train(read(), method="nnpu", epochs=1, verdicts="filled.csv")
    report = classifier.report
    assert report["prior"]["low"] <= np.mean(list(TRUTH.values())) <= report["prior"]["high"]
    new, truth = claims(2000, seed=1)
    accuracy = np.mean(classifier.predict(new) == list(truth.values()))
    assert report["basis"] == "review"
    assert report["accuracy"]["low"] <= accuracy <= report["accuracy"]["high"]


def by_id(data, verdicts):
    return dict(
        zip(data.ids[verdicts.values != 0], verdicts.values[verdicts.values != 0], strict=True)
    )


def test_a_sheet_may_come_back_sorted_respelled_and_as_a_workbook(sheet):
    expected = gather("filled.csv", read())[1]
    assert sum(expected.rounds[0].weights) == pytest.approx(read().n_unlabeled - 10)
    changed = sheet.sort_values("amount").drop(columns=["plan", "note"]).iloc[:, ::-1]
    changed = changed.assign(verdict=changed["verdict"] == "yes", id=changed["id"].str.lower())
    changed.rename(columns=str.upper).to_excel("Final (2).xlsx", index=False)
    changed.assign(verdict=changed["verdict"] * 1.0).to_csv(
        "b.csv", sep=";", decimal=",", encoding="utf-16"
    )
    for name in ("Final (2).xlsx", "b.csv"):
        found = gather(name, read())[1]
        np.testing.assert_array_equal(found.values, expected.values)
        assert sorted(found.rounds[0].weights) == sorted(expected.rounds[0].weights)
        assert found.warnings == ()


def test_with_ids_the_table_may_have_been_reordered_and_grown(sheet):
    grown = pd.concat([claims(300, seed=2)[0], TABLE.iloc[::-1]]).drop(columns="age")
    data, verdicts = gather("filled.csv", read(grown))
    assert by_id(data, verdicts) == by_id(*gather("filled.csv", read()))
    assert "300 rows were added" in verdicts.warnings[0] and "never sampled" in verdicts.warnings[0]
    with pytest.raises(pu.PUError, match=r"1,500 rows, but this has 1,800.*--id"):
        gather("filled.csv", read(grown, id=None))


def test_verdicts_that_were_written_back_as_labels_still_count_as_the_sample(sheet):
    confirmed = TABLE["id"].isin(sheet["id"][sheet["verdict"] == "yes"])
    data, verdicts = gather("filled.csv", read(TABLE.assign(fraud=TABLE["fraud"] | confirmed)))
    assert data.n_positive == TABLE["fraud"].sum()
    assert (verdicts.values > 0).sum() == confirmed.sum() and verdicts.rounds[0].labeled_since == 0


def test_stopping_early_leaves_a_sample_but_picking_gets_a_warning(sheet):
    early = gather(sheet.assign(verdict=sheet["verdict"].where(sheet.index < 50)), read())[1]
    assert early.warnings == () and 40 <= len(early.rounds[0].rows) <= 50
    for only_yes in (sheet.replace({"verdict": {"no": ""}}), sheet[sheet["verdict"] == "yes"]):
        assert "no random sample" in gather(only_yes, read())[1].warnings[0]


def test_picked_rows_train_and_are_no_sample(capsys):
    rows = TABLE[TABLE["fraud"] == 0].sort_values("amount").iloc[::-1][:300:3]
    pd.DataFrame({"id": rows["id"], "fraud": rows["id"].map(TRUTH)}).to_csv(
        "picked.csv", index=False
    )
    classifier = pu.train(read(), verdicts="picked.csv")
    assert "don't count as a sample" in capsys.readouterr().err
    assert classifier.report["basis"] == "assumption"
    assert classifier.report["rows"]["labeled"] == TABLE["fraud"].sum()
    assert not set(classifier.hidden_positives["id"]) & set(rows["id"])
    assert classifier.report["training"]["known_rows"] == "100, used"
    large = TABLE[(TABLE["amount"] > 200) & (TABLE["plan"] != "Gold")]
    small = TABLE[(TABLE["amount"] < 100) & (TABLE["plan"] != "Gold")]
    assert classifier.predict_proba(large).mean() > 3 * classifier.predict_proba(small).mean()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s: s.assign(verdict=""), "holds no verdict"),
        (lambda s: s.replace({"verdict": {"no": "maybe"}}), r"row \d+: a verdict must be.*'maybe'"),
        (lambda s: s.assign(id=["nobody", *s["id"][1:]]), "row 1: the data has no id 'nobody'"),
        (
            lambda s: pd.concat([s.assign(verdict="no"), s.assign(verdict="yes")]),
            "conflict: .* row 131",
        ),
        (lambda s: s.assign(draw=s["draw"][::-1].to_numpy()), "sorted without the others"),
        (lambda s: s.assign(draw=s["draw"].str[:30]), "has been changed"),
        (lambda s: s.drop(columns="verdict"), "no column 'verdict'"),
        (lambda s: TABLE[TABLE["fraud"] == 1].assign(verdict="no"), "the data has it as positive"),
    ],
)
def test_a_faulty_sheet_is_refused(sheet, change, message):
    with pytest.raises(pu.PUError, match=message):
        gather(change(sheet), read())


@pytest.mark.parametrize("options", [{}, {"id": None}])
def test_a_sheet_for_other_data_is_refused(sheet, options):
    other = claims(1500, seed=5)[0].assign(id=TABLE["id"], fraud=TABLE["fraud"])
    with pytest.raises(pu.PUError, match="drawn from other data"):
        gather("filled.csv", read(other, **options))


def test_ids_that_a_spreadsheet_rounded_are_found_by_their_tickets(first):
    long = TABLE.assign(id=[str(7 * 10**17 + i) for i in range(len(TABLE))])
    classifier = replace(first[0], hidden=first[0].hidden_positives.drop("id"))
    sheet = pd.read_csv(pu.review(classifier, "s.csv", count=20, data=read(long)))
    verdicts = gather(sheet.assign(id="7E+17", verdict=0), read(long))[1]
    assert set(np.flatnonzero(verdicts.values)) == set(sheet["row"])


def test_review_finds_its_data_or_says_what_it_needs(first):
    classifier, folder = first
    expected = pu.review(classifier, "a.csv", count=30).read_text()
    with pytest.raises(pu.PUError, match="already exists"):
        pu.review(classifier, "a.csv", count=30)
    gone = replace(classifier, origin=classifier.origin | {"sources": {"rows": "gone.csv"}})
    with pytest.raises(pu.PUError, match=r"gone\.csv does not exist.*--data"):
        pu.review(gone, "b.csv")
    assert pu.review(gone, "b.csv", count=30, data=folder / "claims.csv").read_text() == expected
    with pytest.raises(pu.PUError, match="doesn't know its training files"):
        pu.review(replace(classifier, origin=None), "c.csv")
    unknown = pu.review(replace(classifier, origin=None), "c.csv", count=30, data=TABLE)
    assert list(pd.read_csv(unknown)["id"]) == list(pd.read_csv("a.csv")["id"])
    assert len(gather(filled("c.csv"), read())[1].rounds) == 1
    with pytest.raises(pu.PUError, match="not what this classifier was trained on"):
        pu.review(classifier, "d.csv", data=claims(1500, seed=5)[0])
    with pytest.raises(pu.PUError, match="must be at most 1,3"):
        pu.review(classifier, "d.csv", count=1500)

    classifier.save("private", private=True)
    command("review private --count 30 --out e.csv")
    assert len(gather(filled("e.csv"), read())[1].rounds) == 1


def test_known_negatives_train_and_are_never_suspects():
    positive, unlabeled = toys.gaussians(60, 1, seed=1)[0], toys.gaussians(600, seed=2)
    elsewhere = toys.gaussians(100, 0, seed=3)[0] + np.float32([4, 5])  # no row of U is like these
    cleared = np.flatnonzero(~unlabeled[1])[:30]
    negative = np.concatenate([elsewhere, unlabeled[0][cleared]])
    data = pu.PUData.from_arrays(positive, unlabeled[0], negative=negative)
    assert (data.n_negative, data.n_unlabeled, len(data.population)) == (130, 570, 600)
    classifier = pu.train(data)
    assert not set(classifier.hidden_positives["row"]) & set(cleared)
    assert classifier.predict(elsewhere).mean() < 0.1 < 0.9 < classifier.predict(positive).mean()
    assert classifier.report["prior"]["low"] < 0.4 < classifier.report["prior"]["high"]


@pytest.mark.parametrize("method", ["auto", "pnu"])
def test_a_population_that_holds_the_labeled_rows_too_goes_through_the_loop(method):
    x, y = toys.gaussians(900)
    data = pu.PUData.simulate(x, y, n_labeled=80, bias=x[:, 1])
    assert data.scenario == "case-control" and data.n_unlabeled == 900
    sheet = pd.read_csv(pu.review(unranked(900), "s.csv", count=120, data=data))
    assert not set(sheet["row"]) & set(data.row_numbers[data.labeled])
    options = {} if method == "auto" else {"epochs": 2}
    classifier = pu.train(
        data, method=method, verdicts=sheet.assign(verdict=y[sheet["row"]]), **options
    )
    report = classifier.report
    assert report["prior"]["low"] <= y.mean() <= report["prior"]["high"]
    assert report["review"]["sampled"] == (120 if method == "auto" else 60)
    assert np.mean(classifier.predict(x) == y) > (0.9 if method == "auto" else 0.8)


def test_folders_of_images_go_through_the_loop():
    images, y = toys.bars(260)
    for i, image in enumerate(images):
        folder = Path("p" if y[i] and i < 90 else "u" if i >= 90 else "n")
        folder.mkdir(exist_ok=True)
        Image.fromarray(image[..., 0]).save(folder / f"{i}.png")
    data = pu.PUData.from_folders("p", "u", negative="n")
    assert "data:image/png" in pu.review(unranked(170), "s.html", count=40, data=data).read_text()
    sheet = pd.read_csv(pu.review(unranked(170), "s.csv", count=40, data=data))
    sheet["verdict"] = [y[int(name.removesuffix(".png"))] for name in sheet["file"]]
    classifier = pu.train(data, verdicts=sheet)
    assert classifier.report["prior"]["low"] <= y[90:].mean() <= classifier.report["prior"]["high"]
    assert np.mean(classifier.predict(images) == y) > 0.9


def test_documents_go_through_the_loop():
    documents, y, labels = corpus.tickets(400)
    data = pu.PUData.from_labels(documents, labels)
    sheet = pd.read_csv(pu.review(pu.train(data), "s.csv", count=40, data=data))
    assert sheet.iloc[:, 2].tolist() == [documents[row] for row in sheet["row"]]
    report = pu.train(data, verdicts=sheet.assign(verdict=y[sheet["row"]])).report
    assert report["prior"]["low"] <= y.mean() <= report["prior"]["high"]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on the PATH")
def test_the_page_takes_verdicts_and_keeps_them(first):
    from playwright.sync_api import sync_playwright

    path = pu.review(first[0], "sheet.html", count=12).absolute()
    assert "probability" not in path.read_text()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_viewport_size({"width": 340, "height": 640})
        page.goto(path.as_uri())
        assert HOSTILE in page.inner_text("#row") and page.title() == "Review"
        assert page.evaluate("document.documentElement.scrollWidth") <= 340
        assert page.locator("#undo").bounding_box()["y"] < 640
        skipped = page.inner_text("#row h1")
        for key in "syyu":
            page.keyboard.press(key)
        page.reload()
        assert page.inner_text("#status") == "2 of 12 done"
        page.click("#undo")
        while page.is_visible("#row"):
            page.keyboard.press("y" if TRUTH[page.inner_text("#row h1")] else "N")
        page.click("#again")
        assert page.inner_text("#row h1") == skipped
        page.click("#yes" if TRUTH[skipped] else "#no")
        with page.expect_download() as download:
            page.click("#finish")
        download.value.save_as(download.value.suggested_filename)
    data, verdicts = gather("sheet-filled.csv", read())
    found = by_id(data, verdicts)
    assert len(verdicts.rounds[0].rows) == 12 and found == {n: 2 * TRUTH[n] - 1 for n in found}
    with pytest.raises(pu.PUError, match="press Download"):
        gather("sheet.html", read())
