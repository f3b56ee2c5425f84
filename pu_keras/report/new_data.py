"""Opens the input of `evaluate`, its labels and its output."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pu_keras.classifier import manifest
from pu_keras.classifier.new_input import NewInput
from pu_keras.data.inputs.array.files import read_array
from pu_keras.data.inputs.kind import NEGATIVE, POSITIVE, UNKNOWN, is_npy, is_path
from pu_keras.data.inputs.registry import kind_of
from pu_keras.data.inputs.spec import InputSpec
from pu_keras.data.inputs.table.labels import parse_labels
from pu_keras.data.tables.cells import MISSING, Cells, cell_text, name_key
from pu_keras.data.tables.options import as_list
from pu_keras.utils.deferred import pl
from pu_keras.utils.errors import PUError
from pu_keras.utils.files import PathLike, check_free


@dataclass(frozen=True)
class NewLabels:
    """The argument `name` ("truth" or "label"), which is a column's name or a value for each row.

    The values may be in a `.npy` file.
    """

    name: str
    source: Any
    positive_value: Any

    @classmethod
    def of(cls, truth: Any, label: Any, positive_value: Any) -> NewLabels | None:
        if truth is not None and label is not None:
            raise PUError(
                "Give either `truth`, where a no means negative, or `label`, where it means "
                "unlabeled."
            )
        if truth is None and label is None:
            if positive_value is not None:
                raise PUError("`positive_value` has no effect without `truth` or `label`.")
            return None
        name, source = ("label", label) if truth is None else ("truth", truth)
        if is_npy(source) and not Path(source).is_file():
            raise PUError(f"{source} (`{name}`) does not exist.")
        return cls(name, source, positive_value)

    @property
    def column(self) -> str | None:
        """The column of the input that holds the labels, if one does."""
        return str(self.source) if is_path(self.source) and not is_npy(self.source) else None

    def column_among(self, names: Collection[str]) -> str:
        """The name of `column` as the input spells it."""
        return next(name for name in reversed([*names]) if self._is_column(name))

    def _is_column(self, name: str) -> bool:
        return name_key(name) in (name_key(str(self.column)), name_key(f"column_{self.column}"))

    def parse(self, cells: np.ndarray | None, rows: int) -> np.ndarray:
        """1, -1 or 0 for each of the `rows`. `cells` are those of `column`."""
        values = self.source if cells is None else cells
        if is_npy(self.source):
            stored = read_array(Path(self.source))
            values = stored[np.arange(len(stored))]
        labels = self._signs(values)
        if len(labels) != rows:
            raise PUError(
                f"`{self.name}` must have one entry for each of the {rows:,} rows. "
                f"Received: {len(labels):,}"
            )
        if not (labels == POSITIVE).any() or (labels == POSITIVE).all():
            raise PUError(
                f"`{self.name}` must mark some rows as positive, and not all. Received: "
                f"{(labels == POSITIVE).sum():,} positive of {rows:,}"
            )
        if self.name == "truth" and not (labels == NEGATIVE).any():
            raise PUError(
                "`truth` has no negative, since an empty label means that nobody knows. To give "
                "known positives alone, use --label (`label` in Python)."
            )
        return labels

    def _signs(self, values: Any) -> np.ndarray:
        values = np.asarray(values, object)
        if values.ndim == 0 or values.size != len(values):
            raise PUError(
                f"`{self.name}` must hold one label for each row. Received shape: {values.shape}"
            )
        texts = pl.Series([cell_text(value) for value in values.ravel()], dtype=pl.String)
        filled = ~Cells(texts).among(MISSING)
        signs = np.full(len(texts), UNKNOWN)
        if filled.any():
            positive = parse_labels(texts.filter(filled), self.positive_value, self.name)
            signs[filled] = np.where(positive, POSITIVE, NEGATIVE)
        return signs if self.name == "truth" else np.maximum(signs, UNKNOWN)


def open_input(
    spec: InputSpec, x: Any, labels: NewLabels | None, options: dict[str, Any]
) -> NewInput:
    """Opens `x`, so that its chunks keep the column of the `labels`."""
    if labels is None or labels.column is None or isinstance(x, NewInput):
        return NewInput.open(spec, x, **options)
    if "keep" not in kind_of(spec).options:
        raise PUError(
            f"`{labels.name}` must be a .npy file with a label for each row, since this classifier "
            f"reads no table. Received: {labels.column!r}"
        )
    keep = [*as_list(options.get("keep")), labels.column]
    try:
        return NewInput.open(spec, x, **options | {"keep": keep})
    except PUError as error:
        asked = f"{labels.column!r} (--keep, `keep` in Python)"
        meant = f"{labels.column!r} (--{labels.name}, `{labels.name}` in Python)"
        raise PUError(str(error).replace(asked, meant)) from None


def check_report_target(out: PathLike | None, overwrite: bool) -> None:
    """Refuses a folder that is taken. `overwrite` replaces an earlier evaluation, and no more."""
    if out is None:
        if overwrite:
            raise PUError("`overwrite` has no effect without `out`.")
        return
    out = check_free(out, overwrite, folder=True)
    if out.resolve() == Path.cwd().resolve():
        raise PUError(f"The report's folder must not be the current folder. Received: {out}")
    names = {file.name for file in out.glob("*")} - {".DS_Store"}
    if names and not (names <= {manifest.REPORT, manifest.PAGE} and _is_evaluation(out)):
        raise PUError(
            f"{out} holds {', '.join(sorted(names)[:3])}, and is no report of `evaluate`. "
            "Replacing the folder would lose that. Choose another path."
        )


def _is_evaluation(folder: Path) -> bool:
    try:
        return "evaluated" in manifest.read_json(folder, manifest.REPORT)
    except PUError:
        return False
