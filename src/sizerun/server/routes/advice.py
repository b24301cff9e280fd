"""Routes for size advice, and for the advisors that give it."""

import datetime as dt
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Request, Response
from fastapi import Query as InQuery
from pydantic import BaseModel

from sizerun.server.folder import advisors
from sizerun.server.live.scores import live_scores
from sizerun.server.metrics import ADVICE_PATH
from sizerun.server.records import Closed, Name, Policy, Query
from sizerun.server.routes.context import MOST_ROWS, RouteContext, as_json
from sizerun.server.settings import in_workbench
from sizerun.settings.advisor import DEFAULT_ACCURACY, Target

_QUERY = {"required": True, "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Query"}}}}


class Advice(BaseModel):
    """A row of `advisor predict`."""

    id: str | None
    customer: str | None
    style: str
    date: dt.date | None
    size: str
    probability: float
    decision: Literal["recommend", "between", "abstain"]
    other_size: str | None
    other_probability: float | None
    reason: str
    size_set: str
    max_proba: float
    entropy: float
    held_out: bool = False


class Version(Closed):
    """One of the advisors that `GET /v1/advisor` lists."""

    version: Name


def routes(context: RouteContext) -> APIRouter:
    """These routes, for the server with a `context`."""
    api, shop, advising = APIRouter(tags=["Size advice"]), context.shop, context.advising

    @api.post(ADVICE_PATH, response_model=Advice, openapi_extra={"requestBody": _QUERY})
    async def advise(request: Request) -> Response:
        """The size for one customer and style, with its probability and its reason."""
        return await context.answer(request)

    @api.post("/v1/advice/batch", response_model=list[Advice])
    def advise_many(queries: Annotated[list[Query], Body(max_length=MOST_ROWS)], shown: bool = True) -> Response:
        """With `shown=false` it is for your own use: nothing is logged, and nobody is held out."""
        return as_json(context.advise(queries) if shown else advising.advise(queries, shown=False))

    @api.get("/v1/advice/scores")
    def show_scores(days: Annotated[int, InQuery(ge=1, le=400)] = 90) -> dict[str, Any]:
        """Live coverage and accuracy, and with a hold-out group the effect on returns."""
        advising.log.flush()
        return live_scores(advising, days)

    @api.get("/v1/advisor")
    def show_advisor() -> dict[str, Any]:
        """The versions, the policy, and what each target would `promise` by the latest purchases of training."""
        advising.refresh()
        advisor, settings = advising.require_advisor(), shop.settings

        def promise(**target: float | None) -> dict[str, Any]:
            return advisor.promise(**target).figures()

        target = Target(settings.policy.accuracy, settings.policy.coverage)
        if target == Target():  # the policy has none
            target = advisor.settings.target
        accuracy = None if target.coverage else target.accuracy or DEFAULT_ACCURACY
        trained = {name: dt.datetime.fromtimestamp(time, dt.UTC) for name, time in advisors.versions(shop).items()}
        return {
            "version": settings.advisor,
            "versions": [{"version": name, "trained": time} for name, time in trained.items()],
            "policy": settings.policy,
            "promise": promise(**vars(target)) | {"target": accuracy},
            "by_accuracy": [promise(accuracy=percent / 100) for percent in range(50, 100)],
            "by_coverage": [promise(coverage=percent / 100) for percent in range(6, 101, 2)],
            "is_tested": bool(advisor.ensemble.members),
            "notes": [note.to_dict(in_workbench) for note in advisor.notes],
        }

    @api.put("/v1/advisor/policy")
    def set_policy(policy: Policy) -> Policy:
        """Choose the threshold, and the share of customers to hold out."""
        Target(policy.accuracy, policy.coverage)  # refuses the two together
        with shop.changing() as change:
            change.settings.policy = policy
        return policy

    @api.put("/v1/advisor/version")
    def use_version(chosen: Version) -> Version:
        """Use another of the advisors that are kept."""
        advisors.activate(shop, chosen.version)
        advising.refresh()
        return chosen

    @api.post("/v1/advisor/rollback")
    def roll_back() -> Version:
        """Go back to the advisor before the one in use."""
        return use_version(Version(version=advisors.previous(shop)))

    return api
