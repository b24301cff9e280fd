"""A season in a chain of stores. Stock is bought on a wrong curve, and sizes sell out as demand dictates."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from sizerun.runtime.arrays import Floats, Ints

_GROUPS = {
    "T-shirts": ["XS", "S", "M", "L", "XL", "XXL"],
    "Dresses": ["6", "8", "10", "12", "14", "16", "18"],
    "Jeans": ["26", "28", "30", "32", "34", "36", "38"],
    "Trainers": ["37", "38", "39", "40", "41", "42", "43", "44"],
    "Knitwear": ["XS", "S", "M", "L", "XL", "XXL"],
    "Jackets": ["XS", "S", "M", "L", "XL"],
}
_SEASON_START = date(2026, 3, 2)


@dataclass(frozen=True)
class ChainSettings:
    groups: int = 4
    styles: int = 20
    """In each group."""
    stores: int = 40
    weeks: int = 14
    rate: float = 2.0
    """The mean demand for one style in one store in one week."""
    cover: float = 0.9
    """Units bought over units wanted."""
    replenish: bool = False
    """Whether stores are topped up each week from a warehouse, or get the whole buy at once."""
    burst: float = 0.5
    """The variance of a style's luck in one store in one week."""
    markdown: float = 1.8
    """The lift in demand during each style's last weeks."""
    wrong_buy: float = 0.3
    """How far the bought curve is from the true one, as a standard deviation of log shares."""
    substitution: float = 0.25
    """The part of the shoppers who try the next size up or down when theirs is out."""
    lean: float = 0.25
    """The standard deviation of a store's lean, in sizes."""
    quirk: float = 0.04
    """The standard deviation of a store's own log shares in one group, beyond its lean."""
    style_fit: float = 0.0
    """The standard deviation of a style's own fit, in sizes."""
    seed: int = 0


@dataclass(frozen=True)
class Chain:
    cells: pl.DataFrame
    """A row for each `style`, `store`, `week` and `size`: its `group`, the `stock` that was there to sell,
    the `units` sold, and what no shop sees: the `demand`, and the units `lost`."""
    store_curves: pl.DataFrame
    """The true `share` of each `group`, `store` and `size`, and the `demand` that it stands for."""

    @property
    def curves(self) -> pl.DataFrame:
        """The true `share` of each `group` and `size` over the whole chain."""
        totals = self.store_curves.group_by("group", "size", maintain_order=True).agg(pl.sum("demand"))
        return totals.with_columns(share=pl.col("demand") / pl.sum("demand").over("group"))

    @property
    def sales(self) -> pl.DataFrame:
        """The cells as a shop would know them."""
        return self.cells.drop("demand", "lost")

    def misplaced(self, curves: pl.DataFrame, column: str = "share") -> float:
        """The part of the demand that some curves, by group or by group and store, put in the wrong size."""
        keys = ["group", "store"] if "store" in curves.columns else ["group"]
        truth = self.store_curves if "store" in keys else self.curves
        both = truth.join(curves.select(*keys, "size", guess=column), [*keys, "size"], "left")
        wrong = (pl.col("guess").fill_null(0) - pl.col("share")).abs() * pl.sum("demand").over(keys)
        return float(both.select(wrong.sum() / 2 / pl.sum("demand")).item())


def simulate_chain(settings: ChainSettings | None = None) -> Chain:
    settings = settings or ChainSettings()
    random = np.random.default_rng(settings.seed)
    traffic, lean = _lognormal(random, 0.5, settings.stores), random.normal(0, settings.lean, settings.stores)
    groups = [_group(number, traffic, lean, settings, random) for number in range(settings.groups)]
    cells, curves = (pl.concat(frames, rechunk=True) for frames in zip(*groups, strict=True))
    return Chain(cells, curves)


def _lognormal(random: np.random.Generator, spread: float, shape: int | tuple[int, ...]) -> Floats:
    return random.lognormal(-(spread**2) / 2, spread, shape)


