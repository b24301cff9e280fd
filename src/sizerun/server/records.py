"""What a shop's own systems send: order lines, queries, stock levels, and the policy for advice."""

import datetime as dt
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, model_validator

from sizerun.data.calendar import EPOCH

_PRINTABLE = r"^[^\x00-\x1f\x7f]*$"

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300, pattern=_PRINTABLE)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=300, pattern=_PRINTABLE)]


def _without_time(value: object) -> object:
    return re.sub(r"(?<=^\d{4}-\d\d-\d\d)[T ]\d.*", "", value) if isinstance(value, str) else value


Day = Annotated[dt.date, Field(ge=dt.date(1971, 1, 1), le=dt.date(2100, 12, 31)), BeforeValidator(_without_time)]
FitPreference = Literal["snug", "regular", "loose"]
Outcome = Literal["kept", "returned", "too_small", "too_large", "cancelled", "unknown"]


def day_number(day: dt.date) -> int:
    """A `day` as the advisor counts it: from the start of 1970."""
    return (day - EPOCH).days


def faults_in(errors: Sequence[Mapping[str, Any]]) -> str:
    """The first of pydantic's `errors` in words, without what was sent."""
    return "; ".join(f"{'.'.join(map(str, one['loc']))}: {one['msg']}".removeprefix(": ") for one in errors[:10])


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
    that it has. It needs an `id` of its own, or its order's number or id."""

    id: Name | None = None
    order: Annotated[Text | None, Field(description="The order's number, as an export has it.")] = None
    order_id: Annotated[Text | None, Field(description="The order's id in Shopify or WooCommerce.")] = None
    style: Name | None = None
    sku: Text | None = None
    size: Name | None = None
    date: Day | None = None
    outcome: Outcome | None = None
    outcome_date: Day | None = None

    @model_validator(mode="after")
    def _identified(self) -> Self:
        if not self.name:
            raise ValueError("a line needs an id, or its order")
        return self

    @property
    def name(self) -> str:
        """What it is stored under."""
        return self.id or self.order or self.order_id or ""

    @property
    def is_complete(self) -> bool:
        """Whether it has all that a new line needs."""
        return bool(self.style and self.size and self.date)


class Query(_OpenRecord):
    """Which size of a `style` a `customer` should order. Without a customer, it is for a guest."""

    style: Name
    id: Name | None = None
    date: Day | None = None
    sizes: Annotated[list[Name], Field(max_length=200)] | None = None
    wears: Text | None = None
    wears_brand: Text | None = None
    wears_size: Text | None = None
    gender: Text | None = None
    fit_preference: FitPreference | None = None
    wearer: Annotated[Text | None, Field(description='"someone else", or the size of one who shares the account.')] = (
        None
    )


class ShopperQuery(Query):
    """One whose answer has a `detail` too."""


class StockLevel(BaseModel):
    """The units that can be ordered of a `style` in a `size`, or of a `sku` of the catalog.

    They may be those of one `colour`, or in one `store`.
    """

    model_config = ConfigDict(coerce_numbers_to_str=True)

    style: Name | None = None
    size: Name | None = None
    sku: Name | None = None
    colour: Annotated[Text | None, Field(validation_alias=AliasChoices("colour", "color"))] = None
    store: Annotated[Text | None, Field(validation_alias=AliasChoices("store", "location"))] = None
    units: Annotated[int, Field(ge=-(10**9), le=10**9, validation_alias=AliasChoices("units", "stock"))]


class Policy(Closed):
    """When to advise. With neither `accuracy` nor `coverage`, the advisor keeps the target of its training."""

    accuracy: Annotated[float, Field(gt=0, le=1)] | None = None
    coverage: Annotated[float, Field(gt=0, le=1)] | None = None
    hold_out: Annotated[float, Field(ge=0, le=0.5, description="The share of customers who get no advice.")] = 0
