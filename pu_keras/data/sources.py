"""From what users give, to the rows and labels that a `PUData` is made of."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pu_keras.data.inputs import datasets, raw, registry
from pu_keras.data.inputs.array.checks import as_rows
from pu_keras.data.inputs.kind import (
    NEGATIVE,
    POSITIVE,
    UNKNOWN,
    Sources,
    in_order,
    is_npy,
    is_path,
)
from pu_keras.data.inputs.spec import Inputs, InputSpec
from pu_keras.data.inputs.table.folders import tables_in, visible_files
from pu_keras.data.inputs.table.labels import as_series, parse_labels, parse_signed_labels
from pu_keras.data.inputs.table.training import group_hashes, number_groups
from pu_keras.data.tables.cells import Cells, listing
from pu_keras.data.tables.sources import is_table
from pu_keras.utils import progress
from pu_keras.utils.errors import SEVERAL_LABELS, PUError


def present(values: dict[str, Any]) -> dict[str, Any]:
    """The entries that aren't None."""
    return {name: value for name, value in values.items() if value is not None}


def one_a_role(sources: Sources) -> Sources:
    """Gives each file a role of its own: "unlabeled", "unlabeled 2" and so on.

    A role may have a list of paths, and a folder of tables stands for its files. A file that is
    given twice counts once.
    """
    found: Sources = {}
    for role, source in sources.items():
        files = [file for each in listed(source, True) or [source] for file in files_of(each)]
        files = [*{Path(f).resolve() if is_path(f) else id(f): f for f in files}.values()]
        found |= {f"{role} {i}" if i > 1 else role: file for i, file in enumerate(files, 1)}
    return found


def listed(given: Any, may_be_documents: bool = False) -> list[Any]:
    """The sources in `given`, which is None, one source, or a list of paths.

    Where strings `may_be_documents`, they are paths only if all exist or are named like tables.
    """
    if not isinstance(given, list | tuple) or not all(map(is_path, given)):
        return [] if given is None else [given]
    return [*given] if not may_be_documents or all(map(_names_a_file, given)) else [given]


def _names_a_file(source: Any) -> bool:
    if not isinstance(source, str):
        return True
    return (
        "\0" not in source
        and len(source) < 4096
        and (os.access(source, os.F_OK) or is_table(source))
    )


def files_of(source: Any) -> list[Any]:
    """The tables in `source`, if it is a folder of tables, and otherwise `source` itself."""
    if not is_path(source) or not Path(source).is_dir():
        return [source]
    if not (tables := tables_in(Path(source))):
        return [source]
    unread = sorted({*visible_files(Path(source))} - {*tables})
    if others := listing([path.name for path in unread if path.is_file()]):
        progress.say(f"Warning: these files in {source} are no tables, and are left out: {others}.")
    return tables


def read(sources: Sources, options: dict[str, Any]) -> Inputs:
    """Reads sources of one kind, with options that this kind takes."""
    opened = {role: _opened(role, source) for role, source in in_order(sources).items()}
    kinds = {role: registry.claiming(source) for role, source in opened.items()}
    kind = next(iter(kinds.values()))
    if any(other is not kind for other in kinds.values()):
        names = {role: s if is_path(s) else f"`{role}`" for role, s in sources.items()}
        found = " and ".join(f"{names[role]} is {kinds[role].description}" for role in sources)
        raise PUError(f"All inputs must be of one kind, but {found}.")
    known = {name for each in registry.KINDS for name in each.options}
    for name in options:
        if name not in known:
            listed = ", ".join(map(repr, kind.options))
            raise PUError(f"An option must be one of {listed}. Received: {name!r}")
        if name not in kind.options:
            raise PUError(f"`{name}` has no effect on {kind.description}. Leave it out.")
    return kind.read(opened, **options)


def _opened(role: str, source: Any) -> Any:
    """The source in the form that kinds recognize: anything that holds numbers becomes rows."""
    name = "x" if role == "rows" else role
    if datasets.is_dataset(source):
        source = datasets.dataset_rows(name, source)
    if is_path(source):
        return as_rows(name, source) if is_npy(source) else source
    if isinstance(source, Mapping) or is_table(source) or _holds_strings(source):
        return source
    return as_rows(name, source)


def _holds_strings(source: Any) -> bool:
    """Whether `source` is a list, an array or a series with one string for each row."""
    if not isinstance(source, list | tuple) and len(getattr(source, "shape", ())) != 1:
        return False
    return any(isinstance(value, str | bytes) for value in source)


def as_arrays(sources: Sources) -> Sources:
    """The sources, where a file that isn't named like a table must be a NumPy file."""
    return {
        role: as_rows(role, s) if is_path(s) and not (is_table(s) or is_npy(s)) else s
        for role, s in present(sources).items()
    }


