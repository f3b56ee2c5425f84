"""The sentences that give figures, with what each rests on, and the way to write numbers."""

import math
from decimal import Decimal

from pu_keras.estimates.labeling import MOST_BIAS, Labeling
from pu_keras.estimates.scores import Estimate

IF_TYPICAL = "if the labeled positives are typical"
IF_MOSTLY_POSITIVE = "if most of the rows that look most like the labeled ones are positive"
IF_LIMITED_BIAS = (
    f"if the most obvious positives were at most {MOST_BIAS:g} times as likely to be labeled as "
    "the average one"
)
IF_CUT_OFF = "if the labels may mark only the surest positives"
IF_PRIOR = "if the prior that you gave is right"
SETTLING_VERDICTS = range(30, 201, 10)
"""The sizes of a review that may be suggested. The largest is that of a default sheet."""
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
    """A number of positives. Without a review, it comes with the conditions that it rests on."""
    estimate, low, high = map(count, positives)
    about = f"about {estimate} positive{'s' * (estimate != '1')}"
    if is_assumed(labeling) and low != high:
        return f"{about} {IF_TYPICAL}, and {low} to {high} {range_condition(labeling)}"
    return about + between(positives)


def range_condition(labeling: Labeling) -> str:
    """The clause that says when a range holds that rests on the labels alone."""
    return IF_CUT_OFF if labeling.may_be_cut_off else IF_LIMITED_BIAS


def still_hidden(hidden: Estimate, rows: int, assumed: bool, judged: int, found: int) -> str:
    """The headline, about the `rows` that are open. Of `judged` others, `found` were positive.

    If the number is `assumed`, the headline gives no upper end: `ends` gives it with its condition.
    """
    among = f"still hidden among the {count(rows)} unlabeled rows"
    if judged:
        among = f"still hidden among the {count(rows)} rows that have neither a label nor a verdict"
    beside = f" That leaves out the {count(found)} that verdicts found." if found else ""
    if not assumed:
        return f"About {_positives_are(hidden.estimate)} {among}{between(hidden)}.{beside}"
    if not hidden.low:
        return f"Labels alone can't show how many positives are {among}.{beside}"
    return f"At least {_positives_are(hidden.low)} {among}, {IF_MOSTLY_POSITIVE}.{beside}"


def _positives_are(number: float) -> str:
    return f"{count(number)} positive{' is' if number == 1 else 's are'}"


def ends(hidden: Estimate, rows: int) -> str:
    """The best guess and the upper end without a review, each with its condition."""
    guess = f"The number is about {count(hidden.estimate)} {IF_TYPICAL} of all positives"
    if hidden.high >= rows:
        return (
            f"{guess}. But the labels could just as well mark only the surest positives, so they "
            f"set no upper limit: any of the {count(rows)} rows may be positive."
        )
    return (
        f"{guess}, and up to {count(hidden.high)} {IF_LIMITED_BIAS}. Labels can't show either "
        "condition, so it may be higher still."
    )


def how_to_settle(hidden: Estimate, rows: int, labeled: int) -> str:
    """How few verdicts on a random sample of the open `rows` would replace the assumptions.

    They are enough when the margin is half the best guess, or half of the `labeled` positives. The
    margin is the upper half of Wilson's 95% interval for a uniform sample, if the guess is right.
    It is widest where about half of the rows are positive.

    >>> how_to_settle(Estimate(0, 0, 3000), rows=3000, labeled=200)  # doctest: +ELLIPSIS
    'Verdicts on 110 randomly drawn rows would settle it, to within about 98 if ... 270 at worst.'
    """

    def margin(share: float, verdicts: int) -> float:
        z2 = 1.96**2 * (1 - verdicts / rows) / verdicts
        upper = (share + z2 / 2 + math.sqrt(z2 * share * (1 - share) + z2**2 / 4)) / (1 + z2)
        return rows * (upper - share)

    share = hidden.estimate / max(rows, 1)
    for verdicts in SETTLING_VERDICTS:
        if verdicts >= rows:
            return f"Verdicts on the {count(rows)} rows would settle it."
        if (likely := margin(share, verdicts)) <= max(hidden.estimate, labeled) / 2:
            break
    near, worst = (count(float(f"{m:.2g}")) for m in (likely, max(likely, margin(0.5, verdicts))))
    return (
        f"Verdicts on {verdicts} randomly drawn rows would settle it, to within about {near} if "
        f"the best guess is near, and {worst} at worst."
    )


def quality(estimates: dict[str, Estimate], assumed: Labeling | None) -> str:
    """What the classifier achieves. If that rests on the labels of `assumed`, it gives ranges."""

    def share(name: str) -> str:
        estimate, low, high = estimates[name]
        return f"{low:.0%} to {high:.0%}" if assumed else f"about {estimate:.0%}"

    sentence = (
        f"The classifier finds {share('recall')} of the positives, and {share('precision')} of "
        "the rows that it flags are positive"
    )
    if assumed:
        return f"{sentence}, {range_condition(assumed)}."
    auc = estimates["auc"]
    how = "well" if auc.low >= 0.85 else "moderately" if auc.estimate >= 0.75 else "poorly"
    if auc.estimate >= 0.9 > auc.low + 0.05:
        how = "well as far as the data shows, which leaves much doubt"
    return f"{sentence}. It separates the two classes {how}."


def money(value: float, digits: int = 3) -> str:
    """A value, rounded to so many significant digits.

    >>> money(1234567.8), money(0.5), money(2.781e-6)
    ('1,230,000', '0.5', '0.00000278')
    """
    return f"{Decimal(f'{value:.{digits}g}'):,f}"


def worth(found: float, hidden: Estimate, condition: str | None) -> str:
    """The value found beside the value hidden. Without a review, its range has a `condition`."""
    estimate, low, high = map(money, hidden)
    both = f"The found positives are worth {money(found, 7)}, and the hidden ones about {estimate}"
    if condition:
        return f"{both} {IF_TYPICAL}, or {low} to {high} {condition}."
    return f"{both} (between {low} and {high})."
