"""Saves a classifier together with its search, and never over another search's verdicts."""

import shutil
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pu_keras.classifier import folder as model_files
from pu_keras.classifier import manifest
from pu_keras.classifier.new_input import NewInput
from pu_keras.classifier.overwriting import LEDGER, check_target
from pu_keras.classifier.replacing import clear_drafts, replace_model
from pu_keras.migrations import ledgers
from pu_keras.search.open_rows import with_signs
from pu_keras.search.opening import open_store, update_lock
from pu_keras.search.store.files import ROWS
from pu_keras.search.store.store import Store
from pu_keras.utils import progress
from pu_keras.utils.commands import shown
from pu_keras.utils.errors import PUError
from pu_keras.utils.files import atomic

if TYPE_CHECKING:
    from pu_keras.classifier.classifier import Classifier


def store_of(classifier: "Classifier", *, upgrade: bool = True) -> Store | None:
    """The search that a classifier was trained in, if that is in memory or still in its folder."""
    if isinstance(classifier.search, Store):
        return classifier.search
    store = classifier.path and open_store(classifier.path, upgrade=upgrade)
    return store if store and classifier.provenance.search in ("", store.state.began) else None


def save(classifier: "Classifier", path: Path, overwrite: bool, private: bool) -> None:
    """See `Classifier.save`."""
    check_target(path, overwrite)
    store = None if private else store_of(classifier, upgrade=False)
    if (
        store is None
        and not private
        and classifier.provenance.search
        and classifier.hidden is not None
    ):
        progress.say(f"Warning: the classifier's search is no longer at hand, so {path} gets none.")
    if store is not None:
        classifier = replace(
            classifier, provenance=replace(classifier.provenance, search=store.state.began)
        )
    write = partial(model_files.write, classifier, private=private)
    if not path.is_dir():
        with atomic(path, overwrite, folder=True) as draft:
            write(draft)
            if store is not None:
                store.write_to(draft)
        return
    with update_lock(path):
        earlier = search_in(path, upgrade=store is not None)
        goes_on = (
            store is not None and earlier is not None and earlier.state.began == store.state.began
        )
        check = partial(check_nothing_is_lost, path, classifier.provenance.verdicts)
        if not goes_on:
            check()
        if store is not None and not goes_on:
            store.write_to(path, check if earlier else lambda: None)
        elif store is None:
            _remove_search(path)
        replace_model(path, write)
        tidy(path)


def open_rows(classifier: "Classifier", x: Any, options: dict[str, Any]) -> NewInput:
    """Opens `x`, with the rows marked that the classifier's search has closed."""
    return with_signs(classifier.spec, x, options, store_of(classifier))


def search_in(path: Path, *, upgrade: bool = False) -> Store | None:
    """The search in a folder that is about to be replaced. An empty ledger has nothing to lose."""
    has_ledger = (path / LEDGER).is_file() and (path / LEDGER).stat().st_size > 0
    return open_store(path, upgrade=upgrade) if has_ledger else None


def check_nothing_is_lost(path: Path, verdicts: int) -> None:
    """Refuses to replace the folder by another search's model, which knows so many `verdicts`."""
    if (store := search_in(path)) is not None:
        if store.state.has_work:
            raise dropping_a_review(path, "by a private one or by a model of other rows or labels")
        return
    earlier: dict[str, Any] = {"basis": None}
    with suppress(PUError):
        earlier = manifest.read(path)
    if earlier["basis"] == "review" and verdicts < earlier["provenance"]["verdicts"]:
        raise PUError(
            f"{path} rests on verdicts that this run lacks, so replacing it would drop a review. "
            "Give all of its sheets as --verdicts (`verdicts` in Python), or choose another path."
        )


def dropping_a_review(path: Path, how: str) -> PUError:
    return PUError(
        f"{path} holds verdicts or added rows, so replacing it {how} would drop a review. Choose "
        f"another path. To train it again, run `{shown('update', path)}`."
    )


def tidy(path: Path) -> None:
    """Removes what earlier models and killed runs left. The caller holds the `update_lock`."""
    clear_drafts(path)
    for name in (ledgers.ROSTER, ledgers.VECTORS):
        (path / name).unlink(missing_ok=True)
    if (path / LEDGER).is_file():
        Store(path).remove_unused_files()


def _remove_search(path: Path) -> None:
    (path / LEDGER).unlink(missing_ok=True)
    if any((path / ROWS).glob("batch-*")):
        shutil.rmtree(path / ROWS)
