"""What the server makes of requests, for every kind of input, without the network between."""

import base64
import datetime
import io
import json
from pathlib import Path

import handmade
import keras
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import pu_keras as pu
from pu_keras.data.inputs.array.spec import ArraySpec
from pu_keras.data.inputs.named.spec import NamedSpec
from pu_keras.data.inputs.registry import kind_of, read_new
from pu_keras.data.inputs.spec import Column, Tensor
from pu_keras.data.inputs.table.spec import TableSpec
from pu_keras.serving import protocol
from pu_keras.serving.model import Version

STORED = Path(__file__).parents[1] / "fixtures" / "format-1"
SPEC = TableSpec(
    (
        Column("capital-gain", "number"),
        Column("member", "boolean"),
        Column("joined", "date", hints={"date_order": "dmy"}),
        Column("Home town", "category", ("zürich", "7", "", "true", "2.5")),
    )
)
SERVING = kind_of(SPEC).serving(SPEC)
ROW = {"capital-gain": 1.5, "member": True, "joined": "1970-01-03", "Home town": "ZÜRICH "}


def read(**request):
    return SERVING.read(protocol.parse(json.dumps(request).encode(), SERVING).values)


def ask(version, **request):
    return json.loads(version.predict(json.dumps(request).encode())[0])


def probabilities(version, instances, **more):
    return [row["probability"] for row in ask(version, instances=instances, **more)["predictions"]]


def test_cells_are_found_by_any_of_their_names_and_null_is_missing():
    rows = [
        ROW | {"id": {"any": ["thing"]}},
        {"capital_gain": "$1,200.50", "member": "no", "joined": "02/01/1970", "Home_town": 7.0},
        {"Capital Gain": None, "MEMBER": None, "joined": None, "hometown": None},
        ROW | {"capital-gain": float("nan"), "joined": "", "Home town": {"b64": "TGltYQ"}},
    ]
    nan = np.nan
    expected = [[1.5, 1, 2, 1], [1200.5, 0, 1, 2], [nan, nan, nan, 3], [nan, 1, nan, 0]]
    np.testing.assert_array_equal(read(instances=rows), expected)


TIMES = st.datetimes(datetime.datetime(1900, 1, 1), datetime.datetime(2100, 1, 1))
CELLS = {
    "capital-gain": st.floats(width=32, allow_infinity=False) | st.integers(-(10**12), 10**12),
    "member": st.booleans() | st.sampled_from([0, 1, 1.0, "Yes", ""]),
    "joined": st.builds("{}{}".format, TIMES.map(str), st.sampled_from(["", "Z", "-05:30"])),
    "Home town": st.sampled_from(["Zu\u0308rich", "007", 7, 2.5, True, "N/A"])
    | st.text(max_size=3),
}


