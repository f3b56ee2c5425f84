"""Scores images, texts, arrays or a CSV file with a TFLite file from pu-keras, without TensorFlow.

    pip install ai-edge-litert numpy pillow
    python edge_runner.py model.tflite INPUT --out scores.csv

MODEL.json must lie beside MODEL. This file stands alone, so it repeats how `pu-keras predict` reads
ordinary input, and refuses what it can't be sure to read in the same way.
"""

import argparse
import csv
import datetime
import hashlib
import json
import math
import os
import re
import sys
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from PIL import Image, ImageOps

FORMAT_VERSION = 3
OUTPUTS = ["probability", "prediction"]
BATCH = 16
SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff")
BLANKS = " \t\n\r\x0b\x0c\x00\xa0\u2009\u200b\u202f\u3000\ufeff"
MISSING = {"", "?", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "null", "\\n"}
NO_VALUE = MISSING | {"none", "nil", "nat", "-nan", "missing", ".", "-", "--", "–", "—"}
NO_VALUE |= {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
BOOLEANS = dict.fromkeys(["true", "yes", "1", "t", "y"], 1.0)
BOOLEANS |= dict.fromkeys(["false", "no", "0", "f", "n"], 0.0)
NUMBER = re.compile(r"[+-]?(?:\d+|(?=[.,]\d))(?:([.,])\d*)?(?:e[+-]?\d+)?", re.ASCII)
GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
DATE = re.compile(r"\d{4}-\d\d-\d\d([t ]\d\d:\d\d(:\d\d(\.\d+)?)?(z|[+-]\d\d(:?\d\d)?)?)?")
LARGEST = float(np.finfo(np.float32).max)
SIGN = r'(?:[^\S\t\r\n]|[\x00\u200b\ufeff"])*[=+\-@＝＋－＠]'
TEXT_SUFFIXES = (".txt", ".text", ".md", ".rst")
MAX_CELL = 1_000_000
MAX_CHARACTERS, LONGEST, RUN, PRIME = 50_000, 32, 5, 2**31 - 1
HEADING, HEADING_WITHIN = re.compile(r"([^\n]{1,200})\n[ \t\r\n]*[^ \t\r\n]"), 300
MULTIPLIERS = [pow(40_503_259_379, n + 1, 2**36 - 5) for n in range(LONGEST + RUN)]
CATEGORY_SEEDS = (1_013_904_223, 1_779_033_703)
UNSPACED = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u1950-\u1aaf\u2e80-\u312f\u3190-\ua4cf\U00020000-\U0003ffff]"
)

Json = dict[str, Any]
Row = tuple[list[str], dict[str, Any] | None]
"""The text that goes into the output, and the model's inputs unless the row was unreadable."""


class Refusal(Exception):
    """Input that can't be scored. The message says why."""


def load(path: Path) -> tuple[Any, Json]:
    """The model's signature and its description."""
    content, sidecar = path.read_bytes(), Path(f"{path}.json")
    try:
        described = json.loads(sidecar.read_bytes())
        if described["format_version"] > FORMAT_VERSION:
            raise Refusal(f"{sidecar} is from a newer pu-keras. Use that version's runner.")
        if described["sha256"] != hashlib.sha256(content).hexdigest():
            raise Refusal(f"{path} is damaged, or {sidecar} belongs to another export.")
        if described["input"]["kind"] not in ("table", "array", "image", "named", "text"):
            raise Refusal(f"{sidecar} is from a newer pu-keras. Use that version's runner.")
    except FileNotFoundError:
        raise Refusal(f"{sidecar} is missing. Copy it from the export, with the model.") from None
    except (ValueError, KeyError, TypeError):
        raise Refusal(f"{sidecar} is damaged. Export the model again.") from None
    interpreter = Interpreter(model_content=content, num_threads=os.cpu_count())
    return interpreter.get_signature_runner("serving_default"), described


def fit(image: Image.Image, shape: list[int]) -> np.ndarray:
    """The image with 8 bits a channel, on white where it was transparent, in `shape`."""
    if image.mode.startswith(("I", "F")):
        values, top = np.nan_to_num(np.asarray(image, "f")), 1 if image.mode == "F" else 65535
        if values.min() < 0 or values.max() > top:
            raise ValueError(f"its values must lie between 0 and {top}")
        image = Image.fromarray(np.rint(values * (255 / top)).astype(np.uint8))
    elif image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("RGB").convert("L" if shape[2] == 1 else "RGB")
    return np.array(image.resize((shape[1], shape[0]), Image.Resampling.BILINEAR)).reshape(shape)


