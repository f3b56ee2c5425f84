"""A search's results as tables: its rows with their answers, its conflicts, models and ledger."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from pu_keras.data.inputs.kind import NEGATIVE, POSITIVE, UNKNOWN
from pu_keras.data.tables.references import as_ris
from pu_keras.search.showing import columns_of, ids_of, own_name
from pu_keras.search.store import records as r
from pu_keras.search.store.cells import references_of
from pu_keras.search.store.dataset import lacking_rows
from pu_keras.search.store.state import SearchState
from pu_keras.search.store.store import Store
from pu_keras.utils import progress
from pu_keras.utils.csv_out import csv_writer
from pu_keras.utils.deferred import pl
from pu_keras.utils.errors import PUError
from pu_keras.utils.files import atomic

Columns = dict[str, list[Any]]
LABELED = "labeled"
"""How a row was found or excluded that an input's label speaks for."""
_ABOUT = ("how", "by", "when", "why", "remark", "source")
_LEDGER = (
    "time",
    "row",
    "id",
    "event",
    "reviewer",
    "chosen",
    "chance",
    "source",
    "ticket",
    "reason",
    "note",
)
"""No column is called `verdict`, so that the history is never taken for a sheet."""


def found_positions(state: SearchState) -> np.ndarray:
    return np.flatnonzero(state.is_found)


def excluded_positions(state: SearchState) -> np.ndarray:
    return np.flatnonzero((state.outcomes == NEGATIVE) & ~state.is_duplicate)


def about(state: SearchState, position: int, input_names: list[str]) -> dict[str, str]:
    """How a closed row came up, who settled it, when and why, and the input that it came in."""
    batch, answers = state.rows.first_batches[position], state.answers.get(position)
    answer, label = answers and answers.standing, state.labels[position]
    source = input_names[batch]
    sign = r.SIGNS.get(answer.record.verdict) if answer else None
    if answers and answer and sign and (answers.decision or label in (UNKNOWN, sign)):
        voters = [answer] if answers.decision else [*answers.decided.values()]
        how = "decided" if answers.decision else answer.chosen
        names = (state.reviewers.name(vote.record.reviewer) for vote in voters)
        words = names, (v.record.reason for v in voters), (v.record.note for v in voters)
        by, why, remark = ("; ".join(filter(None, dict.fromkeys(each))) for each in words)
        return dict(zip(_ABOUT, (how, by, answer.record.time, why, remark, source), strict=True))
    step = state.label_steps.get(position)
    time = (state.batches[batch] if step is None else state.records[step]).time
    return dict(zip(_ABOUT, (LABELED, "", time, "", "", source), strict=True))


def rows_table(store: Store, positions: np.ndarray) -> Columns:
    """The rows with their cells, and then with what `about` says, under names like `review_how`."""
    names = store.state.input_names
    facts = [about(store.state, position, names) for position in positions.tolist()]
    own = {f"review_{name}": [each[name] for each in facts] for name in _ABOUT}
    if store.lacks_rows:
        progress.say(f"Warning: the file has no cells. {lacking_rows(store)}")
    cells = ids_of(store.state, positions) if store.lacks_rows else columns_of(store, positions)
    cells = {f"{name}_input" if name in own else name: column for name, column in cells.items()}
    return {"row": store.state.rows.keys[positions].tolist()} | cells | own


def references_text(store: Store, positions: np.ndarray) -> str:
    """The rows as RIS, each with its whole record and a note on how it was settled."""
    if any(
        store.contents(batch) is None for batch in set(store.state.rows.batches[positions].tolist())
    ):
        raise lacking_rows(store)
    if not references_of(store, np.arange(1)).width:
        raise PUError("Only a search of references can write RIS. Write a .csv file.")
    found, names = [], store.state.input_names
    references = references_of(store, positions).iter_rows(named=True)
    for position, cells in zip(positions, references, strict=True):
        settled = about(store.state, position, names)
        facts = (f"{name}: {text}" for name, text in settled.items() if text)
        start, end, _ = as_ris(cells).rpartition("ER  -")
        found.append(f"{start}N1  - Screening; {' '.join('; '.join(facts).split())}\n{end} \n")
    return "\n".join(found)


def duplicates_table(store: Store) -> Columns:
    """Each merged row, under the row that is kept in its place."""
    state = store.state
    copies = np.flatnonzero(state.is_duplicate)
    positions = np.union1d(copies, state.originals[copies])
    positions = positions[np.lexsort((state.is_duplicate[positions], state.originals[positions]))]
    keys, sources = state.rows.keys, state.input_names
    return {
        "row": keys[positions].tolist(),
        "duplicate_of": [
            keys[state.originals[p]] if state.originals[p] != p else "" for p in positions
        ],
        "review_source": [sources[batch] for batch in state.rows.first_batches[positions]],
    } | columns_of(store, positions, merged=False)


