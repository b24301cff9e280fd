"""Advice as a shopper sees it: a size with its reason, or the one question that would help most."""

import numpy as np
import polars as pl

from sizerun.advisor import Advisor
from sizerun.advisor.calibration import ABSTAIN, DECISIONS, RECOMMEND
from sizerun.advisor.history.assortment import NEVER
from sizerun.advisor.history.keys import keys_of, slots
from sizerun.runtime.arrays import owners
from sizerun.shop.advising import Advising
from sizerun.shop.database import Row
from sizerun.shop.records import Query

_MOST_BRANDS, _MOST_SIZES = 6, 40
_WORTH_ASKING = 0.03  # the rise in the advised size's probability that an answer is expected to bring


def fit(advising: Advising, query: Query, advice: Row) -> Row:
    """`advice` is the answer to the `query`. A guess that the advisor would keep quiet about is left out."""
    quiet, asked = advice["decision"] == DECISIONS[ABSTAIN], query.wears or query.wears_size
    unsure = advice["decision"] != DECISIONS[RECOMMEND] and not asked and not advice.get("held_out")
    return {
        "decision": advice["decision"],
        **{name: None if quiet else advice[name] for name in ("size", "probability", "other_size")},
        "reason": advice["reason"],
        "question": _question(advising, query, advice) if unsure else None,
    }


def _question(advising: Advising, query: Query, advice: Row) -> Row | None:
    """Tries each answer for each of the category's main brands. A brand helps by the confidence that its answers
    bring, times the chance that the shopper knows it, which goes by its purchases."""
    advisor = advising.needed()
    worn = _worn(advisor, query)
    if worn.is_empty():
        return None
    tries = [
        query.model_copy(update={"wears_brand": brand, "wears_size": size})
        for brand, size in worn.select("brand", "size").rows()
    ]
    answers = advising.advise(tries, shown=False)
    kept, sure = pl.col("kept"), pl.Series([one["probability"] for one in answers])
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


def _worn(advisor: Advisor, query: Query) -> pl.DataFrame:
    """Each main `brand`'s `size`s in the style's category, smallest first, and how many were `kept`."""
    memory, styles = advisor.memory, advisor.memory.assortment.styles
    assortment, offers = memory.assortment, memory.past.offers
    style = slots(assortment.index, keys_of(advisor.read(pl.DataFrame({"style": [query.style]}))["style"]))[0]
    if assortment.start[style] == assortment.start[style + 1]:
        return pl.DataFrame()
    (rows,) = np.nonzero(
        (offers["category"] == offers["category"][assortment.start[style]]) & (offers["offered"] < NEVER)
    )
    table = pl.DataFrame(
        {
            "brand": styles["brand"].gather(owners(assortment.start)[rows]),
            "size": assortment.labels.gather(rows),
            "kept": memory.on(memory.today).tallies["kept"][offers["style_size_slot"][rows]] + 0.01,
            **{name: offers[name][rows] for name in ("scale", "position")},
        }
    )
    sizes = (
        table.group_by("brand", "scale", "size")
        .agg(pl.sum("kept"), pl.first("position"))
        .sort("brand", "scale", "size")
    )
    sizes = sizes.with_columns(total=pl.sum("kept").over("brand", "scale"))
    main = sizes.sort("total", descending=True, maintain_order=True).unique("brand", keep="first", maintain_order=True)
    sizes = sizes.join(main.head(_MOST_BRANDS), ["brand", "scale"], "semi", nulls_equal=True)
    return sizes.filter(pl.col("kept").rank("ordinal", descending=True).over("brand") <= _MOST_SIZES).sort(
        "brand", "position", "size"
    )
