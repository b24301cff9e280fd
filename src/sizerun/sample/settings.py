"""What can be chosen about a generated chain."""

from dataclasses import dataclass

from sizerun.errors import InputError


@dataclass(frozen=True)
class ChainSettings:
    """The size of a chain, how its shoppers behave, and how well it bought."""

    groups: int = 4
    styles: int = 20
    """In each group."""
    stores: int = 40
    weeks: int = 14
    rate: float = 2.0
    """The mean demand for one style in one store in one week."""
    cover: float = 0.9
    """Units bought over units wanted."""
    replenish: bool = False
    """Whether stores are topped up each week from a warehouse, or get the whole buy at once."""
    burst: float = 0.5
    """The variance of a style's luck in one store in one week."""
    markdown: float = 1.8
    """The lift in demand during each style's last weeks."""
    wrong_buy: float = 0.3
    """How far the bought curve is from the true one, as a standard deviation of log shares."""
    substitution: float = 0.25
    """The part of the shoppers who try the next size up or down, along either axis, when theirs is out."""
    lean: float = 0.25
    """The standard deviation of a store's lean along each axis, in sizes."""
    quirk: float = 0.04
    """The standard deviation of a store's own log shares in one group, beyond its lean."""
    style_fit: float = 0.0
    """The standard deviation of a style's own fit, in sizes."""
    seed: int = 0
    real_sizes: bool = False
    """Whether T-shirts are for women or for men, Jeans come by waist and length, and Trainers in half sizes. There
    are then two more groups to have: Bras by band and cup, and Boots for adults or for kids, in runs that overlap."""
    closed_stores: int = 0
    """How many of the stores close halfway through the season. Their stock goes back to the warehouse."""
    new_stores: int = 0
    """How many of the stores open for only the last third of the season."""
    reserve: float = 0.0
    """The part of the buy that stays in the warehouse all season."""

    def __post_init__(self) -> None:
        part_time = self.closed_stores + self.new_stores
        if part_time and (part_time >= self.stores or self.weeks < 2):
            raise InputError("closed_stores and new_stores need two weeks or more, and one store that is neither")
        if not 0 <= self.reserve < 1:
            raise InputError(f"reserve must be at least 0 and below 1, not {self.reserve:g}")

    @property
    def has_warehouse(self) -> bool:
        """Whether any stock is kept outside the stores."""
        return bool(self.replenish or self.reserve or self.closed_stores)


REAL_CHAIN = ChainSettings(groups=8, cover=1.1, real_sizes=True, closed_stores=1, new_stores=1, reserve=0.1)
"""A chain with all that real ones have. Vary it with `dataclasses.replace`."""
