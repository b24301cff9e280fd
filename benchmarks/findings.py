"""The advisor's flags and audit, against the truth of generated shops."""

import polars as pl
from baselines import show
from shops import summarise

from sizerun.advisor import audit, find_flags
from sizerun.sample import WebshopSettings, simulate_webshop


def flagged(shop):
    flags, offsets = find_flags(shop.orders, shop.catalog).all, shop.offsets.cast({pl.Categorical: pl.String})
    offsets = offsets.with_columns(true=pl.col("shift") - pl.mean("shift").over("category"))
    true, said = pl.col("true"), pl.col("verdict").str.starts_with("runs")
    for level in ("style", "brand"):
        both = flags.filter(level=level).join(offsets.group_by(level).agg(true.mean()), level)
        figures = both.select(
            right=((true > 0) == (pl.col("verdict") == "runs small")).filter(said).mean(),
            found=said.filter(true.abs() > 0.5).mean(),
            misflagged=said.filter(true.abs() < 0.1).mean(),
            covered=true.is_between("low", "high").mean(),
        )
        yield {"list": f"{level}s", **(100 * figures).row(0, named=True)}


def audited(shop):
    found, orders = audit(shop.orders, shop.catalog), shop.orders.cast({pl.Categorical: pl.String})
    lines = orders.join(shop.truth, "id").cast({"id": pl.String})
    odd, listed = pl.col("gift") | pl.col("shared"), pl.col("id").is_in(found.purchases["id"].implode())
    figures = lines.filter(outcome="kept").select(right=odd.filter(listed).mean(), found=listed.filter("gift").mean())
    yield {"list": "doubtful purchases", **(100 * figures).row(0, named=True)}
    accounts = lines.group_by("customer").agg(pl.first("shared"), kept=(pl.col("outcome") == "kept").sum())
    shared, listed = pl.col("shared"), pl.col("customer").is_in(found.accounts["customer"].implode())
    figures = accounts.select(
        right=shared.filter(listed).mean(), found=listed.filter(shared, pl.col("kept") >= 10).mean()
    )
    yield {"list": "shared accounts", **(100 * figures).row(0, named=True)}


if __name__ == "__main__":
    shops = [simulate_webshop(WebshopSettings(6_000, 50_000, brands=30, styles=400, seed=s)) for s in range(201, 204)]
    show(__doc__, summarise([row for shop in shops for row in (*flagged(shop), *audited(shop))], "list"))
