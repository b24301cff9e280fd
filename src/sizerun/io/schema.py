"""What the reader must know of one kind of table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sizerun.io.roles import Roles


@dataclass(frozen=True)
class Schema:
    """One kind of table."""

    name: str
    roles: Roles
    """The columns that it may have, with their usual headers."""
    needs: Sequence[Sequence[str]] = ()
    """It must have a column for one role in each of these."""
    figure: str | None = None
    """The role whose figures may stand in a column for each size, week or store."""
    is_report: bool = True
    """Whether totals and footers may stand among its rows."""
    may_be_empty: bool = False
    versions: Literal["add up", "clash", "replace"] = "add up"
    """What rows of two files do that are of the same product, place and time."""
