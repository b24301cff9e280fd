"""The report's part on styles and brands that run small or large."""

from typing import TYPE_CHECKING, Any

import polars as pl

from sizerun.report import charts

if TYPE_CHECKING:
    from sizerun.advisor import FitFlags

MOST_SHOWN, MOST_LISTED = 24, 5_000


def contents(flags: "FitFlags") -> dict[str, Any]:
    """What the template shows of some `flags`."""
    levels = flags.all["level"].unique(maintain_order=True)
    flagged = {level: flags.table.filter(level=level) for level in levels}
    rows = {
        level: table.sort(-pl.col("shift").abs())
        .head(MOST_SHOWN)
        .sort("shift")
        .select("shift", "low", "high", "lines", name=level)
        .to_dicts()
        for level, table in flagged.items()
    }
    chart = charts.interval_chart("name", "shift", "lines", "← runs large  ·  sizes  ·  runs small →")
    return {
        "counts": {level: (table.height, flags.all.filter(level=level).height) for level, table in flagged.items()},
        "most": MOST_SHOWN,
        "styles": flags.all.filter(level="style").head(MOST_LISTED).to_dicts(),
        "notes": flags.notes,
        "data": {"charts": {"shift": chart}, "rows": rows},
    }
