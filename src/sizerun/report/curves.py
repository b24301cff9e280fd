"""The report's part on size curves: what to change, then the evidence."""

from typing import Any

import polars as pl

from sizerun.curves import Curves, StockOuts
from sizerun.report import charts
from sizerun.report.advice import changes, curve_count, curve_name, leaning, misplaced
from sizerun.report.grids import grids_of, is_wide
from sizerun.report.seasons import seasons

MOST_CURVES = 50_000
_LEAN = "← sells smaller  ·  sizes from the chain  ·  sells larger →"
_CUTS = {
    "length": "← shorter  ·  lengths from the chain  ·  longer →",
    "cup": "← smaller  ·  cups from the chain  ·  larger →",
    "fit": "← petite or narrow  ·  fits from the chain  ·  tall or wide →",
}
_SHARES = ("share", "low", "high", "sales_share")


def contents(result: Curves | StockOuts) -> dict[str, Any]:
    """What the template shows of a `result`."""
    curves = result if isinstance(result, Curves) else result.curves
    groups, leans = curves.groups.with_columns(curve_name(curves.group_by)), leaning(curves)
    axes = [name.removesuffix("_lean") for name in curves.leans.columns if name.endswith("_lean")]
    cuts = {axis: own for axis in axes if (own := leaning(curves, axis)).height}
    cards = changes(curves, 6)
    worst = groups.filter(pl.col("lost_units") >= 0.5).sort("lost_units", descending=True, maintain_order=True).head(10)
    library = _library(curves)
    runs = [tuple(card.rows["size"]) for card in cards]
    grids = grids_of([*runs, *library["size"]])
    places = {run: at for at, run in enumerate(grids)}
    data = {
        "charts": {
            "curve": charts.curve_chart(),
            "lean": charts.interval_chart("store", "lean", "units", _LEAN),
            "lost": charts.bar_chart("lost_units", "Units lost"),
            **{axis: charts.interval_chart("store", "lean", "units", _CUTS[axis]) for axis in cuts},
        },
        "rows": {f"change{at}": card.rows.select("size", *_SHARES, "clear").to_dicts() for at, card in enumerate(cards)}
        | {
            "leans": _furthest(leans),
            **{axis: _furthest(own) for axis, own in cuts.items()},
            "lost": worst.select("lost_units", name=pl.col("_name") + " · " + pl.col("size")).to_dicts(),
        },
        "grids": {f"change{at}": grids[run] for at, run in enumerate(runs) if run in grids},
        "curves": library | {"grid": [places.get(tuple(run)) for run in library["size"]]},
        "curve_grids": list(grids.values()),
    }
    doubts = groups.drop_nulls("note").sort("share", descending=True, maintain_order=True)
    return {
        "method": curves.method,
        "units": groups["units"].sum(),
        "count": curve_count(curves),
        "misplaced": misplaced(curves),
        "cards": [(card, is_wide(run, grids.get(run))) for card, run in zip(cards, runs, strict=True)],
        "stores": curves.leans.height,
        "leans": leans["lean"].to_list(),
        "cuts": list(cuts),
        "lost": groups["lost_units"].sum() if groups["lost_units"].count() else None,
        "lost_interval": curves.lost_interval,
        "inferred": curves.lost_by().select((pl.col("inferred_units") / pl.col("lost_units")).fill_nan(0)).item(),
        "seasons": seasons(curves),
        "phantoms": [] if isinstance(result, Curves) else result.phantoms.head(12).to_dicts(),
        "worst": {
            name: _worst(lost, name) for name in ("style", "store") if name in (lost := curves.lost_by(name, "size"))
        },
        "kinks": curves.kinks.with_columns(name=curve_name(curves.group_by)).to_dicts(),
        "doubts": doubts.with_columns(name="_name").to_dicts(),
        "notes": curves.notes,
        "most_curves": MOST_CURVES,
        "data": data,
    }


def _furthest(leans: pl.DataFrame) -> list[dict[str, Any]]:
    return (leans if leans.height <= 24 else pl.concat([leans.head(12), leans.tail(12)])).to_dicts()


def _worst(lost: pl.DataFrame, name: str) -> list[dict[str, Any]]:
    """The styles or stores that lost the most, each with the size that it lacked most."""
    by_size = lost.rename({name: "name"})
    totals = by_size.group_by("name", maintain_order=True).agg(
        pl.sum("units", "lost_units"), pl.col("size").get(pl.col("lost_units").arg_max())
    )
    return (
        totals.filter(pl.col("lost_units") >= 0.5)
        .sort("lost_units", descending=True, maintain_order=True)
        .head(8)
        .to_dicts()
    )


def _library(curves: Curves) -> dict[str, list[Any]]:
    """Every curve, the chain's first and then by units, as columns. Shares are in thousandths, to save space."""
    tables = [(curves.table, curves.by, "")]
    if curves.group_by != curves.by:
        tables.insert(0, (curves.groups, curves.group_by, " · whole chain"))
    parts = []
    for table, by, suffix in tables:
        thousandths = (pl.col(_SHARES) * 1000).round().cast(pl.Int16)
        whole = table.group_by(*by, "system", maintain_order=True).agg(
            "size",
            thousandths,
            pl.sum("units").round().cast(pl.Int64),
            pl.first("rests_on"),
            pl.when(pl.col("note").count() > 0).then(pl.col("note").implode()).alias("note"),
        )
        parts.append(
            whole.select(*whole.columns[len(by) + 1 :], name=curve_name(by) + suffix).sort(
                "units", descending=True, maintain_order=True
            )
        )
    return pl.concat(parts).head(MOST_CURVES).to_dict(as_series=False)
