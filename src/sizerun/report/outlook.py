"""What a buy comes to, in the figures and words that the page and the terminal share."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl
import polars.selectors as cs

from sizerun.data.levels import ANY
from sizerun.messages import counted

if TYPE_CHECKING:
    from sizerun.planning import Buy

_SLIGHT_GAIN = 0.0025  # of the units sold, or of the profit
_SLIGHT_GAP = 0.00005  # which would print as 0.00%


@dataclass(frozen=True)
class Gain:
    """What a buy is expected to gain on another, as the difference of the whole numbers that are shown of both."""

    rival: str
    sold: int
    profit: int | None
    slight: bool
    """Whether it is next to nothing."""

    @property
    def figures(self) -> str:
        """Such as `+3 units sold, +40 in profit`."""
        units = f"{signed(self.sold)} unit{'' if abs(self.sold) == 1 else 's'} sold"
        return units if self.profit is None else f"{units}, {signed(self.profit)} in profit"

    def __str__(self) -> str:
        verdict = f"next to no difference ({self.figures})" if self.slight else self.figures
        return f"Beside a buy {self.rival}: {verdict}."


def signed(number: int) -> str:
    """A whole `number` with its sign, unless it is 0."""
    return f"{number:+,}" if number else "0"


def rounded(outlook: pl.DataFrame) -> pl.DataFrame:
    """A buy's `outlook`, or that of its styles, in whole units and whole money."""
    return outlook.with_columns((cs.float() - cs.by_name("sell_through")).round().cast(pl.Int64))


def gains(buy: "Buy") -> list[Gain]:
    """What a `buy` gains on each that it is compared with."""
    ours, *rivals = rounded(buy.outlook).to_dicts()
    aims = [name for name in ("sold", "profit") if name in ours]
    return [
        Gain(
            rival["buy"],
            sold=ours["sold"] - rival["sold"],
            profit=ours["profit"] - rival["profit"] if "profit" in ours else None,
            slight=all(abs(ours[aim] - rival[aim]) <= _SLIGHT_GAIN * abs(ours[aim]) for aim in aims),
        )
        for rival in rivals
    ]


def room_to_improve(buy: "Buy") -> str:
    """A `buy`'s gap in plain words, or nothing if it has none to speak of."""
    if buy.gap < _SLIGHT_GAP:
        return ""
    return f"A better buy may exist within the same limits, but it would add at most {buy.gap:.2%} to expected sales."


def store_split(buy: "Buy") -> pl.DataFrame:
    """Each `store`'s `units` and `share` of a `buy`, from the largest. It is empty if the buy is the chain's alone."""
    stores = buy.lazy_table.group_by("store").agg(pl.sum("units")).collect(engine="streaming")
    stores = stores.filter((pl.col("store") != ANY).any()).sort("units", "store", descending=[True, False])
    return stores.with_columns(
        pl.col("store").replace(ANY, "(no store named)"), share=(pl.col("units") / pl.sum("units")).fill_nan(None)
    )


def shortened(stores: pl.DataFrame, most: int) -> pl.DataFrame:
    """The `stores` of `store_split` in at `most` so many rows: the largest, the `summed` rest, and the smallest."""
    stores = stores.with_columns(summed=False)
    if stores.height <= most:
        return stores
    largest, smallest = most // 2, (most - 1) // 2
    between = stores.slice(largest, stores.height - largest - smallest)
    name = pl.lit(f"({counted(between.height, 'other store')})")
    others = between.select(name.alias("store"), pl.sum("units", "share"), summed=True)
    return pl.concat([stores.head(largest), others, stores.tail(smallest)])


def recipes_in_words(buy: "Buy") -> dict[str, str]:
    """For each of a `buy`'s packs, the sizes that it holds and how many of each."""
    if buy.recipes.is_empty():
        return {}
    held = buy.recipes.filter(pl.col("units") > 0).group_by("pack", maintain_order=True)
    return dict(held.agg(recipe=pl.format("{} × {}", "units", "size").str.join(", ")).rows())


def pack_totals(buy: "Buy") -> pl.DataFrame:
    """The `packs` and `units` of each `pack` in a `buy` that has packs. The loose units have no `pack`."""
    keys = pl.struct(cs.by_name("style", "colour", "store", "pack", require_all=False))
    first = keys.ne_missing(keys.shift())  # the rows of one pack for one line stand together, and repeat its count
    rows = buy.lazy_table.select("pack", "units", packs=pl.when(first).then("packs"))
    return rows.group_by("pack").agg(pl.sum("packs", "units")).collect(engine="streaming")
