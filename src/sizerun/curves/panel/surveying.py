"""The first stage of a fit: a history's lines sorted by shelf, and what they say of its styles and stores."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from sizerun.curves.panel.bulk import mark_bulk, usual_lines
from sizerun.curves.panel.lines import Shelves, units_by_period
from sizerun.curves.panel.periods import Periods
from sizerun.curves.panel.shelves import Timing, find_timing, sort_lines
from sizerun.curves.panel.stock.checks import check_stock, has_only_sales, stock_moves
from sizerun.curves.panel.survey import Census, Survey, survey_lines, take_census
from sizerun.data.history import History, HistoryPartition
from sizerun.data.labels import distinct, numbered
from sizerun.runtime.arrays import Floats, Ints, offsets
from sizerun.runtime.partitions import Partitions


class SurveyedShelves(NamedTuple):
    """What is known of the shelves of one partition, without their lines."""

    keys: pl.DataFrame
    """See `Shelves`."""
    survey: Survey
    style: Ints
    """Each shelf's row in `styles`."""
    styles: pl.DataFrame
    """Each `style` with its product levels."""
    sizes: pl.DataFrame
    """The `units` of each `size` that each row of `styles` has lines for."""


class Firsts(NamedTuple):
    """The numbers, among those of all partitions, of one partition's first style and first style in a colour."""

    style: int
    item: int


class Facts(NamedTuple):
    """What the survey found of the whole history."""

    periods: Periods
    census: Census
    store_units: Floats
    """(stores, periods), without bulk lines."""
    bulk_lines: int
    bulk_units: float
    returned: float
    only_sales: bool
    """Whether there are stock figures only where something sold."""
    items: int
    """The number of styles in a colour."""


@dataclass(frozen=True)
class Surveyed:
    """A history that is ready to be laid out, for any grouping of its styles."""

    history: History
    facts: Facts
    products: list[str]
    places: list[str]
    """The columns of the levels that describe the product, and of those that say where it sold, the store last."""
    styles: pl.DataFrame
    """Each `style` with its product levels, and whether all its sizes are known (`complete`)."""
    sizes: pl.DataFrame
    """The `units` of each `size` of each row of `styles`, without bulk lines."""
    lines: Partitions[Shelves]
    shelves: Partitions[SurveyedShelves]
    bulk: Partitions[pl.DataFrame]
    firsts: Partitions[Firsts]


def survey_history(history: History) -> Surveyed:
    """Read every line of a `history`. Rows on disk are used up."""
    timing, levels = find_timing(history), list(dict.fromkeys(history.levels.values()))
    sorted_lines, counts = history.partitions().keep(_sort, timing, levels)
    for rows in filter(None, (history.sales, history.stock)):
        rows.release()
    lines: Partitions[Shelves] = sorted_lines.select(own[0] for own in counts)  # type: ignore[assignment]
    counts = np.array([own for own in counts if own[0]])
    products, places = _sort_levels(levels, counts.sum(axis=0))

    periods, items = timing.periods, int(counts[:, 0].sum())
    shelves, census = lines.keep(_survey, products, len(history.sizes), len(periods))
    bulk, (styles, sizes, moves, store_units, bulk_lines, bulk_units, returned) = lines.keep(
        _look_closer, shelves, periods, census
    )
    check_stock(history, census, moves)
    only_sales = history.stock is None and has_only_sales(census)
    first_styles = offsets(np.array([len(one) for one in styles]))[:-1].tolist()
    sizes = [one.with_columns(pl.col("style") + first) for one, first in zip(sizes, first_styles, strict=True)]
    styles = pl.concat(styles)

    # All of a style's sizes show in the catalog, in its stock, or in a table that has rows without a sale.
    listed = _catalogued(styles, history.size_runs)
    complete = styles["tracked"].to_numpy() & (history.stock_record != "repeated count" and not only_sales)
    complete |= census.idle > 0.05 * census.reported
    complete[listed["style"].to_numpy()] = True
    return Surveyed(
        history=history,
        facts=Facts(periods, census, store_units, bulk_lines, bulk_units, returned, only_sales, items),
        products=products,
        places=places,
        styles=styles.drop("tracked").with_columns(complete=complete),
        sizes=pl.concat([*sizes, listed], how="diagonal").group_by("style", "size").sum(),
        lines=lines,
        shelves=shelves,
        bulk=bulk,
        firsts=Partitions(map(Firsts, first_styles, offsets(counts[:, 0]).tolist())),
    )


def item_names(keys: pl.DataFrame) -> list[str]:
    """The columns of some shelves' `keys` that name a style in a colour."""
    return [name for name in ("style", "colour") if name in keys]


def _sort(partition: HistoryPartition, timing: Timing, levels: list[str]) -> tuple[Shelves | None, list[list[int]]]:
    """Also counts the styles in a colour, and the same with each level added."""
    shelves = sort_lines(partition, timing)
    if shelves is None:
        return None, [[0] * (len(levels) + 1)]
    items = item_names(shelves.keys)
    sets = [items, *(list(dict.fromkeys([*items, level])) for level in levels)]
    return shelves, [[len(numbered(shelves.keys, names)[1]) for names in sets]]


def _sort_levels(levels: list[str], counts: Ints) -> tuple[list[str], list[str]]:
    """A level describes the product if it hardly adds to the number of styles in a colour."""
    products = [
        level
        for level, count in zip(levels, counts[1:], strict=True)
        if level == "@group" or (level != "store" and count <= 1.2 * counts[0])
    ]
    return products, sorted((level for level in levels if level not in products), key=lambda level: level == "store")


def _survey(lines: Shelves, products: list[str], sizes: int, periods: int) -> tuple[SurveyedShelves, Census]:
    style, styles = distinct(lines.keys, list(dict.fromkeys(["style", *products])))
    survey, listed = survey_lines(lines, style, sizes, periods)
    census = take_census(survey, np.diff(lines.start), np.bincount(listed["style"].to_numpy())[style])
    return SurveyedShelves(lines.keys, survey, style, styles, listed), census


def _look_closer(
    lines: Shelves, shelves: SurveyedShelves, periods: Periods, census: Census
) -> tuple[pl.DataFrame, tuple[object, ...]]:
    """What can be found only once the whole history's census is known. It keeps the bulk lines."""
    survey = shelves.survey
    moves = stock_moves(lines, survey, census, periods)
    bulk = mark_bulk(lines, survey, usual_lines(census))
    less_bulk = bulk.select("size", -pl.col("units"), style=shelves.style[bulk["shelf"].to_numpy()].astype(np.int64))
    sizes = pl.concat([shelves.sizes, less_bulk], how="diagonal")
    styles = shelves.styles.with_columns(tracked=np.bincount(shelves.style, survey.shelves["counted"]) > 0)
    store_units = units_by_period(lines, survey.store, *census.observed.shape)
    totals = bulk.height, float(bulk["units"].sum()), float(lines.returns["units"].sum())
    return bulk, ([styles], [sizes], moves, store_units, *totals)


def _catalogued(styles: pl.DataFrame, size_runs: pl.DataFrame | None) -> pl.DataFrame:
    """The row of `styles`, and the code of the size, for each size that the catalog lists."""
    if size_runs is None:
        return pl.DataFrame(schema={"style": pl.Int64, "size": pl.Int64})
    pairs = styles.select("style", row=pl.int_range(pl.len())).join(size_runs, "style")
    return pairs.select(style="row", size=pl.col("size").to_physical().cast(pl.Int64))
