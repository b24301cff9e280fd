from datetime import date, timedelta

import polars as pl
import pytest


@pytest.fixture(scope="session")
def steady():
    """Sales in which each of some styles sells the same `units` of each size, week after week."""

    def steady(units, styles=3, weeks=range(12), name="S", **columns):
        rows = [
            {"style": f"{name}{style}", "date": date(2026, 3, 2) + timedelta(weeks=week), "size": size, "units": sold}
            for style in range(styles)
            for week in weeks
            for size, sold in units.items()
        ]
        return pl.DataFrame(rows).with_columns(**{name: pl.lit(value) for name, value in columns.items()})

    return steady


@pytest.fixture(scope="session")
def totals():
    """A buy's units by one of its columns."""

    def totals(result, by="size", **only):
        table = result.table.filter(True, **only).filter(pl.col("units") > 0)
        return dict(table.group_by(by, maintain_order=True).agg(pl.sum("units")).rows())

    return totals
