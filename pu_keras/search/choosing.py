"""Chooses a reviewer's next rows: suspects, drawn rows and second opinions."""

import zlib
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np

from pu_keras.data.inputs.kind import UNKNOWN
from pu_keras.estimates.sampling import Pool
from pu_keras.ledger.events import DRAWN, SECOND, SIGNS, SUSPECT, Event
from pu_keras.ledger.standing import Standing

HELD_FOR = timedelta(minutes=30)
"""How long a row that was offered to one reviewer is kept from the others."""
DRAW_EVERY = 3
BATCH_SIZES, DRAWN_ROWS = (0, 120, 1500, 6000), (0, 12, 15, 200)
"""Every third row is drawn, until a batch of each size has had so many. A small search reads most
of its rows anyway, and the rule for stopping then bounds what is hidden."""


class Choice(NamedTuple):
    """A row to offer, how it was chosen, and its chance of being drawn at its turn."""

    position: int
    chosen: str
    chance: float | None = None


def outstanding(standing: Standing, reviewer: str) -> list[int]:
    """The rows that were offered to the reviewer and still await the answer, oldest first."""
    offers = [(e, p) for p, e in standing.offers.items() if p not in standing.answers]
    offers = [(e, p) for e, p in offers if standing.roster.labels[p] == UNKNOWN and not e.ticket]
    offers += [(e, p) for p, e in standing.second_offers.items() if p not in standing.seconds]
    return [p for e, p in sorted(offers, key=lambda pair: pair[0].time) if e.reviewer == reviewer]


def choose(
    standing: Standing, chances: np.ndarray, count: int, reviewer: str, second_share: float
) -> list[Choice]:
    """Up to `count` rows that nobody holds."""
    roster = standing.roster
    held = standing.mask(p for p, offer in standing.offers.items() if _holds(offer, reviewer))
    free = np.flatnonzero((roster.labels == UNKNOWN) & ~held & ~standing.mask(standing.answers))
    choices = [Choice(p, SECOND) for p in _for_second_opinion(standing, reviewer, second_share)]
    choices = choices[: (count + 1) // 2 if len(free) else count]
    if not len(free):
        return choices

    values = None if roster.values is None else roster.values[free]
    sampled, turn = standing.sampled_batches(), len(standing.offers)
    pool = Pool(chances[free], values, roster.batches[free], sampled)
    sizes = np.bincount(roster.batches)
    wanted = np.interp(sizes, BATCH_SIZES, DRAWN_ROWS).round()
    lacking = np.maximum(wanted - np.bincount(sampled, minlength=len(sizes)), 0).sum()
    ranked = iter(np.lexsort((-pool.chances, -pool.priorities)))
    shares, taken = pool.shares(DRAW_EVERY * 10), np.zeros(len(free), bool)
    random = np.random.default_rng([turn, zlib.crc32(roster.labels.tobytes())])
    # The drawn rows stand at random places, so that the reviewer can't tell them from suspects.
    for is_drawn in random.random(min(count - len(choices), len(free))) < 1 / DRAW_EVERY:
        if is_drawn and lacking > 0:
            left = shares * ~taken / shares[~taken].sum()
            i, lacking = random.choice(len(free), p=left), lacking - 1
            choices.append(Choice(int(free[i]), DRAWN, float(left[i])))
        else:
            i = next(i for i in ranked if not taken[i])
            choices.append(Choice(int(free[i]), SUSPECT))
        taken[i] = True
    return choices


def _holds(offer: Event, reviewer: str) -> bool:
    is_recent = datetime.now(UTC) - datetime.fromisoformat(offer.time) < HELD_FOR
    return is_recent or (offer.reviewer == reviewer and not offer.ticket)


def _for_second_opinion(standing: Standing, reviewer: str, share: float) -> list[int]:
    """Rows that somebody else has decided. Which ones go to a second reviewer is fixed by lot."""
    return [
        position
        for position, answer in standing.answers.items()
        if answer.verdict in SIGNS
        and answer.reviewer not in ("", reviewer)
        and zlib.crc32(f"{answer.row} {answer.id}".encode()) < share * 2**32
        and position not in standing.seconds
        and not ((offer := standing.second_offers.get(position)) and _holds(offer, reviewer))
    ]
