"""Which columns of counts are each a store's, and which only look so."""

import re
from collections.abc import Collection, Mapping
from itertools import pairwise

import numpy as np
import polars as pl

from sizerun.data.text import fold, words_of
from sizerun.errors import AmbiguousInputError
from sizerun.io.cells.numbers import small_counts
from sizerun.io.roles import SALES
from sizerun.io.sheets import Sheet
from sizerun.messages import column, listed
from sizerun.notes import Note

_TOTAL = re.compile(r"\b(?:totals?|sum|all|chain|company|gesamt|summe|totale|totaal)\b")
_NO_PLACE = re.compile(
    r"\b(?:id|no|nr|code|number|price|cost|value|amount|revenue|sales|sold|margin|tax|vat|discount|rrp|rank|year|weight"
    r"|returns?|returned|refunds?|net|gross|units?|pairs?|pieces|qty|quantity|count|min|max|orders?|ordered|days|weeks"
    r"|start|end|opening|closing|open|close|begin|beginning|in|out|available|committed|reserved|incoming|transit|hand"
    r"|level|cover|received|plan|forecast|demand|budget|column|ly|ty|last|this|ytd|size|length|pack|age|season|moq"
    r"|option|scenario|drop|phase|version|views|clicks|visits|carts|l ?\d+ ?[wdm]|^(?:low|base|mid|high|best|worst)$)\b"
)
_CHANNEL = re.compile(r"\b(?:online|web|ecom\w*|warehouse|dc|depot|lager)\b")
_FEWEST_ROWS = 5  # beyond the columns, for their figures to agree by more than chance


def store_columns(
    sheet: Sheet, free: Mapping[str, str], figure: str | None, known: Collection[str], chosen: Collection[str]
) -> tuple[dict[str, str], list[Note]]:
    """The store that each column is for, if more than its holding counts says so; and notes on those passed over.

    Args:
        sheet: The table.
        free: The headers that have no role, each with the name that it would give a store.
        figure: The header of the units or the stock, if it has one.
        known: The stores that other tables name.
        chosen: The headers that the user says are stores.
    """
    candidates = filter(None, [*free, figure]) if len(free) > 1 else ()
    counts = {one: cells.fill_null(0) for one in candidates if (cells := small_counts(sheet.frame[one])) is not None}
    totals = [header for header in counts if header == figure or _TOTAL.search(words_of(header))]
    names = set(map(fold, known))
    sure = {header for header, label in free.items() if header in chosen or fold(label) in names}
    likely = {one for one in counts if one not in totals and (one in sure or not _NO_PLACE.search(words_of(free[one])))}
    places = [header for header in free if header in likely or header in chosen]
    if len(places) < 2:
        return {}, []
    sums = _sums({header: counts[header] for header in places if header in counts}, sure)
    places = [header for header in places if header not in sums]
    notes = [Note(f"{sheet.name}: {listed(sums)} adds up other columns, and was not used.")] if sums else []
    doubtful = [one for one in places if one not in sure and not (free[one] != one or _is_store_word(one))]
    whole = pl.select(pl.sum_horizontal(0, *(counts[one] for one in places if one in counts))).to_series()
    agreeing = whole.sum() and any((counts[total] == whole).sum() >= 0.9 * len(whole) for total in totals)

    if len(chosen) > 1:
        if doubtful:
            notes.append(Note(f"{sheet.name}: {listed(doubtful)} holds counts, and was not used.", warning=True))
        places = [header for header in places if header in sure]
    elif not agreeing:
        named = len(places) - len(doubtful)
        if figure or (named < 2 and not sums and (len(places) < 3 or names or _are_nested(counts, places))):
            return {}, []
        if doubtful and len(sure) > 1:
            problem = f'{sheet.name}: "{doubtful[0]}" is no store that the other tables name. If it is one, say '
            raise AmbiguousInputError(problem, column("store", doubtful[0]), ". If not, take that column out")
        if totals:
            notes.append(Note(f"{sheet.name}: {totals[0]} is not the sum of the stores, which count.", warning=True))
    return {header: free[header] for header in places}, notes


def _sums(counts: dict[str, pl.Series], sure: Collection[str]) -> list[str]:
    """The columns that are the sum of several others, as a region's is."""
    headers = sorted(counts, key=lambda header: counts[header].sum())
    figures = pl.DataFrame({header: counts[header] for header in headers}).to_numpy().astype(float)
    if len(figures) < len(headers) + _FEWEST_ROWS:
        return []
    found = []
    unexplained = np.abs(np.diagonal(np.linalg.qr(figures, "r")))  # of each column, by the smaller ones
    for at in np.flatnonzero(unexplained < 1e-6):
        parts = [own for own in range(at) if headers[own] not in found]
        weights = np.linalg.lstsq(figures[:, parts], figures[:, at])[0].round() == 1
        if weights.sum() > 1 and (figures[:, parts] @ weights == figures[:, at]).all() and headers[at] not in sure:
            found.append(headers[at])
    return found


def _are_nested(counts: Mapping[str, pl.Series], headers: list[str]) -> bool:
    """Whether each is at least twice the one before it on every row, as are the steps of a funnel."""
    columns = sorted((counts[header] for header in headers), key=pl.Series.sum)
    return all((larger >= 2 * smaller).all() for smaller, larger in pairwise(columns))


def _is_store_word(label: str) -> bool:
    words = words_of(label)
    return bool(_CHANNEL.search(words)) or any(not tier.isdisjoint(words.split()) for tier in SALES["store"])
