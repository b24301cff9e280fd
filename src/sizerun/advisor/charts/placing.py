"""Where each shopper's body stands on the chart of the style that they ask about, and so each size's chance."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import ndtr

from sizerun.advisor.charts.matching import CHARTED_SIZE, Charts, Product, products_asked
from sizerun.advisor.features.cases import Cases
from sizerun.advisor.history.memory import Memory
from sizerun.runtime.arrays import Flags, Floats, Ints, Records, owners
from sizerun.sizes.bodies import AGE, CHEST, GROWN_UP, HEIGHT, WEIGHT, populations
from sizerun.sizes.charts import SizeChart

POSITION = np.dtype(
    [
        ("step", "f8"),  # on the chart as it is written; NaN if the body does not say
        ("spread", "f8"),  # the standard deviation of that
        ("measure", "i8"),  # the one that decided
        ("value", "f8"),
        ("is_given", "?"),  # and not estimated
    ]
)
_EASE_ERROR = 0.35  # of the ease that a garment is taken to have


@dataclass(frozen=True)
class Placed:
    """Some cases on their charts."""

    chart: Ints
    """For each case; -1 if it has none, or nothing places its shopper there."""
    position: Records
    """For each case, a `POSITION`."""
    usual: Records
    """The same, by only those measurements that the networks know of."""
    sizes: Records
    """For each candidate, a `CHARTED_SIZE`."""
    cut_chance: Floats
    """For each candidate, the chance of its length or cup; NaN if nothing says."""
    start: Ints
    is_eased: Flags
    """For each case, whether its chart is of garments."""

    @property
    def says_more(self) -> Flags:
        """Which cases have measurements that the networks cannot use, or that the chart itself lists."""
        return np.asarray(
            (self.chart >= 0) & ((self.position["step"] != self.usual["step"]) | self.position["is_given"])
        )

    def masses(self, position: Records, shift: Floats, noise: Floats | float) -> Floats:
        """For each candidate, the chance of its step.

        Each case stands at a `position`, which is corrected by a `shift` and has some `noise` of its own.
        """
        case = owners(self.start)
        mean, spread = (position["step"] + shift)[case], np.hypot(position["spread"], noise)[case]
        return np.asarray(ndtr((self.sizes["upper"] - mean) / spread) - ndtr((self.sizes["lower"] - mean) / spread))

    def outside(self, shift: Floats, noise: float) -> Floats:
        """(3, cases): the chances of a body below all the style's sizes, above them, and in one.

        The `shift` and the `noise` are as in `masses`.
        """
        first = self.start[:-1]
        mean, spread = self.position["step"] + shift, np.hypot(self.position["spread"], noise)
        lowest, highest = (
            np.minimum.reduceat(self.sizes["lower"], first),
            np.maximum.reduceat(self.sizes["upper"], first),
        )
        of_cut = np.where(np.isnan(self.cut_chance), 1 / self.sizes["cuts"].clip(1), self.cut_chance)
        within = np.add.reduceat(self.masses(self.position, shift, noise) * of_cut, first)
        return np.stack([ndtr((lowest - mean) / spread), ndtr((mean - highest) / spread), within])


def place(charts: Charts, queries: pl.DataFrame, cases: Cases, memory: Memory) -> Placed | None:
    """Some `queries` and their `cases` on the `charts`, with the styles of a `memory`; None if none has a place."""
    (rows,) = np.nonzero(~np.isnan(cases.bodies).all(axis=1)) if charts else (np.zeros(0, np.int64),)
    if not len(rows):
        return None
    labels, start = cases.labels.gather(cases.candidate).to_list(), cases.start.tolist()
    sizes = np.zeros(len(labels), CHARTED_SIZE)
    groups: dict[tuple[int, Product], list[int]] = {}
    for row, product in zip(rows.tolist(), products_asked(queries[rows], memory.assortment), strict=True):
        if run := charts.run_of(product, tuple(labels[start[row] : start[row + 1]])):
            sizes[start[row] : start[row + 1]] = run.sizes
            groups.setdefault((run.chart, product._replace(style=None, brand=None, category=None)), []).append(row)

    chart, learned = np.full(len(cases), -1), memory.knowledge.measures.learned
    position, usual = np.full((2, len(cases)), np.array((np.nan, 1, 0, np.nan, False), POSITION))
    value, error = np.full((2, *cases.bodies.shape), np.nan)
    genders = queries["gender"].to_numpy() if "gender" in queries.columns else np.full(len(cases), None)
    for (at, product), members in groups.items():
        own, bodies = charts.all[at], cases.bodies[members]
        wearers = _populations(bodies, genders[members], product.garment.wearer or own.scope.wearer, own)
        value[members], error[members] = _completed(bodies, wearers)
        position[members] = _position(own, product, bodies, value[members], error[members])
        if learned.any():
            bodies = np.where(learned, bodies, np.nan)
            usual[members] = _position(own, product, bodies, *_completed(bodies, wearers))
        chart[members] = np.where(np.isnan(position["step"][members]), -1, at)
    case = owners(cases.start)
    mean, spread = (one[case, sizes["cut_measure"]] for one in (value, error))
    cut_chance = ndtr((sizes["cut_upper"] - mean) / spread) - ndtr((sizes["cut_lower"] - mean) / spread)
    is_eased = np.zeros(len(cases), np.bool_)
    for (at, _), members in groups.items():
        is_eased[members] = charts.all[at].of_garment
    return Placed(chart, position, usual, sizes, cut_chance, cases.start, is_eased) if (chart >= 0).any() else None


def _populations(bodies: Floats, genders: Floats, wearer: str | None, chart: SizeChart) -> Floats:
    """The name of each body's population."""
    names = np.array([gender or wearer or "adults" for gender in genders], object)
    names[(bodies[:, AGE] < GROWN_UP) | (bodies[:, HEIGHT] < 140) | chart.is_for_children] = "children"
    return names


