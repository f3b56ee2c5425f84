"""Posterior samples for a binomial model whose parameters have a standard normal prior.

The sampler is sequential Monte Carlo (Del Moral, Doucet and Jasra 2006). It starts from the Laplace
approximation and tempers towards the posterior, so a nearly normal posterior takes one step.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

PARTICLES = 1000
INFLATION = 1.15
"""The first particles spread this much wider than the Laplace approximation."""
MOVES, STEP = 6, 0.9
"""The Metropolis moves after each resampling, and the weight of fresh noise in each proposal."""


@dataclass(frozen=True)
class BinomialModel:
    """Counts of `yes` and `no` in groups of rows, and a model of each group's probability of yes.

    Attributes:
        probabilities: Maps parameters of shape (n, `dimensions`) to probabilities (n, groups).
    """

    probabilities: Callable[[np.ndarray], np.ndarray]
    dimensions: int
    yes: np.ndarray
    no: np.ndarray

    def log_posterior(self, parameters: np.ndarray) -> np.ndarray:
        """The log density of each row of `parameters`, up to a constant."""
        p = self._bounded(parameters)
        return np.log(p) @ self.yes + np.log1p(-p) @ self.no - (parameters**2).sum(axis=1) / 2

    def mode(self) -> np.ndarray:
        """The parameters with the highest posterior density."""

        def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            p, jacobian = self._linearized(parameters)
            value = parameters @ parameters / 2 - np.log(p) @ self.yes - np.log1p(-p) @ self.no
            return value, parameters - jacobian @ (self.yes / p - self.no / (1 - p))

        start = np.zeros(self.dimensions)
        return minimize(loss, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-7}).x

    def sample(self, count: int, near: np.ndarray) -> np.ndarray:
        """`count` posterior samples. The search for them starts at the parameters `near`."""
        random = np.random.default_rng(0)
        p, jacobian = self._linearized(near)
        information = jacobian * ((self.yes + self.no) / (p * (1 - p))) @ jacobian.T
        root = np.linalg.cholesky(np.eye(self.dimensions) + information) / INFLATION

        def log_start(parameters: np.ndarray) -> np.ndarray:
            return -(((parameters - near) @ root) ** 2).sum(axis=1) / 2

        def log_ratio(parameters: np.ndarray) -> np.ndarray:
            return self.log_posterior(parameters) - log_start(parameters)

        particles = near + random.normal(size=(PARTICLES, self.dimensions)) @ np.linalg.inv(root)
        ratios, remaining = log_ratio(particles), 1.0
        while remaining > 0:
            step = _tempering_step(ratios, remaining)
            remaining -= step
            marks = (np.arange(PARTICLES) + random.random()) / PARTICLES  # systematic resampling
            kept = np.searchsorted(np.cumsum(softmax(step * ratios))[:-1], marks)
            particles, ratios = particles[kept], ratios[kept]
            for _ in range(MOVES):
                proposed, correction = _proposals(particles, random)
                theirs = log_ratio(proposed)
                gain = (1 - remaining) * (theirs - ratios) + correction
                gain += log_start(proposed) - log_start(particles)
                accepted = random.exponential(size=PARTICLES) > -gain
                particles[accepted], ratios[accepted] = proposed[accepted], theirs[accepted]
        return particles[np.resize(random.permutation(PARTICLES), count)]

    def _bounded(self, parameters: np.ndarray) -> np.ndarray:
        return np.clip(self.probabilities(parameters), 1e-12, 1 - 1e-12)

    def _linearized(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The groups' probabilities, and their derivatives by each parameter."""
        step = 1e-6
        p = self._bounded(parameters + step * np.eye(self.dimensions + 1, self.dimensions, -1))
        return p[0], (p[1:] - p[0]) / step


def _tempering_step(log_ratios: np.ndarray, most: float) -> float:
    """The longest of some steps up to `most` that leaves an effective sample size of a third."""
    steps = most * 0.7 ** np.arange(20)
    weights = softmax(steps[:, None] * log_ratios, axis=1)
    enough = 1 / (weights**2).sum(axis=1) >= len(log_ratios) / 3
    return float(steps[enough.argmax() if enough.any() else -1])


def _proposals(particles: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Crank-Nicolson proposals around a normal fit of the particles, and their Hastings terms."""
    mean, dimensions = particles.mean(axis=0), particles.shape[1]
    root = np.linalg.cholesky(np.cov(particles.T) + 1e-9 * np.eye(dimensions))
    old = (particles - mean) @ np.linalg.inv(root).T
    new = np.sqrt(1 - STEP**2) * old + STEP * random.normal(size=old.shape)
    return mean + new @ root.T, (new**2 - old**2).sum(axis=1) / 2
