"""`Store`: a search's ledger and its rows, in a model folder or in memory."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from pu_keras.classifier.overwriting import LEDGER
from pu_keras.search.store import ledger
from pu_keras.search.store.contents import Contents
from pu_keras.search.store.files import ROWS, BatchFiles, Files, ModelScores
from pu_keras.search.store.records import Batch, Model, Record
from pu_keras.search.store.state import SearchState
from pu_keras.utils.errors import PUError
from pu_keras.utils.files import flush, share_like, writing


class Store:
    """Several stores, in one process or in many, may work on one `folder` at once.

    Read `state` inside `reading`, and call `add` inside `changing`. A store without a folder lives
    in memory, until `write_to` gives it one.
    """

    def __init__(self, folder: Path | None = None):
        self.folder, self._lock, self._is_changing = folder, threading.RLock(), False
        self._files: dict[str, Files] = {}
        self._replay([])

    @contextmanager
    def reading(self) -> Iterator[SearchState]:
        """Yields the state with all that others have written. Other threads wait meanwhile."""
        with self._lock:
            if self.folder is not None and not self._is_changing:
                with ledger.transaction(self.folder / LEDGER) as file:
                    self._catch_up(file)
            yield self.state

    @contextmanager
    def changing(self) -> Iterator[SearchState]:
        """Yields the state, and then keeps all records that the block has added, or none."""
        with self._lock:
            if self._is_changing:
                yield self.state
                return
            kept, self._is_changing = len(self.state.records), True
            try:
                if self.folder is None:
                    yield self.state
                    return
                with ledger.transaction(self.folder / LEDGER, write=True) as file:
                    self._catch_up(file)
                    kept = len(self.state.records)
                    yield self.state
                    self._write(self.folder, file, kept)
            except BaseException:
                if len(self.state.records) > kept:
                    self._replay(self.state.records[:kept])
                raise
            finally:
                self._is_changing = False

    def add(self, record: Record, files: Files | None = None) -> None:
        """Appends a record. A batch and a model come with their `files`."""
        assert self._is_changing or self.folder is None
        if isinstance(record, Batch | Model) and files is not None:
            self._files[record.name] = files
        self.state.add(record)

    def draft(self) -> Store:
        """A copy in memory, on which to try changes without holding others up."""
        copy = Store()
        with self.reading() as state:
            for record in state.records:
                copy.add(record, self._files_to_copy(record))
        return copy

    def add_from(self, draft: Store, start: int) -> None:
        """Adds a draft's records from the step `start` on."""
        for record in draft.state.records[start:]:
            self.add(record, draft._files_to_copy(record))

    def write_to(self, folder: Path, check: Callable[[], object] = lambda: None) -> None:
        """Writes the whole search to `folder`, in place of any other that `check` lets go."""
        path = folder / LEDGER
        draft = path if path.exists() else folder / f".{LEDGER}.new"  # no kill leaves an empty one
        with ledger.transaction(draft, write=True, create=True) as file:
            check()
            self.write_in(file)
        if draft != path:
            share_like(folder, draft)
            draft.replace(path)
            flush(folder)

    def write_in(self, file: ledger.Transaction) -> None:
        """Writes the whole search to an open ledger, and its files beside that."""
        with self.reading():
            file.start_anew()
            self._write(file.path.parent, file, 0)

    def remove_unused_files(self) -> None:
        """Removes what killed runs and earlier models left. No update may run meanwhile."""
        assert self.folder is not None
        with self.reading() as state:  # a reader may still be loading the model before the last
            used = {batch.name for batch in state.batches}
            used |= {model.name for model in [*state.models.values()][-2:]}
        for pattern in ("batch-*", "model-*"):
            for path in (self.folder / ROWS).glob(pattern):
                if path.name.partition(".")[0] not in used:
                    with suppress(OSError):
                        path.unlink()

    def batch_files(self, batch: Batch) -> BatchFiles:
        if batch.name not in self._files:
            self._files[batch.name] = BatchFiles.read(self._stem(batch), batch, self.state.settings)
        files = self._files[batch.name]
        assert isinstance(files, BatchFiles)
        return files

    @property
    def lacks_rows(self) -> bool:
        """Whether some rows came with an earlier release, and their contents are still to come."""
        kept = np.array([batch.layout is not None for batch in self.state.batches])
        return not kept[self.state.rows.batches].all()

    def contents(self, batch: int) -> Contents | None:
        """The contents of the batch with this number, or None if they are still to come."""
        return self.batch_files(self.state.batches[batch]).contents

    def scores(self) -> ModelScores | None:
        """The latest model's scores."""
        if (model := self.state.model) is None:
            return None
        if model.name not in self._files:
            self._files = {name: f for name, f in self._files.items() if isinstance(f, BatchFiles)}
            self._files[model.name] = ModelScores.read(self._stem(model), model)
        files = self._files[model.name]
        assert isinstance(files, ModelScores)
        return files

    def _stem(self, record: Batch | Model) -> Path:
        assert self.folder is not None
        return self.folder / ROWS / Path(record.name).name

    def _files_to_copy(self, record: Record) -> Files | None:
        if isinstance(record, Batch):
            return self.batch_files(record)
        return self.scores() if record is self.state.model else None

    def _replay(self, records: list[Record]) -> None:
        self.state = SearchState(lambda batch: self.batch_files(batch).index)
        for record in records:
            self.state.add(record)

    def _catch_up(self, file: ledger.Transaction) -> None:
        if not file.version or (began := file.began()) is None:
            raise PUError(f"{file.path} is empty, so the search's verdicts are gone. Restore it.")
        if self.state.records and self.state.began != began:
            self._replay([])  # another search has taken this one's place
        for record in file.read(len(self.state.records)):
            self.state.add(record)

    def _write(self, folder: Path, file: ledger.Transaction, start: int) -> None:
        """Writes the records from `start` on. Their files are on the disk before they are."""
        records, rows = self.state.records[start:], folder / ROWS
        for record in records:
            if isinstance(record, Batch | Model) and (files := self._files_to_copy(record)):
                with writing(rows):
                    if not rows.exists():
                        rows.mkdir()
                        share_like(folder, rows)
                    files.write(rows / record.name)
                    for path in rows.glob(f"{record.name}.*"):
                        share_like(folder, path)
                        flush(path)
                    flush(rows)
                    flush(folder)
        file.append(start, records)
