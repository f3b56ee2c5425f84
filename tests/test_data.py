import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
import toys
from hypothesis import given
from hypothesis import strategies as st

import pu_keras as pu
from pu_keras.data import pipeline
from pu_keras.data.inputs import rows
from pu_keras.data.pudata import check_data

P, U = np.arange(10.0)[:, None], np.arange(100.0, 140)[:, None]


def drawn(data, key="unlabeled", size=8, **options):
    return np.concatenate([batch[key] for batch in data.batches(size, **options)])


def contents(data):
    sample = check_data(data)
    return sample.raw(np.arange(len(sample)))


def test_batches_have_static_shapes_and_cover_the_population_once():
    dataset = pu.PUData.from_arrays(P, U).batches(8)
    assert dataset.element_spec == {key: tf.TensorSpec((8, 1)) for key in ("positive", "unlabeled")}
    assert len(dataset) == 5
    data = pu.PUData.from_arrays(P, U)
    assert sorted(drawn(data).ravel()) == list(U.ravel())
    assert np.bincount(drawn(data, "positive").ravel().astype(int)).tolist() == [4] * 10


def test_single_sample_population_holds_the_labeled_rows():
    data = pu.PUData.from_arrays(P, U, scenario="single-sample")
    (batch,) = data.batches(50)
    assert sorted(np.ravel(batch["unlabeled"])) == [*P.ravel(), *U.ravel()]
    assert (np.ravel(batch["unlabeled"] < 100) == np.ravel(batch["labeled"])).all()


def test_batches_are_seeded_and_change_between_epochs():
    data = pu.PUData.from_arrays(P, U)
    assert (drawn(data, seed=1) == drawn(data, seed=1)).all()
    assert (drawn(data, seed=1) != drawn(data, seed=2)).any()
    dataset = data.batches(40)
    assert np.any(next(iter(dataset))["unlabeled"] != next(iter(dataset))["unlabeled"])


def test_a_mixed_batch_draws_from_both_sets_together():
    (batch,) = pu.PUData.from_arrays(P, U).batches(50, mixed=True)
    assert sorted(np.ravel(batch["rows"][batch["labeled"]])) == list(P.ravel())


def test_rows_on_disk_give_the_same_batches(monkeypatch):
    images = toys.bars(60)[0]
    expected = drawn(pu.PUData.from_arrays(images[:20], images[20:]))
    monkeypatch.setattr(rows, "MEMORY_LIMIT", 100)
    monkeypatch.setattr(pipeline, "MEMORY_LIMIT", 100)
    data = pu.PUData.from_datasets(
        *map(tf.data.Dataset.from_tensor_slices, (images[:20], images[20:]))
    )
    assert isinstance(check_data(data).inputs.rows.parts[1], rows.FileRows)
    assert (drawn(data) == expected).all()
    assert expected.max() == 1


