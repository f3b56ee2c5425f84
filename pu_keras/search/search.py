"""`Search`: a model folder with its ledger, from the first known cases to the last."""

import getpass
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from pu_keras.classifier.overwriting import check_file
from pu_keras.data.pudata import PUData, check_data
from pu_keras.ledger import events as ledger
from pu_keras.ledger.events import OFFERED, Event
from pu_keras.ledger.evidence import evidence
from pu_keras.ledger.standing import Standing
from pu_keras.ledger.tickets import id_name_of, marks_of
from pu_keras.reviewing.gathering import take_in
from pu_keras.reviewing.sheets import own_name, table_of
from pu_keras.search import choosing, files, outputs, status
from pu_keras.search.rows import Rows
from pu_keras.search.state import State
from pu_keras.training.one_call import train
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError, check_count, check_share
from pu_keras.utils.files import PathLike

if TYPE_CHECKING:
    from pu_keras.classifier.classifier import Classifier

MOST_ROWS = 20_000


class Search:
    """Goes on from a folder that `train` wrote. Only `update` needs TensorFlow.

    Several searches, in one process or in many, may work on one folder at once.

    Args:
        data: The `PUData` that the folder was trained on, if that didn't come from files.
        reviewer: Who judges the rows. By default it is the user's login name.
        second_share: The share of other reviewers' rows that `next` offers for a second opinion.

    >>> x = np.random.default_rng(0).normal(size=(600, 2))
    >>> data = pu.PUData.simulate(x, x[:, 0] > 1, labeled_share=0.5)
    >>> _ = pu.train(data, out="model", time_budget=0.1, verbose=False)
    >>> search = Search("model", data=data)
    >>> rows = search.next(10)
    >>> search.record(rows.with_columns(verdict=x[rows["row"], 0] > 1))
    >>> search.status()["reviewed"], search.status()["may_stop"]
    (10, False)
    """

    def __init__(
        self,
        folder: PathLike,
        *,
        data: PUData | None = None,
        reviewer: str | None = None,
        second_share: float = 0.1,
    ):
        self.folder = Path(folder).absolute()
        self.reviewer = _login_name() if reviewer is None else str(reviewer).strip()
        self.second_share = second_share and check_share(
            "second_share", second_share, allow_one=True
        )
        self._given = None if data is None else check_data(data)
        self._state, self._lock = State.read(self.folder), threading.RLock()
        self._rows: Rows | None = None

    def next(self, count: int = 10) -> pl.DataFrame:
        """The next rows to judge: `row`, any id, and their cells as text. It is empty at the end.

        They are the likeliest suspects, with as many drawn rows as the figures need. Rows that you
        haven't answered come first again, and go to nobody else for half an hour.
        """
        if check_count("count", count) > MOST_ROWS:
            raise PUError(f"`count` must be at most {MOST_ROWS:,}. Received: {count:,}")
        self.rows.rank(self.rows.state.standing())
        rows, positions = self.offer(count, self.reviewer)
        name, roster = id_name_of(rows.data.inputs), rows.state.record.roster
        cells = table_of(rows.shown(positions), name)
        if name is not None:
            cells = {own_name(name): [roster.key(p)[1] for p in positions]} | cells
        frame = pl.DataFrame(cells, dict.fromkeys(cells, pl.String))
        return pl.DataFrame([pl.Series("row", roster.numbers[positions], pl.Int64), *frame])

    def record(self, verdicts: Any) -> None:
        """Writes verdicts to the ledger: all of them, or after an error none.

        Args:
            verdicts: A frame or a file, or a list of such, with `row` or the id, and `verdict`:
                yes, no, skipped or pending. A column `reviewer` says who gave each. A second
                verdict from the same reviewer is a correction, and from another a second opinion.
        """
        sources = list(verdicts) if isinstance(verdicts, list | tuple) else [verdicts]
        with self.adding() as (rows, standing):
            take_in(sources, rows.data, standing, same_rows=True, reviewer=self.reviewer)

    def status(self, recall: float = 0.95, confidence: float = 0.95) -> dict[str, Any]:
        """What is found and hidden, and whether the search has reached `recall`.

        docs/reference/search.md lists the keys, and what the rule for stopping assumes.
        """
        return status.status(self.state, recall, confidence)

    def update(self, verdicts: Any = None, data: Any = None, verbose: bool = True) -> "Classifier":
        """Trains again on all that is known, in the way that the folder was trained.

        Args:
            verdicts: Filled sheets, which the ledger takes in.
            data: A file or folder of new rows, or a list of such. With an id, they also bring
                newer forms of old rows. The search goes on reading them from there.
        """
        state, added = (
            self.state,
            [] if data is None else data if isinstance(data, list) else [data],
        )
        if state.is_private:
            raise state.no_ledger()
        if (training := state.origin.get("training")) is None and "rows" in state.origin:
            raise PUError(
                f"{self.folder} was tuned, or trained with objects of your own. Repeat that call "
                "of `train` with overwrite=True, which keeps the ledger."
            )
        with progress.verbosity(verbose):
            rows = files.read_rows(state, added) if added or not self._given else self._given
        files.check_rows(state, rows)
        again: dict[str, Any] = {"out": self.folder, "overwrite": True, **(training or {})}
        return train(rows, verdicts=verdicts, verbose=verbose, **again)

    def write_ledger(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Writes every offer and verdict as CSV, oldest first."""
        events = self.state.standing().events
        outputs.write_ledger(events, self._output(path, overwrite, ".csv"), overwrite)

    def write_found(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Writes the labeled rows and those with the verdict yes, to a `.csv` or a `.ris` file."""
        path, rows = self._output(path, overwrite, ".csv", ".ris"), self.rows
        standing = rows.state.standing()
        found = np.flatnonzero(status.found_among(standing.roster, *evidence(standing)))
        if path.suffix.lower() == ".ris":
            outputs.write_references(rows.data, found, rows.state.origin, path, overwrite)
        else:
            outputs.write_rows(rows.data, found, rows.originals, path, overwrite)

    # What follows is for the live page.

    @property
    def state(self) -> State:
        with self._lock:
            self._state = State.read(self.folder, self._state)
            return self._state

    @property
    def rows(self) -> Rows:
        with self._lock:
            if self._rows is None or self._rows.state is not self.state:
                self._rows = Rows.of(self.state, self._given)
            return self._rows

    @contextmanager
    def adding(self) -> Iterator[tuple[Rows, Standing]]:
        """Yields the ledger's standing, and writes the events that the block adds to it."""
        self.rows  # noqa: B018 (reading them may take long, and others shouldn't wait for that)
        with self._lock, ledger.locked(self.folder):
            standing = self.rows.state.standing()
            known = len(standing.events)
            yield self.rows, standing
            if standing.events[known:]:
                ledger.add(self.folder, standing.events[known:])

    def offer(self, count: int, reviewer: str) -> tuple[Rows, np.ndarray]:
        """The positions of the reviewer's next rows, by the latest ranking."""
        with self.adding() as (rows, standing):
            positions = choosing.outstanding(standing, reviewer)[:count]
            more, share = count - len(positions), self.second_share
            choices = choosing.choose(standing, rows.chances, more, reviewer, share) if more else []
            marks = marks_of(rows.data, np.array([choice.position for choice in choices], int))
            for (position, *how), mark in zip(choices, marks, strict=True):
                event = Event(ledger.now(), *standing.roster.key(position), OFFERED, reviewer, *how)  # type: ignore[arg-type]
                standing.add(event._replace(mark=mark), position)
                positions.append(position)
        return rows, np.array(positions, int)

    def _output(self, path: PathLike, overwrite: bool, *suffixes: str) -> Path:
        if Path(path).suffix.lower() not in suffixes:
            raise PUError(f"This goes to a {' or '.join(suffixes)} file. Received: {path}")
        return check_file(path, overwrite, self.state.origin)


def _login_name() -> str:
    with suppress(OSError, KeyError):  # a container's user may have no name
        return getpass.getuser()
    return "reviewer"
