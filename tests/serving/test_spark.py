"""`score_spark` on real local Spark with two workers, against `predict`."""

import os
import shutil
import sys
from pathlib import Path

import handmade
import numpy as np
import polars as pl
import pytest
import toys
from PIL import Image

import pu_keras as pu

sql = pytest.importorskip("pyspark.sql")
pytestmark = [
    pytest.mark.skipif(not shutil.which("java"), reason="Spark needs Java"),
    pytest.mark.xdist_group("spark"),
]

STORED = Path(__file__).parents[1] / "fixtures" / "format-1"


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        settings = {
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",  # starts sooner
            "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
            "spark.sql.execution.arrow.maxRecordsPerBatch": "50",
        }
        session = sql.SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
        yield session
        session.stop()


def test_a_table_is_scored_as_by_predict_and_each_worker_loads_once(spark, tmp_path):
    table = pl.from_pandas(toys.customers(600, seed=3)[0]).with_row_index("row")
    table = table.with_columns(pl.col("row").cast(pl.Int64), pl.col("joined").cast(pl.Date))
    table = table.rename({"amount": "A.mount"}).with_columns(tags=pl.lit(["a", "b"]))
    frame = spark.createDataFrame(table.to_arrow()).repartition(6)
    model = shutil.copytree(STORED / "table", tmp_path / "model")
    classifier, loads = pu.Classifier.load(model), tmp_path / "loads"

    class Witness(dict):
        """Custom objects that note each process that loads a model with them."""

        def __bool__(self):
            with loads.open("a") as file:
                print(os.getpid(), file=file)
            return False

    scored = pu.serving.score_spark(classifier, frame, custom_objects=Witness())
    shutil.rmtree(model)  # the workers need no disk in common with the driver
    assert scored.columns == [*frame.columns, "probability", "prediction"]
    found = pl.DataFrame(scored.toArrow()).sort("row")
    assert found["tags"].to_list() == table["tags"].to_list()
    np.testing.assert_allclose(found["probability"], classifier.predict_proba(table), atol=1e-5)
    np.testing.assert_array_equal(found["prediction"], classifier.predict(table))

    noted = loads.read_text()
    assert len(set(noted.split())) == 2
    assert scored.where("prediction = 1").count() == found["prediction"].sum()
    assert loads.read_text() == noted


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
