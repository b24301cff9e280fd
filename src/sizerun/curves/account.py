"""What was made of the data, in words for the planner."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from sizerun.curves.panel.study import Study
from sizerun.data.calendar import day_name
from sizerun.data.levels import ANY
from sizerun.messages import Setting, counted, listed
from sizerun.notes import Note
from sizerun.runtime.arrays import Flags

_STOCK = {
    "stock": "all that was there to sell in each period",
    "opening_stock": "opening figures, plus any receipts",
    "closing_stock": "closing figures",
}


def account_for(study: Study, method: str) -> list[Note]:
    """Notes on a `study`'s sales, gaps, stock and groups, as a `method` treats them."""
    return [*_sales(study, method), *_gaps(study), *_stock(study, method), *_splits(study), *_systems(study)]


def _span(study: Study, first: int, last: int) -> str:
    edges, calendar = study.facts.periods.edges, study.history.calendar
    start, end = day_name(edges[first], calendar), day_name(edges[last + 1] - 1, calendar)
    return start if start == end else f"{start} to {end}"


def _sales(study: Study, method: str) -> Iterator[Note]:
    census, seen = study.facts.census, np.flatnonzero(study.facts.census.observed.any(axis=0))
    when = f" in the periods from {_span(study, seen[0], seen[-1])}" if study.history.calendar else ""
    yield Note(f"{counted(study.totals.sold.sum(), 'unit')} sold{when}.")
    if not study.facts.returned:
        yield Note("Curves are gross: no returns were taken off, beyond any that the file has netted itself.")
    elif method != "censored":
        yield Note(f"Curves are gross: returns ({counted(study.facts.returned, 'unit')}) were not taken off.")
    lines, units = study.facts.bulk_lines, study.facts.bulk_units
    if lines:
        bulk = f"{counted(lines, 'bulk line')} ({counted(units, 'unit')}, ten times what the style usually sells)"
        yield Note(f"{bulk} left out.") if method == "censored" else Note(f"{bulk} counted in full.", warning=True)
    if flagged := census.flagged:
        yield Note(f"{counted(flagged, 'censored row')} {'counted as sold' if method == 'sales' else 'left out'}.")
    if not study.has_styles:
        yield Note(
            "The sales have no styles: no two sizes share one, as when each SKU has its own code. So these are "
            "plain sales shares. A ",
            Setting("catalog"),
            " that gives each SKU's style allows more.",
            warning=True,
        )


def _runs(study: Study, missing: Flags) -> list[str]:
    changes = np.flatnonzero(np.diff(missing, prepend=False, append=False))
    return [_span(study, first, stop - 1) for first, stop in changes.reshape(-1, 2)]


def _gaps_in(observed: Flags) -> Flags:
    """The unobserved periods between the first and the last observed one."""
    started = observed.cumsum(axis=-1) > 0
    unfinished = observed[..., ::-1].cumsum(axis=-1)[..., ::-1] > 0
    return started & unfinished & ~observed


def _gaps(study: Study) -> Iterator[Note]:
    anywhere = np.asarray(study.facts.census.observed.any(axis=0))
    if runs := _runs(study, _gaps_in(anywhere)):
        yield Note(f"Gaps with no rows at all, taken as unobserved and not as no sales: {listed(runs, 8)}.")
    missing = _gaps_in(study.facts.census.observed) & anywhere
    if len(stores := np.flatnonzero(missing.any(axis=1))):
        names, where = study.history.labels("store").to_list(), counted(len(stores), "store")
        examples = "; ".join(f"{names[store]} ({listed(_runs(study, missing[store]), 2)})" for store in stores[:3])
        yield Note(f"Gaps with no rows for a store, taken as unobserved, in {where}: {examples}.")


def _stock(study: Study, method: str) -> Iterator[Note]:
    history, census, inferring = study.history, study.facts.census, method == "censored" and study.timed
    otherwise = "stock-outs were inferred from the gaps in the sales" if inferring else "stock-outs were not corrected"
    if method == "sales":
        yield Note("Plain sales shares: stock-outs were not corrected.")
    elif inferring and study.totals.counted_last:
        yield Note("Stock-outs were inferred from the gaps in the sales, and from the count at their end.")
    elif not study.coverage or not history.stock_role:
        why = (
            "No stock figure matches the styles, stores and weeks of the sales"
            if history.stock_role
            else "No stock data"
        )
        but = ", except in censored rows" if census.flagged and not inferring else ""
        cure = (
            " Four weeks or more of sales, by day or week, would show them."
            if method == "censored" and not inferring
            else ""
        )
        yield Note(f"{why}, so {otherwise}{but}.{cure}", warning=bool(history.stock_role) or not (but or inferring))
        source = "inferred from its sales" if history.size_runs is None else "taken from the catalog, or else inferred"
        yield Note(f"The sizes that each style was offered in were {source}.")
    else:
        yield Note(f"Stock was read as {_STOCK[history.stock_role]}.")
        if study.coverage < 0.995:
            covered = f", in {census.counted.any(axis=1).sum():,} of {counted(len(census.counted), 'store')}"
            said = f"Stock covers {study.coverage:.1%} of the units{covered if 'store' in history.sales else ''}."
            yield Note(f"{said} Elsewhere, {otherwise}.", warning=study.coverage < 0.8 and not inferring)
        if (excess := study.totals.excess) >= 1 and not inferring:
            yield Note(f"{counted(excess, 'unit')} sold above the recorded stock, and count only up to that stock.")


def _systems(study: Study) -> Iterator[Note]:
    keys = study.scales.keys
    mixed = keys.filter(pl.len().over([name for name in keys.columns if name != "system"] or pl.lit(0)) > 1)
    if mixed.height:
        systems = listed(mixed["system"].unique(maintain_order=True))
        yield Note(f"Where a group mixes size systems or size runs, each has its own curve: {systems}.")


def _splits(study: Study) -> Iterator[Note]:
    keys = study.scales.keys
    given = [column for column in study.history.levels.values() if column in keys]
    for name, column in study.levels.items():
        if name not in study.history.levels:
            split = keys.filter(pl.col(column) != ANY)
            groups = (
                [" ".join(row) for row in split.select(given).unique(maintain_order=True).iter_rows()] if given else []
            )
            where = f"In {listed(groups)}, styles" if groups else "Styles"
            values = listed(split[column].unique(maintain_order=True))
            yield Note(f"{where} clearly differ by {name}, so each has its own curve: {values}.")
