"""Guests of the generated shop answer the widget's questions, over HTTP, and are scored by the size that they kept.

A guest knows their height and weight, and has three other garments of the category, of any brands, that fit them. They
have no tape measure, and like a regular fit.
"""

import argparse
from collections import Counter
from dataclasses import replace
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from baselines import show
from serving import served

from sizerun.advisor import Advisor
from sizerun.sample import WebshopSettings, simulate_webshop
from sizerun.sample.webshop import fitting_sizes

START = date(2026, 3, 15)


def reply(question, guest, wardrobe):
    if question["topic"] == "build":
        return {"height_cm": guest["height_cm"], "weight_kg": guest["weight_kg"]}
    if question["topic"] == "fit":
        return {"fit_preference": "regular"}
    for any_brand in (False, True):
        for asked in question.get("brands", ()):
            sizes = [
                size for brand, size in wardrobe if size in asked["sizes"] and (any_brand or brand == asked["brand"])
            ]
            if sizes and (asked["brand"] is None or not any_brand):
                return {"wears_brand": asked["brand"], "wears_size": Counter(sizes).most_common(1)[0][0]}
    return {}


def visit(client, guest, wardrobe):
    said = {"style": guest["style"], "market": guest["market"], "asked": []}
    while (advice := client.post("/shopper/advice", json=said).raise_for_status().json())["question"]:
        said |= reply(advice["question"], guest, wardrobe)
        said["asked"].append(advice["question"]["topic"])
    return {
        "decision": advice["decision"],
        "right": guest["size"] in (advice["size"], advice["other_size"]),
        "questions": len(said["asked"]),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--guests", type=int, default=1_000)
    parser.add_argument("--seed", type=int, default=101)
    arguments = parser.parse_args()
    settings = WebshopSettings(customers=6_000, orders=50_000, styles=400, seed=arguments.seed)
    shop, told = simulate_webshop(settings), simulate_webshop(replace(settings, body_data=1))  # the same people
    lines = told.orders.join(told.truth, "id").join(told.catalog, ["style", "size"]).cast({pl.Categorical: pl.String})
    own = lines.filter(~pl.col("gift"), person=0).drop_nulls("customer")
    guests = own.filter(pl.col("date") >= START, outcome="kept").sample(arguments.guests, seed=0)
    styles = shop.catalog.drop("size").unique("style", maintain_order=True).cast(pl.String)
    others = guests.select("id", "customer", "category", own="style").join(
        styles, "category", maintain_order="left_right"
    )
    others = (
        others.filter(pl.col("style") != pl.col("own")).sample(fraction=1, shuffle=True, seed=0).group_by("id").head(3)
    )
    wardrobes = others.select("id", "brand", size=fitting_sizes(settings, others)).rows_by_key("id")
    with TemporaryDirectory() as folder:
        advisor = Advisor.fit(shop.orders.filter(pl.col("date") < START), shop.catalog)
        advisor.save(Path(folder) / "advisor")
        with served(folder) as (client, _):
            visits = pl.DataFrame(visit(client, one, wardrobes[one["id"]]) for one in guests.iter_rows(named=True))
    figures = {
        "share": 100 * pl.len() / visits.height,
        "right": 100 * pl.mean("right"),
        "questions": pl.mean("questions"),
    }
    show("By the last answer", visits.group_by("decision").agg(**figures).sort("decision"), 1)


if __name__ == "__main__":
    main()
