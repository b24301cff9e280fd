"""The report's part on a buy."""

from typing import TYPE_CHECKING, Any

import polars as pl
import polars.selectors as cs

from sizerun.report import charts

if TYPE_CHECKING:
    from sizerun.planning import Buy

MOST_CHARTS, MOST_STYLES = 6, 15


def contents(buy: "Buy") -> dict[str, Any]:
    """What the template shows of a `buy`."""
    ours, *rivals = buy.outlook.to_dicts()
    level = "group" if "group" in buy.changes else "style"
    sizes = buy.changes.group_by(pl.col(level).fill_null("(blank)"), "size", "buy", maintain_order=True).agg(
        pl.sum("units")
    )
    sizes = sizes.sort(pl.col("size").cast(pl.Enum(buy.sizes)), maintain_order=True)
    largest = sorted(sizes.partition_by(level), key=lambda rows: (-rows["units"].sum(), rows[level][0]))[:MOST_CHARTS]
    styles = buy.styles.filter(buy=ours["buy"])
    rivals.sort(key=lambda row: -row["sold"])
    rival = buy.styles.filter(buy=rivals[0]["buy"]) if rivals else styles
    styles = styles.with_columns(gain=styles["sold"] - rival["sold"]).sort("gain", "units", descending=True)
    packs = buy.recipes.group_by("pack", maintain_order=True).agg("size", "units").rows() if buy.recipes.height else []
    counts = _pack_counts(buy) if packs else {}
    return {
        "ours": ours,
        "rivals": rivals,
        "gap": buy.gap,
        "names": [rows[level][0] for rows in largest],
        "styles": styles.head(MOST_STYLES).to_dicts(),
        "packs": [(name, list(zip(*recipe, strict=True)), counts.get(name, 0)) for name, *recipe in packs],
        "notes": buy.notes,
        "data": {
            "charts": {"sizes": charts.buy_chart()},
            "rows": {str(at): rows.to_dicts() for at, rows in enumerate(largest)},
        },
    }


def _pack_counts(buy: "Buy") -> dict[str, int]:
    """The rows of one pack for one line stand together."""
    keys = pl.struct(cs.by_name("style", "colour", "store", "pack", require_all=False))
    firsts = buy.lazy_table.filter(keys.ne_missing(keys.shift()))
    return dict(firsts.group_by("pack").agg(pl.sum("packs")).collect(engine="streaming").rows())
