"""Whether the promise holds for each kind of shopper, and how first-time customers fare beside LightGBM."""

import argparse
from pathlib import Path

import boosted
import numpy as np
import polars as pl
from baselines import show
from shops import accuracies, load

from sizerun.advisor import Advisor

BODY = ("height_in", "weight_lbs", "bust_band", "bust_cup", "age", "height_cm", "weight_kg")


def later_purchases(shop):
    """Each with the days since the customer's last order, and the size that they had kept most in the category."""
    orders = shop.orders.drop_nulls("customer").filter(
        pl.col("size") != "UNSIZED", pl.col("outcome").ne_missing("cancelled")
    )
    facts = [name for name in ("brand", "category") if name not in orders.columns and name in shop.catalog.columns]
    orders = orders.join(shop.catalog.select("article", *facts).unique("article"), "article", maintain_order="left")
    visits = orders.select("customer", "date").unique().sort("date")
    visits = visits.with_columns(absent=pl.col("date").diff().over("customer").dt.total_days())
    kept = orders.filter(outcome="kept").with_columns(
        brand=pl.col("brand").cast(pl.String) if "brand" in orders.columns else None
    )
    later = kept.filter(pl.col("date") >= shop.start).join(
        shop.catalog.filter(pl.len().over("article") > 1), "article", "semi"
    )
    later = later.join(visits, ["customer", "date"]).with_row_index("at")
    earlier = kept.select("customer", "category", then="date", wears_brand="brand", wears_size="size")
    pairs = later.join(earlier, ["customer", "category"]).filter(pl.col("then") < pl.col("date"))
    often = pl.len().over("at", "wears_size"), pl.len().over("at", "wears_size", "wears_brand")
    usual = pairs.sort(*often, "then", "wears_size").unique("at", keep="last")
    return later.join(usual.select("at", "wears_brand", "wears_size"), "at", "left", maintain_order="left")


def groups(later):
    """Each kind of shopper's purchases, and what the advisor is told of them."""
    body = [name for name in BODY if name in later.columns]
    market = ["market"] * ("market" in later.columns)
    known, absent = ["customer", *body, *market], pl.col("absent")
    yield "known", later.filter(absent <= 365), known
    yield "absent for over a year", later.filter(absent > 365), known
    yield "absent for over half a year", later.filter(absent > 182), known
    yield "guest, a size in a brand", later.drop_nulls("wears_brand"), ["wears_brand", "wears_size", *market]
    yield "guest, a usual size", later.drop_nulls("wears_size"), ["wears_size", *market]
    if body:
        yield (
            "guest, a usual size and body data",
            later.drop_nulls(["wears_size", *body[:2]]),
            ["wears_size", *body, *market],
        )
        yield "guest, body data", later.filter(absent.is_null()).drop_nulls(body[:2]), [*body, *market]
    yield "guest, nothing", later.filter(absent.is_null()), market
    for name in later["market"].unique().sort() if market else ():
        yield f"market {name}", later.filter(market=name), known


def promised(advisor, later):
    for name, rows, columns in groups(later):
        if rows.is_empty():
            continue
        advice = advisor.predict(rows.select("article", "date", *columns)).with_columns(kept=rows["size"])
        row = {"shoppers": name, "purchases": rows.height}
        for decision in ("recommend", "between"):
            own = advice.filter(decision=decision)
            right = (own["size"] == own["kept"]) | own["other_size"].eq_missing(own["kept"])
            error = 100 * np.sqrt(0.8 * 0.2 / max(own.height, 1))
            row |= {
                decision: 100 * own.height / rows.height,
                f"{decision}: right": f"{100 * right.mean():.1f} ± {error:.1f}" if own.height else "",
            }
        in_set = advice.select(pl.col("size_set").str.split("; ").list.contains(pl.col("kept")))
        yield row | {"in the set": 100 * in_set.mean().item()}


def first_visits(advisor, shop):
    """LightGBM is given its best shot: trained on first visits alone, or on all purchases."""
    candidates = boosted.candidates(shop.orders, shop.catalog)
    firsts = shop.orders.group_by("customer").agg(first=pl.min("date"))
    purchases = candidates.purchases.join(firsts, "customer", maintain_order="left")
    new, later = ((purchases["date"] == purchases["first"]).to_numpy(), (purchases["date"] >= shop.start).to_numpy())
    test = candidates.subset(later & new)
    advice = advisor.predict(test.purchases.drop("size", "outcome", "returning"))
    yield {"method": "advisor", **accuracies(advice["probability"], advice["size"] == test.purchases["size"])}
    for name, rows in (("first visits", ~later & new), ("all purchases", ~later)):
        yield {
            "method": f"LightGBM on {name}",
            **accuracies(*boosted.predict(boosted.fit(candidates.subset(rows)), test)[:2]),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shops", nargs="+", default=["webshop", "rental", "generated"])
    parser.add_argument("--no-rival", action="store_true")
    arguments = parser.parse_args()
    for name in arguments.shops:
        shop = load(name, arguments.folder)
        advisor = Advisor.fit(shop.earlier, shop.catalog).using(shop.orders)
        show(f"{name}: a promise of 80%", pl.DataFrame(promised(advisor, later_purchases(shop))), 1)
        if name == "rental" and not arguments.no_rival:
            show(f"{name}: first visits, by coverage", pl.DataFrame(first_visits(advisor, shop)), 1)


if __name__ == "__main__":
    main()
