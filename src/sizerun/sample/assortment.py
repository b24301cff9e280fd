"""What the web shop sells: styles, the bodies that their sizes are cut for, and how far each runs small."""

from dataclasses import replace

import numpy as np
import polars as pl

from sizerun.runtime.arrays import Floats
from sizerun.sample.groups import ALL, KIDS
from sizerun.sizes import Size, order_sizes, parse_size

UPPER, LOWER, FOOT, LEG, BUST, CHILD = range(6)
"""The measures of a body that decide a size. The last is that of the shopper's child."""

_DRESS = {"UK": 4, "EU": 32, "US": 0, "FR": 34, "IT": 36, "DE": 32, "ES": 34, "AU": 4, "JP": 3, "BR": 34, "RU": 38}
_SHOE = {"EU": 40, "UK": 7, "US": 9, "JP": 26, "AU": 9, "BR": 38, "FR": 40, "IT": 39, "RU": 39, "CN": 40}


def _system(label: str, first: float, step: float, spread: float) -> tuple[list[str], float]:
    """Nine labels, and the number of sizes that one standard deviation of the body spans."""
    return [label.format(f"{first + step * at:g}") for at in range(9)], spread


_CUTS, _WIDTHS = ("", " Petite", " Tall", " Short", " Long"), ("", " Wide", " Narrow", " Extra Wide")
_LETTERS = [([size + cut for size in ("XXS", "XS", "S", "M", "L", "XL", "XXL")], 1.1) for cut in _CUTS]
_NUMBERS = [_system(f"{scale} {{}}{cut}", first, 2, 1.5) for cut in _CUTS for scale, first in _DRESS.items()]
_LENGTHS = [_system(f"W{{}} L{length}", 24, 2, 1.4) for length in range(28, 37)]
_SHOES = [
    _system(f"{scale} {{}}{width}", middle - 4 * step, step, 1.4 / step)
    for width in _WIDTHS
    for step in (1, 0.5)
    for scale, middle in _SHOE.items()
]
_TOPS, _FROCKS = [_LETTERS[0], *_NUMBERS, *_LETTERS[1:]], [_NUMBERS[0], *_LETTERS, *_NUMBERS[1:]]
_JEANS = [_system("W{}", 24, 2, 1.4), _NUMBERS[0], *_LENGTHS]
# The part of the body, and the size systems with the usual one first.
_CATEGORIES = {
    "T-shirts": (UPPER, _TOPS),
    "Dresses": (UPPER, _FROCKS),
    "Jeans": (LOWER, _JEANS),
    "Trainers": (FOOT, _SHOES),
    "Knitwear": (UPPER, _TOPS),
    "Skirts": (LOWER, _FROCKS),
}
_PARTS = {name: part for name, (part, _) in _CATEGORIES.items()} | {"Boots": FOOT}


