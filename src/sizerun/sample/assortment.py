"""What the web shop sells: styles, the bodies that their sizes are cut for, and how far each runs small."""

import numpy as np
import polars as pl

from sizerun.runtime.arrays import Floats
from sizerun.sizes import order_sizes, parse_size

_DRESS = {"UK": 4, "EU": 32, "US": 0, "FR": 34, "IT": 36, "DE": 32, "ES": 34, "AU": 4, "JP": 3, "BR": 34, "RU": 38}
_SHOE = {"EU": 40, "UK": 7, "US": 9, "JP": 26, "AU": 9, "BR": 38, "FR": 40, "IT": 39, "RU": 39, "CN": 40}


def _system(label: str, first: float, step: float, spread: float) -> tuple[list[str], float]:
    """Nine labels, and the number of sizes that one standard deviation of the body spans."""
    return [label.format(f"{first + step * rung:g}") for rung in range(9)], spread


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
# The part of the body (upper, lower, foot), and the size systems with the usual one first.
_CATEGORIES = {"T-shirts": (0, _TOPS), "Dresses": (0, _FROCKS), "Jeans": (1, _JEANS), "Trainers": (2, _SHOES)}
_CATEGORIES |= {"Knitwear": (0, _TOPS), "Skirts": (1, _FROCKS)}


def invent_styles(count: int, brands: int, categories: int, systems: int, random: np.random.Generator) -> pl.DataFrame:
    """A row for each style, with its `sizes`. The average body takes the one at `middle`."""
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
    return _with_offsets(pl.DataFrame(rows, columns, orient="row"), brand, brands, random)


def adopt_styles(styles: pl.DataFrame, brands: int, random: np.random.Generator) -> pl.DataFrame:
    """The same from rows of `style`, `group` and `size`. A style's sizes are taken to be neighbours."""
    rows = styles.select("style", "group", "size").cast(pl.String).unique(maintain_order=True)
    labels = order_sizes(rows["size"].unique(maintain_order=True))
    rank = pl.col("size").replace_strict(labels, range(len(labels)))
    ladder = "group", pl.col("size").replace_strict(labels, [parse_size(label).system for label in labels])
    rows = rows.with_columns(rung=rank.rank("dense").over(*ladder), rungs=rank.n_unique().over(*ladder))
    parts = {name: part for name, (part, _) in _CATEGORIES.items()}
    table = rows.group_by("style", maintain_order=True).agg(
        category=pl.first("group"),
        sizes=pl.col("size").sort_by("rung"),
        middle=(pl.first("rungs") + 1) / 2 - pl.min("rung"),
        spread=pl.first("rungs") * 0.19,
    )
    table = table.with_columns(part=pl.col("category").str.replace(r" \d+$", "").replace_strict(parts, default=0))
    return _with_offsets(table, _brands(table.height, brands, random), brands, random)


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
