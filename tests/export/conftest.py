"""Small classifiers of each kind, put together without training where the weights don't matter."""

import csv

import keras
import lightgbm
import numpy as np
import pytest
from keras import layers
from PIL import Image

import pu_keras as pu
from pu_keras.classifier.scorer import Scorer
from pu_keras.data.inputs.array.spec import ArraySpec
from pu_keras.data.inputs.encoding import Encoder, fit_columns, scorer_of
from pu_keras.data.inputs.image.spec import ImageSpec
from pu_keras.estimates.calibration import Calibration
from pu_keras.estimates.labeling import Labeling
from pu_keras.estimates.scores import HeldOut
from pu_keras.networks.rules import Rules
from pu_keras.training.learners.boosting import forest_of


def _assemble(spec, scorer, rows):
    """A classifier whose probabilities spread over (0, 1) on `rows`, so that errors show."""
    scores = np.asarray(scorer(rows), np.float64).ravel()
    # Like a trained classifier's, the border lies where scores are sparse.
    central = np.sort(scores)[len(scores) // 5 : -(len(scores) // 5) or None]
    widest = np.diff(central).argmax()
    middle, deviation = float(central[widest : widest + 2].mean()), float(scores.std())
    calibration = Calibration((middle - deviation, middle, middle + deviation), (-1.5, 0.0, 2.0))
    held = HeldOut(scores[::2], scores[1::2])
    parts = Scorer(scorer, spec, rows), spec, Labeling(held, 0.4, True), calibration
    return pu.Classifier(*parts, "test", rows=rows)


def _pictures(count, shape):
    """Smooth random images."""
    random = np.random.default_rng(0)
    height, width, channels = shape
    coarse = random.integers(0, 256, (count, 3, 3, 3), np.uint8)
    images = [Image.fromarray(c).resize((width, height), Image.Resampling.BICUBIC) for c in coarse]
    return np.stack(images)[..., :channels].copy()


@pytest.fixture(scope="session")
def assemble():
    return _assemble


@pytest.fixture(scope="session")
def pictures():
    return _pictures


@pytest.fixture(scope="session")
def array_rows():
    return np.random.default_rng(0).normal(size=(70, 5)).astype(np.float32)


@pytest.fixture(scope="session")
def array_classifier(array_rows):
    keras.utils.set_random_seed(0)
    spec = ArraySpec((5,))
    network = pu.networks.mlp((5,), (32,), dropout=0.3, batch_norm=True)
    return _assemble(spec, scorer_of(spec, network), array_rows)


@pytest.fixture(scope="session")
def image_rows():
    return _pictures(70, (12, 16, 3))


@pytest.fixture(scope="session")
def image_classifier(image_rows):
    """An average of three convnets."""
    keras.utils.set_random_seed(0)
    spec = ImageSpec(image_rows.shape[1:])
    raw = keras.Input(spec.shape, dtype="uint8")
    x = layers.Rescaling(1 / 255)(raw)
    mean = layers.Average()(
        [keras.Sequential([pu.networks.convnet(spec.shape)])(x) for _ in range(3)]
    )
    return _assemble(spec, keras.Model(raw, mean), image_rows)


@pytest.fixture(scope="session")
def table_file(tmp_path_factory):
    """Every kind of column, with missing values, awkward names and numbers beyond float16."""
    random = np.random.default_rng(0)
    path = tmp_path_factory.mktemp("table") / "people.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(
            ["id", "Age", "capital-gain", "class", "Home town", "member", "joined", "y"]
        )
        for i in range(400):
            joined = np.datetime64("2019-12-01T00:00") + random.integers(0, 10**6)
            cells = [
                round(random.normal(40, 12), 2),
                random.choice([0, 99998, 99999, random.integers(1, 20000)]),
                random.choice(["A", "b", "7", "=c"]),
                random.choice(["Zürich", "São Paulo", "other", "Oslo, NO"]),
                random.choice(["yes", "no"]),
                joined if i % 2 else joined.astype("M8[D]"),
            ]
            cells = ["" if random.random() < 0.1 else cell for cell in cells]
            cells[3] = "Hamlet-of-one" if i == 5 else cells[3]
            writer.writerow([f"=person{i}", *cells, int(i % 3 == 0)])
    return path


@pytest.fixture(scope="session")
def table_rows(table_file):
    """The table's spec and its raw rows."""
    options = {"kinds": {"id": "ignore"}, "missing_value": [-1, "unknown"]}
    data = pu.PUData.from_table(table_file, label="y", **options)
    return data.spec, data.raw(np.arange(len(data)))


@pytest.fixture(scope="session")
def forest(table_rows):
    """Layers whose answer hangs on exact values: 99999 against 99998, and missing against known."""
    spec, rows = table_rows
    encoder = Encoder(spec, fit_columns(rows, "trees", spec.columns))
    target = 2.0 * (rows[:, 1] == 99999) + np.isnan(rows[:, 0]) + (rows[:, 5] > 18600)
    categories = [i for i, column in enumerate(spec.columns) if column.kind == "category"]
    settings = {"num_leaves": 16, "learning_rate": 0.5, "verbose": -1, "num_threads": 1}
    settings |= {"min_data_in_leaf": 2, "min_data_in_bin": 1, "min_data_per_group": 2}
    dataset = lightgbm.Dataset(encoder(rows), target, categorical_feature=categories)
    return encoder.layer, Rules.of([forest_of(lightgbm.train(settings, dataset, 8))])


@pytest.fixture(scope="session")
def table_classifier(table_rows, forest):
    """Trees and two networks, each on its own encoding, like the automatic model."""
    keras.utils.set_random_seed(0)
    spec, rows = table_rows
    raw = keras.Input(spec.shape)
    members = [forest[1](forest[0](raw))]
    for style in ("standard", "bins"):
        encoder = Encoder(spec, fit_columns(rows, style, spec.columns))
        network = keras.Sequential([encoder.layer, pu.networks.mlp(encoder.shape, (32, 32))])
        members.append(network(raw))
    total = layers.Add()([layers.Rescaling(0.7, 0.1)(member) for member in members])
    return _assemble(spec, keras.Model(raw, total), rows)