def conflicts_frame(state: SearchState) -> pl.DataFrame:
    """`row`, any id, and a column for each reviewer with their verdict, or null."""
    positions, name = np.flatnonzero(state.in_conflict), state.settings.id_name
    columns = [pl.Series("row", state.rows.keys[positions], pl.Int64)]
    columns += [state.rows.ids.gather(positions).alias(own_name(name))] if name else []
    votes = [state.answers[position].decided for position in positions.tolist()]
    for person, vote in {who: vote for each in votes for who, vote in each.items()}.items():
        heading = own_name(state.reviewers.name(vote.record.reviewer))
        heading += "_input" * (
            heading.casefold() in (own_name(name).casefold(), "id", "reason", "note")
        )
        said = [each[person].record.verdict if person in each else None for each in votes]
        columns.append(pl.Series(heading, said, pl.String))
    return pl.DataFrame(columns)


def conflicts_table(store: Store) -> Columns:
    """The conflicts as a sheet for whoever decides them."""
    votes = conflicts_frame(store.state).to_dict(as_series=False)
    cells = columns_of(store, np.flatnonzero(store.state.in_conflict))
    return (
        votes
        | {name: [""] * len(votes["row"]) for name in ("verdict", "reviewer")}
        | {n: c for n, c in cells.items() if n not in votes}
    )


def history_frame(state: SearchState) -> pl.DataFrame:
    """A line for each model: what it promised for its top suspects, and what came of it."""
    outcomes, lines = state.outcomes[state.originals], []
    for number, model in enumerate(state.models.values(), 1):
        known = {
            v.row
            for v in state.records[: model.learned]
            if isinstance(v, r.Verdict) and v.verdict in r.SIGNS
        }
        results = outcomes[state.rows.positions(model.suspects)]
        promise = (round(model.promise[name]) for name in ("estimate", "low", "high"))
        settled = np.count_nonzero(results), np.count_nonzero(results == POSITIVE)
        lines.append(
            (number, model.time, model.method, len(known), len(results), *promise, *settled)
        )
    counts = (
        "verdicts",
        "suspects",
        "promised",
        "promised_low",
        "promised_high",
        "reviewed",
        "found",
    )
    schema: Any = {"model": pl.Int64, "time": pl.String, "method": pl.String} | dict.fromkeys(
        counts, pl.Int64
    )
    return pl.DataFrame(lines, schema, orient="row")


def ledger_table(state: SearchState) -> Columns:
    """Every offer, verdict, changed label and merge, oldest first."""
    chosen = {
        answer.step: answer.chosen for own in state.answers.values() for answer in own.history
    }
    lines = []
    for step, record in enumerate(state.records):
        line: dict[str, Any]
        match record:
            case r.Offer():
                line = {"event": "offered", "reviewer": record.reviewer, **_offer(state, record)}
                line["source"] = state.samples[record.draw].draw.source
            case r.Verdict():
                answers = (
                    None if record.row is None else state.answers[state.rows.position(record.row)]
                )
                is_vote = not record.final and chosen.get(step) != r.SECOND
                line = _offer(state, answers.offer) if answers and answers.offer and is_vote else {}
                line |= record._asdict() | {"chosen": chosen.get(step, r.PICKED)}
                line["event"] = f"final {record.verdict}" if record.final else record.verdict
            case r.Label():
                words = {POSITIVE: "labeled positive", NEGATIVE: "labeled negative"}
                line = {
                    "event": words.get(record.label, "label withdrawn"),
                    "source": record.source,
                }
            case r.Merge():
                line = {"event": "unmerged"} if record.kept is None else {"event": "merged"}
                line["note"] = "" if record.kept is None else f"a duplicate of row {record.kept}"
            case _:
                continue
        name = "" if record.row is None else state.rows.ids[state.rows.position(record.row)]
        reviewer = state.reviewers.name(line.get("reviewer", ""))
        lines.append(
            line | {"time": record.time, "row": record.row, "id": name, "reviewer": reviewer}
        )
    return {name: [line.get(name) for line in lines] for name in _LEDGER}


def _offer(state: SearchState, offer: r.Offer) -> dict[str, Any]:
    on_a_sheet = state.samples[offer.draw].draw.kind != r.PAGE
    line = f"{offer.draw:x}-{offer.place:x}" if on_a_sheet else ""
    return {"chosen": offer.chosen, "chance": offer.probability, "ticket": line and f"r2x{line}"}


def write_csv(columns: Columns, path: Path, overwrite: bool) -> None:
    with csv_writer(path, list(columns), overwrite) as write:
        write([np.array(cells, object) for cells in columns.values()])


def write_rows(store: Store, positions: np.ndarray, path: Path, overwrite: bool) -> None:
    """Writes found or excluded rows, as RIS or as CSV by the end of `path`."""
    if path.suffix.lower() != ".ris":
        return write_csv(rows_table(store, positions), path, overwrite)
    text = references_text(store, positions)
    with atomic(path, overwrite) as draft:
        draft.write_text(text, encoding="utf-8", newline="\r\n")
