"""Each result's main chart, for a notebook. They are the report's own where it has one."""

from collections.abc import Mapping
from typing import Any

import altair as alt
import polars as pl

from sizerun.errors import InputError
from sizerun.messages import listed
from sizerun.report import charts, flags, weights

_WIDTH = 560

Drawing = tuple[str, dict[str, Any], pl.DataFrame]
"""A title, a specification and its rows."""


def chart(result: Any, levels: Mapping[str, str]) -> alt.TopLevelMixin:
    """The main chart of a `result`, for the values of some `levels` if it has those."""
    kind = type(result).__name__
    if kind in _BY_LEVEL:
        title, specification, rows = _BY_LEVEL[kind](result, levels)
    elif levels:
        raise InputError(f"{kind} has one chart, and takes no {listed(levels)}")
    else:
        title, specification, rows = _WHOLE[kind](result)
    whole = specification | {"title": title, "width": _WIDTH, "background": "white"}
    whole["datasets"] = specification.get("datasets", {}) | {"rows": rows.to_dicts()}
    return (alt.LayerChart if "layer" in whole else alt.Chart).from_dict(whole, validate=False)


def _largest(table: pl.DataFrame, by: list[str], levels: Mapping[str, str]) -> tuple[str, pl.DataFrame]:
    """The name and the rows of the part `by` some columns that has the most units, of those with the `levels`."""
    for name, value in levels.items():
        if name not in by:
            raise InputError(f"{name} is not a level here. Choose by {listed(by)}")
        values = table[name].cast(pl.String)
        if str(value) not in values:
            raise InputError(f'{name}="{value}" is not among {listed(values.unique(maintain_order=True), 12)}')
        table = table.filter(values == str(value))
    key, rows = max(table.partition_by(by, as_dict=True).items(), key=lambda part: part[1]["units"].sum())
    return " · ".join(str(one) for name, one in zip(by, key, strict=True) if name != "system"), rows


def _curves(curves: Any, levels: Mapping[str, str]) -> Drawing:
    of_chain = levels.keys() <= {*curves.group_by, "system"}
    table, by = (curves.groups, curves.group_by) if of_chain else (curves.table, curves.by)
    name, rows = _largest(table, [*by, "system"], levels)
    title = f"{name or 'All styles'}: the curve with its 90% interval, and in orange the share of sales"
    return title, charts.curve_chart(), rows.select("size", "share", "low", "high", "sales_share")


def _buy(buy: Any, levels: Mapping[str, str]) -> Drawing:
    by = ["style" if "style" in levels or "group" not in buy.changes else "group"]
    name, rows = _largest(buy.changes, by, levels)
    rows = rows.group_by("size", "buy", maintain_order=True).agg(pl.sum("units"))
    return f"{name}: units", charts.buy_chart(), rows.sort(pl.col("size").cast(pl.Enum(buy.sizes)), maintain_order=True)


def _stock_outs(found: Any) -> Drawing:
    worst = found.curves.lost_by("style", "size").sort("lost_units", descending=True, maintain_order=True).head(12)
    name = pl.concat_str(pl.col("^(style|size)$").cast(pl.String), separator=" · ", ignore_nulls=True)
    return "The largest losses", charts.bar_chart("lost_units", "Units lost"), worst.select("lost_units", name=name)


def _backtest(backtest: Any) -> Drawing:
    behind, margin = pl.col("behind"), 1.645 * pl.col("standard_error").fill_null(0)
    rows = backtest.table.select("method", "behind", "log_loss", low=behind - margin, high=behind + margin)
    specification = charts.interval_chart("method", "behind", "log_loss", "Log loss behind the best", form="+.3~f")
    return "How well each method foretold the later weeks", specification, rows


def _evaluation(evaluation: Any) -> Drawing:
    return "Accuracy by coverage", charts.coverage_chart(), evaluation.curve


def _flags(found: Any) -> Drawing:
    data = flags.contents(found)["data"]
    return "Styles that run small or large", data["charts"]["shift"], pl.DataFrame(data["rows"].get("style", []))


def _audit(audit: Any) -> Drawing:
    counts = audit.purchases["style"].value_counts(name="count").sort("count", "style", descending=[True, False])
    specification = charts.bar_chart("count", "Doubtful purchases")
    return "The styles with the most doubtful purchases", specification, counts.head(12).rename({"style": "name"})


def _tuning(tuning: Any) -> Drawing:
    data = weights.contents(tuning)["data"]
    title = "Each fit, the best so far, and uniform weights in dashes"
    return title, data["charts"]["search"], pl.DataFrame(data["rows"]["fits"])


_BY_LEVEL = {"Curves": _curves, "Buy": _buy}
_WHOLE = {
    "StockOuts": _stock_outs,
    "Backtest": _backtest,
    "Evaluation": _evaluation,
    "FitFlags": _flags,
    "Audit": _audit,
    "Tuning": _tuning,
}