def _completed(bodies: Floats, wearers: Floats) -> Floats:
    completed = np.empty((2, *bodies.shape))
    for name in set(wearers):
        completed[:, wearers == name] = populations()[name].complete(bodies[wearers == name])
    return completed


def _position(chart: SizeChart, product: Product, bodies: Floats, value: Floats, error: Floats) -> Records:
    """A garment must go around the fullest of the measurements that were given. Without any, one is estimated."""
    found = np.full(len(bodies), np.array((np.nan, 1, 0, np.nan, False), POSITION))
    given, deciding = ~np.isnan(bodies), chart.deciding(product.garment)
    # An age says something of a child's body, and next to nothing of an adult's.
    tells = given[:, WEIGHT:].sum(axis=1) > (given[:, AGE] & ~(bodies[:, AGE] < GROWN_UP))
    tells |= given[:, HEIGHT] & chart.is_for_children
    estimated = [one for one in deciding if not np.isnan(value[:, one]).all()][:1]
    for measures, is_given in ((deciding, True), (chart.of_build, True), (estimated, False)):
        unplaced = np.isnan(found["step"])
        for measure in measures:
            ease = chart.ease(measure, product.garment)
            ease += product.roominess * bool(ease and measure == CHEST)
            line, middle = chart.lines[measure], value[:, measure] + ease
            doubt = np.hypot(error[:, measure], _EASE_ERROR * ease)
            step, spread = line.step_of(middle), (line.step_of(middle + doubt) - line.step_of(middle - doubt)) / 2
            takes = unplaced & (given[:, measure] if is_given else tells) & ~(step <= found["step"]) & ~np.isnan(step)
            for name, column in (("step", step), ("spread", spread), ("value", value[:, measure])):
                found[name][takes] = column[takes]
            found["measure"][takes], found["is_given"][takes] = measure, is_given
    return found
