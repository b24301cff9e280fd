"""Orders and returns in a web shop. People order the size that they believe in, and the garment has its own."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from sizerun.runtime.arrays import Flags, Floats, Ints
from sizerun.sample.assortment import adopt_styles, invent_styles

_LAST_DAY = np.datetime64("2026-06-07")
_OUTCOMES = ["kept", "returned", "too_small", "too_large", "cancelled"]
_KEPT, _RETURNED, _TOO_SMALL, _TOO_LARGE, _CANCELLED = range(5)
_LINES_IN_A_VISIT = 1.7  # measured, since second sizes and reorders add lines and sizes out of range remove them
_DAYS_ON_SALE = 365
_CUT_SPREAD = 0.22  # of the lengths or cups on offer, for one standard deviation of the body


@dataclass(frozen=True)
class WebshopSettings:
    """The size of a web shop, and how its shoppers behave."""

    customers: int = 4_000
    orders: int = 30_000
    """The number of order lines, roughly."""
    brands: int = 12
    categories: int = 6
    styles: int = 240
    size_systems: int = 2
    """The most that one category is sold in."""
    days: int = 540
    shared: float = 0.12
    """The part of the accounts that two people use."""
    gifts: float = 0.04
    body_data: float = 0.4
    """The part of the customers who give their height and weight."""
    queries: int = 200
    seed: int = 0


LARGE_WEBSHOP = WebshopSettings(260_000, 5_700_000, brands=2_000, categories=60, styles=100_000, size_systems=80)


@dataclass(frozen=True)
class Webshop:
    """What a web shop would export, and the truth behind it."""

    orders: pl.DataFrame
    """A row for each line, by date: `id`, `date`, `customer` (null for a guest), `style`, `size`, `outcome` and
    `outcome_date` (null while unknown), `market`, `height_cm` and `weight_kg`."""
    catalog: pl.DataFrame
    """A row for each size on offer, from small to large: `style`, `brand`, `category`, `fit` and `size`."""
    truth: pl.DataFrame
    """Aligned with the orders: `id`, the wearer's `true_size`, `gift`, `shared`, and the `person` who ordered."""
    offsets: pl.DataFrame
    """Each style's whole `shift` and its `brand_shift`, in sizes. Above zero, it runs small."""
    queries: pl.DataFrame
    """A `customer`, one in twenty of them new, a `style` on sale at the end, and the main person's `true_size`."""


def simulate_webshop(settings: WebshopSettings | None = None, styles: pl.DataFrame | None = None) -> Webshop:
    """Make up a web shop's orders. Shoppers may misjudge their size, but they know their length or cup.

    Args:
        settings: By default, 30,000 order lines from 4,000 customers.
        styles: Rows of `style`, `group` and `size`, to stand in for the invented styles, categories and systems.
            Those whose `kind` is `kids` are bought for the shopper's child.
    """
    settings = settings or WebshopSettings()
    random = np.random.default_rng(settings.seed)
    table, world = _populated(settings, styles, random)
    lines = _order(world, settings, random)
    account, style, person, wearer = (lines[name].to_numpy() for name in ("account", "style", "person", "wearer"))
    catalog = table.select("style", "brand", "category", "fit", size="sizes").explode("size").cast(pl.Categorical)
    ordered, settled = (_LAST_DAY + 1 - settings.days + lines[name].to_numpy() for name in ("day", "settled"))
    orders = catalog.select("style", "size")[world.product(wearer, style, lines["size"].to_numpy())].with_columns(
        date=ordered, outcome=pl.Series(_OUTCOMES, dtype=pl.Categorical).gather(lines["outcome"]), outcome_date=settled
    )
    orders = orders.with_columns(
        pl.when(pl.Series(settled <= _LAST_DAY)).then(pl.col("outcome", "outcome_date")).name.keep(),
        *world.accounts[account],
        id=np.arange(1, lines.height + 1),
    ).select("id", "date", "customer", "style", "size", "outcome", "outcome_date", "market", "height_cm", "weight_kg")
    true_size = catalog["size"].gather(world.product(wearer, style, lines["true"].to_numpy()))
    truth = orders.select("id", true_size=true_size, gift=lines["gift"], shared=world.shared[account], person=person)

    new, known = settings.queries // 20, np.unique(account[account < settings.customers])
    asking = np.r_[random.permutation(known)[: settings.queries - new], settings.customers + np.arange(new)]
    wanted = world.browse(np.full(len(asking), settings.days - 1), np.full(len(asking), -1), random)
    answers = catalog[world.fitting(2 * asking, wanted)]
    queries = answers.select(customer=world.accounts["customer"].gather(asking), style="style", true_size="size")
    offsets = table.select(pl.col("style", "brand", "category").cast(pl.Categorical), "shift", "brand_shift")
    return Webshop(orders, catalog, truth, offsets, queries)