def invent_styles(count: int, brands: int, categories: int, systems: int, random: np.random.Generator) -> pl.DataFrame:
    """A row for each style, with its `sizes`, and the `grid` of their indexes: a list of `cuts` for each step in size.

    The average body takes the step at `middle`, and one standard deviation of its `part` spans `spread` steps. Its
    `cut_part` decides the length or cup. An invented style comes in one cut.

    Args:
        count: The number of styles.
        brands: The number of brands.
        categories: The number of categories.
        systems: The most size systems that one category is sold in.
        random: The source of chance.
    """
    brand, kinds, rows = _brands(count, brands, random), list(_CATEGORIES.items()), []
    # A brand that leaves the usual system does so in every category.
    habit = np.where(random.random(brands) < 0.3, random.integers(1, 10**6, brands), 0).tolist()
    trims = random.choice(3, (count, 2), p=[0.5, 0.35, 0.15]).tolist()
    for style, (low, cut) in enumerate(trims):
        lap, kind = divmod(style % categories, len(kinds))
        (name, (part, pool)), choice = kinds[kind], habit[brand[style]]
        others = pool[1:systems]
        sizes, spread = others[choice % len(others)] if choice and others else pool[0]
        low, cut = (low, cut) if len(sizes) > 7 else (low // 2, cut // 2)
        name += f" {lap + 1}" * (lap > 0)
        offered, middle = sizes[low : len(sizes) - cut], (len(sizes) - 1) / 2 - low
        rows.append((f"{name} {style // categories + 101}", name, offered, middle, spread, part))
    columns = ["style", "category", "sizes", "middle", "spread", "part"]
    table = pl.DataFrame(rows, columns, orient="row")
    table = table.with_columns(grid=pl.int_ranges(pl.col("sizes").list.len()), cuts=1, cut_part=LEG)
    return _with_offsets(table, brand, brands, random)


def adopt_styles(styles: pl.DataFrame, brands: int, random: np.random.Generator) -> pl.DataFrame:
    """The table of `invent_styles`, for given styles. A style's sizes are taken to be neighbours along each axis.

    Args:
        styles: Rows of `style`, `group` and `size`. With a `kind`, each kind in a group has its own average body.
        brands: The number of brands to share them among.
        random: The source of chance.
    """
    kind = pl.col("kind") if "kind" in styles else pl.lit(ALL)
    rows = styles.select("style", "group", "size", kind=kind).cast(pl.String).unique(maintain_order=True)
    rows = rows.join(_places(order_sizes(rows["size"].unique(maintain_order=True))), "size", maintain_order="left")
    scale = "group", "kind", "system"
    rows = rows.with_columns(
        step=pl.col("rank").rank("dense").over(scale).cast(int),
        steps=pl.col("rank").n_unique().over(scale),
        cut=pl.col("cut").rank("dense").over("style").cast(int),
    )
    part = pl.first("group").str.replace(r" \d+$", "").replace_strict(_PARTS, default=UPPER)
    table = rows.group_by("style", maintain_order=True).agg(
        pl.col("step", "cut").sort_by("step", "cut"),
        category=pl.first("group"),
        sizes=pl.col("size").sort_by("step", "cut"),
        middle=(pl.first("steps") + 1) / 2 - pl.min("step"),
        spread=pl.first("steps") * 0.19,
        part=pl.when(pl.first("kind") == KIDS).then(CHILD).otherwise(part.first()),
        cuts=pl.max("cut"),
        cut_part=pl.first("cut_part"),
    )
    grids = [_grid(steps, cuts) for steps, cuts in table.select("step", "cut").iter_rows()]
    table = table.drop("step", "cut").with_columns(grid=pl.Series(grids))
    return _with_offsets(table, _brands(table.height, brands, random), brands, random)


def _places(labels: list[str]) -> pl.DataFrame:
    """For each `size`: its `rank` along the first axis, and a number that puts its `cut` in order."""
    ranks: dict[Size, int] = {}
    rows = []
    for label in labels:
        size = parse_size(label)
        second = size.second if size.has_second_axis else 0
        rank = ranks.setdefault(replace(size, second=size.second - second, fit=0), len(ranks))
        rows.append((label, size.system, rank, float(second or size.fit), BUST if size.family == "bra" else LEG))
    return pl.DataFrame(rows, ["size", "system", "rank", "cut", "cut_part"], orient="row")


def _grid(steps: list[int], cuts: list[int]) -> list[int]:
    """For each step and cut, the index of that size. Where it is not made, the nearest cut of that step stands in."""
    return [
        min((abs(cuts[at] - cut), at) for at in range(len(steps)) if steps[at] == step)[1]
        for step in sorted(set(steps))
        for cut in sorted(set(cuts))
    ]


def _brands(styles: int, brands: int, random: np.random.Generator) -> list[int]:
    """The brand of each style. Every brand has one before any has two."""
    weight = random.lognormal(0, 0.7, brands)
    more = random.choice(brands, styles, p=weight / weight.sum())
    return list(random.permutation(np.r_[np.arange(brands), more][:styles]).tolist())


def _with_offsets(table: pl.DataFrame, brand: list[int], brands: int, random: np.random.Generator) -> pl.DataFrame:
    def offsets(count: int, large: float) -> Floats:
        far = random.choice([-1, 1], count) * random.uniform(0.6, 1, count)
        return np.where(random.permutation(count) < large * count, far, random.normal(0, 0.18, count))

    vanity, fit = offsets(brands, 0.2)[brand], random.choice(3, table.height, p=[0.25, 0.55, 0.2])
    return table.with_columns(
        brand_number=pl.Series(brand),
        brand=pl.Series([f"Brand {number + 1:0{max(len(str(brands)), 2)}}" for number in brand]),
        fit=pl.Series(["slim", "regular", "relaxed"]).gather(fit),
        shift=vanity + 0.25 * (1 - fit) + offsets(table.height, 0.06),
        brand_shift=vanity,
    )
