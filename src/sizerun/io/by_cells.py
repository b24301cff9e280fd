"""Columns whose headers are not known, but whose cells show what they are."""

import re
from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from sizerun.data.text import words_of
from sizerun.errors import AmbiguousInputError, InputError
from sizerun.io.cells.dates import holds_dates
from sizerun.io.cells.numbers import small_counts
from sizerun.io.headers import chosen_headers
from sizerun.io.roles import TIME_ROLES
from sizerun.io.schema import Schema
from sizerun.io.sheets import Sheet
from sizerun.messages import column, listed
from sizerun.notes import Note
from sizerun.settings.reading import ReadOptions
from sizerun.sizes import parse_size

_LEVELS = ("closing_stock", "opening_stock", "stock")
_OF_ANOTHER_EVENT = re.compile(
    r"launch|release|intro|birth|\bdob\b|expir|valid|first|last|updated|modified|\bdue\b|\beta\b|opened|closed|return"
    r"|refund|cancel|export|report|print|since|until|expect|added|publish|season|markdown|exit|\blive|\bdrop"
    r"|letzte|erste|einführung|dernier|premier|lancement|[uú]ltim|primer|\balta\b|lanzamiento|lancio|laatste|eerste"
)
_OF_THE_SALE = re.compile(r"order|sale|sold|purchase|transaction|invoice|receipt|created|placed")
_STOCK = re.compile(r"stock|inventory|\binv\b|on ?hand|\bsoh\b|bestand|voorraad|giacenz|existenc|estoque|\bbalance")
_NO_LEVEL = re.compile(
    r"\b(?:id|no|nr|code|number|min|max|days|weeks|rate|ratio|pct|avg|out|low|ly)\b|value|cost|price|amount|cover|turn"
    r"|safety|reorder|target|ideal|minimum|maximum|average|location|store|point|status|flag|sold|change|adjust|order"
    r"|transit|incoming|committed|reserved|damaged|receiv|keeping|stockout|restock|outstanding|due|account"
    r"|\bage\b|mini|maxi|mindest|melde|soll|wert|platz|waarde|valeur|valor|seguridad|sécurité"
)
_OPENING = re.compile(r"start|begin|open|initial|inicial|anfang|\bbo[pwm]\b")
_CLOSING = re.compile(r"\bend|ending|clos|final|ende\b|\beo[pwm]\b|remain|after")
_NO_QUANTITY = re.compile(
    r"\b(?:id|no|nr|number|receipt|order|invoice|ticket|year|age|zip|till|line)\b|price|cost|customer"
)
_QUANTITY = re.compile(r"\b(?:qty|quantity|units|pcs|pieces|pairs|items|item count|sold|menge|stück|stk)\b")
_OF_OTHER_UNITS = re.compile(
    r"\b(?:ly|last|per|id|min|max|pack|case|carton|free|open|on order|in|out)\b|price|cost|value|return|refund|cancel"
    r"|stock|hand|avail|receiv|transit|plan|budget|forecast|reorder|back|remain|damaged|lost|prev|prior|ytd|total order"
)
_MONEY = re.compile(r"amount|total|revenue|price|sales|betrag|umsatz|montant|importe|importo|bedrag")
_NEGATIVE = r"^\D{0,4}[-(]\D{0,4}[0-9]*[1-9]"
_GLANCE, _FEWEST_FALLS = 5_000, 10  # rows


def roles_by_cells(
    sheet: Sheet, found: dict[str, str], schema: Schema, options: ReadOptions
) -> tuple[dict[str, str], list[Note]]:
    """The headers for the date, units, stock and size, where a table has none; and notes on those passed over.

    Args:
        sheet: The table.
        found: The header of each role so far.
        schema: What kind of table it is.
        options: Those for this table. What they settle is left alone.
    """
    if sheet.format or sheet.witnesses is not None or schema.name not in ("sales", "stock", "orders"):
        return {}, []
    settled = {*found, *chosen_headers(options)}
    free = sheet.frame.head(_GLANCE).drop(found.values())
    roles, notes = dict[str, str](), list[Note]()
    if settled.isdisjoint(TIME_ROLES) and (dates := [one.name for one in free if holds_dates(one)]):
        possible = [header for header in dates if not _OF_ANOTHER_EVENT.search(words_of(header))]
        possible = [header for header in possible if not _is_the_products(sheet.frame, header, found)]
        likely = [header for header in possible if _OF_THE_SALE.search(words_of(header))]
        roles |= _only(likely or possible, "date", sheet)
        notes += _passed_over(dates * (not roles), "dates", "date", sheet)
    if settled.isdisjoint(("size", "variant")) and "size" in schema.roles:
        roles |= _only([one.name for one in free if _holds_sizes(one)], "size", sheet)
    if "units" not in settled and "units" in schema.roles:
        roles |= _only([one.name for one in free if _holds_units(one)], "units", sheet)
    if "stock" in schema.roles and settled.isdisjoint((*_LEVELS, "movement")):
        counts = pl.DataFrame([one.alias(own.name) for own in free if (one := small_counts(own)) is not None])
        named = [header for header in counts.columns if _STOCK.search(words_of(header))]
        levels = _levels_by_header(named, sheet) or _levels_by_falls(counts, sheet, found | roles)
        roles |= {role if role in schema.roles else "stock": header for role, header in levels.items()}
        notes += _passed_over(named * (not levels), "stock", "closing_stock", sheet)
    return roles, notes


