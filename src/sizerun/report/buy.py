"""The report's part on a buy."""

from typing import TYPE_CHECKING, Any

import polars as pl

from sizerun.report import charts
from sizerun.report.grids import grids_of, is_wide
from sizerun.report.outlook import (
    gains,
    pack_totals,
    recipes_in_words,
    room_to_improve,
    rounded,
    shortened,
    store_split,
)

if TYPE_CHECKING:
    from sizerun.planning import Buy

MOST_CHARTS, MOST_STYLES, MOST_STORES = 6, 15, 60


def contents(buy: "Buy") -> dict[str, Any]:
    """What the template shows of a `buy`."""
    ours, *rivals = rounded(buy.outlook).to_dicts()
    rivals.sort(key=lambda row: -row["sold"])
    best_rival = rivals[0] if rivals else ours
    styles = _styles(buy, ours, best_rival)
    stores = store_split(buy)
    groups = _largest_groups(buy)
    runs = [tuple(rows["size"].unique(maintain_order=True)) for rows in groups.values()]
    grids = grids_of(runs)
    return {
        "ours": ours,
        "rivals": rivals,
        "gains": gains(buy),
        "room": room_to_improve(buy),
        "store_count": stores.height,
        "stores": shortened(stores, MOST_STORES).to_dicts(),
        "most_stores": MOST_STORES,
        "largest_share": stores["share"].max(),
        "cards": [(name, is_wide(run, grids.get(run))) for name, run in zip(groups, runs, strict=True)],
        "styles": styles.head(MOST_STYLES).to_dicts(),
        **_packs(buy),
        "notes": buy.notes,
        "data": {
            "charts": {"sizes": charts.buy_chart()},
            "rows": {str(at): rows.to_dicts() for at, rows in enumerate(groups.values())},
            "grids": {str(at): grids[run] for at, run in enumerate(runs) if run in grids},
        },
    }


def _styles(buy: "Buy", ours: dict[str, Any], rival: dict[str, Any]) -> pl.DataFrame:
    """The styles from the one that gains most. Their gains are rounded so as to add up to that of the whole buy."""
    styles = buy.styles.filter(buy=ours["buy"])
    gain = styles["sold"] - buy.styles.filter(buy=rival["buy"])["sold"]
    whole = gain.floor()
    spare = ours["sold"] - rival["sold"] - int(whole.sum())
    rounded_up = (gain - whole).rank("ordinal", descending=True) <= spare
    styles = styles.with_columns(gain=whole + rounded_up.cast(pl.Float64))
    return rounded(styles.sort("gain", "units", descending=True, maintain_order=True))


def _largest_groups(buy: "Buy") -> dict[str, pl.DataFrame]:
    """The `units` of each `size` in each `buy`, for the largest groups, or styles if there are no groups."""
    name = pl.col("group" if "group" in buy.changes else "style").fill_null("(blank)").alias("name")
    sizes = buy.changes.group_by(name, "size", "buy", maintain_order=True).agg(pl.sum("units"))
    sizes = sizes.sort(pl.col("size").cast(pl.Enum(buy.sizes)), maintain_order=True)
    largest = sorted(sizes.partition_by("name"), key=lambda rows: (-rows["units"].sum(), rows["name"][0]))
    return {rows["name"][0]: rows.drop("name") for rows in largest[:MOST_CHARTS]}


def _packs(buy: "Buy") -> dict[str, Any]:
    """Each pack's name, recipe, count and units; and the units that are in no pack."""
    recipes = recipes_in_words(buy)
    totals = {pack: (count, units) for pack, count, units in pack_totals(buy).rows()} if recipes else {}
    return {
        "packs": [(name, recipe, *totals.get(name, (0, 0))) for name, recipe in recipes.items()],
        "loose": totals.get(None, (0, 0))[1],
    }
