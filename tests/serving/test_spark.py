"""`score_spark` on real local Spark with two workers, against `predict`."""

import shutil
from pathlib import Path

import handmade
import numpy as np
import polars as pl
import pytest
import toys
from PIL import Image

import pu_keras as pu

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("spark")]
ZONE = "spark.sql.session.timeZone"
STORED = Path(__file__).parents[1] / "fixtures" / "format-1"


def test_a_table_is_scored_as_by_predict_and_each_row_only_once(spark, tmp_path, capsys):
    table = pl.from_pandas(toys.customers(600, seed=3)[0]).with_row_index("row")
    table = table.with_columns(pl.col("row").cast(pl.Int64), pl.col("joined").cast(pl.Date))
    table = table.rename({"amount": "A.mount"}).with_columns(tags=pl.lit(["a", "b"]))
    frame = spark.createDataFrame(table.to_arrow()).repartition(6)
    model = shutil.copytree(STORED / "table", tmp_path / "model")
    classifier = pu.Classifier.load(model)

    scored = pu.serving.score_spark(classifier, frame)
    shutil.rmtree(model)  # the workers need no disk in common with the driver
    assert scored.columns == [*frame.columns, "probability", "prediction"]
    found = pl.DataFrame(scored.toArrow()).sort("row")
    assert found["tags"].to_list() == table["tags"].to_list()
    np.testing.assert_allclose(found["probability"], classifier.predict_proba(table), atol=1e-5)
    np.testing.assert_array_equal(found["prediction"], classifier.predict(table))

    flagged = scored.where("prediction = 1")
    assert flagged.count() == found["prediction"].sum()
    flagged.explain()
    assert capsys.readouterr().out.count("ArrowEvalPython") == 1


@pytest.mark.filterwarnings("ignore:The model doesn't record whether the times")
@pytest.mark.parametrize("zone", ["+05:30", "GMT+8", "PST", "Z"])
def test_times_are_read_in_any_zone_of_the_session(spark, zone):
    table = pl.from_pandas(toys.customers(20, seed=3)[0])
    table = table.with_columns(pl.col("joined").cast(pl.Datetime("us", "UTC")))
    classifier, before = (
        pu.Classifier.load(STORED.with_name("format-3") / "table"),
        spark.conf.get(ZONE),
    )
    spark.conf.set(ZONE, zone)
    try:
        frame = spark.createDataFrame(table.to_arrow()).coalesce(1)
        found = pu.serving.score_spark(classifier, frame, check=False).toArrow()["probability"]
    finally:
        spark.conf.set(ZONE, before)
    np.testing.assert_allclose(found, classifier.predict_proba(table), atol=1e-5)


@pytest.mark.parametrize("offset", ["", "+02:00"])
def test_a_files_times_have_the_features_of_predict_in_any_zone(spark, by_hand, tmp_path, offset):
    times = [f"2024-03-{1 + i % 28:02}T{i % 24:02}:30:00{offset}" for i in range(60)]
    file = tmp_path / "times.csv"
    pl.DataFrame({"seen": times, "known": [i % 3 == 0 for i in range(60)]}).write_csv(file)
    data = pu.PUData.from_table(file, label="known")
    classifier = by_hand(pu.networks.mlp(data.input_shape, (8,)), data)
    before = spark.conf.get(ZONE)
    spark.conf.set(ZONE, "Asia/Tokyo")
    try:
        frame = spark.read.csv(str(file), header=True, inferSchema=True)
        assert dict(frame.dtypes)["seen"] == "timestamp"
        found = pu.serving.score_spark(classifier, frame, check=False).toArrow()["probability"]
        old = spark.createDataFrame(toys.customers(5, seed=3)[0])
        with pytest.warns(UserWarning, match="'joined' had offsets.*Asia/Tokyo"):
            old = old.withColumn("joined", old["joined"].cast("timestamp"))
            pu.serving.score_spark(STORED / "table", old, check=False)
    finally:
        spark.conf.set(ZONE, before)
    expected = classifier.predict_proba(file)
    assert np.ptp(expected) > 1e-3
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_the_executors_get_no_row_of_the_training_data(spark, tmp_path, monkeypatch):
    table = toys.customers(400)[0]
    table.to_csv(file := tmp_path / "secret-customers.csv", index=False)
    data = pu.PUData.from_table(file, label="fraud", id="id")
    trained = pu.train(data, out=tmp_path / "model", time_budget=0.01, verbose=False)
    sent, broadcast = [], spark.sparkContext.broadcast
    monkeypatch.setattr(spark.sparkContext, "broadcast", lambda v: sent.append(v) or broadcast(v))
    frame = spark.createDataFrame(toys.customers(20, seed=3)[0]).coalesce(1)
    for classifier in (trained, tmp_path / "model"):
        assert len(pu.serving.score_spark(classifier, frame, check=False).collect()) == 20

    assert len(sent) == 2 and (tmp_path / "model" / "sample.npy").exists()
    scoring = {"classifier.json", "held_out.npz", "profile.json", "scorer.keras", "scorer.npz"}
    for files in sent:
        assert set(files) == scoring
        assert not any(text in b"".join(files.values()) for text in (b"C0-00", b"secret"))


def test_a_frame_that_differs_from_the_training_data_is_warned_of(spark):
    table = pl.from_pandas(toys.customers(200, seed=3)[0]).with_columns(pl.col("amount") * 100)
    with pytest.warns(UserWarning, match="In `frame`, 'amount'"):
        pu.serving.score_spark(
            STORED.with_name("format-2") / "table", spark.createDataFrame(table.to_arrow())
        )


def test_image_files_are_scored_from_a_binary_column(spark, tmp_path):
    for i, image in enumerate(np.load(STORED / "images.npy")):
        Image.fromarray(image[..., 0]).save(tmp_path / f"{i}.png")
    files = spark.read.format("binaryFile").load(str(tmp_path))
    scored = pu.serving.score_spark(STORED / "images", files.withColumnRenamed("content", "input"))
    found = [row.probability for row in sorted(scored.collect(), key=lambda row: row.path)]
    expected = pl.read_csv(STORED / "images-scores.csv")["probability"]
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_text_is_scored_from_a_column_of_strings(spark):
    frame = spark.createDataFrame([("nothing",), ("a prize",), (None,)], "input string")
    scored = pu.serving.score_spark(handmade.prize_counter(), frame).collect()
    expected = [0.5, 1 / (1 + np.exp(-1)), 0.5]
    assert [row.probability for row in scored] == pytest.approx(expected, abs=1e-5)


def test_mistakes_are_named_on_the_driver(spark):
    classifier = pu.Classifier.load(STORED / "table")
    frame = spark.createDataFrame(pl.read_csv(STORED / "table.csv").to_arrow())
    for bad, options, message in [
        (frame.drop("amount"), {}, "`frame` lacks the column 'amount'"),
        (frame.withColumn("Prediction", frame.amount), {}, "'Prediction' already"),
        (frame, {"sheet": "A"}, "'decimal', 'date_order'"),
        (frame, {"decimal": ";"}, "decimal"),
        (pl.DataFrame(), {}, "must be a Spark DataFrame"),
    ]:
        with pytest.raises(pu.PUError, match=message):
            pu.serving.score_spark(classifier, bad, **options)
