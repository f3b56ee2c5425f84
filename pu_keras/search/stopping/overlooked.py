"""The positives that reviewers have judged no, as far as second opinions show any."""

from typing import NamedTuple

from scipy.special import betaincinv

from pu_keras.data.inputs.kind import NEGATIVE
from pu_keras.estimates.scores import Estimate
from pu_keras.search.store.records import NO, YES
from pu_keras.search.store.state import SearchState


class Overlooked(NamedTuple):
    """What became of the noes of the reviewers who have had one contested.

    Attributes:
        checked: How many got a second opinion that the search asked for.
        contested: How many of those opinions are a yes, on a row that wasn't settled as a no.
        unchecked: How many stand as no without a second opinion.
    """

    checked: int = 0
    contested: int = 0
    unchecked: int = 0

    @classmethod
    def of(cls, state: SearchState) -> "Overlooked":
        """A no that is corrected after a second opinion still shows that others may be wrong."""
        outcomes, checked = state.outcomes, []
        for position, answers in state.answers.items():
            if answers.has_sampled_pair:
                (person, first), (_, second) = answers.pair.items()
                is_contested = second.record.verdict == YES and outcomes[position] != NEGATIVE
                checked += [(person, is_contested)] * (first.record.verdict == NO)
        if not (persons := {person for person, is_contested in checked if is_contested}):
            return cls()
        theirs = [is_contested for person, is_contested in checked if person in persons]
        unchecked = sum(
            answers.signs == [NEGATIVE]
            and not answers.decision
            and not persons.isdisjoint(answers.decided)
            for answers in state.answers.values()
        )
        return cls(len(theirs), int(sum(theirs)), unchecked)

    @property
    def unseen(self) -> tuple[int, int]:
        """How many positives the unchecked noes hold: the estimate, and the top of a 95% interval.

        >>> Overlooked(100, 5, 1000).unseen
        (50, 106)
        """
        if not self.contested:
            return 0, 0
        likely = self.contested / self.checked
        most = betaincinv(self.contested + 0.5, self.checked - self.contested + 0.5, 0.975)
        return round(likely * self.unchecked), round(max(likely, most) * self.unchecked)

    def with_conflicts(self, conflicts: int) -> Estimate:
        """The closed rows that may be positives which aren't found. Perhaps none is."""
        return Estimate(conflicts + self.unseen[0], 0, conflicts + self.unseen[1])

    def warnings(self) -> list[str]:
        """What the reviewers can do about them."""
        estimate, high = self.unseen
        if not high:
            return []
        return [
            f"A second reviewer said yes to {self.contested:,} of {self.checked:,} rows that were "
            f"judged no. So the {self.unchecked:,} other noes may hold about {estimate:,} "
            f"positives, and up to {high:,}, which count as not found. The search offers those "
            "rows to other reviewers, as far as the stop needs that."
        ]
