"""Web shops and chains, simulated day by day, that break the assumptions of a tidy model of stock-outs.

Nothing here comes from sizerun. Arrays have the axes (day or week, style, store, size), or the last three.
"""

from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

SIZES = {"tops": ["XS", "S", "M", "L", "XL", "XXL"], "dresses": ["8", "10", "12", "14", "16", "18"]}
STEPS = np.arange(6) - 2.5
FIRST_MONDAY = date(2026, 1, 5)
KEYS = ["group", "style", "store", "size"]
ONLINE = "Online"


@dataclass(frozen=True)
class Setting:
    """What kind of shop to simulate. The seed draws everything else."""

    kind: str  # "web shop" or "chain"
    rate: float  # units wanted of a style in a store and week, on average
    replenished: bool = False
    never_out: bool = False  # endless stock, and demand that drifts more and dies away
    order_share: float = 0.0  # of the shoppers whose size is out, those who order it, which counts as a sale
    delay: int = 0  # days by which deliveries come later than the usual Monday morning
    online_store: bool = False  # the chain's first store is a large web shop

    @property
    def is_chain(self):
        return self.kind == "chain"


@dataclass(frozen=True)
class Shop:
    """A season's sales, and the truth behind them."""

    sales: pl.DataFrame  # KEYS, week, units: only where something sold
    weeks: pl.DataFrame  # KEYS, week, expected, wanted and the arrays of `trade`: every week since the launch
    curves: pl.DataFrame  # group, size, share, demand: of the expected demand while styles were on offer

    @property
    def stock(self):
        """The true closing stock of every week."""
        return self.weeks.select(*KEYS, "week", "closing_stock")

    @property
    def lost_units(self):
        """Units wanted in a size that was out, for which no other was taken."""
        return self.weeks["lost"].sum()


def normalise(weights):
    return weights / weights.sum(axis=-1, keepdims=True)


def lognormal(rng, spread, shape):
    """Factors with a mean of 1."""
    return rng.lognormal(-(spread**2) / 2, spread, shape)


