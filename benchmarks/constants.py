"""What each constant that an interval rests on does, beside other values of it.

    python benchmarks/constants.py labels|refit|cut-off|review|ranker [--data DATA] [--runs N]

`labels` has Gaussian scores, and `ranker` has text. The others have the tables of small_tables.py,
scored out of fold by a small LightGBM model, so that a hundred runs take a minute or two. The seeds
start at 100, and no other benchmark publishes figures from those.
"""

import argparse
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest.mock import patch

import lightgbm
import numpy as np
import pandas as pd
import small_tables
from scipy.special import expit, logit
from scipy.stats import rankdata
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

import pu_keras as pu
from pu_keras.estimates import curves, labeling, prequential
from pu_keras.estimates.correction import Correction, assumed_probabilities
from pu_keras.estimates.labeling import Labeling
from pu_keras.estimates.scores import Estimate, HeldOut
from pu_keras.estimates.verdicts import Round, Verdicts
from pu_keras.search.sampling import Pool
from pu_keras.utils import progress

FIRST_SEED = 100
TREES = {"objective": "binary", "num_leaves": 8, "learning_rate": 0.12, "lambda_l2": 5}
TREES |= {"max_bin": 63, "verbose": -1, "num_threads": 1}


def changed(module: Any, constants: dict[str, Any]) -> ExitStack:
    """A context in which the module has other `constants`."""
    stack = ExitStack()
    for name, value in constants.items():
        stack.enter_context(patch.object(module, name, value))
    return stack


def numbers(*frames: pd.DataFrame) -> list[np.ndarray]:
    """The frames as arrays, with each category as a code."""
    both = pd.concat(frames)
    columns = [c if c.dtype.kind in "if" else pd.factorize(c)[0] for _, c in both.items()]
    return np.split(np.column_stack(columns).astype(float), np.cumsum([*map(len, frames)])[:-1])


def scorer(x: np.ndarray, y: np.ndarray) -> Any:
    booster = lightgbm.train(TREES, lightgbm.Dataset(x, y), 50)
    return lambda rows: booster.predict(rows, raw_score=True)


def out_of_fold(x: np.ndarray, y: np.ndarray, count: int = 5) -> tuple[np.ndarray, list[Any]]:
    """Each row's score by a model that didn't train on it, and those models."""
    folds, scores = np.arange(len(y)) % count, np.zeros(len(y))
    scorers = [scorer(x[folds != k], y[folds != k]) for k in range(count)]
    for k, score in enumerate(scorers):
        scores[folds == k] = score(x[folds == k])
    return scores, scorers


