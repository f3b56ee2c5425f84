"""`--overwrite` loses nothing that a user made, and the commands in messages run as shown."""

import html
import json
import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
from claims import TABLE, claims, command, filled

import pu_keras as pu

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("review"), pytest.mark.usefixtures("quick")]


@pytest.fixture
def model(first):
    shutil.copytree(first[1] / "model", "model")
    return first[1] / "claims.csv"


def shown_command(capsys):
    return re.findall("`(pu-keras update .*)`", capsys.readouterr().err)[-1]


def test_no_command_replaces_a_filled_sheet_or_an_input(model, sheet):
    sheet.to_excel("filled.xlsx", index=False)
    sheet[["id", "verdict"]].to_csv("picked.csv", index=False, sep=";", encoding="utf-16")
    TABLE.to_csv("new.csv", index=False)
    Path("link.csv").symlink_to(model)
    refusals = dict.fromkeys(["filled.csv", "filled.xlsx", "picked.csv"], "holds verdicts")
    refusals |= dict.fromkeys([model, "link.csv", "new.csv"], "must not be the input")
    refusals |= {"model/hidden_positives.csv": "belongs to a model folder"}
    classifier = pu.Classifier.load("model")
    for out, message in refusals.items():
        before = Path(out).read_bytes()
        with pytest.raises(pu.PUError, match=message):
            pu.review(classifier, out, data="new.csv", overwrite=True)
        with pytest.raises(pu.PUError, match=message):
            classifier.write_scores("new.csv", out, overwrite=True)
        with pytest.raises(pu.PUError, match=message):
            classifier.export(out, format="tflite", data="new.csv", overwrite=True)
        assert Path(out).read_bytes() == before
    with pytest.raises(pu.PUError, match="must not be the input"):
        command(f"predict model new.csv --out {model} --overwrite")
    command("review model --count 15 --out sheet.csv --overwrite")  # nobody has filled it
    assert len(pd.read_csv("sheet.csv")) == 15


def test_the_shown_commands_keep_every_round_and_no_other_may_drop_one(first, capsys):
    TABLE.rename(columns={"fraud": "it's known"}).to_csv("all claims; $1.csv", index=False)
    train = """train 'all claims; $1.csv' --label "it's known" --id id --column age=ignore"""
    command(f"{train} --seed 3 --out 'my model'")
    for name in ("one.csv", "round two.csv"):
        command(f"review 'my model' --count 30 --out '{name}'")
        filled(name, name)
        command(shown_command(capsys))
    report = Path("my model/report.json").read_text()
    assert json.loads(report)["review"]["sampled"] == 60
    assert json.loads(report)["training"]["seed"] == 3 and "age" in json.loads(report)["left_out"]

    others = {
        "other": claims(1500, seed=5)[0].assign(id=TABLE["id"]),
        "new": claims(900, seed=6)[0],
    }
    others["relabeled"] = TABLE.assign(fraud=TABLE["plan"] == "Plus")
    for name, table in others.items():
        table.rename(columns={"fraud": "it's known"}).to_csv(f"{name}.csv", index=False)
    others = (f"""train {name}.csv --label "it's known" --id id""" for name in others)
    for dropping in (f"{train} --private", *others):
        with pytest.raises(pu.PUError, match="drop a review"):
            command(f"{dropping} --out 'my model' --overwrite")
    with pytest.raises(pu.PUError, match="drop a review"):
        first[0].save("my model", overwrite=True)
    assert Path("my model/report.json").read_text() == report
    pu.Classifier.load("my model").adjusted(threshold=0.3).save("my model", overwrite=True)
    command(f"{train} --out 'my model' --overwrite")
    assert json.loads(Path("my model/report.json").read_text())["review"]["sampled"] == 60


def test_every_command_in_a_report_runs_as_shown():
    TABLE.to_csv("it's; $1.csv", index=False)
    Path("sheet.csv").write_text("mine")
    command("""train "it's; $1.csv" --label fraud --id id --out '-my model'""")
    page = html.unescape(re.sub("</?span[^>]*>", "", Path("-my model/report.html").read_text()))
    review, update, live, predict = re.findall("<code>(pu-keras .*?)</code>", page)
    command(review)
    filled("sheet-2.csv", "sheet-2.csv")
    for line in (update, predict):
        command(line)
    assert shlex.split(live)[1:] == ["review", str(Path("-my model").absolute())]
    assert len(pd.read_csv("top.csv")) == 100 and Path("sheet.csv").read_text() == "mine"
    assert pu.Search("-my model").status()["reviewed"] == 200


def test_the_review_in_a_folder_of_the_last_release_is_kept(first):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/format-2/reviewed", "old")
    with pytest.raises(pu.PUError, match="drop a review"):
        first[0].save("old", overwrite=True)
    pu.Classifier.load("old").save("old", overwrite=True)


def test_new_rows_in_the_data_of_a_review_are_left_to_update(model, capsys):
    pd.concat([TABLE, claims(40, seed=2)[0]]).to_csv("grown.csv", index=False)
    command("review model --data grown.csv --count 15 --out s.csv")
    assert "give it to the command update" in capsys.readouterr().err
    assert pd.read_csv("s.csv")["id"].isin(TABLE["id"]).all()
