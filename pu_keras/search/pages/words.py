"""The words that reviewers use for their rows and answers, and those of the criteria to mark."""

import re
from typing import NamedTuple

from pu_keras.data.inputs.spec import Shown
from pu_keras.data.references.columns import reference_columns

_UNMARKED = """
    about after all also and any are been before being between both but can could did does each
    either for from had has have how into its may more most must neither nor not only other our
    over shall should such than that the their them then there these they this those through under
    use used using was were what when where whether which while who whose will with within without
    would article articles paper papers study studies include included includes including exclude
    excluded excluding inclusion exclusion criteria relevant
"""
"""Function words, and words that criteria use to speak of the search itself."""


class Words(NamedTuple):
    """What a row is called, what the buttons say, and what is said of a row with each answer."""

    row: str
    yes: str = "Yes"
    no: str = "No"
    pending: str = "Pending"
    found: str = "Found"

    @property
    def rows(self) -> str:
        return f"{self.row}s"


PAPERS = Words("paper", "Include", "Exclude", "Maybe", "Included")


def words_for(row: Shown) -> Words:
    """The words for rows like this one."""
    if reference_columns([*row.documents, *row.cells]):
        return PAPERS
    if row.picture is not None:
        return Words("picture")
    return Words("document" if row.documents and not row.cells else "case")


def marked_stems(criteria: str) -> list[str]:
    """The stems of the criteria's words. A page marks the words that start with one.

    >>> marked_stems("Studies of the diets of river otters, or of foraging")
    ['diet', 'river', 'otter', 'forag']
    """
    words = (w for w in re.findall(r"[^\W_]{3,}", criteria.lower()) if w not in _UNMARKED.split())
    return [*dict.fromkeys(re.sub(r"(?<=....)(ies|es|s|ed|ing|y|e)$", "", w) for w in words)]
