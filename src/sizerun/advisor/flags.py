"""Styles and brands that run small or large."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from sizerun.advisor.explanations import stated_lean
from sizerun.advisor.features.training_set import read_shop
from sizerun.advisor.history.assortment import NEVER
from sizerun.advisor.history.keys import index_of, keys_of, slots
from sizerun.advisor.history.lines import KEPT, TOO_LARGE, TOO_SMALL, arrange, fitting_places
from sizerun.advisor.history.memory import Memory, study, survey
from sizerun.advisor.history.shifts import fit_shifts
from sizerun.data.catalog import Catalog
from sizerun.errors import InputError
from sizerun.io import Orders, Source
from sizerun.notes import Note
from sizerun.runtime.arrays import Flags, Floats, Ints, Records, owners
from sizerun.settings.advisor import OutcomeSettings
from sizerun.settings.fields import takes
from sizerun.settings.reading import ReadOptions

RUNS_SMALL, RUNS_LARGE = "runs small", "runs large"

_WORTH_SAYING = 0.25  # sizes
_NINETY = 1.645
_ALIKE = 0.85  # the correlation above which two scales measure the same thing
_FEWEST_LINES = 30
_SILENT = 1.0  # misfits that were kept or gave no reason, for each that was stated
_UNEVEN = 0.04  # sizes of error that no amount of data removes, as scales' steps are uneven and their ends cut off


@dataclass(frozen=True)
class FitFlags:
    """How each style and brand fits, beside the others of its category."""

    all: pl.DataFrame
    """A row for each `level` (brand or style) that was bought, the furthest out first. A `shift` of 0.5 means that
    people need half a size more here than in the category's other styles; `low` and `high` are a 90% interval."""
    notes: list[Note]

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
    return flags_of(*read_shop(orders, catalog, returns, options), settings.return_window, options)


def flags_of(orders: Orders, catalog: Catalog | None, return_window: int, options: ReadOptions) -> FitFlags:
    """As `find_flags`, for `orders` and a `catalog` that are read already.

    A line with no outcome is kept after the `return_window`. The `options` give the user's own order of sizes.
    """
    frame = arrange(orders.frame, b"")
    table, meanings, notes = survey(frame, catalog, options.size_order)
    overdue = pl.col("day") + return_window <= pl.max("day")
    shows_fit = pl.col("outcome").is_in(["kept", "too_small", "too_large"]).fill_null(overdue)
    if frame.filter(shows_fit).height < _FEWEST_LINES:
        raise InputError(
            f"{orders.name}: too little data to judge any style. That takes at least {_FEWEST_LINES} lines that were "
            "kept, or returned as too small or too large. Export a longer period"
        )
    rows = _shifts(study(table, frame, meanings, return_window, NEVER - 1))
    rows = rows.insert_column(4, _verdicts(rows)).drop("stated").with_columns(pl.col(pl.Float64).round(3))
    ordered = rows.sort("level", -pl.col("shift").abs(), "style", "brand")
    return FitFlags(ordered, [*(catalog.notes if catalog else ()), *orders.notes, *notes])


def _verdicts(rows: pl.DataFrame) -> pl.Series:
    """The sizes that were kept may show a misfit; so may the reasons for returns, unless those sizes deny it."""
    shift, low, high, stated = map(pl.col, ("shift", "low", "high", "stated"))
    verdict = (
        pl.when((low > 0) & (shift >= _WORTH_SAYING) | (stated > 0) & (high > _WORTH_SAYING) & (shift > -0.1))
        .then(pl.lit(RUNS_SMALL))
        .when((high < 0) & (shift <= -_WORTH_SAYING) | (stated < 0) & (low < -_WORTH_SAYING) & (shift < 0.1))
        .then(pl.lit(RUNS_LARGE))
        .when((low > -2 * _WORTH_SAYING) & (high < 2 * _WORTH_SAYING) & (pl.col("compared") >= 10))
        .then(pl.lit("true to size"))
        .otherwise(pl.lit("not clear"))
    )
    return rows.select(verdict=verdict).to_series()


