"""The report's part on a search for example weights."""

from typing import TYPE_CHECKING, Any

import polars as pl

from sizerun.report import charts

if TYPE_CHECKING:
    from sizerun.weights import Tuning

MOST_KINDS = 24


def contents(tuning: "Tuning") -> dict[str, Any]:
    """What the template shows of a `tuning`."""
    metric = pl.col("metric")
    best = metric.cum_max() if tuning.greater_is_better else metric.cum_min()
    fits = tuning.fits.drop_nulls("metric").select("fit", metric, "effective_share", best=best, uniform=metric.first())
    return {
        "tuning": tuning,
        "notes": tuning.notes[1:],
        "data": {
            "charts": {"search": charts.search_chart(), "kinds": charts.kinds_chart()},
            "rows": {"fits": fits.to_dicts(), "kinds": tuning.extremes(MOST_KINDS).to_dicts()},
        },
    }
