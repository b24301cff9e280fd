"""Advice as a shopper sees it: a size with its reason, or the one question that would help most."""

import numpy as np
import polars as pl

from sizerun.advisor import Advisor
from sizerun.advisor.calibration import ABSTAIN, DECISIONS, RECOMMEND
from sizerun.advisor.history.assortment import NEVER
from sizerun.advisor.history.keys import keys_of, slots
from sizerun.runtime.arrays import owners
from sizerun.server.db.tables import Row
from sizerun.server.live.advising import LiveAdvisor
from sizerun.server.records import Query
from sizerun.sizes import merge_orders

_MOST_BRANDS, _MOST_SIZES = 6, 40
_WORTH_ASKING = 0.03  # the rise in the advised size's probability that an answer is expected to bring


def for_shopper(advising: LiveAdvisor, query: Query, advice: Row) -> Row:
    """The `advice` on a `query` as a shopper sees it, without a guess that the advisor would keep quiet about.

    Where it is unsure, `advising` is tried with each answer that the shopper could give, to find the best question.
    """
    quiet = advice["decision"] == DECISIONS[ABSTAIN]
    has_answered = query.wears or query.wears_size
    unsure = advice["decision"] != DECISIONS[RECOMMEND] and not has_answered and not advice.get("held_out")
    return {
        "decision": advice["decision"],
        **{name: None if quiet else advice[name] for name in ("size", "probability", "other_size")},
        "reason": advice["reason"],
        "question": _question(advising, query, advice) if unsure else None,
    }


def _question(advising: LiveAdvisor, query: Query, advice: Row) -> Row | None:
    """Which brand's size to ask for, if any would help.

    A brand helps by the confidence that its answers bring, times the chance that the shopper knows it, which goes by
    its purchases.
    """
    advisor = advising.require_advisor()
    worn = _main_brands(advisor, query)
    if worn.is_empty():
        return None
    tries = [
        query.model_copy(update={"wears_brand": brand, "wears_size": size})
        for brand, size in worn.select("brand", "size").rows()
    ]
    answers = advising.advise(tries, shown=False)
    kept = pl.col("kept")
    sure = pl.Series([one["probability"] for one in answers])
    speaks = pl.Series([one["decision"] != DECISIONS[ABSTAIN] for one in answers])
    brands = (
        worn.with_columns(sure=sure, speaks=speaks)
        .group_by("brand", maintain_order=True)
        .agg(
            kept.sum(),
            pl.col("speaks").any(),
            sizes="size",
            gain=(kept * pl.col("sure")).sum() / kept.sum() - advice["probability"],
        )
        .filter("speaks", pl.col("gain") > _WORTH_ASKING)
        .sort(pl.col("gain") * kept, descending=True, maintain_order=True)
    )
    if brands.is_empty():
        return None
    asked = [
        {"brand": brand, "sizes": sizes, "text": f"What do you wear in {brand}?" if brand else "What size do you wear?"}
        for brand, sizes in brands.select("brand", "sizes").rows()
    ]
    return {"text": asked[0]["text"], "brands": asked}


def _main_brands(advisor: Advisor, query: Query) -> pl.DataFrame:
    """The `size`s of each main `brand` in the category of a query's style, smallest first, and how many were `kept`.

    A brand that has sizes on several scales is asked about in the one that sold most.
    """
    offers = _offers_in_category(advisor, query.style)
    if offers.is_empty():
        return offers
    keys = ["brand", "scale"]
    scales = offers.group_by(keys).agg(pl.sum("kept")).sort("kept", *keys, descending=[True, False, False])
    main = scales.unique("brand", keep="first", maintain_order=True).head(_MOST_BRANDS).sort("brand")
    brands = []
    for at in range(main.height):
        own = offers.join(main[at], keys, "semi", nulls_equal=True, maintain_order="left")
        order = merge_orders(own.group_by("run").agg("size")["size"].to_list())
        sizes = own.group_by("brand", "size").agg(pl.sum("kept")).sort(pl.col("size").cast(pl.Enum(order)))
        brands.append(sizes.filter(pl.col("kept").rank("ordinal", descending=True) <= _MOST_SIZES))
    return pl.concat(brands)


def _offers_in_category(advisor: Advisor, style: str) -> pl.DataFrame:
    """Each `size` on offer in the category of a style, in the order of its size `run`: `brand`, `scale` and `kept`."""
    memory = advisor.memory
    assortment, offers = memory.assortment, memory.past.offers
    known_as = advisor.read(pl.DataFrame({"style": [style]}))["style"]
    run = slots(assortment.index, keys_of(known_as))[0]
    first, stop = assortment.start[run : run + 2]
    if first == stop:
        return pl.DataFrame()
    rows = np.flatnonzero((offers["category"] == offers["category"][first]) & (offers["offered"] < NEVER))
    runs = owners(assortment.start)[rows]
    kept = memory.on(memory.today).tallies["kept"][offers["style_size_slot"][rows]]
    return pl.DataFrame(
        {
            "run": runs,
            "brand": assortment.styles["brand"].gather(runs),
            "scale": offers["scale"][rows],
            "size": assortment.labels.gather(rows),
            "kept": kept + 0.01,  # so that a brand of which nothing was kept still has weights
        }
    )
