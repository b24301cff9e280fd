"""What can be ordered. A size is in stock until the shop says that it is not."""

import polars as pl
import sqlalchemy as sa

from sizerun.advisor import Advisor
from sizerun.advisor.history.keys import key
from sizerun.errors import InputError
from sizerun.io.products.naming import identify
from sizerun.server.db.engine import replace_rows
from sizerun.server.db.tables import STOCK
from sizerun.server.records import StockLevel
from sizerun.server.shop import Shop
from sizerun.sizes import Size, parse_size


def set_stock(shop: Shop, levels: list[StockLevel], advisor: Advisor | None) -> int:
    """Store all of some stock `levels` in a `shop`, or none. Returns the number of sizes.

    The catalog of the `advisor` finds the style and the size of a SKU.
    """
    names = [(one.style, one.size, one.sku) for one in levels]
    named = pl.DataFrame(names, dict.fromkeys(["style", "size", "sku"], pl.String), orient="row")
    products, _ = identify(named, advisor.catalog.finder if advisor and advisor.catalog else None, None, guess=False)
    rows = {}
    for at, (level, style, size) in enumerate(zip(levels, products["style"], products["size"], strict=True), 1):
        if not (style and size):
            raise InputError(f"Row {at} needs a style and a size, or a SKU that is in the advisor's catalog")
        rows[key(style), parse_size(size)] = {"style": style, "size": size, "units": level.units}
    with shop.changing() as change:
        replace_rows(change.connection, STOCK, [row | {"revision": change.revision} for row in rows.values()])
    return len(rows)


class Availability:
    """One server's copy of which sizes the shop has said to be in stock or sold out, by the key of their style."""

    def __init__(self) -> None:
        """It knows of no size until it has caught up."""
        self._sold_out: dict[int, dict[Size, str]] = {}
        """Each size with its label."""
        self._in_stock: dict[int, set[Size]] = {}

    def catch_up(self, connection: sa.Connection, since: int) -> bool:
        """Read over a `connection` what has changed `since` a revision. Returns whether anything had."""
        rows = connection.execute(STOCK.select().where(STOCK.c.revision > since).order_by(STOCK.c.revision)).all()
        for row in rows:
            style, size = key(row.style), parse_size(row.size)
            sold_out = dict(self._sold_out.get(style, {}))  # a copy, as another thread may be reading it
            in_stock = self._in_stock.setdefault(style, set())
            if row.units > 0:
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
