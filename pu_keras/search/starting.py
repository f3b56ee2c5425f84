"""`start`: a search of references, documents or pictures that needs no trained model."""

from pathlib import Path
from typing import Any

from pu_keras.classifier.overwriting import check_target, is_model_folder
from pu_keras.data import sources
from pu_keras.data.inputs.kind import is_path
from pu_keras.data.pudata import PUData
from pu_keras.data.scenarios import CASE_CONTROL, SINGLE_SAMPLE
from pu_keras.data.tables.sources import is_table
from pu_keras.estimates.similarity import Similarity
from pu_keras.search import model_folder
from pu_keras.search.intake.duplicates import check_listed_papers
from pu_keras.search.intake.first import checked_words, new_store, settings_of
from pu_keras.search.opening import update_lock
from pu_keras.search.search import Search
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError
from pu_keras.utils.files import PathLike, atomic
from pu_keras.utils.wording import counted


def start(
    unlabeled: Any,
    *,
    out: PathLike,
    positive: Any = None,
    criteria: str | None = None,
    question: str | None = None,
    overwrite: bool = False,
    verbose: bool = True,
    **options: Any,
) -> Search:
    """Makes a folder that can be reviewed at once. `Search.update` trains the full model later.

    Args:
        unlabeled: References, documents or pictures: a file, a folder, a list of paths, a frame,
            or strings. Duplicates among references are merged.
        positive: Any number of known positives, in the same forms. Papers may also be listed in a
            text file, with a DOI, a PubMed id or a title on each line.
        criteria: What a positive is, in a sentence or two. It may stand in for known positives.
        question: What reviewers are asked about each row.
        **options: How to read tables, as for `PUData.from_table`.

    >>> titles = ["Otters in rivers", "Steel bridges", "Sea otters and kelp", "Tax law"]
    >>> search = start(titles, criteria="Studies of otters", out="otters", verbose=False)
    >>> search.status()["open"]
    4
    """
    folder = check_target(out, overwrite)
    words = checked_words(criteria=criteria, question=question)
    if positive is None and criteria is None:
        raise PUError("Give known positives (--positive), or say what a positive is (--criteria).")
    with progress.verbosity(verbose):
        data = _read({"positive": positive, "unlabeled": unlabeled}, options)
        if positive is None and Similarity(data).documents() is None:
            raise PUError("Criteria can't rank pictures. Give some known positives (--positive).")
        store = new_store(data, settings_of(data, {}, **words))[0]
        check_listed_papers(store)
        if (
            earlier := model_folder.search_in(folder) if folder.is_dir() else None
        ) and earlier.state.has_work:
            raise PUError(
                f"{folder} holds verdicts or added rows, which `start` would drop. Choose another "
                "path. To change its criteria or add files, use the command update with --no-train."
            )
        if is_model_folder(folder) and (folder / "classifier.json").exists():
            raise PUError(
                f"{folder} holds a trained model, which `start` would drop. Choose another path."
            )
        if folder.is_dir():
            with update_lock(folder):
                model_folder.check_nothing_is_lost(folder, 0)
                store.write_to(folder, lambda: model_folder.check_nothing_is_lost(folder, 0))
                model_folder.tidy(folder)
        else:
            with atomic(folder, folder=True) as draft:
                store.write_to(draft)
        rows, found = int(store.state.is_open.sum()), int(store.state.is_found.sum())
        progress.say(
            f"{folder} holds a copy of the data: {counted(rows, 'row')} to review, and "
            f"{counted(found, 'known positive')}."
        )
    return Search(folder)


def _read(given: dict[str, Any], options: dict[str, Any]) -> PUData:
    for name, source in given.items():
        for each in sources.listed(source, may_be_documents=True):
            if is_path(each) and not Path(each).exists():
                raise PUError(f"{each} (`{name}`) does not exist.")
    files = sources.one_a_role(sources.present(given))
    with progress.verbosity(False):  # what the readers say is about training
        data = _read_files(files, options)
    for warning in data.warnings:
        progress.say(f"Warning: {warning}")
    for role, count in data.inputs.counts.items():
        if is_path(files[role]):
            progress.say(f"Read {counted(count, 'row')} from {files[role]}.")
    return data.without_copies()


def _read_files(given: dict[str, Any], options: dict[str, Any]) -> PUData:
    """A table of papers is read by its titles and abstracts, and any other by its free text."""
    first = given["unlabeled"]
    if is_table(first) or (
        is_path(first) and Path(first).is_file() and Path(first).suffix != ".npy"
    ):
        options = {"references": True} | options
    scenario = SINGLE_SAMPLE if "positive" not in given else CASE_CONTROL
    data = PUData.read_any(given, scenario, **options)
    if (
        not Similarity(data).applies
        and data.inputs.tables
        and data.left_out
        and "text" not in options
    ):
        data = PUData.read_any(given, scenario, **options | {"text": True})
    if not Similarity(data).applies:
        raise PUError(
            "`start` takes references, documents or pictures, and these rows have no text. For a "
            "table of numbers and categories, use `train`."
        )
    return data
