"""Gives a training run the rows and the verdicts of a search, and takes its result back."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pu_keras.classifier import folder as model_files
from pu_keras.classifier import manifest
from pu_keras.classifier.overwriting import check_target, is_model_folder
from pu_keras.classifier.replacing import replace_model
from pu_keras.data.provenance import Provenance
from pu_keras.data.pudata import PUData
from pu_keras.search import model_folder
from pu_keras.search.evidence import evidence_of
from pu_keras.search.intake.adding import OtherSearch, add_inputs
from pu_keras.search.intake.first import new_store, settings_of
from pu_keras.search.intake.incoming import inputs_of, open_inputs
from pu_keras.search.models import add_model
from pu_keras.search.opening import take_old_rows, update_lock
from pu_keras.search.sheets.locating import Locator
from pu_keras.search.sheets.recording import record_files
from pu_keras.search.store.dataset import Dataset, LatestDataset, lacking_rows
from pu_keras.search.store.files import ModelScores
from pu_keras.search.store.records import Settings
from pu_keras.search.store.store import Store
from pu_keras.training.output import Output, Trained
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError
from pu_keras.utils.files import PathLike
from pu_keras.utils.wording import counted

if TYPE_CHECKING:
    from pu_keras.classifier.classifier import Classifier


class TrainingSession:
    """One training on the `store` as it is now. Verdicts that come in meanwhile stay in it.

    Attributes:
        data, verdicts, output: What the library's trainer takes.
    """

    def __init__(
        self,
        store: Store,
        dataset: Dataset,
        provenance: Provenance,
        out: Path | None,
        overwrite: bool = True,
        private: bool = False,
    ):
        self._store, self._out, self._overwrite, self._private = store, out, overwrite, private
        with store.reading() as state:
            if store.lacks_rows:
                raise lacking_rows(store)
            positions, labels, self.verdicts, negatives = evidence_of(state)
            data = dataset.data(state, positions, labels, negatives).with_both_sides()
            self._keys, self._learned = state.rows.keys[positions], len(state.records)
            provenance = replace(provenance, search="" if private else state.began)
            can_update = state.settings.training is not None and not private
            picked = (
                (self.verdicts.values != 0) & ~self.verdicts.teaching & state.is_reviewed[positions]
            )
        self.data = replace(data, provenance=provenance, private=private)
        if picked.any():
            progress.say(
                f"{counted(int(picked.sum()), 'verdict is', 'verdicts are')} on rows that somebody "
                "picked. They train the model, and don't count as a sample."
            )
        self.output = Output(keep=self._keep)
        if out is not None:
            beside = out.with_name(f"{out.name}.partial")
            checkpoints = (
                out / ".partial" if is_model_folder(out) and not beside.exists() else beside
            )
            self.output = Output(
                out.absolute(), can_update, checkpoints, overwrite, self._check, self._keep
            )

    def attached(self, classifier: "Classifier") -> "Classifier":
        """The trained classifier, which knows where its search is."""
        if self._out is None or self._private:
            return replace(classifier, search=self._store, path=self._out and self._out.absolute())
        return replace(classifier, path=self._out.absolute())

    def _check(self) -> None:
        if self._out is not None and self._store.folder is None:
            check_target(self._out, self._overwrite)
            model_folder.check_nothing_is_lost(
                self._out, int(np.count_nonzero(self.verdicts.values))
            )

    def _keep(self, trained: Trained) -> None:
        classifier, store, out = trained.classifier, self._store, self._out
        scores = trained.scores.astype(np.float64)
        per_row = self._keys, scores, trained.posterior.probability(scores), classifier.labeling
        found = ModelScores(*per_row, self.data.values, trained.vectors, self.data.given_values)
        with store.changing():
            add_model(
                store, found, classifier.method, trained.posterior, trained.suspects, self._learned
            )
        if store.folder is not None:
            replace_model(store.folder, partial(model_files.write, classifier, private=False))
            model_folder.tidy(store.folder)
        elif out is not None:
            replace(classifier, search=store).save(
                out, overwrite=self._overwrite, private=self._private
            )
            if not self._private:
                progress.say(
                    f"{out} holds a copy of the data, so your files may change or move. For a "
                    "folder without any row, use export with --format folder."
                )


@contextmanager
def new_search(
    data: PUData,
    out: PathLike | None,
    overwrite: bool,
    private: bool,
    *,
    training: dict[str, Any] | None = None,
    question: str | None = None,
    verdicts: Any = None,
    more: Sequence[Any] = (),
) -> Iterator[TrainingSession]:
    """The session for `train` or `tune`. It goes on with a search in `out` that holds any work.

    Args:
        training: The options that `update` will train with, if they can be stored.
        more: Sources of further rows.
    """
    folder, is_alone = None if out is None else Path(out), not os.environ.get("TF_CONFIG")
    settings = settings_of(data, training, question=question or "")
    with ExitStack() as stack:
        earlier = None
        if folder and overwrite and is_model_folder(folder):
            stack.enter_context(update_lock(folder if is_alone else None))
            earlier = model_folder.search_in(folder)
        if folder and earlier is not None and earlier.state.has_work:
            if private:
                raise model_folder.dropping_a_review(folder, "by a private folder")
            store = model_folder.search_in(folder, upgrade=True) or earlier
            _go_on(store, folder, data, settings, verdicts)
            yield TrainingSession(store, Dataset.read(store), data.provenance, folder)
            return
        store, first = new_store(data, settings)
        dataset = LatestDataset(store, first)
        if more:
            add_inputs(store, open_inputs(list(more), settings))
        if verdicts is not None:
            record_files(verdicts, Locator(store, dataset, _has_the_same_rows(folder, data)))
        yield TrainingSession(store, dataset(), data.provenance, folder, overwrite, private)


def provenance_of(store: Store) -> Provenance:
    """A search's inputs, for the commands in its report, and so that no output replaces one."""
    state, files = store.state, dict[str, str | None]()
    for number, batch in enumerate(batch for batch in state.batches if batch.path):
        files[f"{batch.role} {number}" if batch.role in files else batch.role] = batch.path
    return Provenance(files, state.settings.reading, state.settings.scenario)


