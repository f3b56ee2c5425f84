"""Notes a trained model in the ledger, with its scores and with what it promises."""

import json

import numpy as np

from pu_keras.estimates.posterior import Posterior
from pu_keras.search.store.files import ModelScores, new_name
from pu_keras.search.store.records import Model, now
from pu_keras.search.store.store import Store

TOP_SUSPECTS = 100


def add_model(
    store: Store,
    scores: ModelScores,
    method: str,
    posterior: Posterior,
    ranked: np.ndarray,
    learned: int,
    time: str | None = None,
) -> None:
    """`ranked` are the places of the open rows in `scores`, from the top. See `Model`."""
    top, facts = ranked[:TOP_SUSPECTS], json.loads(json.dumps(scores.labeling.to_stored()[0]))
    by_score = scores.values is None
    hits = (
        posterior.hits(len(top))
        if by_score
        else posterior.total(scores.scores[top], np.ones(len(top)))
    )
    promise = {name: round(number) for name, number in hits._asdict().items()}
    record = Model(
        time or now(),
        new_name("model"),
        method,
        learned,
        facts,
        scores.keys[top].tolist(),
        {**promise},
    )
    store.add(record, scores)
