"""Routes for size advice, and for the advisors that give it."""

import datetime as dt
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Request, Response
from fastapi import Query as InQuery
from pydantic import BaseModel

from sizerun.service.metrics import ADVICE
from sizerun.service.serving import MOST_ROWS, Serving, as_json
from sizerun.settings.advisor import DEFAULT_ACCURACY, Target
from sizerun.shop import models
from sizerun.shop.records import Closed, Name, Policy, Query
from sizerun.shop.scores import live_scores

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
    version: Name


def routes(serving: Serving) -> APIRouter:
    api, shop, advising = APIRouter(tags=["Size advice"]), serving.shop, serving.advising

    @api.post(ADVICE, response_model=Advice, openapi_extra={"requestBody": _QUERY})
    async def advise(request: Request) -> Response:
        return await serving.answer(request)

    @api.post("/v1/advice/batch", response_model=list[Advice])
    def advise_many(queries: Annotated[list[Query], Body(max_length=MOST_ROWS)], shown: bool = True) -> Response:
        """With `shown=false` it is for your own use: nothing is logged, and nobody is held out."""
        return as_json(serving.advise(queries) if shown else advising.advise(queries, shown=False))

    @api.get("/v1/advice/scores")
    def show_scores(days: Annotated[int, InQuery(ge=1, le=400)] = 90) -> dict[str, Any]:
        """Live coverage and accuracy, and with a hold-out group the effect on returns."""
        advising.log.flush()
        return live_scores(shop, advising.needed(), days)

    @api.get("/v1/advisor")
    def show_advisor() -> dict[str, Any]:
        """The versions, the policy, and what each target would `promise` by the latest purchases of training."""
        advising.refresh()
        advisor, settings = advising.needed(), shop.settings

        def promise(**target: float | None) -> dict[str, Any]:
            return vars(advisor.promise(**target))

        target = Target(settings.policy.accuracy, settings.policy.coverage)
        target = advisor.settings.target if target == Target() else target
        trained = {name: dt.datetime.fromtimestamp(time, dt.UTC) for name, time in models.versions(shop).items()}
        return {
            "version": settings.advisor,
            "versions": [{"version": name, "trained": time} for name, time in trained.items()],
            "policy": settings.policy,
            "promise": promise(**vars(target))
            | {"target": None if target.coverage else target.accuracy or DEFAULT_ACCURACY},
            "by_accuracy": [promise(accuracy=percent / 100) for percent in range(50, 100)],
            "by_coverage": [promise(coverage=percent / 100) for percent in range(6, 101, 2)],
            "notes": advisor.notes,
        }

    @api.put("/v1/advisor/policy")
    def set_policy(policy: Policy) -> Policy:
        """Choose the threshold, and the share of customers to hold out."""
        Target(policy.accuracy, policy.coverage)
        with shop.changing() as change:
            change.settings.policy = policy
        return policy

    @api.put("/v1/advisor/version")
    def use_version(chosen: Version) -> Version:
        models.activate(shop, chosen.version)
        advising.refresh()
        return chosen

    @api.post("/v1/advisor/rollback")
    def roll_back() -> Version:
        """Go back to the advisor before the one in use."""
        return use_version(Version(version=models.previous(shop)))

    return api
