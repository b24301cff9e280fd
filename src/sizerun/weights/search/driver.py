"""The loop of fits that a strategy proposes, and the verdict on its winner."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar, get_args

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from sizerun.errors import InputError
from sizerun.progress import Progress, silent
from sizerun.runtime.arrays import Floats, Ints
from sizerun.runtime.executors import spread
from sizerun.settings.fields import takes
from sizerun.settings.weights import SearchName
from sizerun.weights.grouping import deal, numbered
from sizerun.weights.search.judging import Confirmation, Judge, Score, Trial
from sizerun.weights.search.strategy import Basis, Strategy
from sizerun.weights.search.surrogate import Surrogate
from sizerun.weights.search.verdict import CLEAR, Examiner, pooled

Model = TypeVar("Model")

FEWEST_UNITS = 20
"""The fewest validation rows, or queries, that can confirm anything."""

_FOLDS = 4
_SECOND_LOOK_FITS, _FEWEST_SEARCH_FITS = 4, 6
_LOG = {"fit": pl.Int64, "metric": pl.Float64, "effective_share": pl.Float64, "seconds": pl.Float64, "error": pl.String}


@dataclass(frozen=True, repr=False)
class Search(Generic[Model]):
    """What a search found: the weights, the `model` that was fitted with them, and the `verdict` in words."""

    weights: Floats
    """For each training example, with a mean of 1. They are all 1 unless they were `adopted`."""
    model: Model
    adopted: bool
    verdict: str
    evidence: Confirmation
    rows: Ints
    """The validation rows that the evidence is from."""
    before: Floats
    after: Floats
    """The predictions for those rows: with uniform weights, and by the winner of a search that never saw the row."""
    fits: pl.DataFrame
    """A row for each `fit`: its `metric` on all validation rows, the `effective_share` of the examples, its `seconds`,
    and its `error` if it failed. Those of a second look have no metric."""

    def __repr__(self) -> str:
        return f"<Search: {self.verdict}>"

    @property
    def effective_sample_size(self) -> float:
        """The number of equally weighted examples that would tell as much."""
        return len(self.weights) * effective_share(self.weights)


@takes()
def search_weights(
    train: Callable[[Floats | None], Model],
    predict: Callable[[Model], Floats],
    score: Score,
    basis: Basis | Floats | Callable[[Model], Basis],
    *,
    slack: ArrayLike = 0.0,
    units: ArrayLike | None = None,
    objection: Callable[[Floats], str | None] | None = None,
    second_look: Callable[[Floats], Confirmation] | None = None,
    search: SearchName = "surrogate",
    max_fits: int = 25,
    confirm: bool = True,
    retrain: Callable[[Model, Floats], Model] | None = None,
    seed: int | None = 0,
    n_jobs: int | None = None,
    progress: Progress = silent,
) -> Search[Model]:
    """Find the training weights that serve a metric.

    Args:
        train: Fits a model with a weight for each training example, or with None for uniform weights.
        predict: A model's predictions, with a row for each validation row. Smooth ones serve best: logits, not labels.
        score: From the predictions for some validation rows, and those rows: the metric, and then any figures that must
            not fall. In all of them, more is better.
        basis: What the weights may depend on; or its columns; or a function of the model with uniform weights.
        slack: How far each figure after the first may fall below that of uniform weights.
        units: For each validation row, what it must not be parted from, such as its query or its customer.
        objection: From the predictions of uniform weights: why no gain could be confirmed, if that is so.
        second_look: Where a gain is not clear, this may test its weights on other rows, with up to four fits.
        search: The default search, or "moew" for the published one.
        max_fits: Counts every fit, the first and the final one too.
        confirm: Keep uniform weights unless the gain holds on rows that the search never saw.
        retrain: Like `train`, with a warm start from the model with uniform weights.
        seed: The same seed gives the same weights.
        n_jobs: The threads that fits run on, outside `sizerun.on_cluster`.
        progress: Is told of each round of fits.
    """
    if search not in get_args(SearchName):
        raise InputError(f'"{search}" is not a search. They are {", ".join(get_args(SearchName))}')
    if max_fits < 1:
        raise InputError(f"The number of fits must be at least 1, not {max_fits}")
    random = np.random.default_rng(seed)
    start = time.perf_counter()
    plain = train(None)
    uniform = np.asarray(predict(plain), float)
    everything = np.arange(len(uniform))
    judge = Judge(score, slack, uniform, everything)
    fits = _Fits(predict, judge, plain, time.perf_counter() - start, n_jobs)
    if callable(basis):
        basis = basis(plain)
    elif not isinstance(basis, Basis):
        basis = Basis(np.asarray(basis, float))
    units = everything if units is None else numbered(units)
    # These three stand for a search that has not run. `result` reads them as they are by the time it is called.
    evidence = Confirmation(judge.before[0], judge.before[0], 0, True)
    held = everything
    after = uniform

    def result(verdict: str, found: tuple[Floats, Model] | None = None) -> Search[Model]:
        weights, model = found or (np.ones(len(basis.columns)), plain)
        log = pl.DataFrame(fits.log, _LOG, orient="row")
        return Search(weights, model, found is not None, verdict, evidence, held, uniform[held], after[held], log)

    if max_fits < 3 or units.max() + 1 < FEWEST_UNITS or not np.ptp(basis.columns, axis=0).any():
        return result(
            f"Kept uniform weights: a search needs 3 fits, {FEWEST_UNITS} validation rows or queries, "
            "and examples of more than one kind."
        )
    if confirm and objection and (reason := objection(uniform)):
        return result(f"Kept uniform weights: {reason}.")
    can_spare = confirm and second_look and max_fits >= _FEWEST_SEARCH_FITS + _SECOND_LOOK_FITS
    spare = _SECOND_LOOK_FITS if can_spare else 0
    parts = _parts(units, search, max_fits - spare // 2, random) if confirm else [(everything, everything)]
    jackknife = judge.jackknife(units, random)
    strategy = _strategy(search)(basis, [judge.on(seen) for seen, _ in parts], judge.noise(jackknife), random)
    trials = [Trial(np.zeros(strategy.dimensions), uniform, None)]
    warm = train if retrain is None else partial(retrain, plain)
    held = np.sort(np.concatenate([unseen for _, unseen in parts]))
    if len(held) < len(uniform):
        jackknife = judge.on(held).jackknife(units, random)
    examiner = Examiner(judge.on(held), jackknife)
    # Fits are spared for a second look. The search gets them after all if its gain is clear without.
    for most in sorted({max_fits - spare, max_fits}):
        while left := most - 1 - len(fits.log):  # one fit is kept back for the final model
            if not (proposals := strategy.propose(trials, left)):
                break
            progress(f"Searching for weights, fit {len(fits.log) + 1} of {max_fits}")
            trials += fits.run(warm, strategy, proposals)
        if len(trials) == 1:
            raise InputError(f"Every fit with weights failed. The first said: {fits.log[1][-1]}")
        winners = [trials[strategy.best(trials, fold)] for fold in range(len(parts))]
        candidate = examiner.of_winners(winners, [unseen for _, unseen in parts])
        if left or candidate.evidence.sureness < CLEAR:
            break
    candidate = examiner.simplest(candidate, [one for one in trials[1 : 1 + len(basis.rules)] if one.fold is None])
    after, evidence = candidate.predictions, candidate.evidence
    if not evidence.within_limits and confirm:
        return result("Kept uniform weights: the best that were found broke a constraint on rows new to them.")
    if not evidence.after > evidence.before:
        return result("Kept uniform weights: no others did better on rows that their search never saw.")
    sureness = evidence.sureness
    looks_again = spare and sureness < CLEAR and max_fits - len(fits.log) > _SECOND_LOOK_FITS
    if second_look and looks_again:
        progress("Testing the weights on other rows")
        sureness = pooled(candidate, fits.look(second_look, strategy.weights(candidate.alpha)))
    how = f"by {max(sureness, 0):.1f} standard errors on rows that their search never saw"
    if confirm and sureness < CLEAR:
        return result(f"Kept uniform weights: the best gained {how}, and it takes {CLEAR:.1f} to rule out chance.")

    progress("Fitting with the weights")
    found = fits.finish(train, strategy, candidate.alpha, alone=bool(candidate.is_rule or looks_again))
    if found is None:
        return result("Kept uniform weights: no others that did better met every constraint.")
    return result(f"Adopted the weights: they gained {how if confirm else 'on the rows that chose them'}.", found)


class _Fits(Generic[Model]):
    """Runs fits and logs them. Of their models it keeps only the best that meets every limit."""

    def __init__(
        self, predict: Callable[[Model], Floats], judge: Judge, plain: Model, seconds: float, n_jobs: int | None
    ) -> None:
        self.predict = predict
        self.judge = judge
        self.n_jobs = n_jobs
        self.log: list[tuple[Any, ...]] = [(1, judge.before[0], 1.0, seconds, None)]
        self.best: tuple[Floats, Model] | None = None
        self.gain = 0.0

    def run(
        self, train: Callable[[Floats], Model], strategy: Strategy, proposals: list[tuple[Floats, int | None]]
    ) -> list[Trial]:
        """Fit each proposal. Returns the trials of those that did not fail."""
        batch = [strategy.weights(alpha) for alpha, _ in proposals]
        trials = []
        fitted = spread(partial(_fit, train, self.predict), batch, self.n_jobs)
        for (alpha, fold), weights, (model, predictions, seconds, error) in zip(proposals, batch, fitted, strict=True):
            gain, *room = [np.nan] if error else self.judge.margins(predictions)
            metric = self.judge.before[0] + gain if np.isfinite(gain) else None
            error = error or (f"the metric is {gain}" if metric is None else None)
            self.log.append((len(self.log) + 1, metric, effective_share(weights), seconds, error))
            if not error:
                trials.append(Trial(alpha, predictions, fold))
                if gain > self.gain and not (np.array(room) < -1e-12).any():
                    self.best = weights, model
                    self.gain = gain
        return trials

    def look(self, second_look: Callable[[Floats], Confirmation], weights: Floats) -> Confirmation:
        """Take a second look at some `weights`, and log its fits. One that fails tells nothing."""
        start, error = time.perf_counter(), None
        try:
            found = second_look(weights)
        except Exception as problem:  # whatever the user's learner or metric raises on fewer rows
            found, error = Confirmation(0, 0, np.inf, True), f"{type(problem).__name__}: {problem}"
        seconds = (time.perf_counter() - start) / _SECOND_LOOK_FITS
        for _ in range(_SECOND_LOOK_FITS):
            self.log.append((len(self.log) + 1, None, effective_share(weights), seconds, error))
        return found

    def finish(
        self, train: Callable[[Floats], Model], strategy: Strategy, alpha: Floats, *, alone: bool
    ) -> tuple[Floats, Model] | None:
        """Fit the winners' mean. It stands if it meets every limit and keeps half of the best fit's gain, part of
        which was luck. If it was tested `alone`, no other fit may stand for it."""
        self.best, self.gain = (None, 0.0) if alone else (self.best, self.gain / 2)
        self.run(train, strategy, [(alpha, None)])
        return self.best


def _fit(
    train: Callable[[Floats], Model], predict: Callable[[Model], Floats], weights: Floats
) -> tuple[Any, Any, float, str | None]:
    """The model and its predictions, or else the error."""
    start = time.perf_counter()
    try:
        model = train(weights)
        predictions = np.asarray(predict(model), float)
        if np.isnan(predictions).any():
            raise FloatingPointError("the predictions hold NaN")
    except Exception as error:  # whatever the user's learner raises, the other fits still count
        return None, None, time.perf_counter() - start, f"{type(error).__name__}: {error}"
    return model, predictions, time.perf_counter() - start, None


def _parts(units: Ints, search: SearchName, max_fits: int, random: np.random.Generator) -> list[tuple[Ints, Ints]]:
    """For each search, the rows that it sees and those that it is confirmed on. MOEW cannot share its fits between
    searches, so it runs one."""
    count = int(np.clip((max_fits - 2) // 2, 2, _FOLDS)) if search == "surrogate" else 3
    part = deal(units, count, random)
    searches = 1 if search == "moew" or max_fits < 4 else count
    return [(np.flatnonzero(part != one), np.flatnonzero(part == one)) for one in range(searches)]


def _strategy(search: SearchName) -> Callable[[Basis, list[Judge], Floats, np.random.Generator], Strategy]:
    if search == "surrogate":
        return Surrogate
    from sizerun.weights.research.moew import Moew

    return Moew


def effective_share(weights: Floats) -> float:
    """The effective sample size of some `weights`, over their number."""
    return float(weights.mean() ** 2 / (weights**2).mean())
