"""An advisor learns from what was kept and returned, promises an accuracy, and keeps quiet where it is unsure."""

import polars as pl

from sizerun.advisor import Advisor
from sizerun.sample import WebshopSettings, simulate_webshop


def main():
    shop = simulate_webshop(WebshopSettings(customers=800, orders=8_000))
    start = shop.orders["date"].sort()[len(shop.orders) * 4 // 5]
    advisor = Advisor.fit(shop.orders.filter(pl.col("date") < start), shop.catalog, accuracy=0.8)

    later = shop.orders.filter(pl.col("date") >= start, outcome="kept")
    advice = advisor.using(shop.orders).predict(later.select("customer", "style", "date"))
    for decision, reason in advice.unique("decision", maintain_order=True).select("decision", "reason").rows():
        print(f"{decision}: {reason}")

    kept = later["size"].cast(pl.String)
    right = (pl.col("size") == kept) | (pl.col("other_size").eq_missing(kept) & (pl.col("decision") == "between"))
    scores = advice.with_columns(right=right).group_by("decision").agg(pl.len(), pl.mean("right")).sort("decision")
    print("On later purchases, how often the size or sizes that it named were kept:")
    print(scores)
    return scores


if __name__ == "__main__":
    main()