def from_datasets(sources: Sources) -> Sources:
    """The rows of `tf.data` data sets."""
    return {role: datasets.dataset_rows(role, source) for role, source in present(sources).items()}


def check_tables(sources: Sources, options: dict[str, Any]) -> None:
    """Refuses what can't be a table, and one table without anything to label it."""
    for source in present(sources).values():
        if is_path(source) and Path(source).is_dir() and not tables_in(Path(source)):
            raise PUError(f"{source} is not a regular file, and no folder of tables.")
        if not is_path(source) and not is_table(source):
            raise PUError(
                "A table must be a path, a pandas frame or a polars frame. "
                f"Received: {type(source).__name__}"
            )
    if isinstance(label := options["label"], list | tuple):
        raise PUError(f"`label` must name one column. Received: {label!r}. {SEVERAL_LABELS}")
    if "rows" in sources and label is None and options["positive_ids"] is None:
        raise PUError(
            "Give either one table and its label column (--label, `label` in Python), or a table "
            "of positives and a table of unlabeled rows. Received: label=None and one table."
        )


def check_folders(sources: Sources) -> None:
    """Refuses what isn't a folder."""
    for folder in map(Path, present(sources).values()):
        if not folder.is_dir():
            problem = "is not a folder" if folder.exists() else "does not exist"
            raise PUError(f"{folder} {problem}. A folder of files is needed.")


def with_labels(
    inputs: Inputs,
    labels: Any,
    positive_value: Any,
    negative_value: Any,
    groups: Any,
    times: Any,
    ids: Any,
) -> Inputs:
    """The rows with what was given beside them. See `PUData.from_labels`."""
    labels = parse_signed_labels(labels, positive_value, negative_value)
    count = len(inputs)
    for name, values in {"labels": labels, "groups": groups, "times": times, "ids": ids}.items():
        if values is not None and np.shape(values) != (count,):
            raise PUError(
                f"`{name}` must have one entry for each of the {count} rows. "
                f"Received shape: {np.shape(values)}"
            )
    if groups is not None:
        groups = number_groups(group_hashes(Cells(as_series(groups, "groups"))))
    if ids is not None:
        inputs = replace(inputs, kept={"id": _as_ids(ids), **inputs.kept}, id_name="id")
    return replace(inputs, labels=labels, groups=groups, times=_as_times(times))


def _as_ids(ids: Any) -> np.ndarray:
    ids = np.array([str(value) for value in np.asarray(ids)], np.dtypes.StringDType())
    values, counts = np.unique(ids, return_counts=True)
    if counts.max() > 1:
        raise PUError(f"`ids` must name each row once. Received twice: {values[counts.argmax()]!r}")
    return ids


def _as_times(times: Any) -> np.ndarray | None:
    if times is None:
        return None
    times = np.asarray(times)
    if times.dtype.kind not in "iufM" or not np.isfinite(times).all():
        raise PUError(f"`times` must be numbers or datetime64, none missing. Received: {times!r}")
    return np.unique(times, return_inverse=True)[1].astype(float)


def truth_of(y: Any, count: int) -> np.ndarray:
    """Which of `count` rows are positive, from their true labels."""
    truth = parse_labels(y, name="y")
    if len(truth) != count:
        raise PUError(f"`y` must have one entry for each of the {count} rows: {len(truth)}")
    return truth


def negatives(source: Any, spec: InputSpec) -> raw.Raw:
    """Negatives that were given beside the data, as raw rows of its `spec`."""
    try:
        return raw.join([chunk.raw for chunk in registry.read_new(spec, source)])
    except PUError as error:
        raise PUError(f"`negative` must hold {spec.layout()}. {error}") from None


def settle_negatives(inputs: Inputs, contents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The labels, and those rows from the source of negatives that stand nowhere else.

    A cleared case is often still in the unlabeled input. It is then marked there, where it keeps
    its place in the population. Without ids, which the reader has matched already, that takes the
    one unlabeled row with the same contents.
    """
    labels, inside = inputs.labels.copy(), len(inputs.labels) - inputs.extra_negatives
    extra = np.arange(inside, len(labels))
    if not len(extra) or inputs.id_name is not None:
        return labels, extra
    values, counts = np.unique(contents[:inside][labels[:inside] == UNKNOWN], return_counts=True)
    found = np.isin(contents[extra], values[counts == 1])
    labels[np.isin(contents, contents[extra[found]]) & (labels == UNKNOWN)] = NEGATIVE
    both = np.isin(contents[extra], contents[labels == POSITIVE]).sum()
    if both:
        progress.say(f"Warning: {both:,} of the known negatives are also labeled as positives.")
    return labels, extra[~found]
