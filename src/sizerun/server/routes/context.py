"""What the routes share."""

from typing import Any

from fastapi import Request, Response
from pydantic_core import to_json

from sizerun.server.access import Access
from sizerun.server.db.tables import Row
from sizerun.server.folder.advisors import choose_at_start
from sizerun.server.live.advising import LiveAdvisor
from sizerun.server.live.batching import Batcher
from sizerun.server.live.dialogs import Dialogs
from sizerun.server.live.erasing import screen_stored
from sizerun.server.metrics import Metrics
from sizerun.server.records import Query
from sizerun.server.shop import Shop

MOST_ROWS = 20_000
"""In one request, or one answer."""


class RouteContext:
    """The parts of one server."""

    def __init__(self, shop: Shop, access: Access) -> None:
        """Load the advisor of a `shop`, which is to be served to the callers who have `access`."""
        screen_stored(shop)
        choose_at_start(shop)
        self.shop = shop
        self.access = access
        self.metrics = Metrics(shop)
        self.advising = LiveAdvisor(shop)
        self.dialogs = Dialogs(self.advising)
        self.advise_one = Batcher(self.advise)

    async def answer(self, request: Request) -> Response:
        """The advice on the one query that is the body of a `request`."""
        query = Query.model_validate_json(await request.body())
        return as_json(await self.advise_one(query))

    def advise(self, queries: list[Query]) -> list[Row]:
        """The advice on some `queries`, which is logged and counted as shown."""
        answers = self.advising.advise(queries)
        self.metrics.count_advice(answers)
        return answers


def as_json(content: Any) -> Response:
    """A response with some plain `content`, without FastAPI's second pass over it."""
    return Response(to_json(content, inf_nan_mode="null"), media_type="application/json")
