"""Gathers what the live page's view of progress and the record both show."""

from typing import Any

import numpy as np

from pu_keras.search.pages.chart import chart_of
from pu_keras.search.pages.words import Words, words_for
from pu_keras.search.showing import shown_rows
from pu_keras.search.status import status_of
from pu_keras.search.stopping.audit import Goal
from pu_keras.search.store.store import Store
from pu_keras.search.summaries.curve import curve_frame
from pu_keras.search.summaries.team import agreement_frame, reviewers_frame


def words_of(store: Store) -> Words:
    """The reviewers' words for the store's rows."""
    return Words("row") if store.lacks_rows else words_for(shown_rows(store, np.arange(1))[0])


def overview_of(store: Store, goal: Goal, words: Words) -> dict[str, Any]:
    """The values that the macros of figures.html take. The store must be reading."""
    state, status = store.state, status_of(store, goal)
    curve, labeled = curve_frame(state), int((state.is_found & ~state.is_reviewed).sum())
    return {
        "words": words,
        "status": status,
        "curve": curve,
        "labeled": labeled,
        "chart": chart_of(curve, status, labeled) if len(curve) else None,
        "reviewers": reviewers_frame(state).to_dicts(),
        "agreement": agreement_frame(state).to_dicts(),
    }
