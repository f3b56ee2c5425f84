"""Finds the rows that a review can draw from: the training data's, less those with a label."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pu_keras import progress
from pu_keras.data import sources
from pu_keras.data.pudata import PUData
from pu_keras.errors import PUError
from pu_keras.inputs.kind import UNKNOWN, is_path
from pu_keras.inputs.spec import Inputs
from pu_keras.inputs.table.originals import original_cells
from pu_keras.labeling.calibration import given_unlabeled
from pu_keras.reviewing.tickets import id_name_of
from pu_keras.tables.ids import match_ids
from pu_keras.tables.sources import is_table

if TYPE_CHECKING:
    from pu_keras.classifier import Classifier


@dataclass(frozen=True)
class Candidates:
    """The rows to draw from, and how large the training data was.

    Attributes:
        index: The rows of `inputs` that have neither a label nor a verdict.
        chances: The classifier's chance that each is positive.
        rows, labeled, known: See `Ticket`.
        population: How many rows the sample of the population has.
        source: The table that the rows stand in, if it is at hand.
        options: How that was read.
    """

    inputs: Inputs
    index: np.ndarray
    chances: np.ndarray
    rows: int
    labeled: int
    known: int
    population: int
    source: Any
    options: dict[str, Any]

    def original_cells(self, numbers: np.ndarray) -> list[dict[str, str]] | None:
        """A table's rows as they were written, with the columns that the model leaves out."""
        if not is_table(self.source):
            return None
        names = [column.name for column in self.inputs.spec.features(self._one_row())[0]]
        with progress.verbosity(False):
            return original_cells(self.source, numbers, names, self.options)

    def _one_row(self) -> Any:
        return self.inputs.spec.raw(self.inputs, self.index[:1])


def describe_training(data: PUData, known: int) -> dict[str, Any]:
    """What a classifier keeps of its training data, so that `review` can find it again."""
    once = data.each_row_once[0]
    counts = {"rows": len(data), "labeled": data.n_positive, "known": known}
    return (
        (data.origin or {}) | counts | {"population": len(once.population), "digest": data.digest}
    )


def find_candidates(classifier: "Classifier", given: Any) -> Candidates:
    """Reads the training data again, from where it was or from what is `given`."""
    origin = classifier.origin or {}
    files, options = dict(origin.get("sources", {})), origin.get("options", {})
    role = "unlabeled" if "unlabeled" in files else "rows"
    if given is not None and not isinstance(given, PUData):
        files[role] = given
    if given is None and not files:
        raise PUError(
            "This classifier doesn't know its training files. Give the table, the .npy file or "
            "the folder with the unlabeled rows as --data (`data` in Python, which takes the "
            "PUData too)."
        )
    if not isinstance(given, PUData) and _is_gone(files[role]):
        advice = "" if given is not None else " Give its new place as --data (`data` in Python)."
        raise PUError(f"{files[role]} does not exist.{advice}")

    with progress.verbosity(False):
        if isinstance(given, PUData):
            data, files = given, (given.origin or {}).get("sources", {})
        elif "sources" in origin and not any(
            map(_is_gone, [*files.values(), options.get("positive_ids")])
        ):
            data = PUData.read(files, origin["scenario"], **options)
        else:
            return _without_labels(classifier, files[role], options)
    if data.digest != origin.get("digest", data.digest) and id_name_of(data.inputs) is None:
        raise _other_data(files.get(role, "`data`"))

    once = data.each_row_once[0]
    unknown = np.flatnonzero(once.labels == UNKNOWN)
    if classifier.hidden_positives is None:
        index, chances = once.index[unknown], _rescored(classifier, once, unknown)
        known = len(once) - once.n_positive - len(unknown)
    else:
        index, chances = _ranked(classifier, data.inputs, once.index[unknown], files.get(role))
        known = origin.get("known", 0)
    counts = origin.get("rows", len(data)), origin.get("labeled", data.n_positive), known
    return Candidates(
        data.inputs, index, chances, *counts, len(once.population), files.get(role), options
    )


def _is_gone(source: Any) -> bool:
    return is_path(source) and not Path(source).exists()


def _other_data(source: Any) -> PUError:
    name = source if is_path(source) else "`data`"
    return PUError(
        f"{name} is not what this classifier was trained on, or has changed since. Give that "
        "data as --data (`data` in Python), or train again and review that model."
    )


def _without_labels(classifier: "Classifier", source: Any, options: dict[str, Any]) -> Candidates:
    """The ranking alone says which rows are unlabeled, so the labels need not be at hand."""
    report, ranking = classifier.report, classifier.hidden_positives
    if ranking is None or report is None:
        raise PUError(
            "This classifier has no hidden_positives.csv, so the rows alone don't tell which are "
            "unlabeled. Put all training files where they were, or give the PUData as `data`."
        )
    options = {name: value for name, value in options.items() if name != "positive_ids"}
    if name := getattr(classifier.spec, "id_name", None):
        options |= {"id": name} if "label" in options else {"keep": [name]}
    inputs = sources.read({"rows": source}, options)
    labeled, origin = report["rows"]["labeled"], classifier.origin or {}
    rows = origin.get("rows", labeled + report["rows"]["unlabeled"])
    if len(inputs) not in (rows, rows - labeled):
        raise _other_data(source)
    if name:
        inputs = replace(inputs, id_name=name)
    index, chances = _ranked(classifier, inputs, np.arange(len(inputs)), source)
    counts = rows, labeled, origin.get("known", 0), len(inputs)
    return Candidates(inputs, index, chances, *counts, source, options)


def _ranked(
    classifier: "Classifier", inputs: Inputs, index: np.ndarray, source: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Those of the rows at `index` that stand in the classifier's ranking, and their chances."""
    ranking, name = classifier.hidden_positives, id_name_of(inputs)
    assert ranking is not None
    if name is not None and name in ranking.columns:
        found = match_ids(inputs.kept[name][index], ranking[name])
    else:
        found = match_ids(
            index if inputs.numbers is None else inputs.numbers[index], ranking["row"]
        )
    if np.mean(found >= 0) < 0.25:
        raise _other_data(source)
    order = np.argsort(found)[np.count_nonzero(found < 0) :]
    chances = ranking["probability"].to_numpy().astype(np.float32)
    return index[found[order]], chances[order].astype(np.float64)


def _rescored(classifier: "Classifier", data: PUData, positions: np.ndarray) -> np.ndarray:
    """A private folder has no ranking, and no list of the rows that have been reviewed."""
    from pu_keras.classifier.running import score
    from pu_keras.inputs.encoding import Encoder

    data = data.encoded_by(Encoder(classifier.spec, classifier.scorer))
    probability = classifier.calibration.probability(
        score(classifier.scorer, data.chunks(positions))
    )
    share = data.single_sample * data.n_positive / len(data) / classifier.labeling.prior
    return given_unlabeled(probability, share)
