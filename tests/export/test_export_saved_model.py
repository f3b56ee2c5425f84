import datetime
import io
import json
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from PIL import ExifTags, Image

from pu_keras import PUError
from pu_keras.data.inputs.image import graph as images
from pu_keras.data.inputs.image.files import iter_images
from pu_keras.data.inputs.spec import Column
from pu_keras.data.inputs.table import graph as columns
from pu_keras.data.inputs.table import serving
from pu_keras.data.inputs.table.spec import TableSpec
from pu_keras.data.tables.cells import normal_form
from pu_keras.export import saved_model

pytestmark = pytest.mark.slow

PERSON = {
    "Age": 31.5,
    "capital_gain": 99999.0,
    "class_": "A",
    "Home_town": "Zürich",
    "member": 1.0,
    "joined": "2020-02-29",
}


@pytest.fixture(scope="module")
def table_export(table_classifier, tmp_path_factory):
    path = table_classifier.export(tmp_path_factory.mktemp("table")).path
    return path, tf.saved_model.load(path)


@pytest.fixture(scope="module")
def image_export(image_classifier, tmp_path_factory):
    path = image_classifier.export(tmp_path_factory.mktemp("image")).path
    return path, tf.saved_model.load(path)


def serve(export, signature="serving_default", **inputs):
    tensors = {name: tf.constant(values) for name, values in inputs.items()}
    return export[1].signatures[signature](**tensors)


