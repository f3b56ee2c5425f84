"""Writes the events of a ledger of release 0.3.0 as today's records."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from pu_keras.classifier import manifest
from pu_keras.data.inputs.kind import ADDED, POSITIVE
from pu_keras.data.scenarios import CASE_CONTROL, SINGLE_SAMPLE
from pu_keras.data.tables.ids import match_ids
from pu_keras.migrations import ledgers
from pu_keras.migrations.ledgers import OldEvent, OldRows
from pu_keras.search.models import add_model
from pu_keras.search.store import records as r
from pu_keras.search.store.files import BatchFiles, ModelScores, new_name
from pu_keras.search.store.rows import batch_index
from pu_keras.search.store.store import Store
from pu_keras.search.upgrading.rows import CELL_HASH
from pu_keras.utils.deferred import pl


def upgraded_store(folder: Path, events: list[OldEvent]) -> Store:
    """A store in memory with the folder's rows, though not their contents, and all its events."""
    content, rows, store = manifest.read(folder), ledgers.read_rows(folder), Store()
    origin, keys = content["origin"], _keys(rows, content["origin"])
    saved = datetime.fromtimestamp((folder / manifest.MANIFEST).stat().st_mtime, UTC).isoformat()
    time = events[0].time if events else saved
    store.add(_settings(content, rows, time))

    found = _positions(events, rows, keys)
    hashes, last = np.zeros(len(keys), np.int64), int(rows.intakes.max())
    hashes[found[found >= 0]] = np.array([event.cell_hash for event in events], int)[found >= 0]
    of_last = [
        i for i, position in enumerate(found) if position >= 0 and rows.intakes[position] == last
    ]
    grown_at = min([rows.grown_at, len(events), *of_last]) if last else 0
    for intake in np.unique(rows.intakes[rows.intakes < last]).tolist():
        _add_rows(store, rows, keys, hashes, intake, origin, time)
    for i in range(len(events) + 1):
        if i == grown_at:
            _add_rows(store, rows, keys, hashes, last, origin, events[i - 1].time if i else time)
        if i == max(grown_at, min(origin.get("events", 0), len(events))):
            _add_model(store, folder, content, rows, keys, saved)
        if i < len(events):
            _add_event(store, events[i], None if found[i] < 0 else int(keys[found[i]]), events)
    return store


def _settings(content: dict[str, Any], rows: OldRows, time: str) -> r.Settings:
    spec, training = content["input"], content["origin"].get("training")
    reading = {k: v for k, v in content["provenance"]["options"].items() if k != "positive_ids"}
    reading |= {"id": spec["id_name"]} if spec.get("id_name") else {}
    are_files = bool(content["origin"].get("sources")) and spec["kind"] != "table"
    id_name = "" if rows.ids is None else spec.get("id_name") or (r.FILE if are_files else "id")
    question = (training or {}).get("question", "")
    training = training and {name: value for name, value in training.items() if name != "question"}
    scenario = SINGLE_SAMPLE if rows.single_sample else CASE_CONTROL
    return r.Settings(time, scenario, spec, reading, id_name, training, question)


def _keys(rows: OldRows, origin: dict[str, Any]) -> np.ndarray:
    """Separate positives and negatives shared numbers with unlabeled rows, and get their own."""
    order = np.argsort(np.abs(rows.labels) + (rows.labels == POSITIVE), kind="stable")
    is_separate = np.ones(len(order), bool)
    is_separate[order[np.unique(rows.numbers[order], return_index=True)[1]]] = False
    if origin.get("scenario") == CASE_CONTROL and "rows" not in origin.get("sources", {}):
        is_separate |= (rows.labels == POSITIVE) & (not rows.single_sample)
    elif "positive" in origin.get("sources", {}):
        is_separate |= rows.labels == POSITIVE
    return np.where(is_separate, -np.cumsum(is_separate), rows.numbers)


def _positions(events: list[OldEvent], rows: OldRows, keys: np.ndarray) -> np.ndarray:
    """Each event's place among the `rows`: by its id if both have ids, and else by its number."""
    found, unlabeled = (
        match_ids(keys, [event.row for event in events], exact=True),
        np.flatnonzero(keys >= 0),
    )
    found[[event.row < 0 for event in events]] = -1
    if rows.ids is not None and events:
        by_id = match_ids(np.array(rows.ids, object)[unlabeled], [event.id for event in events])
        same = [i >= 0 and rows.ids[i] == event.id for i, event in zip(found, events, strict=True)]
        by_number = np.array(same) | [not event.id for event in events]
        found = np.where(by_number, found, np.where(by_id < 0, -1, unlabeled[by_id.clip(0)]))
    return found