def _go_on(store: Store, folder: Path, data: PUData, settings: Settings, verdicts: Any) -> None:
    """Takes `data` and this run's options into the folder's search, unless they are another's."""
    if store.lacks_rows:
        try:
            take_old_rows(store, folder, data)
        except PUError as error:
            raise PUError(
                f"{error} {model_folder.dropping_a_review(folder, 'by this model')}"
            ) from None
    draft = store.draft()
    state, before, start = draft.state, draft.state.settings, len(draft.state.records)
    forms = [each.spec["kind"] == "table" or each.spec for each in (settings, before)]
    for what, differs in {
        "another scenario": settings.scenario != before.scenario,
        "another id": settings.id_name != before.id_name,
        "another label column": settings.reading.get("label") != before.reading.get("label"),
        "rows of another form": forms[0] != forms[1],
    }.items():
        if differs:
            raise model_folder.dropping_a_review(folder, f"by a search with {what}")
    draft.add(
        settings._replace(question=settings.question or before.question, criteria=before.criteria)
    )
    known, inputs = len(state.rows), [incoming for incoming, _ in inputs_of(data) if len(incoming)]
    try:
        add_inputs(draft, inputs)
    except OtherSearch:
        raise model_folder.dropping_a_review(folder, "by a model of other rows or labels") from None
    fresh = np.count_nonzero(state.rows.keys[known:][~state.is_duplicate[known:]] >= 0)
    if fresh > 0.9 * sum(len(each) for each in inputs if not each.is_separate):
        raise model_folder.dropping_a_review(folder, "by a model of other rows")
    with store.changing() as state:
        store.add_from(draft, start)
        if verdicts is not None:
            record_files(verdicts, Locator(store, LatestDataset(store)))
        progress.say(
            f"Going on with the {counted(int(state.is_reviewed.sum()), 'verdict')} in {folder}."
        )


def _has_the_same_rows(folder: Any, data: PUData) -> bool:
    """Whether `folder` holds a model of these rows in this order, so that `row` means the same."""
    try:
        return bool(folder) and manifest.read(folder)["provenance"]["digest"] == data.digest
    except PUError:
        return False
