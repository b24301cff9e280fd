"""What shoppers want of one kind of style, and the buy that was made for them on a wrong curve."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sizerun.runtime.arrays import Floats, Ints
from sizerun.sample.draws import factors, normalised
from sizerun.sample.groups import StyleKind
from sizerun.sample.settings import ChainSettings
from sizerun.sample.stores import Stores

_CORRELATION = 0.2  # larger waists go with longer legs, and larger bands with larger cups


@dataclass(frozen=True)
class Demand:
    """The demand for some styles, and their buy."""

    shoppers: Ints
    """(styles, stores, weeks, sizes): the people who came for each size."""
    expected: Floats
    """(stores, sizes): their expected number, over all the styles and weeks."""
    whole_season: Floats
    """(stores, sizes): the same, had every store traded in every week."""
    buy: Floats
    """(styles, stores, sizes): the units that a whole season was planned to need."""


@dataclass(frozen=True)
class _Bell:
    """A bell curve over a size run, with a ripple on it. The lists have an element for each axis."""

    distances: list[Floats]
    """Of each size from the middle."""
    widths: list[float]
    ripple: Floats

    def shares(self, shifts: Sequence[Floats]) -> Floats:
        """(..., sizes): the curve, moved along each axis by an array of shifts."""
        axes = zip(self.distances, shifts, self.widths, strict=True)
        size, *cuts = ((distance - shift[..., None]) / width for distance, shift, width in axes)
        squares = size**2 + sum((cut - _CORRELATION * size) ** 2 / (1 - _CORRELATION**2) for cut in cuts)
        return normalised(self.ripple * np.exp(-squares / 2))


def draw_demand(
    kind: StyleKind, styles: int, stores: Stores, settings: ChainSettings, random: np.random.Generator
) -> Demand:
    """Draw a season's demand, and the buy.

    Args:
        kind: The styles' size run, and who they are for.
        styles: How many there are.
        stores: Where they are sold.
        settings: The chain's.
        random: The source of chance. The order of the draws decides what a seed gives.
    """
    bell, weeks = _draw_bell(kind, random), settings.weeks
    shares = _draw_shares(bell, styles, stores, settings, random)
    popularity, life = factors(random, 0.6, (styles, 1)), _draw_life(styles, settings, random)
    season = settings.rate * weeks * popularity * stores.traffic * factors(random, 0.25, shares.shape[:2])
    level = season[..., None] * life[:, None, :] * stores.trading
    if settings.burst:
        level *= random.gamma(1 / settings.burst, settings.burst, level.shape)
    shoppers = random.poisson(level[..., None] * shares[:, :, None, :])

    bought = _draw_wrong_curve(bell, settings.wrong_buy, random)
    plan = settings.cover * settings.rate * weeks * popularity * factors(random, 0.3, (styles, 1)) * stores.traffic
    wanted, traded = season[..., None] * shares, 1 - life @ ~stores.trading.T
    return Demand(shoppers, (traded[..., None] * wanted).sum(axis=0), wanted.sum(axis=0), plan[..., None] * bought)


def _draw_bell(kind: StyleKind, random: np.random.Generator) -> _Bell:
    distances, widths = [], []
    for places, offset in zip(kind.run.places, (kind.offset, 0), strict=False):
        distances.append(places - (places.mean() + offset + random.normal(0, 0.3)))
        widths.append((places.max() + 1) * random.uniform(0.19, 0.25))
    return _Bell(distances, widths, kind.run.appeal * factors(random, 0.08, len(kind.run.labels)))


def _draw_shares(
    bell: _Bell, styles: int, stores: Stores, settings: ChainSettings, random: np.random.Generator
) -> Floats:
    """(styles, stores, sizes): the true curves. A store's lean in length or cup has nothing to do with that in size."""
    count = len(stores.names)
    lean = stores.lean + random.normal(0, settings.lean / 4, count)
    shifts = [lean + random.normal(0, settings.style_fit, (styles, 1))]
    shifts += [random.normal(0, settings.lean, count) for _ in bell.widths[1:]]
    return normalised(bell.shares(shifts) * factors(random, settings.quirk, (count, len(bell.ripple))))


def _draw_life(styles: int, settings: ChainSettings, random: np.random.Generator) -> Floats:
    """(styles, weeks): each week's share of the demand, which fades until the markdown lifts it."""
    week = np.arange(settings.weeks)
    life = np.exp(-random.uniform(0, 0.12, (styles, 1)) * week) * factors(random, 0.15, settings.weeks)
    life *= np.where(week >= random.uniform(0.6, 0.9, (styles, 1)) * settings.weeks, settings.markdown, 1)
    return normalised(life)


def _draw_wrong_curve(bell: _Bell, error: float, random: np.random.Generator) -> Floats:
    tilts = [np.array(random.choice([-1, 1]) * error * random.uniform(0.5, 1.5) * width) for width in bell.widths]
    return normalised(bell.shares(tilts) * factors(random, error, len(bell.ripple)))