def problems(root: Path, runs: int, *labelings: str) -> Iterator[tuple[int, small_tables.Problem]]:
    for seed in range(FIRST_SEED, FIRST_SEED + runs):
        table = small_tables.TABLES[seed % len(small_tables.TABLES)]
        way = labelings[seed // len(small_tables.TABLES) % len(labelings)]
        yield seed, small_tables.problem(root, table, way, seed)


def labels(_: Path, runs: int) -> pd.DataFrame:
    """Under random labeling: the bias of the prior, and how often the low end is too high."""
    ways = {"as shipped": {}, "no excess": {"SMALL_SAMPLE_EXCESS": 0}}
    ways["no impurity"] = {"IMPURITY": (0, 0)}
    rows = []
    for count in (30, 100, 300):
        for seed in range(FIRST_SEED, FIRST_SEED + runs):
            random = np.random.default_rng([seed, count])
            y = np.arange(4000) < 1000
            scores = random.normal(random.uniform(1.5, 3.5) * y)
            for way, constants in ways.items():
                with changed(labeling, constants):
                    held = HeldOut(scores[:count], scores[count:], single_sample=True)
                    prior = Labeling.of_scores(held).posterior.prior
                figures = {
                    "log bias": np.log(prior.estimate * 4),
                    "low end fails": prior.low > 0.25,
                }
                rows.append({"labeled": count, "way": way} | figures)
    return pd.DataFrame(rows).groupby(["labeled", "way"]).mean()


def refit(root: Path, runs: int) -> pd.DataFrame:
    """How a model of all rows differs on fresh rows from the models of the five folds."""
    rows = []
    for _, problem in problems(root, runs, "random", "obvious", "30 labeled"):
        x, fresh = numbers(problem.x, problem.fresh)
        scores, scorers = out_of_fold(x, problem.labeled)
        threshold, y = np.quantile(scores, 1 - problem.y.mean()), problem.fresh_y
        folds = np.array([score(fresh) for score in scorers])
        final = scorer(x, problem.labeled)(fresh)[None]
        recall, alarms = (
            logit(np.mean(final[:, side] >= threshold).clip(1e-3, 0.999))
            - logit(np.mean(folds[:, side] >= threshold).clip(1e-3, 0.999))
            for side in (y, ~y)
        )
        rows.append({"gain": (recall - alarms) / 2, "shift": recall + alarms})
    return pd.DataFrame(rows).agg(["mean", "std"])


def cut_off(root: Path, runs: int) -> pd.DataFrame:
    """Only the surest tenth or third is labeled, or a random one: does the range hold?"""
    rows = []
    for seed, problem in problems(root, runs, "random"):
        (x,), y = numbers(problem.x), problem.y
        orders = {"surest": scorer(x, y)(x), "random": np.random.default_rng(seed).random(len(y))}
        for way, order in orders.items():
            for share in (10, 3):
                labeled = np.zeros(len(y), bool)
                labeled[np.flatnonzero(y)[np.argsort(-order[y])[: y.sum() // share]]] = True
                scores, hidden = out_of_fold(x, labeled)[0], (y & ~labeled).sum()
                held, row = HeldOut(scores[labeled], scores[~labeled], True), {}
                for limit in (labeling.CUT_OFF_SHARE, 0.8, 1.1):
                    with changed(labeling, {"CUT_OFF_SHARE": limit}):
                        _, low, high = Labeling.of_scores(held).posterior.hidden
                    row[f"holds at {limit}"] = low <= hidden <= high
                rows.append({"labeled": f"{way} 1/{share}"} | row)
    return pd.DataFrame(rows).groupby("labeled").mean()


def searched(
    rank: Callable[[list[int]], np.ndarray], is_open: np.ndarray, y: np.ndarray, seed: int
) -> Iterator[tuple[Verdicts, np.ndarray]]:
    """The verdicts, and each row's depth, after 200, 400 and 800 rows. Every fourth is sampled.

    `rank` gives all rows' probabilities from the rows that were read. It learns every 20 rows.
    """
    random, is_open = np.random.default_rng(seed), is_open.copy()
    read, weights, (offers, ranks) = [], {}, np.full((2, len(y)), np.nan)
    for turn in range(min(800, is_open.sum() // 2) + 1):
        if turn % 20 == 0:
            probabilities = rank(read)
        free = np.flatnonzero(is_open)
        if turn in (200, 400, 800):
            values, turns = np.zeros(len(y), np.int8), np.zeros(len(y))
            values[read], turns[read] = 2 * y[read] - 1, np.arange(turn)
            sample = Round(np.array([*weights]), np.array([*weights.values()]) / len(weights))
            yield (
                Verdicts(values, values != 0, (sample,), turns=turns),
                prequential.depths_of(offers, ranks),
            )
        row = free[probabilities[free].argmax()]
        if turn % 4 == 3 and turn < 240:
            shares = Pool(probabilities[free]).shares(30)
            at = random.choice(len(free), p=shares)
            row, weights[free[at]] = free[at], 1 / shares[at]
        offers[row], ranks[row] = turn, np.sum(probabilities[free] > probabilities[row])
        read.append(row)
        is_open[row] = False


def judged(way: str, hidden: Estimate, truth: int) -> dict[str, Any]:
    ratio = hidden.high / max(1, hidden.low) if truth >= 100 else np.nan
    return {
        "way": way,
        "too high": hidden.low > truth,
        "too low": hidden.high < truth,
        "ratio": ratio,
    }


def summary(rows: list[dict[str, Any]]) -> pd.DataFrame:
    """How often the range is too high and too low, and the median ratio of its ends."""
    how = {"too high": "mean", "too low": "mean", "ratio": "median"}
    return pd.DataFrame(rows).groupby("way", sort=False).agg(how)


def review(root: Path, runs: int) -> pd.DataFrame:
    """The prior of the curve of rates, in searches with a trained model's scores."""
    changes = [{}, {"floor": 0.0}, {"floor": 0.3}, {"bumps": 0.2}, {"slope": 0.1}, {"level": 0.5}]
    rows = []
    for seed, problem in problems(root, runs, "obvious", "column", "one kind", "random"):
        (x,), y, labeled = numbers(problem.x), problem.y, problem.labeled
        scores, columns = out_of_fold(x, labeled)[0], 12**0.5 * (rankdata(x, axis=0) / len(y) - 0.5)
        assumed = assumed_probabilities(scores, pu.PUData.from_labels(x, labeled))
        held = HeldOut(scores[labeled], scores[~labeled], single_sample=True)

        def rank(read: list[int], at: Any = (assumed, columns, y)) -> np.ndarray:
            return Correction.fit(*(1.0 * each[read] for each in at))(*at[:2]) if read else at[0]

        for verdicts, _ in searched(rank, ~labeled, y, seed):
            truth = (y & ~labeled & (verdicts.values == 0)).sum()
            for change in changes:
                with changed(curves, {"OF_VERDICTS": curves.OF_VERDICTS._replace(**change)}):
                    hidden = Labeling.of_rows(held, scores, labeled, verdicts).posterior.hidden
                rows.append(judged(str(change or "as shipped"), hidden, truth))
    return summary(rows)


def ranker(root: Path, runs: int) -> pd.DataFrame:
    """The constants of a search without a trained model, on 5,000 posts of 20 Newsgroups."""
    posts = pd.read_csv(root / "text" / "20newsgroups.csv.gz", keep_default_na=False)
    posts = posts.sample(5000, random_state=FIRST_SEED)
    words = TfidfVectorizer(sublinear_tf=True, min_df=3, max_features=8000, stop_words="english")
    x = words.fit_transform(posts["subject"] + " " + posts["text"].str[:800])
    x = normalize(TruncatedSVD(80, n_iter=2, random_state=0).fit_transform(x))
    ways = {f"found by learning {share}": (share, 0.5) for share in (0.5, 0, 1)}
    ways["no selection"] = 0.5, 0.0
    rows = []
    for seed in range(FIRST_SEED, FIRST_SEED + runs):
        random = np.random.default_rng(seed)
        groups = random.choice(posts["group"].unique(), 1 + seed % 3, replace=False)
        y = posts["group"].isin(groups).to_numpy()
        known = random.choice(np.flatnonzero(posts["group"] == groups[0]), 3, replace=False)

        def rank(read: list[int], y: Any = y, known: Any = known) -> np.ndarray:
            stand_ins = np.arange(max(0, 100 - np.sum(~y[read])))
            classes = np.append(y[[*known, *read]], np.zeros(len(stand_ins), bool))
            weights = np.where(classes, 5 * np.sum(~classes) / classes.sum(), 1)
            machine = LinearSVC(C=0.1, tol=0.05)
            machine.fit(x[[*known, *read, *stand_ins]], classes, weights / weights.mean())
            scores = machine.decision_function(x)
            return expit(6 * (scores - np.quantile(scores, 0.95)))

        for verdicts, depths in searched(rank, np.ones(len(y), bool), y, seed):
            for way, (share, selection) in ways.items():
                prior = {"OF_VERDICTS": curves.OF_VERDICTS._replace(selection=selection)}
                with changed(prequential, {"FOUND_BY_LEARNING": share}), changed(curves, prior):
                    scores = prequential.depth_scores(depths)
                    hidden = prequential.prequential_posterior(scores, verdicts).hidden
                rows.append(judged(way, hidden, (y & (verdicts.values == 0)).sum()))
    return summary(rows)


def main() -> None:
    parts = {
        "labels": labels,
        "refit": refit,
        "cut-off": cut_off,
        "review": review,
        "ranker": ranker,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--runs", type=int, default=48)
    arguments = parser.parse_args()
    with progress.verbosity(False):
        print(parts[arguments.part](arguments.data, arguments.runs).round(3).to_string())


if __name__ == "__main__":
    main()
