"""A search's status in words."""

import math
from typing import Any

from pu_keras.estimates import wording
from pu_keras.estimates.scores import Estimate
from pu_keras.estimates.verdicts import FEWEST_SAMPLED
from pu_keras.search.stopping.decision import BY_AUDIT, BY_COUNT
from pu_keras.utils.wording import counted


def sentences(status: dict[str, Any]) -> list[str]:
    """What is found, what is hidden, the stop, and then any notes."""
    found = [*found_and_hidden(status), about_the_stop(status), *status["stop"]["blockers"]]
    if status["duplicates"]:
        found.append(f"{counted(status['duplicates'], 'duplicate was', 'duplicates were')} merged.")
    if status["skipped"] and not status["may_stop"]:
        found.append(f"{counted(status['skipped'], 'row is', 'rows are')} skipped, and still open.")
    if (second := status["second_opinions"])["rows"]:
        rows = counted(second["rows"], "row")
        found.append(f"A second reviewer disagreed on {second['differing']:,} of {rows}.")
    if not status["has_ledger"]:
        found.insert(0, "This folder has no ledger, so these are the figures of its training.")
    return [*found, *status["warnings"]]


def found_and_hidden(status: dict[str, Any]) -> list[str]:
    """The found positives, and then the hidden ones. Without a sample, no upper end is a fact."""
    hidden, rows = Estimate(**status["hidden"]), status["open"]
    found = [
        f"Found {counted(status['found'], 'positive')} with the labeled ones, after reviewing "
        f"{counted(status['reviewed'], 'row')}."
    ]
    if not rows:
        return [*found, "No row is left open.", *_worth(status)]
    if status["basis"] == "none":
        return [
            *found,
            f"It isn't known yet how many positives the {counted(rows, 'open row')} may hide. A "
            f"range follows once {FEWEST_SAMPLED} randomly drawn rows have a verdict.",
        ]
    assumed = status["basis"] == "assumption"
    found.append(wording.still_hidden(hidden, rows, assumed, status["reviewed"], 0))
    if assumed:
        settling = wording.how_to_settle(hidden, rows, status["found"])
        return [*found, wording.ends(hidden, rows), *_worth(status), settling]
    share = Estimate(**status["found_share"])
    so = "With those that may have been overlooked," if status["overlooked"]["high"] else "So"
    # Rounded outwards, so that "100%" is said only where nothing can be left.
    ends = math.floor(100 * share.low + 1e-9), math.ceil(100 * share.high - 1e-9)
    shares = " to ".join(dict.fromkeys(f"{end}%" for end in ends))
    given = f", {wording.IF_PRIOR}" * (status["basis"] == "prior")
    return [*found, f"{so} {shares} of all positives are found{given}.", *_worth(status)]


def _worth(status: dict[str, Any]) -> list[str]:
    found, hidden = status["found_value"], status["hidden_value"]
    if found is None:
        return []
    if not hidden or not status["open"]:
        return [f"The found positives are worth {wording.money(found, 7)}."]
    is_unbounded = status["hidden"]["high"] >= status["open"]
    condition = wording.IF_CUT_OFF if is_unbounded else wording.IF_LIMITED_BIAS
    assumed = status["basis"] == "assumption"
    return [wording.worth(found, Estimate(**hidden), condition if assumed else None)]


def about_the_stop(status: dict[str, Any]) -> str:
    """Whether the search may stop and on what evidence, or how far the audit has come."""
    stop, audit, more = (
        status["stop"],
        status["audit"],
        counted(status["more_to_review"], "more row"),
    )
    goal = f"{100 * status['recall']:g}% recall with {100 * status['confidence']:g}% confidence"
    reached = f"You may stop: the search has reached {goal}."
    if stop["evidence"] == BY_COUNT:
        return reached + " That holds even if every open row is positive." * bool(status["open"])
    so_far = audit and (
        f"{audit['read']:,} of the {stop['audit_pool']:,} rows that were open when it began, and "
        f"found {counted(audit['hits'], 'positive')}"
    )
    if stop["evidence"] == BY_AUDIT:
        wider = " The range of hidden positives goes further, since it adds the model's doubts."
        return (
            f"{reached} An audit read a random {so_far}. With a lower recall, so few would turn up "
            f"in at most {100 * (1 - status['confidence']):.3g}% of searches, whatever the ranking."
            + wider
            * (status["found_share"]["low"] < status["recall"] - 1e-9)
        )
    if not status["has_ledger"]:
        return "Only a search with a ledger can say when to stop, since that takes an audit."
    if not status["more_to_review"]:
        return f"Don't stop yet: {goal} isn't shown until the following is settled."
    why = "Rows come in random order, so that the stop doesn't rest on the model's ranking."
    if audit and audit["read"] >= (stop["audit_length"] or math.inf):
        return (
            f"Don't stop yet: the audit has read enough, but {goal} also takes {more} that came, "
            "changed or stayed open since it began."
        )
    if audit:
        return (
            f"Don't stop yet: the audit is under way. {why} It has read {so_far}. If it finds no "
            f"more, {goal} takes {more}."
        )
    if stop["audit_length"]:
        return (
            f"Don't stop yet: few seem to be left, and {goal} now needs an audit of "
            f"{counted(stop['audit_length'], 'row')}, or more if it finds positives. It begins "
            f"with the next row. {why}"
        )
    back = " An audit found positives that the model had missed, so the search ranks again."
    return f"Don't stop yet: {goal} takes about {more}.{back * bool(status['audits_given_up'])}"
