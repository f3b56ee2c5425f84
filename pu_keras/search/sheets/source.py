"""Finds the rows that a sheet is drawn from: a search's, or those that the user gives for it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pu_keras.classifier.scorer import score
from pu_keras.data.inputs.kind import is_path
from pu_keras.data.inputs.registry import read_new
from pu_keras.data.pudata import PUData
from pu_keras.data.sources import listed
from pu_keras.estimates.calibration import given_unlabeled
from pu_keras.search.intake.first import new_store, settings_of
from pu_keras.search.model_folder import store_of
from pu_keras.search.opening import open_store, take_old_rows
from pu_keras.search.store.cells import cells_of
from pu_keras.search.store.store import Store
from pu_keras.search.upgrading.files import TrainingFiles
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError

if TYPE_CHECKING:
    from pu_keras.classifier.classifier import Classifier


@dataclass(frozen=True)
class SheetSource:
    """A `store`, which lives in memory where the classifier has no search.

    Attributes:
        inputs: The files that the user gave, which the sheet must not replace.
        chances: Each position's probability of being positive, where the store has no model.
        may_draw: Which positions may be drawn if they are open.
    """

    store: Store
    inputs: list[Any] = field(default_factory=list)
    chances: np.ndarray | None = None
    may_draw: Any = True


def source_of(classifier: Any, given: Any) -> SheetSource:
    """For a classifier or a model folder, and the `data` of `review`."""
    from pu_keras.classifier.classifier import Classifier

    inputs = listed(given)
    if is_path(classifier):
        folder = Path(classifier).absolute()
        store = open_store(folder)
        classifier = classifier if store else Classifier.load(folder)
    elif isinstance(classifier, Classifier):
        folder, store = classifier.path or Path(), store_of(classifier)
    else:
        raise PUError(
            "`classifier` must be a Classifier or a model folder. Received: "
            f"{type(classifier).__name__}"
        )
    if store is None:
        return _without_search(classifier, given, inputs)
    if given is not None and store.lacks_rows:
        take_old_rows(store, folder, given)
    elif inputs and is_path(inputs[0]):
        progress.say(
            "The search holds its own rows, and the sheet is drawn from those. To add any that "
            f"{inputs[0]} has beyond them, give it to the command update as --data."
        )
    return SheetSource(store, inputs)


def _without_search(classifier: "Classifier", given: Any, inputs: list[Any]) -> SheetSource:
    """The classifier scores the rows anew. Which of them have a verdict, it may not know."""
    provenance, id_column = classifier.provenance, getattr(classifier.spec, "id_name", None)
    data, has_labels = given, True
    if not isinstance(given, PUData):
        files = TrainingFiles.find(provenance, given)
        if files.others or (files.lacking and classifier.hidden is None):
            raise files.needed()
        with progress.verbosity(False):
            data, inputs = files.read(id_column), [*files.sources.values()]
        has_labels = bool(provenance.files) and not files.lacking
    digests = (data.digest, (data := data.without_copies()).digest, "")
    if has_labels and not id_column and provenance.digest not in digests:
        raise PUError(
            f"{inputs[0] if inputs and is_path(inputs[0]) else '`data`'} is not what this "
            "classifier was trained on, or has changed since. Give that data as --data (`data` in "
            "Python), or train again and review that model."
        )
    with progress.verbosity(False):
        store, dataset = new_store(data, settings_of(data, None))
    state, positions = store.state, np.arange(len(store.state.rows))
    if data.inputs.tables and data.inputs.spec.layout() != classifier.spec.layout():
        chunks = read_new(classifier.spec, cells_of(store, positions))  # it finds its own columns
        scores = score(classifier.scorer, (chunk.raw for chunk in chunks))
    else:
        scores = classifier._scores_of(dataset.data(state, positions, state.labels))
    share = data.single_sample * data.n_positive / len(data) / classifier.labeling.prior
    chances = given_unlabeled(classifier.calibration.probability(scores), share)
    may_draw: Any = True
    if (ranking := classifier.hidden_positives) is not None:  # it lists the rows that were open
        if id_column is not None and id_column in ranking.columns:
            ranked = state.rows.with_ids(ranking[id_column])
        else:
            ranked = state.rows.positions(ranking["row"].to_numpy())
        may_draw = state.mask(ranked[ranked >= 0])
    return SheetSource(store, [*inputs, *provenance.paths], chances, may_draw)