def test_columns_come_by_name_as_a_client_spells_them(table_export, table_classifier, tmp_path):
    path = tmp_path / "new.csv"
    path.write_text(
        "Age,capital-gain,class,Home town,member,joined\n"
        "31.5,99999,a,Zürich,yes,2020-02-29\n"
        ",99998,7,Atlantis,,2021-03-04 22:30\n"
        "60,,,,no,\n",
        encoding="utf-8",
    )
    found = serve(
        table_export,
        Age=[31.5, np.nan, 60],
        capital_gain=[99999, 99998, np.nan],
        class_=[" A", "007.0", "N/A"],
        Home_town=["ZU\u0308RICH\xa0", "Atlantis", ""],
        member=[1, np.nan, 0],
        joined=["2020-02-29", "2021-03-05T00:00:00+01:30", ""],
    )
    np.testing.assert_allclose(
        found["probability"], table_classifier.predict_proba(path), atol=1e-4
    )
    np.testing.assert_array_equal(found["prediction"], table_classifier.predict(path))
    described = json.loads((table_export[0] / "assets.extra" / "input.json").read_text())
    assert described["tensors"]["capital-gain"] == "capital_gain"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"joined": "01/02/2020"}, "joined must be a date.*01/02/2020"),
        ({"joined": "2021-02-29"}, "joined must be a date.*2021-02-29"),
        ({"Age": np.inf}, "must be finite"),
    ],
)
def test_a_bad_cell_fails_the_request(table_export, change, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        serve(table_export, **{name: [value] for name, value in (PERSON | change).items()})


def test_values_that_mark_no_data_are_missing(table_export):
    cells = {"Age": [np.nan, -9999, -3.4028235e38, -1], "Home_town": ["", "None", "unknown", "NA"]}
    found = serve(table_export, **{name: [value] * 4 for name, value in PERSON.items()} | cells)
    np.testing.assert_allclose(found["probability"], found["probability"][0], atol=1e-6)


def test_dates_follow_the_calendar():
    days = [datetime.date(1895, 1, 1) + datetime.timedelta(i) for i in range(0, 80_000, 13)]
    text = tf.constant([day.isoformat() for day in days])
    expected = [(day - datetime.date(1970, 1, 1)).days for day in days]
    np.testing.assert_array_equal(columns.to_rows([Column("d", "date")], [text])[:, 0], expected)


def test_categories_take_the_readers_normal_form():
    cells = ["ÉTÉ", "e\u0301te\u0301", "ΟΔΟΣ", "İz", "-007.00", "0", "00", "1.50", "\tNaN ", "None"]
    vocabulary = tuple(sorted(set(map(normal_form, cells))))
    codes = columns.to_rows([Column("c", "category", vocabulary)], [tf.constant([*cells, "new"])])
    expected = [vocabulary.index(normal_form(cell)) + 1 for cell in cells]
    np.testing.assert_array_equal(codes[:, 0], [*expected, 0])


def test_legal_names_are_kept_and_the_others_stay_distinct():
    names = ["a b", "a_b", "Age", "age", "2020", "größe", "年齢", "性別", "self", "in"]
    spec = TableSpec(tuple(Column(name, "number") for name in names))
    assert serving.tensor_names(spec) == [
        *("a_b_1", "a_b", "Age", "age_4", "column_2020", "gro_e"),
        *("column___", "column____8", "self_", "in_"),
    ]


def encoded(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


@pytest.mark.parametrize("channels", [1, 3])
def test_image_files_become_the_pixels_that_the_reader_gives(pictures, tmp_path, channels):
    photo = Image.fromarray(pictures(1, (45, 70, 3))[0])
    clear = photo.copy()
    clear.putalpha(Image.linear_gradient("L").resize(photo.size))
    files = [encoded(photo, kind) for kind in ("JPEG", "PNG", "BMP", "WEBP", "GIF")]
    files += [encoded(image, "PNG") for image in (clear, clear.convert("LA"), photo.convert("P"))]
    files += [encoded(photo.convert("L"), "JPEG"), encoded(photo.resize((5, 7)), "PNG")]
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif.endian = "<>"[orientation % 2]
        exif[ExifTags.Base.Orientation] = orientation
        files.append(encoded(photo, "JPEG", exif=exif))
    paths = [tmp_path / f"{i}.png" for i in range(len(files))]
    for path, content in zip(paths, files, strict=True):
        path.write_bytes(content)

    shape = (12, 16, channels)
    expected = next(iter_images(paths, shape)).rows[np.arange(len(paths))]
    found = tf.function(images.to_pixels, autograph=False)(tf.constant(files), shape)
    difference = np.abs(found.numpy().astype(int) - expected).max(axis=(1, 2, 3))
    assert difference.max() <= 1, difference


def test_both_image_signatures_agree(
    image_export, image_classifier, image_rows, pictures, tmp_path
):
    found = serve(image_export, input=image_rows)["probability"]
    np.testing.assert_allclose(found, image_classifier.predict_proba(image_rows), atol=1e-4)
    path = tmp_path / "photo.jpg"
    Image.fromarray(pictures(1, (90, 100, 3))[0]).save(path)
    found = serve(image_export, "serving_bytes", image_bytes=[path.read_bytes()])["probability"]
    np.testing.assert_allclose(found, image_classifier.predict_proba(path), atol=5e-3)
    with pytest.raises(tf.errors.InvalidArgumentError):
        serve(image_export, "serving_bytes", image_bytes=[b"not an image"])


def prediction_log():
    """The fields of Serving's `PredictionLog` that a warm-up request uses."""
    file = descriptor_pb2.FileDescriptorProto(name="log.proto", syntax="proto3")
    for name, fields in {
        "Spec": [("signature_name", 3, "TYPE_STRING")],
        "Input": [("key", 1, "TYPE_STRING"), ("value", 2, "TYPE_BYTES")],
        "Request": [("model_spec", 1, "Spec"), ("inputs", 2, "Input")],
        "Predict": [("request", 1, "Request")],
        "Log": [("predict_log", 6, "Predict")],
    }.items():
        message = file.message_type.add(name=name)
        for field, number, kind in fields:
            typed = {"type": kind} if kind.startswith("TYPE") else {"type_name": kind}
            label = "LABEL_REPEATED" if field == "inputs" else "LABEL_OPTIONAL"
            message.field.add(name=field, number=number, label=label, **typed)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Log"))


def test_warm_up_requests_run_on_every_signature(table_export, image_export):
    log = prediction_log()
    for path, model in (table_export, image_export):
        warmed = set()
        records = tf.data.TFRecordDataset(path / "assets.extra" / "tf_serving_warmup_requests")
        for record in records.as_numpy_iterator():
            request = log.FromString(record).predict_log.request
            name = request.model_spec.signature_name
            specs = model.signatures[name].structured_input_signature[1]
            inputs = {
                i.key: tf.io.parse_tensor(i.value, specs[i.key].dtype) for i in request.inputs
            }
            assert np.isfinite(model.signatures[name](**inputs)["probability"]).all()
            warmed.add(name)
        assert warmed == set(model.signatures)


def test_no_training_row_is_in_the_folder(table_export, table_rows, image_export, image_rows):
    def content(folder):
        return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())

    rows, found = table_rows[1], content(table_export[0])
    assert not any(row.tobytes() in found for row in rows)
    assert rows[:8, 0].tobytes() not in found
    assert b"hamlet" not in found.lower()
    found = content(image_export[0])
    assert not any(image[0].tobytes() in found for image in image_rows)


def test_tensorflow_alone_loads_it_and_serves_the_example_request(table_export):
    example = table_export[0] / "assets.extra" / "request.json"
    rows = json.loads(example.read_text("utf-8"), parse_constant=pytest.fail)["instances"]
    script = """
import json, sys
sys.modules.update(keras=None, pu_keras=None)
import tensorflow as tf
request = json.load(open(sys.argv[2], encoding="utf-8"))
model, rows = tf.saved_model.load(sys.argv[1]), request["instances"]
inputs = {name: tf.constant([row[name] for row in rows]) for name in rows[0]}
outputs = model.signatures[request["signature_name"]](**inputs)
print(json.dumps(outputs["probability"].numpy().tolist()))
"""
    command = [sys.executable, "-c", script, table_export[0], example]
    found = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert [set(row) for row in rows] == [set(PERSON)] * 2
    expected = serve(table_export, **{name: [row[name] for row in rows] for name in PERSON})
    np.testing.assert_allclose(found, expected["probability"], atol=1e-5)


def test_versions_count_up_and_are_replaced_only_on_request(array_classifier, array_rows, tmp_path):
    for name in ("2", "0010", "notes"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "saved_model.pb").write_text("old")
    assert saved_model.version_folder(tmp_path, None) == tmp_path / "11"
    assert saved_model.version_folder(tmp_path / "new", None) == tmp_path / "new" / "1"
    with pytest.raises(PUError, match="0010 already exists"):
        array_classifier.export(tmp_path, version=10)
    with pytest.raises(PUError, match="is itself a SavedModel"):
        array_classifier.export(tmp_path / "2")

    result = array_classifier.export(tmp_path, version=2, overwrite=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["0010", "2", "notes"]
    export = result.path, tf.saved_model.load(tmp_path / "2")
    found = serve(export, input=array_rows)["probability"]
    np.testing.assert_allclose(found, array_classifier.predict_proba(array_rows), atol=1e-4)
    with pytest.raises(tf.errors.InvalidArgumentError, match="must be finite"):
        serve(export, input=array_rows * np.nan)


def test_overwrite_spares_a_folder_that_is_not_a_saved_model(array_classifier, tmp_path):
    (tmp_path / "2024").mkdir()
    (tmp_path / "2024" / "accounts.txt").write_text("keep")
    with pytest.raises(PUError, match="not a SavedModel"):
        array_classifier.export(tmp_path, version=2024, overwrite=True)
