"""D-GAN on MNIST 8-vs-rest (ρ = 0.5, π = 0.5), and what its generator adds.

    python benchmarks/dgan.py DATA OUT [SEED]

It runs `pu.train(method="dgan")`, the function behind `pu-keras train --method dgan`, and then two
ablations on the same split. The generator's samples are labelled by a supervised digit classifier,
which nothing else sees, and drawn to OUT/samples.png.
"""

import sys
import time
from pathlib import Path
from unittest import mock

import keras
import numpy as np
from sklearn.metrics import f1_score, roc_auc_score
from tasks import TASKS, idx

import pu_keras as pu
from pu_keras.data.pudata import sample_of
from pu_keras.methods.base import entropy, mean
from pu_keras.methods.engine import logits
from pu_keras.methods.second_stage import SecondStage
from pu_keras.report import plots
from pu_keras.training.fitting import cosine
from pu_keras.training.named import held_out_split
from pu_keras.training.plan import Plan


class WithoutGenerator(SecondStage):
    """The same refinement, with U in place of the generated negatives."""

    def batch_loss(self, batch, training):
        ranked = logits(self.network, batch["unlabeled"], training=False)[0]
        p, u = logits(self.network, batch["positive"], batch["unlabeled"], training=training)
        if not self._traced_phase:
            return self.objective(p, u), p, u
        real = mean(entropy(u, 0), ranked <= self.negative_below)
        return self._refined_loss(p, u, ranked, real), p, u


def judge(folder: Path) -> keras.Model:
    x, y, x_test, y_test = idx(folder)
    features = pu.networks.convnet(x.shape[1:]).layers[:-1]
    model = keras.Sequential([*features, keras.layers.Dense(10, "softmax")])
    model.compile(
        keras.optimizers.Adam(cosine(3e-3, 940)),
        "sparse_categorical_crossentropy",
        jit_compile=True,
    )
    model.fit(x / np.float32(255), y, batch_size=64, verbose=0)
    right = model.predict(x_test / np.float32(255), 500, verbose=0).argmax(1) == y_test
    print(f"The supervised judge's test accuracy: {right.mean():.4f}")
    return model


def main(root: Path, out: Path, seed: int) -> None:
    task = TASKS["mnist-8"](root, seed)

    def report(name: str, classifier: pu.Classifier) -> None:
        found = classifier.predict_proba(task.x_test)
        f1, auc = f1_score(task.y_test, found >= 0.5), roc_auc_score(task.y_test, found)
        print(f"{name}: F1 {f1:.4f}, AUC {auc:.4f}", flush=True)

    start = time.monotonic()
    with mock.patch.object(pu.DGAN, "generate", autospec=True, side_effect=pu.DGAN.generate) as spy:
        classifier = pu.train(task.data, method="dgan", seed=seed, out=out / "model")
    print(f"Training took {time.monotonic() - start:.0f} s.")
    report("D-GAN", classifier)

    gan = spy.call_args.args[0]
    gan.save(out / "gan.keras")
    samples = gan.generate(5000)
    (out / "samples.png").write_bytes(plots.png(plots.samples(samples)))
    digits = judge(root / "mnist").predict(samples, 500, verbose=0).argmax(1)
    print(
        "Shares of the digits 0 to 9 among the samples:", np.bincount(digits, minlength=10) / 5000
    )

    plan, shape = Plan("dgan", seed=seed), samples.shape[1:]
    train, valid = held_out_split(sample_of(task.data), seed)
    keras.utils.set_random_seed(seed)
    for name, model, epochs in (
        ("Plain second stage", gan.second_stage(plan.classifier_network(shape), plain=True), 5),
        (
            "Refinement without the generator",
            WithoutGenerator(plan.classifier_network(shape), []),
            plan.epochs,
        ),
    ):
        batches, held = plan.batches(train).dataset(), plan.batches(valid, held_out=True).dataset()
        model.compile(keras.optimizers.Adam(cosine(plan.learning_rate, epochs * len(batches))))
        model.fit(batches, validation_data=held, epochs=epochs, verbose=0)
        report(name, model.to_classifier(pu.PUData(valid)))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else 0)