def fitting_sizes(settings: WebshopSettings, pairs: pl.DataFrame) -> pl.Series:
    """In the shop with some `settings`, the size that fits for some `pairs` of a `customer` and a `style`."""
    table, world = _populated(settings, None, np.random.default_rng(settings.seed))
    style = pairs["style"].cast(pl.String).cast(pl.Enum(table["style"])).to_physical().to_numpy()
    account = pairs["customer"].cast(pl.String).str.strip_prefix("C").cast(pl.Int64).to_numpy() - 1
    return table["sizes"].explode().gather(world.fitting(2 * account, style))


def _populated(
    settings: WebshopSettings, styles: pl.DataFrame | None, random: np.random.Generator
) -> tuple[pl.DataFrame, "_World"]:
    if styles is None:
        table = invent_styles(settings.styles, settings.brands, settings.categories, settings.size_systems, random)
    else:
        table = adopt_styles(styles, settings.brands, random)
    return table, _World(table, settings, random)


class _World:
    """Account a holds the people 2a and 2a + 1. The customers come first, then the queries' new ones, then guests."""

    def __init__(self, styles: pl.DataFrame, settings: WebshopSettings, random: np.random.Generator) -> None:
        self.style = {column.name: column.to_numpy() for column in styles if column.dtype.is_numeric()}
        sizes, slots = (styles[name].list.len().to_numpy().astype(int) for name in ("sizes", "grid"))
        self.top, self.days = slots // self.style["cuts"] - 1, settings.days
        self.first_slot = np.cumsum(slots) - slots
        self.products = np.concatenate(styles["grid"].to_list()) + (np.cumsum(sizes) - sizes).repeat(slots)
        self.launch = random.integers(-_DAYS_ON_SALE // 2, settings.days, styles.height)
        self.popularity = random.lognormal(0, 0.9, styles.height)

        self.named = settings.customers + settings.queries // 20
        count = self.named + settings.orders // 100 + 1
        market, self.shared = random.choice(3, count, p=[0.6, 0.28, 0.12]), random.random(count) < settings.shared
        self.shared[self.named :] = False
        self.favourites = random.choice(self.style["brand_number"], (count, 2))
        height, girth, pear, foot, liking = random.normal(size=(5, 2 * count))
        height, girth = height + np.array([0, 0.3, -0.2])[market].repeat(2), np.expm1(0.15 * girth) / 0.15 - 0.07
        build = 0.3 * height + 0.85 * girth
        measures = [build - 0.3 * pear, build + 0.3 * pear, 0.65 * height + 0.25 * girth + 0.7 * foot]
        own = np.stack(measures, axis=1) + liking[:, None] * [0.25, 0.2, 0.1]
        # These come from a stream of their own, which leaves a seed's shop the same whether or not it uses them.
        leg, bust, child = random.spawn(1)[0].normal(size=(3, 2 * count))
        self.body = np.column_stack([own, 0.9 * height + 0.4 * leg, 0.4 * girth + 0.9 * bust, child])
        self.delusion = np.pad(random.normal(-0.05, 0.2, (2 * count, 3)), [(0, 0), (0, 3)])
        # The noise of a pair is looked up, so that one person needs the same size each time they buy one style.
        self.person_key, self.style_key = (random.integers(2**16, size=size) for size in (2 * count, styles.height))
        self.noise = random.normal(0, 0.15, 2**16)

        told = (random.random(count) < settings.body_data) & (np.arange(count) < self.named)
        centimetres = 168 + 7.5 * height[::2]
        kilograms = np.maximum(24.5 + 3.6 * girth[::2], 17) * (centimetres / 100) ** 2
        names = [f"C{number + 1:05}" if number < self.named else None for number in range(count)]
        stated = random.normal([centimetres, kilograms], [0.012 * centimetres, 0.05 * kilograms]).round()
        stated[:, ~told] = np.nan
        self.accounts = pl.select(
            customer=pl.Series(names, dtype=pl.Categorical),
            market=pl.Series(["GB", "DE", "FR"], dtype=pl.Categorical).gather(market),
            height_cm=pl.Series(stated[0], nan_to_null=True),
            weight_kg=pl.Series(stated[1], nan_to_null=True),
        )

    def usual(self, wearer: Ints, style: Ints) -> Floats:
        """The size that a body would take in a style with no offset, in steps from the smallest on offer."""
        body = self.body[wearer, self.style["part"][style]]
        return np.asarray(self.style["middle"][style] + self.style["spread"][style] * body)

    def need(self, wearer: Ints, style: Ints) -> Floats:
        noise = self.noise[self.person_key[wearer] ^ self.style_key[style]]
        return np.asarray(self.usual(wearer, style) + self.style["shift"][style] + noise)

    def nearest(self, size: Floats, style: Ints) -> Ints:
        return np.asarray(np.clip(np.rint(size), 0, self.top[style]), int)

    def product(self, wearer: Ints, style: Ints, step: Ints) -> Ints:
        """The catalog's row for a style at a step in size, in the wearer's own length or cup."""
        cuts = self.style["cuts"][style]
        cut = (cuts - 1) / 2 + _CUT_SPREAD * cuts * self.body[wearer, self.style["cut_part"][style]]
        slot = step * cuts + np.clip(np.rint(cut), 0, cuts - 1).astype(int)
        return np.asarray(self.products[self.first_slot[style] + slot])

    def fitting(self, wearer: Ints, style: Ints) -> Ints:
        """The catalog's row for the size of a style that fits the wearer."""
        return self.product(wearer, style, self.nearest(self.need(wearer, style), style))

    def browse(self, day: Ints, brand: Ints, random: np.random.Generator) -> Ints:
        """A style on sale each day, by popularity: from `brand` where that has one, and otherwise from any."""
        # Each style is listed under its brand and under brand -1, by launch, so that a choice is one slice.
        span, count = self.days + 2 * _DAYS_ON_SALE, len(self.launch)
        keys = np.r_[self.launch - span, self.launch + span * self.style["brand_number"]]
        listed = np.argsort(keys, kind="stable")
        keys, mass = keys[listed], np.r_[0, np.cumsum(self.popularity[listed % count])]
        own, every = (np.searchsorted(keys, [at - _DAYS_ON_SALE, at + 1]) for at in (day + span * brand, day - span))
        start, stop = mass[np.where(own[0] < own[1], own, every)]
        return np.asarray(listed[np.searchsorted(mass, random.uniform(start, stop), "right") - 1] % count)


def _visits(world: _World, settings: WebshopSettings, random: np.random.Generator) -> tuple[Ints, Ints]:
    """The account and the day of each visit. Some customers joined before the first day."""
    count, customers, days = round(settings.orders / _LINES_IN_A_VISIT), settings.customers, settings.days
    joined = np.maximum(random.integers(-days // 2, days, len(world.shared)), 0)
    activity = (random.lognormal(0, 1.1, len(joined)) * (days - joined) * (1 + world.shared / 2))[:customers]
    once = np.r_[world.named : len(joined), :customers][:count]
    account = np.r_[once, random.choice(customers, count - len(once), p=activity / activity.sum())]
    joining = (np.arange(count) < len(once)) & (joined[account] > 0)
    return account, np.where(joining, joined[account], random.integers(joined[account], days))


def _order(world: _World, settings: WebshopSettings, random: np.random.Generator) -> pl.DataFrame:
    """The order lines by day, with sizes as steps from the style's smallest."""
    account, day = _visits(world, settings, random)
    basket = random.geometric(0.68, len(account))
    account, day = account.repeat(basket), day.repeat(basket)

    def chance(share: float | Floats) -> Flags:
        return random.random(len(account)) < share

    person, gift = (world.shared[account] & chance(0.4)).astype(np.int8), chance(settings.gifts)
    wearer = np.where(gift, random.integers(len(world.body), size=len(account)), 2 * account + person)
    favourites = world.favourites[account]
    style = world.browse(day, np.where(chance(0.45), np.where(chance(0.65), *favourites.T), -1), random)
    top, need, vanity = world.top[style], world.need(wearer, style), world.style["brand_shift"][style]
    familiar = (favourites == world.style["brand_number"][style, None]).any(axis=1) & ~gift
    aware = np.where(familiar, 0.6, 0.2) * vanity + 0.25 * (world.style["shift"][style] - vanity)
    belief = world.usual(wearer, style) + aware + world.delusion[wearer, world.style["part"][style]]
    belief += random.normal(0, np.where(gift, 0.7, 0.25))
    size, true = world.nearest(belief, style), world.nearest(need, style)
    buys, cancelled = (belief > -0.9) & (belief < top + 0.9), chance(0.015)

    other = world.nearest(size + np.sign(belief - size), style)
    both = chance(0.25 * np.abs(belief - size)) & (other != size) & ~gift
    swap = both & (np.abs(other - need) < np.abs(size - need))
    size, other = np.where(swap, other, size), np.where(swap, size, other)

    def judge(tried: Ints, spare: bool = False) -> Ints:
        """A wrong size is put up with less often the further it is from fitting."""
        bearable = np.where(tried == true, 0.88, 0.6 * np.exp(-3 * np.maximum(np.abs(tried - need) - 0.5, 0)))
        reason = np.where((tried != true) & chance(0.65), np.where(tried < true, _TOO_SMALL, _TOO_LARGE), _RETURNED)
        return np.where(chance(0 if spare else bearable), _KEPT, reason)

    def lines(placed: Flags, on: Ints, tried: Ints, outcome: Ints, wait: Ints) -> pl.DataFrame:
        who = {"item": np.arange(len(on)), "account": account, "person": person, "gift": gift, "style": style}
        what = {"wearer": wearer, "day": on, "size": tried, "true": true, "outcome": outcome, "settled": on + wait}
        return pl.DataFrame(who | what).filter(placed & buys & (on < settings.days))

    outcome, spare = (np.where(cancelled, _CANCELLED, judged) for judged in (judge(size), judge(other, spare=True)))
    wait, next_wait = np.where(cancelled, 0, random.integers(3, 26, len(day))), random.integers(3, 26, len(day))
    again = (size != true) & (outcome != _KEPT) & ~cancelled & chance(np.where(gift, 0.25, 0.5))
    following, later = size + np.sign(true - size), day + np.maximum(wait - random.integers(0, 8, len(day)), 3)
    rounds = [lines(buys, day, size, outcome, wait), lines(both, day, other, spare, wait)]
    rounds.append(lines(again, later, following, judge(following), next_wait))
    # By size within a pair, so that the order of the rows does not tell which of the two was kept.
    return pl.concat(rounds).sort("day", "account", "item", "size")
