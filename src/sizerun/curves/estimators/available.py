"""The estimator of "size profiles from censored sales": Poisson, with every censored cell left out.

units ~ Poisson(share of the size * demand of the row). The rows' demands profile out, which leaves a
multinomial logit over the sizes that were available. Rows with the same sizes available collapse into one
pattern, and Newton's method finishes in a few steps.
"""

from functools import partial

import numpy as np
import polars as pl

from sizerun.curves.estimators.estimate import Estimate, Shares, logit_interval, size_notes, wilson_interval
from sizerun.curves.estimators.matrices import linked, logit_variances, solve_in_place
from sizerun.curves.estimators.plain import sales_shares
from sizerun.curves.panel.layout import Panel, Series
from sizerun.curves.panel.study import LaidOut, Study
from sizerun.curves.panel.tree import Level, sums, widest
from sizerun.runtime.arrays import Flags, Floats, Ints, Records, counting_from, frozen, offsets
from sizerun.runtime.kernels import fan_out, kernel

_CELL = np.dtype([("key", "u8"), ("units", "f8"), ("place", "i8")])
_PRIOR_UNITS = 0.5  # sold along the fallback curve, only where the likelihood has no single finite maximum


def estimate_available(study: Study) -> Estimate:
    """The curves of a `study` by the method `available`."""
    return Estimate(partial(_shares, study))


def _shares(study: Study, depth: int) -> Shares:
    tree, level = study.tree, study.tree.levels[depth]
    patterns = _patterns(study, depth)
    plain, units = sales_shares(study, tree.groups)
    fallback = ((plain * units + 0.5) / sums(plain * units + 0.5, study.scales.start))[tree.scale_slots(depth)]
    share, variance, exposed, apart = (np.zeros(len(fallback)) for _ in range(4))
    start = offsets(np.bincount(patterns["node"].to_numpy(), minlength=len(level.parent)))
    cells = (frozen(patterns[name].to_numpy()) for name in ("key", "place", "units"))
    fan_out(_fit, start, level, start, *cells, fallback, share, variance, exposed, apart)
    low, high = logit_interval(share, variance)
    # A share of exactly 0 or 1 has no log odds.
    edge_low, edge_high = wilson_interval(share, exposed)
    edge = ((share == 0) | (share == 1)) & (sums(np.ones(len(share)), level.start) > 1)
    own = 1.0 * (sums(exposed, level.start) > 0)
    note = size_notes(study, depth, apart > 0)
    return Shares(share, np.where(edge, edge_low, low), np.where(edge, edge_high, high), own, note)


def _patterns(study: Study, depth: int) -> pl.DataFrame:
    """The `units` of each `node`, each pattern of it (`key`), and each `place` on its scale that was available."""
    node = np.arange(len(study.tree.levels[-1].parent))
    for below in study.tree.levels[:depth:-1]:
        node = below.parent[node]
    found = list[pl.DataFrame]()
    for at, patterns in enumerate(study.partitions.map(_find_patterns, study.tree.levels[depth], node), 1):
        found.append(patterns)
        if at > 1 and (sum(map(len, found)) > 4 * len(found[0]) or at == len(study.partitions)):
            found = [pl.concat(found).group_by("node", "key", "place").sum().sort("node", "key")]
    return found[0]


def _find_patterns(part: LaidOut, level: Level, node_of_leaf: Ints) -> pl.DataFrame:
    node, panel = node_of_leaf[part.leaf], part.panel
    own = level.stretch(node[0], node[-1] + 1)
    members = offsets(np.bincount(node - node[0]))
    width = np.diff(own.start)
    most = np.minimum(np.diff(panel.row_start[members]), 1 << np.minimum(width, 30))
    room, count = offsets(most * width), np.zeros(len(width), np.int64)
    cells = np.empty(room[-1], _CELL)
    fan_out(_list_patterns, panel.cell_start[members], own, members, part.series, panel, most.max(), room, count, cells)
    cells = cells.take(counting_from(room[:-1], count))
    return pl.DataFrame(
        {
            "node": np.repeat(np.arange(len(width)) + node[0], count),
            **{name: cells[name] for name in ("key", "place", "units")},
        }
    )


@kernel
def _list_patterns(
    first: int,
    stop: int,
    level: Level,
    members: Ints,
    series: Series,
    panel: Panel,
    most: int,
    room: Ints,
    count: Ints,
    cells: Records,
) -> None:
    units, present = np.empty((most, widest(level))), np.empty((most, widest(level)), np.bool_)
    names = np.empty(most, np.uint64)
    for node in range(first, stop):
        n = level.start[node + 1] - level.start[node]
        for pattern in range(_collapse(members[node], members[node + 1], n, series, panel, names, units, present)):
            for k in range(n):
                if present[pattern, k]:
                    cell = cells[room[node] + count[node]]
                    cell.key, cell.place, cell.units = names[pattern], k, units[pattern, k]
                    count[node] += 1


@kernel
def _fit(
    first: int,
    stop: int,
    level: Level,
    start: Ints,
    key: Ints,
    place: Ints,
    sold: Floats,
    fallback: Floats,
    share: Floats,
    variance: Floats,
    exposed: Floats,
    apart: Floats,
) -> None:
    for node in range(first, stop):
        top, n, patterns = level.start[node], level.start[node + 1] - level.start[node], 0
        for at in range(start[node], start[node + 1]):
            patterns += at == start[node] or key[at] != key[at - 1]
        units, present, pattern = np.zeros((patterns + 1, n)), np.zeros((patterns + 1, n), np.bool_), -1
        for at in range(start[node], start[node + 1]):
            pattern += at == start[node] or key[at] != key[at - 1]
            units[pattern, place[at]], present[pattern, place[at]] = sold[at], True
        span = slice(top, top + n)
        _maximise(patterns, units, present, fallback[span], share[span], variance[span], exposed[span], apart[span])