@given(st.integers(0, 2**32 - 1), st.integers(1, 4), st.booleans())
def test_a_split_keeps_identical_rows_and_groups_on_one_side(seed, copies, grouped):
    random = np.random.default_rng(seed)
    x = np.repeat(np.arange(200.0), copies)[:, None]
    groups = x.ravel() // 3 if grouped else None
    data = pu.PUData.from_labels(x, random.random(len(x)) < 0.3, groups=groups)
    train, valid = (contents(part) // (3 if grouped else 1) for part in data.split(0.25, seed=seed))
    assert not set(train.ravel()) & set(valid.ravel())
    assert len(train) + len(valid) == len(x)
    assert 0.15 < len(valid) / len(x) < 0.35


def test_a_reshuffling_dataset_is_read_once():
    sets = (tf.data.Dataset.from_tensor_slices(x).shuffle(100) for x in (P, U))
    train, valid = pu.PUData.from_datasets(*sets).split(0.3)
    assert not set(drawn(train).ravel()) & set(drawn(valid).ravel())


def test_a_split_by_time_holds_out_the_latest_rows():
    times = np.random.default_rng(0).permutation(100)
    train, valid = pu.PUData.from_labels(times[:, None], times % 3 == 0, times=times).split(0.2)
    assert sorted(contents(valid).ravel()) == list(range(80, 100))
    assert contents(train).max() == 79


def test_a_table_is_encoded_from_its_training_rows_alone():
    day = np.arange(200)
    table = pd.DataFrame(
        {"day": day, "size": np.where(day < 150, np.sin(day), 1e3 + day), "label": day % 2}
    ).assign(kind=np.where(day < 150, np.where(day % 3, "a", "b"), "late"))
    train, valid = pu.PUData.from_table(table, label="label", time="day").split(0.25)
    assert check_data(valid).spec.columns[-1].vocabulary == ("a", "b")
    assert drawn(train, size=150)[:, 0].mean() == pytest.approx(0, abs=0.01)
    assert (drawn(valid, size=50) == [6, 0, 0]).all()


def test_simulated_splits():
    x, y = np.arange(1000.0)[:, None], np.arange(1000) < 200
    paper = pu.PUData.simulate(x, y, rho=0.5, prior=0.25)
    assert (paper.n_positive, paper.n_unlabeled, paper.scenario) == (100, 400, "case-control")
    assert (drawn(paper) < 200).mean() == 0.25
    assert not set(drawn(paper).ravel()) & set(drawn(paper, "positive").ravel())
    count = pu.PUData.simulate(x, y, n_labeled=30)
    assert (count.n_positive, count.n_unlabeled, count.scenario) == (30, 1000, "case-control")
    share = pu.PUData.simulate(x, y, labeled_share=0.4)
    assert (share.n_positive, share.n_unlabeled, share.scenario) == (80, 920, "single-sample")
    assert drawn(share, "positive").max() < 200


def test_labeled_rows_that_also_stand_in_u_are_counted_once():
    once = check_data(pu.PUData.from_arrays(U[[7, 3]], U)).without_copies()
    assert (len(once), once.positive.tolist(), once.scenario) == (40, [3, 7], "single-sample")
    assert len(check_data(pu.PUData.from_arrays(P, U)).without_copies()) == 50


def test_tensorflow_datasets(tmp_path, monkeypatch):
    tfds = pytest.importorskip("tensorflow_datasets")
    images, upright = toys.bars(80)
    features = {
        "image": tfds.features.Image(shape=(12, 12, 1)),
        "label": tfds.features.ClassLabel(names=["lying", "upright"]),
    }

    class Bars(tfds.core.GeneratorBasedBuilder):
        VERSION = "1.0.0"

        def _info(self):
            described = tfds.features.FeaturesDict(features)
            return tfds.core.DatasetInfo(
                builder=self, features=described, supervised_keys=tuple(features)
            )

        def _split_generators(self, manager):
            return {"train": self._generate_examples()}

        def _generate_examples(self):
            return enumerate(
                {"image": x, "label": int(y)} for x, y in zip(images, upright, strict=True)
            )

    Bars(data_dir=tmp_path).download_and_prepare(
        download_config=tfds.download.DownloadConfig(try_download_gcs=False)
    )
    data = pu.PUData.from_tfds("bars", ["upright"], data_dir=tmp_path, n_labeled=10)
    assert (data.n_positive, data.n_unlabeled, data.input_shape) == (10, 80, (12, 12, 1))
    assert (drawn(data, "positive").min(axis=1).max(axis=(1, 2)) == 1).all()  # a full column
    with pytest.raises(pu.PUError, match="lying"):
        pu.PUData.from_tfds("bars", ["round"], data_dir=tmp_path, n_labeled=10)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pu.PUData(P, P > 4), r"from_labels\(x, labels\).*Received: ndarray"),
        (lambda: pu.PUData.from_arrays(P[:0], U), "`positive` must not be empty"),
        (lambda: pu.PUData.from_arrays(P, []), "`unlabeled` must not be empty"),
        (lambda: pu.PUData.from_arrays(P, np.ones((5, 2))), r"same shape.*\(1,\) and \(2,\)"),
        (lambda: pu.PUData.from_arrays(P, [[1], [np.nan]]), "`unlabeled`.*row 1 holds nan"),
        (lambda: pu.PUData.from_arrays([[np.inf]], U), "`positive`.*row 0 holds inf"),
        (lambda: pu.PUData.from_arrays([["a"]], U), "real numbers"),
        (
            lambda: pu.PUData.from_arrays(np.ones((2, 4, 4), "uint8"), np.ones((2, 4, 4))),
            "must be of one kind",
        ),
        (lambda: pu.PUData.from_arrays(P, U, scenario="both"), "`scenario`.*'both'"),
        (lambda: pu.PUData.from_labels(P[:3], [1, 0, -1]), "Found.*-1"),
        (lambda: pu.PUData.from_labels(P[:3], [1, 1, 1]), "3 labeled and 0 unlabeled"),
        (lambda: pu.PUData.from_labels(P, [1, 0]), "each of the 10 rows"),
        (lambda: pu.PUData.from_arrays(P[:1], U).split(0.2), "0 labeled"),
        (lambda: pu.PUData.from_arrays(P, U).split(1), r"`fraction` must lie in \(0, 1\)"),
        (lambda: pu.PUData.from_arrays(P, U).batches(0), "`batch_size`"),
        (lambda: pu.PUData.simulate(P, P > 4, rho=0.9, prior=0.1), "need 36 negatives"),
        (lambda: pu.PUData.simulate(P, P > 4), "Give `n_labeled`"),
        (
            lambda: pu.PUData.from_datasets(*[tf.data.Dataset.from_tensors([1.0]).repeat()] * 2),
            "finite",
        ),
    ],
)
def test_bad_data_is_refused(call, message):
    with pytest.raises(pu.PUError, match=message):
        call()


def test_coarse_times_still_hold_something_out():
    year = np.arange(400) // 100
    data = pu.PUData.from_labels(np.arange(400)[:, None], np.arange(400) % 3 == 0, times=year)
    assert contents(data.split(0.1)[1]).ravel().tolist() == list(range(300, 400))


def test_only_rows_that_must_repeat_may_be_split_up():
    random = np.random.default_rng(0)
    few, many = random.integers(0, 3, (900, 2)), random.normal(size=(100, 2)).repeat(9, axis=0)
    for x, units in ((few, 900), (many, 100)):
        sample = check_data(pu.PUData.from_labels(x, random.random(900) < 0.3))
        assert len(set(sample.with_chance_repeats_apart().contents)) == units
