"""The demo's shop, as the files that a planner would have."""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl

from sizerun.io.writing import write_table
from sizerun.runtime.storage import replacing
from sizerun.sample.chain import Chain, simulate_chain
from sizerun.sample.demo_folder import check_replaceable, writing
from sizerun.sample.groups import KIDS
from sizerun.sample.pictures import draw, dress_up
from sizerun.sample.settings import REAL_CHAIN
from sizerun.sample.webshop import Webshop, WebshopSettings, simulate_webshop

RESULTS = ("curves.csv", "order.xlsx", "report.html", "advisor", "advice.csv", "flags.csv", "assistant")
"""What the demo's commands go on to write in the shop's folder."""

_PRICES = {"T-shirts": 20, "Dresses": 80, "Jeans": 60, "Trainers": 100, "Knitwear": 60, "Jackets": 120}
_PRICES |= {"Bras": 40, "Boots": 90}
_SETTINGS = replace(REAL_CHAIN, styles=10, stores=24, rate=4, cover=1.2, seed=1)
_PLAN_MULTIPLE = 120


def write_shop(folder: Path) -> Chain:
    """Write the sales, stock, stores, catalog, plan, web orders, queries and the truth, and return the chain.

    Args:
        folder: A new or empty one, or an earlier demo's. Nothing is written if any of these files, or of the
            `RESULTS`, is there and is not as the demo left it.
    """
    chain = simulate_chain(_SETTINGS)
    webshop = simulate_webshop(
        WebshopSettings(seed=_SETTINGS.seed), chain.catalog.join(chain.kinds, ["style", "group"], maintain_order="left")
    )
    looks = dress_up(chain.kinds.select("style", "group"), np.random.default_rng(_SETTINGS.seed))
    pictures = []
    if find_spec("PIL"):
        looks = looks.with_columns(image=pl.format("pictures/{}.png", pl.col("style").str.replace_all(" ", "-")))
        pictures = looks.select("image", "group", "colour", "pattern").rows()
    # Kids' styles sell only in stores. Online, nothing would tell a child's size from that of the account's owner.
    online = pl.col("style").cast(pl.String).is_in(chain.kinds.filter(pl.col("kind") != KIDS)["style"].to_list())
    queries = webshop.queries.filter(online)
    tables = _exports(chain) | {
        "catalog.csv": _catalog(chain, webshop, looks),
        "orders.csv": webshop.orders.filter(online),
        "queries.csv": queries.drop("true_size"),
        "true_sizes.csv": queries,
        "true_curves.csv": chain.kind_curves.drop("season_demand"),
    }
    names = [*tables, *(path for path, *_ in pictures)]
    check_replaceable(folder, [*names, *RESULTS])
    with writing(folder, names):
        for name, table in tables.items():
            write_table(table, folder / name)
        for path, *look in pictures:
            with replacing(folder / path) as scratch:
                scratch.write_bytes(draw(*look))
    return chain


def _exports(chain: Chain) -> dict[str, pl.DataFrame]:
    """As in real exports, rows of zero are left out."""
    cells = chain.cells.cast({pl.Categorical: pl.String})
    in_stores = cells.select("week", "store", "style", "size", closing_stock=pl.col("stock") - pl.col("units"))
    multiples = (pl.sum("demand") / _PLAN_MULTIPLE).round().cast(int) + 1
    return {
        "sales.csv": cells.filter(pl.col("units") > 0).select("week", "store", "group", "style", "size", "units"),
        "stock.csv": pl.concat([in_stores, chain.warehouse_stock]).filter(pl.col("closing_stock") > 0),
        "stores.csv": chain.stores,
        "plan.csv": cells.group_by("style", maintain_order=True).agg(units=multiples * _PLAN_MULTIPLE),
    }


def _catalog(chain: Chain, webshop: Webshop, looks: pl.DataFrame) -> pl.DataFrame:
    price = pl.col("group").replace_strict(_PRICES)
    brands = webshop.catalog.select("style", "brand", "fit").unique().cast(pl.String)
    styles = brands.join(looks.with_columns(price=price, cost=0.35 * price).drop("group"), "style")
    sku = pl.format("{}-{}", pl.col("style").str.to_uppercase(), "size").str.replace_all(" ", "-")
    return chain.catalog.join(styles, "style", maintain_order="left").with_columns(sku=sku)
