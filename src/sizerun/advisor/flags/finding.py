"""The verdict on each style and brand, and what to tell shoppers of it."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from sizerun.advisor.features.training_set import read_shop
from sizerun.advisor.flags.estimate import estimate_shifts
from sizerun.advisor.history.assortment import NEVER
from sizerun.advisor.history.lines import arrange
from sizerun.advisor.history.memory import Memory, study, survey
from sizerun.errors import InputError
from sizerun.io import Source
from sizerun.notes import Note
from sizerun.results import Result
from sizerun.settings.advisor import OutcomeSettings
from sizerun.settings.fields import takes
from sizerun.settings.reading import ReadOptions

RUNS_SMALL, RUNS_LARGE, TRUE_TO_SIZE = "runs small", "runs large", "true to size"

_WORTH_SAYING, _NEGLIGIBLE = 0.25, 0.1  # sizes
_FEWEST_LINES = 30


@dataclass(frozen=True, repr=False)
class FitFlags(Result):
    """How each style and brand fits, beside those like it."""

    all: pl.DataFrame
    """A row for each `level` (brand or style) that was bought, by the returns at stake. A `shift` of 0.5 means that
    people need half a size more here than in styles like it; `low` and `high` are a 90% interval."""
    notes: list[Note]

    TABLES = ("table", "all")

    def _headline(self) -> str:
        return f"{self.table.height:,} of {self.all.height:,} styles and brands run small or large"

    @property
    def table(self) -> pl.DataFrame:
        """The styles and brands that run small or large."""
        return self.all.filter(pl.col("verdict").is_in([RUNS_SMALL, RUNS_LARGE]))


@takes(OutcomeSettings, ReadOptions)
def find_flags(
    orders: Source, catalog: Source | None = None, *, returns: Source | None = None, **keywords: Any
) -> FitFlags:
    """Compare the size that fits each customer in a style with the sizes that fit them in others.

    Args:
        orders: Order lines, or Shopify's orders export.
        catalog: Each style's sizes on offer, brand and category.
        returns: A returns report, joined to the orders by order and SKU.
    """
    settings = OutcomeSettings.among(keywords)
    options = ReadOptions.among(keywords)
    read, styles = read_shop(orders, catalog, returns, options)
    frame = arrange(read.frame, b"")
    table, meanings, notes = survey(frame, styles, options.size_order)
    overdue = pl.col("day") + settings.return_window <= pl.max("day")
    shows_fit = pl.col("outcome").is_in(["kept", "too_small", "too_large"]).fill_null(overdue)
    if frame.filter(shows_fit).height < _FEWEST_LINES:
        raise InputError(
            f"{read.name}: too little data to judge any style. That takes at least {_FEWEST_LINES} lines that were "
            "kept, or returned as too small or too large. Export a longer period"
        )
    memory = study(table, frame, meanings, settings.return_window, NEVER - 1)
    return FitFlags(judge_fit(memory), [*(styles.notes if styles else ()), *read.notes, *notes])


def judge_fit(memory: Memory) -> pl.DataFrame:
    """The table of `FitFlags.all` for the orders in a `memory`."""
    rows = estimate_shifts(memory)
    shift, low, high, stated = map(pl.col, ("shift", "low", "high", "stated"))
    by_sizes = ((low > _NEGLIGIBLE) | (high < -_NEGLIGIBLE)) & (shift.abs() >= _WORTH_SAYING)
    # The reasons for returns may show a misfit on their own, unless the sizes that were kept deny it.
    # They then settle its side of zero.
    allowed = pl.when(stated > 0).then(high).otherwise(-low)
    by_reasons = (stated.abs() >= _WORTH_SAYING) & (allowed > _WORTH_SAYING) & (shift * stated.sign() > -0.1)
    rows = rows.with_columns(
        shift=pl.when(by_reasons & ~by_sizes)
        .then(stated.sign() * pl.min_horizontal(stated.abs(), allowed))
        .otherwise(shift),
        low=pl.when(by_reasons & ~by_sizes & (stated > 0)).then(low.clip(lower_bound=0)).otherwise(low),
        high=pl.when(by_reasons & ~by_sizes & (stated < 0)).then(high.clip(upper_bound=0)).otherwise(high),
        is_out=by_sizes | by_reasons,
    )
    is_true = (low > -2 * _WORTH_SAYING) & (high < 2 * _WORTH_SAYING) & (pl.col("compared") >= 10)
    is_true &= (pl.col("too_small") - pl.col("too_large")).abs() < 0.2 * pl.col("lines")
    verdict = (
        pl.when(pl.col("is_out") & (shift > 0)).then(pl.lit(RUNS_SMALL))
        .when(pl.col("is_out")).then(pl.lit(RUNS_LARGE))
        .when(is_true).then(pl.lit(TRUE_TO_SIZE))
        .otherwise(pl.lit("not clear"))
    )  # fmt: skip
    rows = rows.insert_column(4, rows.select(verdict=verdict).to_series()).drop("stated", "is_out")
    rows = rows.with_columns(pl.col(pl.Float64).round(3), sentence=_sentence())
    return rows.sort("level", -pl.col("returns_at_stake"), -shift.abs(), "style", "brand")


def _sentence() -> pl.Expr:
    """For the product page."""
    sizes, is_small = pl.col("shift").abs(), pl.col("verdict") == RUNS_SMALL
    way, which = (
        pl.when(is_small).then(pl.lit(a)).otherwise(pl.lit(b)) for a, b in (("up", "down"), ("larger", "smaller"))
    )
    advice = (
        pl.when(sizes < 0.6).then(pl.format("If you are between sizes, take the {}.", which))
        .when(sizes < 1.6).then(pl.format("Order one size {}.", way))
        .otherwise(pl.format("Order two sizes {}.", way))
    )  # fmt: skip
    runs = pl.format("This {} {}. {}", "level", "verdict", advice)
    true = pl.format("This {} is true to size. Order your usual size.", "level")
    return pl.when(pl.col("verdict").is_in([RUNS_SMALL, RUNS_LARGE])).then(runs).when(verdict=TRUE_TO_SIZE).then(true)
