"""The files in a model folder's `rows/`: those of each batch, and the latest model's scores."""

from __future__ import annotations

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from pu_keras.data.inputs.registry import spec_from_json
from pu_keras.estimates.labeling import Labeling
from pu_keras.migrations.folders import upgraded_labeling
from pu_keras.search.store.contents import ArrayContents, Contents, TableContents
from pu_keras.search.store.records import Batch, Model, Settings
from pu_keras.search.store.rows import RowIndex
from pu_keras.utils.deferred import pl
from pu_keras.utils.errors import PUError

ROWS = "rows"


def new_name(kind: str) -> str:
    """A name for the files of a "batch" or a "model" that no earlier search in the folder used."""
    return f"{kind}-{secrets.token_hex(4)}"


@dataclass(frozen=True, eq=False)
class BatchFiles:
    """A batch's index, as `batch_index` makes it, and a function that opens its contents."""

    index: pl.DataFrame
    open_contents: Callable[[], Contents | None]

    @cached_property
    def contents(self) -> Contents | None:
        return self.open_contents()

    def write(self, stem: Path) -> None:
        self.index.write_parquet(f"{stem}.parquet")
        if self.contents is not None:
            self.contents.write(stem)

    @classmethod
    def read(cls, stem: Path, batch: Batch, settings: Settings) -> BatchFiles:
        def contents() -> Contents | None:
            if batch.layout is None:
                return None
            if "arrays" in batch.layout:
                return ArrayContents.read(stem, batch.layout, spec_from_json(settings.spec))
            return TableContents.read(stem, batch.layout)

        try:
            return cls(pl.read_parquet(Path(f"{stem}.parquet").read_bytes()), contents)
        except (OSError, pl.exceptions.PolarsError) as error:
            raise PUError(f"{stem}.parquet is missing or damaged. Restore it.") from error


@dataclass(frozen=True, eq=False)
class ModelScores:
    """What a training found out about the rows that it had, which have these `keys`.

    Attributes:
        scores: Each row's score from a model that didn't train on it.
        probabilities: Its probability of being positive if it is open, as the report gives it.
        values: What each row is worth if it is positive, if a column says so.
        vectors: A pretrained network's vector of each row, if training used one.
        given_values: The `values` as the column has them. Release 0.3.0 didn't keep those.
    """

    keys: np.ndarray
    scores: np.ndarray
    probabilities: np.ndarray
    labeling: Labeling
    values: np.ndarray | None = None
    vectors: np.ndarray | None = None
    given_values: np.ndarray | None = None

    def by_position(self, rows: RowIndex, values: np.ndarray, missing: float) -> np.ndarray:
        """One of its arrays for the search's `rows`, with `missing` for those that it lacks."""
        found = np.full((len(rows), *values.shape[1:]), missing, values.dtype)
        found[rows.positions(self.keys)] = values
        return found

    def write(self, stem: Path) -> None:
        arrays: dict[str, Any] = {"keys": self.keys, "scores": self.scores, "values": self.values}
        arrays |= {"probabilities": self.probabilities, "given_values": self.given_values}
        arrays["vectors"] = None if self.vectors is None else self.vectors.astype(np.float16)
        arrays |= {f"labeling/{name}": a for name, a in self.labeling.to_stored()[1].items()}
        present = {name: array for name, array in arrays.items() if array is not None}
        np.savez(f"{stem}.npz", allow_pickle=False, **present)

    @classmethod
    def read(cls, stem: Path, model: Model) -> ModelScores:
        try:
            with np.load(f"{stem}.npz", allow_pickle=False) as file:
                arrays = dict(file)
        except (OSError, ValueError, BadZipFile) as error:
            raise PUError(
                f"{stem}.npz is missing or damaged. Restore it, or run update."
            ) from error
        own = {name.partition("/")[2]: arrays.pop(name) for name in [*arrays] if "/" in name}
        return cls(labeling=Labeling.from_stored(*upgraded_labeling(model.labeling, own)), **arrays)


Files = BatchFiles | ModelScores
