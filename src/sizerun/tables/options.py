"""How to read a shop's tables, where the tables do not say."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypedDict, get_args

from sizerun.errors import InputError

DateOrder = Literal["dmy", "mdy", "ymd"]


@dataclass(frozen=True)
class ReadOptions:
    """Each field is the command-line option of the same name."""

    columns: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    """The header that has each role: several where the tables differ, and "" for none."""
    where: Sequence[str] = ()
    """Conditions that a row must all meet, such as `channel!=wholesale`."""
    size_pattern: str | None = None
    """A regular expression that cuts `size`, and perhaps `style` and `colour`, out of a SKU or title."""
    size_order: Sequence[str] = ()
    """Sizes from the smallest to the largest."""
    date_order: DateOrder | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    sheet: Sequence[str] = ()
    """The sheets to read, in workbooks that hold several tables."""

    def __post_init__(self) -> None:
        for name in ("where", "sheet", "size_order"):
            if isinstance(value := getattr(self, name), str):
                object.__setattr__(
                    self, name, value.split(";" if ";" in value else ",") if name == "size_order" else [value]
                )
        if self.date_order not in (None, *get_args(DateOrder)):
            raise InputError(f"--date-order must be one of {', '.join(get_args(DateOrder))}")
        if self.decimal not in (None, ".", ","):
            raise InputError('--decimal must be "." or ","')


class ReadArguments(TypedDict, total=False):
    """`ReadOptions` as keyword arguments."""

    columns: Mapping[str, str | Sequence[str]]
    where: Sequence[str]
    size_pattern: str | None
    size_order: Sequence[str]
    date_order: DateOrder | None
    decimal: Literal[".", ","] | None
    encoding: str | None
    sheet: Sequence[str]
