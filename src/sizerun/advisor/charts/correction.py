"""What orders and returns say of the charts: by how many sizes each is off, in each size and style.

    step that fits = step on the chart + chart's error + its size's + style's + Normal(0, spread^2 + noise^2)

A kept line says only that this lies within its size, and a misfit that it lies within the next. So the errors are
found by EM, each with a normal prior.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import ndtr

from sizerun.advisor.charts.matching import Charts, products_in
from sizerun.advisor.charts.placing import Placed
from sizerun.advisor.history.assortment import NEVER, Assortment
from sizerun.advisor.history.keys import index_of, keys_of, slots
from sizerun.advisor.history.lines import KEPT, TOO_LARGE, TOO_SMALL
from sizerun.runtime.arrays import Floats, Ints

STEPS = 32
"""A chart's sizes have an error each up to this step."""

_PRIOR = (0.7, 0.2, 0.25)  # the standard deviations of a chart's, a size's and a style's error
_STRAY = 0.004  # the likelihood of a gift or a slip
_LEAST_NOISE = 0.1
_ROUNDS = 40
_ENOUGH_TAPED = 100  # lines, to say how exact a tape measure is


class Fitting(NamedTuple):
    """The lines that show how a size fitted a known body."""

    chart: Ints
    style: Ints
    """A key."""
    step: Floats
    spread: Floats
    is_taped: Ints
    lower: Floats
    upper: Floats
    """The steps between which the size that fits lies."""


@dataclass(frozen=True)
class Correction:
    """How many sizes larger people need than the charts say."""

    of_size: Floats = field(default_factory=lambda: np.zeros((0, STEPS)))
    """For each chart and whole step. It includes the chart's own error."""
    styles: Ints = field(default_factory=index_of)
    """An index of their keys."""
    of_style: Floats = field(default_factory=lambda: np.zeros(1))
    noise: float = 0.0
    """In sizes: how far people's sizes differ from the corrected chart's."""

    def shift(self, chart: Ints, step: Floats, style: Ints) -> Floats:
        """For bodies at some `step` of a `chart`, who ask about the `style` with some key."""
        shift = self.of_style[slots(self.styles, style)]
        if not len(self.of_size):
            return np.asarray(shift)
        step = np.nan_to_num(step).clip(0, STEPS - 1.001)
        below, above = (self.of_size[chart, step.astype(int) + more] for more in (0, 1))
        return np.asarray(shift + below + (above - below) * (step % 1))


def fitting_of(placed: Placed, label: Ints, outcome: Ints, style: Ints) -> Fitting:
    """The `Fitting` among the cases that are `placed`. Each has a `label`, an `outcome` and a `style`."""
    (rows,) = np.nonzero((placed.chart >= 0) & (label >= 0) & np.isin(outcome, (KEPT, TOO_SMALL, TOO_LARGE)))
    size, position = placed.sizes[placed.start[rows] + label[rows]], placed.position[rows]
    first, last = (
        extreme.reduceat(placed.sizes["step"], placed.start[:-1])[rows] for extreme in (np.minimum, np.maximum)
    )
    is_kept, way = outcome[rows] == KEPT, (outcome[rows] == TOO_SMALL).astype(int) - (outcome[rows] == TOO_LARGE)
    # The first and the last size also serve those who could find no better.
    lower = size["lower"] + way - 0.5 * (is_kept & (size["step"] == first))
    upper = size["upper"] + way + 0.5 * (is_kept & (size["step"] == last))
    taped = position["is_given"]
    return Fitting(placed.chart[rows], style[rows], position["step"], position["spread"], taped, lower, upper)


