"""Searches of release 0.3.0 open whole. tests/fixtures/write_searches_3.py wrote them."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from claims import command

import pu_keras as pu
from pu_keras.classifier import manifest
from pu_keras.search.sentences import sentences

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format-3"


def unpack(name):
    with tarfile.open(FIXTURES / f"search_of_{name}.tar.xz") as packed:
        packed.extractall()
    return json.loads(Path("stored.json").read_text())


def events(path):
    columns = ["time", "row", "id", "event", "reviewer", "chosen"]
    return (
        pd.read_csv(path)
        .query("event not in ['offered', 'merged']")[columns]
        .fillna("")
        .to_dict("records")
    )


@pytest.mark.parametrize("name", ["months", "papers", "arrays"])
def test_every_verdict_and_count_is_there_without_the_files(name):
    then, search = unpack(name)["status"], pu.Search("model")
    search.write_ledger("now.csv")
    assert events("now.csv") == events("ledger.csv") != []
    now = search.status()
    for key in ("reviewed", "open", "skipped", "pending", "second_opinions", "basis"):
        assert now[key] == then[key]
    first_said_yes = sum(row[2] == "yes" for row in search.conflicts().rows())
    assert now["found"] + first_said_yes == then["found"]
    assert (
        then["may_stop"]
        or now["hidden"]["low"] <= then["hidden"]["estimate"] <= now["hidden"]["high"]
    )
    with pytest.raises(pu.PUError, match=r"--data INPUT.*No verdict is lost"):
        search.next()


@pytest.mark.slow
@pytest.mark.usefixtures("quick")
def test_a_search_takes_its_moved_files_and_the_sheet_that_was_still_out():
    stored = unpack("months")
    truth, before = stored["truth"], stored["status"]["reviewed"]
    command("update model --data april.csv --data march.csv --no-train")
    amounts = pd.concat(map(pd.read_csv, ("march.csv", "april.csv"))).groupby("id")["amount"].last()
    for name in ("march.csv", "april.csv"):
        Path(name).unlink()
    search = pu.Search(Path("model").rename("moved"), reviewer="Ann", second_share=0)
    rows = search.next(999)
    assert rows["amount"].cast(float).to_list() == amounts[rows["id"]].tolist()

    sheet = pd.read_csv("out.csv")
    sheet.assign(verdict=sheet["id"].map(truth)).to_csv("out.csv", index=False)
    report, judged = (
        search.update(["out.csv", "first.csv"]).report,
        pd.DataFrame(events("ledger.csv")),
    )
    assert (
        search.status()["reviewed"]
        == before + (~sheet["id"].isin(judged.query("event in ['yes', 'no']")["id"])).sum()
    )
    assert report["training"]["seed"] == 3 and report["review"]["sampled"] >= 70
    assert len(search.history()) == 2 and not Path("moved/rows.parquet").exists()
    search.write_found("found.csv")
    assert all(truth[name] for name in pd.read_csv("found.csv")["id"])


def test_a_search_takes_its_rows_from_the_files_that_it_points_at(monkeypatch):
    unpack("months")
    files = pu.Classifier.load("model").provenance.files
    content = json.loads(Path("model/classifier.json").read_text())
    del content["checksum"], content["format_version"]
    content["origin"]["sources"] = {
        role: str(Path(Path(p).name).absolute()) for role, p in files.items()
    }
    with monkeypatch.context() as patch:
        patch.setattr(manifest, "FORMAT_VERSION", 3)
        manifest.write(Path("model"), content)
    assert len(pu.Search("model").next(5)) == 5


def test_a_file_that_has_changed_since_is_not_taken_for_the_rows():
    unpack("months")
    march = pd.read_csv("march.csv")
    march[::-1].assign(id=march["id"].to_numpy()).to_csv("march.csv", index=False)
    with pytest.raises(pu.PUError, match="doesn't hold the rows that this search was made of"):
        command("update model --data march.csv --data april.csv --no-train")
    assert pu.Search("model").store.lacks_rows


def test_an_added_file_that_was_overwritten_is_not_taken_either():
    found, april = unpack("months")["status"]["found"], pd.read_csv("april.csv")
    for other in (april[::-1].assign(id=april["id"].to_numpy()), pd.read_csv("march.csv")[::2]):
        other.to_csv("april.csv", index=False)
        with pytest.raises(pu.PUError, match=r"april\.csv doesn't hold the rows"):
            command("update model --data march.csv --data april.csv --no-train")
    command("status model --found found.csv")
    assert found - 2 <= pd.read_csv("found.csv")["id"].nunique() <= found


def test_a_search_that_had_been_allowed_to_stop_needs_an_audit_and_keeps_its_papers():
    stored = unpack("papers")
    status = pu.Search("model").status()
    assert stored["status"]["may_stop"] and not status["may_stop"]
    assert f"now needs an audit of {status['more_to_review']} rows" in " ".join(sentences(status))
    Path("kept").mkdir()
    records = Path(shutil.copy("library.ris", "kept")).read_text().split("\n\n")
    Path("library.ris").write_text("\n\n".join(record.strip() for record in records[::-1]) + "\n")
    with pytest.raises(pu.PUError, match="cells that were checked differ"):
        command("update model --data library.ris --data known.ris --no-train")
    command("update model --data kept/library.ris --data known.ris --no-train")
    search = pu.Search("model", reviewer="Ann")
    search.write_found("found.ris")
    volumes = [
        int(line[6:]) for line in Path("found.ris").read_text().splitlines() if line[:2] == "VL"
    ]
    assert sorted(volumes) == stored["volumes"]
    search.record(search.next(status["more_to_review"]).with_columns(verdict=pl.lit("no")))
    assert search.status()["may_stop"]


def test_a_search_of_arrays_takes_its_rows_from_its_data_or_from_a_file():
    unpack("arrays")
    shutil.copytree("model", "other")
    with pytest.raises(pu.PUError, match="doesn't hold the rows"):
        pu.Search("model", data=pu.PUData.from_arrays("p.npy", np.load("u.npy")[::-1]))
    pu.Search("model", data=pu.PUData.from_arrays("p.npy", "u.npy"))
    rows = pu.Search("model").next(20)
    command("review other --data u.npy --count 20 --out sheet.csv")
    for each in (rows, pl.read_csv("sheet.csv")):
        np.testing.assert_allclose(
            each["number 0"].cast(float), np.load("u.npy")[each["row"], 0], rtol=1e-6
        )


def test_loading_and_saving_anew_leaves_the_folder_as_it_was():
    reviewed = unpack("months")["status"]["reviewed"]
    before = {path: path.read_bytes() for path in Path("model").iterdir()}
    pu.Classifier.load("model").save("again")
    assert {path: path.read_bytes() for path in Path("model").iterdir()} == before
    command("update again --data march.csv --data april.csv --no-train")
    assert (
        pu.Search("again").status()["reviewed"] == reviewed and len(pu.Search("again").next(3)) == 3
    )
