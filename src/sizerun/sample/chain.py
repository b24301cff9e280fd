"""A season in a chain of stores. Stock is bought on a wrong curve, and sizes sell out as demand dictates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from sizerun.sample.demand import Demand, draw_demand
from sizerun.sample.draws import normalised
from sizerun.sample.groups import StyleKind, choose_groups
from sizerun.sample.scoring import match_curves, misplaced_share
from sizerun.sample.selling import Season, sell
from sizerun.sample.settings import ChainSettings
from sizerun.sample.stores import SEASON_START, WAREHOUSE, Stores, draw_stores


@dataclass(frozen=True)
class Chain:
    """What a chain would export (`sales`, `catalog`, `stores` and `warehouse_stock`), and the truth behind it."""

    cells: pl.DataFrame
    """A row for each `style`, `store`, `week` in which it traded, and `size`: its `group`, the `stock` that was there
    to sell, the `units` sold, and what no shop sees: the `demand`, and the units `lost`."""
    catalog: pl.DataFrame
    """A row for each `style` and `size`, with its `group` and `gender`."""
    stores: pl.DataFrame
    """A row for each `store` and warehouse, with its `kind`. One that `opened` or `closed` during the season has its
    first or last day of trading, and a new one has the store that it is `like`."""
    warehouse_stock: pl.DataFrame
    """The `closing_stock` of each `style` and `size` in the last `week`, with the warehouse as its `store`. It is
    empty if there is no warehouse."""
    kinds: pl.DataFrame
    """The `group` and `kind` of each `style`. Styles of a kind share a curve: `women`, `men`, `adults`, `kids`, or
    `all` in a group that has only one."""
    kind_curves: pl.DataFrame
    """The true `share` of each `group`, `kind` (with its `gender`), `store` and `size`, the `demand` that it stands
    for, and the `season_demand` that there would have been had the store traded in every week."""

    @property
    def sales(self) -> pl.DataFrame:
        """The cells as a shop would know them."""
        return self.cells.drop("demand", "lost")

    @property
    def store_curves(self) -> pl.DataFrame:
        """The true `share` of each `group`, `store` and `size`, over all kinds, and the `demand` that it stands for."""
        if self.kind_curves.n_unique(["group", "kind"]) == self.kind_curves["group"].n_unique():
            return self.kind_curves.select("group", "store", "size", "share", "demand")
        return self._pooled("group", "store").select("group", "store", "size", "share", "demand")

    @property
    def curves(self) -> pl.DataFrame:
        """The true `share` of each `group` and `size` over the whole chain."""
        return self._pooled("group")

    def matched(self, curves: pl.DataFrame, column: str = "share") -> pl.DataFrame:
        """The true `share` and `demand` of each kind and size, beside the `guess`, `low` and `high` of some curves.

        A kind takes the curve that covers its sizes and gender best, rescaled to its sizes. Stores that have closed
        are left out, since nothing more is bought for them.

        Args:
            curves: By `group`, or by `group` and `store`. A group may be split by `gender` or by `system`.
            column: The one that holds their shares.
        """
        if "store" not in curves:
            return match_curves(self._pooled("group", "kind", "gender"), curves, column)
        still_open = self.kind_curves.join(self.stores.drop_nulls("closed"), "store", "anti", maintain_order="left")
        return match_curves(still_open, curves, column)

    def misplaced(self, curves: pl.DataFrame, column: str = "share", groups: Sequence[str] | None = None) -> float:
        """The part of the demand that some curves put in the wrong size.

        Args:
            curves: As in `matched`.
            column: The one that holds their shares.
            groups: Those to score. By default, all.
        """
        matched = self.matched(curves, column)
        return misplaced_share(matched if groups is None else matched.filter(pl.col("group").is_in(groups)))

    def _pooled(self, *keys: str) -> pl.DataFrame:
        totals = self.kind_curves.group_by(*keys, "size", maintain_order=True).agg(pl.sum("demand"))
        return totals.with_columns(share=pl.col("demand") / pl.sum("demand").over(keys))


def simulate_chain(settings: ChainSettings | None = None) -> Chain:
    """Make up a chain and its season.

    Args:
        settings: By default, 40 stores and four groups with plain size runs. `REAL_CHAIN` has the awkward cases.
    """
    settings = settings or ChainSettings()
    random = np.random.default_rng(settings.seed)
    stores = draw_stores(settings, random)
    cells, curves, products = [], [], []
    for styles in _styles_by_kind(settings):
        demand = draw_demand(styles.kind, len(styles.names), stores, settings, random)
        season = sell(demand, styles.kind.run, stores.trading, settings, random)
        cells.append(_cells(styles, stores, demand, season))
        curves.append(_true_curves(styles, stores, demand))
        products.append(_products(styles, season))
    sizes, last_week = pl.concat(products), np.datetime64(SEASON_START) + 7 * (settings.weeks - 1)
    warehouse = sizes.select(
        pl.lit(last_week.item()).alias("week"), pl.lit(WAREHOUSE).alias("store"), "style", "size", "closing_stock"
    )
    return Chain(
        cells=pl.concat(cells, rechunk=True),
        catalog=sizes.select("style", "group", "gender", "size"),
        stores=stores.table(settings.has_warehouse),
        warehouse_stock=warehouse if settings.has_warehouse else warehouse.clear(),
        kinds=sizes.select("style", "group", "kind").unique(maintain_order=True),
        kind_curves=pl.concat(curves, rechunk=True),
    )


@dataclass(frozen=True)
class _Styles:
    """Those of one kind in one group."""

    group: str
    kind: StyleKind
    names: list[str]

    @property
    def columns(self) -> dict[str, str]:
        return {"group": self.group, "kind": self.kind.name, "gender": self.kind.gender}


def _styles_by_kind(settings: ChainSettings) -> Iterator[_Styles]:
    """A group's kinds take turns at its style numbers."""
    for group, kinds in choose_groups(settings.groups, settings.real_sizes).items():
        names = [f"{group} {style + 101}" for style in range(settings.styles)]
        for at, kind in enumerate(kinds[: settings.styles]):
            yield _Styles(group, kind, names[at :: len(kinds)])