def _shifts(memory: Memory) -> pl.DataFrame:
    """A row for each style that was bought and for each of their brands, with its shift in sizes and `stated` lean."""
    records, assortment = memory.lines.records, memory.assortment
    used, places = fitting_places(memory.lines, assortment, memory.today)
    styles = assortment.styles
    style = owners(assortment.start)[records["offer"][used]]
    brand, category = _numbered(styles["brand"]), _numbered(styles["category"])
    person = records["first"][used].astype(np.int64) << 20 | _measured(memory)[records["scale"][used]]
    groupings = [style, brand[style], category[style]]
    of_style, of_brand, _ = fit_shifts(places, np.unique(person, return_inverse=True)[1], groupings, rounds=25)
    outcome = records["outcome"][used]
    telling = ~_kept_alongside(records[used], style)
    small, large = telling & (outcome == TOO_SMALL), telling & (outcome == TOO_LARGE)

    def rows(member: Ints, members: Ints, mean: Floats, error: Floats, compared: Ints) -> dict[str, Floats]:
        """`member` is that of each line, and the other arguments have an element for each of the `members`."""
        lines = np.bincount(member)[members]
        step = np.bincount(member, assortment.offers["step"][records["offer"][used]])[members] / lines
        counts = {
            name: np.bincount(member, outcome == code)[members].astype(int)
            for name, code in (("too_small", TOO_SMALL), ("too_large", TOO_LARGE))
        }
        shift = mean / step
        too_small, too_large = (own[members] for own in _own_misfits(small, large, member, category[style]))
        hidden = _SILENT * (too_small - too_large) / lines
        margin = _NINETY * np.hypot(error / step, _UNEVEN * (1 + 2 * np.abs(shift)))
        bounds = {"low": shift - margin + hidden.clip(max=0), "high": shift + margin + hidden.clip(min=0)}
        stated = stated_lean(too_small, too_large)
        return {"shift": shift, **bounds, "lines": lines, "compared": compared, **counts, "stated": stated}

    bought = np.unique(style)
    own = brand[bought]
    # As far as a style's own lines say little, it has its brand's shift, and the error of that.
    borrowed = of_style.error[bought] ** 2 / of_style.spread * of_brand.error[own] * (own > 0)
    by_style = rows(
        style,
        bought,
        of_style.mean[bought] + of_brand.mean[own],
        np.hypot(of_style.error[bought], borrowed),
        of_style.lines[bought],
    )
    brands, first, count = np.unique(own, return_index=True, return_counts=True)
    named = brands > 0
    brands, first, count = brands[named], first[named], count[named]
    total = np.bincount(own, of_style.mean[bought])[brands] / count
    by_brand = rows(brand[style], brands, of_brand.mean[brands] + total, of_brand.error[brands], of_brand.lines[brands])
    return pl.concat(
        [
            styles[bought]
            .select(pl.lit("style").alias("level"), "style", "brand", "category")
            .hstack(pl.DataFrame(by_style)),
            styles[bought[first]].select("brand", level=pl.lit("brand")).hstack(pl.DataFrame(by_brand)),
        ],
        how="diagonal",
    )


def _kept_alongside(records: Records, style: Ints) -> Flags:
    """Whether each line's customer kept its `style` from the same day's order.

    Of two sizes ordered together one goes back however the style fits, so its reason shows no misfit.
    """
    purchase = pl.DataFrame({"first": records["first"], "day": records["day"], "style": style})
    kept = purchase.with_columns(kept=records["outcome"] == KEPT).select(pl.col("kept").any().over(purchase.columns))
    return kept.to_series().to_numpy()


def _own_misfits(small: Flags, large: Flags, member: Ints, category: Ints) -> tuple[Floats, Floats]:
    """Each member's returns as too `small` and too `large`, evened out as far as the rest of its category leans too.

    All the arguments have an element for each line.
    """
    lines = pl.DataFrame({"lean": small.astype(float) - large, "member": member, "category": category})
    lean = pl.col("lean")
    others_lean = lean.sum().over("category") - lean.sum().over("category", "member")
    others = pl.len().over("category") - pl.len().over("category", "member")
    usual = np.bincount(member, lines.select(others_lean / others.clip(1)).to_series().to_numpy())
    too_small, too_large = np.bincount(member, small), np.bincount(member, large)
    excess = too_small - too_large
    shared = usual.clip(excess.clip(max=0), excess.clip(min=0))
    return too_small - shared / 2, too_large + shared / 2


def _numbered(names: pl.Series) -> Ints:
    """A number for each name, from 1, and 0 for none."""
    keys = keys_of(names)
    return slots(index_of(keys), keys)


def _measured(memory: Memory) -> Ints:
    """For each scale, the largest that measures the same part of the body. Tops and dresses can be compared."""
    loadings = memory.knowledge.body.loadings
    direction = loadings / (np.linalg.norm(loadings, axis=1, keepdims=True) + 1e-9)
    part = np.zeros(len(loadings), np.int64)
    leaders: list[int] = []
    for scale in memory.knowledge.scales.members:
        part[scale] = next((one for one in leaders if direction[one] @ direction[scale] > _ALIKE), scale)
        if part[scale] == scale:
            leaders.append(scale)
    return part
