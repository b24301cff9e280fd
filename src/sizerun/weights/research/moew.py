"""MOEW as published: Zhao, Milani Fard, Narasimhan and Gupta, "Metric-Optimized Example Weights" (ICML 2019).

    weight = importance ratio * sigmoid(z(x, y) . alpha), scaled to a mean of 1

z is the middle layer of an autoencoder, and batched GP-UCB searches alpha in a ball.
"""

import warnings

import numpy as np
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.neural_network import MLPRegressor

from sizerun.runtime.arrays import Floats
from sizerun.weights.search.judging import Judge, Trial
from sizerun.weights.search.strategy import Basis, Strategy

_DIMENSIONS, _RADIUS, _BATCH = 8, 2, 5
_CANDIDATES, _MOST_ENCODED = 2_000, 5_000


def autoencode(features: Floats, labels: Floats, random: np.random.Generator) -> Floats:
    """z, standardised, from an autoencoder in which the `features` and the `labels` each make half of the loss.

    `random` picks the rows that it learns from, and its first weights.
    """
    parts = [part - part.mean(axis=0) for part in (features, labels)]
    both = np.hstack([part / (np.sqrt(part.var(axis=0).sum()) or 1) for part in parts])
    both *= np.sqrt(both.shape[1])
    sample = both[random.permutation(len(both))[:_MOST_ENCODED]]
    network = MLPRegressor(hidden_layer_sizes=(32, _DIMENSIONS, 32), activation="tanh", learning_rate_init=5e-3)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.set_params(max_iter=80, random_state=int(random.integers(2**31))).fit(sample, sample)
    for matrix, bias in zip(network.coefs_[:2], network.intercepts_, strict=False):
        both = np.tanh(both @ matrix + bias)
    return np.asarray((both - both.mean(axis=0)) / (both.std(axis=0) + 1e-9))


class Moew(Strategy):
    """Batched GP-UCB over alpha."""

    def __init__(self, basis: Basis, folds: list[Judge], noise: Floats, random: np.random.Generator) -> None:
        """The columns of the `basis` are z. `folds`, `noise` and `random` are as in `Strategy`."""
        super().__init__(folds, noise, random)
        self.basis = basis
        self.dimensions = basis.columns.shape[1]

    def weights(self, alpha: Floats) -> Floats:
        """The importance ratio times sigmoid(z . `alpha`), scaled to a mean of 1."""
        weights = expit(self.basis.columns @ alpha) * (1 if self.basis.ratio is None else self.basis.ratio)
        return np.asarray(weights / weights.mean())

    def propose(self, trials: list[Trial], left: int) -> list[tuple[Floats, int | None]]:
        """Up to `left` picks. Each has the highest upper bound given the `trials`, and is then taken to have scored its
        lower bound."""
        count = min(_BATCH, left)
        if len(trials) < 3:
            return [(alpha, 0) for alpha in self._in_ball(count)]
        alphas = [trial.alpha for trial in trials[1:]]
        worths = [self.worth(trials, at, 0) for at in range(1, len(trials))]
        kernel = RBF(_RADIUS, (0.2 * _RADIUS, 4 * _RADIUS)) + WhiteKernel(0.05, (1e-3, 1))
        process = GaussianProcessRegressor(kernel, normalize_y=True)
        candidates = self._in_ball(_CANDIDATES)
        for _ in range(count):
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                mean, spread = process.fit(alphas, np.clip(worths, -1e3, None)).predict(candidates, return_std=True)
            process.set_params(kernel=process.kernel_, optimizer=None)
            best = np.argmax(mean + spread)
            alphas.append(candidates[best])
            worths.append(mean[best] - spread[best])
        return [(alpha, 0) for alpha in alphas[-count:]]

    def _in_ball(self, count: int) -> Floats:
        points = self.random.normal(size=(count, self.dimensions))
        lengths = _RADIUS * self.random.random((count, 1)) ** (1 / self.dimensions)
        return np.asarray(points * lengths / np.linalg.norm(points, axis=1, keepdims=True))
