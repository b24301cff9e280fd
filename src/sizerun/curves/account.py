"""What was made of the data, in words for the planner."""

import numpy as np

from sizerun.curves.study import Study
from sizerun.parallel import Flags
from sizerun.tables import Note
from sizerun.tables.dates import day_name
from sizerun.tables.keys import labels_of
from sizerun.tables.notes import counted, listed

_STOCK = {
    "stock": "all that was there to sell in each period",
    "opening_stock": "opening figures, plus any receipts",
    "closing_stock": "closing figures",
}


def account_for(study: Study, method: str) -> list[Note]:
    return [*_sales(study, method), *_gaps(study), *_stock(study, method), *_systems(study)]


def _span(study: Study, first: int, last: int) -> str:
    edges, calendar = study.periods.edges, study.history.calendar
    start, end = day_name(edges[first], calendar), day_name(edges[last + 1] - 1, calendar)
    return start if start == end else f"{start} to {end}"


def _sales(study: Study, method: str) -> list[Note]:
    facts, seen = study.survey.shelves, np.flatnonzero(study.survey.observed.any(axis=0))
    when = f" in the periods from {_span(study, seen[0], seen[-1])}" if study.history.calendar else ""
    notes = [Note(f"{counted(study.panel.sold.sum(), 'unit')} sold{when}.")]
    if returned := facts["returned"].sum():
        notes.append(
            Note(
                f"Curves are gross: {counted(returned, 'unit')} in negative rows were read as returns, and not taken off."
            )
        )
    else:
        notes.append(
            Note(
                "Curves are gross: nothing was taken off for returns, beyond what the file has netted itself."
            )
        )
    lines, units = study.bulk
    if lines:
        bulk = f"{counted(lines, 'bulk line')} ({counted(units, 'unit')}), ten times the usual for the style and store,"
        left_out = method == "censored"
        notes.append(
            Note(
                f"{bulk} left out." if left_out else f"{bulk} counted in full; --where can leave out.",
                not left_out,
            )
        )
    if flagged := facts["flagged"].sum():
        notes.append(
            Note(
                f"{counted(flagged, 'row')} marked as censored {'counted as sold' if method == 'sales' else 'left out'}."
            )
        )
    if not study.has_styles:
        notes.append(
            Note(
                "The sales have no styles: no two sizes share one, as when each SKU has its own code. So these are "
                "plain sales shares. A --catalog that gives each SKU's style allows more.",
                warning=True,
            )
        )
    return notes


def _runs(study: Study, missing: Flags) -> list[str]:
    changes = np.flatnonzero(np.diff(missing, prepend=False, append=False))
    return [_span(study, first, stop - 1) for first, stop in changes.reshape(-1, 2)]


def _gaps(study: Study) -> list[Note]:
    observed = study.survey.observed
    between = (np.cumsum(observed, axis=1) > 0) & (np.cumsum(observed[:, ::-1], axis=1)[:, ::-1] > 0)
    anywhere = observed.any(axis=0)
    notes = []
    if runs := _runs(study, (np.cumsum(anywhere) > 0) & (np.cumsum(anywhere[::-1])[::-1] > 0) & ~anywhere):
        notes.append(
            Note(f"Gaps with no rows at all, taken as unobserved and not as no sales: {listed(runs, 8)}.")
        )
    missing = between & ~observed & anywhere
    if len(stores := np.flatnonzero(missing.any(axis=1))):
        names = labels_of(study.shelves["store"])
        examples = "; ".join(
            f"{names[store]} ({listed(_runs(study, missing[store]), 2)})" for store in stores[:3]
        )
        notes.append(
            Note(
                f"Gaps with no rows for one store, taken as unobserved, in {counted(len(stores), 'store')}: {examples}."
            )
        )
    return notes


def _stock(study: Study, method: str) -> list[Note]:
    history, notes = study.history, []
    if study.snapshot:
        notes.append(
            Note(
                f'"{history.stock_header}" never changes, so it is a snapshot of one day. It was not used.',
                True,
            )
        )
    if method == "sales":
        return [*notes, Note("Plain sales shares: stock-outs were not corrected.", not study.has_styles)]
    if not study.coverage or not history.stock_role:
        unmatched = history.stock_role and not study.snapshot
        why = (
            "No stock figure matches the styles, stores and weeks of the sales"
            if unmatched
            else "There is no stock data"
        )
        but = ", except where marked as censored" if study.survey.shelves["flagged"].any() else ""
        offered = (
            "come from the catalog or are inferred from sales"
            if history.offered is not None
            else "were inferred from its sales"
        )
        return [
            *notes,
            Note(
                f"{why}, so stock-outs were not corrected{but}. The sizes that each style was offered in {offered}.",
                not but,
            ),
        ]
    notes.append(Note(f"Stock was read as {_STOCK[history.stock_role]}."))
    if (covered := study.coverage) < 0.995:
        survey = study.survey
        stores = (
            f", in {survey.counted.any(axis=1).sum():,} of {counted(len(survey.counted), 'store')}"
            if "store" in study.shelves
            else ""
        )
        rest = (
            "Elsewhere, sizes are taken to run out as often, as far as the sales bear that out"
            if method == "censored"
            else "Elsewhere, stock-outs were not corrected"
        )
        notes.append(Note(f"Stock covers {covered:.1%} of the units{stores}. {rest}.", covered < 0.8))
    if excess := study.panel.excess.sum():
        notes.append(
            Note(
                f"{counted(excess, 'unit')} sold beyond the recorded stock. Sales count as evidence only up to that stock."
            )
        )
    return notes


def _systems(study: Study) -> list[Note]:
    keys = study.ladders.keys
    groups = keys.drop("system")
    mixed = (
        keys.filter(groups.is_duplicated()) if groups.width else keys.head(keys.height * (keys.height > 1))
    )
    if mixed.is_empty():
        return []
    return [
        Note(
            f"Where a group mixes size systems, each has its own curve: {listed(mixed['system'].unique(maintain_order=True))}."
        )
    ]
