"""What a shop's own systems send."""

import datetime as dt
import re
from typing import Annotated, Literal

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

from sizerun.settings.reading import DateOrder

_PRINTABLE = r"^[^\x00-\x1f\x7f]*$"

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300, pattern=_PRINTABLE)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=300, pattern=_PRINTABLE)]


def _without_time(value: object) -> object:
    return re.sub(r"(?<=^\d{4}-\d\d-\d\d)[T ]\d.*", "", value) if isinstance(value, str) else value


Day = Annotated[dt.date, Field(ge=dt.date(1971, 1, 1), le=dt.date(2100, 12, 31)), BeforeValidator(_without_time)]
Outcome = Literal["kept", "returned", "too_small", "too_large", "cancelled", "unknown"]


class Closed(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)


class _Row(BaseModel):
    """Other fields are attributes or body data, and count if the advisor was trained on them."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True, allow_inf_nan=False)
    __pydantic_extra__: dict[Name, bool | float | Text | None] = Field(init=False)

    customer: Text | None = None
    brand: Text | None = None
    category: Text | None = None
    market: Text | None = None


class Order(_Row):
    """One order line. A new one needs its `style`, `size` and `date`. Sent again, it changes only the fields
    that it has."""

    id: Name
    style: Name | None = None
    size: Name | None = None
    date: Day | None = None
    outcome: Outcome | None = None
    outcome_date: Day | None = None


class Query(_Row):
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


class Spelling(Closed):
    date_order: DateOrder | None = None
    decimal: Literal[".", ","] | None = None
    encoding: Name | None = None
    sheet: Name | None = None


class Reading(Spelling):
    columns: Annotated[dict[Name, Name | None], Field(max_length=50, description="The header, or null, by role.")] = {}


class Upload(BaseModel):
    id: str | None = None
    """None for a file of the shop's own folder."""
    name: str
    reading: Reading = Reading()
    personal: bool = False
    """Whether it names customers."""
    time: float = 0


class CurvesJob(Closed):
    """Size curves from the sales, stock and catalog."""

    kind: Literal["curves"]
    by: Annotated[list[Name], Field(max_length=6)] | None = None
    method: Literal["censored", "available", "sales"] = "censored"


class BuyJob(Closed):
    """A buy from the curves, their overrides, the plan, and any catalog and packs."""

    kind: Literal["buy"]
    design_packs: Annotated[int, Field(ge=0, le=8)] = 0
    display_minimum: Annotated[int, Field(ge=0, le=1000)] = 0
    top_up: bool = False


class AdvisorJob(Closed):
    """An advisor from the uploaded orders, or else the history of the one in use, with the orders that were sent."""

    kind: Literal["advisor"]


class AssistantJob(Closed):
    """An index of the catalog's titles and attributes."""

    kind: Literal["assistant"]


JobRequest = Annotated[CurvesJob | BuyJob | AdvisorJob | AssistantJob, Field(discriminator="kind")]
