"""The demo's shop, as the files that a planner would have."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl

from sizerun.errors import OutputError
from sizerun.io.writing import write_table
from sizerun.runtime.storage import replacing
from sizerun.sample.chain import Chain, ChainSettings, simulate_chain
from sizerun.sample.pictures import draw, dress_up
from sizerun.sample.webshop import WebshopSettings, simulate_webshop

TRUTH = "true_curves.csv"
_PRICES = {"T-shirts": 20, "Dresses": 80, "Jeans": 60, "Trainers": 100, "Knitwear": 60, "Jackets": 120}
_SETTINGS = ChainSettings(groups=6, styles=12, stores=24, rate=3, cover=1.1, seed=1)


def write_shop(folder: Path) -> Chain:
    """Write sales, stock, catalog, plan, web orders, queries and the truth into an empty folder, or a demo's."""
    if folder.is_dir() and any(folder.iterdir()) and not (folder / TRUTH).exists():
        raise OutputError(f"{folder}: holds other files, which the demo might replace. Name a new or empty folder")
    chain = simulate_chain(_SETTINGS)
    write_table(chain.store_curves, folder / TRUTH)
    cells = chain.cells.cast({pl.Categorical: pl.String}).with_columns(closing_stock=pl.col("stock") - pl.col("units"))
    keys = ["week", "store", "group", "style", "size"]
    styles = cells.select("style", "group", "size").unique(maintain_order=True)
    webshop = simulate_webshop(WebshopSettings(seed=_SETTINGS.seed), styles)
    attributes = webshop.catalog.select("style", "brand", "fit").unique().cast(pl.String)
    looks = dress_up(styles.select("style", "group").unique(maintain_order=True), np.random.default_rng(_SETTINGS.seed))
    if find_spec("PIL"):
        looks = looks.with_columns(image=pl.format("pictures/{}.png", pl.col("style").str.replace_all(" ", "-")))
        for path, *look in looks.select("image", "group", "colour", "pattern").iter_rows():
            with replacing(folder / path) as scratch:
                scratch.write_bytes(draw(*look))
    attributes = attributes.join(looks.drop("group"), "style")
    price = pl.col("group").replace_strict(_PRICES)
    attributes = attributes.join(looks.select("style", price=price, cost=0.35 * price), "style")
    plan = cells.group_by("style", maintain_order=True).agg(
        units=(pl.sum("demand") / 120).round().cast(int) * 120 + 120
    )
    catalog = styles.join(attributes, "style", maintain_order="left")
    tables = {
        "sales.csv": cells.filter(pl.col("units") > 0).select(*keys, "units"),
        "stock.csv": cells.filter(pl.col("closing_stock") > 0).select(*keys, "closing_stock").drop("group"),
        "catalog.csv": catalog.with_columns(
            sku=pl.format("{}-{}", pl.col("style").str.to_uppercase().str.replace(" ", "-"), "size")
        ),
        "plan.csv": plan,
        "orders.csv": webshop.orders,
        "queries.csv": webshop.queries.drop("true_size"),
        "true_sizes.csv": webshop.queries,
    }
    for name, table in tables.items():
        write_table(table, folder / name)
    return chain
