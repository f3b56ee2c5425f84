"""Where each row stands after a list of events, and what a further answer to it means."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from pu_keras.ledger.events import DRAWN, OFFERED, PICKED, SECOND, SIGNS, Event
from pu_keras.ledger.roster import GONE, Roster


@dataclass
class Standing:
    """Each dict is by position, and leaves out the rows that are gone.

    Attributes:
        answers, seconds: The latest answer, and the latest second opinion.
        offers: The latest offer before the first answer.
        turns: That offer's place among the events. Without one, that of the first answer.
        second_offers: The latest offer for a second opinion.
        seconded: The verdict as it stood when the second opinion came.
    """

    roster: Roster
    events: list[Event] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    answers: dict[int, Event] = field(default_factory=dict)
    seconds: dict[int, Event] = field(default_factory=dict)
    offers: dict[int, Event] = field(default_factory=dict)
    second_offers: dict[int, Event] = field(default_factory=dict)
    turns: dict[int, int] = field(default_factory=dict)
    seconded: dict[int, str] = field(default_factory=dict)

    @classmethod
    def of(cls, events: list[Event], roster: Roster) -> "Standing":
        standing = cls(roster)
        for event, position in zip(events, roster.positions(events).tolist(), strict=True):
            standing.add(event, position)
        return standing

    def add(self, event: Event, position: int) -> None:
        turn = len(self.events)
        self.events.append(event)
        self.positions.append(position)
        if position == GONE:
            return
        if event.chosen == SECOND:
            (self.second_offers if event.verdict == OFFERED else self.seconds)[position] = event
            if event.verdict in SIGNS:
                self.seconded.setdefault(position, self.answers[position].verdict)
        elif event.verdict != OFFERED:
            self.answers[position] = event
            self.turns.setdefault(position, turn)
        elif position not in self.answers:
            self.offers[position], self.turns[position] = event, turn

    def placed(self, answer: Event, position: int) -> Event:
        """The answer with the way in which its row came up.

        On a row with a verdict, one from another named reviewer is a second opinion. One from the
        same reviewer, or without a name, is a correction.
        """
        first, offer = self.answers.get(position), self.offers.get(position)
        asked = self.second_offers.get(position)
        if (
            first
            and first.verdict in SIGNS
            and answer.reviewer not in ("", first.reviewer)
            and (first.reviewer or (asked and asked.reviewer == answer.reviewer))
        ):
            return answer._replace(chosen=SECOND, chance=None, ticket="")
        if answer.ticket:
            return answer
        # A row that merely stands on a sheet as well is no answer to that sheet.
        origin = first or (offer if offer and not offer.ticket else None)
        if origin is None:
            return answer._replace(chosen=PICKED)
        return answer._replace(chosen=origin.chosen, chance=origin.chance, ticket=origin.ticket)

    def signs(self) -> np.ndarray:
        """For each position, 1 for yes, -1 for no and otherwise 0."""
        signs = np.zeros(len(self.roster), np.int8)
        signs[list(self.answers)] = [SIGNS.get(e.verdict, 0) for e in self.answers.values()]
        return signs

    def mask(self, positions: Iterable[int]) -> np.ndarray:
        mask = np.zeros(len(self.roster), bool)
        mask[[position for position in positions if position != GONE]] = True
        return mask

    def sampled_batches(self) -> np.ndarray:
        """The batch of each row that has been drawn, but for those on sheets that nobody filled."""
        offers = {p: offer for p, offer in self.offers.items() if not offer.ticket}
        drawn = [p for p, event in (offers | self.answers).items() if event.chosen == DRAWN]
        return self.roster.batches[drawn]

    def opinions(self) -> tuple[int, int]:
        """How many rows have two verdicts, and on how many those differ."""
        pairs = [(self.answers[p].verdict, second.verdict) for p, second in self.seconds.items()]
        differ = [first != second for first, second in pairs if {first, second} <= SIGNS.keys()]
        return len(differ), sum(differ)
