"""`update`: takes rows and verdicts into a search, and then trains on all that it holds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pu_keras.classifier import manifest
from pu_keras.data.inputs.kind import ADDED
from pu_keras.data.provenance import Provenance
from pu_keras.data.pudata import PUData
from pu_keras.data.sources import present
from pu_keras.search.evidence import FEWEST_LABELED
from pu_keras.search.intake.adding import add_inputs
from pu_keras.search.intake.duplicates import unmerge_rows
from pu_keras.search.intake.incoming import Incoming, inputs_of, open_inputs
from pu_keras.search.opening import take_old_rows
from pu_keras.search.sheets.locating import Locator
from pu_keras.search.sheets.recording import record_files
from pu_keras.search.stopping import audit
from pu_keras.search.store import records as r
from pu_keras.search.store.dataset import Dataset, LatestDataset, lacking_rows
from pu_keras.search.store.store import Store
from pu_keras.search.training_session import TrainingSession, new_search, provenance_of
from pu_keras.search.upgrading.files import TrainingFiles
from pu_keras.training.one_call import checked, train_classifier
from pu_keras.training.options import TrainingOptions
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError
from pu_keras.utils.limits import GivenModel
from pu_keras.utils.wording import counted

if TYPE_CHECKING:
    from pu_keras.classifier.classifier import Classifier

_READING_OPTION = re.compile(
    r"--(column|header|separator|decimal|date-order|encoding|sheet|infinite|\w+-value)\b"
)


@dataclass(frozen=True)
class Update:
    """The arguments of `Search.update`."""

    verdicts: Any
    data: Any
    positive: Any
    negative: Any
    cases: str | None
    decisions: Any
    unmerge: Sequence[int]
    train: bool
    reviewer: str
    decider: str
    goal: audit.Goal
    words: dict[str, str]

    @property
    def brings_rows(self) -> bool:
        return any(each is not None for each in (self.data, self.positive, self.negative))

    def take_in(self, store: Store, folder: Path) -> None:
        """Writes all of it to the ledger, or after an error nothing. The caller holds the lock."""
        data = self.data
        if store.lacks_rows and data is not None:
            data = take_old_rows(store, folder, data) or None
        given = present({ADDED: data, "positive": self.positive, "negative": self.negative})
        if store.lacks_rows and (self.train or given):
            raise lacking_rows(store)
        draft = store.draft()
        start, idle = len(draft.state.records), self._add_rows(draft, given)
        with store.changing() as state:
            known = len(state.records)
            store.add_from(draft, start)
            if self.words:
                store.add(state.settings._replace(time=r.now(), **self.words))  # type: ignore[arg-type]
            unmerge_rows(store, self.unmerge)
            locator = Locator(store, LatestDataset(store))
            if self.verdicts is not None:
                record_files(self.verdicts, locator, self.reviewer)
            if self.decisions is not None:
                record_files(self.decisions, locator, self.reviewer or self.decider, final=True)
            for source in idle:
                problem = (
                    f"{source} adds nothing: the search has had each of its rows, just as it is."
                )
                if self.train and not self._has_work_to_do(store, len(state.records) > known):
                    raise PUError(problem)
                progress.say(problem)
            if self.train:
                _check_trainable(store, folder)
            audit.advance(store, self.goal)

    def _add_rows(self, draft: Store, given: dict[str, Any]) -> list[str]:
        """Adds the source of each role, and returns those that added nothing."""
        inputs = list[Incoming]()
        try:
            for role, source in given.items():
                if isinstance(source, PUData):
                    inputs += [each for each, _ in inputs_of(source.without_copies())]
                else:
                    inputs += open_inputs(source, draft.state.settings, role)
            return add_inputs(draft, inputs, self.cases) if inputs else []
        except PUError as error:
            if not _READING_OPTION.search(str(error)):
                raise
            raise PUError(
                f"{error} `update` reads a file as `train` was told to. To change that, repeat "
                "`train` with this file, the option and --overwrite, which keeps the ledger."
            ) from error

    def _has_work_to_do(self, store: Store, has_news: bool) -> bool:
        """Whether something else came in, or an earlier update brought rows and was interrupted."""
        state = store.state
        since = state.records[state.model.learned if state.model else 0 :]
        return has_news or any(isinstance(record, r.Batch | r.Label) for record in since)


def train_again(store: Store, folder: Path) -> "Classifier":
    """Trains on the store as it is now, with its own options. The caller holds the lock."""
    with store.reading() as state:
        options, provenance = TrainingOptions(**state.settings.training or {}), provenance_of(store)
    options = replace(options, backbone=_stored_backbone(options.backbone, folder))
    session = TrainingSession(store, Dataset.read(store), provenance, folder)
    return session.attached(
        train_classifier(session.data, options, session.verdicts, session.output)
    )


def _stored_backbone(backbone: str | None, folder: Path) -> str | None:
    """A user's own network as the folder's classifier holds it. Its file may have changed."""
    if not backbone or not (backbone.lower().endswith(".keras") or GivenModel.is_text(backbone)):
        return backbone
    from pu_keras.classifier.classifier import Classifier
    from pu_keras.classifier.network import embedder_of

    classifier = Classifier.load(folder)
    used = (classifier.report or {}).get("training", {}).get("backbone", "")
    if Path(used).name != Path(backbone).name:
        raise PUError(
            f"The last `train` into {folder} had the backbone {backbone}, and didn't finish. "
            "Repeat it first."
        )
    return GivenModel.named(used, embedder_of(classifier.scorer.model))


def first_update(folder: Path, update: Update, given: PUData | None) -> "Classifier":
    """Trains a folder of release 0.1.0 or 0.2.0 again from its files, which gives it a search."""
    others = update.decisions, update.positive, update.negative, update.cases
    if (
        not update.train
        or update.unmerge
        or update.reviewer
        or update.words
        or any(o is not None for o in others)
    ):
        raise PUError(
            f"{folder} has no ledger yet. Its first update takes only --verdicts and --data."
        )
    data, more = update.data, list[Any]()
    if given is not None or isinstance(data, PUData):
        data, more = (data, []) if given is None else (given, [] if data is None else [data])
    else:
        files = TrainingFiles.find(
            Provenance(**manifest.read(folder)["provenance"]), data, moved_only=True
        )
        if files.lacking or not files.provenance.files:
            raise files.needed()
        data, more = files.read().with_both_sides(), files.others
    data, about = (
        checked(data, None, folder, True, False)[0],
        {"verdicts": update.verdicts, "more": more},
    )
    with new_search(data, folder, True, False, training={}, **about) as session:
        trained = train_classifier(
            session.data, TrainingOptions(), session.verdicts, session.output
        )
        return session.attached(trained)


def _check_trainable(store: Store, folder: Path) -> None:
    state, instead = store.state, "To take rows or verdicts in without training, add --no-train"
    if state.settings.training is None:
        raise PUError(
            f"{folder} was tuned, or trained with objects of your own. Repeat that call with "
            f"overwrite=True, which keeps the ledger. {instead} (train=False in Python)."
        )
    preset = Path(state.settings.training.get("backbone") or "")
    if preset.is_absolute() and preset.suffix.lower() != ".keras" and not preset.is_dir():
        raise PUError(
            f"{folder} was trained with the backbone in the folder {preset}, which is not on this "
            "machine. Copy it there, or repeat `train` with its new place as --backbone and with "
            f"--overwrite, which keeps the ledger. {instead} (train=False in Python)."
        )
    if state.model is None and (found := int(state.is_found.sum())) < FEWEST_LABELED:
        raise PUError(
            f"Training needs {FEWEST_LABELED} positives, and the search has found "
            f"{counted(found, 'positive')}. Review more rows first. {instead} (train=False in "
            "Python)."
        )
