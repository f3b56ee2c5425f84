"""The ways in which experiments hide the labels of fully labeled data."""

import numpy as np

from pu_keras.data import bias
from pu_keras.data.scenarios import CASE_CONTROL, SINGLE_SAMPLE
from pu_keras.utils.errors import PUError, check_count, check_prior, check_share


def hide(
    truth: np.ndarray,
    n_labeled: int | None,
    labeled_share: float | None,
    rho: float | None,
    prior: float | None,
    scenario: str | None,
    random: np.random.Generator,
    preferences: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray, str]:
    """The rows to use, which of them are labeled, and the scenario. See `PUData.simulate`."""
    if preferences is not None and n_labeled is None and labeled_share is None and rho is None:
        labeled_share = bias.USUAL_SHARE
    given = {"n_labeled": n_labeled, "labeled_share": labeled_share, "rho": rho, "prior": prior}
    names = [name for name, value in given.items() if value is not None]
    if names not in (["n_labeled"], ["labeled_share"], ["rho", "prior"]):
        raise PUError(
            f"Give `n_labeled`, `labeled_share`, or `rho` with `prior`. Received: {names}"
        )
    positive = random.permutation(np.flatnonzero(truth))
    unlabeled = np.arange(len(truth))
    if preferences is not None:
        if rho is not None:
            raise PUError("`bias` goes with `n_labeled` or `labeled_share`, and not with `rho`.")
        share = labeled_share or check_count("n_labeled", n_labeled or 0) / max(1, len(positive))
        # A positive is labeled if its luck is below 1, so the labeled ones come first.
        luck = random.random(len(positive)) / bias.chances(preferences, share)
        positive = np.flatnonzero(truth)[np.argsort(luck)]

    if rho is not None and prior is not None:
        if scenario == SINGLE_SAMPLE:
            raise PUError("`rho` and `prior` make case-control data. Received: single-sample")
        hidden = round(check_share("rho", rho) * len(positive))
        needed = round(hidden * (1 / check_prior(prior) - 1))
        negative = random.permutation(np.flatnonzero(~truth))
        if needed > len(negative):
            raise PUError(
                f"rho={rho} and prior={prior} need {needed} negatives, but `y` has {len(negative)}."
            )
        count = len(positive) - hidden
        unlabeled = np.sort(np.concatenate([positive[count:], negative[:needed]]))
    elif labeled_share is not None:
        count = round(check_share("labeled_share", labeled_share, allow_one=True) * len(positive))
        count = count if preferences is None else int((luck < 1).sum())
        scenario = scenario or SINGLE_SAMPLE
    else:
        count = check_count("n_labeled", n_labeled or 0)
    if not 0 < count <= len(positive) or not len(unlabeled):
        raise PUError(
            f"Between 1 and all {len(positive)} positives can be labeled, and U must not be empty. "
            f"Received: {count} labeled, {len(unlabeled)} in U"
        )

    if scenario == SINGLE_SAMPLE:
        return unlabeled, np.isin(unlabeled, positive[:count]), scenario
    index = np.concatenate([np.sort(positive[:count]), unlabeled])
    return index, np.arange(len(index)) < count, scenario or CASE_CONTROL
