"""Reading documents."""

import corpus
import numpy as np
import pandas as pd
import polars as pl
import pytest
import tensorflow as tf
from PIL import Image

import pu_keras as pu
from pu_keras.data.inputs.registry import spec_from_json
from pu_keras.data.inputs.text.documents import MAX_CHARACTERS
from pu_keras.data.inputs.text.words import candidates


def rows(data):
    return data.raw(np.arange(len(data)))


@pytest.mark.parametrize("form", [list, tuple, pd.Series, pl.Series, lambda x: np.array(x, object)])
def test_strings_in_any_container(form, capsys):
    given = ["one", None, "one", "x" * (MAX_CHARACTERS + 1)]
    data = pu.PUData.from_labels(form(given), [1, 0, 0, 0])
    assert rows(data).tolist() == ["one", "", "one", "x" * MAX_CHARACTERS]
    assert "1 empty, 1 repeated, 1 cut at 50,000 characters" in capsys.readouterr().err


def test_data_sets_of_strings():
    positive, unlabeled = map(tf.data.Dataset.from_tensor_slices, (["é"], ["b", "c"]))
    assert rows(pu.PUData.from_datasets(positive, unlabeled)).tolist() == ["é", "b", "c"]


def test_what_is_no_text_is_refused():
    with pytest.raises(pu.PUError, match=r"only strings\. Received at 1: 7"):
        pu.PUData.from_labels(["a", 7], [1, 0])
    with pytest.raises(pu.PUError, match="all 2 documents are empty"):
        pu.PUData.from_labels(["", " "], [1, 0])


def test_folders_in_any_encoding_with_unreadable_files(tmp_path, capsys):
    contents = {
        "p/a.txt": "Köln".encode("utf-16"),
        "p/deep/b.MD": "Köln ist schön".encode("cp1252"),
        "u/c.txt": "Köln!".encode("utf-8-sig"),
        "u/empty.txt": b"",
        "u/binary.txt": b"PK\x03\x04\x00" + b"zip" * 30,
        "u/paper.pdf": b"%PDF",
    }
    for name, content in contents.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    data = pu.PUData.from_folders(tmp_path / "p", tmp_path / "u")
    assert rows(data).tolist() == ["Köln", "Köln ist schön", "Köln!", ""]
    assert data.inputs.kept["file"].tolist() == ["a.txt", "deep/b.MD", "c.txt", "empty.txt"]
    said = capsys.readouterr().err
    assert "Skipped binary.txt" in said
    assert "paper.pdf" in said


def test_photos_with_captions_are_still_photos(tmp_path):
    for shade, name in enumerate(("p", "u")):
        (tmp_path / name).mkdir()
        Image.new("L", (4, 4), shade).save(tmp_path / name / "a.png")
        (tmp_path / name / "a.txt").write_text("a caption")
        (tmp_path / name / "README.md").write_text("about")
    assert pu.PUData.from_folders(tmp_path / "p", tmp_path / "u").spec.kind == "image"


def test_a_text_column_is_used_only_if_asked_for_or_alone():
    frame, _ = corpus.table(100)

    def texts(table, **options):
        spec = pu.PUData.from_table(table, label="y", **options).spec
        assert spec_from_json(spec.to_json()) == spec
        assert bool(spec.texts) == any("ticket body" in note for note in spec.notes())
        return [column.name for column in spec.texts]

    assert texts(frame) == []
    assert texts(frame, text=True) == ["ticket body"]
    assert texts(frame, kinds={"ticket body": "text"}) == ["ticket body"]
    assert texts(frame[["ticket body", "y"]]) == ["ticket body"]


def test_a_row_is_shown_with_its_cells_and_its_text():
    frame, _ = corpus.table(100)
    data = pu.PUData.from_table(frame, label="y", text=True)
    (shown,) = data.spec.show(data.inputs, np.array([3]))
    assert shown.documents == {"ticket body": frame["ticket body"][3]}
    assert shown.cells["channel"] == frame["channel"][3]


def test_candidate_words_keep_their_marks_and_split_scripts_without_spaces():
    found = candidates(["Don't नमस्ते £5", "退款发票ok", ""], lambda words: np.zeros(len(words)))
    assert found == [["don't", "नमस्ते", "£", "5"], ["退款", "发票", "ok"], []]
