"""From an estimate to tables."""

import numpy as np
import polars as pl

from sizerun.curves.estimators.estimate import SIZE_NOTES, Estimate
from sizerun.curves.estimators.plain import sales_shares
from sizerun.curves.panel.study import Study
from sizerun.curves.panel.tree import sums
from sizerun.curves.table import COLUMNS
from sizerun.curves.trading import Trading, weekly_units
from sizerun.data.labels import codes_of
from sizerun.runtime.arrays import Floats, owners

_RESTS_ON = ("parent curve", "mostly parent curve", "own sales and parent curve", "own sales")
_ALL_COUNTED = 0.99  # of the units, beyond which every store has its lost sales


def curve_table(study: Study, estimate: Estimate, depth: int, trading: Trading | None) -> pl.DataFrame:
    """The curves of a `study`'s `estimate` at a `depth` of its tree. Those of stores also say how each is `trading`."""
    tree, scales, shares = study.tree, study.scales, estimate.shares(depth)
    nodes = scales.keys[tree.nodes(depth)["scale"]].hstack(tree.nodes(depth).get_columns())
    by = {name: column for name, column in study.levels.items() if column in nodes}
    node, slots = owners(tree.levels[depth].start), tree.scale_slots(depth)
    plain, total = sales_shares(study, depth)
    units = tree.add_up(study.totals.sold, depth)
    lost = tree.add_up(estimate.lost.leaves, depth) if estimate.lost else None
    table = nodes.select(*(pl.col(column).alias(name) for name, column in by.items()), "system")[node].with_columns(
        size=study.history.labels("size").gather(scales.size[slots]),
        share=shares.share,
        low=shares.low,
        high=shares.high,
        sales_share=pl.Series(np.where(total > 0, plain, np.nan), nan_to_null=True),
        units=units,
        lost_units=pl.lit(None, pl.Float64) if lost is None else pl.Series(lost),
        rests_on=pl.Series(_RESTS_ON).gather(np.searchsorted([0, 0.25, 0.75], shares.own)),
        note=pl.Series([None, *SIZE_NOTES[1:]]).gather(shares.note),
        step=scales.steps[slots, 0].round(3),
        offered=_offered(study)[slots],
        kept=pl.lit(1.0) if shares.kept is None else pl.Series(shares.kept),
        weekly_units=pl.lit(None, pl.Float64),
        trading=pl.lit(None, pl.String),
    )
    if trading and "store" in nodes:
        # Records and inference do not find alike, so lost sales count only where all stores have the same.
        counted = lost if lost is not None and not 0 < study.coverage < _ALL_COUNTED else 0 * units
        kept, start = 1.0 if shares.kept is None else shares.kept, tree.levels[depth].start[:-1]
        figures = (np.add.reduceat(one * kept, start) for one in (units, counted))
        rates = weekly_units(study, trading, nodes["scale"].to_numpy(), codes_of(nodes["store"]), *figures)
        status = pl.Series(trading.status).gather(codes_of(nodes["store"])[node])
        table = table.with_columns(weekly_units=rates[node] * shares.share, trading=status)
    table = table.sort(list(by), maintain_order=True) if by else table
    return table.select(*by, *COLUMNS).cast(dict.fromkeys(by, pl.String))


def _offered(study: Study) -> Floats:
    """For each slot of the scales, the part of its group's demand that was for styles which come in the size.

    A style's demand is what it would have sold in every size: units = demand of the style x share of the size.
    """
    runs, start = study.runs, study.scales.start
    run, units = owners(runs.start), np.add.reduceat(runs.units, runs.start[:-1]) + 1e-6
    share = study.scales.units + 1e-6
    for _ in range(10):
        demand = units / np.bincount(run, share[runs.slot] * runs.offered)
        exposure = np.bincount(runs.slot, demand[run] * runs.offered, len(share))
        share = (study.scales.units + 1e-6) / exposure
        share /= sums(share, start)
    whole = np.bincount(runs.scale, demand)[owners(start)]
    return np.asarray(np.round(exposure / whole, 4))
