"""Sizes that the sales spell in one way and the stock in another, such as `XXL` and `2X`."""

from itertools import permutations

import polars as pl

from sizerun.io.stock.following import Falls, bounded_by, follows
from sizerun.sizes import parse_size


def find_respellings(sold: pl.DataFrame, stocked: pl.DataFrame, falls: Falls | None) -> pl.DataFrame:
    """The `size`s of each `style` in the stock that the sales call by another name (`sold_as`).

    Args:
        sold: Each `style` and `size` of the sales.
        stocked: The same for the stock.
        falls: How the stock fell. Where that cannot tell, only `2X` is `2XL`, and the like.
    """
    keys = ["style", "size"]
    only_sold = sold.join(stocked, keys, "anti").select("style", sold_as="size")
    pairs = stocked.join(sold, keys, "anti").select(keys).join(only_sold, "style")
    matches = [
        own
        for (size, sold_as), own in pairs.partition_by("size", "sold_as", as_dict=True).items()
        if _are_one(str(size), str(sold_as), own, falls)
    ]
    found = pl.concat([pairs.clear(), *matches])
    found = found.filter(pl.len().over(keys) == 1, pl.len().over("style", "sold_as") == 1)
    # A spelling that the sales never use means the same in the styles where that size did not sell.
    foreign = found.select("size", "sold_as").unique().join(sold, "size", "anti").filter(pl.len().over("size") == 1)
    unsold = stocked.select(keys).join(foreign, "size")
    unsold = unsold.join(stocked, left_on=["style", "sold_as"], right_on=keys, how="anti")
    return pl.concat([found, unsold]).unique()


def _are_one(size: str, sold_as: str, styles: pl.DataFrame, falls: Falls | None) -> bool:
    if falls:
        fallen, (sales,) = Falls(*(one.join(styles, "style", "semi") for one in falls)).by("size", [size], [sold_as])
        verdicts = follows(fallen, sales), bounded_by(fallen[0], sales)
        if any(verdicts) or verdicts[1] is False:
            return any(verdicts)
    return any(
        a.upper().endswith("X") and parse_size(f"{a}L") == parse_size(b) for a, b in permutations((size, sold_as))
    )


def respelt(frame: pl.DataFrame, respellings: pl.DataFrame) -> pl.DataFrame:
    """A `frame` with its sizes as the sales spell them, by the `respellings` that were found."""
    both = frame.join(respellings, ["style", "size"], "left", maintain_order="left")
    return both.with_columns(size=pl.coalesce("sold_as", "size")).drop("sold_as")