def files_in(source: Path, suffixes: tuple[str, ...]) -> Iterator[tuple[str, Path]]:
    """The name and the path of each file in a folder and its subfolders, or of one file."""
    root, paths, visited = source.parent, [source], set()
    if source.is_dir():
        root, paths = source, []
        for here, folders, files in os.walk(source, followlinks=True):
            if (real := Path(here).resolve()) in visited:
                folders.clear()
                continue
            visited.add(real)
            folders[:] = sorted(f for f in folders if f[0] != "." and f != "__MACOSX")
            paths += [Path(here, f) for f in files if f[0] != "." and f.lower().endswith(suffixes)]
    elif source.suffix.lower() not in suffixes:
        raise Refusal(f"This model reads a folder, or files like {suffixes}. Received: {source}")
    for path in sorted(paths, key=lambda path: path.parts):
        yield os.fsencode(path.relative_to(root).as_posix()).decode(errors="backslashreplace"), path


def image_rows(source: Path, shape: list[int]) -> Iterator[Row]:
    if shape[2] not in (1, 3) or not (source.is_dir() or source.suffix.lower() in SUFFIXES):
        raise Refusal(f"This model reads images of shape {shape}. Received: {source}")
    for name, path in files_in(source, SUFFIXES):
        try:
            formats = ["JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF"]
            with path.open("rb") as file, Image.open(file, formats=formats) as image:
                ImageOps.exif_transpose(image, in_place=True)
                row: Row = [name, ""], {"input": fit(image, shape)}
        except Exception as error:  # Pillow's decoders raise many kinds on damaged files
            unknown = isinstance(error, Image.UnidentifiedImageError) or not str(error)
            row = (
                [name, "empty, damaged or not in a supported format" if unknown else str(error)],
                None,
            )
            print(f"No score for {name}, which can't be read: {row[0][1]}.", file=sys.stderr)
        yield row


def array_rows(path: Path, spec: Json) -> Iterator[Row]:
    shape, images = spec["shape"], spec["kind"] == "image"
    try:
        rows = np.lib.format.open_memmap(path, "r")
    except ValueError:
        raise Refusal(f"This model reads a .npy file of numbers, and {path} is not one.") from None
    pixels = rows.dtype == np.uint8 and rows.ndim in (3, 4)
    found = [*rows.shape[1:], 1] if rows.ndim == (3 if pixels else 1) else list(rows.shape[1:])
    if pixels != images or rows.dtype.kind not in "biuf" or found != shape:
        raise Refusal(
            f"{path} must hold {spec['dtype']} rows of shape {shape}. "
            f"Received: {rows.dtype} of shape {rows.shape}"
        )
    for i, row in enumerate(rows):
        if not (np.abs(row.astype(np.float64)) <= LARGEST).all():
            raise Refusal(f"{path}: row {i} holds NaN or infinity.")
        yield [], {"input": np.asarray(row, spec["dtype"]).reshape(shape)}


def named_rows(path: Path, inputs: Json) -> Iterator[Row]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
            arrays = {name: stored[name] for name in inputs}
    except (zipfile.BadZipFile, KeyError, ValueError):
        raise Refusal(f"{path} must be a .npz file with the arrays {list(inputs)}.") from None
    for name, array in arrays.items():
        shape, dtype = tuple(inputs[name]["shape"]), inputs[name]["dtype"]
        fits = array.shape[1:] == shape or {array.shape[1:], shape} == {(), (1,)}
        if fits and array.ndim and array.dtype.kind in "biuf":
            with np.errstate(all="ignore"):
                typed = array.astype(dtype)
            if (np.isfinite(typed) if dtype == "float32" else typed == array).all():
                arrays[name] = typed.reshape(len(array), *shape)
                continue
        raise Refusal(
            f"{path}: {name!r} must hold finite {dtype} rows of shape {shape}. "
            f"Received: {array.dtype} of shape {array.shape}"
        )
    if len({len(array) for array in arrays.values()}) > 1:
        raise Refusal(f"The arrays in {path} must have one number of rows.")
    for values in zip(*arrays.values(), strict=True):
        yield [], dict(zip(arrays, values, strict=True))


