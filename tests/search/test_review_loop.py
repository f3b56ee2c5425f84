"""The loop as users go through it: train, draw a sheet, fill it, and train again."""

import json
import re
import shutil
from pathlib import Path

import corpus
import numpy as np
import openpyxl
import pandas as pd
import pytest
import toys
from claims import TABLE, TRUTH, claims, command, filled, gather, ranked, read
from PIL import Image

import pu_keras as pu
from pu_keras.search.web import server

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("review"), pytest.mark.usefixtures("quick")]


def test_a_review_finds_what_the_labels_missed(first, capsys):
    before, folder = first
    prior = np.mean(list(TRUTH.values()))
    assert before.report["basis"] == "assumption" and before.prior < prior - 0.05
    assert before.report["prior"]["high"] > prior and "would settle it" in before.report["verdict"]

    shutil.copytree(folder / "model", "model")
    command("review model --count 200 --top 20 --out sheet.xlsx")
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
    assert [len(each.rows) for each in both.rounds] == [200, 50] and both.warnings == ()
    assert both.turns[both.rounds[1].rows].min() > both.turns[both.rounds[0].rows].max()
    assert "sheets of all rounds" in gather("second-filled.csv", read())[1].warnings[0]


def test_a_named_method_is_calibrated_and_judged_by_the_review(sheet):
    classifier = pu.train(read(), method="nnpu", epochs=1, verdicts="filled.csv")
    report = classifier.report
    assert report["prior"]["low"] <= np.mean(list(TRUTH.values())) <= report["prior"]["high"]
    new, truth = claims(2000, seed=1)
    accuracy = np.mean(classifier.predict(new) == list(truth.values()))
    assert report["basis"] == "review"
    assert report["accuracy"]["low"] <= accuracy <= report["accuracy"]["high"]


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


def test_review_finds_its_data_or_says_what_it_needs(first, capsys):
    classifier, folder = pu.Classifier.load(shutil.copytree(first[1] / "model", "model")), first[1]
    expected = pu.review(classifier, "a.csv", count=30).read_text()
    with pytest.raises(pu.PUError, match="already exists"):
        pu.review(classifier, "a.csv", count=30)
    pu.review(classifier, "b.csv", count=30, data=folder / "claims.csv")
    assert (
        Path("b.csv").read_text() == expected and "are the rows of a.csv" in capsys.readouterr().err
    )
    alone = classifier.without_rows()
    with pytest.raises(pu.PUError, match="doesn't know its training files"):
        pu.review(alone, "c.csv")
    pu.review(alone, "c.csv", count=30, data=TABLE)
    assert len(gather(filled("c.csv"), read())[1].rounds) == 1
    with pytest.raises(pu.PUError, match="must be at most 1,3"):
        pu.review(classifier, "d.csv", count=1500)

    classifier.save("private", private=True)
    command(f"review private --data {folder / 'claims.csv'} --count 30 --out e.csv")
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
    sheet = pd.read_csv(pu.review(ranked(data), "s.csv", count=120, data=data))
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
    assert "data:image/png" in pu.review(ranked(data), "s.html", count=40, data=data).read_text()
    sheet = pd.read_csv(pu.review(ranked(data), "s.csv", count=40, data=data))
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


def test_the_readmes_months_go_on_under_one_file_name_and_after_a_move(monkeypatch):
    readme = (Path(__file__).parents[2] / "README.md").read_text("utf-8")
    lines = re.findall(r"^pu-keras (.* cases\b[^#\n]*)", readme, re.MULTILINE)
    (april, more), said = claims(200, seed=2), {}

    def judge(search, *_):
        rows = search.next(15)
        said.update({name: (TRUTH | more)[name] for name in rows["id"]})
        search.record(rows.with_columns(verdict=np.array([said[name] for name in rows["id"]])))

    monkeypatch.setattr(server, "serve", judge)
    TABLE[:500].to_csv("customers.csv", index=False)
    for line in lines:
        if "april.csv" in line:
            both = pd.concat([TABLE[:500].assign(age=TABLE["age"] + 1), april])
            both.sort_values("amount").to_csv("customers.csv", index=False)
        command(line.replace("april.csv", "customers.csv"))
    Path("customers.csv").unlink()
    shutil.move("cases", "colleague")
    for line in ("review colleague", "update colleague", "status colleague --found found.csv"):
        command(line)
    labeled = both["id"][both["fraud"] == 1]
    assert len(lines) == 5 and len(said) == 45
    assert sorted(pd.read_csv("found.csv")["id"]) == sorted([*labeled, *filter(said.get, said)])
