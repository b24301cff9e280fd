"""Sizes that the sales spell in one way and the stock in another, such as `XXL` and `2X`."""

from itertools import permutations

import polars as pl

from sizerun.io.stock.following import Falls, follows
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
    return found.filter(pl.len().over(keys) == 1, pl.len().over("style", "sold_as") == 1)


def _are_one(size: str, sold_as: str, styles: pl.DataFrame, falls: Falls | None) -> bool:
    if falls:
        fallen, (sales,) = Falls(*(one.join(styles, "style", "semi") for one in falls)).by("size", [size], [sold_as])
        if (verdict := follows(fallen, sales)) is not None:
            return verdict
    return any(
        a.upper().endswith("X") and parse_size(f"{a}L") == parse_size(b) for a, b in permutations((size, sold_as))
    )


def respelt(frame: pl.DataFrame, respellings: pl.DataFrame) -> pl.DataFrame:
    """A `frame` with its sizes as the sales spell them, by the `respellings` that were found."""
    both = frame.join(respellings, ["style", "size"], "left", maintain_order="left")
    return both.with_columns(size=pl.coalesce("sold_as", "size")).drop("sold_as")
