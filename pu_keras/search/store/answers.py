"""What the reviewers have said about one row, and who they are."""

from dataclasses import dataclass, field
from typing import NamedTuple

from pu_keras.data.tables.cells import normal_form
from pu_keras.search.store.records import PICKED, SECOND, SIGNS, WITHDRAWN, Offer, Rename, Verdict


class Reviewers:
    """Tells which names are one *person*: in any letter case and spacing, and after a `Rename`."""

    def __init__(self) -> None:
        self._persons: dict[str, str] = {}
        self._names: dict[str, str] = {}

    def person(self, name: str) -> str:
        """A key that all names of this reviewer share. It is "" for no name."""
        spelled = " ".join(name.split())
        key = normal_form(spelled) or spelled.casefold()
        return self._persons.get(key, key)

    def name(self, name: str) -> str:
        """What the reviewer who has had this name is called now."""
        return self._names.get(self.person(name), name)

    @property
    def names(self) -> list[str]:
        """What each reviewer who has answered a row is called now."""
        return [name for name in self._names.values() if name]

    def meet(self, name: str) -> str:
        """Notes a name, and returns its person."""
        self._names.setdefault(person := self.person(name), name)
        return person

    def rename(self, change: Rename) -> None:
        person = self.person(change.old)
        self._persons[Reviewers().person(change.new)] = person
        self._names[person] = change.new


class Answer(NamedTuple):
    """A verdict, its step in the ledger, and how its row came before the reviewer.

    `was_offered` says that the search gave this person the row, on the page or on a sheet.
    """

    step: int
    record: Verdict
    chosen: str
    was_offered: bool


@dataclass
class RowAnswers:
    """All answers to one row.

    Attributes:
        offer: The offer that led to the first answer, or None if a person picked the row.
        history: Every answer, oldest first.
        votes: Each person's answer as it stands, in the order in which they first answered.
        decision: The final decision, if one stands.
        pair: The first two persons who decided the row independently, with what they said then.
    """

    offer: Offer | None
    history: list[Answer] = field(default_factory=list)
    votes: dict[str, Answer] = field(default_factory=dict)
    decision: Answer | None = None
    pair: dict[str, Answer] = field(default_factory=dict)

    def add(
        self, step: int, verdict: Verdict, person: str, is_undo: bool, was_offered: bool
    ) -> None:
        """Takes a verdict in.

        Args:
            is_undo: Whether the person has answered no other row since this one. To withdraw such
                an answer takes back a slip, which then doesn't count towards the agreement either.
        """
        replaced = self.replaced_by(person)
        others = [vote for who, vote in self.decided.items() if who != replaced]
        before = [a for a in self.history if a is self.votes.get(replaced)]
        chosen = self.offer.chosen if self.offer else PICKED
        chosen = before[0].chosen if before else SECOND if others else chosen
        answer = Answer(step, verdict, PICKED if verdict.final else chosen, was_offered)
        self.history.append(answer)
        if verdict.final:
            self.decision = None if verdict.verdict == WITHDRAWN else answer
        elif verdict.verdict == WITHDRAWN:
            if self.pair.get(replaced) is self.votes.pop(replaced, 0) and is_undo:
                self.pair = self.pair if self.decision else {}
        else:
            owner = person or replaced
            votes = self.votes | {replaced: answer}
            self.votes = {owner if who == replaced else who: vote for who, vote in votes.items()}
            blind = [each for each in self.decided.items() if not each[1].record.saw_votes]
            if not self.pair and len(blind) > 1:
                self.pair = dict(blind[:2])

    def replaced_by(self, person: str) -> str:
        """Whose vote an answer by `person` replaces.

        It is their own. But an answer without a name corrects the first vote, and a vote without a
        name is corrected by anyone's.
        """
        if not person:
            return next(iter(self.decided or self.votes), "")
        return "" if "" in self.votes and person not in self.votes else person

    @property
    def decided(self) -> dict[str, Answer]:
        """The votes that are a yes or a no, by person."""
        return {who: vote for who, vote in self.votes.items() if vote.record.verdict in SIGNS}

    @property
    def has_sampled_pair(self) -> bool:
        """Whether the `pair` can stand for other rows. A row that a doubter has picked can't."""
        return bool(self.pair) and max(self.pair.values(), key=lambda a: a.step).was_offered

    @property
    def signs(self) -> list[int]:
        """1 for each vote that is a yes, and -1 for each no."""
        return [SIGNS[vote.record.verdict] for vote in self.decided.values()]

    @property
    def standing(self) -> Answer | None:
        """The answer that speaks for the row: the decision, the first yes or no, or the latest."""
        latest = max(self.votes.values(), key=lambda vote: vote.step, default=None)
        return self.decision or next(iter(self.decided.values()), latest)
