"""The sentences that open a report, and the way that it writes numbers."""

from pu_keras.labeling.scores import Estimate

REVIEW_COMMAND = "pu-keras review DIR --count 200 --out sheet.html"

ASSUMPTION = (
    "The figures hold only if the labeled positives are typical of all positives. If the obvious "
    "ones were labeled first, more are probably hidden, and the classifier is worse than it looks."
)
CAVEAT = f"{ASSUMPTION} A review settles that: `{REVIEW_COMMAND}`."


def percent(share: float) -> str:
    """A share with one decimal, or with two if it is small.

    >>> percent(0.256), percent(0.0042)
    ('25.6%', '0.42%')
    """
    return f"{share:.2%}" if 0 < share < 0.02 else f"{share:.1%}"


def rough(share: float) -> str:
    """A share in whole percent, which never rounds to certainty.

    >>> rough(0.256), rough(0.9999), rough(0.0001)
    ('26%', '>99%', '<1%')
    """
    return ">99%" if share > 0.995 else "<1%" if share < 0.005 else f"{share:.0%}"


def count(number: float) -> str:
    return f"{number:,.0f}"


def between(number: Estimate) -> str:
    """The interval in brackets, after a space, unless the number is certain."""
    certain = number.low == number.high
    return "" if certain else f" (between {count(number.low)} and {count(number.high)})"


def still_hidden(hidden: Estimate, unlabeled: int) -> str:
    positives = "positive is" if hidden.estimate == 1 else "positives are"
    return (
        f"About {count(hidden.estimate)} {positives} still hidden among the {count(unlabeled)} "
        f"unlabeled rows{between(hidden)}."
    )


def quality(estimates: dict[str, Estimate], population: str = "the population") -> str:
    """What the classifier achieves, in plain words."""
    prior, recall, precision, auc = (estimates[k] for k in ("prior", "recall", "precision", "auc"))
    how = "well" if auc.low >= 0.85 else "moderately" if auc.estimate >= 0.75 else "poorly"
    if auc.estimate >= 0.9 > auc.low + 0.05:
        how = "well as far as the data shows, which leaves much doubt"
    return (
        f"About {percent(prior.estimate)} of {population} is positive. The classifier finds about "
        f"{recall.estimate:.0%} of the positives, and about {precision.estimate:.0%} of the rows "
        f"that it flags are positive. It separates the two classes {how}."
    )
