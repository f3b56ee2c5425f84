"""How often the intervals after a review cover the truth.

    python benchmarks/review_coverage.py DATA [SETTING...] [--draws 500] [--seed 0]

Training anew for each draw would take days. So the labeling model is out-of-fold LightGBM, trained
once for each problem, and the classifier is that model as the draw's verdicts correct it, out of
fold. Drawing, gathering, correcting and estimating are the package's own. The truth is that of the
problem's rows.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import biased
import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from scipy.special import logit
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import pu_keras as pu
from pu_keras import progress
from pu_keras.data.folds import assign_folds
from pu_keras.labeling import correction, sampling
from pu_keras.labeling.reviewed import Reviewed
from pu_keras.reviewing.gathering import from_entries
from pu_keras.reviewing.reading import Entry
from pu_keras.reviewing.tickets import Ticket

NAMES = ("prior", "recall", "precision", "accuracy", "f1", "auc", "hidden")


@dataclass(frozen=True)
class Setting:
    """`rounds` are each round's count and top, and `reviewer` says which rows get an answer."""

    share_of_positives: float | None = None
    n_labeled: int | None = None
    rounds: tuple[tuple[int, int], ...] = ((200, 0),)
    reviewer: str = "all"
    scenario: str = "single-sample"


SETTINGS = {
    "usual": Setting(),
    "1% positives": Setting(share_of_positives=0.01),
    "30 labeled": Setting(n_labeled=30),
    "two rounds": Setting(rounds=((100, 50), (100, 50))),
    "stops after 60": Setting(reviewer="stops"),
    "answers only yes": Setting(reviewer="only yes"),
}


def problems(root: Path, setting: Setting, seed: int) -> Iterator[tuple[Any, ...]]:
    """Each table under each bias: the data, the truth, the folds, and the assumed chances."""
    for name in biased.TABLES:
        x, y, *_ = biased.load(root, name, seed)
        if setting.share_of_positives:
            count = round(
                setting.share_of_positives * (~y).sum() / (1 - setting.share_of_positives)
            )
            kept = ~y | (np.cumsum(y) <= count)
            x, y = x[kept], y[kept]
        size = {"n_labeled": setting.n_labeled} if setting.n_labeled else {"labeled_share": 0.3}
        for bias in (None, "obvious", "column"):
            data = pu.PUData.simulate(x, y, bias=bias, scenario=setting.scenario, seed=seed, **size)
            folds = assign_folds(data, 5, seed)
            model = LGBMClassifier(
                n_estimators=60, num_leaves=8, reg_lambda=3, n_jobs=1, verbose=-1
            )
            values = data.raw(np.arange(len(data)))
            predict = partial(cross_val_predict, cv=PredefinedSplit(folds), method="predict_proba")
            scores = logit(predict(model, values, data.labeled)[:, 1])
            yield data, y, folds, correction.assumed_chances(scores, data)


def review(setting: Setting, problem: tuple[Any, ...], seed: int) -> dict[str, float]:
    """Whether each interval covers after one review, and the prior's error and width."""
    data, y, folds, assumed = problem
    entries: list[Entry] = []
    chances, unknown = assumed, ~data.labeled
    for number, (count, top) in enumerate(setting.rounds):
        rows, known = np.flatnonzero(unknown), int((~unknown & ~data.labeled).sum())
        draw = sampling.draw(chances[rows], count, top, 10 * seed + number)
        for order, (row, stratum) in enumerate(zip(rows[draw.rows], draw.strata, strict=True)):
            design = order, count + top, stratum, draw.sizes[stratum], draw.counts[stratum]
            ticket = Ticket(number, *design, len(data), data.n_positive, known, row, 0, 0, 0)
            answers = {"all": True, "stops": order < 60, "only yes": y[row]}[setting.reviewer]
            entries.append(Entry("sheet", "line", row, (1 if y[row] else -1) * answers, ticket))
        verdicts = from_entries(entries, data)[1]
        if not verdicts.rounds:
            return {}
        chances = correction.corrected_chances(assumed, data, verdicts, folds, seed)
        chances, unknown = chances[folds, np.arange(len(y))], ~data.labeled & (verdicts.values == 0)

    scores = correction.log_odds(chances)
    labeling = Reviewed.of(scores, chances, data, verdicts)
    cut = labeling.calibrate().score_at(0.5)
    called, found = scores >= cut, labeling.estimates(cut) | {"hidden": labeling.hidden}
    hits = (called & y).sum()
    truth = {
        "prior": y.mean(),
        "recall": hits / y.sum(),
        "precision": hits / max(1, called.sum()),
        "accuracy": np.mean(called == y),
        "f1": 2 * hits / (called.sum() + y.sum()),
        "auc": roc_auc_score(y, scores),
        "hidden": y[unknown].sum(),
    }
    prior = found["prior"]
    covered = {name: found[name].low <= truth[name] <= found[name].high for name in NAMES}
    return covered | {"error": abs(prior.estimate - y.mean()), "width": prior.high - prior.low}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "settings", nargs="*", default=SETTINGS, help=", ".join(SETTINGS).replace("%", "%%")
    )
    parser.add_argument("--draws", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for name in arguments.settings:
        with progress.verbosity(False):
            posed = list(problems(arguments.data, SETTINGS[name], arguments.seed))
            draws = range(arguments.draws)
            found = [review(SETTINGS[name], posed[i % len(posed)], i) for i in draws]
        runs = pd.DataFrame([each for each in found if each]).astype(float)
        covered = ", ".join(f"{figure} {runs[figure].mean():.1%}" for figure in NAMES)
        error, width = runs["error"].median(), runs["width"].median()
        print(f"{name}, {len(runs)} draws: {covered}; error {error:.3f}, width {width:.3f}")


if __name__ == "__main__":
    main()
