"""What a shopper has told the widget."""

from typing import Annotated, Literal

from pydantic import Field

from sizerun.data.text import fold
from sizerun.server.records import Closed, FitPreference, Name, ShopperQuery, Text

Topic = Literal["wearer", "gender", "wears", "build", "tape", "fit"]

_Department = Annotated[str, Field(pattern="^(women|men|children|adults)$")]
_Girth = Annotated[float, Field(ge=20, le=220)] | None


class Worn(Closed):
    """A size that the shopper wears in a brand's category."""

    size: Name
    brand: Text | None = None
    category: Text | None = None


class Answers(Closed):
    """What has been said of one person."""

    wears: Annotated[tuple[Worn, ...], Field(max_length=30, description="Those of the style's category count.")] = ()
    gender: Text | None = None
    fit_preference: FitPreference | None = None
    age: Annotated[float, Field(gt=0, le=110)] | None = None
    height_cm: Annotated[float, Field(ge=40, le=230)] | None = None
    weight_kg: Annotated[float, Field(ge=2, le=300)] | None = None
    chest_cm: _Girth = None
    waist_cm: _Girth = None
    hips_cm: _Girth = None
    inseam_cm: _Girth = None
    underbust_cm: _Girth = None
    neck_cm: _Girth = None
    foot_cm: Annotated[float, Field(ge=7, le=36)] | None = None


class Fitting(Answers):
    """The style that a shopper wants a size in, and the answers that they have given."""

    style: Name
    sizes: Annotated[list[Name], Field(max_length=200, description="Those in stock.")] | None = None
    market: Text | None = None
    wears_brand: Text | None = None
    wears_size: Text | None = None
    wearer: Text | None = None
    remembered: dict[_Department, Answers] = Field({}, description="Earlier pages' answers, by their `department`.")
    asked: Annotated[tuple[Topic, ...], Field(max_length=20, description="The questions put about this style.")] = ()
    skipped: Annotated[tuple[Topic, ...], Field(max_length=20, description="Those not to put.")] = ()

    def as_query(self, customer: str | None, category: str | None, department: str) -> ShopperQuery:
        """The query of a `customer`, for a style in a `category` and a `department`.

        What was said of a woman says nothing of a man or a child. A style for either takes the only one that is known.
        """
        adults = [own for name, own in self.remembered.items() if name != "children"]
        only = adults[0] if len(adults) == 1 and department == "adults" else None
        own = self.remembered.get(department) or only or self.remembered.get("adults" * (department != "children"))
        earlier = Answers() if self.wearer or not own else own
        given = earlier.model_dump(exclude={"wears"}, exclude_none=True)
        given |= self.model_dump(exclude={"wears", "remembered", "asked", "skipped"}, exclude_none=True)
        worn = [one for one in (*earlier.wears, *self.wears) if fold(one.category or "") == fold(category or "")]
        if worn and not self.wears_size:
            given |= {"wears_brand": worn[-1].brand, "wears_size": worn[-1].size}
        return ShopperQuery(customer=customer, **given)