def _only(headers: list[str], role: str, sheet: Sheet) -> dict[str, str]:
    if any(not sheet.frame[header].equals(sheet.frame[headers[0]]) for header in headers[1:]):
        problem = f"{sheet.name}: by their cells, more than one column could be the {role}: {listed(headers)}. "
        raise AmbiguousInputError(
            problem, "Choose one with ", column(role, headers[0]), ", or none with ", column(role, "")
        )
    return {role: headers[0]} if headers else {}


def _is_the_products(frame: pl.DataFrame, header: str, found: dict[str, str]) -> bool:
    """Whether each of several styles has one date of its own in its many rows, as that of a launch."""
    if not (style := found.get("style")):
        return False
    styles, dates = (frame[one].n_unique() for one in (style, header))
    return dates > 1 and frame.height > 3 * styles and frame.select(style, header).n_unique() == styles


def _holds_units(cells: pl.Series) -> bool:
    words = words_of(cells.name)
    return bool(_QUANTITY.search(words)) and not _OF_OTHER_UNITS.search(words) and small_counts(cells) is not None


def _passed_over(headers: list[str], what: str, role: str, sheet: Sheet) -> Iterable[Note]:
    if headers:
        said = f"{sheet.name}: {listed(headers)} may hold {what}, and was not used. To use it, say "
        yield Note(said, column(role, headers[0]), ".")


def _levels_by_header(headers: list[str], sheet: Sheet) -> dict[str, str]:
    kinds: dict[str, list[str]] = {}
    for header, words in ((header, words_of(header)) for header in headers):
        if not _NO_LEVEL.search(words) and not _is_flag(sheet.frame[header], words):
            role = "opening_stock" if _OPENING.search(words) else "closing_stock" if _CLOSING.search(words) else "stock"
            kinds.setdefault(role, []).append(header)
    best = next((role for role in _LEVELS if role in kinds), None)
    return _only(kinds[best], best, sheet) if best else {}


def _is_flag(cells: pl.Series, words: str) -> bool:
    return bool(re.search(r"\b(?:in|is|has)\b", words)) and cells.drop_nulls().n_unique() <= 2


def _levels_by_falls(counts: pl.DataFrame, sheet: Sheet, found: dict[str, str]) -> dict[str, str]:
    """A column that mostly falls by what each row of a size sold."""
    keys = [found[role] for role in ("store", "style", "sku", "title", "variant", "colour", "size") if role in found]
    if (
        counts.is_empty()
        or not keys
        or "units" not in found
        or (units := small_counts(sheet.frame[found["units"]])) is None
    ):
        return {}
    rows = sheet.frame.head(_GLANCE).select(shelf=pl.struct(keys).hash()).with_columns(units=units)
    sold = pl.col("units") > 0
    for level in counts:
        before, after = (pl.col("level").shift(step).over("shelf") for step in (1, -1))
        for role, fall in (("closing_stock", before - pl.col("level")), ("opening_stock", pl.col("level") - after)):
            matches = rows.with_columns(level=level).select((fall == pl.col("units")).filter(sold)).to_series()
            if matches.sum() >= max(_FEWEST_FALLS, 0.6 * matches.count()):
                return {role: level.name}
    return {}


def _holds_sizes(cells: pl.Series) -> bool:
    """Numbers could be anything, and M alone may be a gender."""
    if cells.dtype != pl.String:
        return False
    labels = cells.drop_nulls().unique().head(60)
    worded = [size for size in map(parse_size, labels) if size.known and size.system not in ("number", "range")]
    return len(set(worded)) > 2 and len(worded) >= 0.7 * len(labels)


def with_a_unit_in_each_row(sheet: Sheet, found: dict[str, str], options: ReadOptions) -> Sheet | None:
    """A `sheet` of sales in which no units were `found`, with one in each row; or None if its rows are no sales.

    It is refused if some column could be the units, unless the `options` say that none is.
    """
    if chosen_headers(options).get("units") != [""]:
        free = sheet.frame.drop(found.values())
        has_receipts = any(_OF_THE_SALE.search(words_of(header)) for header in free.columns)
        if not found.keys().isdisjoint(_LEVELS) or not (has_receipts or "date" in found):
            return None
        possible = (one for one in free if not _NO_QUANTITY.search(words_of(one.name)))
        if counts := [one.name for one in possible if small_counts(one) is not None]:
            problem = f"{sheet.name}: no column is the units, though {listed(counts)} may be. Name it with "
            raise InputError(
                problem, column("units", counts[0]), ". If each row is one unit, say ", column("units", "")
            )
    names = ((header, words_of(header)) for header in sheet.frame.columns)
    amounts = [header for header, words in names if _MONEY.search(words) and "discount" not in words]
    paid_back = pl.any_horizontal(False, pl.col(amounts).cast(pl.String).str.contains(_NEGATIVE))
    frame = sheet.frame.with_columns(units=pl.when(paid_back).then(-1).otherwise(1).cast(pl.Int8))
    returns = ", and a negative amount is a return" if (frame["units"] < 0).any() else ""
    note = Note(f"{sheet.name}: no column is the units, so each row is one unit{returns}.")
    return replace(sheet, frame=frame, notes=[*sheet.notes, note])
