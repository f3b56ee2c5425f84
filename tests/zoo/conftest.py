"""Stand-ins for every data set, in the forms that the zoo reads."""

import gzip
import io
import tarfile

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from pu_keras.zoo import datasets


def pictures(count, channels, side=12):
    """Ten classes in turn. A class has its own bright row."""
    y = np.arange(count) % 10
    x = np.random.default_rng(count).integers(0, 60, (count, side, side, channels), np.uint8)
    x[np.arange(count), y] = 255
    return x, y


def write_idx(folder, count):
    folder.mkdir()
    for split, (x, y) in (("train", pictures(count, 1)), ("t10k", pictures(40, 1))):
        for name, header, values in (
            ("images-idx3", [2051, *x.shape[:3]], x),
            ("labels-idx1", [2049, len(y)], y.astype(np.uint8)),
        ):
            content = np.array(header, ">u4").tobytes() + values.tobytes()
            (folder / f"{split}-{name}-ubyte.gz").write_bytes(gzip.compress(content, 1))


def write_cifar(path):
    with tarfile.open(path, "w:xz", preset=0) as archive:
        for split, count in (("train", 300), ("test", 40)):
            for i, (image, label) in enumerate(zip(*pictures(count, 3), strict=True)):
                Image.fromarray(image).save(file := io.BytesIO(), "JPEG")
                member = tarfile.TarInfo(f"cifar10/{split}/{datasets.CIFAR[label]}/{i}.jpg")
                member.size = file.tell()
                archive.addfile(member, io.BytesIO(file.getvalue()))


def write_tables(folder):
    folder.mkdir()
    for seed, (name, width, classes, separator) in enumerate(
        [
            ("avila-tr.txt", 10, "AB", ","),
            ("avila-ts.txt", 10, "AB", ","),
            ("stable_.csv", 13, "10", ","),
            ("pageblocks.txt", 10, "21314151", ", "),
        ]
    ):
        x = np.random.default_rng(seed).normal(size=(400, width))
        x[::2, 0] += 5
        rows = ([*map(str, row), classes[i % len(classes)]] for i, row in enumerate(x.round(4)))
        (folder / name).write_text("".join(separator.join(row) + "\n" for row in rows))


def write_adult(folder):
    for part, stop in (("train", ""), ("test", ".")):
        rows = (
            f"{20 + 30 * (i % 2) + i % 7}, Private, {i}, HS-grad, 9, Divorced, ?, Wife, White, "
            f"{('Male', 'Female')[i % 3 == 0]}, 0, 0, 40, Peru, {('<=50K', '>50K')[i % 2]}{stop}\n"
            for i in range(400)
        )
        (folder / f"adult-{part}.csv.gz").write_bytes(gzip.compress("".join(rows).encode()))


def write_messages(folder):
    folder.mkdir()
    rows = (f"{('see you at', 'win a free prize')[i % 2]} {i},{i % 2}\n" for i in range(600))
    content = "text,spam\n" + "".join(rows)
    (folder / "sms_spam.csv.gz").write_bytes(gzip.compress(content.encode()))
    groups = ("alt.a", "sci.b", "comp.c", "talk.d", "misc.e", "sci.f", "rec.g", "soc.h")
    posts = (
        f"Re: {i},{('my disk', 'in orbit')[i % 2]},{groups[i % 8]},{('test', 'train')[i > 79]}\n"
        for i in range(600)
    )
    content = "subject,text,group,split\n" + "".join(posts)
    (folder / "20newsgroups.csv.gz").write_bytes(gzip.compress(content.encode()))


def write_keel(folder):
    folder.mkdir()
    x = np.random.default_rng(0).random((600, 57)).round(2)
    x[1::2, 0] += 3
    rows = (", ".join([*map(str, row), str(i % 2)]) + "\n" for i, row in enumerate(x))
    (folder / "spambase.dat").write_text("".join(rows))
    rows = (f"{'xbf'[i % 3]},{'an'[i % 2]},{'ep'[i % 2]}\n" for i in range(600))
    (folder / "mushroom.dat").write_text("".join(rows))


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    write_idx(root / "mnist", 2100)
    write_idx(root / "fashion-mnist", 10_100)
    write_cifar(root / "cifar10-jpeg.tar.xz")
    write_tables(root / "uci")
    write_adult(root / "uci")
    write_messages(root / "text")
    write_keel(root / "keel")
    return root


@pytest.fixture
def offline_tfds(monkeypatch, tmp_path):
    """`tfds.load` gives made-up rows, under the feature names of the real builders."""
    tfds = pytest.importorskip("tensorflow_datasets")

    def load(name, with_info):
        info = tfds.builder_cls(name)(data_dir=tmp_path / "tfds").info
        if name == "celeb_a":
            assert "Male" in info.features["attributes"]
            x = (
                np.zeros((40, *info.features["image"].shape), np.uint8)
                + pictures(40, 1)[0][:, :1, :1]
            )
            rows = {"image": x, "attributes": {"Male": np.arange(40) % 3 == 0}}
            splits = {"train": rows, "test": rows}
        else:
            x, y = pictures(200, 3)
            parts = {"train": (x, y), "test": (x[:40], y[:40]), "unlabelled": (x // 2, 0 * y - 1)}
            splits = {k: dict(zip(info.supervised_keys, v, strict=True)) for k, v in parts.items()}
        return {k: tf.data.Dataset.from_tensor_slices(v) for k, v in splits.items()}, info

    monkeypatch.setattr(tfds, "load", load)
