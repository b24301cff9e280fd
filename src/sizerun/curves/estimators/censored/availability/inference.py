"""The evidence of rows whose stock-outs must be inferred."""

import math

import numpy as np

from sizerun.curves.estimators.censored.availability.backward import add_scores, smooth_backward
from sizerun.curves.estimators.censored.availability.chain import Chain, make_chain
from sizerun.curves.estimators.censored.availability.ending import find_end
from sizerun.curves.estimators.censored.availability.forward import filter_forward
from sizerun.curves.estimators.censored.availability.hazards import HazardEvidence, no_evidence
from sizerun.curves.estimators.censored.availability.seasons import Inference, Inferred, open_season, season_from
from sizerun.curves.estimators.censored.availability.shifts import add_cell
from sizerun.curves.estimators.censored.evidence import (
    Evidence,
    Guess,
    Workspace,
    account,
    close_series,
    describe,
    make_workspace,
    open_series,
    score_row,
)
from sizerun.curves.estimators.censored.sellouts import read_row
from sizerun.curves.panel.study import LaidOut
from sizerun.curves.panel.tree import Level, widest
from sizerun.runtime.arrays import Flags, Floats, Ints
from sizerun.runtime.kernels import inlined, kernel


@kernel
def weigh_inferred(
    first: int,
    stop: int,
    leaves: Level,
    members: Ints,
    part: LaidOut,
    chosen: Flags,
    guess: Guess,
    out: Evidence,
    accounting: bool,
    given: Inference,
    found: Inferred,
    scores: Floats,
) -> HazardEvidence:
    """Weigh the rows of some leaves against the current estimates, and infer when each size was in stock.

    Args:
        first: The first leaf.
        stop: The leaf after the last.
        leaves: Where their slots and matrices start.
        members: Leaf n has the series from `members[n]` up to `members[n + 1]`.
        part: The partition.
        chosen: Whether to weigh each series.
        guess: The current estimates.
        out: Is filled in.
        accounting: Whether to fill in the slots' lost sales as well.
        given: The current estimates of the hazards.
        found: Gets what is inferred of the cells and the rows.
        scores: Gets the score of each slot's own tightness.
    """
    work, series, panel = make_workspace(leaves, guess), part.series, part.panel
    chain, sums = make_chain(panel.rows.max(), widest(leaves)), no_evidence(given.hazards)
    scale_slot, chances = chain.scale_slot, given.chances
    for leaf in range(first, stop):
        for one in range(members[leaf], members[leaf + 1]):
            slot, top, at = series.start[one], leaves.start[leaf], series.run_start[one]
            if not chosen[one]:
                continue
            links, width = open_series(work, series, one, top, guess), series.start[one + 1] - slot
            for k in range(width):
                scale_slot[k] = given.scale_slot[top + series.place[at + k]]
            season = season_from(panel.row_start[one], one, width, panel, given.breaks.resumes)
            while season.rows:
                to_the_end = open_season(chain, work, links, part, season, guess, given)
                filter_forward(chain, chances, season.rows, width)
                find_end(chain, chances, season.rows, width, to_the_end)
                for k in range(width):
                    smooth_backward(chain, chances, season.rows, k, to_the_end)
                    scores[slot + k] += add_scores(chain, k, chances, sums)
                for index in range(season.rows):
                    row, first_cell = season.first_row + index, season.first_cell + index * width
                    read_row(work.cells, width, panel, first_cell)
                    demand = _settle_row(chain, index, work, width, out, row)
                    sums.periods[0, panel.period[row]] += chain.rows[index].stock_outs
                    sums.periods[1, panel.period[row]] += chain.rows[index].due_outs
                    on_sale = found.on_sale[row] = chain.rows[index].on_sale
                    for k in range(width):
                        cell = work.cells[k]
                        found.lasted[first_cell + k] = cell.lasted
                        sums.sizes[scale_slot[k], 2] += cell.curvature
                        sums.sizes[scale_slot[k], 4] += demand * cell.share * cell.gone
                        cell.curvature *= given.hazards.known[scale_slot[k]]
                    if accounting:
                        account(work, width, links, demand, True, out.slots, slot)
                        describe(work, width, on_sale, out, first_cell)
                    score_row(work, width, links, panel.weights[panel.period[row]])
                    for k in range(width):
                        cell, shifts = work.cells[k], sums.shifts[panel.period[row], series.size[at + k]]
                        add_cell(shifts, cell.residual, cell.curvature / given.hazards.known[scale_slot[k]])
                season = season_from(season.first_row + season.rows, one, width, panel, given.breaks.resumes)
            close_series(work, series, one, leaves, leaf, guess, out)
    return sums


@inlined
def _settle_row(chain: Chain, index: int, work: Workspace, width: int, out: Evidence, at: int) -> float:
    """Give the cells what the chain has found of a row. Returns the row's demand."""
    row, exposure, unsure = chain.rows[index], 0.0, 0.0
    for k in range(width):
        cell, step = work.cells[k], chain.steps[index, k]
        known = not np.isnan(step.supply)
        cell.rate, cell.sold_out, cell.residual = step.rate, step.sold_out, 0
        cell.lasted = known * (step.stocked - step.sold_out * (1 - step.lasted))
        cell.gone = known - cell.lasted
        cell.missing, cell.inverse = cell.share * known * (1 - step.open_in), 1 / step.rate
        cell.aim = step.rate * known * step.open_in
        exposure += cell.rate * cell.lasted
        if step.units > 0:
            cell.used = step.used + (1 - step.sold_out) * step.weight
            cell.curvature = cell.used - step.sold_out * (step.used - step.curvature)
            unsure += cell.used - cell.curvature + step.sold_out * (1 - step.sold_out) * step.weight**2
        else:
            cell.used = cell.curvature = row.on_sale * step.stocked * step.weight
            unsure += cell.used * (1 - step.stocked) * step.weight
    used = 1e-300
    for k in range(width):
        used += work.cells[k].used
    for k in range(width):  # what a row says of the curve goes by the units that it sold, not by those expected
        work.cells[k].curvature *= row.units / used
    demand = row.level * row.on_sale * (row.shape + row.units) / (row.shape + row.level * exposure)
    units, exposure = row.units, exposure * row.on_sale
    if index == 0 and work.cells[0].supply == np.inf and units > 0:
        # The row is there because it sold. What follows its first sale is a fair sample.
        due = max(row.level * exposure, 1e-3)
        units, exposure = max(units - 1, 0), exposure * (1 / -math.expm1(-due) - 1 / due)
    out.rows.units[at], out.rows.exposure[at], out.rows.unsure[at] = units, exposure, unsure
    return float(demand)
