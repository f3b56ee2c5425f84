"""The kinds of record in a ledger. Each has a table of its own, with these fields as columns.

A `row` is a row's key, which names the same case for ever. A `time` is in UTC, as ISO 8601.
"""

from datetime import UTC, datetime
from typing import Any, NamedTuple

YES, NO, SKIPPED, PENDING, WITHDRAWN = "yes", "no", "skipped", "pending", "withdrawn"
SIGNS = {YES: 1, NO: -1}
"""The verdicts that decide a row, and the class that each gives it."""

SUSPECT, DRAWN, AUDIT, SECOND, PICKED = "suspect", "drawn", "audit", "second", "picked"
"""How a row came before a reviewer: by its rank, in a random sample, in an audit, for a second
opinion, or because a person chose it."""

PAGE, SHEET, OUTSIDE_SHEET = "page", "sheet", "outside sheet"
"""What a draw was made for. An outside sheet was drawn elsewhere, and is known from its lines."""

FILE = "file"


class Settings(NamedTuple):
    """How the search reads its rows and trains. The latest record counts.

    Attributes:
        scenario: "case-control" or "single-sample".
        spec: What a row looks like, as `InputSpec.to_json` gives it.
        reading: The options for reading the input, such as the label column.
        id_name: The heading of the rows' ids or file names, or "" if they have none.
        training: The arguments of `train`, or None if they can't be stored.
        question: What reviewers are asked.
        criteria: What a positive is, in words.
    """

    time: str
    scenario: str
    spec: dict[str, Any]
    reading: dict[str, Any]
    id_name: str
    training: dict[str, Any] | None
    question: str = ""
    criteria: str = ""

    @property
    def ids_are_files(self) -> bool:
        """Whether each row is a file of its own, which has a name and no id."""
        return self.id_name == FILE and "id" not in self.reading


class Batch(NamedTuple):
    """One input came in. Its files in `rows/` never change.

    Attributes:
        name: What the names of those files start with.
        intake: 0 for the first inputs, and one more for each later call that brought some.
        role: "rows", "positive", "unlabeled", "negative" or "added".
        source: What messages call the input.
        path: Where it lay, or "" if it was no file.
        rows: How many rows it has. Those with a known key are newer versions.
        digest: A checksum of its contents.
        layout: How its contents are stored, or None where an earlier release didn't keep them.
    """

    time: str
    name: str
    intake: int
    role: str
    source: str
    path: str
    rows: int
    digest: str
    layout: dict[str, Any] | None


class Label(NamedTuple):
    """A later input changed a row's label: to 1, to -1, or to 0, which withdraws it."""

    time: str
    row: int
    label: int
    source: str


class Merge(NamedTuple):
    """A row is a duplicate of the row `kept`. With None there, it is a case of its own again."""

    time: str
    row: int
    kept: int | None


class Draw(NamedTuple):
    """Some rows were chosen together. Their offers follow.

    Attributes:
        draw: Its number. That of a sheet stands in each of its lines.
        kind: `PAGE`, `SHEET` or `OUTSIDE_SHEET`.
        sampled: How many of the rows are a random sample.
        source: The sheet's file.
        rows, labeled, closed: How many rows the search had then, how many of them were labeled
            positives, and how many others had a verdict or were known negatives.
        beside_sheet: Whether a sheet that was out kept its rows from this draw.
    """

    time: str
    draw: int
    kind: str
    sampled: int
    source: str = ""
    rows: int = 0
    labeled: int = 0
    closed: int = 0
    beside_sheet: bool = False


class Offer(NamedTuple):
    """A row was put before a reviewer.

    Attributes:
        row: It is None for a line of an outside sheet whose row isn't in this search.
        draw, place: Its draw, and its place in it from 0. Together they are the offer's id.
        chosen: `SUSPECT`, `DRAWN`, `AUDIT` or `SECOND`.
        reviewer: Who got it, or "" on a sheet.
        probability: The inclusion probability of a sampled row.
        score: The ranker's probability that it is positive, at that time.
        rank: How many open rows the ranker put above it, at that time.
    """

    time: str
    row: int | None
    draw: int
    place: int
    chosen: str
    reviewer: str = ""
    probability: float | None = None
    score: float | None = None
    rank: int | None = None


class Verdict(NamedTuple):
    """A reviewer answered a row, or withdrew the answer.

    Attributes:
        row: It is None only for a row that an earlier release let go. The `note` then names it.
        verdict: `YES`, `NO`, `SKIPPED`, `PENDING` or `WITHDRAWN`.
        reviewer: Who gave it, or "" if the file names nobody.
        final: Whether it is a final decision, which wins over all votes and over a label.
        source: The file that it came in.
        draw, place: The line of a sheet that it stood in.
        saw_votes: Whether the page showed a colleague's yes or no beside the row. Such a vote
            counts for the row, but not for the reviewers' agreement.
    """

    time: str
    row: int | None
    verdict: str
    reviewer: str = ""
    reason: str = ""
    note: str = ""
    final: bool = False
    source: str = ""
    draw: int | None = None
    place: int | None = None
    saw_votes: bool = False


class Rename(NamedTuple):
    """A reviewer goes by another name from now on."""

    time: str
    old: str
    new: str


class Audit(NamedTuple):
    """An audit began.

    Attributes:
        attempt: How many audits of the same rows were given up before it.
        keys: The keys of all open rows in a random order, as little-endian 64-bit integers.
    """

    time: str
    attempt: int
    keys: bytes


class AuditEnd(NamedTuple):
    """The audit was given up, because of "hits" or of "new rows"."""

    time: str
    cause: str


class Model(NamedTuple):
    """A model was trained.

    Attributes:
        name: That of the file in `rows/` with its score for each row.
        learned: How many of the ledger's records it knew.
        labeling: The facts of its `Labeling`.
        suspects: The keys of its top suspects.
        promise: The `estimate`, `low` and `high` of the number of positives among those.
    """

    time: str
    name: str
    method: str
    learned: int
    labeling: dict[str, Any]
    suspects: list[int]
    promise: dict[str, float]


Record = (
    Settings | Batch | Label | Merge | Draw | Offer | Verdict | Rename | Audit | AuditEnd | Model
)

TABLES: dict[str, Any] = {
    "settings": Settings,
    "batches": Batch,
    "labels": Label,
    "merges": Merge,
    "draws": Draw,
    "offers": Offer,
    "verdicts": Verdict,
    "renames": Rename,
    "audits": Audit,
    "audit_ends": AuditEnd,
    "models": Model,
}


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")
