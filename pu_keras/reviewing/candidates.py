"""Finds the rows that a review can draw from: the training data's, less those with a label."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pu_keras.data import sources
from pu_keras.data.inputs.kind import UNKNOWN, is_added, is_path
from pu_keras.data.inputs.spec import Inputs
from pu_keras.data.inputs.table.originals import Originals
from pu_keras.data.pudata import PUData
from pu_keras.data.tables.ids import match_ids
from pu_keras.estimates.calibration import given_unlabeled
from pu_keras.estimates.verdicts import Verdicts
from pu_keras.ledger.tickets import id_name_of
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError

if TYPE_CHECKING:
    from pu_keras.classifier.classifier import Classifier

_ROLES = {
    "rows": "the input with the unlabeled rows",
    "unlabeled": "the input with the unlabeled rows",
    "positive": "that with the positives",
    "negative": "that with the negatives",
    "positive_ids": "the file of the positives' ids",
}


@dataclass(frozen=True)
class Candidates:
    """The rows to draw from, and how large the training data was.

    Attributes:
        index: The rows of `inputs` that have neither a label nor a verdict.
        chances: The classifier's chance that each is positive.
        rows, labeled, known: See `Ticket`.
        population: How many rows the sample of the population has.
        source: The table that the rows stand in, if it is at hand.
        origin: The classifier's, with the files where they are now.
    """

    inputs: Inputs
    index: np.ndarray
    chances: np.ndarray
    rows: int
    labeled: int
    known: int
    population: int
    source: Any
    origin: dict[str, Any]

    @property
    def numbers(self) -> np.ndarray:
        return self.index if self.inputs.numbers is None else self.inputs.numbers[self.index]

    @property
    def values(self) -> np.ndarray | None:
        spec = self.inputs.spec
        if spec.worth(spec.raw(self.inputs, self.index[:1])) is None:
            return None
        return spec.worth(spec.raw(self.inputs, self.index))

    @property
    def originals(self) -> Originals:
        sources = dict.fromkeys(("rows", "unlabeled"), self.source) | self.origin.get("sources", {})
        return Originals(self.inputs, sources, self.origin.get("options", {}))


def describe_training(data: PUData, verdicts: Verdicts) -> dict[str, Any]:
    """What a classifier keeps of its training data, so that `review` can find it again."""
    known = int(np.count_nonzero(verdicts.values))
    facts = {"rows": len(data), "labeled": data.n_positive, "known": known}
    facts |= {"population": len(data.without_copies().population)}
    return (data.origin or {}) | facts | {"digest": data.digest, "warnings": [*data.warnings]}


def find_candidates(classifier: "Classifier", given: Any) -> Candidates:
    """Reads the training data again, from where it was or from what is `given`."""
    origin, ranked = classifier.origin or {}, classifier.hidden_positives is not None
    if isinstance(given, PUData):
        data, files = given, (given.origin or {}).get("sources", {})
        source = files.get("unlabeled", files.get("rows"))
    else:
        files = _files(origin, given)
        source, options = next(iter(files.values())), origin.get("options", {})
        lacking = [role for role, file in files.items() if file is None or _is_gone(file)]
        if gone := [str(files[role]) for role in lacking if is_added(role) and files[role]]:
            raise PUError(
                f"This search also has rows in {' and '.join(gone)}, which can't be found. Give "
                f"the new places of all its files as --data, in this order: "
                f"{', '.join(Path(file).name for file in files.values() if file)}."
            )
        with progress.verbosity(False):
            if ranked and source is not None and (lacking or "sources" not in origin):
                return _without_labels(classifier, source, options)
            if lacking or "sources" not in origin:
                raise _files_needed(files)
            listed = {"positive_ids": files.pop("positive_ids")} if "positive_ids" in files else {}
            data = PUData.read(files, origin["scenario"], **options | listed)
        origin = origin | (data.origin or {})
    if data.digest != origin.get("digest", data.digest) and id_name_of(data.inputs) is None:
        raise _other_data(source)

    once = data.without_copies()
    unknown = np.flatnonzero(once.labels == UNKNOWN)
    if ranked:
        index, chances = _ranked(classifier, data.inputs, once.index[unknown], source)
        counts = origin.get("rows", len(data)), origin.get("labeled", data.n_positive)
        known = origin.get("known", 0)
        if (new := max(len(data) - counts[0], len(unknown) - len(index) - known)) > 0:
            progress.say(
                f"Warning: {new:,} rows of {_name_of(source)} are new to this classifier, so none "
                "of them is drawn. To review them too, train on that input first."
            )
    else:
        index, chances = once.index[unknown], _rescored(classifier, once, unknown)
        counts, known = (len(data), data.n_positive), len(once) - once.n_positive - len(unknown)
    population = len(once.population)
    return Candidates(data.inputs, index, chances, *counts, known, population, source, origin)


def _files(origin: dict[str, Any], given: Any) -> dict[str, Any]:
    """The training files by their roles, beginning with that of the unlabeled rows.

    What is `given` takes the first place, and a list of paths the first few.
    """
    sources = origin.get("sources", {})
    files = {"unlabeled" if "unlabeled" in sources else "rows": None} | sources
    if not isinstance(listed := origin.get("options", {}).get("positive_ids", []), list):
        files["positive_ids"] = listed
    several = isinstance(given, list) and all(isinstance(each, Path) for each in given)
    given = given if several else [] if given is None else [given]
    if len(given) > len(files):
        raise _files_needed(files)
    files |= dict(zip(files, given, strict=False))
    for file in filter(_is_gone, given or [next(iter(files.values()))]):
        advice = "" if given else " Give its new place as --data (`data` in Python)."
        raise PUError(f"{file} does not exist.{advice}")
    return files


def _files_needed(files: dict[str, Any]) -> PUError:
    return PUError(
        "This classifier doesn't know its training files. Give "
        f"{', then '.join(_ROLES.get(role, 'the next added one') for role in files)} as --data"
        f"{', one each' * (len(files) > 1)} (`data` in Python, which takes the PUData too)."
    )


def _name_of(source: Any) -> str:
    return str(source) if is_path(source) else "`data`"


def _is_gone(source: Any) -> bool:
    return is_path(source) and not Path(source).exists()


def _other_data(source: Any) -> PUError:
    return PUError(
        f"{_name_of(source)} is not what this classifier was trained on, or has changed since. "
        "Give that data as --data (`data` in Python), or train again and review that model."
    )


def _without_labels(classifier: "Classifier", source: Any, options: dict[str, Any]) -> Candidates:
    """The ranking alone says which rows are unlabeled, so the labels need not be at hand."""
    if (report := classifier.report) is None:
        raise PUError("This classifier has no report. Give its PUData as `data`, in Python.")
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
    known = {"options": options, "sources": {"rows": str(source)} if is_path(source) else {}}
    return Candidates(inputs, index, chances, *counts, source, known)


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
    probability = classifier.calibration.probability(classifier._scores_of(data, positions))
    share = data.single_sample * data.n_positive / len(data) / classifier.labeling.prior
    return given_unlabeled(probability, share)
