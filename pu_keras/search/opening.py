"""Opens the search in a model folder, whichever release wrote it."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from pu_keras.classifier import manifest
from pu_keras.classifier.overwriting import LEDGER
from pu_keras.data.provenance import Provenance
from pu_keras.data.pudata import PUData
from pu_keras.data.sources import listed
from pu_keras.migrations import ledgers
from pu_keras.search.store import ledger
from pu_keras.search.store.files import ROWS
from pu_keras.search.store.store import Store
from pu_keras.search.upgrading.files import TrainingFiles
from pu_keras.search.upgrading.ledger import upgraded_store
from pu_keras.search.upgrading.rows import fill_rows
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError

UPDATE_LOCK = ".update.lock"


def open_store(folder: Path, *, upgrade: bool = True) -> Store | None:
    """The folder's search, or None if it has none, as a private folder and one of 0.2.0 don't.

    One of release 0.3.0 is upgraded in place, or in memory if the folder is read-only or `upgrade`
    is False. It takes its rows in, if its files still hold them.
    """
    if not (path := folder / LEDGER).is_file():
        if any((folder / ROWS).glob("batch-*")) or (folder / ledgers.ROSTER).exists():
            raise PUError(f"{path} is gone, and the search's verdicts with it. Restore it.")
        return None
    with ledger.transaction(path) as file:
        events = ledgers.read_events(file.database) if file.version == 1 else None
    store = Store(folder)
    if events is not None and upgrade and os.access(folder, os.W_OK) and os.access(path, os.W_OK):
        with update_lock(folder), ledger.transaction(path, write=True) as file:
            if file.version == 1:  # no other program has upgraded it meanwhile
                upgraded_store(folder, ledgers.read_events(file.database)).write_in(file)
    elif events is not None:
        store = upgraded_store(folder, events)
    with store.reading():
        lacks_rows = store.lacks_rows
    if lacks_rows and (upgrade or store.folder is None):
        with suppress(PUError):  # whoever needs the rows says how to bring them
            take_old_rows(store, folder)
    return store


def take_old_rows(store: Store, folder: Path, given: Any = None) -> list[Any]:
    """Fills an upgraded search from its files, or from the `given` ones where those have changed.

    Returns the given sources that aren't among its files.
    """
    data, others, options = given, [], store.state.settings.reading
    if not isinstance(given, PUData):
        provenance = Provenance(**manifest.read(folder)["provenance"])
        files = TrainingFiles.find(provenance, given, moved_only=True)
        if files.others and len(files.others) == len(listed(given)):
            files = TrainingFiles.find(provenance, given)  # they are all there, but have changed
        with progress.verbosity(False):
            data, others = files.read(options.get("id")), files.others
    with update_lock(store.folder):
        draft = store.draft()
        start = len(draft.state.records)
        fill_rows(draft, data)
        with store.changing():
            store.add_from(draft, start)
    return others


@contextmanager
def update_lock(folder: Path | None) -> Iterator[None]:
    """Lets one program at a time bring rows or a model into `folder`. Verdicts don't wait."""
    from filelock import FileLock, Timeout

    with ExitStack() as stack:
        if folder is not None:
            mode = folder.stat().st_mode & 0o666
            lock = FileLock(folder.resolve() / UPDATE_LOCK, mode=mode, is_singleton=True)
            try:
                stack.enter_context(lock.acquire(timeout=0))
            except Timeout:
                progress.say(f"Waiting for another update of {folder} to end.")
                stack.enter_context(lock.acquire())
            except OSError as error:
                raise PUError(f"{folder} can't be written: {error.strerror}.") from error
        yield
