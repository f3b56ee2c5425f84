"""`Search`: a model folder with its rows and its ledger, from the first known cases to the last."""

from __future__ import annotations

import getpass
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pu_keras.classifier import manifest
from pu_keras.classifier.overwriting import check_file
from pu_keras.data.pudata import PUData, check_data
from pu_keras.search import choosing, finding, outputs
from pu_keras.search.intake.adding import NEW, SAME
from pu_keras.search.intake.duplicates import unmerge_rows
from pu_keras.search.intake.first import checked_words
from pu_keras.search.opening import open_store, take_old_rows, update_lock
from pu_keras.search.pages.record import record_page
from pu_keras.search.ranking import Ranker
from pu_keras.search.sheets.locating import Locator
from pu_keras.search.sheets.recording import record_files
from pu_keras.search.showing import columns_of
from pu_keras.search.status import status_of, status_of_training
from pu_keras.search.stopping import audit
from pu_keras.search.store import records as r
from pu_keras.search.store.dataset import LatestDataset
from pu_keras.search.store.store import Store
from pu_keras.search.summaries import curve, flow, team
from pu_keras.utils import progress
from pu_keras.utils.commands import shown
from pu_keras.utils.deferred import pl
from pu_keras.utils.errors import PUError, check_choice, check_count, check_share
from pu_keras.utils.files import PathLike, atomic

if TYPE_CHECKING:
    from pu_keras.classifier.classifier import Classifier

MOST_ROWS = 20_000


