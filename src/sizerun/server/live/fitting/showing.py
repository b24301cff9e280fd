"""An answer for a product page: the advice, the chances, the chart, and the next question."""

import numpy as np
import polars as pl

from sizerun.advisor import Advisor
from sizerun.advisor.answers import Detail
from sizerun.advisor.calibration import ABSTAIN, DECISIONS
from sizerun.advisor.charts.matching import Product, products_asked
from sizerun.advisor.history.keys import keys_of, slots
from sizerun.server.db.tables import Row
from sizerun.server.live.advising import LiveAdvisor
from sizerun.server.live.fitting.answers import Fitting
from sizerun.server.live.fitting.questions import next_question
from sizerun.server.live.queries import product_text, query_frame
from sizerun.server.records import Query, ShopperQuery
from sizerun.sizes.bodies import AGE, MEASURES
from sizerun.sizes.charts import SizeChart
from sizerun.sizes.garments import garment_of

_SHOWN = 0.05  # the least chance of a size
_WITH_CHANCES = ("", "likely", "between", "unsure", "size_sold_out")


def for_shopper(advising: LiveAdvisor, fitting: Fitting, query: Query, advice: Row) -> Row:
    """Advice as a shopper sees it. It names no size that the advisor would keep quiet about, but for its chance.

    Args:
        advising: Is tried with the answers that the shopper could give.
        fitting: What they have said.
        query: The same, as the advisor takes it.
        advice: The advice on that, with its detail.
    """
    advisor, quiet = advising.require_advisor(), advice["decision"] == DECISIONS[ABSTAIN]
    detail: Detail = advice["detail"]
    run = advisor.charts.run_of(detail.product, tuple(size for size, *_ in detail.sizes))
    is_held_out = advice.get("held_out", False)
    shows_chances = detail.cause in _WITH_CHANCES and "know nothing" not in advice["reason"] and not is_held_out
    likely = sorted((one for one in detail.sizes if one[1] >= _SHOWN and shows_chances), key=lambda one: -one[1])
    return {
        "decision": advice["decision"],
        **{name: None if quiet else advice[name] for name in ("size", "probability", "other_size")},
        "reason": advice["reason"],
        "cause": "held_out" if is_held_out else detail.cause or None,
        "chances": [
            {"size": size, "probability": round(chance, 3), "sold_out": out} for size, chance, out in likely[:4]
        ],
        "chart": _chart(advisor.charts.all[run.chart]) if run else None,
        "department": _department(advisor, detail.product),
        "uses_answers": bool(query.model_extra or query.wears_size or query.fit_preference or query.wearer),
        "known": bool(detail.is_known or (query.customer and query.wearer)),
        "question": None if is_held_out else next_question(advising, fitting, query, advice, run),
    }


def query_for(advising: LiveAdvisor, fitting: Fitting, customer: str | None) -> ShopperQuery:
    """A `customer`'s `fitting` as the advisor in `advising` takes it, with the answers that bear on its style."""
    if not (fitting.wears or fitting.remembered):
        return fitting.as_query(customer, None, "adults")
    advisor, asked = advising.require_advisor(), advising.read(product_text(Query(style=fitting.style)))
    (product,) = products_asked(query_frame([asked], [None], [None], advisor.traits), advisor.memory.assortment)
    return fitting.as_query(customer, product.category, _department(advisor, product))


def _department(advisor: Advisor, product: Product) -> str:
    """The style's own, whatever gender the shopper has given."""
    styles = advisor.memory.assortment
    wearer = styles.garments[slots(styles.index, keys_of(pl.Series([product.style])))[0]].wearer
    wearer = wearer or garment_of(product.category, product.style).wearer
    charts = [advisor.charts.all[at] for at in advisor.charts.of(product)]
    return wearer or ("children" if charts and all(chart.is_for_children for chart in charts) else "adults")


def _chart(chart: SizeChart) -> Row:
    measures = [at for at in range(len(MEASURES)) if at != AGE and not np.isnan(chart.low[:, at]).all()]
    ends = np.stack([chart.low, chart.high], axis=2)[:, measures].round(1)
    return {
        "of": "garment" if chart.of_garment else "body",
        "measures": [MEASURES[at] for at in measures],
        "sizes": [
            {
                "size": size,
                "other_names": names,
                "ranges": [None if np.isnan(low) else [low, high] for low, high in own],
            }
            for size, names, own in zip(chart.labels, chart.other_names, ends.tolist(), strict=True)
        ],
    }
