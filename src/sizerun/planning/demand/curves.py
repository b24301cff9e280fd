"""The curves that a buy goes by. A family is the curves of one kind of product, in all the places that sell it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import polars as pl

from sizerun.curves.table import demand, pooled, variance
from sizerun.data.levels import named, place_levels
from sizerun.errors import InputError
from sizerun.sizes import Size


class Family(NamedTuple):
    """The chain's curve for one kind of product."""

    levels: dict[str, str | None]
    """Its product levels, and its `system`."""
    sizes: tuple[str, ...]
    """From the smallest."""
    shares: dict[str, float]
    offered: dict[str, float]
    weight: float


@dataclass(frozen=True)
class CurveSet:
    """Checked curves, whose shares add up to 1."""

    curves: pl.DataFrame
    """A row for each: its levels, `system`, `family`, `weight`, `weekly_units` and `trading`."""
    rows: pl.DataFrame
    """Each `curve`'s `size`, `share`, `variance`, `offered`, `kept`, `step` and `weight`."""
    products: list[str]
    places: list[str]
    """The levels of each kind, the store last."""
    meanings: dict[str, Size]
    """Of every size label in the buy's tables."""
    zeros: pl.DataFrame
    """The product levels of the curves whose shares are all 0. Those are no curves, and their nearest level serves."""

    @classmethod
    def of(cls, table: pl.DataFrame, levels: Sequence[str], meanings: dict[str, Size]) -> Self:
        """From a `table` as `read_curves` gives it, with its `levels`, and the `meanings` of the size labels."""
        keys = [*levels, "system"]
        if (twice := table.filter(table.select(*keys, "size").is_duplicated())).height:
            example = named(twice, [*levels, "size"])
            raise InputError(f"The curves have two rows for {example}. Is a level's column missing?")
        total = pl.sum("share").over(keys)
        zeros, table = table.filter(total == 0), table.filter(total > 0)
        if table.is_empty():
            raise InputError("The shares of the curves are all 0")
        places = sorted(place_levels(table, levels), key=lambda level: level == "store")
        products = [level for level in levels if level not in places]
        table = table.with_row_index("_row").with_columns(
            pl.col("share", "low", "high") / total,
            curve=_numbered(keys),
            family=_numbered([*products, "system"]),
            weight=demand(keys),
        )
        curves = table.group_by("curve").agg(pl.first(*keys, "family", "weight", "trading"), pl.sum("weekly_units"))
        rows = table.select("curve", "size", "share", "offered", "kept", "step", "weight", variance=variance())
        return cls(curves.sort("curve"), rows, products, places, meanings, zeros.select(products).unique())

    @cached_property
    def family_levels(self) -> pl.DataFrame:
        """The product levels and the `system` of each family."""
        return self.curves.unique("family", keep="first").sort("family").select(*self.products, "system")

    @cached_property
    def families(self) -> list[Family]:
        """In the order of their numbers."""
        rows = self.rows.with_columns(family=self.curves["family"].gather(self.rows["curve"]))
        means = pooled(rows, ["family"]).group_by("family").agg("size", "share", "offered", "step").sort("family")
        weights = self.curves.group_by("family").agg(pl.sum("weight")).sort("family")["weight"]
        return [
            Family(
                levels,
                self._ordered(sizes, steps),
                dict(zip(sizes, shares, strict=True)),
                dict(zip(sizes, offered, strict=True)),
                weight,
            )
            for levels, (_, sizes, shares, offered, steps), weight in zip(
                self.family_levels.to_dicts(), means.iter_rows(), weights, strict=True
            )
        ]

    def _ordered(self, labels: list[str], steps: list[float | None]) -> tuple[str, ...]:
        """By the table's steps, or else as the labels say, or else as the table has them."""
        usual = sorted(labels, key=lambda label: self.meanings[label].order)
        if None not in steps:
            return tuple(sorted(usual, key=dict(zip(labels, steps, strict=True)).__getitem__))  # type: ignore[arg-type]
        return tuple(usual if all(self.meanings[label].known for label in labels) else labels)


def _numbered(keys: Sequence[str]) -> pl.Expr:
    """A number for each distinct set of keys, in the order of their first rows."""
    return pl.min("_row").over(keys).rank("dense") - 1
