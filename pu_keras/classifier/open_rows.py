"""Finds the rows of new input that are labeled, or that a search has judged."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pu_keras.classifier.new_input import NewInput
from pu_keras.data.inputs import raw
from pu_keras.data.inputs.kind import Chunk, is_path
from pu_keras.data.inputs.spec import InputSpec
from pu_keras.data.inputs.table.labels import signs_as_trained
from pu_keras.data.inputs.table.originals import spelling_options
from pu_keras.data.tables.cells import name_key
from pu_keras.data.tables.sources import is_table, open_table
from pu_keras.ledger.record import Record
from pu_keras.ledger.roster import GONE
from pu_keras.ledger.standing import Standing
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError


def with_signs(
    spec: InputSpec, x: Any, options: dict[str, Any], record: Record | None, origin: Any
) -> NewInput:
    """Opens `x`, with `signs` from the search's labels and ledger, and from its own labels."""
    if record is None:
        raise PUError(
            "To leave out the judged rows, the folder must have a ledger. A private one has none, "
            "and one of release 0.2.0 gets it from the command update."
        )
    roster, trained = record.roster, origin.get("options", {})
    signs = Standing.of(record.events, roster).signs()
    signs = np.where(signs == 0, roster.labels, signs)
    first = origin.get("sources", {}).get("rows") or origin.get("sources", {}).get("unlabeled")
    is_first = bool(first) and is_path(x) and Path(x).resolve() == Path(first).resolve()
    id_name = getattr(spec, "id_name", None)
    if not id_name and not is_first:
        raise PUError(
            "Without ids, only the first training input's rows can be found in the ledger. Train "
            "with --id (`id` in Python), or score that input."
        )
    label = None
    if "label" in trained and is_table(x):
        with progress.verbosity(False):
            table = open_table(x, spelling_options(options), [trained["label"]], stream=True)
        label = None if (at := table.find(trained["label"])) is None else table.names[at]
    asked = [*options.get("keep", [])]
    keep = [*asked, *filter(None, [label, id_name])]
    opened = NewInput.open(spec, x, **options | ({"keep": keep} if keep else {}))

    def chunks() -> Iterator[Chunk]:
        start = 0
        for chunk in opened.chunks:
            kept, numbers = dict(chunk.kept), start + np.arange(raw.count(chunk.raw))
            keys = {name_key(name): cells for name, cells in kept.items()}
            ids = keys.get(name_key(id_name or "file"))
            found = roster.find(numbers, None if ids is None else ids.tolist())
            known = np.where(found == GONE, 0, signs[found])
            if label:
                known = np.where(known == 0, signs_as_trained(kept[label], trained), known)
                if name_key(label) not in map(name_key, asked):
                    del kept[label]
            start += len(numbers)
            yield chunk._replace(kept=kept, signs=known)

    return replace(opened, chunks=chunks())
