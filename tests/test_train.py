"""`train`, its report and the classifier that it returns."""

import json
import os
import re
import shutil
import subprocess
from functools import cache

import keras
import numpy as np
import pandas as pd
import pytest
import toys
from PIL import Image
from sklearn.metrics import roc_auc_score

import pu_keras as pu
from pu_keras.data.inputs.image import embeddings
from pu_keras.networks import jitter, presets, pretrained
from pu_keras.utils import archive

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("short_training")]
tables = pytest.mark.xdist_group("tables")
X, Y = toys.gaussians(1000, seed=1)
HOSTILE = "=<script>document.title='run'</script>"


@cache
def on_table():
    table, y = toys.customers(1500)
    table["id"] = HOSTILE + table["id"]
    table = table.rename(columns={"age": "<i>age</i>"})
    return pu.train(pu.PUData.from_table(table, label="fraud", keep=["id"])), table, y


def new_customers():
    table, y = toys.customers(1000, seed=1)
    return table.rename(columns={"age": "<i>age</i>"}), y


@tables
def test_a_table_is_learned_and_its_quality_known():
    classifier, _, y = on_table()
    table, truth = new_customers()
    accuracy = np.mean(classifier.predict(table) == truth)
    assert accuracy > 0.97
    report = classifier.report
    assert report["prior"]["estimate"] == pytest.approx(y.mean(), abs=0.03)
    assert report["accuracy"]["estimate"] == pytest.approx(accuracy, abs=0.03)
    assert report["warnings"] == []
    fresh = classifier.evaluate(pu.PUData.from_table(table, label="fraud"))
    assert fresh["prior"].low < truth.mean() < fresh["prior"].high


@tables
def test_hidden_positives_rank_every_unlabeled_row():
    classifier, table, y = on_table()
    hidden = classifier.hidden_positives
    assert sorted(hidden["row"]) == np.flatnonzero(table["fraud"] == 0).tolist()
    assert hidden["id"].to_list() == table["id"][hidden["row"].to_list()].tolist()
    assert hidden["probability"].is_sorted(descending=True)
    assert y[hidden["row"][:150]].mean() > 0.95


@tables
def test_columns_match_by_name_and_new_categories_work():
    classifier, table = on_table()[0], new_customers()[0]
    expected = classifier.predict_proba(table)
    np.testing.assert_array_equal(
        classifier.predict_proba(table.iloc[:, ::-1].assign(more=1)), expected
    )
    assert np.isfinite(classifier.predict_proba(table.assign(plan="platinum"))).all()
    with pytest.raises(pu.PUError, match="amount"):
        classifier.predict(table.drop(columns="amount"))


@tables
def test_the_automatic_model_exports(tmp_path):
    for name, quantize in (("served", None), ("small.tflite", "int8")):
        assert on_table()[0].export(tmp_path / name, quantize=quantize).decisions_changed < 0.01


@tables
def test_a_private_folder_holds_no_row(tmp_path):
    on_table()[0].save(tmp_path / "all")
    pu.Classifier.load(tmp_path / "all").save(tmp_path / "again")
    on_table()[0].save(tmp_path / "private", private=True)
    every, again, private = (
        {p.name for p in (tmp_path / n).iterdir()} for n in ("all", "again", "private")
    )
    assert every == again
    assert every - private == {
        "sample.npy",
        "report.html",
        "hidden_positives.csv",
        "ledger.sqlite",
        "rows",
        "seen_rows.npz",
    }
    assert not any(b"C0-0" in path.read_bytes() for path in (tmp_path / "private").iterdir())
    ranking = [(tmp_path / n / "hidden_positives.csv").read_text() for n in ("all", "again")]
    assert ranking[0] == ranking[1]
    assert (
        not pd.read_csv(tmp_path / "all" / "hidden_positives.csv")["id"].str.startswith("=").any()
    )


