"""Begins a search with the rows of a `PUData`."""

import json
from typing import Any

import numpy as np

from pu_keras.data import splits
from pu_keras.data.pudata import PUData
from pu_keras.search.intake.duplicates import merge_duplicates
from pu_keras.search.intake.incoming import Incoming, id_name_of, inputs_of
from pu_keras.search.store.cells import fullest_copies
from pu_keras.search.store.dataset import Dataset
from pu_keras.search.store.records import Settings, now
from pu_keras.search.store.state import SearchState
from pu_keras.search.store.store import Store
from pu_keras.utils.errors import PUError


def settings_of(data: PUData, training: dict[str, Any] | None, **words: str) -> Settings:
    """The settings of a search of `data`. `words` are its question and its criteria."""
    reading, inputs = dict(data.provenance.options), data.inputs
    reading.pop("positive_ids", None)  # the labels that it gave are stored
    if id_column := getattr(inputs.spec, "id_name", None):
        reading["id"] = id_column
    if any(table.texts for table in inputs.tables.values()):
        reading["references"] = True
    spec = json.loads(json.dumps(inputs.spec.to_json()))
    return Settings(now(), data.scenario, spec, reading, id_name_of(inputs), training, **words)


def checked_words(**words: str | None) -> dict[str, str]:
    """Those of the criteria and the question that are given."""
    for name, text in words.items():
        if text is not None and not str(text).strip():
            raise PUError(f"`{name}` must be some text. Received: {text!r}")
    return {name: str(text).strip() for name, text in words.items() if text is not None}


def new_store(data: PUData, settings: Settings) -> tuple[Store, Dataset]:
    """A store in memory with the rows of `data`, and those rows as they were read."""
    store, taken = Store(), []
    store.add(settings)
    for incoming, positions in inputs_of(data):
        incoming.add_to(store, _first_keys(store.state, incoming), intake=0)
        taken.append(positions)
    positions, extra = np.concatenate(taken), data.extra_negatives
    hashes = np.append(data.contents, splits.fingerprints(data.inputs, extra))
    merge_duplicates(store, hashes[positions], start=0)
    positions = positions[fullest_copies(store, np.arange(len(positions)))]
    return store, Dataset(
        data.inputs, np.append(data.index, extra)[positions], (), hashes[positions]
    )


def _first_keys(state: SearchState, incoming: Incoming) -> np.ndarray:
    """A row's key is its place in its input, after the rows of earlier inputs of the same side.

    Simulated data may hold one row twice, as labeled and as unlabeled. The labeled one then counts
    as a separate positive.
    """
    numbers, keys = incoming.numbers, state.rows.keys
    is_separate = np.full(len(numbers), incoming.is_separate)
    is_separate |= ~incoming.in_population & np.isin(numbers, numbers[incoming.in_population])
    found = np.where(
        is_separate, keys.min(initial=0) - 1 - numbers, keys.max(initial=-1) + 1 + numbers
    )
    repeated = np.delete(np.arange(len(found)), np.unique(found, return_index=True)[1])
    found[repeated] = found.max(initial=-1) + 1 + np.arange(len(repeated))
    return found
