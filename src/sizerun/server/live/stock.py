"""What can be ordered. A size is in stock until the shop says that no colour of it is left in any store."""

from collections.abc import Sequence

import polars as pl
import sqlalchemy as sa

from sizerun.advisor import Advisor
from sizerun.advisor.history.keys import key
from sizerun.data.text import fold, slug
from sizerun.errors import InputError
from sizerun.server.db.engine import replace_rows
from sizerun.server.db.tables import EVENTS, STOCK, Row
from sizerun.server.ledger.events import Level, Variant, events_with, store_events
from sizerun.server.ledger.products import identified
from sizerun.server.ledger.reading import Ledger
from sizerun.server.records import StockLevel
from sizerun.server.shop import Transaction
from sizerun.sizes import Size, parse_size

_OF_UNKNOWN_COLOUR = "*"
"""The variant of a level from a database of version 2."""


def set_stock(ledger: Ledger, levels: list[StockLevel]) -> int:
    """Store all of some stock `levels`, or none. Returns the number of sizes.

    The catalog of the `ledger` finds the style, the size and the colour of a SKU.
    """
    names = [(one.style, one.size, one.sku, one.colour or None) for one in levels]
    named = pl.DataFrame(names, dict.fromkeys(["style", "size", "sku", "colour"], pl.String), orient="row")
    products = identified(named, ledger.catalog).select("style", "size", "colour")
    rows = []
    for at, (level, (style, size, colour)) in enumerate(zip(levels, products.iter_rows(), strict=True), 1):
        if not (style and size):
            raise InputError(f"Row {at} needs a style and a size, or a SKU that is in the advisor's catalog")
        place = {"variant": fold(colour or level.sku or ""), "store": fold(level.store or "")}
        rows.append({"style": style, "size": size, **place, "units": level.units})
    with ledger.shop.changing() as change:
        return _store(change, rows)


def record_stock(ledger: Ledger, events: Sequence[Variant | Level]) -> int:
    """Take in a platform's `events` on its products and their stock. Returns the number of sizes that they bear on.

    The catalog of the `ledger` finds the style and the size of a variant. One that it lacks goes by its handle.
    """
    with ledger.shop.changing() as change:
        store_events(change.connection, events)
        known = events_with(change.connection, EVENTS.c.subject, {one.subject for one in events})
        variants = [one for one in known if isinstance(one, Variant)]
        if any(one.handle != slug(one.item.title or "") for one in events if isinstance(one, Variant)):
            change.settings.regrouped = change.revision
        names = [(one.handle, one.item.title, one.item.variant, one.item.sku or None) for one in variants]
        named = pl.DataFrame(names, dict.fromkeys(["style", "title", "variant", "sku"], pl.String), orient="row")
        rows = []
        for variant, (style, size) in zip(
            variants, identified(named, ledger.catalog)["style", "size"].rows(), strict=True
        ):
            levels = [one for one in known if isinstance(one, Level) and one.subject == variant.subject]
            if size := size or variant.item.size:
                rows.append(
                    {"style": style, "size": size, "variant": variant.id, "store": "", "units": _left(variant, levels)}
                )
        return _store(change, rows)


def _left(variant: Variant, levels: list[Level]) -> int:
    """A variant's units, or 1 if they do not limit its sales. Its own total counts until a store's level is newer."""
    counts = [one.units for one in levels if one.units is not None]
    if variant.sells_on or len(counts) < len(levels) or not (counts or variant.tracked):
        return 1
    if variant.total is None or any(one.rank >= variant.rank for one in levels):
        return min(sum(max(count, 0) for count in counts), 10**9) if counts else 1
    return variant.total


def _store(change: Transaction, rows: list[Row]) -> int:
    latest = {(key(row["style"]), parse_size(row["size"]), row["variant"], row["store"]): row for row in rows}
    replace_rows(change.connection, STOCK, [row | {"revision": change.revision} for row in latest.values()])
    return len({(style, size) for style, size, *_ in latest})


class Availability:
    """One server's copy of which sizes the shop has said to be in stock or sold out, by the key of their style."""

    def __init__(self) -> None:
        """It knows of no size until it has caught up."""
        self._sold_out: dict[int, dict[Size, str]] = {}
        """Each size with its label."""
        self._in_stock: dict[int, set[Size]] = {}
        self._places: dict[tuple[int, Size], set[tuple[str, str]]] = {}
        """Each variant and store that has some of a style's size."""

    def catch_up(self, connection: sa.Connection, since: int) -> bool:
        """Read over a `connection` what has changed `since` a revision. Returns whether anything had.

        A level without a colour or a store is that of them all, and so replaces any earlier one that has either.
        """
        totals_first = (STOCK.c.revision, STOCK.c.variant != "", STOCK.c.store != "")
        rows = connection.execute(STOCK.select().where(STOCK.c.revision > since).order_by(*totals_first)).all()
        for row in rows:
            style, size = key(row.style), parse_size(row.size)
            places = self._places[style, size] = {
                (variant, store)
                for variant, store in self._places.get((style, size), ())
                if variant != _OF_UNKNOWN_COLOUR and not (row.variant in ("", variant) and row.store in ("", store))
            }
            if row.units > 0:
                places.add((row.variant, row.store))
            sold_out = dict(self._sold_out.get(style, {}))  # a copy, as another thread may be reading it
            in_stock = self._in_stock.setdefault(style, set())
            if places:
                sold_out.pop(size, None)
                in_stock.add(size)
            else:
                sold_out[size] = row.size
                in_stock.discard(size)
            self._sold_out[style] = sold_out
        return bool(rows)

    def sold_out_sizes(self, style: int) -> list[str]:
        """The sizes that are sold out of the `style` with a key."""
        return list(self._sold_out.get(style, {}).values())

    def sold_out_styles(self, advisor: Advisor | None) -> set[int]:
        """The keys of the styles that are sold out in every size that the shop or the `advisor` knows of."""
        suspects = {style: sizes for style, sizes in list(self._sold_out.items()) if not self._in_stock[style]}
        if not (advisor and suspects):
            return set(suspects)
        offers = advisor.offers.select(pl.Series(advisor.offered_styles).alias("key"), "size", "listed")
        counts = pl.col("listed") | ~pl.col("listed").any().over("key")  # a catalog's list of sizes is complete
        offers = offers.filter(pl.col("key").is_in(list(suspects)), counts).drop_nulls().select("key", "size")
        return set(suspects) - {style for style, size in offers.iter_rows() if parse_size(size) not in suspects[style]}
