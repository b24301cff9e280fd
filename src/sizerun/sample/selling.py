"""A season's trading, week by week: deliveries, sales, substitution and sell-outs."""

from dataclasses import dataclass

import numpy as np

from sizerun.runtime.arrays import Flags, Floats, Ints
from sizerun.sample.demand import Demand
from sizerun.sample.groups import SizeRun
from sizerun.sample.settings import ChainSettings


@dataclass(frozen=True)
class Season:
    """What came of a buy. The first three have the axes (styles, stores, weeks, sizes)."""

    stock: Ints
    """What was there to sell."""
    units: Ints
    lost: Ints
    warehouse: Ints
    """(styles, sizes): its closing stock."""


def sell(demand: Demand, run: SizeRun, trading: Flags, settings: ChainSettings, random: np.random.Generator) -> Season:
    """Play out a season.

    Args:
        demand: The shoppers and the buy.
        run: The sizes.
        trading: (stores, weeks): whether each store is open.
        settings: The chain's.
        random: The source of chance.
    """
    stock, units, lost = (np.zeros_like(demand.shoppers) for _ in range(3))
    opening = trading.argmax(axis=1)
    # A new store is bought for from its opening. That another would close was not known in time.
    bought = demand.buy * (1 - opening / settings.weeks)[:, None]
    reserve, plan = np.round(settings.reserve * bought.sum(axis=1)), (1 - settings.reserve) * bought
    if settings.replenish:  # a store holds two weeks' plan, and the rest waits in the warehouse
        target = np.ceil(2 * plan / (settings.weeks - opening)[:, None]).astype(int)
        warehouse = np.maximum(np.round((plan - target).sum(axis=1)), 0)
    else:
        target, warehouse = np.ceil(plan - random.random(plan.shape)).astype(int), np.zeros_like(reserve)
    shelf = np.zeros_like(target)
    for week in range(settings.weeks):
        shut = ~trading[:, week]
        warehouse += shelf[:, shut].sum(axis=1)
        shelf[:, shut], shelf[:, opening == week] = 0, target[:, opening == week]
        if settings.replenish:
            sent = _top_up((target - shelf) * trading[:, week, None], warehouse, random)
            shelf, warehouse = shelf + sent, np.maximum(warehouse - sent.sum(axis=1), 0)
        stock[:, :, week] = shelf
        unmet = np.maximum(demand.shoppers[:, :, week] - shelf, 0)
        shelf = shelf - (demand.shoppers[:, :, week] - unmet)
        _substitute(unmet, shelf, run, settings.substitution, random)
        units[:, :, week], lost[:, :, week] = stock[:, :, week] - shelf, unmet
    return Season(stock, units, lost, (warehouse + reserve).astype(int))


def _top_up(short: Ints, warehouse: Floats, random: np.random.Generator) -> Ints:
    """(styles, stores, sizes): the units sent. Where the warehouse has too few, each store has the same chance."""
    chance = np.minimum(warehouse / np.maximum(short.sum(axis=1), 1), 1)
    return random.binomial(short, chance[:, None])


def _substitute(unmet: Ints, shelf: Ints, run: SizeRun, willing: float, random: np.random.Generator) -> None:
    """Take from both arrays the shoppers who settle for a neighbouring size. Each tries one, chosen at random."""
    trying = [random.binomial(unmet, willing)]
    if run.cuts > 1:
        in_cut = random.binomial(trying[0], 0.5)
        trying = [trying[0] - in_cut, in_cut]
    for along, (smaller, larger) in zip(trying, run.neighbours, strict=True):
        up = random.binomial(along, 0.5)
        for tries, wanted, taken in ((up, smaller, larger), (along - up, larger, smaller)):
            moved = np.minimum(tries[..., wanted], shelf[..., taken])
            shelf[..., taken] -= moved
            unmet[..., wanted] -= moved
