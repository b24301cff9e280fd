"""What can be ordered. A size is in stock until the shop says that it is not."""

import polars as pl
import sqlalchemy as sa

from sizerun.advisor import Advisor
from sizerun.advisor.history.keys import key
from sizerun.errors import InputError
from sizerun.io.products.naming import identify
from sizerun.shop.database import STOCK, replace_rows
from sizerun.shop.records import StockLevel
from sizerun.shop.state import Shop
from sizerun.sizes import Size, parse_size


def set_stock(shop: Shop, levels: list[StockLevel], advisor: Advisor | None) -> int:
    """All or none. Returns the number of sizes."""
    named = pl.DataFrame(
        [(one.style, one.size, one.sku) for one in levels],
        dict.fromkeys(["style", "size", "sku"], pl.String),
        orient="row",
    )
    products, _ = identify(named, advisor.catalog.finder if advisor and advisor.catalog else None, None, guess=False)
    rows = {}
    for at, (level, style, size) in enumerate(zip(levels, products["style"], products["size"], strict=True), 1):
        if not (style and size):
            raise InputError(f"Row {at} needs a style and a size, or a SKU that is in the advisor's catalog")
        rows[key(style), parse_size(size)] = {"style": style, "size": size, "units": level.units}
    with shop.changing() as change:
        replace_rows(change.connection, STOCK, [row | {"revision": change.revision} for row in rows.values()])
    return len(rows)


class Stock:
    """One server's copy."""

    def __init__(self) -> None:
        self._out: dict[int, dict[Size, str]] = {}
        self._in: dict[int, set[Size]] = {}

    def catch_up(self, connection: sa.Connection, since: int) -> bool:
        """Whether anything had changed."""
        rows = connection.execute(STOCK.select().where(STOCK.c.revision > since).order_by(STOCK.c.revision)).all()
        for row in rows:
            style, size = key(row.style), parse_size(row.size)
            out, there = dict(self._out.get(style, {})), self._in.setdefault(style, set())
            if row.units > 0:
                out.pop(size, None)
                there.add(size)
            else:
                out[size] = row.size
                there.discard(size)
            self._out[style] = out
        return bool(rows)

    def sold_out(self, style: int) -> list[str]:
        """The sizes of the style with a key."""
        return list(self._out.get(style, {}).values())

    def gone(self, advisor: Advisor | None) -> set[int]:
        """The keys of the styles that are sold out in every size that the shop or the advisor knows of."""
        empty = {style: out for style, out in list(self._out.items()) if not self._in[style]}
        if advisor and empty:
            known = advisor.offers.select(pl.Series(advisor.offered_styles).alias("key"), "size", "listed")
            known = known.filter(
                pl.col("key").is_in(list(empty)), pl.col("listed") == pl.col("listed").any().over("key")
            )
            for style, size in known.drop_nulls().select("key", "size").iter_rows():
                if parse_size(size) not in empty.get(style, ()):
                    empty.pop(style, None)
        return set(empty)
