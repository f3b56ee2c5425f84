"""The contents of a search's rows, and their latest ranking."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pu_keras.data.inputs.spec import Shown
from pu_keras.data.inputs.table.originals import Originals
from pu_keras.data.pudata import PUData
from pu_keras.estimates.similarity import Similarity
from pu_keras.ledger.evidence import evidence
from pu_keras.ledger.roster import Roster
from pu_keras.ledger.standing import Standing
from pu_keras.reviewing.showing import as_written
from pu_keras.search import files, status
from pu_keras.search.ranking import Ranker
from pu_keras.search.state import State
from pu_keras.utils import progress


@dataclass(eq=False)
class Rows:
    """The contents of a search's rows, in the order of its roster, and their latest `chances`."""

    state: State
    data: PUData
    originals: Originals
    chances: np.ndarray

    @classmethod
    def of(cls, state: State, given: PUData | None) -> "Rows":
        roster = state.record.roster
        with progress.verbosity(False):
            data = given or files.read_rows(state)
        files.check_rows(state, data)
        once = data.without_copies()
        if data.digest != state.origin["digest"]:
            once = once.take(Roster.of(once).find(roster.numbers, roster.ids))
        origin = data.origin or {}
        originals = Originals(data.inputs, origin.get("sources", {}), origin.get("options", {}))
        trained = Standing.of(state.record.events[: state.origin.get("events", 0)], roster)
        draws = status.current(state, trained, *evidence(trained))[1]
        once = replace(once, labels=roster.labels)
        return cls(state, once, originals, draws.chance(np.asarray(roster.scores)))

    def rank(self, standing: Standing) -> None:
        self.chances = self.ranker.ranked(standing)

    @cached_property
    def ranker(self) -> Ranker:
        record = self.state.record
        trained = Standing.of(record.events[: self.state.origin.get("events", 0)], record.roster)
        learned = (trained.signs() != 0) | (record.roster.labels != 0)
        return Ranker(Similarity(self.data, record.vectors), self.chances, learned)

    def shown(self, positions: np.ndarray) -> list[Shown]:
        index = self.data.index[positions]
        return as_written(self.data.inputs, index, self.originals) if len(index) else []
