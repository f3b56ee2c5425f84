"""Writes a page's answer to the ledger: once, and never over one that the page hadn't shown."""

from pu_keras.data.inputs.kind import POSITIVE, UNKNOWN
from pu_keras.search.store import records as r
from pu_keras.search.store.store import Store
from pu_keras.search.web.bodies import GivenAnswer
from pu_keras.utils.errors import PUError


def add_answer(store: Store, position: int, given: GivenAnswer) -> r.Verdict | None:
    """Adds the answer, or returns the unseen one that it would replace. The store is changing.

    A vote replaces only its reviewer's own. A final decision must have seen every answer. A request
    that comes again, because its reply was lost, finds its own answer there and adds nothing.
    """
    state, person = store.state, store.state.reviewers.person(given.reviewer)
    answers, key = state.answers.get(position), int(state.rows.keys[position])
    said = given.verdict, given.reviewer, given.reason, given.note, given.final
    verdict = r.Verdict(r.now(), key, *said, saw_votes=given.saw_votes)

    def is_own(other: r.Verdict) -> bool:
        return other.final == given.final and state.reviewers.person(other.reviewer) == person

    since = [answer.record for answer in answers.history[given.seen :]] if answers else []
    own = [other for other in since if is_own(other)]
    if own and own[-1]._replace(time=verdict.time, reviewer=given.reviewer) == verdict:
        return None
    unseen = [v for v in since if given.final or is_own(v) or not (v.reviewer or v.final)]
    if unseen:
        return unseen[-1]

    label = state.labels[position]
    if given.final and given.verdict in (r.SKIPPED, r.PENDING):
        raise PUError(f"A final decision must be yes, no or withdrawn. Received: {given.verdict}")
    if not given.final and label != UNKNOWN and r.SIGNS.get(given.verdict, label) != label:
        raise PUError(
            f"The data has this row as {'positive' if label == POSITIVE else 'negative'}. To "
            "overrule that, open it from the list and make a final decision."
        )
    standing = answers and (
        answers.decision if given.final else answers.votes.get(answers.replaced_by(person))
    )
    if standing or given.verdict != r.WITHDRAWN:
        store.add(verdict)
    return None
