"""Fully labeled data sets, from a local folder, from TensorFlow Datasets, or drawn at random."""

from __future__ import annotations

import csv
import gzip
import io
import tarfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from pu_keras.data.inputs.image.files import fit_image
from pu_keras.utils.deferred import pl
from pu_keras.utils.errors import PUError, needs_extra

UNKNOWN = -1
"""The class of rows that their data set leaves unlabeled."""
CIFAR = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
TABLES = {
    "avila": (("avila-tr.txt", "avila-ts.txt"), 10),
    "grid": (("stable_.csv",), 12),  # the sign of column 13 gives the class away
    "page-blocks": (("pageblocks.txt",), 10),
}
"""Each table's files under `uci/`, and how many columns are features. The last is the class."""
PU_BENCH_TEST_SHARE = 0.2
FACE = (64, 64, 3)
DEBIAN = Path("/usr/share/datasets")
_DAMAGE = (OSError, EOFError, ValueError, csv.Error, zlib.error, tarfile.TarError)


class Labeled(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray
    source: str


@lru_cache(maxsize=3)
def load(name: str, root: Path | None) -> Labeled:
    """The data set from `root` if it is there, and otherwise from TensorFlow Datasets."""
    if name in POINTS:
        random = np.random.default_rng(0)
        return Labeled(*POINTS[name](random, 10_000), *POINTS[name](random, 2000), "drawn")
    folder = name.replace("_", "-")
    try:
        if name in TABLES:
            return _table(name, root)
        if name in READERS:
            return READERS[name](root)
        for place in (root and root / folder, root and root / name, DEBIAN / folder):
            if place and (place / "train-images-idx3-ubyte.gz").exists():
                return Labeled(*_idx(place, "train"), *_idx(place, "t10k"), "IDX files")
        if root and name == "cifar10" and (root / "cifar10-jpeg.tar.xz").exists():
            return _cifar(root / "cifar10-jpeg.tar.xz")
    except PUError:
        raise
    except _DAMAGE as error:
        raise PUError(f"The files of {name!r} in {root} can't be read: {error}") from error
    return _from_tfds(name)


def _idx(folder: Path, split: str) -> tuple[np.ndarray, np.ndarray]:
    images = gzip.decompress((folder / f"{split}-images-idx3-ubyte.gz").read_bytes())
    classes = gzip.decompress((folder / f"{split}-labels-idx1-ubyte.gz").read_bytes())
    _, height, width = np.frombuffer(images, ">u4", 3, offset=4)
    y = np.frombuffer(classes, np.uint8, offset=8).astype(int)
    return np.frombuffer(images, np.uint8, offset=16).reshape(len(y), height, width, 1), y


def _cifar(path: Path) -> Labeled:
    found = {}
    with tarfile.open(path) as archive:
        for member in archive:
            if member.name.endswith(".jpg") and (file := archive.extractfile(member)):
                found[member.name] = np.array(Image.open(io.BytesIO(file.read())).convert("RGB"))

    def part(split: str) -> tuple[np.ndarray, np.ndarray]:
        names = sorted(name for name in found if f"/{split}/" in name)
        classes = [CIFAR.index(name.split("/")[-2]) for name in names]
        return np.stack([found[name] for name in names]), np.array(classes)

    return Labeled(*part("train"), *part("test"), "a JPEG re-encoding")


def _file(name: str, root: Path | None, place: str) -> Path:
    if root is None or not (root / place).is_file():
        raise PUError(
            f"{name!r} needs {place} in a folder given as --data. Received: {root or 'no folder'}"
        )
    return root / place


def _with_test(x: np.ndarray, y: np.ndarray, source: str, share: float = 0.4) -> Labeled:
    """Data without a test file gives the same `share` of its rows for the test in every run."""
    test = np.random.default_rng(0).permutation(len(x)) < share * len(x)
    return Labeled(x[~test], y[~test], x[test], y[test], source)


def _table(name: str, root: Path | None) -> Labeled:
    files, width = TABLES[name]
    parts = [_rows(_file(name, root, f"uci/{file}"), width) for file in files]
    if len(parts) == 1:
        return _with_test(*parts[0], "UCI files")
    return Labeled(*parts[0], *parts[1], "UCI files")


@contextmanager
def _through_polars() -> Iterator[None]:
    """Turns polars's errors into one of `_DAMAGE`."""
    try:
        yield
    except pl.exceptions.PolarsError as error:
        raise ValueError(str(error)) from error


@_through_polars()
def _adult(root: Path | None) -> Labeled:
    """The six numbers, and an indicator for each category. Class 1 earns more than 50K."""
    paths = [_file("adult", root, f"uci/adult-{part}.csv.gz") for part in ("train", "test")]
    parts = [pl.read_csv(p, has_header=False, infer_schema=False).drop_nulls() for p in paths]
    table = pl.concat(parts).select(pl.all().str.strip_chars())
    y = table[:, -1].str.starts_with(">").to_numpy().astype(int)
    numbers, categories = table[:, [0, 2, 4, 10, 11, 12]], table[:, [1, 3, 5, 6, 7, 8, 9, 13]]
    x = numbers.hstack(categories.to_dummies()).cast(pl.Float32).to_numpy()
    count = len(parts[0])
    return Labeled(x[:count], y[:count], x[count:], y[count:], "UCI files")


@_through_polars()
def _messages(root: Path | None) -> Labeled:
    table = pl.read_csv(_file("sms-spam", root, "text/sms_spam.csv.gz"))
    return _with_test(table["text"].to_numpy(), table["spam"].to_numpy(), "the SMS Spam Collection")


def _spambase(root: Path | None) -> Labeled:
    x, y = _rows(_file("spambase", root, "keel/spambase.dat"), 57)
    return _with_test(x, y, "KEEL files", PU_BENCH_TEST_SHARE)


@_through_polars()
def _mushrooms(root: Path | None) -> Labeled:
    """An indicator for each category. The class is p for poisonous, or e for edible."""
    path = _file("mushrooms", root, "keel/mushroom.dat")
    table = pl.read_csv(path, has_header=False, infer_schema=False)
    x = table[:, :-1].to_dummies().cast(pl.Float32).to_numpy()
    return _with_test(x, table[:, -1].to_numpy(), "KEEL files", PU_BENCH_TEST_SHARE)


@_through_polars()
def _newsgroups(root: Path | None) -> Labeled:
    """Each post's subject and text. Its class is its group's top level, such as comp."""
    path = _file("20newsgroups", root, "text/20newsgroups.csv.gz")
    table = pl.read_csv(path, infer_schema=False).fill_null("")
    x = (table["subject"] + "\n" + table["text"]).to_numpy()
    y = table["group"].str.split(".").list.first().to_numpy()
    test = (table["split"] == "test").to_numpy()
    return Labeled(x[~test], y[~test], x[test], y[test], "20 Newsgroups, split by date")


READERS: dict[str, Callable[[Path | None], Labeled]] = {
    "adult": _adult,
    "sms-spam": _messages,
    "spambase": _spambase,
    "mushrooms": _mushrooms,
    "20newsgroups": _newsgroups,
}


def _rows(path: Path, width: int) -> tuple[np.ndarray, np.ndarray]:
    x, y = [], []
    with path.open(encoding="utf-8-sig", newline="") as file:
        for number, row in enumerate(csv.reader(file, skipinitialspace=True), 1):
            if not "".join(row).strip():
                continue
            try:
                x.append(np.asarray_chkfinite(row[:width], np.float32))
                (name,) = "".join(row[width:][-1:]).split()
                y.append(name)
            except ValueError:
                raise PUError(
                    f"{path}, line {number}, must hold {width} finite numbers and a class, "
                    f"separated by commas. Received: {','.join(row)[:200]!r}"
                ) from None
    if not x:
        raise PUError(f"{path} is empty.")
    return np.stack(x), np.array(y)


def _from_tfds(name: str) -> Labeled:
    try:
        import tensorflow_datasets as tfds
    except ImportError as error:
        raise PUError(
            needs_extra(f"Without its files in --data, {name!r}", "tfds", error)
        ) from error
    try:
        splits, info = tfds.load(name, with_info=True)
    except Exception as error:  # TFDS passes on whatever its downloads and builders raise
        raise PUError(
            f"Give a folder with {name!r} as --data, since TensorFlow Datasets can't load it: "
            f"{str(error).strip().partition(chr(10))[0][:300]}"
        ) from error
    if not {"train", "test"} <= set(splits) or not (info.supervised_keys or name == "celeb_a"):
        raise PUError(f"{name!r} must have classes, a train split and a test split.")

    def row(example: dict[str, Any]) -> tuple[np.ndarray, int]:
        if name == "celeb_a":  # the central square, and class 1 for the attribute Male
            face = fit_image(example["image"][20:-20], FACE)
            return face, int(example["attributes"]["Male"])
        return example[info.supervised_keys[0]], int(example[info.supervised_keys[1]])

    def part(*names: str) -> tuple[np.ndarray, np.ndarray]:
        rows = [row(e) for n in names if n in splits for e in splits[n].as_numpy_iterator()]
        if len({np.shape(x) for x, _ in rows}) != 1:
            raise PUError(f"The rows of {name!r} must all have one shape.")
        return np.stack([x for x, _ in rows]), np.array([y for _, y in rows])

    source = f"TensorFlow Datasets, {info.full_name}"
    return Labeled(*part("train", "unlabelled"), *part("test"), source)


Points = tuple[np.ndarray, np.ndarray]


def _gaussians(random: np.random.Generator, count: int) -> Points:
    y = np.arange(count) % 2
    return random.normal(0, 0.3, (count, 2)) + np.where(y, 0.7, -0.7)[:, None], y


def _rings(random: np.random.Generator, count: int) -> Points:
    y, angle = np.arange(count) % 2, random.uniform(0, 2 * np.pi, count)
    return _polar(np.where(y, 0.5, 1.0) + random.normal(0, 0.05, count), angle), y


def _half_circle(random: np.random.Generator, count: int) -> Points:
    """Uniform points in a square. Those on half a ring are class 1."""
    x = random.uniform(-1, 1, (2 * count, 2))
    return x, ((abs(np.hypot(*x.T) - 0.6) < 0.15) & (x[:, 1] > 0)).astype(int)


def _polar(radius: np.ndarray, angle: np.ndarray) -> np.ndarray:
    return radius[:, None] * np.stack([np.cos(angle), np.sin(angle)], 1)


POINTS: dict[str, Callable[[np.random.Generator, int], Points]] = {
    "gaussians": _gaussians,
    "rings": _rings,
    "half-circle": _half_circle,
}
