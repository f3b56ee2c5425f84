"""What is measured of a finished run. True labels are read here, and never flow back."""

from typing import Any

import keras
import numpy as np
from sklearn import metrics

from pu_keras.data.batches import Batches
from pu_keras.data.pudata import PUData
from pu_keras.methods.adversarial import Adversarial
from pu_keras.methods.supervised import PN
from pu_keras.report import plots
from pu_keras.training.comparing.figures import true_metrics
from pu_keras.training.fitting import cosine
from pu_keras.training.trainer import NETWORKS
from pu_keras.zoo.problems import Problem

BINS = 50


def of_scores(probability: np.ndarray, y: np.ndarray) -> dict[str, float]:
    """`f1_balanced` is the F1 on a test set whose two classes have the same weight."""
    called, balance = probability >= 0.5, np.where(y, 1 - y.mean(), y.mean())
    balanced = metrics.f1_score(y, called, sample_weight=balance)
    return true_metrics(y, called, probability) | {"f1_balanced": balanced}


class Histograms(keras.callbacks.Callback):
    """Follows a lone discriminator's output on up to 1,000 unlabeled training rows."""

    def __init__(self, problem: Problem):
        super().__init__()
        train = problem.train
        positions = np.random.default_rng(0).permutation(train.population)[:1000]
        self._rows = train.encoder(train.raw(positions))
        self._truth = problem.y[train.index[positions]] == 1
        self.counts: list[list[int]] = []
        self.metrics: dict[str, float] = {}

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        d = 1 - keras.ops.convert_to_numpy(self.model(self._rows)).ravel()
        self.counts.append(np.histogram(d, BINS, (0, 1))[0].tolist())
        self.metrics = {
            "d_positive": float(d[self._truth].mean()),
            "d_negative": float(d[~self._truth].mean()),
            "unlabeled_auc": metrics.roc_auc_score(self._truth, -d),
        }


def of_generator(gan: Adversarial, problem: Problem, limit: int | None) -> dict[str, float]:
    """The share of the samples that a supervised judge calls positive, and the judge's accuracy."""
    encoder = problem.train.encoder
    labeled = PUData.from_arrays(problem.x[problem.y == 1], problem.negatives)
    steps = limit or (500 if len(encoder.shape) == 3 else 3000)
    keras.utils.set_random_seed(0)
    judge = PN(NETWORKS["compact"](encoder.shape))
    judge.compile(keras.optimizers.Adam(cosine(3e-3, steps)))
    data = labeled.encoded_by(encoder)
    judge.fit(Batches(data, 64, 0, steps, negative=problem.negatives).dataset(), verbose=0)

    def called(rows: np.ndarray) -> np.ndarray:
        return judge.predict(rows, batch_size=250, verbose=0).ravel() >= 0.5

    right = (
        called(encoder(problem.x_test.astype(encoder.spec.tensors["input"].dtype)))
        == problem.y_test
    )
    return {
        "generated_positive": called(gan.generate(256 if limit else 2000)).mean(),
        "judge_accuracy": right.mean(),
    }


def points(gan: Adversarial, problem: Problem) -> dict[str, list[list[float]]]:
    """A few hundred points of P, of U and of the generator, on their first two features."""
    clouds = (*plots.real_rows(problem.train, 300), gan.generate(300))
    return {
        name: cloud.reshape(len(cloud), -1)[:, :2].astype(float).round(2).tolist()
        for name, cloud in zip(("positive", "unlabeled", "generated"), clouds, strict=True)
    }


def picture(gan: Adversarial) -> np.ndarray:
    """A grid of 6×8 generated images."""
    images = np.clip(gan.generate(48) * 255, 0, 255).astype(np.uint8)
    return np.vstack([np.hstack(list(row)) for row in images.reshape(6, 8, *images.shape[1:])])
