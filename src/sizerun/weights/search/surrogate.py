"""The default search. It models the predictions, which are smooth in the weights, and not the metric, which is not.

    log weights = columns . alpha        predictions(alpha) ~ predictions(centre) + (alpha - centre) . slopes

The slopes start from the basis's hunches, and every fit corrects them. The real metric is then climbed on that model,
which takes no fit. The columns are whitened, so that |alpha| is about the standard deviation of the log weights.
"""

import numpy as np

from sizerun.runtime.arrays import Floats
from sizerun.weights.search.judging import Judge, Trial
from sizerun.weights.search.strategy import Basis, Strategy

_STEP, _FURTHEST = 0.8, 2.5
_SHRINK = 0.7  # of the trust region, after each step that failed
_PRICE = 0.3
_PROGRESS = 0.2  # standard errors. After a round that gains less, further ones would fit the validation rows' luck
_RARE = 0.03  # added to each column's variance, or a handful of examples could take any weight for nothing
_MOST_LOG_WEIGHT = 4
_LIKE_UNIFORM = 0.1  # the standard deviation of a rule's log weights, below which it is not worth a fit
_BROOD, _MOST_GENERATIONS = 12, 12
_ROWS_A_FIT = 500_000  # that the metric may be run on, so that the search stays cheap beside the fits


class Surrogate(Strategy):
    """Climbs the metric on a linear model of the predictions, within a trust region."""

    def __init__(self, basis: Basis, folds: list[Judge], noise: Floats, random: np.random.Generator) -> None:
        """Search along the columns of a `basis`. `folds`, `noise` and `random` are as in `Strategy`."""
        super().__init__(folds, noise, random)
        centred = basis.columns - basis.columns.mean(axis=0)
        variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
        varied = np.flatnonzero(variances > 1e-7)[::-1]
        whitening = axes[:, varied] / np.sqrt(variances[varied] + _RARE)
        self.columns = centred @ whitening
        self.dimensions = len(varied)
        self.hunches = [whitening.T.astype(np.float32) @ one.reshape(len(one), -1) for one in basis.hunches]
        logs = [np.log(rule) - np.log(rule).mean() for rule in basis.rules]
        alphas = [np.linalg.lstsq(self.columns, one)[0] for one in logs if one.std() > _LIKE_UNIFORM]
        self.rules = [_within(alpha, _FURTHEST) for alpha in alphas]
        self.round = 0
        self.reached: list[float] = []
        """After each round, the mean worth of the folds' best trials."""

    def weights(self, alpha: Floats) -> Floats:
        """exp(columns . `alpha`), within bounds, and scaled to a mean of 1."""
        weights = np.exp((self.columns @ alpha).clip(-_MOST_LOG_WEIGHT, _MOST_LOG_WEIGHT))
        return np.asarray(weights / weights.mean())

    def price(self, alpha: Floats) -> float:
        """Grows with the square of `alpha`, which is about the variance of the log weights."""
        return _PRICE * float(alpha @ alpha)

    def propose(self, trials: list[Trial], left: int) -> list[tuple[Floats, int | None]]:
        """Up to `left` fits: a step for each fold from the best of its `trials`, and none once the steps gain little.

        The rules come first, if they leave a step for each fold. Without hunches, the first round probes the axes.
        """
        rules, self.rules = self.rules[: max(left - len(self.folds), 0)], []
        if rules:
            return [(alpha, None) for alpha in rules]
        self.round += 1
        if self.round == 1 and not self.hunches:
            count = int(np.clip(left - 2 * len(self.folds), (left + 1) // 3, self.dimensions))
            count = max(min(count, self.dimensions), 1)
            return [(0.6 * _STEP * axis, None) for axis in np.eye(self.dimensions)[:count]]
        reached = np.mean([self.worth(trials, self.best(trials, fold), fold) for fold in range(len(self.folds))])
        self.reached.append(float(reached))
        if len(self.reached) > 2 and trials[-1].fold is not None and self.reached[-1] < self.reached[-2] + _PROGRESS:
            return []
        return [(self._climb(trials, fold), fold) for fold in range(min(len(self.folds), left))]

    def _climb(self, trials: list[Trial], fold: int) -> Floats:
        """An evolution strategy. It returns the mean of the better half of a brood, which no lucky spike can move."""
        judge = self.folds[fold]
        best = self.best(trials, fold)
        centre = trials[best]
        start = centre.predictions[judge.rows]
        slopes = self._slopes(trials, centre).reshape(-1, *centre.predictions.shape)[:, judge.rows]
        slopes = slopes.reshape(self.dimensions, -1)
        misses = [trial.fold == fold for trial in trials[best + 1 :]]
        reach = _STEP * _SHRINK ** sum(misses)
        generations = int(np.clip(_ROWS_A_FIT / len(judge.rows) / _BROOD, 2, _MOST_GENERATIONS))
        shares = np.log(_BROOD / 2 + 0.5) - np.log(np.arange(1, _BROOD // 2 + 1))
        step = np.zeros(self.dimensions)
        for spread in reach / np.sqrt(self.dimensions) * np.geomspace(1.2, 0.5, generations):
            jumps = self.random.normal(0, spread, (_BROOD // 2, self.dimensions))
            brood = step + np.vstack([jumps, -jumps])
            moves = (brood.astype(np.float32) @ slopes).reshape(-1, *start.shape)
            worths = [
                judge.worth(start + move, self.noise) - self.price(centre.alpha + one)
                for one, move in zip(brood, moves, strict=True)
            ]
            step = _within(shares @ brood[np.argsort(worths)[::-1][: len(shares)]] / shares.sum(), reach)
        return _within(centre.alpha + step, _FURTHEST)

    def _slopes(self, trials: list[Trial], centre: Trial) -> Floats:
        """Regress the predictions on alpha, with the best mix of the hunches as the prior mean."""
        steps = np.array([trial.alpha - centre.alpha for trial in trials], np.float32)
        moves = np.array([(trial.predictions - centre.predictions).ravel() for trial in trials], np.float32)
        lengths = (steps**2).sum(axis=1)
        errors = 0.02 + 0.1 * lengths**2  # the learner's own noise, and the curvature that a line leaves out
        prior = np.zeros((self.dimensions, moves.shape[1]), np.float32)
        if self.hunches:
            scale = (lengths + errors)[:, None] ** -0.5
            guesses = np.array([(steps * scale @ hunch).ravel() for hunch in self.hunches])
            gram = guesses @ guesses.T
            even = np.full(len(guesses), 1 / len(guesses))
            ridge = 1e-3 * np.diag(gram.diagonal()) + 1e-12 * np.eye(len(gram))
            mix = np.linalg.solve(gram + ridge, guesses @ (moves * scale).ravel() + ridge @ even)
            prior = sum((np.float32(part) * hunch for part, hunch in zip(mix, self.hunches, strict=True)), prior)
        gain = np.linalg.solve(steps @ steps.T + np.diag(errors), steps).T.astype(np.float32)
        return np.asarray(prior + gain @ (moves - steps @ prior))


def _within(alpha: Floats, radius: float) -> Floats:
    return alpha * radius / max(float(np.linalg.norm(alpha)), radius)
