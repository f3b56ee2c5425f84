"""The positives that reviewers have judged no, as far as second opinions show any."""

from typing import NamedTuple

from scipy.special import betaincinv

from pu_keras.data.tables.cells import listing
from pu_keras.estimates.posterior import TAIL
from pu_keras.estimates.scores import Estimate
from pu_keras.ledger.events import NO, SIGNS, YES
from pu_keras.ledger.standing import Standing


class Overlooked(NamedTuple):
    """What became of the noes of the reviewers who have had one contested.

    Attributes:
        checked: How many got a second opinion.
        contested: How many of those opinions are a yes.
        unsettled: The names of the contested rows that still stand as no.
        unchecked: How many stand as no without a second opinion.
    """

    checked: int = 0
    contested: int = 0
    unsettled: tuple[str, ...] = ()
    unchecked: int = 0

    @classmethod
    def of(cls, standing: Standing) -> "Overlooked":
        """A no that is corrected after a second opinion still shows that others may be wrong."""
        seconds = {p: standing.seconds[p].verdict for p, v in standing.seconded.items() if v == NO}
        contested = {p for p, verdict in seconds.items() if verdict == YES}
        reviewers = {standing.answers[p].reviewer for p in contested}
        theirs = {p: a.verdict for p, a in standing.answers.items() if a.reviewer in reviewers}
        noes = {p for p, verdict in theirs.items() if verdict == NO}
        checked = {p for p, verdict in seconds.items() if verdict in SIGNS and p in theirs}
        names = tuple(map(standing.roster.name, sorted(contested & noes)))
        return cls(len(checked), len(contested), names, len(noes - checked))

    @property
    def positives(self) -> Estimate:
        """How many the noes hold. The low end takes every second opinion to be the wrong one.

        >>> Overlooked(100, 5, ("a", "b"), 1000).positives[:2]
        (52, 0)
        """
        if not self.contested:
            return Estimate(0, 0, 0)
        likely = self.contested / self.checked
        most = betaincinv(self.contested + 0.5, self.checked - self.contested + 0.5, 1 - TAIL)
        shares = likely, max(likely, most)
        estimate, high = (len(self.unsettled) + round(share * self.unchecked) for share in shares)
        return Estimate(estimate, 0, high)

    def warnings(self) -> list[str]:
        """What the reviewers can do about them."""
        if not (found := self.positives).high:
            return []
        steps = []
        if self.unsettled:
            steps.append(f"let either reviewer correct the answer to {listing(self.unsettled)}")
        if self.unchecked:
            steps.append(
                f"have the {self.unchecked:,} other noes judged again, with --second-share 1"
            )
        return [
            f"A second reviewer said yes to {self.contested:,} of {self.checked:,} rows that were "
            f"judged no. So about {found.estimate:,} positives, and up to {found.high:,}, may have "
            f"been overlooked, and count as not found. To settle that, {', and '.join(steps)}."
        ]
