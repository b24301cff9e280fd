"""Routes for a shopper's browser, and for reviewing what shoppers taught the assistant."""

from typing import Annotated, Any

import polars as pl
from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import Field, StrictBool

from sizerun.assistant import Dialog
from sizerun.assistant.dialog import MOST_CHARACTERS
from sizerun.errors import InputError
from sizerun.server.live import labels
from sizerun.server.live.fitting.answers import Fitting
from sizerun.server.live.fitting.showing import for_shopper, query_for
from sizerun.server.records import Closed, Name
from sizerun.server.routes.context import RouteContext

Words = Annotated[str, Field(max_length=MOST_CHARACTERS, pattern=r"^[^\x00]*$")]

_TOKEN = HTTPBearer(scheme_name="token", description="A shopper's token. Without one, a guest.", auto_error=False)


class Opening(Closed):
    """What a shopper types to start a dialog."""

    text: Words = ""


class Turn(Closed):
    """One of these fields. A null `answer` means "don't know"."""

    answer: StrictBool | Words | None = None
    say: Words = ""
    reject: Name = ""
    accept: Name = ""

    def take(self, dialog: Dialog) -> None:
        """Take this turn in a `dialog`, which has a method by the name of each field."""
        if len(self.model_fields_set) != 1:
            raise InputError("Give one of answer, say, reject and accept")
        (step,) = self.model_fields_set
        getattr(dialog, step)(getattr(self, step))


class Matching(Closed):
    """The fields by which labels are picked out."""

    attribute: Name | None = None
    value: Name | None = None
    style: Name | None = None
    shopper: Name | None = None


def routes(context: RouteContext) -> APIRouter:
    """These routes, for the server with a `context`."""
    api, shop, dialogs = APIRouter(tags=["Shoppers and the assistant"]), context.shop, context.dialogs

    async def shopper(
        request: Request, given: Annotated[HTTPAuthorizationCredentials | None, Depends(_TOKEN)]
    ) -> str | None:
        """The customer whom the request's token stands for; None for a guest."""
        if not given or request.scope["keyed"]:
            return None
        if (customer := context.access.shopper(given.credentials)) is None:
            raise HTTPException(401, "The token is not valid, or has expired", {"WWW-Authenticate": "Bearer"})
        return customer

    Shopper = Annotated[str | None, Depends(shopper)]

    @api.post("/shopper/advice")
    async def fit(asked: Fitting, customer: Shopper) -> dict[str, Any]:
        """A size with its reason, the chances and the chart. There may be a `question` to put."""
        query = await run_in_threadpool(query_for, context.advising, asked, customer)
        advice = await context.advise_one(query)
        return await run_in_threadpool(for_shopper, context.advising, asked, query, advice)

    @api.post("/shopper/dialogs", status_code=201)
    def start_dialog(opening: Opening, customer: Shopper, request: Request) -> dict[str, Any]:
        """The answer has the dialog's `id`, the next `question` or null, and the likeliest `products` in stock."""
        return dialogs.start(opening.text, shop.owner(customer), request.client.host if request.client else "")

    @api.get("/shopper/dialogs/{dialog}")
    def show_dialog(dialog: Name, customer: Shopper) -> dict[str, Any]:
        """The dialog as it stands."""
        return dialogs.turn(dialog, shop.owner(customer), None)

    @api.post("/shopper/dialogs/{dialog}")
    def take_turn(dialog: Name, turn: Turn, customer: Shopper) -> dict[str, Any]:
        """Answer the question, say more, or reject or accept a product."""
        return dialogs.turn(dialog, shop.owner(customer), turn.take)

    @api.get("/shopper/picture", response_class=Response)
    def show_picture(style: Name) -> Response:
        """A style's thumbnail."""
        return Response(dialogs.picture(style), headers={"Cache-Control": "max-age=3600"}, media_type="image/jpeg")

    @api.get("/v1/assistant/learned")
    def show_learned() -> list[dict[str, Any]]:
        """What shoppers said of each style and value, the latest first. At most 1,000."""
        said = dialogs.learned().group_by("attribute", "value", "style")
        counts = said.agg(
            yes=pl.sum("holds"), no=(~pl.col("holds")).sum(), time=pl.max("time"), shoppers=pl.col("shopper").unique()
        )
        return counts.sort("time", "attribute", "value", descending=True).head(1_000).to_dicts()

    @api.post("/v1/assistant/undo")
    def undo(matching: Matching) -> dict[str, int]:
        """Forget the labels that match in every field given."""
        if not (fields := matching.model_dump(exclude_none=True)):
            raise InputError("Name an attribute, a value, a style or a shopper")
        with shop.changing() as change:
            return {"undone": labels.remove_labels(shop, change, **fields)}

    return api
