"""What rows say about each leaf's curve, once it is known how long each size was in stock.

In a row, demand for size k is Poisson with mean  level * u * rate_k.  u ~ Gamma(shape, shape) is the row's
own luck, and rate_k is the size's share plus the substitution from its neighbours that are out of stock. With
used_k the demand that is expected to have arrived while k was in stock, the score of k's log share is

    (units_k - used_k) - aim_k * sum over j of (units_j - used_j),

where the aims add up to 1 and are fixed before the period starts. Each term has mean zero. The second takes
out any error in the row's level, so a row without a sell-out scores as a plain multinomial, and the pooled
level is relied on only to say how long a size was in stock.
"""

from typing import NamedTuple

import numpy as np

from sizerun.curves.estimators.censored.demand import DemandLevels, RowSales
from sizerun.curves.panel.layout import Series
from sizerun.curves.panel.tree import Level, widest
from sizerun.runtime.arrays import Floats, Records
from sizerun.runtime.kernels import inlined, kernel

SLOT = np.dtype(
    [(name, "f4") for name in ("score", "variance", "unmet", "lost", "inferred", "beyond", "unsure", "unsure_units")]
)
"""For one size of one series: its `score` and that score's `variance`; the demand that was `unmet`, the part `lost`
and not made up in another size, and the part of that which no record shows (`inferred`); the units sold `beyond` the
recorded supply; and the demand and the units of the cells whose supply is unknown (`unsure`, `unsure_units`)."""

DETAIL = np.dtype([(name, "f4") for name in ("out", "sold_out", "lost", "unsure")])
"""For one cell: the chances that it was `out` throughout and that it `sold_out`; the demand that was `lost`; and all
its demand if its supply is unknown (`unsure`)."""

# One size of the row at hand. It was in stock for the part `lasted` of the period, and out for the part `gone`. As the
# period starts, `missing` is its share times the chance that it is out, and `inverse` is one over its rate.
_FIELDS = (
    "share supply units beyond rate missing inverse aim lasted gone used curvature residual score sold_out lost unsure"
)
_CELL = np.dtype([(name, "f8") for name in _FIELDS.split()])

# Of the shoppers who find the size `source` out, some `part` take its neighbour `target`, in some `direction`.
_LINK = np.dtype([("source", "u8"), ("target", "u8"), ("direction", "u8"), ("part", "f8")])


class Guess(NamedTuple):
    """The current estimates."""

    log_shares: Floats
    shares: Floats
    levels: DemandLevels
    shape: float
    substitution: Floats
    """Of the shoppers whose size is out, the part that goes in each of the `size_runs.DIRECTIONS`."""
    trust: Floats
    """For each series, one over the dispersion of its sales."""


class Evidence(NamedTuple):
    """What the rows say against the current estimates."""

    precision: Floats
    information: Floats
    """The leaves' J and h; see `shrinkage.py`."""
    substitution: Floats
    """(leaves, 2, directions): the score of each direction, and its information."""
    rows: RowSales
    slots: Records
    used: Floats
    details: Records
    """For each cell, or else empty: the demand that it used, and its `DETAIL`."""


class Workspace(NamedTuple):
    """What one thread holds of the series at hand."""

    cells: Records
    links: Records
    matrix: Floats
    """The information of its log shares, below the diagonal."""
    substitution: Floats


@kernel
def make_workspace(leaves: Level, guess: Guess) -> Workspace:
    """Room for the widest of some `leaves`, and for the directions of a `guess`."""
    room, directions = widest(leaves), len(guess.substitution)
    cells, links = np.zeros(room, _CELL), np.zeros(room * directions, _LINK)
    return Workspace(cells, links, np.zeros((room, room)), np.zeros((2, directions)))


@inlined
def open_series(work: Workspace, series: Series, one: int, top: int, guess: Guess) -> int:
    """Set `work` up for `one` of the `series`, whose leaf's slots in the `guess` begin at `top`.

    Returns the number of links between its sizes.
    """
    at, width, count = series.run_start[one], series.start[one + 1] - series.start[one], 0
    for k in range(width):
        share = guess.shares[top + series.place[at + k]]
        work.cells[k].share, work.cells[k].score = share * series.offered[at + k], 0
    for direction in range(len(guess.substitution)):
        for k in range(width):
            target = series.neighbours[at + k, direction]
            if target >= 0:
                link = work.links[count]
                link.source, link.target = k, target
                link.direction, link.part = direction, guess.substitution[direction]
                count += 1
    return count


@inlined
def overlap(gone: float, lasted: float, inferred: bool) -> float:
    """The part of a period in which one size was `gone` while another `lasted`. If `inferred`, those are chances."""
    return gone * lasted if inferred else max(gone + lasted - 1, 0.0)


