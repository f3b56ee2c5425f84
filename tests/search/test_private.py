"""A private folder and its exports, searched byte by byte."""

import io
import zipfile
from pathlib import Path

import numpy as np
import pytest
from claims import TABLE, command, filled, read

import pu_keras as pu

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick")]


def people():
    """60 customers with 25 rows each. Each has an address and a pet word of their own."""
    customer = np.arange(len(TABLE)) // 25
    words = np.random.default_rng(0).choice([f"w{i}" for i in range(50)], (len(TABLE), 9))
    return TABLE.assign(
        customer=[f"K-{i}-secret" for i in customer],
        email=[f"user{i}@secret.example" for i in customer],
        note=[" ".join([*row, f"pet{i}"]) for i, row in zip(customer, words, strict=True)],
    )


def contents(*paths):
    """The bytes of all files at `paths`, and of all files inside those that are archives."""
    files = [file for path in map(Path, paths) for file in (path, *path.rglob("*"))]
    found = [file.read_bytes() for file in files if file.is_file()]
    for archive in (zipfile.ZipFile(io.BytesIO(each)) for each in found[:] if each[:2] == b"PK"):
        found += map(archive.read, archive.namelist())
    return b"".join(found).lower()


def test_a_private_folder_and_its_exports_name_nobody_and_no_path(sheet, tmp_path, capsys):
    people().drop(columns=["fraud", "note"]).to_csv("secret-people.csv", index=False)
    Path("secret-ids.txt").write_text("\n".join([*TABLE["id"][TABLE["fraud"] == 1], "C0-secret"]))
    sheet.assign(verdict=sheet["verdict"].where(sheet.index % 10 > 0)).to_csv("secret-sheet.csv")
    command(
        "train secret-people.csv --positive-ids secret-ids.txt --id id --group customer "
        "--verdicts secret-sheet.csv --private --out secret-model"
    )
    assert "C0-secret" in capsys.readouterr().err
    classifier = pu.Classifier.load("secret-model")
    classifier.export("model.tflite")
    classifier.export("served")
    found = contents("secret-model", "model.tflite", "model.tflite.json", "served")
    assert b"plan" in found and b"allow for any answer" in found
    for text in ("secret", "gold", "c0-0", str(tmp_path).lower()):
        assert text.encode() not in found

    with pytest.raises(pu.PUError, match="unlabeled rows, then the file of the positives' ids"):
        command("review secret-model --out s.csv")
    command("review secret-model --data secret-people.csv --data secret-ids.txt --out s.csv")
    assert not TABLE["fraud"][filled("s.csv")["row"]].any()


def test_a_private_model_knows_a_frequent_name_only_by_its_key():
    by_one = (TABLE["fraud"] == 1) & (TABLE.index % 3 > 0) | (TABLE.index % 40 == 0)
    table = TABLE.assign(handler=np.where(by_one, "Zoë Secret", "Anyone Else"))
    table.loc[:4, "handler"] = "Rare Person"
    trained = pu.train(read(table), out="model", private=True)
    trained.export("served", data=table)
    trained.export("edge/model.tflite", edge_runner=True)
    found = contents("model", "served", "edge/model.tflite", "edge/model.tflite.json")
    assert b"handler" in found
    assert not any(text in found for text in (b"secret", b"anyone", b"gold"))
    with pytest.raises(pu.PUError, match=r"'handler' only by their hashes.*Export a SavedModel"):
        trained.export("model.onnx")

    names = ["Zoë Secret", " ZOE\u0308 SECRET", "Anyone Else", "Rare Person", "Nobody"]
    loaded = pu.Classifier.load("model")
    scores = [loaded.predict_proba(table[::80].assign(handler=name)).mean() for name in names]
    assert scores[0] == scores[1] > scores[2] and scores[3] == scores[4] != scores[0]


def test_a_private_copy_holds_no_category_and_scores_alike(first, capsys):
    first[0].save("later", private=True)
    assert b"gold" in contents(first[1] / "model") and b"gold" not in contents("later")
    private = pu.Classifier.load("later")
    np.testing.assert_array_equal(private.predict_proba(TABLE), first[0].predict_proba(TABLE))
    with pytest.warns(UserWarning, match=r"such as 'tin'\. In training that was 0%\.$"):
        private.predict_proba(TABLE.replace("Gold", "tin"))


def test_a_private_export_is_checked_on_the_categories_in_data(first, monkeypatch):
    from pu_keras.data.inputs.table import graph

    first[0].save("later", private=True)
    monkeypatch.setattr(graph, "_decomposed", lambda character: character.replace("g", "x"))
    table = TABLE[TABLE["plan"] != "Gold"]
    pu.Classifier.load("later").export("served", data=table)
    with pytest.raises(pu.PUError, match="failed its check"):
        pu.Classifier.load("later").export("served", data=TABLE)


def test_a_word_of_one_group_is_no_ngram():
    from pu_keras.data.inputs.text.ngrams import NGrams

    table = people()[:200]
    for group, known in ((None, [True, True]), ("customer", [False, True])):
        spec = read(table, kinds={"note": "text"}, group=group).spec
        layer = NGrams.fitted(table["note"].to_numpy(object), authors=spec.authors)
        assert (layer.matrix(np.array(["pet3", "w3"], object)).getnnz(axis=1) > 0).tolist() == known


def test_a_value_that_all_of_two_groups_have_is_a_category():
    table = TABLE.assign(site=TABLE.index % 2, ward=np.array(["east", "west"])[TABLE.index % 2])
    vocabularies = {c.name: set(c.vocabulary) for c in read(table, group="site").spec.columns}
    assert vocabularies["plan"] == {"basic", "plus", "gold"} and not vocabularies["ward"]