def _add_rows(
    store: Store,
    rows: OldRows,
    keys: np.ndarray,
    hashes: np.ndarray,
    intake: int,
    origin: dict[str, Any],
    time: str,
) -> None:
    """Adds one intake. Its index keeps the `hashes`, by which `fill_rows` knows the rows."""
    files = origin.get("sources", {})
    first = "unlabeled" if "unlabeled" in files else "rows"
    separate = (keys < 0) & (rows.labels == POSITIVE), (keys < 0) & (rows.labels != POSITIVE)
    sides = {
        "positive": separate[0],
        ADDED if intake else first: keys >= 0,
        "negative": separate[1],
    }
    for role, side in sides.items():
        if len(own := np.flatnonzero(side & (rows.intakes == intake))):
            ids = None if rows.ids is None else [rows.ids[i] for i in own]
            in_population = rows.single_sample | (rows.labels[own] != POSITIVE)
            index = batch_index(
                keys[own], np.arange(len(own)), ids, rows.labels[own], in_population
            )
            index = index.with_columns(pl.Series(CELL_HASH, hashes[own]))
            path = files.get(f"{role} {intake}" if role == ADDED else role) or ""
            about = intake, role, Path(path).name or f"`{role}`", path, len(own), "", None
            store.add(r.Batch(time, new_name("batch"), *about), BatchFiles(index, lambda: None))
    for key in (
        keys[rows.copies & (rows.intakes == intake) & (keys >= 0)].tolist()
        if (keys < 0).any()
        else ()
    ):
        store.add(r.Merge(time, key, -1))  # `fill_rows` finds out which positive it really equals


def _add_model(
    store: Store, folder: Path, content: dict[str, Any], rows: OldRows, keys: np.ndarray, time: str
) -> None:
    labeling, state = manifest.read_labeling(folder, content), store.state
    probabilities = labeling.posterior.probability(rows.scores)
    scores = ModelScores(keys, rows.scores, probabilities, labeling, rows.values, rows.vectors)
    worth = probabilities * (1 if rows.values is None else rows.values)
    ranked = np.lexsort((-rows.scores, -worth))
    ranked = ranked[state.is_open[state.rows.positions(keys[ranked])]]
    add_model(
        store, scores, content["method"], labeling.posterior, ranked, len(state.records), time
    )


def _add_event(store: Store, event: OldEvent, key: int | None, events: list[OldEvent]) -> None:
    state, line, where = store.state, event.offer, (None, None)
    if line is not None:
        if line["draw"] not in state.samples:
            same = [e.offer for e in events if e.offer and e.offer["draw"] == line["draw"]]
            sampled = len({each["place"] for each in same if each["probability"]})
            counts = line["rows"], line["labeled"], line["closed"]
            store.add(
                r.Draw(event.time, line["draw"], r.OUTSIDE_SHEET, sampled, event.source, *counts)
            )
        sheet, chosen = state.samples[line["draw"]], r.DRAWN if line["probability"] else r.SUSPECT
        if line["place"] not in sheet.offers:
            store.add(
                r.Offer(
                    event.time, key, line["draw"], line["place"], chosen, "", line["probability"]
                )
            )
        if event.source or line["place"] not in sheet.verdicts:  # else it corrects that line
            where = line["draw"], line["place"]
    elif event.verdict == ledgers.OFFERED and key is not None:
        draw = r.Draw(event.time, -len(state.records), r.PAGE, int(event.chosen == r.DRAWN))
        store.add(draw)
        store.add(
            r.Offer(event.time, key, draw.draw, 0, event.chosen, event.reviewer, event.chance)
        )
    if event.verdict != ledgers.OFFERED:
        note = f"{event.id or event.row} is no longer among the rows" * (key is None)
        verdict = r.Verdict(event.time, key, event.verdict, event.reviewer, note=note)
        store.add(verdict._replace(source=event.source, draw=where[0], place=where[1]))