@inlined
def account(work: Workspace, width: int, links: int, demand: float, inferred: bool, slots: Records, first: int) -> None:
    """Add what a row lost to its series' slots.

    Args:
        work: The row's cells.
        width: Their number.
        links: The number of links between them.
        demand: The row's, over the whole scale.
        inferred: Whether the stock-outs are inferred.
        slots: `SLOT` for each slot of each series.
        first: This series' first one.
    """
    for k in range(width):
        work.cells[k].lost = demand * work.cells[k].share * work.cells[k].gone
        slots[np.uint64(first + k)].unmet += work.cells[k].lost
    for at in range(links):
        link = work.links[at]
        source, target = work.cells[link.source], work.cells[link.target]
        moved = demand * source.share * link.part * overlap(source.gone, target.lasted, inferred)
        source.lost -= moved
        slots[np.uint64(first) + link.target].unmet -= moved
    for k in range(width):
        cell, totals = work.cells[k], slots[np.uint64(first + k)]
        totals.lost += cell.lost
        totals.inferred += cell.lost * (cell.supply == np.inf or (inferred and cell.units < cell.supply))
        unknown = np.isnan(cell.supply)
        cell.unsure = demand * cell.share * unknown
        totals.beyond += cell.beyond * (not unknown)
        totals.unsure += cell.unsure
        totals.unsure_units += cell.beyond * unknown


@inlined
def describe(work: Workspace, width: int, on_sale: float, out: Evidence, first: int) -> None:
    """Fill in what `out` wants of the `width` cells in `work`, from the `first` on. `on_sale` is the row's chance."""
    for k in range(width if len(out.used) else 0):
        out.used[np.uint64(first + k)] = work.cells[k].used
    for k in range(width if len(out.details) else 0):
        cell, detail = work.cells[k], out.details[np.uint64(first + k)]
        detail.out = on_sale * cell.gone * (cell.units == 0)
        detail.sold_out, detail.lost, detail.unsure = cell.sold_out, cell.lost, cell.unsure


@inlined
def score_row(work: Workspace, width: int, links: int, weight: float) -> None:
    """Add the row in `work`, which has `width` cells, some `links` that matter and a `weight`, to its series' sums."""
    cells = work.cells
    surplus = curvature = aims = 0.0
    for k in range(width):
        surplus += cells[k].units - cells[k].used
        curvature += cells[k].curvature
        aims += cells[k].aim
    if curvature <= 0 or aims <= 0:
        return
    surplus, inverse = surplus / aims, weight / curvature
    for k in range(width):
        cell = cells[k]
        cell.residual = weight * (cell.units - cell.used - cell.aim * surplus)
        cell.score += cell.residual
        part = inverse * cell.curvature
        for j in range(k):
            work.matrix[k, j] -= part * cells[j].curvature
    _score_substitution(cells, work.links, links, weight, curvature, work.substitution)


@inlined
def _score_substitution(
    cells: Records, links: Records, count: int, weight: float, curvature: float, sums: Floats
) -> None:
    """Add the row to each direction's score and information. The links of one direction stand together."""
    score = first = second = 0.0
    for at in range(count):
        link = links[at]
        target = cells[link.target]
        pull = cells[link.source].missing * target.inverse  # what a full substitution would add to the log rate
        score += target.residual * pull
        first += target.curvature * pull
        second += target.curvature * pull**2
        if at + 1 == count or links[at + 1].direction != link.direction:
            sums[0, link.direction] += score
            sums[1, link.direction] += weight * (second - first**2 / curvature)
            score = first = second = 0.0


@inlined
def close_series(
    work: Workspace, series: Series, one: int, leaves: Level, leaf: int, guess: Guess, out: Evidence
) -> None:
    """Add a series' sums to its leaf's.

    Args:
        work: Holds the sums, and is cleared.
        series: Those of the partition.
        one: Which it is.
        leaves: Where their slots and matrices start.
        leaf: Its own.
        guess: The current estimates.
        out: Is added to.
    """
    top, n, square = leaves.start[leaf], leaves.start[leaf + 1] - leaves.start[leaf], leaves.square[leaf]
    slot, at, trust = series.start[one], series.run_start[one], guess.trust[one]
    # Each row of an information matrix adds up to zero, which gives its diagonal.
    for k in range(series.start[one + 1] - slot):
        i = series.place[at + k]
        out.slots[slot + k].score = work.cells[k].score
        out.information[top + i] += trust * work.cells[k].score
        for other in range(k):
            j, term = series.place[at + other], work.matrix[k, other]
            work.matrix[k, other] = 0
            for a, b, own_slot in ((i, j, slot + k), (j, i, slot + other)):
                out.slots[own_slot].variance -= term
                out.precision[square + a * n + b] += trust * term
                out.precision[square + a * n + a] -= trust * term
                apart = guess.log_shares[top + b] - guess.log_shares[top + a]
                out.information[top + a] += trust * term * apart
    for direction in range(len(guess.substitution)):
        for kind in range(2):
            out.substitution[leaf, kind, direction] += trust * work.substitution[kind, direction]
            work.substitution[kind, direction] = 0