def text_rows(source: Path) -> Iterator[Row]:
    for name, path in files_in(source, TEXT_SUFFIXES):
        try:
            content = path.read_bytes()
            encoding = "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
            row: Row = [name, ""], {"document": content.decode(encoding)}
        except (OSError, UnicodeError) as error:
            row = [name, getattr(error, "strerror", None) or "it is not UTF-8 text"], None
            print(f"No score for {name}, which can't be read: {row[0][1]}.", file=sys.stderr)
        yield row


@cache
def spelled(character: str) -> str:
    """A character in lower case and normal form, between spaces if it is a word of its own."""
    parts = []
    for part in unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold()):
        category = unicodedata.category(part)
        if category[0] == "Z" or category == "Cc" or part == "\u200b":
            parts.append(" ")
        elif category[0] in "LNM" and not UNSPACED.match(part):
            parts.append(part)
        elif category != "Cf":
            parts.append(f" {part} ")
    return "".join(parts)


def ngram_keys(document: str) -> Iterator[int]:
    """The keys of words, pairs, triples of single characters, runs in words, and the heading's."""

    def key(text: str, first: int) -> int:
        return sum(ord(character) * MULTIPLIERS[i] for i, character in enumerate(text, first))

    def chained(first: int, second: int) -> int:
        return -1 - first % PRIME * PRIME - second % PRIME

    def split(text: str) -> tuple[list[str], list[int]]:
        """The words, and the keys of the words and then of their pairs."""
        text = re.sub("[0-9]{5,}", "00000", "".join(map(spelled, text[:MAX_CHARACTERS])))
        words = [f" {word} "[:LONGEST] for word in text.split()]
        keys = [key(word, 0) for word in words]
        return words, [*keys, *map(chained, keys, keys[1:])]

    words, keys = split(document)
    yield from keys
    for i, word in enumerate(words):
        yield from (key(word[j : j + RUN], LONGEST) for j in range(len(word) - RUN + 1))
        if [len(each) for each in words[i : i + 3]] == [3, 3, 3]:
            yield chained(chained(keys[i], keys[i + 1]), keys[i + 2])
    if heading := HEADING.match(document[:HEADING_WITHIN]):
        yield from (chained(0, each) for each in split(heading[1])[1])


def ngram_features(document: str, columns: dict[int, int], rarities: list[float]) -> np.ndarray:
    """The model's input for a document: its TF-IDF vector, of length 1."""
    features = np.zeros(len(rarities), np.float32)
    for key, count in Counter(ngram_keys(document)).items():
        if key in columns:
            features[columns[key]] = (1 + math.log(count)) * rarities[columns[key]]
    return features / (np.linalg.norm(features) or 1)


def with_ngrams(rows: Iterator[Row], ngrams: Json) -> Iterator[Row]:
    """The rows with n-grams in place of their documents, since TFLite can't take text apart."""
    columns = {key: i for i, key in enumerate(ngrams["keys"])}
    for texts, inputs in rows:
        if inputs is not None:
            inputs["ngrams"] = ngram_features(inputs.pop("document"), columns, ngrams["rarities"])
        yield texts, inputs


def normal_form(text: str) -> str:
    """The form in which categories are compared."""
    text = unicodedata.normalize("NFC", text).strip(BLANKS).lower()
    return "" if text in MISSING else re.sub(r"^(-?)0*([0-9]+)(?:\.0+)?$", r"\1\2", text)


@lru_cache(4096)
def category_key(value: str) -> str:
    """The hash that stands for a value in the vocabulary of a private model."""
    parts, key = "".join(unicodedata.normalize("NFD", character) for character in value), 0
    for seed in CATEGORY_SEEDS:
        terms = [(i * 2**21 + ord(character) + seed) % PRIME for i, character in enumerate(parts)]
        for _ in range(4):
            terms = [(term * term + seed) % PRIME for term in terms]
        key = key * PRIME + sum(terms) % PRIME
    return value and f"{key:016x}"


def name_key(text: str) -> str:
    """The text without its letter case, letter width and word separators."""
    return re.sub(r"[\s_.\-]+", "", unicodedata.normalize("NFKC", text).casefold()) or text


def find(names: list[str], name: str) -> list[int]:
    """The positions of a column, whatever its letter case and word separators."""
    if name in names:
        return [i for i, other in enumerate(names) if other == name]
    return [i for i, other in enumerate(names) if name_key(other) == name_key(name)]


