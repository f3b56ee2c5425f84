"""A table that has text columns."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pu_keras.data.inputs.raw import INPUT, Raw
from pu_keras.data.inputs.rows import Rows
from pu_keras.data.inputs.spec import Column, Inputs, Shown, Tensor
from pu_keras.data.inputs.table.spec import TableSpec
from pu_keras.data.inputs.text import documents
from pu_keras.data.inputs.text.documents import TEXT, Authors
from pu_keras.data.inputs.text.words import WordUnits, candidates
from pu_keras.data.inputs.units import Units
from pu_keras.data.tables.cells import listing
from pu_keras.utils.limits import Limits

if TYPE_CHECKING:
    from pu_keras.data.inputs.encoding import Encoder


@dataclass(frozen=True)
class TextTableSpec(TableSpec):
    """A raw row has "text", a string for each of `texts`, and "input" if there are `columns`."""

    authors: Authors = field(default_factory=dict, compare=False, repr=False)

    @property
    def plain(self) -> TableSpec:
        """The table without its text."""
        return TableSpec(self.columns, self.id_name)

    @property
    def tensors(self) -> dict[str, Tensor]:
        others = self.plain.tensors if self.columns else {}
        return others | {TEXT: Tensor((len(self.texts),), "string")}

    def to_json(self) -> dict[str, Any]:
        return self.plain.to_json() | {"texts": [*map(asdict, self.texts)]}

    def arrays(self, rows: Rows, texts: dict[str, np.ndarray]) -> dict[str, Any]:
        cells = [documents.as_documents(column.name, texts[column.name]) for column in self.texts]
        return ({INPUT: rows} if self.columns else {}) | {TEXT: np.stack(cells, axis=1)}

    def fitted(
        self,
        inputs: Inputs,
        index: np.ndarray,
        groups: np.ndarray | None = None,
        private: bool = False,
    ) -> TableSpec:
        spec = replace(self, authors=documents.authors(self.documents(inputs, index), groups))
        return TableSpec.fitted(spec, inputs, index, groups, private) if self.columns else spec

    def documents(self, inputs: Inputs, index: np.ndarray) -> np.ndarray:
        return documents.joined({TEXT: inputs.arrays[TEXT][index]})

    def raw(self, inputs: Inputs, index: np.ndarray) -> Raw:
        others = {INPUT: self.plain.raw(inputs, index)} if self.columns else {}
        return others | {TEXT: inputs.arrays[TEXT][index]}

    def from_documents(self, texts: np.ndarray) -> Raw:
        """Rows that hold `texts` in the first text column, and nothing in any other column."""
        cells = np.full((len(texts), len(self.texts)), "", object)
        cells[:, 0] = texts
        missing = [0 if column.kind == "category" else np.nan for column in self.columns]
        others = np.tile(np.array(missing, np.float32), (len(texts), 1))
        return self.with_features({TEXT: cells}, others)

    def encoder(self, raw: Raw, standardized: bool) -> "Encoder":
        from pu_keras.data.inputs.text import encoding

        others = self.plain.encoder(raw[INPUT], standardized) if self.columns else None
        return encoding.topics_beside(self, raw, self.authors, others)

    def views(self, raw: Raw, total: int, limits: Limits) -> dict[str, "Encoder"]:
        from pu_keras.data.inputs.text import encoding

        views = encoding.views(self, raw, self.authors, total, limits)
        if self.columns:
            others = self.plain.views(raw[INPUT], total, replace(limits, backbone=None))
            views |= {name: encoding.beside_text(self, view) for name, view in others.items()}
        return views

    def features(self, raw: Raw) -> tuple[tuple[Column, ...], np.ndarray]:
        return self.columns, raw.get(INPUT, np.empty((len(raw[TEXT]), 0), np.float32))

    def with_features(self, raw: Raw, values: np.ndarray) -> Raw:
        return raw | {INPUT: values} if self.columns else raw

    def exact_features(
        self, inputs: Inputs, index: np.ndarray
    ) -> tuple[tuple[Column, ...], np.ndarray]:
        if self.columns:
            return self.plain.exact_features(inputs, index)
        return (), np.empty((len(index), 0))

    def measures(self, raw: Raw) -> tuple[tuple[Column, ...], np.ndarray]:
        cells = zip(self.texts, raw[TEXT].T, strict=True)
        parts = [self.features(raw), *(documents.measures(c.name, texts) for c, texts in cells)]
        columns = tuple(column for found, _ in parts for column in found)
        return columns, np.concatenate([values for _, values in parts], axis=1)

    def units(
        self,
        raw: Raw,
        references: np.ndarray,
        cells: Sequence[dict[str, str]] | None,
        score: Callable[[Raw], np.ndarray],
    ) -> Units:
        words = candidates(documents.joined(raw).tolist(), lambda w: score(self.from_documents(w)))
        others = self.plain.units(raw[INPUT], references, cells, score) if self.columns else None
        names = [column.name for column in self.texts]
        return _TableUnits(others, len(self.columns), WordUnits(raw[TEXT], words), names)

    def notes(self) -> list[str]:
        return [
            f"The model reads the text in {listing([column.name for column in self.texts])}. Text "
            "that was written after the outcome was known gives the label away, and new rows won't "
            "have it."
        ]

    def show(self, inputs: Inputs, index: np.ndarray) -> list[Shown]:
        shown = self.plain.show(inputs, index) if self.columns else [Shown()] * len(index)
        names = [column.name for column in self.texts]
        return [
            replace(row, documents=dict(zip(names, texts, strict=True)))
            for row, texts in zip(shown, inputs.arrays[TEXT][index], strict=True)
        ]


def spec_of(columns: Sequence[Column], id_name: str | None = None) -> TableSpec:
    """The spec for `columns` of any kind."""
    texts = tuple(column for column in columns if column.kind == "text")
    others = tuple(column for column in columns if column.kind != "text")
    return (TextTableSpec if texts else TableSpec)(others, id_name, texts)


@dataclass(frozen=True)
class _TableUnits:
    """The units of a row's `count` other `columns`, and then the `words` of its text."""

    columns: Units | None
    count: int
    words: WordUnits
    text_names: list[str]

    @property
    def most_walks(self) -> int:
        return self.words.most_walks * (1 if self.columns is None else 2)

    def differing(self, reference: int) -> np.ndarray:
        parts = [self.words] if self.columns is None else [self.columns, self.words]
        return np.concatenate([part.differing(reference) for part in parts], axis=1)

    def mixed(self, rows: np.ndarray, reference: int, present: np.ndarray) -> Raw:
        raw = {TEXT: self.words.mixed(rows, reference, present[:, self.count :])}
        if self.columns is not None:
            raw[INPUT] = self.columns.mixed(rows, reference, present[:, : self.count])
        return raw

    def name(self, row: int, unit: int) -> str:
        if self.columns is not None and unit < self.count:
            return self.columns.name(row, unit)
        return self.words.name(row, unit - self.count)

    def reason(self, row: int, unit: int) -> str:
        if self.columns is not None and unit < self.count:
            return self.columns.reason(row, unit)
        column = self.text_names[self.words.column(row, unit - self.count)]
        return f"{column} has '{self.name(row, unit)}'"
