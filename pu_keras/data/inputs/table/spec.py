"""What a table's row looks like."""

from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pu_keras.data.inputs.raw import INPUT, Raw
from pu_keras.data.inputs.rows import Rows
from pu_keras.data.inputs.spec import Column, Inputs, InputSpec, Shown, Tensor
from pu_keras.utils.limits import Limits

if TYPE_CHECKING:
    from pu_keras.data.inputs.encoding import Encoder

MIN_CATEGORY_ROWS = MIN_CATEGORY_GROUPS = 3
"""A rarer value teaches nothing, and would put one person's data into exported files."""
MIN_PRIVATE_ROWS = 20
"""Where no group says whose the rows are, fewer may well be one person's."""

MAX_VOCABULARY = 256
_HUGE = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class TableSpec(InputSpec):
    """A row is one float32 code for each of `columns`. The column `id_name` named the rows.

    A table that has `texts` is a `TextTableSpec`.
    """

    kind = "table"
    columns: tuple[Column, ...]
    id_name: str | None = None
    texts: tuple[Column, ...] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.columns),)

    @property
    def tensors(self) -> dict[str, Tensor]:
        return {INPUT: Tensor(self.shape, "float32")}

    def to_json(self) -> dict[str, Any]:
        value = {"kind": self.kind, "shape": self.shape, "columns": [*map(asdict, self.columns)]}
        return value if self.id_name is None else value | {"id_name": self.id_name}

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> Any:
        columns, texts = (
            tuple(Column(**c | {"vocabulary": tuple(c["vocabulary"])}) for c in part)
            for part in (value["columns"], value.get("texts", ()))
        )
        return cls(columns, value.get("id_name"), texts)

    def layout(self) -> str:
        return "the columns " + ", ".join(f"{c.name} ({c.kind})" for c in self.all_columns)

    @property
    def all_columns(self) -> tuple[Column, ...]:
        return self.columns + self.texts

    def arrays(self, rows: Rows, texts: dict[str, np.ndarray]) -> dict[str, Any]:
        """The arrays of `Inputs`, from what the reader returns."""
        return {INPUT: rows}

    def fitted(
        self,
        inputs: Inputs,
        index: np.ndarray,
        groups: np.ndarray | None = None,
        private: bool = False,
    ) -> "TableSpec":
        """Gives each category column the values that are common in the rows at `index`."""
        columns, rows = list(self.columns), inputs.rows[index]
        fewest = MIN_PRIVATE_ROWS if private and groups is None else MIN_CATEGORY_ROWS
        for i, column in enumerate(columns):
            if column.kind == "category":
                found, codes = inputs.levels[column.name], rows[:, i].astype(int)
                if "none" in found:  # it counts as missing, as it does in pandas
                    found = [*found, ""]
                    codes[codes == found.index("none")] = found.index("")
                counts = np.bincount(codes, minlength=len(found))
                if groups is not None:
                    counts *= _are_shared(codes, groups, len(found))
                ranked = sorted(zip(-counts, found, strict=True))[:MAX_VOCABULARY]
                common = tuple(value for count, value in ranked if -count >= fewest)
                columns[i] = replace(column, vocabulary=common, keyed=False)
        spec = replace(self, columns=tuple(columns))
        return spec.with_keys() if private else spec

    def with_keys(self) -> "TableSpec":
        return replace(self, columns=tuple(column.with_keys() for column in self.columns))

    def raw(self, inputs: Inputs, index: np.ndarray) -> Raw:
        """The reader numbers categories as it meets them, and the model by its vocabulary."""
        rows = inputs.rows[index]
        raw = np.clip(rows, -_HUGE, _HUGE).astype(np.float32)
        for i, column in enumerate(self.columns):
            if column.kind == "category":
                levels, found = inputs.levels[column.name], rows[:, i].astype(int)
                present = np.flatnonzero(np.bincount(found))
                codes = np.zeros(len(levels), np.float32)
                codes[present] = [column.code(levels[j]) for j in present]
                raw[:, i] = codes[found]
        return raw

    def worth(self, raw: Raw, as_given: bool = False) -> np.ndarray | None:
        for i, column in enumerate(self.columns):
            if "value" in column.hints:
                values = self.features(raw)[1][:, i].astype(float)
                filled = np.nan_to_num(values, nan=float(column.hints["value"]))
                return values if as_given else np.maximum(filled, 0)
        return None

    def encoder(self, raw: Raw, standardized: bool) -> "Encoder":
        from pu_keras.data.inputs import encoding

        return encoding.Encoder(self, encoding.fit_columns(raw, "standard", self.columns))

    def views(self, raw: Raw, total: int, limits: Limits) -> dict[str, "Encoder"]:
        from pu_keras.data.inputs import encoding

        encoding.refuse_backbone(self, limits)
        return encoding.column_views(self, raw, self.columns)

    def features(self, raw: Raw) -> tuple[tuple[Column, ...], np.ndarray]:
        return self.columns, raw

    def exact_features(
        self, inputs: Inputs, index: np.ndarray
    ) -> tuple[tuple[Column, ...], np.ndarray]:
        columns = tuple(
            replace(column, vocabulary=tuple(inputs.levels.get(column.name, ())), keyed=False)
            for column in self.columns
        )
        return columns, inputs.rows[index] + [column.kind == "category" for column in columns]

    def show(self, inputs: Inputs, index: np.ndarray) -> list[Shown]:
        def cells(row: np.ndarray) -> dict[str, str]:
            pairs = zip(self.columns, row, strict=True)
            return {c.name: _cell(c, value, inputs.levels.get(c.name, [])) for c, value in pairs}

        return [Shown(cells(row)) for row in inputs.rows[index]]


def _are_shared(codes: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """Which of `count` codes occur in several groups, or in all where there are fewer."""
    distinct, numbers = np.unique(groups, return_inverse=True)
    once_a_group = np.unique(numbers * count + codes) % count
    return np.bincount(once_a_group, minlength=count) >= min(MIN_CATEGORY_GROUPS, len(distinct))


def _cell(column: Column, value: float, levels: list[str]) -> str:
    if np.isnan(value):
        return ""
    if column.kind == "category":
        return levels[int(value)]
    if column.kind == "date":
        return str(np.datetime64(round(value * 86400), "s")).removesuffix("T00:00:00")
    if column.kind == "boolean":
        return "yes" if value else "no"
    return f"{value:.12g}"