@tables
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on the PATH")
def test_the_page_in_chromium(tmp_path):
    on_table()[0].save(tmp_path / "model")
    page = tmp_path / "model" / "report.html"
    # Without the page's own policy, only the escaping stands between users' text and the browser.
    lines = [
        line for line in page.read_text().splitlines() if "Content-Security-Policy" not in line
    ]
    count = "[...document.images].filter(i => i.naturalWidth).length"
    probe = f"<script>onload = () => document.body.id = 'shown' + {count}</script>"
    page.write_text("\n".join(lines) + probe)
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom"
    flags += " --no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else ""
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    assert "<title>pu-keras report</title>" in dom
    assert "&lt;script&gt;" in dom and "&lt;i&gt;age" in dom
    assert f'id="shown{dom.count("<img")}"' in dom and dom.count("<img") >= 3
    assert json.loads((tmp_path / "model" / "report.json").read_text())["verdict"] in dom
    assert "http" not in re.sub(r"base64,[^\"]*", "", dom)


def test_noise_is_not_praised_even_when_rows_repeat():
    random = np.random.default_rng(0)
    x, labels = random.normal(size=(300, 5)).repeat(4, axis=0), (random.random(300) < 0.3).repeat(4)
    report = pu.train(pu.PUData.from_labels(x, labels)).report
    assert report["verdict"].startswith("Don't use")
    assert report["accuracy"] == {"estimate": 0.5, "low": 0, "high": 1}
    assert "can't be told apart" in report["warnings"][0]
    assert any("everything is called positive" in warning for warning in report["warnings"])


def test_warnings_for_few_positives_a_leak_and_a_wrong_prior():
    table, y = toys.customers(600)
    known = y & (np.cumsum(y) <= 40)
    table = table.assign(refund=np.where(known, "paid", "none"), fraud=known)
    classifier = pu.train(
        pu.PUData.from_table(table, label="fraud"), prior=np.float32(0.8), time_budget=0.001
    )
    warnings = " ".join(classifier.report["warnings"])
    assert "too few positives" in warnings
    assert "'refund' probably gives the label away" in warnings and "'amount'" not in warnings
    assert "80.0%, contradicts the data" in warnings
    assert json.loads(json.dumps(classifier.report))["prior"]["estimate"] == pytest.approx(0.8)
    assert classifier.report["training"]["tried"] == "boosted trees"  # all that the budget allowed


@pytest.mark.parametrize(
    ("data", "options", "stop_at"),
    [
        (toys.case_control(), {}, "boosted-trees.npz"),
        (pu.PUData.simulate(*toys.bars(300), n_labeled=60), {}, "convnet-rounds.npz"),
        (
            toys.case_control(),
            {"method": "dgan", "epochs": 3, "options": {"gan_epochs": 2}},
            "model.npz",
        ),
    ],
    ids=["columns", "pixels", "dgan"],
)
def test_an_interrupted_run_goes_on_to_the_same_classifier(
    data, options, stop_at, tmp_path, monkeypatch
):
    write, written = archive.write, []

    def interrupting(path, *args, **facts):
        write(path, *args, **facts)
        written.append(path.name)
        if path.name == stop_at and written.count(stop_at) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(archive, "write", interrupting)
    with pytest.raises(KeyboardInterrupt):
        pu.train(data, out=tmp_path / "model", **options)
    assert [path.name for path in tmp_path.iterdir()] == ["model.partial"]
    with pytest.raises(pu.PUError, match="unfinished run with another seed"):
        pu.train(data, out=tmp_path / "model", seed=1, **options)
    before = len(written)
    resumed = pu.train(data, out=tmp_path / "model", **options)
    assert not set(written[before:]) & set(written[:before]) - {"run.npz", "best.npz", stop_at}
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    assert resumed.report == pu.train(data, **options).report
    assert resumed.report["auc"]["estimate"] > 0.9


def test_dgan_weighs_positives_more_when_they_are_the_majority(capsys):
    classifier = pu.train(
        toys.case_control(prior=0.75), method="dgan", epochs=1, options={"gan_epochs": 1}
    )
    assert 2.5 < classifier.report["training"]["positive_weight"] < 6
    assert "No prior was given" in capsys.readouterr().err
    assert "Generated samples" in classifier.page


def test_jitter_moves_images_only_while_training():
    images = np.zeros((200, 20, 20, 1), np.float32)
    images[:, 9:11, 4:6] = 1
    layer = jitter.Jitter()
    assert (layer(images) == images).numpy().all()
    columns = np.asarray(layer(images, training=True)).sum(axis=(1, 3)).argmax(axis=1)
    assert 1 <= columns.min() < 4 < columns.max() <= 8
    layer.set_weights([np.float32(0), np.float32(1)])
    assert set(np.asarray(layer(images, training=True)).sum(axis=(1, 3)).argmax(axis=1)) == {4, 14}