class Table:
    """A CSV file, and where the model's columns are in it."""

    def __init__(self, path: Path, columns: list[Json], header: bool):
        self.path, self.columns = path, columns
        self.separator, self.header_line = ",", 0
        self.names, self.positions = self._by_name() if header else self._by_position()

    def records(self, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
        """The line number and the cells of each record. A blank line is none."""
        with self.path.open("rb") as raw:
            encoding = "utf-16" if raw.read(2) in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        with self.path.open(encoding=encoding, newline="") as file:
            reader = csv.reader(
                file, delimiter=self.separator, skipinitialspace=True, strict=strict
            )
            try:
                yield from ((reader.line_num, c) for c in reader if c)
            except UnicodeError:
                raise Refusal(f"{self.path} is not UTF-8 text. Save it as CSV in UTF-8.") from None
            except csv.Error as error:
                raise Refusal(f"{self.path}, line {reader.line_num}: bad CSV ({error}).") from None

    def _by_name(self) -> tuple[list[str], list[int]]:
        wanted = absent = [column["name"] for column in self.columns]
        for separator in ",;\t|":
            self.separator = separator
            for line, cells in islice(self.records(strict=False), 50):
                names = [c.strip(BLANKS) or f"column_{i}" for i, c in enumerate(cells, 1)]
                lacking = [name for name in wanted if not find(names, name)]
                if not lacking and any(find(cells, name) for name in wanted):
                    self.header_line = line
                    return names, [self.position(names, name) for name in wanted]
                absent = min(absent, lacking or absent, key=len)
        raise Refusal(
            f"{self.path} lacks the columns {absent[:20]}. It needs a header, or --no-header if it "
            "is laid out like the training table, and commas, semicolons, tabs or | between cells."
        )

    def _by_position(self) -> tuple[list[str], list[int]]:
        hints = self.columns[0]["hints"]
        full, label = int(hints.get("width", 0)), int(hints.get("label_position", 0))
        for separator in "\t;|,":
            self.separator = separator
            width = len(next(self.records(strict=False), (0, []))[1])
            if width and width in (full, full - bool(label)):
                trained = [int(column["hints"]["position"]) for column in self.columns]
                positions = [i - 1 - (width < full and i > label) for i in trained]
                return [f"column_{i + 1}" for i in range(width)], positions
        raise Refusal(f"With --no-header, {self.path} needs the training table's {full} columns.")

    def position(self, names: list[str], name: str) -> int:
        if len(found := find(names, name)) != 1:
            raise Refusal(f"{self.path} must have one column named {name!r}. It has {len(found)}.")
        return found[0]

    def body(self) -> Iterator[tuple[str, list[str]]]:
        """Each row's place, for messages, and its cells."""
        width, empty_rows = len(self.names), 0
        for line, cells in self.records():
            if line <= self.header_line or [cell.strip(BLANKS) for cell in cells] == self.names:
                continue
            place = f"{self.path}, line {line}"
            if width > 1 and not "".join(cells).strip(BLANKS):
                empty_rows += len(cells) > 1  # they count only if data follows
                continue
            if len(cells) < width or "".join(cells[width:]).strip(BLANKS):
                raise Refusal(f"{place} has {len(cells)} cells, but the table has {width}.")
            if any(self._holds_rows(i, cell) for i, cell in enumerate(cells) if "\n" in cell):
                raise Refusal(
                    f"{place} ends a cell that holds whole rows. Remove its stray quotes."
                )
            yield from [(place, [""] * width)] * empty_rows
            empty_rows = 0
            yield place, cells

    def _holds_rows(self, position: int, cell: str) -> bool:
        """Whether a cell of several lines is rather the rows between two stray quotes."""
        kinds = {i: column["kind"] for i, column in zip(self.positions, self.columns, strict=True)}
        last = len(self.names) - 1
        counts = [line.count(self.separator) for line in cell.split("\n")]
        as_rows = [last - position, *[last] * (len(counts) - 2), position]
        # Prose of two lines may have those few separators by chance.
        return last > 0 and counts == as_rows and (kinds.get(position) != "text" or sum(counts) > 3)

    def survey(self) -> str | None:
        """Refuses rows of units or totals, and returns the decimal mark if the file shows it."""
        numbers = [
            i for i, c in zip(self.positions, self.columns, strict=True) if c["kind"] == "number"
        ]
        marks, place = set(), ""
        sums, last, terms = np.zeros(len(numbers)), np.zeros(len(numbers)), 0
        for count, (place, cells) in enumerate(self.body()):
            texts = [cell.strip(BLANKS).lower() for cell in cells]
            if not count and len(texts) > 1 and set(texts) - {""} == {"-"}:
                raise Refusal(f"{place} looks like a row of units. Delete it.")
            found = [NUMBER.fullmatch(texts[i]) for i in numbers]
            marks |= {n[1] for n in found if n and n[1] and not GROUPED.fullmatch(n[0])}
            sums, terms = sums + last, terms + (last != 0)
            last = np.array([float(n[0].replace(",", ".")) if n else 0 for n in found])
        if np.sum(terms * np.isclose(last, sums, rtol=1e-4) * (last != 0)) >= 5:
            raise Refusal(f"{place} holds the sums of the rows above it. Delete it.")
        if not marks and self.separator == ",":
            marks = {column["hints"].get("decimal", ".") for column in self.columns} - {","}
        return marks.pop() if len(marks) == 1 else None

    def rows(self, keep: list[int], decimal: str | None) -> Iterator[Row]:
        shown = self.survey()
        alike = {
            column["name"]: {
                name_key(v): v for v in column["vocabulary"] if not re.search(r"\d", v)
            }
            for column in self.columns
        }
        for place, cells in self.body():
            codes, texts = [], []
            for column, position in zip(self.columns, self.positions, strict=True):
                if column["kind"] == "text":
                    missing = normal_form(cells[position]) in given_as_missing(column)
                    texts.append("" if missing else cells[position])
                    continue
                try:
                    codes.append(code(cells[position], column, decimal or shown))
                except ValueError as error:
                    cell = f"{cells[position][:60]!r} in column {column['name']!r}"
                    raise Refusal(f"{place}: {cell} can't be read: {error}.") from None
                known = alike[column["name"]]
                if known and not codes[-1] and (twin := known.get(name_key(cells[position]))):
                    print(
                        f"{place}: {cells[position][:60]!r} looks like {twin!r}, but is spelled "
                        "otherwise and counts as a new category.",
                        file=sys.stderr,
                    )
                    known.clear()  # once for each column is enough
            inputs: dict[str, Any] = {"input": np.array(codes, np.float32)} if codes else {}
            if texts:
                inputs["document"] = "\n".join(texts)
            yield [cells[i] for i in keep], inputs


def given_as_missing(column: Json) -> set[str]:
    """What the column's training read as missing, in normal form."""
    return {"", *map(normal_form, json.loads(column["hints"].get("missing", "[]")))}


def code(cell: str, column: Json, decimal: str | None) -> float:
    """The number that the model takes for a cell. The model itself knows markers like -9999."""
    text, normal = cell.strip(BLANKS).lower(), normal_form(cell)
    kind, hints = column["kind"], column["hints"]
    known, missing = column["vocabulary"], normal in given_as_missing(column)
    if kind == "category":
        entry = category_key(normal) if column.get("keyed") else normal
        entry = "" if missing or (normal == "none" and entry not in known) else entry
        return known.index(entry) + 1 if entry in known else 0
    if missing or text in NO_VALUE:
        return math.nan
    if (kind == "boolean" or hints.get("values") == "binary") and normal in BOOLEANS:
        return BOOLEANS[normal]
    if kind == "date" and DATE.fullmatch(text):
        time = datetime.datetime.fromisoformat(text.upper())
        return time.replace(tzinfo=time.tzinfo or datetime.UTC).timestamp() / 86400
    if kind == "number" and (number := NUMBER.fullmatch(text)):
        if GROUPED.fullmatch(text) and number[1] != decimal:
            raise ValueError("remove its mark if it separates thousands, or name it with --decimal")
        size = abs(value := float(text.replace(",", ".")))
        if size <= 3.41e38 or 1.79e308 <= size < math.inf:  # the largest floats mark no data
            return math.copysign(min(size, LARGEST), value)
    if hints.get("infinite") == "missing" and text.lstrip("+-") in ("inf", "infinity", "∞"):
        return math.nan
    if hints.get("misfits") == "missing" and not re.search(r"\d", text):
        return math.nan  # as in the training table
    forms = {"number": "1234.5", "date": "2024-01-31 or 2024-01-31T12:30:00Z"}
    raise ValueError(f"write it like {forms.get(kind, 'yes or no')}, or leave it empty")


def harmless(text: str) -> str:
    """A cell that no spreadsheet runs as a formula, whichever separator it splits at."""
    negative = re.fullmatch(r"-[0-9]*[.,]?[0-9]+(?:[eE][+-]?[0-9]+)?", text)
    risky = re.match(rf"[\t\r]|{SIGN}", text) and not negative
    return "'" * bool(risky) + re.sub(rf"([;\t\r\n])({SIGN})", r"\1'\2", text)


def write(model: Any, names: list[str], rows: Iterator[Row], file: Any) -> int:
    """Writes the scores, and returns how many rows there were."""
    writer, count = csv.writer(file), 0
    writer.writerow([harmless(name + "_input" * (name in OUTPUTS)) for name in names] + OUTPUTS)
    while batch := list(islice(rows, BATCH)):
        readable = [row for _, row in batch if row is not None]
        found = dict.fromkeys(OUTPUTS, ())
        if readable:
            found = model(**{key: np.stack([row[key] for row in readable]) for key in readable[0]})
        scores = zip(*(found[name] for name in OUTPUTS), strict=True)
        for texts, row in batch:
            numbers = ("", "") if row is None else next(scores)
            writer.writerow([*map(harmless, texts), *map(str, numbers)])
        count += len(batch)
    return count


def score(options: argparse.Namespace) -> None:
    source, out = options.input, options.out
    if not source.exists():
        raise Refusal(f"{source} does not exist.")
    if out.exists() and (not options.overwrite or not out.is_file()):
        raise Refusal(
            f"{out} already exists. Choose another path, or replace a file with --overwrite."
        )
    model, described = load(options.model)
    spec = described["input"]
    if spec["kind"] == "table":
        csv.field_size_limit(MAX_CELL)
        table = Table(source, spec["columns"] + spec.get("texts", []), header=not options.no_header)
        keep = list(dict.fromkeys(table.position(table.names, name) for name in options.keep))
        names, rows = [table.names[i] for i in keep], table.rows(keep, options.decimal)
    elif options.keep or options.decimal or options.no_header:
        raise Refusal(f"--keep, --decimal and --no-header are for tables, not {spec['kind']} rows.")
    elif spec["kind"] == "named":
        names, rows = [], named_rows(source, spec["inputs"])
    elif spec["kind"] == "text":
        names, rows = ["file", "error"], text_rows(source)
    elif spec["kind"] == "array" or source.suffix.lower() == ".npy":
        names, rows = [], array_rows(source, spec)
    else:
        names, rows = ["file", "error"], image_rows(source, spec["shape"])
    if "ngrams" in described:
        rows = with_ngrams(rows, described["ngrams"])
    out.parent.mkdir(parents=True, exist_ok=True)
    draft = out.with_name(f".{out.name[:40]}.{os.getpid()}")
    try:
        with draft.open("x", encoding="utf-8", newline="") as file:
            if not write(model, names, rows, file):
                raise Refusal(f"{source} holds nothing to score.")
        draft.replace(out)
    finally:
        draft.unlink(missing_ok=True)


class Once(argparse.Action):
    """Stores an option's value, and refuses a second one."""

    def __call__(self, parser: Any, namespace: Any, value: Any, name: str | None = None) -> None:
        if getattr(namespace, self.dest) is not None:
            parser.error(f"{name} takes one value, but is given twice. Give it once.")
        setattr(namespace, self.dest, value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path, help="a .tflite file from `pu-keras export`")
    parser.add_argument("input", type=Path, help="a CSV, .npy or .npz file, or images or texts")
    parser.add_argument("--out", action=Once, type=Path, required=True, help="the CSV of scores")
    parser.add_argument("--overwrite", action="store_true", help="replace it if it exists")
    parser.add_argument("--keep", action="append", default=[], help="a column to copy into it")
    parser.add_argument("--decimal", action=Once, choices=[".", ","], help="the decimal mark")
    parser.add_argument("--no-header", action="store_true", help="read columns by position")
    try:
        score(parser.parse_args())
    except (Refusal, OSError) as error:
        parser.exit(2, f"Error: {error}\n")


if __name__ == "__main__":
    main()
