"""Milliseconds for one training step through `fit`, beside eager PyTorch.

    python benchmarks/speed.py [dgan-paper dgan-compact vpu-mlp nnpu-mlp vpu-lenet nnpu-lenet]

The two take turns, and each figure is the best of three turns. PyTorch's data lies ready in memory.
"""

import sys
import time

import keras
import numpy as np
import tensorflow as tf
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.parametrizations import spectral_norm

import pu_keras as pu

IMAGE = (28, 28, 1)


def torch_dgan(size, fresh_noise):
    """With `fresh_noise`, this is the paper's Algorithm 1 as it is written."""
    f, width = (64, 1024) if size == "paper" else (32, 256)
    generator = nn.Sequential(
        *(nn.Linear(100, width, bias=False), nn.BatchNorm1d(width), nn.ReLU()),
        *(nn.Linear(width, 98 * f, bias=False), nn.BatchNorm1d(98 * f), nn.ReLU()),
        nn.Unflatten(1, (2 * f, 7, 7)),
        *(nn.ConvTranspose2d(2 * f, f, 4, 2, 1, bias=False), nn.BatchNorm2d(f), nn.ReLU()),
        *(nn.ConvTranspose2d(f, 1, 4, 2, 1), nn.Sigmoid()),
    )
    critic = nn.Sequential(
        *(spectral_norm(nn.Conv2d(1, f, 4, 2, 1)), nn.LeakyReLU(0.2)),
        *(spectral_norm(nn.Conv2d(f, 2 * f, 4, 2, 1)), nn.LeakyReLU(0.2), nn.Flatten()),
        *(spectral_norm(nn.Linear(98 * f, width)), nn.LeakyReLU(0.2)),
        *(nn.Dropout(0.5), nn.Linear(width, 1)),
    )
    for_d = torch.optim.Adam(critic.parameters(), 2e-4, (0.5, 0.999))
    for_g = torch.optim.Adam(generator.parameters(), 1e-3, (0.5, 0.999))
    p, u = torch.rand(2, 64, 1, 28, 28)

    def step():
        with torch.set_grad_enabled(not fresh_noise):
            fake = generator(torch.randn(64, 100))
        critic.train().requires_grad_(True)
        for_d.zero_grad()
        losses = -critic(u), critic(fake.detach()), critic(p)
        sum(F.softplus(loss).mean() for loss in losses).backward()
        for_d.step()
        critic.eval().requires_grad_(False)
        for_g.zero_grad()
        fake = generator(torch.randn(64, 100)) if fresh_noise else fake
        F.softplus(-critic(fake)).mean().backward()
        for_g.step()

    return step


def torch_method(method, network):
    if network == "mlp":
        hidden = [layer for n in (10, *[300] * 5) for layer in (nn.Linear(n, 300), nn.ReLU())]
        model, (p, u) = nn.Sequential(*hidden, nn.Linear(300, 1)), torch.rand(2, 500, 10)
    else:
        model = nn.Sequential(
            *(nn.Conv2d(1, 6, 5, padding=2), nn.MaxPool2d(2), nn.ReLU()),
            *(nn.Conv2d(6, 16, 5), nn.MaxPool2d(2), nn.ReLU(), nn.Flatten()),
            *(nn.Linear(400, 120), nn.ReLU(), nn.Linear(120, 84, bias=False)),
            *(nn.BatchNorm1d(84), nn.ReLU(), nn.Linear(84, 1)),
        )
        p, u = torch.rand(2, 500, 1, 28, 28)
    optimizer = torch.optim.Adam(model.parameters())

    def step():
        optimizer.zero_grad()
        if method == "nnpu":
            on_p, on_u = model(torch.cat([p, u])).sigmoid().split(500)
            risk = on_u.mean() - 0.4 * on_p.mean()
            loss = 0.4 * (1 - on_p.mean()) + risk if risk >= 0 else -risk
        else:
            g = float(np.random.beta(0.3, 0.3))
            rows = torch.cat([p, u, g * p + (1 - g) * u])
            on_p, on_u, mixed = F.logsigmoid(model(rows)).split(500)
            penalty = ((g + (1 - g) * on_u.exp()).log() - mixed).square().mean()
            loss = on_u.logsumexp(0).sum() - on_p.mean() + 0.1 * penalty
        loss.backward()
        optimizer.step()

    return step


def repeated(step, steps):
    def turn():
        start = time.perf_counter()
        for _ in range(steps):
            step()
        return 1000 * (time.perf_counter() - start) / steps

    step()
    return turn


def through_fit(model, batch_size, shape, steps):
    """Functions that time an epoch of `fit`, and as many bare compiled steps."""
    rows = np.random.default_rng(0).random((2, 4000, *shape), np.float32)
    batches = pu.PUData.from_arrays(*rows).batches(batch_size, steps=steps)
    model.compile()

    def turn():
        marks = []
        clock = keras.callbacks.LambdaCallback(
            on_epoch_end=lambda *_: marks.append(time.perf_counter())
        )
        model.fit(batches, epochs=2, callbacks=[clock], verbose=0)
        return 1000 * (marks[1] - marks[0]) / steps

    def bare():
        step, batch = (
            tf.function(model.train_step, jit_compile=True, autograph=False),
            next(iter(batches)),
        )
        return repeated(lambda: step(batch), steps)

    turn()
    return turn, bare


def compare(name):
    method, network = name.split("-")
    turns = {}
    if method == "dgan":
        steps = 4 if network == "paper" else 15
        for fresh, mode in ((False, "one noise draw"), (True, "fresh noise")):
            pair = pu.networks.generator(IMAGE, network), pu.networks.discriminator(IMAGE, network)
            turns[f"fit, {mode}"], bare = through_fit(
                pu.DGAN(*pair, fresh_noise=fresh), 64, IMAGE, steps
            )
            turns[f"PyTorch, {mode}"] = repeated(torch_dgan(network, fresh), steps)
            turns |= {} if fresh else {"bare step": bare()}
    else:
        shape, steps = ((10,), 30) if network == "mlp" else (IMAGE, 10)
        built = pu.networks.vpu_mlp(shape) if network == "mlp" else pu.networks.lenet(shape)
        turns["fit"], bare = through_fit(
            pu.VPU(built) if method == "vpu" else pu.NNPU(built, 0.4), 500, shape, steps
        )
        turns |= {"bare step": bare(), "PyTorch": repeated(torch_method(method, network), steps)}
    best = np.min([[turn() for turn in turns.values()] for _ in range(3)], axis=0)
    print(
        f"{name}: " + "; ".join(f"{key} {ms:.1f}" for key, ms in zip(turns, best, strict=True)),
        flush=True,
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or __doc__.split("[")[1].split("]")[0].split():
        compare(name)
