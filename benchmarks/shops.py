"""The shops that the advisor is measured on, and its test.

The real ones are `NAME_orders.parquet` and `NAME_catalog.parquet` in a folder. `webshop` is from Humboldt University's
BADS course, and `rental` is the RentTheRunway set of Misra, Wan and McAuley (RecSys 2018).
"""

from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from sizerun.sample import WebshopSettings, simulate_webshop

STARTS = {"webshop": date(2013, 2, 21), "rental": date(2017, 8, 23), "generated": date(2026, 3, 15)}
COVERAGES = (100, 80, 60)


@dataclass(frozen=True)
class Shop:
    orders: pl.DataFrame
    catalog: pl.DataFrame
    start: date

    @property
    def earlier(self):
        return self.orders.filter(pl.col("date") < self.start)

    @property
    def tested(self):
        """The later kept purchases of styles with two sizes or more, by customers who had kept a size before."""
        sized = pl.col("size") != "UNSIZED"
        styles = self.catalog.filter(sized).filter(pl.len().over("article") > 1)
        kept = self.orders.filter(sized, outcome="kept").drop_nulls("customer")
        returning = kept.filter(pl.col("date") >= self.start, pl.col("date") > pl.min("date").over("customer"))
        return returning.join(styles, "article", "semi", maintain_order="left")


def load(name, folder):
    if name == "generated":
        shop = simulate_webshop(WebshopSettings(customers=6_000, orders=50_000, styles=400, seed=101))
        tables = (table.cast({pl.Categorical: pl.String}) for table in (shop.orders, shop.catalog))
        return Shop(*(table.rename({"style": "article"}) for table in tables), STARTS[name])
    return Shop(*(pl.read_parquet(folder / f"{name}_{part}.parquet") for part in ("orders", "catalog")), STARTS[name])


def accuracies(confidence, right, coverages=COVERAGES):
    """Top-1 accuracy in percent, on the most confident purchases."""
    hits = np.asarray(right)[np.argsort(-np.asarray(confidence), kind="stable")]
    return {str(share): 100 * hits[: int(np.ceil(share * len(hits) / 100))].mean() for share in coverages}


def summarise(rows, *keys, decimals=1):
    """Each figure as its mean over the seeds, with its standard error."""
    table = pl.DataFrame(rows, infer_schema_length=None)

    def written(name):
        column, places = pl.col(name), 3 if "loss" in name else decimals
        error = pl.format(" ± {}", (column.std() / column.count().sqrt()).round(places))
        return pl.concat_str(column.mean().round(places), error, ignore_nulls=True).alias(name)

    return table.group_by(*keys, maintain_order=True).agg(written(n) for n in table.columns if n not in keys)
