"""The sentences that give figures, with what each rests on, and the way to write numbers."""

from pu_keras.estimates.labeling import MOST_BIAS, Labeling
from pu_keras.estimates.scores import Estimate

IF_TYPICAL = "if the labeled positives are typical"
UNCHANGED = "That assumes that positives and negatives each look as they did in training."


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


def is_assumed(labeling: Labeling) -> bool:
    """Whether only an assumption gives the number of positives."""
    return labeling.basis == "assumption" and not labeling.prior_given


def amount(positives: Estimate, labeling: Labeling) -> str:
    """A number of positives, as a range first where the estimate is no more than an assumption."""
    estimate, low, high = map(count, positives)
    if is_assumed(labeling) and low != high:
        return f"between {low} and {high} positives (about {estimate} {IF_TYPICAL})"
    return f"about {estimate} positive{'s' * (estimate != '1')}{between(positives)}"


def still_hidden(hidden: Estimate, rows: int, assumed: bool, judged: int, found: int) -> str:
    """The headline, about the `rows` that are open. Of `judged` others, `found` were positive."""
    among = f"{count(rows)} unlabeled rows"
    if judged:
        among = f"{count(rows)} rows that have neither a label nor a verdict"
    beside = f" That leaves out the {count(found)} that verdicts found." if found else ""
    if assumed:
        number = f"Between {count(hidden.low)} and {count(hidden.high)} positives are"
        return f"{number} still hidden among the {among}.{beside}"
    number = f"About {count(hidden.estimate)} positive{' is' if hidden.estimate == 1 else 's are'}"
    return f"{number} still hidden among the {among}{between(hidden)}.{beside}"


def ends(hidden: Estimate) -> str:
    """What each end of the range assumes, without a review."""
    return (
        "The low end assumes that the labeled positives are typical of all positives, and that "
        "the rows which look like them include negatives. The high end assumes that the obvious "
        f"positives were labeled first, about {MOST_BIAS:g} times as often as the average one. "
        f"The best guess is {count(hidden.estimate)} {IF_TYPICAL}, which labels alone can't show. "
        "A review of 200 rows can, and narrows the range."
    )


def quality(estimates: dict[str, Estimate], assumed: bool) -> str:
    """What the classifier achieves, in plain words. Ranges stand in for `assumed` estimates."""

    def share(name: str) -> str:
        estimate, low, high = estimates[name]
        return f"{low:.0%} to {high:.0%}" if assumed else f"about {estimate:.0%}"

    sentence = (
        f"The classifier finds {share('recall')} of the positives, and {share('precision')} of "
        "the rows that it flags are positive."
    )
    if assumed:
        return sentence
    auc = estimates["auc"]
    how = "well" if auc.low >= 0.85 else "moderately" if auc.estimate >= 0.75 else "poorly"
    if auc.estimate >= 0.9 > auc.low + 0.05:
        how = "well as far as the data shows, which leaves much doubt"
    return f"{sentence} It separates the two classes {how}."


def hidden_worth(value: Estimate, assumed: bool) -> str:
    estimate, low, high = (f"{float(f'{number:.3g}'):,.12g}" for number in value)
    if assumed:
        return f"They are worth between {low} and {high} (about {estimate} {IF_TYPICAL})."
    return f"They are worth about {estimate} (between {low} and {high})."
