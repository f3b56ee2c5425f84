"""Whether training on int8 vectors costs accuracy, where new rows are scored in float32.

    python benchmarks/encoder_accuracy.py DATA [SET...]

The model is a logistic regression of labeled against unlabeled rows on the encoder's vectors alone,
so that nothing else can make up for them. Each of 20 seeds holds 30% of a set out for testing and
labels 30% of the other positives. A test row is flagged if it ranks among as many as are positive.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from tasks import VEHICLES
from text import SETS

from pu_keras.data.inputs.text import choice
from pu_keras.utils import hub
from pu_keras.zoo import datasets

ROWS, PHOTOS, SEEDS = 2000, 1200, 20

Vectors = tuple[np.ndarray, np.ndarray, np.ndarray]
"""The vectors in float32 and in int8, and the truth."""


def documents(root: Path, name: str) -> Vectors:
    from pu_keras.data.inputs.text.bert import Bert

    chosen = SETS[name]
    table = pd.read_csv(root / "text" / f"{chosen.file}.csv.gz", keep_default_na=False)
    table = table.iloc[np.random.default_rng(0).permutation(len(table))[:ROWS]]
    texts = ["\n".join(cells) for cells in table[list(chosen.texts)].to_numpy()]
    encoders = (Bert.from_folder(hub.folder(choice.ENGLISH), int8) for int8 in (False, True))
    return *(encoder.cached(texts) for encoder in encoders), table.eval(chosen.positive).to_numpy()


def photos(root: Path, name: str) -> Vectors:
    from pu_keras.data.inputs.image.embeddings import embed
    from pu_keras.networks import pretrained

    x, y, *_ = datasets.load("cifar10", root)
    rows = np.random.default_rng(0).permutation(len(x))[:PHOTOS]
    embedder = pretrained.embedder("hf://facebook/dinov2-small", x.shape[1:], 98)
    found = (embed(embedder, [x[rows]], PHOTOS, int8)[np.arange(PHOTOS)] for int8 in (False, True))
    positive = VEHICLES if name == "cifar-vehicles" else [datasets.CIFAR.index("cat")]
    return *found, np.isin(y[rows], positive)


def run(train: np.ndarray, test: np.ndarray, truth: np.ndarray, seed: int) -> tuple[float, ...]:
    """The test AUC and F1, and the mean shift in probability from `train`'s to `test`'s vectors."""
    random = np.random.default_rng(seed)
    order = random.permutation(len(truth))
    seen, new = np.split(order, [int(0.7 * len(order))])
    labeled = truth[seen] & (random.random(len(seen)) < 0.3)
    centre, spread = train[seen].mean(axis=0), np.sqrt(train[seen].var(axis=0).sum())
    model = LogisticRegression(class_weight="balanced", max_iter=500)
    model.fit((train[seen] - centre) / spread, labeled)
    held_out, scores = (
        model.predict_proba((x[new] - centre) / spread)[:, 1] for x in (train, test)
    )
    f1 = truth[new][np.argsort(-scores)[: truth[new].sum()]].mean()
    return roc_auc_score(truth[new], scores), f1, np.abs(scores - held_out).mean()


def main() -> None:
    readers = dict.fromkeys(["sms", "clothing", "depression"], documents)
    readers |= dict.fromkeys(["cifar-vehicles", "cifar-cats"], photos)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", default=list(readers), help=", ".join(readers))
    arguments = parser.parse_args()
    for name in arguments.sets:
        exact, rounded, truth = readers[name](arguments.data, name)
        lengths = np.linalg.norm(exact, axis=1) * np.linalg.norm(rounded, axis=1)
        cosines = (exact * rounded).sum(axis=1) / lengths
        float32, int8 = (
            np.array([run(train, exact, truth, seed) for seed in range(SEEDS)])
            for train in (exact, rounded)
        )
        errors = (int8 - float32).std(axis=0, ddof=1) / np.sqrt(SEEDS)
        figures = [
            f"{figure} {float32[:, i].mean():.4f} and {int8[:, i].mean():.4f} (± {errors[i]:.4f})"
            for i, figure in enumerate(["AUC", "F1"])
        ]
        print(
            f"{name}, in float32 and in int8: {', '.join(figures)}; least cosine "
            f"{cosines.min():.4f}, mean shift in probability {int8[:, 2].mean():.4f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
