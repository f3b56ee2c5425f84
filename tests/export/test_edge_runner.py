"""export/edge_runner.py against `Classifier.write_scores`, in a process without TensorFlow."""

import csv
import importlib.util
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from pu_keras.data.inputs.image import files as images
from pu_keras.data.tables import cells
from pu_keras.export import description

pytestmark = pytest.mark.slow

RUNNER = Path(__file__).parents[2] / "export" / "edge_runner.py"
BLOCKED = """
import runpy, sys
sys.modules.update(tensorflow=None, keras=None, pu_keras=None)
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""
HEADER = "id,Age,capital-gain,class,Home town,member,joined\n"
ROW = "p,31.5,99999,a,Zürich,yes,2020-02-29\n"


def edge(*arguments):
    python = os.environ.get("PU_KERAS_EDGE_PYTHON")
    command = [python] if python else [sys.executable, "-c", BLOCKED]
    return subprocess.run([*command, RUNNER, *arguments], capture_output=True, text=True)


def read(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def compare(classifier, model, source, folder, *arguments, **options):
    """Checks that both write the same file, and returns its rows."""
    process = edge(model, source, "--out", folder / "edge.csv", *arguments)
    assert process.returncode == 0, process.stderr
    classifier.write_scores(source, folder / "full.csv", **options)
    found, expected = read(folder / "edge.csv"), read(folder / "full.csv")
    assert found[0] == expected[0]
    for ours, theirs in zip(found[1:], expected[1:], strict=True):
        assert (ours[:-2], ours[-1]) == (theirs[:-2], theirs[-1])
        assert float(ours[-2] or -1) == pytest.approx(float(theirs[-2] or -1), abs=1e-4)
    return found


@pytest.fixture(scope="module")
def table_model(table_classifier, tmp_path_factory):
    return table_classifier.export(tmp_path_factory.mktemp("edge") / "table.tflite").path


@pytest.fixture(scope="module")
def image_model(image_classifier, tmp_path_factory):
    return image_classifier.export(tmp_path_factory.mktemp("edge") / "image.tflite").path


def test_a_csv_file(table_classifier, table_model, table_file, tmp_path):
    found = compare(
        table_classifier, table_model, table_file, tmp_path, "--keep", "id", keep=["id"]
    )
    assert len(found) == 401
    assert found[1][0] == "'=person0"


def test_a_csv_file_from_a_spreadsheet(table_classifier, table_model, tmp_path):
    path = tmp_path / "new.csv"
    path.write_text(
        "Members in March\n\n"
        "JOINED;home_town;Member;Class;Capital Gain;age;id\n"
        '2020-02-29 13:30;ZU\u0308RICH ;TRUE;007;99999;31,5;"a;=1+1"\n'
        ";;;;;;\n"
        "N/A;Atlantis;?;NULL;-;1,250;-3\n\n;;;;;;\n",
        encoding="utf-8-sig",
        newline="\r\n",
    )
    found = compare(table_classifier, table_model, path, tmp_path, "--keep", "ID", keep=["ID"])
    assert [row[0] for row in found] == ["id", "a;'=1+1", "", "-3"]


def test_a_last_row_is_data_whatever_its_words(table_classifier, table_model, tmp_path):
    (path := tmp_path / "new.csv").write_text(HEADER + ROW * 3 + "Total" + ROW[1:], "utf-8")
    assert len(compare(table_classifier, table_model, path, tmp_path)) == 5


def test_values_that_mark_no_data_are_missing(table_classifier, table_model, tmp_path):
    ages = ["", "-9999", "-3.4028235e38", "-1.7976931348623157e+308", "-1", "unknown", "-50"]
    rows = [ROW.replace("31.5", age) for age in ages]
    rows += [ROW.replace("Zürich", town) for town in ("", "None", "Unknown")]
    (path := tmp_path / "new.csv").write_text(HEADER + "".join(rows), "utf-8")
    scores = [float(row[0]) for row in compare(table_classifier, table_model, path, tmp_path)[1:]]
    assert scores[:6] + scores[7:] == pytest.approx([scores[0]] * 6 + [scores[7]] * 3, abs=1e-6)
    assert abs(scores[6] - scores[0]) > 0.001


def test_a_csv_file_without_a_header(table_classifier, table_model, tmp_path):
    (path := tmp_path / "new.csv").write_text(ROW, encoding="utf-8")
    compare(table_classifier, table_model, path, tmp_path, "--no-header", header=False)


def test_the_decimal_option_settles_an_ambiguous_number(table_classifier, table_model, tmp_path):
    path = tmp_path / "new.csv"
    path.write_text((HEADER + ROW).replace(",", ";").replace("31.5", "31,500"), encoding="utf-8")
    assert "--decimal" in edge(table_model, path, "--out", tmp_path / "edge.csv").stderr
    compare(table_classifier, table_model, path, tmp_path, "--decimal", ",", decimal=",")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER.replace("Age", "Years") + ROW, "lacks the columns ['Age']"),
        (HEADER.replace("id", "Age") + ROW, "one column named 'Age'"),
        (
            HEADER + ROW.replace("2020-02-29", "01/02/2020"),
            "line 2: '01/02/2020' in column 'joined'",
        ),
        (HEADER + ROW.replace("99999", '"99,999"'), "separates thousands"),
        (HEADER + ROW + "p,1\n", "line 3 has 2 cells"),
        (HEADER + ROW * 3 + "All,94.5,299997,,,,\n", "holds the sums"),
        (HEADER + ",-,-,,,,\n" + ROW, "row of units"),
        (HEADER + ROW.replace("Z", '"Z') + ROW + ROW.replace("ch", 'ch"'), "stray quotes"),
        (HEADER, "nothing to score"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(table_model, tmp_path, text, message):
    (path := tmp_path / "new.csv").write_text(text, encoding="utf-8")
    process = edge(table_model, path, "--out", tmp_path / "scores.csv")
    assert process.returncode == 2
    assert message in process.stderr
    assert list(tmp_path.iterdir()) == [path]


def test_a_category_that_looks_like_a_known_one_is_named_once(table_model, tmp_path):
    (path := tmp_path / "new.csv").write_text(HEADER + ROW.replace("ich", "ich.") * 2, "utf-8")
    process = edge(table_model, path, "--out", tmp_path / "scores.csv")
    assert (process.returncode, process.stderr.count("rich.' looks like")) == (0, 1)


def test_a_folder_of_photos(image_classifier, image_model, pictures, tmp_path):
    folder = tmp_path / "photos"
    (folder / "more").mkdir(parents=True)
    first, second, third = map(Image.fromarray, pictures(3, (60, 90, 3)))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    first.save(folder / "=turned.JPG", exif=exif)
    second.convert("L").save(folder / "more" / "grey.jpg")
    third.putalpha(100)
    third.save(folder / "clear.png")
    (folder / "broken.jpg").write_bytes(b"")
    (folder / "notes.txt").write_text("not an image")
    found = compare(image_classifier, image_model, folder, tmp_path)
    assert [row[0] for row in found[1:]] == [
        "'=turned.JPG",
        "broken.jpg",
        "clear.png",
        "more/grey.jpg",
    ]
    compare(image_classifier, image_model, folder / "=turned.JPG", tmp_path / "single")


def test_npy_files(
    image_classifier, image_model, image_rows, array_classifier, array_rows, tmp_path
):
    array_model = array_classifier.export(tmp_path / "array.tflite").path
    np.save(tmp_path / "images.npy", image_rows)
    np.save(tmp_path / "rows.npy", array_rows.astype(np.float64))
    compare(image_classifier, image_model, tmp_path / "images.npy", tmp_path / "images")
    compare(array_classifier, array_model, tmp_path / "rows.npy", tmp_path / "rows")
    np.save(tmp_path / "scaled.npy", image_rows / 255)
    process = edge(image_model, tmp_path / "scaled.npy", "--out", tmp_path / "scores.csv")
    assert "must hold uint8 rows of shape [12, 16, 3]" in process.stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format_version": 4}, "newer pu-keras"), ({"sha256": "0"}, "belongs to another export")],
)
def test_a_sidecar_that_does_not_fit_is_refused(table_model, table_file, tmp_path, change, message):
    model = shutil.copy(table_model, tmp_path / "m.tflite")
    sidecar = json.loads(Path(f"{table_model}.json").read_text())
    (tmp_path / "m.tflite.json").write_text(json.dumps(sidecar | change))
    assert message in edge(model, table_file, "--out", tmp_path / "scores.csv").stderr


def test_scores_are_overwritten_only_on_request(table_model, table_file, tmp_path):
    (out := tmp_path / "scores.csv").write_text("old")
    assert "already exists" in edge(table_model, table_file, "--out", out).stderr
    assert out.read_text() == "old"
    assert edge(table_model, table_file, "--out", out, "--overwrite").returncode == 0
    assert len(read(out)) == 401


def test_its_copies_of_the_readers_constants_are_current():
    found = importlib.util.spec_from_file_location("edge_runner", RUNNER)
    found.loader.exec_module(runner := importlib.util.module_from_spec(found))
    for name in ("BLANKS", "MISSING", "NO_VALUE"):
        assert getattr(runner, name) == getattr(cells, name)
    assert set(runner.BOOLEANS) == {*cells.TRUE, *cells.FALSE}
    assert runner.SUFFIXES == images.SUFFIXES
    assert runner.FORMAT_VERSION == description.FORMAT_VERSION