class Search:
    """Goes on from a folder that `train` or `start` wrote. Only `update` needs TensorFlow.

    Several searches, in one process or in many, may work on one folder at once.

    Args:
        data: For a folder of an earlier release that wasn't trained from files, its `PUData`.
        reviewer: Who judges the rows. By default it is the user's login name.
        second_share: The share of other reviewers' rows that `next` offers for a second opinion.
        draw_share: The share of the rows from `next` that are a random sample, from 0 (only find)
            to 1 (only measure). By default, as many as a useful range needs.
        recall, confidence: The goal, which decides when the audit begins.

    >>> x = np.random.default_rng(0).normal(size=(600, 2))
    >>> data = pu.PUData.simulate(x, x[:, 0] > 1, labeled_share=0.5)
    >>> _ = pu.train(data, out="model", time_budget=0.1, verbose=False)
    >>> search = Search("model")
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
        second_share: float = choosing.SECOND_SHARE,
        draw_share: float | None = None,
        recall: float = 0.95,
        confidence: float = 0.95,
    ):
        self.folder = Path(folder).absolute()
        self.reviewer = _login_name() if reviewer is None else " ".join(str(reviewer).split())
        shares = _share("second_share", second_share), _share("draw_share", draw_share)
        self.policy = choosing.Policy(audit.Goal.checked(recall, confidence), *shares)
        self._given = None if data is None else check_data(data)
        self._open()

    def next(self, count: int = 10) -> pl.DataFrame:
        """The next rows to judge: `row`, any id, and their cells as text. It is empty at the end.

        They are the likeliest suspects with a random sample among them, or the rows of an audit.
        Rows that you haven't answered come first again, and go to nobody else for half an hour.
        """
        if check_count("count", count) > MOST_ROWS:
            raise PUError(f"`count` must be at most {MOST_ROWS:,}. Received: {count:,}")
        store, chances = self.writable_store, self.ranker.probabilities()
        with store.changing() as state:
            chances = chances if len(chances) == len(state.rows) else self.ranker.probabilities()
            positions = choosing.offer_rows(store, chances, count, self.reviewer, self.policy)
            cells = columns_of(
                store, positions if len(positions) else np.flatnonzero(state.rows.keys >= 0)[:1]
            )
            texts = (
                pl.Series(name, own[: len(positions)], pl.String) for name, own in cells.items()
            )
            return pl.DataFrame([pl.Series("row", state.rows.keys[positions], pl.Int64), *texts])

    def record(self, verdicts: Any) -> None:
        """Writes verdicts to the ledger: all of them, or after an error none.

        Args:
            verdicts: A frame or a file, or a list of such, with `row` or the id, and `verdict`:
                yes, no, skipped, pending, or withdrawn to take an answer back. It may have the
                columns `reason`, `note` and `reviewer`. A second verdict from the same reviewer is
                a correction, and from another a second opinion.
        """
        self._record(verdicts, final=False)

    def decide(self, decisions: Any) -> None:
        """Writes final decisions, which win over all votes and over a label. The votes stay.

        They have the form of `record`'s verdicts, and are yes, no or withdrawn.
        """
        self._record(decisions, final=True)

    def status(
        self, recall: float | None = None, confidence: float | None = None
    ) -> dict[str, Any]:
        """What is found and hidden, and whether the search has reached its goal, or this one.

        docs/reference/search.md lists the keys.
        """
        own = self.policy.goal
        goal = audit.Goal.checked(
            own.recall if recall is None else recall,
            own.confidence if confidence is None else confidence,
        )
        if self._store is None:
            return status_of_training(self.folder, goal)
        with self._store.reading():
            return status_of(self._store, goal)

    def conflicts(self) -> pl.DataFrame:
        """The rows on which reviewers disagree: `row`, any id, and each reviewer's verdict."""
        with self.store.reading() as state:
            return outputs.conflicts_frame(state)

    def history(self) -> pl.DataFrame:
        """A line for each model: what it promised for its top suspects, and what came of it."""
        with self.store.reading() as state:
            return outputs.history_frame(state)

    def find(self, words: str = "", only: str = "all", limit: int | None = None) -> pl.DataFrame:
        """The rows with this id or with all these words: `row`, any id, cells, and `review_state`.

        Args:
            only: "all", "open", "found", "excluded", "pending", "skipped", "conflicting",
                "decided", or "mine" for those that this search's reviewer has answered.
            limit: The most rows to return.
        """
        store, most = self.store, None if limit is None else check_count("limit", limit)
        positions = self.finder.positions(words, only, self.reviewer)[:most]
        with store.reading():
            return finding.rows_frame(store, positions)

    def answers(self, row: int | str) -> pl.DataFrame:
        """The history of the row with this number or id: every answer, and whether it stands."""
        with self.store.reading() as state:
            return finding.answers_frame(state, finding.position_of(state, row))

    def reasons(self) -> pl.DataFrame:
        """The reasons that the team has given, and how many rows each has `excluded`."""
        with self.store.reading() as state:
            return flow.reasons_frame(state)

    def reviewers(self) -> pl.DataFrame:
        """A line for each reviewer: their votes, their final decisions, and their `share`."""
        with self.store.reading() as state:
            return team.reviewers_frame(state)

    def agreement(self) -> pl.DataFrame:
        """A line for each two reviewers: how their first votes compare, and Cohen's `kappa`."""
        with self.store.reading() as state:
            return team.agreement_frame(state)

    def flow(self) -> pl.DataFrame:
        """A line for each input: how many of its rows are duplicates, unread, excluded or found."""
        with self.store.reading() as state:
            return flow.flow_frame(state)

    def curve(self) -> pl.DataFrame:
        """A line for each row that was read, with the running counts `read` and `found`."""
        with self.store.reading() as state:
            return curve.curve_frame(state)

    def rename(self, name: str) -> None:
        """Gives this search's reviewer another name, on all their answers too."""
        name, store = " ".join(str(name).split()), self.writable_store
        with store.changing() as state:
            persons = {*map(state.reviewers.person, state.reviewers.names)} - {
                state.reviewers.person(self.reviewer)
            }
            if not name or not self.reviewer:
                raise PUError("A name must not be empty.")
            if state.reviewers.person(name) in persons:
                raise PUError(f"{name!r} is another reviewer's name. Choose one of your own.")
            store.add(r.Rename(r.now(), self.reviewer, name))
        self.reviewer = name

    def unmerge(self, rows: int | Sequence[int]) -> None:
        """Makes each of these `row`s a case of its own again, which was merged as a duplicate."""
        with self.writable_store.changing():
            unmerge_rows(self.store, np.atleast_1d(rows).tolist())

    def update(
        self,
        verdicts: Any = None,
        data: Any = None,
        verbose: bool = True,
        *,
        positive: Any = None,
        negative: Any = None,
        cases: str | None = None,
        reviewer: str = "",
        decisions: Any = None,
        unmerge: Sequence[int] = (),
        criteria: str | None = None,
        question: str | None = None,
        train: bool = True,
    ) -> Classifier | None:
        """Takes rows and verdicts in, and trains again in the way that the folder was trained.

        Args:
            verdicts: Filled sheets, as `record` takes them.
            data: New rows as a file, a folder, a list of such, a frame or an array. The folder
                keeps a copy. With an id, they also bring newer versions of known rows.
            positive, negative: The same, for rows that are known to be that. Those that the search
                has already get the label.
            reviewer: Who gave the `verdicts` and `decisions` that name nobody.
            cases: "same" or "new", for rows whose ids are known and whose cells are all unlike.
            decisions, unmerge: What `decide` and `unmerge` take.
            criteria, question: They replace those that the search began with.
            train: Without it, nothing is trained and the result is None.
        """
        from pu_keras.search import updating

        check_choice("cases", cases, (SAME, NEW, None))
        words = checked_words(criteria=criteria, question=question)
        rows, names = (data, positive, negative), (" ".join(reviewer.split()), self.reviewer)
        update = updating.Update(
            verdicts, *rows, cases, decisions, unmerge, train, *names, self.policy.goal, words
        )
        if cases and not update.brings_rows:
            raise PUError(f"--{cases}-cases (`cases` in Python) has no effect without --data.")
        if reviewer and verdicts is None and decisions is None:
            raise PUError("--reviewer has no effect without --verdicts or --decisions.")
        with (
            progress.verbosity(verbose),
            update_lock(self.folder if train or update.brings_rows else None),
        ):
            if self._store is None:
                self._open()  # another update may have given it a search
            if self._store is None and self._is_of_an_early_release():
                classifier = updating.first_update(self.folder, update, self._given)
                self._open()
                return classifier
            update.take_in(self.writable_store, self.folder)
            return updating.train_again(self.store, self.folder) if train else None

    def write_found(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Writes the found rows, labeled ones included, to a `.csv` or a `.ris` file."""
        with self.store.reading() as state:
            path = self.output(path, overwrite, ".csv", ".ris")
            outputs.write_rows(self.store, outputs.found_positions(state), path, overwrite)

    def write_excluded(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Writes the rows that stand as no, with the reasons, to a `.csv` or a `.ris` file."""
        with self.store.reading() as state:
            path = self.output(path, overwrite, ".csv", ".ris")
            outputs.write_rows(self.store, outputs.excluded_positions(state), path, overwrite)

    def write_conflicts(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Writes `conflicts` as CSV, with an empty `verdict` for `decide`, and the rows' cells."""
        with self.store.reading():
            outputs.write_csv(
                outputs.conflicts_table(self.store), self.output(path, overwrite, ".csv"), overwrite
            )

    def write_duplicates(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Writes each merged row under the row that is kept in its place, as CSV."""
        with self.store.reading():
            outputs.write_csv(
                outputs.duplicates_table(self.store),
                self.output(path, overwrite, ".csv"),
                overwrite,
            )

    def write_ledger(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Writes every offer, verdict, changed label and merge as CSV, oldest first."""
        with self.store.reading() as state:
            outputs.write_csv(
                outputs.ledger_table(state), self.output(path, overwrite, ".csv"), overwrite
            )

    def write_record(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Writes an `.html` page for an outsider: the flow, the agreement, the stop, and more."""
        with self.store.reading():
            path = self.output(path, overwrite, ".html")
            page = record_page(self.store, self.policy.goal, self.folder)
        with atomic(path, overwrite) as draft:
            draft.write_text(page, "utf-8", "replace")

    # What follows is for the page and the commands.

    @property
    def store(self) -> Store:
        """Refuses a folder that has no ledger."""
        if self._store is not None:
            return self._store
        if self._is_of_an_early_release():
            raise PUError(
                f"{self.folder} has no ledger yet. Run `{shown('update', self.folder)}` to start "
                "one, with any sheets that it was trained on as --verdicts."
            )
        raise PUError(
            f"{self.folder} is private or an exported copy, so it has no ledger. Work in the "
            "folder that it was exported from, or review it with --out SHEET and `train "
            "--verdicts`."
        )

    @property
    def writable_store(self) -> Store:
        if self.store.folder is None:  # it could be upgraded only in memory
            raise PUError(f"{self.folder} can't be written. Work in a copy that you may write to.")
        return self.store

    def output(self, path: PathLike, overwrite: bool, *suffixes: str) -> Path:
        """Refuses a file with another ending, and one that is an input or holds verdicts."""
        if Path(path).suffix.lower() not in suffixes:
            raise PUError(f"This goes to a {' or '.join(suffixes)} file. Received: {path}")
        return check_file(path, overwrite, *(b.path for b in self.store.state.batches if b.path))

    def _open(self) -> None:
        self._store = open_store(self.folder)
        if self._store is None:
            manifest.read(self.folder)
            return
        if self._given is not None and self._store.lacks_rows:
            take_old_rows(self._store, self.folder, self._given)
        self.dataset = LatestDataset(self._store)
        self.ranker = Ranker(self._store, self.dataset)
        self.finder = finding.Finder(self._store)

    def _is_of_an_early_release(self) -> bool:
        return (self.folder / manifest.HIDDEN).exists()

    def _record(self, verdicts: Any, final: bool) -> None:
        store = self.writable_store
        with store.changing():
            record_files(verdicts, Locator(store, self.dataset), self.reviewer, final)
            audit.advance(store, self.policy.goal)


def _share(name: str, value: Any) -> Any:
    return None if value is None else check_share(name, value, allow_zero=True, allow_one=True)


def _login_name() -> str:
    with suppress(OSError, KeyError):  # a container's user may have no name
        return getpass.getuser()
    return "reviewer"
