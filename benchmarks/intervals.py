"""How often the 95% intervals cover the truth, with trained models and overlapping classes.

    python benchmarks/intervals.py [RUNS]

The classes are Gaussians in five dimensions. Each run draws new data and trains the automatic
method. The last setting labels easy positives more often than hard ones, which breaks the
assumption behind every estimate.
"""

import sys

import numpy as np
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import pu_keras as pu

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
    classifier = pu.train(data, seed=seed, verbose=False)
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


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20)