def _cells(styles: _Styles, stores: Stores, demand: Demand, season: Season) -> pl.DataFrame:
    def labels(names: Sequence[str]) -> pl.Series:
        return pl.Series(names, dtype=pl.Categorical)

    style, store, week, size = np.indices(season.units.shape, np.int32).reshape(4, -1)
    keys = {
        "group": labels([styles.group]).gather(np.zeros_like(style)),
        "style": labels(styles.names).gather(style),
        "store": labels(stores.names).gather(store),
        "week": np.datetime64(SEASON_START) + 7 * week,
        "size": labels(styles.kind.run.labels).gather(size),
    }
    counts = {"units": season.units, "stock": season.stock, "demand": demand.shoppers, "lost": season.lost}
    cells = pl.DataFrame(keys | {name: count.ravel() for name, count in counts.items()})
    return cells if stores.trading.all() else cells.filter(stores.trading[store, week])


def _true_curves(styles: _Styles, stores: Stores, demand: Demand) -> pl.DataFrame:
    store, size = np.indices(demand.expected.shape).reshape(2, -1)
    keys = {"store": np.array(stores.names)[store], "size": np.array(styles.kind.run.labels)[size]}
    figures = {"share": normalised(demand.expected), "demand": demand.expected, "season_demand": demand.whole_season}
    return pl.DataFrame(styles.columns | keys | {name: figure.ravel() for name, figure in figures.items()})


def _products(styles: _Styles, season: Season) -> pl.DataFrame:
    """A row for each style and size, with its closing stock in the warehouse."""
    style, size = np.indices(season.warehouse.shape).reshape(2, -1)
    keys = {"style": np.array(styles.names)[style], "size": np.array(styles.kind.run.labels)[size]}
    return pl.DataFrame(styles.columns | keys | {"closing_stock": season.warehouse.ravel()})