def _normalised(weights: Floats) -> Floats:
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def _group(
    number: int, traffic: Floats, lean: Floats, settings: ChainSettings, random: np.random.Generator
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Arrays here have the axes (style, store, week, size), or the first few of them and size."""
    name, sizes = list(_GROUPS.items())[number % len(_GROUPS)]
    name += f" {number // len(_GROUPS) + 1}" * (number >= len(_GROUPS))
    styles, stores, weeks, steps = settings.styles, settings.stores, settings.weeks, np.arange(len(sizes))
    middle, width = steps.mean() + random.normal(0, 0.3), len(sizes) * random.uniform(0.19, 0.25)
    ripple = _lognormal(random, 0.08, len(sizes))

    def curve(shift: Floats) -> Floats:
        return _normalised(ripple * np.exp(-(((steps - middle - shift[..., None]) / width) ** 2) / 2))

    shift = lean + random.normal(0, settings.lean / 4, stores) + random.normal(0, settings.style_fit, (styles, 1))
    shares = _normalised(curve(shift) * _lognormal(random, settings.quirk, (stores, len(sizes))))
    popularity, week = _lognormal(random, 0.6, (styles, 1)), np.arange(weeks)
    life = np.exp(-random.uniform(0, 0.12, (styles, 1)) * week) * _lognormal(random, 0.15, weeks)
    life *= np.where(week >= random.uniform(0.6, 0.9, (styles, 1)) * weeks, settings.markdown, 1)
    season = settings.rate * weeks * popularity * traffic * _lognormal(random, 0.25, (styles, stores))
    level = season[..., None] * _normalised(life)[:, None, :]
    if settings.burst:
        level *= random.gamma(1 / settings.burst, settings.burst, level.shape)
    demand = random.poisson(level[..., None] * shares[:, :, None, :])

    tilt = random.choice([-1, 1]) * settings.wrong_buy * random.uniform(0.5, 1.5)
    bought = _normalised(curve(np.array(tilt * width)) * _lognormal(random, settings.wrong_buy, len(sizes)))
    plan = settings.cover * settings.rate * weeks * popularity * _lognormal(random, 0.3, (styles, 1)) * traffic
    stock, units, lost = _sell(demand, plan[..., None] * bought, settings, random)

    at = np.indices(demand.shape, np.int32).reshape(4, -1)
    shop = _labels([f"Store {store + 1:0{len(str(stores))}}" for store in range(stores)])
    cells = {
        "group": _labels([name]).gather(0 * at[0]),
        "style": _labels([f"{name} {style + 101}" for style in range(styles)]).gather(at[0]),
        "store": shop.gather(at[1]),
        "week": np.datetime64(_SEASON_START) + 7 * at[2],
        "size": _labels(sizes).gather(at[3]),
    }
    counts = {"units": units, "stock": stock, "demand": demand, "lost": lost}
    wanted = (season[..., None] * shares).sum(axis=0)
    store, size = np.indices(wanted.shape).reshape(2, -1)
    curves = {"group": name, "store": shop.gather(store).cast(pl.String), "size": np.array(sizes)[size]}
    return (
        pl.DataFrame(cells | {key: value.ravel() for key, value in counts.items()}),
        pl.DataFrame(curves | {"share": _normalised(wanted).ravel(), "demand": wanted.ravel()}),
    )


def _labels(names: list[str]) -> pl.Series:
    return pl.Series(names, dtype=pl.Categorical)


def _sell(demand: Ints, plan: Floats, settings: ChainSettings, random: np.random.Generator) -> tuple[Ints, Ints, Ints]:
    """The stock, the units sold and the units lost in each cell."""
    stock, units, lost = np.zeros_like(demand), np.zeros_like(demand), np.zeros_like(demand)
    # With replenishment a store holds two weeks' plan, and the rest of the buy waits in the warehouse.
    target = np.ceil(2 * plan / settings.weeks if settings.replenish else plan - random.random(plan.shape)).astype(int)
    shelf, warehouse = target.copy(), np.maximum(np.round((plan - target).sum(axis=1, keepdims=True)), 0)
    for week in range(settings.weeks):
        if settings.replenish:
            short = target - shelf
            sent = random.binomial(short, np.minimum(warehouse / np.maximum(short.sum(axis=1, keepdims=True), 1), 1))
            shelf, warehouse = shelf + sent, np.maximum(warehouse - sent.sum(axis=1, keepdims=True), 0)
        stock[:, :, week] = shelf
        unmet = np.maximum(demand[:, :, week] - shelf, 0)
        shelf = shelf - (demand[:, :, week] - unmet)
        trying = random.binomial(unmet, settings.substitution)
        up = random.binomial(trying, 0.5)
        for tries, wanted, taken in (
            (up, np.s_[..., :-1], np.s_[..., 1:]),
            (trying - up, np.s_[..., 1:], np.s_[..., :-1]),
        ):
            moved = np.minimum(tries[wanted], shelf[taken])
            shelf[taken] -= moved
            unmet[wanted] -= moved
        units[:, :, week], lost[:, :, week] = stock[:, :, week] - shelf, unmet
    return stock, units, lost