def draw_launches(rng, weeks, styles, stores):
    """The day on which each store gets each style: a Monday, and for some stores a late one."""
    launch = rng.integers(0, weeks // 2, (styles, 1)) * (rng.random((styles, 1)) < 0.65)
    late = rng.integers(1, 5, (styles, stores)) * (rng.random((styles, stores)) < 0.2)
    return 7 * (launch + late)


def draw_traffic(rng, setting, weeks, launch):
    """Demand by day, style and store, relative to the shelf's usual level."""
    styles, stores = launch.shape
    day = np.arange(7 * weeks)[:, None, None]
    age = np.maximum(day + 1 - launch.min(axis=1, keepdims=True), 0) / 7
    rise = rng.uniform(0.2, 3, (styles, 1))
    fade = rng.uniform(*((2, 8) if setting.never_out else (6, 40)), (styles, 1))
    life = -np.expm1(-age / rise) * np.exp(-age / fade)

    drift = rng.normal(0, 0.25 if setting.never_out else 0.12, (weeks, styles, stores)).cumsum(axis=0)
    bursts = lognormal(rng, rng.uniform(0.2, 0.5), (weeks, styles, stores))
    promotions = np.where(rng.random((weeks, styles, 1)) < 0.06, rng.uniform(1.5, 3, (weeks, styles, 1)), 1)
    footfall = lognormal(rng, 0.15, (weeks, 1, stores))
    weekly = np.exp(drift) * bursts * promotions * footfall
    marked_down = rng.random(styles) < 0.6
    weekly[-rng.integers(3, 6) :, marked_down] *= rng.uniform(1.4, 2.2)

    weekdays = np.tile([0.7, 0.7, 0.8, 0.9, 1.2, 1.7, 1.0], weeks)[:, None, None]
    launched = day >= launch
    traffic = life * weekly.repeat(7, axis=0) * weekdays * launched
    return traffic / (traffic.sum() / launched.sum())


def draw_curves(rng, group, stores):
    """Each group's usual curve, and the curve of each style in each store."""
    centre, width = rng.uniform(-0.6, 0.4, (len(SIZES), 1)), rng.uniform(1.1, 1.5, (len(SIZES), 1))
    usual = np.exp(-(((STEPS - centre) / width) ** 2) / 2) * lognormal(rng, 0.1, (len(SIZES), len(STEPS)))
    fit, lean = rng.normal(0, 0.1, (len(group), 1, 1)), rng.normal(0, 0.12, (stores, 1))
    quirks = lognormal(rng, 0.08, (len(group), 1, len(STEPS)))
    return normalise(usual), normalise(usual[group, None] * np.exp((fit + lean) * STEPS) * quirks)


def draw_buy_curves(rng, usual):
    """The wrong curves that the groups are bought on: nearly flat packs, or a tilt to one end."""
    if rng.random() < 0.5:
        return normalise(usual ** rng.uniform(0.2, 0.5))
    tilt = rng.choice([-1, 1], (len(usual), 1)) * rng.uniform(0.2, 0.35, (len(usual), 1))
    return normalise(usual * np.exp(tilt * STEPS))


def whole_units(plan):
    """A store that gets a style gets at least one of each size."""
    return np.maximum(np.rint(plan), 1).astype(int)


class SingleBuy:
    """Everything goes to the stores at the launch."""

    lead_days = 1

    def __init__(self, plan):
        self.first = whole_units(plan)

    def order(self, week, position, sold, on_offer):
        return np.zeros_like(position)

    def can_supply(self):
        return False


class Warehouse:
    """A part of the buy is held back, and tops the stores up to their first delivery each week while it lasts."""

    lead_days = 1

    def __init__(self, plan, rng):
        self.rng = rng
        self.first = whole_units(rng.uniform(0.25, 0.4) * plan)
        self.reserve = np.maximum(np.rint(plan.sum(axis=1)).astype(int) - self.first.sum(axis=1), 0)

    def order(self, week, position, sold, on_offer):
        queue = self.rng.permutation(position.shape[1])
        wanted = (np.maximum(self.first - position, 0) * on_offer)[:, queue]
        ahead = wanted.cumsum(axis=1) - wanted
        sent = np.clip(self.reserve[:, None] - ahead, 0, wanted)
        self.reserve -= sent.sum(axis=1)
        return sent[:, queue.argsort()]

    def can_supply(self):
        return self.reserve[:, None] > 0


class Supplier:
    """Each style is reordered every fourth week, as deep as its recent sales suggest, on the curve of the buy."""

    def __init__(self, plan, rng):
        self.first = whole_units(rng.uniform(0.5, 0.75) * plan)
        self.curve = normalise(plan)
        self.turn = rng.integers(0, 4, (len(plan), 1, 1))
        lead_weeks = int(rng.integers(2, 5))
        self.lead_days = 7 * lead_weeks + 1
        self.cover_weeks = lead_weeks + 7  # four until the next order, and three in hand

    def order(self, week, position, sold, on_offer):
        recent_rate = sold[-4:].mean(axis=0).sum(axis=-1, keepdims=True)
        target = np.rint(self.cover_weeks * recent_rate * self.curve).astype(int)
        return np.maximum(target - position, 0) * on_offer * (week % 4 == self.turn)

    def can_supply(self):
        return True


def serve(rng, wanted, on_hand, substitution, order_share):
    """One day's shoppers. Returns the units taken from the shelf, those ordered instead, and those lost."""
    taken = np.minimum(wanted, on_hand)
    ordered = rng.binomial(wanted - taken, order_share)
    lost = wanted - taken - ordered
    willing = rng.binomial(lost, substitution)
    up = rng.binomial(willing, 0.6)
    smaller, larger = np.s_[..., :-1], np.s_[..., 1:]
    for trying, own, other in ((up, smaller, larger), (willing - up, larger, smaller)):
        swapped = np.minimum(trying[own], (on_hand - taken)[other])
        taken[other] += swapped
        lost[own] -= swapped
    return taken, ordered, lost


def trade(rng, setting, wanted, launch, supply):
    """Plays the season, and returns arrays by week, style, store and size.

    `units` includes `ordered`. `out` says that a size on offer ended some day of the week with no stock.
    `in_transit` was sent or ordered but had not come by the week's end.
    """
    days, *shelves = wanted.shape
    substitution = rng.uniform(0.05, 0.3)
    pulls_broken_runs = rng.random() < 0.35
    lead_days = supply.lead_days + setting.delay
    counts = ["units", "ordered", "lost", "receipts", "closing_stock", "in_transit"]
    log = {name: np.zeros((days // 7, *shelves), int) for name in counts}
    log |= {name: np.zeros((days // 7, *shelves), bool) for name in ("out", "on_offer")}
    due = np.zeros((days + lead_days, *shelves), int)
    on_hand = np.zeros(shelves, int)
    pulled = np.zeros((*launch.shape, 1), bool)

    for day in range(days):
        week = day // 7
        on_offer = (launch[..., None] <= day) & ~pulled
        received = (due[day] + supply.first * (launch[..., None] == day)) * on_offer
        on_hand += received
        taken, ordered, lost = serve(rng, wanted[day] * on_offer, on_hand, substitution, setting.order_share)
        on_hand -= taken
        for name, units in {"units": taken + ordered, "ordered": ordered, "lost": lost, "receipts": received}.items():
            log[name][week] += units
        log["out"][week] |= on_offer & (on_hand == 0)
        if day % 7 < 6:
            continue

        coming = due[day + 1 :].sum(axis=0)
        sent = supply.order(week, on_hand + coming, log["units"][: week + 1], on_offer)
        due[day + lead_days] += sent
        log["on_offer"][week] = on_offer
        log["closing_stock"][week] = on_hand
        log["in_transit"][week] = (coming + sent) * on_offer
        if pulls_broken_runs:
            obtainable = (on_hand + coming + sent > 0) | supply.can_supply()
            pulled |= on_offer & (obtainable.mean(axis=-1, keepdims=True) < 0.5)
            on_hand *= ~pulled
    return log


def tabulate(log, launch, group, store_names):
    """A row for each size in each week since its store got the style."""
    weeks = np.arange(len(log["units"]))[:, None, None, None]
    launched = np.broadcast_to(7 * weeks >= launch[..., None], log["units"].shape)
    week, style, store, size = np.nonzero(launched)
    labels = pl.Series([label for run in SIZES.values() for label in run])
    keys = {
        "group": pl.Series(list(SIZES)).gather(group[style]),
        "style": pl.Series([f"ST{number:03}" for number in range(len(group))]).gather(style),
        "store": pl.Series(store_names).gather(store),
        "size": labels.gather(group[style] * len(STEPS) + size),
        "week": np.datetime64(FIRST_MONDAY) + 7 * week,
    }
    return pl.DataFrame(keys | {name: values[launched] for name, values in log.items()})


def simulate_shop(setting, seed):
    """One season. Settings that differ only in their supply or their orders share their demand for a seed."""
    rng = np.random.default_rng([seed, setting.is_chain, round(10 * setting.rate)])
    weeks = int(rng.integers(16, 27))
    styles, stores = rng.integers((30, 18), (41, 23)) if setting.is_chain else (rng.integers(60, 121), 1)
    group = np.arange(styles) % len(SIZES)
    store_names = [f"Store {number + 1:02}" for number in range(stores)]
    volume = lognormal(rng, 0.45, stores)
    if setting.online_store or not setting.is_chain:
        store_names[0], volume[0] = ONLINE, 6
    level = setting.rate * lognormal(rng, 0.6, (styles, 1)) * volume / volume.mean()

    launch = draw_launches(rng, weeks, styles, stores)
    usual, curves = draw_curves(rng, group, stores)
    expected = (draw_traffic(rng, setting, weeks, launch) * level / 7)[..., None] * curves
    pairs = rng.uniform(0.03, 0.12)
    baskets = rng.poisson(expected / (1 + pairs))
    wanted = baskets + rng.binomial(baskets, pairs)

    # The buyer knows the stores' volumes, but a style's appeal only roughly and its drift not at all.
    depth = rng.uniform(0.9, 1.25) * lognormal(rng, 0.35, (styles, 1)) * (1000 if setting.never_out else 1)
    plan = (depth * level * (weeks - launch / 7))[..., None] * draw_buy_curves(rng, usual)[group, None]
    if setting.replenished:
        supply = Warehouse(plan, rng) if setting.is_chain else Supplier(plan, rng)
    else:
        supply = SingleBuy(plan)

    log = trade(rng, setting, wanted, launch, supply)
    for name, daily in {"expected": expected, "wanted": wanted}.items():
        log[name] = daily.reshape(weeks, 7, *curves.shape).sum(axis=1) * log["on_offer"]
    cells = tabulate(log, launch, group, store_names)
    demand = cells.group_by("group", "size", maintain_order=True).agg(demand=pl.sum("expected"))
    return Shop(
        sales=cells.filter(pl.col("units") > 0).select(*KEYS, "week", "units"),
        weeks=cells,
        curves=demand.with_columns(share=pl.col("demand") / pl.sum("demand").over("group")),
    )
