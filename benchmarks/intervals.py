"""How often the 95% intervals cover the truth, with trained models and overlapping classes.

    python benchmarks/intervals.py [RUNS] [--quick]

The classes are Gaussians in five dimensions. Each run draws new data and trains the automatic
method. The last setting labels easy positives more often than hard ones, which breaks the
assumption behind every estimate. `--quick` keeps two short learners and the students.
"""

import argparse
from dataclasses import replace

import numpy as np
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import pu_keras as pu
from pu_keras.labeling.at_random import AtRandom
from pu_keras.learners.registry import LEARNERS, STUDENTS
from pu_keras.limits import Limits
from pu_keras.training.cross_fitting import CrossFitting

SETTINGS = {  # prior, distance between the means, scenario, how much easy positives are favoured
    "case-control": (0.4, 2.0, "case-control", 0),
    "single-sample": (0.2, 2.5, "single-sample", 0),
    "easy positives labeled more often": (0.4, 2.0, "single-sample", 2),
}
NAMES = ("prior", "accuracy", "precision", "recall", "f1", "auc")


def draw(random, count, prior, distance):
    y = random.random(count) < prior
    return random.normal(size=(count, 5)) + y[:, None] * distance / 5**0.5, y


def run(seed, prior, distance, scenario, favour):
    random = np.random.default_rng(seed)
    x, y = draw(random, 4000, prior, distance)
    if scenario == "case-control":
        data = pu.PUData.from_arrays(draw(random, 500, 1, distance)[0], x)
    else:
        chance = 0.8 * expit(favour * (x.sum(axis=1) / 5**0.5 - distance))
        data = pu.PUData.from_labels(x, y & (random.random(len(y)) < chance))
    # What `pu.train` does, without drawing the report.
    outcome = CrossFitting(data, Limits(), seed, None).fit()
    labeling = AtRandom.of(outcome.scores, data)
    classifier = pu.Classifier.calibrated(outcome.scorer, data, labeling, "auto")
    x, y = draw(random, 100_000, prior, distance)
    probability = classifier.predict_proba(x)
    called = probability >= 0.5
    f1 = 2 * (called & y).sum() / (called.sum() + y.sum())
    truth = (
        prior,
        np.mean(called == y),
        y[called].mean(),
        called[y].mean(),
        f1,
        roc_auc_score(y, probability),
    )
    estimates = classifier.evaluate()
    return [(true, *estimates[name]) for name, true in zip(NAMES, truth, strict=True)]


def main(runs):
    for title, setting in SETTINGS.items():
        count = runs // 4 if setting[-1] else runs
        found = np.array([run(seed, *setting) for seed in range(count)])
        print(f"{title}, {count} runs", flush=True)
        for name, (true, estimate, low, high) in zip(NAMES, found.transpose(1, 2, 0), strict=True):
            print(
                f"  {name:10} true {true.mean():.3f}  estimated {estimate.mean():.3f}  "
                f"width {(high - low).mean():.3f}  "
                f"covered {np.mean((low <= true) & (true <= high)):.0%}",
                flush=True,
            )


def shorten():
    trees, network = LEARNERS["boosted trees"], replace(LEARNERS["network"], steps=400)
    LEARNERS.clear()
    LEARNERS.update({"boosted trees": replace(trees, rounds=60), "network": network})
    for name, short in (("student trees", {"rounds": 60}), ("student network", {"steps": 400})):
        STUDENTS[name] = STUDENTS[name]._replace(learner=replace(STUDENTS[name].learner, **short))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="?", type=int, default=20)
    parser.add_argument("--quick", action="store_true")
    arguments = parser.parse_args()
    if arguments.quick:
        shorten()
    main(arguments.runs)