@given(st.fixed_dictionaries({name: st.none() | cell for name, cell in CELLS.items()}))
def test_a_row_is_read_as_predict_reads_it(row):
    (chunk,) = read_new(SPEC, pl.DataFrame([row]))
    np.testing.assert_allclose(read(instances=[row]), chunk.raw, rtol=1e-7)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({}, 'either "instances" or "inputs"'),
        ({"instances": [ROW], "inputs": ROW}, "either"),
        ({"instances": []}, "must be a list with a value for each row"),
        ({"instances": [[1, 2, 3, 4]]}, "must name them"),
        ({"instances": [ROW, 3]}, "Row 2 .* must be an object"),
        ({"instances": [ROW, {"member": 1, "joined": ""}]}, "Row 2 lacks the columns 'capital-g"),
        ({"instances": [{}] * 10_001}, "at most 10,000 rows"),
        ({"instances": [ROW], "signature_name": "x"}, "one of .'serving_default'"),
        ({"instances": [ROW], "explain": "yes"}, "true or false"),
        ({"instances": [ROW | {"member": "maybe"}]}, "Row 1: column 'member'.*Send true or false"),
        ({"instances": [ROW | {"joined": "2024-02-30"}]}, "column 'joined'.*'2024-02-30'"),
        ({"instances": [ROW | {"capital-gain": 1e39}]}, "'capital-gain'.*not a finite number"),
        ({"instances": [ROW | {"capital-gain": "1,234"}]}, "ambiguous[^-]*Send a JSON number"),
        ({"instances": [ROW, ROW | {"Home town": ["a"]}]}, "Row 2: column 'Home town'.*a list"),
        ({"instances": [ROW | {"member": {"b64": "%"}}]}, "must be base64"),
        ({"inputs": ROW}, "'capital-gain' in \"inputs\" must be a list"),
        ({"inputs": {k: [v] * len(k) for k, v in ROW.items()}}, "one length"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(request_, message):
    with pytest.raises(pu.PUError, match=message):
        read(**request_)


@pytest.mark.parametrize("body", [b"", b"{", b"\xff", b"[" * 100_000, b"9" * 5000], ids=len)
def test_a_body_that_is_not_json_is_refused(body):
    with pytest.raises(pu.PUError, match="must be JSON"):
        protocol.parse(body, SERVING)


def test_reasons_are_those_of_explain():
    version, table = Version(STORED / "table", 1, None), pl.read_csv(STORED / "table.csv")
    found = ask(version, instances=table.to_dicts(), explain=True)["predictions"]
    reasons = ["reason_1", "reason_2", "reason_3"]
    assert list(found[0]) == ["probability", "prediction", *reasons]
    expected = version.classifier.explain(table).select(reasons)
    assert pl.DataFrame(found).select(reasons).equals(expected)


@pytest.fixture(scope="module")
def images():
    return Version(STORED / "images", 1, None)


def encoded(image, form="PNG"):
    file = io.BytesIO()
    image.save(file, form)
    return {"b64": base64.encodebytes(file.getvalue()).decode()}


def test_images_come_as_pixels_or_as_files(images, tmp_path):
    pixels = np.load(STORED / "images.npy")
    expected = pl.read_csv(STORED / "images-scores.csv")["probability"]
    files = [encoded(Image.fromarray(image[..., 0])) for image in pixels]
    for found in (
        probabilities(images, pixels.tolist()),
        probabilities(images, files, signature_name="serving_bytes"),
        probabilities(images, files),
        ask(images, inputs={"image_bytes": files})["outputs"]["probability"],
    ):
        np.testing.assert_allclose(found, expected, atol=1e-5)
    photo = Image.fromarray(pixels[0, ..., 0]).convert("RGB").resize((50, 30))
    photo.save(tmp_path / "photo.jpg")
    expected = images.classifier.predict_proba(tmp_path)
    np.testing.assert_allclose(probabilities(images, [encoded(photo, "JPEG")]), expected, atol=1e-6)


def test_bad_and_oversized_images_are_refused(images):
    small, large = encoded(Image.new("L", (4, 4))), encoded(Image.new("1", (3000, 3000)))
    for instances, message in [
        ([small, {"b64": "AAAA"}], "Row 2: the image can't be read"),
        ([small, "AAAA"], 'Row 2: .*{"b64"'),
        ([small] * 257, "at most 256 image files"),
        ([large] * 12, "at most 100,000,000 pixels"),
        (np.zeros((1, 5, 5, 1)).tolist(), r"shape \(12, 12, 1\)"),
        (np.full((1, 12, 12, 1), 256).tolist(), "fit uint8"),
        (np.full((1, 12, 12, 1), 0.5).tolist(), "whole numbers"),
    ]:
        with pytest.raises(pu.PUError, match=message):
            ask(images, instances=instances)
    with pytest.raises(pu.PUError, match=r"[Rr]eason"):
        ask(images, instances=[small], explain=True)


def served(spec, score, folder):
    handmade.classifier(spec, score).save(folder)
    return Version(folder, 1, None)


def test_an_array_comes_bare_or_by_its_name(tmp_path):
    version = served(ArraySpec((2,)), handmade.total(), tmp_path)
    expected = pytest.approx([0.5, 1 / (1 + np.exp(-3))], abs=1e-5)
    assert probabilities(version, [[1, -1], [1, 2.0]]) == expected
    assert probabilities(version, [{"input": [1, -1]}, {"input": [1, 2], "id": 7}]) == expected
    assert ask(version, inputs=[[1, -1], [1, 2]])["outputs"]["probability"] == expected
    for bad in ([1], [1, None], [1, "2"], [1, float("nan")], [1, 10**400], [1, [2]]):
        with pytest.raises(pu.PUError, match="Row 2: the input 'input' must"):
            ask(version, instances=[[1, 2], bad])


def test_named_inputs_keep_their_names_and_types(tmp_path):
    def score(inputs):
        shops = keras.layers.Embedding(3, 1, weights=[np.array([[0.0], [1.0], [2.0]])])
        return handmade.total()(inputs["size"]) + shops(inputs["shop"])

    spec = NamedSpec({"size": Tensor((2,), "float32"), "shop": Tensor((), "int64")})
    version = served(spec, score, tmp_path)
    found = probabilities(version, [{"size": [0.5, -2.5], "shop": 2}, {"shop": 1, "size": [1, 1]}])
    assert found == pytest.approx([0.5, 1 / (1 + np.exp(-3))], abs=1e-5)
    described = protocol.metadata("m", 1, version.serving)["metadata"]["signature_def"]
    assert described["signature_def"]["serving_default"]["inputs"]["shop"]["dtype"] == "DT_INT64"
    for row, message in [
        ({"size": [0, 0]}, "lacks the input 'shop'"),
        ({"size": [0, 0], "shop": 1.5}, "'shop' must hold whole numbers"),
        ({"size": [0, 0], "shop": 9}, r"network refuses.*index out of bounds"),
    ]:
        with pytest.raises(pu.PUError, match=message):
            ask(version, instances=[row])


def test_text_comes_as_strings(tmp_path):
    handmade.prize_counter().save(tmp_path)
    documents = ["no such word", {"b64": "cHJpemU="}, "a prize, é prize \ud800", None]
    found = probabilities(Version(tmp_path, 1, None), documents)
    assert found == pytest.approx(1 / (1 + np.exp(-np.array([0, 1, 2, 0]))), abs=1e-5)