@kernel
def _collapse(
    first: int, stop: int, n: int, series: Series, panel: Panel, names: Ints, units: Floats, present: Flags
) -> int:
    """Add up the rows of some series by the sizes that were available. Returns the number of patterns."""
    places = 4
    while places < 2 * min(panel.row_start[stop] - panel.row_start[first], 1 << min(n, 30)):
        places *= 2
    keys, found, patterns = np.zeros(places, np.uint64), np.zeros(places, np.int64), 0
    marks, sold = np.empty(n, np.uint64), np.empty(n)
    for one in range(first, stop):
        at, width = series.run_start[one], series.start[one + 1] - series.start[one]
        places_on_scale = series.place[at : at + width]
        for k in range(width):  # a pattern's key is the sum of its sizes' marks, which are well scrambled
            mark = np.uint64(places_on_scale[k] + 1) * np.uint64(0x9E3779B97F4A7C15)
            mark = (mark ^ mark >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
            marks[k] = (mark ^ mark >> np.uint64(27)) * np.uint64(series.offered[at + k] > 0.5)
        for index in range(panel.rows[one]):
            base, key, total = panel.cell_start[one] + index * width, np.uint64(0), 0.0
            for k in range(width):
                lasted = panel.units[np.uint64(base + k)] < panel.supply[np.uint64(base + k)]
                sold[k] = panel.units[np.uint64(base + k)] * lasted
                key, total = key + marks[k] * np.uint64(lasted), total + sold[k]
            if total == 0:
                continue
            place = np.int64(key >> np.uint64(32)) & (places - 1)
            while keys[place] != key and keys[place] != 0:
                place = (place + 1) & (places - 1)
            if keys[place] == 0:
                keys[place], found[place], names[patterns], patterns = key, patterns, key, patterns + 1
                for k in range(n):
                    units[found[place], k], present[found[place], k] = 0, False
                for k in range(width):
                    present[found[place], places_on_scale[k]] = (
                        marks[k] != 0 and panel.units[base + k] < panel.supply[base + k]
                    )
            period, pattern = panel.period[panel.row_start[one] + index], np.uint64(found[place])
            weight = panel.weights[period] if period >= 0 else 1.0
            for k in range(width):
                units[pattern, np.uint64(places_on_scale[k])] += weight * sold[k]
    return patterns


@kernel
def _maximise(
    patterns: int,
    units: Floats,
    present: Flags,
    fallback: Floats,
    share: Floats,
    variance: Floats,
    exposed: Floats,
    apart: Floats,
) -> None:
    """The maximum exists if each size leads to each other one, where a size leads to those it sold beside."""
    n = len(share)
    sold, leads = np.zeros(n), np.zeros((n, n), np.bool_)
    for pattern in range(patterns):
        for i in range(n):
            sold[i] += units[pattern, i]
            for j in range(n):
                exposed[i] += present[pattern, i] * units[pattern, j]
                leads[i, j] |= units[pattern, i] > 0 and present[pattern, j]
    linked(leads)
    for i in range(n):
        share[i] = fallback[i] if sold[i] > 0 or exposed[i] == 0 else 0  # on offer and never sold: exactly 0
    prior = 0.0
    for i in range(n):
        for j in range(n):
            if share[i] > 0 and share[j] > 0 and i != j and not leads[i, j]:
                # Unless the likelihood runs off to infinity, a tiny prior settles just what it leaves open.
                prior = max(prior, _PRIOR_UNITS if leads[j, i] else 1e-7)
                apart[i] = max(apart[i], 1.0 * (sold[i] > 0 and sold[j] > 0 and not leads[j, i]))

    system = np.empty((n, 2 * n + 1))
    for _ in range(200):
        _newton_system(patterns, units, present, fallback, prior, share, system)
        solve_in_place(system, n, n + 1)
        longest = total = 0.0
        for i in range(n):
            longest = max(longest, abs(system[i, n]))
        for i in range(n):
            share[i] *= np.exp(system[i, n] / max(longest, 1))  # a short step cannot overshoot
            total += share[i]
        for i in range(n):
            share[i] /= total
        if longest < 1e-6:  # and the next step would be about its square
            break
    _newton_system(patterns, units, present, fallback, _PRIOR_UNITS * (prior > 0), share, system)
    solve_in_place(system, n, 2 * n + 1)
    logit_variances(system[:, n + 1 :], share, variance)


@kernel
def _newton_system(
    patterns: int, units: Floats, present: Flags, fallback: Floats, prior: float, share: Floats, system: Floats
) -> None:
    """[information | score | identity] of the log shares. The prior is one more pattern, with every size."""
    n = len(share)
    for i in range(n):
        units[patterns, i], present[patterns, i] = prior * fallback[i] * (share[i] > 0), True
        for j in range(2 * n + 1):
            system[i, j] = j == n + 1 + i
        for j in range(n):  # the sum of the log shares is free, and a share of 0 stays so
            system[i, j] = 1.0 if share[i] > 0 and share[j] > 0 else i == j
    for pattern in range(patterns + (prior > 0)):
        total = mass = 0.0
        for i in range(n):
            total, mass = total + units[pattern, i], mass + share[i] * present[pattern, i]
        for i in range(n):
            if present[pattern, i]:
                expected = total * share[i] / mass
                system[i, n] += units[pattern, i] - expected
                system[i, i] += expected
                for j in range(n):
                    system[i, j] -= expected / mass * share[j] * present[pattern, j]
