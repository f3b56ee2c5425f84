"""The training steps in PyTorch, with the same networks, batches and optimizers as ours.

Its data lies ready in memory, so it pays for no input pipeline. The generator's step computes no
gradients for the discriminator's weights.
"""

import torch
from steps_clock import now
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.parametrizations import spectral_norm
from torch.utils.flop_counter import FlopCounterMode


def dgan(size, fresh_noise, shortcuts, wrap):
    """With `fresh_noise` and no `shortcuts`, this is the paper's Algorithm 1 as it is written."""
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
    for_d = torch.optim.Adam(critic.parameters(), 2e-4, (0.5, 0.999), fused=shortcuts)
    for_g = torch.optim.Adam(generator.parameters(), 1e-3, (0.5, 0.999), fused=shortcuts)
    p, u = torch.rand(2, 64, 1, 28, 28)
    generate, judge = wrap(generator), wrap(critic)

    def step():
        with torch.set_grad_enabled(not fresh_noise):
            fake = generate(torch.randn(64, 100))
        critic.train().requires_grad_(True)
        for_d.zero_grad()
        rows = u, fake.detach(), p
        on_u, on_fake, on_p = judge(torch.cat(rows)).split(64) if shortcuts else map(judge, rows)
        sum(F.softplus(logit).mean() for logit in (-on_u, on_fake, on_p)).backward()
        for_d.step()
        critic.eval().requires_grad_(False)
        for_g.zero_grad()
        fake = generate(torch.randn(64, 100)) if fresh_noise else fake
        F.softplus(-judge(fake)).mean().backward()
        for_g.step()

    return step


def one_stage(method, network, shortcuts, wrap):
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
    optimizer = torch.optim.Adam(model.parameters(), fused=shortcuts)
    model, mixing = wrap(model), torch.distributions.Beta(0.3, 0.3)

    def step():
        optimizer.zero_grad()
        if method == "nnpu":
            on_p, on_u = model(torch.cat([p, u])).sigmoid().split(500)
            risk = on_u.mean() - 0.4 * on_p.mean()
            loss = 0.4 * (1 - on_p.mean()) + risk if risk >= 0 else -risk
        else:
            g = mixing.sample()
            rows = torch.cat([p, u, g * p + (1 - g) * u])
            on_p, on_u, mixed = F.logsigmoid(model(rows)).split(500)
            penalty = ((g + (1 - g) * on_u.exp()).log() - mixed).square().mean()
            loss = on_u.logsumexp(0).sum() - on_p.mean() + 0.1 * penalty
        loss.backward()
        optimizer.step()

    return step


def make(case, fresh_noise=False, shortcuts=False, wrap=lambda model: model):
    method, network = case.split("-")
    torch.manual_seed(0)
    torch.set_flush_denormal(True)  # as TensorFlow does
    if method == "dgan":
        return dgan(network, fresh_noise, shortcuts, wrap)
    return one_stage(method, network, shortcuts, wrap)


def timed(step, steps):
    def turn():
        step()
        start = now()
        for _ in range(steps):
            step()
        return (now() - start) / steps

    return turn


def plain(case, steps):
    """Eager PyTorch as it comes."""
    return {"PyTorch": timed(make(case, fresh_noise=True), steps)}


def tuned(case, steps, compiled):
    """With our shortcuts: one noise draw, one pass through D, and a fused Adam."""
    with FlopCounterMode(display=False) as counter:
        make(case, shortcuts=True)()
    square = torch.rand(1024, 1024)
    product = timed(lambda: square @ square, 8)
    turns = {
        "PyTorch, our shortcuts": timed(make(case, shortcuts=True), steps),
        "At the speed of PyTorch's matrix product": lambda: (
            counter.get_total_flops() * product() / (2 * 1024**3)
        ),
    }
    if compiled:
        torch.compiler.reset()
        step = make(case, shortcuts=True, wrap=torch.compile)
        turns["The same with torch.compile"] = timed(step, steps)
    return turns
