"""What a shop's own systems send: order lines, queries, stock levels, and the policy for advice."""

import datetime as dt
import re
from typing import Annotated, Literal

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

_PRINTABLE = r"^[^\x00-\x1f\x7f]*$"

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300, pattern=_PRINTABLE)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=300, pattern=_PRINTABLE)]


def _without_time(value: object) -> object:
    return re.sub(r"(?<=^\d{4}-\d\d-\d\d)[T ]\d.*", "", value) if isinstance(value, str) else value


Day = Annotated[dt.date, Field(ge=dt.date(1971, 1, 1), le=dt.date(2100, 12, 31)), BeforeValidator(_without_time)]
Outcome = Literal["kept", "returned", "too_small", "too_large", "cancelled", "unknown"]


class Closed(BaseModel):
    """A request that may have no fields but its own."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)


class _OpenRecord(BaseModel):
    """Other fields are attributes or body data, and count if the advisor was trained on them."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True, allow_inf_nan=False)
    __pydantic_extra__: dict[Name, bool | float | Text | None] = Field(init=False)

    customer: Text | None = None
    brand: Text | None = None
    category: Text | None = None
    market: Text | None = None


class Order(_OpenRecord):
    """One order line. A new one needs its `style`, `size` and `date`. Sent again, it changes only the fields
    that it has."""

    id: Name
    style: Name | None = None
    size: Name | None = None
    date: Day | None = None
    outcome: Outcome | None = None
    outcome_date: Day | None = None


class Query(_OpenRecord):
    """Which size of a `style` a `customer` should order. Without a customer, it is for a guest."""

    style: Name
    id: Name | None = None
    date: Day | None = None
    sizes: Annotated[list[Name], Field(max_length=200)] | None = None
    wears: Text | None = None
    wears_brand: Text | None = None
    wears_size: Text | None = None


class StockLevel(BaseModel):
    """The units that can be ordered of a `style` in a `size`, or of a `sku` of the catalog."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    style: Name | None = None
    size: Name | None = None
    sku: Name | None = None
    units: Annotated[int, Field(ge=-(10**9), le=10**9, validation_alias=AliasChoices("units", "stock"))]


class Policy(Closed):
    """When to advise. With neither `accuracy` nor `coverage`, the advisor keeps the target of its training."""

    accuracy: Annotated[float, Field(gt=0, le=1)] | None = None
    coverage: Annotated[float, Field(gt=0, le=1)] | None = None
    hold_out: Annotated[float, Field(ge=0, le=0.5, description="The share of customers who get no advice.")] = 0