def test_photos_are_trained_from_scratch_without_a_backbone_and_say_so(monkeypatch, capsys):
    def unavailable(*_):
        raise presets.BackboneUnavailable("There is no network.")

    monkeypatch.setattr(pretrained, "embedder", unavailable)
    images, y = toys.bars(200, side=32, channels=3)
    classifier = pu.train(
        pu.PUData.simulate(images, y, n_labeled=50),
        max_size=50,
        precision="mixed_float16",
        time_budget=200,
    )
    assert "from scratch, which is usually less accurate on photos" in capsys.readouterr().err
    assert roc_auc_score(y, classifier.predict_proba(images)) > 0.9


def test_photo_folders_with_a_pretrained_backbone(tmp_path, monkeypatch):
    name = "hf://timm/resnet18.a1_in1k"
    images, y = toys.bars(100, side=32, channels=3)
    try:
        embedder = pretrained.embedder(name, images.shape[1:], 96)
    except presets.BackboneUnavailable as error:
        pytest.skip(f"needs the backbone from its hub: {error}")
    monkeypatch.setattr(pretrained, "embedder", lambda *_: embedder)
    for i, image in enumerate(images):
        path = tmp_path / ("p" if y[i] and i < 60 else "u") / f"{i:03}.png"
        path.parent.mkdir(exist_ok=True)
        Image.fromarray(image).save(path)
    data = pu.PUData.from_folders(tmp_path / "p", tmp_path / "u", scenario="single-sample")
    classifier = pu.train(data, backbone=name, out=tmp_path / "model")
    assert y[int(classifier.hidden_positives["file"][0][:3])]
    fresh, truth = toys.bars(40, side=32, channels=3, seed=1)
    assert roc_auc_score(truth, pu.Classifier.load(tmp_path / "model").predict_proba(fresh)) > 0.9


def test_embeddings_are_cached_by_weights_and_pixels(monkeypatch):
    images = toys.bars(5)[0]
    pixels = keras.Input(images.shape[1:])
    network = keras.Model(pixels, keras.layers.Dense(3)(keras.layers.Flatten()(pixels)))
    first = embeddings.embed(network, [images], 5)
    np.testing.assert_allclose(first, network(images / 255), atol=1e-5)
    with monkeypatch.context() as patch:
        patch.setattr(embeddings.backend, "compiled", lambda *_, **__: None)  # running it fails
        np.testing.assert_array_equal(embeddings.embed(network, [images[::-1]], 5), first[::-1])
    network.set_weights([2 * weight for weight in network.get_weights()])
    np.testing.assert_allclose(embeddings.embed(network, [images], 5), 2 * first, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": 0}, r"`prior` must lie in \(0, 1\)"),
        ({"method": "pn"}, "`method` must be one of"),
        ({"epochs": 3}, "`epochs` has no effect with the method 'auto'"),
        ({"method": "vpu", "max_size": 3}, "`max_size` has no effect"),
        ({"method": "vpu", "options": {"beta": 1}}, "`options` must be one of.*'beta'"),
        ({"method": "vpu", "options": {"weight": -1}}, "`weight`"),
        ({"method": "vpu", "network": "lenet"}, "height, width, channels"),
        ({"method": "rank-pruning", "epochs": 1}, "must exceed `fold_epochs`"),
        ({"backbone": "none"}, "`backbone` is for images"),
        ({"time_budget": -1}, "`time_budget`"),
        ({"precision": "mixed_float16"}, "tables in float32"),
        ({"precision": "half"}, "`precision`"),
    ],
)
def test_bad_arguments_are_refused_before_training(options, message, tmp_path):
    with pytest.raises(pu.PUError, match=message):
        pu.train(toys.case_control(), out=tmp_path / "model", **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.usefixtures("short_training")
def test_a_wide_arrays_last_column_can_be_a_reason():
    x = np.random.default_rng(0).normal(size=(400, 70))
    x[:160, 69] += 6
    classifier = pu.train(pu.PUData.from_labels(x, np.arange(400) < 80))
    assert classifier.hidden_positives["reason_1"][0].startswith("number 69 = ")
    assert classifier.explain(x[:1])["reason_1"][0].startswith("number 69 = ")
