"""When and where each size was out, and what that cost, as tables."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from sizerun.curves.estimators.censored.availability.patterns import find_patterns
from sizerun.curves.estimators.censored.losses import Shortfall, lost_and_inferred, net_of_orders
from sizerun.curves.estimators.censored.weighing import Estimates, weigh
from sizerun.curves.panel.study import LaidOut, Study
from sizerun.curves.panel.surveying import SurveyedShelves
from sizerun.runtime.arrays import Floats, Ints, Records, counting_from, elements, owners
from sizerun.runtime.partitions import Partitions

_SHELF = ("style", "colour", "store")


class _Naming(NamedTuple):
    """What a partition needs to list its cells."""

    sizes: pl.Series
    shortfall: Shortfall
    delay: int | None


@dataclass(frozen=True)
class Listing:
    """The tables of one fit. Each is worked out when it is asked for, and lasts as long as what is returned."""

    study: Study
    """As it was recorded."""
    estimates: Estimates
    slots: Partitions[Records]
    shortfall: Shortfall
    delay: int | None
    """See `Audit`."""

    def lost(self) -> Partitions[pl.DataFrame]:
        """The `lost.FIGURES` of each size of each shelf, with its levels."""
        levels = {column: name for name, column in self.study.history.levels.items()}
        as_read = self.estimates.study.partitions
        return as_read.keep(_list_lost, self.study.shelves, self.slots, self._naming, levels)[0]

    def cells(self, least: float) -> Partitions[pl.DataFrame]:
        """The `probability`, `sold_out` and `lost_units` of each size, shelf and `period`, from a `least` chance."""
        return self.study.partitions.keep(
            _list_cells, self.study.shelves, self._details, self.slots, self._naming, least
        )[0]

    def seasons(self, styles: list[str]) -> pl.DataFrame:
        """The `units`, `lost_units` and part `out` of each `size` and `period` of some `styles`, over all stores.

        Sizes go in the order of their `place`.
        """
        arguments = self.study.shelves, self._details, self.slots, self.estimates.demand.values, self._naming, styles
        return pl.concat(self.study.partitions.map(_list_seasons, *arguments))

    def phantoms(self, least: float) -> pl.DataFrame:
        """The units that the last count has `recorded`, from a `least` `probability` of their not being there."""
        details = self._details
        if self.study.coverage and not self.estimates.phantoms:  # they are rare, but one may still stand out
            doubting = replace(self.estimates, phantoms=True, patterns=find_patterns(self.estimates.study))
            details = weigh(doubting, "details")[0].field("details")
        return pl.concat(self.study.partitions.map(_list_phantoms, self.study.shelves, details, self._naming, least))

    @cached_property
    def _details(self) -> Partitions[Records]:
        return weigh(self.estimates, "details")[0].field("details")

    @property
    def _naming(self) -> _Naming:
        return _Naming(self.study.history.labels("size"), self.shortfall, self.delay)


def _named(
    part: LaidOut, shelves: SurveyedShelves, slots: Ints, naming: _Naming, columns: list[str] | None = None
) -> pl.DataFrame:
    """The shelf and the `size` of some `slots`."""
    series, keys = part.series, shelves.keys
    shelf = series.shelf[owners(series.start)[slots]]
    sizes = naming.sizes.cast(pl.Enum(naming.sizes)).gather(series.size[series.run_slots()[slots]])
    return keys.select(columns or [name for name in _SHELF if name in keys])[shelf].with_columns(sizes)


def _in_order(part: LaidOut, series: Ints) -> Ints:
    """The slots of some `series`, by shelf."""
    return elements(part.series.start, series[np.argsort(part.series.shelf[series], kind="stable")])


def _list_lost(
    part: LaidOut, shelves: SurveyedShelves, slots: Records, naming: _Naming, levels: dict[str, str]
) -> tuple[pl.DataFrame, int]:
    names = levels | {name: name for name in _SHELF if name in shelves.keys}
    listed = _in_order(part, np.flatnonzero(part.panel.rows))
    lost, inferred = lost_and_inferred(slots[listed], naming.shortfall)
    table = _named(part, shelves, listed, naming, list(names)).rename(names)
    units, series = part.panel.sold[listed], owners(part.series.start)[listed]
    untracked = part.panel.untracked / np.maximum(np.add.reduceat(part.panel.sold, part.series.start[:-1]), 1e-9)
    return table.with_columns(
        units=units, lost_units=lost, inferred_units=inferred, untracked_units=(units * untracked[series]).round(6)
    ), 0


def _by_period(
    part: LaidOut, details: Records, slots: Records, naming: _Naming, listed: Ints, least: float
) -> pl.DataFrame:
    """For the `listed` slots, a row for each observed period of each cell that was out with at `least` that chance."""
    panel, start = part.panel, part.series.start
    series = owners(start)[listed]
    rows = panel.rows[series]
    slot, one, index = np.repeat(listed, rows), np.repeat(series, rows), counting_from(0 * rows, rows)
    cell = panel.cell_start[one] + index * np.diff(start)[one] + slot - start[one]
    found = details[cell]
    out = found["out"]
    if naming.delay is not None:  # it was not surely there, but a sale or a count shows that it came
        out = (
            out
            * (panel.units[cell] == 0)
            * ((naming.delay > 0) | ~np.isfinite(panel.supply[cell]) | (panel.supply[cell] <= 0))
        )
    lost = found["lost"] * (net_of_orders(slots, naming.shortfall) / np.maximum(slots["lost"], 1e-9))[slot]
    if unmet := naming.shortfall.lost_while_unsure:
        if_silent = unmet / (unmet + (1 - unmet) * np.exp(-found["unsure"].astype(float)))
        out, lost = out + if_silent * (found["unsure"] > 0) * (panel.units[cell] == 0), lost + unmet * found["unsure"]
    kept = np.flatnonzero(
        np.maximum(
            np.maximum(out, found["sold_out"]),
            np.minimum(lost, 1) * ((naming.delay is not None) | (found["unsure"] > 0)),
        )
        >= least
    )

    row = (panel.row_start[one] + index)[kept]
    span = panel.span[row].astype(np.int64)
    period, of_kept = counting_from(panel.period[row], span), np.repeat(np.arange(len(kept)), span)
    seen = part.observed[part.store[one[kept][of_kept]], period]
    period, of_kept = period[seen], of_kept[seen]
    at, selling = kept[of_kept], period == (panel.period[row] + panel.sold_in[row])[of_kept]
    return pl.DataFrame(
        {
            "slot": slot[at],
            "period": period,
            "units": panel.units[cell[at]] * selling,
            "probability": np.clip(out[at], 0, 1),
            "sold_out": np.clip(found["sold_out"][at] * selling, 0, 1),
            "lost_units": np.maximum(lost[at], 0) / np.bincount(of_kept)[of_kept],
        }
    ).cast({"units": pl.Float64, "probability": pl.Float64, "sold_out": pl.Float64})


def _list_cells(
    part: LaidOut, shelves: SurveyedShelves, details: Records, slots: Records, naming: _Naming, least: float
) -> tuple[pl.DataFrame, int]:
    cells = _by_period(part, details, slots, naming, _in_order(part, np.arange(len(part.leaf))), least)
    return _named(part, shelves, cells["slot"].to_numpy(), naming).hstack(cells.drop("slot")), 0


def _list_seasons(
    part: LaidOut,
    shelves: SurveyedShelves,
    details: Records,
    slots: Records,
    levels: Floats,
    naming: _Naming,
    styles: list[str],
) -> pl.DataFrame:
    """A store counts by the level of its demand."""
    chosen = shelves.keys["style"].cast(pl.String).is_in(styles).to_numpy()[part.series.shelf]
    cells = _by_period(part, details, slots, naming, _in_order(part, np.flatnonzero(chosen)), 0)
    slot, weight = cells["slot"].to_numpy(), pl.col("weight")
    cells = (
        _named(part, shelves, slot, naming, ["style"])
        .hstack(cells)
        .with_columns(weight=levels[owners(part.series.start)[slot]], place=part.series.run_slots()[slot])
    )
    return cells.group_by(pl.col("style", "size").cast(pl.String), "period", maintain_order=True).agg(
        pl.min("place"), pl.sum("units", "lost_units"), out=(weight * pl.col("probability")).sum() / weight.sum()
    )


def _list_phantoms(
    part: LaidOut, shelves: SurveyedShelves, details: Records, naming: _Naming, least: float
) -> pl.DataFrame:
    panel, start = part.panel, part.series.start
    slot = _in_order(part, np.flatnonzero(panel.rows))
    one = owners(start)[slot]
    cell = panel.cell_start[one] + (panel.rows[one] - 1) * np.diff(start)[one] + slot - start[one]
    recorded = np.where(part.series.tracked[one], panel.supply[cell] - panel.units[cell], panel.left[slot])
    row = panel.row_start[one] + panel.rows[one] - 1
    current = panel.period[row] + panel.span[row] > np.flatnonzero(part.observed.any(axis=0))[-1]
    probability = np.minimum(details["out"][cell] + details["sold_out"][cell], 1).astype(float)
    kept = current & (recorded > 0) & np.isfinite(recorded) & (probability >= least)
    table = _named(part, shelves, slot[kept], naming).cast(pl.String)
    return table.with_columns(recorded=recorded[kept].astype(float), probability=probability[kept])
