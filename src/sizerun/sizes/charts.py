"""A size chart: the measurements of each size, and where on it a body or another system's size stands."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sizerun.runtime.arrays import Floats
from sizerun.sizes.bodies import CHEST, FOOT, HEIGHT, HIPS, INSEAM, MEASURES, NECK, UNDERBUST, WAIST, WEIGHT
from sizerun.sizes.garments import Garment
from sizerun.sizes.labels import Size, parse_size
from sizerun.sizes.scale import SizeScale
from sizerun.sizes.systems import read_sizes

GIRTHS = (CHEST, WAIST, HIPS, NECK, UNDERBUST)

_SIZED_BY = {
    "feet": (FOOT,),
    "bust": (UNDERBUST, CHEST),
    "lower": (HIPS, WAIST),
    "upper": (CHEST, NECK),
    "outer": (CHEST,),
    "whole": (CHEST, HIPS, WAIST),
}
_TALLEST_SMALL_CHILD = 135  # cm
_CHEST_EASE = {"whole": 6, "outer": 14}  # cm; 8 in anything else
_EASE = {WAIST: 6.0, HIPS: 4.0, NECK: 1.5, FOOT: 1.0}
_WAISTBAND_EASE = 1.5


class Scope(NamedTuple):
    """The products that a chart is for. None stands for all."""

    style: str | None = None
    brand: str | None = None
    category: str | None = None
    wearer: str | None = None


class Line(NamedTuple):
    """The measurements at which one size gives way to the next, and those points in sizes from the smallest."""

    edges: Floats
    steps: Floats

    def step_of(self, value: Floats) -> Floats:
        """Where each `value` stands. Beyond the ends, the line goes on as it ends."""
        return _extended(value, self.edges, self.steps)

    def value_at(self, step: Floats) -> Floats:
        """The inverse of `step_of`, at each `step`."""
        return _extended(step, self.steps, self.edges)


@dataclass(frozen=True, eq=False)
class SizeChart:
    """Its sizes are in order, from the smallest."""

    scope: Scope
    labels: list[str]
    other_names: list[dict[str, str]]
    """For each size, its label in other systems, by their names."""
    low: Floats
    high: Floats
    """(sizes, MEASURES), with NaN for what it does not say."""
    of_garment: bool

    @property
    def name(self) -> str:
        """What to call it in a sentence."""
        of = " ".join(filter(None, self.scope[:3]))
        return (
            "the size chart" + (f" for {of}" if of else "") + (f" ({self.scope.wearer})" if self.scope.wearer else "")
        )

    @cached_property
    def sizes(self) -> list[Size]:
        """What its labels mean."""
        meanings = read_sizes(self.labels)
        return [meanings[label] for label in self.labels]

    @cached_property
    def steps(self) -> Floats:
        """How many whole sizes each size lies above the smallest, along the first axis."""
        if len({(size.family, size.scale) for size in self.sizes}) == 1 and self.sizes[0].known:
            steps = SizeScale.of(self.sizes).steps[:, 0]
            if (np.diff(steps) >= 0).all():
                return steps
        return np.arange(len(self.sizes), dtype=float)

    @cached_property
    def lines(self) -> dict[int, Line]:
        """That of each measurement which rises from size to size. A gap or an overlap of two ranges is halved."""
        steps, first = np.unique(self.steps, return_index=True)
        found = {}
        for measure in range(len(MEASURES)):
            low, high = np.fmin.reduceat(self.low[:, measure], first), np.fmax.reduceat(self.high[:, measure], first)
            stated = ~np.isnan(low)
            if stated.sum() > 1 and (np.diff(edges := _edges(low[stated], high[stated])) > 0).all():
                found[measure] = Line(edges, _edges(steps[stated], steps[stated]))
        return found

    def deciding(self, garment: Garment) -> tuple[int, ...]:
        """The measurements that decide the size of a `garment`, the one to go by in doubt first."""
        has = self.lines.keys()
        if self.sizes[0].family == "bra":
            return tuple(has & {UNDERBUST})
        if HEIGHT in has and self.is_for_children and garment.part != "feet":
            return HEIGHT, *(one for one in GIRTHS if one in has)
        usual = _SIZED_BY.get(garment.part or "", (*_SIZED_BY["whole"], NECK, UNDERBUST, FOOT))
        if garment.part == "lower" and (garment.wearer == "men" or 22 < self.sizes[0].position < 32):
            usual = usual[::-1]
        is_its_own = garment.part != "feet" and (self.scope.style or self.scope.category)
        return tuple(one for one in dict.fromkeys([*usual, *(GIRTHS if is_its_own else ())]) if one in has)

    @property
    def of_build(self) -> tuple[int, ...]:
        """Its weights, with its heights if it has no girths, for a shopper who has not measured themselves."""
        wanted = (WEIGHT,) if self.lines.keys() & GIRTHS else (WEIGHT, HEIGHT)
        return tuple(one for one in wanted if one in self.lines)

    def ease(self, measure: int, garment: Garment) -> float:
        """How much larger than the body its `measure` is, in a `garment` of regular fit."""
        if not self.of_garment:
            return 0.0
        if measure == CHEST:
            return _CHEST_EASE.get(garment.part or "", 8)
        is_waistband = measure == WAIST and (garment.part == "lower" or CHEST not in self.lines)
        return _WAISTBAND_EASE if is_waistband else _EASE.get(measure, 0.0)

    def steps_of(self, run: Sequence[Size], home: str | None) -> Floats | None:
        """Where the sizes of a `run` stand, by the system that has most of them; or None if none clearly does.

        Bare numbers are the chart's own bare ones, or else those of the `home` country.
        """

        def fit(system: dict[Size, float]) -> tuple[bool, bool, int]:
            country, count = next(iter(system)).scale, sum(_is_in(size, system) for size in run)
            return count >= max(1, min(len(run), len(system)) / 2), country in ("", home), count

        best, *others = sorted(self._systems, key=fit, reverse=True)
        if not fit(best)[0]:
            return None
        steps = np.array([_step_in(size, best) for size in run])
        rivals = ([_step_in(size, one) for size in run] for one in others if fit(one) == fit(best))
        return steps if not next(iter(best)).scale or all(np.allclose(one, steps) for one in rivals) else None

    def countries_of(self, size: Size) -> set[str]:
        """Those in whose system the chart has a `size`."""
        return {next(iter(system)).scale for system in self._systems if _is_in(size, system)}

    def step_named(self, size: Size) -> float:
        """Where a `size` stands that is of a system which the chart names, as `UK 14` is; or else NaN."""
        own = (one for one in self._systems if any(it.scale == size.scale for it in one) and _is_in(size, one))
        return next((_step_in(size, one) for one in own), np.nan)

    @property
    def is_for_children(self) -> bool:
        """Whether it says so, or its sizes are too small for anyone else."""
        limits = {HEIGHT: _TALLEST_SMALL_CHILD, CHEST: 72, WAIST: 57, FOOT: 21}
        small = (self.lines[one].edges[1] < limit for one, limit in limits.items() if one in self.lines)
        return self.scope.wearer == "children" or next(small, False)

    def cut_of(self, size: Size) -> tuple[int, float]:
        """The measurement that tells a `size` from others of its waist or band, and its value there, or NaN."""
        if size in self.sizes:
            middle = (self.low + self.high)[self.sizes.index(size)] / 2
            for measure in (CHEST,) if size.family == "bra" else (INSEAM, HEIGHT):
                if not np.isnan(middle[measure]):
                    return measure, float(middle[measure])
        return INSEAM, 2.54 * size.second if size.form == "waist x length" else np.nan

    @cached_property
    def _systems(self) -> list[dict[Size, float]]:
        systems: dict[str, dict[Size, float]] = {}
        for names, step in zip(self.other_names, self.steps, strict=True):
            for system, label in names.items():
                size = parse_size(label)
                country = parse_size(f"{system} 1").scale if size.family == "number" else ""
                systems.setdefault(system, {}).setdefault(replace(size, scale=size.scale or country), step)
        return [dict(zip(self.sizes, self.steps, strict=True)), *systems.values()]


def _edges(low: Floats, high: Floats) -> Floats:
    """An end that is a single value, or is open, is as wide as the gap to its neighbour."""
    middle = (low + high) / 2
    inner = (high[:-1] + low[1:]) / 2
    width = np.diff(inner)[[0, -1]] if len(inner) > 1 else np.maximum(np.diff(middle), np.max(high - low)).repeat(2)
    first = low[0] if low[0] < high[0] else inner[0] - max(2 * (inner[0] - low[0]), width[0] / 2)
    last = high[-1] if low[-1] < high[-1] else inner[-1] + max(2 * (high[-1] - inner[-1]), width[1] / 2)
    return np.concatenate([[first], inner, [last]])


def _extended(x: Floats, xs: Floats, ys: Floats) -> Floats:
    below, above = np.diff(ys)[[0, -1]] / np.diff(xs)[[0, -1]]
    return np.asarray(np.interp(x, xs, ys) + below * np.minimum(x - xs[0], 0) + above * np.maximum(x - xs[-1], 0))


def _alike(size: Size, system: dict[Size, float]) -> dict[float, float]:
    """The step at each position of a system's sizes that count as this one does."""
    return {
        one.position: step
        for one, step in sorted(system.items())
        if size.known
        and (one.family, one.form == "age") == (size.family, size.form == "age")
        and (one.scale == size.scale or not (one.scale and size.scale))
    }


def _is_in(size: Size, system: dict[Size, float]) -> bool:
    alike = _alike(size, system)
    return size in system or (len(alike) > 1 and min(alike) - 1 <= size.position <= max(alike) + 1)


def _step_in(size: Size, system: dict[Size, float]) -> float:
    if size in system:
        return system[size]
    alike = _alike(size, system)
    if len(alike) < 2:
        return np.nan
    return float(_extended(np.array(size.position), np.array(list(alike)), np.array(list(alike.values()))))