def expected_shifts(charts: Charts, assortment: Assortment, flags: pl.DataFrame) -> pl.DataFrame:
    """Each `style` of an `assortment` that has one of the `charts`: that `chart`, and any `shift` that it lacks.

    The `flags` compare styles with each other. What their charts say of that already is taken off.
    """
    rows, labels = [], assortment.labels.to_list()
    for run, product in enumerate(products_in(assortment.styles) if charts else ()):
        held = [at for at in range(*assortment.start[run : run + 2]) if assortment.offers["considered"][at] < NEVER]
        if held and (found := charts.run_of(product, tuple(labels[at] for at in held))):
            chart, middle = charts.all[found.chart], len(held) // 2
            measure = (*chart.deciding(product.garment), *chart.of_build)[0]
            offer, step = assortment.offers[held[middle]], found.sizes["step"][middle]
            value, larger = chart.lines[measure].value_at(np.array([step, step + 1]))
            value -= (ease := chart.ease(measure, product.garment))
            peers = f"{offer['scale']} {product.garment} {measure}"
            rows.append(
                (
                    product.style,
                    found.chart,
                    peers,
                    value,
                    larger - ease - value,
                    offer["position"] / offer["whole_size"],
                )
            )
    schema = {"style": pl.String, "chart": pl.Int64, "peers": pl.String} | dict.fromkeys(
        ("value", "width", "size"), pl.Float64
    )
    judged = flags.filter(level="style").select("style", "shift", "compared", "verdict")
    styles = pl.DataFrame(rows, schema, orient="row").join(judged, "style", "left", maintain_order="left")
    size = pl.col("size")
    at_usual_size = pl.col("value") + pl.col("width") * (size.mean().over("peers") - size)
    charted = (at_usual_size.mean().over("peers") - at_usual_size) / pl.col("width")
    charted *= pl.col("chart").n_unique().over("peers") > 1
    seen = pl.col("compared") / (pl.col("compared") + 10)
    return styles.select("style", "chart", "verdict", shift=(pl.col("shift") - seen * charted).fill_null(0))


@dataclass(frozen=True)
class Errors:
    """The estimates of the model, for each of its three levels: charts, their sizes, and styles."""

    members: list[Ints]
    """Each line's."""
    mean: list[Floats]
    precision: list[Floats]
    """What the lines have added to it."""
    styles: Ints
    noise: float

    @cached_property
    def correction(self) -> Correction:
        """The errors, as advice adds them up."""
        of_chart, of_size, of_style = self.mean
        return Correction(of_chart[:, None] + of_size.reshape(-1, STEPS), self.styles, of_style, self.noise)


def fit_errors(lines: Fitting | None, expected: pl.DataFrame, count: int, noise: float) -> Errors:
    """Fit the model.

    Args:
        lines: Those with body data, if there are any.
        expected: From `expected_shifts`. It is the prior mean of each style's error.
        count: The number of charts.
        noise: How far one person's sizes differ between styles. It stands unless tape measures show less.
    """
    keys = keys_of(expected["style"])
    styles = index_of(keys, *([lines.style] if lines else []))
    prior = [np.zeros(count), np.zeros(count * STEPS), np.zeros(len(styles))]
    prior[2][slots(styles, keys)] = expected["shift"].to_numpy()
    mean: list[Floats] = [one.copy() for one in prior]
    precision: list[Floats] = [np.zeros_like(one) for one in prior]
    if not lines or not len(lines.step):
        return Errors([np.zeros(0, np.int64)] * 3, mean, precision, styles, noise)
    size = lines.chart * STEPS + lines.step.round().clip(0, STEPS - 1).astype(int)
    members, least = [lines.chart, size, slots(styles, lines.style)], noise * (lines.is_taped.sum() < _ENOUGH_TAPED)
    noise = 0.7
    for _ in range(_ROUNDS):
        centre = lines.step + sum(own[member] for own, member in zip(mean, members, strict=True))
        variance = lines.spread**2 + noise**2
        residual, squares, weight = _within(lines.lower - centre, lines.upper - centre, np.sqrt(variance))
        for at, member in enumerate(members):
            # A size says only where the step lies to within its width, whose variance is a twelfth.
            precision[at] = np.bincount(member, weight / (variance + 1 / 12), len(mean[at]))
            pull = (
                np.bincount(member, weight * residual / variance, len(mean[at]))
                + (prior[at] - mean[at]) / _PRIOR[at] ** 2
            )
            change = pull / (np.bincount(member, weight / variance, len(mean[at])) + _PRIOR[at] ** -2)
            mean[at] = mean[at] + change
            residual = residual - change[member]
        unexplained = np.average(squares - lines.spread**2, weights=weight / variance**2)
        noise = max(float(np.sqrt(max(unexplained, 0))), least, _LEAST_NOISE)
    return Errors(members, mean, precision, styles, noise)


def _within(lower: Floats, upper: Floats, spread: Floats) -> tuple[Floats, Floats, Floats]:
    """The mean and the mean square of a centred normal between two bounds, and the chance that it is no stray."""
    low, high = lower / spread, upper / spread
    mass = np.maximum(ndtr(high) - ndtr(low), 1e-12)
    at_low, at_high = (np.exp(-(bound**2) / 2) / np.sqrt(2 * np.pi) / mass for bound in (low, high))
    return spread * (at_low - at_high), spread**2 * (1 + low * at_low - high * at_high), mass / (mass + _STRAY)
