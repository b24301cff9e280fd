"""The next question for a shopper: the one whose answer would add most to the chance of the advised size."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sizerun.advisor import Advisor
from sizerun.advisor.answers import Detail
from sizerun.advisor.calibration import BETWEEN, DECISIONS, RECOMMEND
from sizerun.advisor.charts.matching import ChartedRun
from sizerun.advisor.history.brands import Brand
from sizerun.io.orders.queries import SOMEONE_ELSE
from sizerun.server.db.tables import Row
from sizerun.server.live.advising import LiveAdvisor
from sizerun.server.live.fitting.answers import Fitting, Topic
from sizerun.server.live.queries import product_text
from sizerun.server.records import Query
from sizerun.sizes.bodies import CHEST, FOOT, HEIGHT, HIPS, INSEAM, MEASURES, NECK, UNDERBUST, WAIST, WEIGHT

MOST_QUESTIONS = 4

_WORTH_ASKING = 0.02  # the rise in the advised size's probability that an answer is expected to bring
_KNOWN_TO = {"wears": 0.9, "build": 0.95, "tape": 0.4}  # the share of shoppers who can answer
_CAN_BE_SETTLED = ("unsure", "likely", "between", "disputed", "unknown_sizes")
_ADULTS = [
    (height, round(index * (height / 100) ** 2))
    for height, index in ((158, 19), (163, 22), (168, 24), (173, 26), (178, 29), (183, 33))
]
_CHILDREN = [(80, 11), (98, 15), (110, 19), (122, 23), (134, 30), (146, 38), (158, 48)]
_LABELS = {
    HEIGHT: "Height",
    WEIGHT: "Weight",
    CHEST: "Chest or bust",
    WAIST: "Waist",
    HIPS: "Hips",
    INSEAM: "Inside leg",
    FOOT: "Foot length",
    UNDERBUST: "Under the bust",
    NECK: "Neck",
}


class _Candidate(NamedTuple):
    """A question, and some answers that stand for all that could be given."""

    question: Row
    answers: list[Row]
    popularity: float = 1.0


def next_question(
    advising: LiveAdvisor, fitting: Fitting, query: Query, advice: Row, run: ChartedRun | None
) -> Row | None:
    """The question to put, if any would help.

    Args:
        advising: Is tried with the answers.
        fitting: What the shopper has said, and been asked.
        query: The same, as the advisor takes it.
        advice: The advice on that, with its detail.
        run: The style's sizes on its chart, if it has one.
    """
    advisor, detail = advising.require_advisor(), advice["detail"]
    done = {*fitting.asked, *fitting.skipped}
    if len(fitting.asked) >= MOST_QUESTIONS:
        return None
    if detail.household and not query.wearer and "wearer" not in done:
        options = {f"Someone who wears {size}": size for size in detail.household} | {"Someone else": SOMEONE_ELSE}
        return _choice("wearer", "Who is this for?", options)
    if detail.cause not in _CAN_BE_SETTLED or advice["decision"] == DECISIONS[RECOMMEND]:
        return None
    if not (run or query.gender or "gender" in done) and _gender_finds_chart(advisor, detail):
        return _choice("gender", "Which sizes do you go by?", {"Women's": "female", "Men's": "male"})

    def choose() -> Row:
        candidates = [one for one in _candidates(advisor, query, detail, run) if one.question["topic"] not in done]
        return _most_useful(advising, query, detail, candidates)

    if best := choose() if detail.is_known else advising.question(f"{sorted(done)} {product_text(query)}", choose):
        return best
    if advice["decision"] == DECISIONS[BETWEEN] and not query.fit_preference and "fit" not in done:
        return _choice("fit", "How do you like it to fit?", {one.title(): one for one in ("snug", "regular", "loose")})
    return None


def _choice(topic: Topic, text: str, options: dict[str, str]) -> Row:
    field = "fit_preference" if topic == "fit" else topic
    return {
        "topic": topic,
        "text": text,
        "options": [{"label": label, "answer": {field: one}} for label, one in options.items()],
    }


def _gender_finds_chart(advisor: Advisor, detail: Detail) -> bool:
    product, labels = detail.product, tuple(size for size, *_ in detail.sizes)
    as_womens = product._replace(garment=product.garment._replace(wearer="women"))
    return not product.garment.wearer and advisor.charts.run_of(as_womens, labels) is not None


def _candidates(advisor: Advisor, query: Query, detail: Detail, run: ChartedRun | None) -> Iterator[_Candidate]:
    if not query.wears_size:
        yield from _usual_sizes(advisor, detail)
    given, measures = query.model_extra or {}, advisor.memory.knowledge.measures
    chart = advisor.charts.all[run.chart] if run else None
    is_child = chart.is_for_children if chart else detail.product.garment.wearer == "children"
    if (chart or measures.learned[[HEIGHT, WEIGHT]].any()) and "height_cm" not in given:
        builds = [{"height_cm": height, "weight_kg": weight} for height, weight in (_CHILDREN if is_child else _ADULTS)]
        text = "What are the child's height and weight?" if is_child else "What are your height and weight?"
        yield _Candidate(_measuring("build", text, [HEIGHT, WEIGHT]), builds)
    tapes = {
        measure: np.quantile(measures.values[at], [0.1, 0.3, 0.5, 0.7, 0.9]) * factor
        for at, (measure, factor) in measures.in_metric.items()
    }
    if chart and run:
        garment, steps = detail.product.garment, np.unique(run.sizes["step"])[:12] + 0.2
        tapes = {one: chart.lines[one].value_at(steps) - chart.ease(one, garment) for one in chart.deciding(garment)}
    tapes = {one: values for one, values in tapes.items() if one >= CHEST}
    if tapes and not any(_field(one) in given for one in tapes):
        cuts = set(run.sizes["cut_measure"][~np.isnan(run.sizes["cut_lower"])].tolist()) if run else set()
        answers = [
            dict(zip(map(_field, tapes), own, strict=True)) for own in np.round(list(tapes.values()), 1).T.tolist()
        ]
        yield _Candidate(_measuring("tape", "Have you a tape measure?", [*tapes, *cuts - tapes.keys()]), answers)


def _usual_sizes(advisor: Advisor, detail: Detail) -> Iterator[_Candidate]:
    """A candidate for each of the main brands. The last is for any other, in the style's own sizes."""
    own_sizes = [size for size, *_ in detail.sizes]
    brands = advisor.main_brands.beside(detail.product.style) if advisor.ensemble.members else []
    if all(brand for brand, *_ in brands):
        brands = [*brands, Brand(None, own_sizes, 1e-3)]
    for brand, sizes, kept in brands:
        text = f"What do you wear in {brand}?" if brand else "What size do you usually wear?"
        question = {"topic": "wears", "text": text, "brand": brand, "sizes": sizes}
        yield _Candidate(question, [{"wears_brand": brand, "wears_size": size} for size in sizes], kept)


def _measuring(topic: Topic, text: str, measures: list[int]) -> Row:
    return {"topic": topic, "text": text, "fields": [{"name": _field(one), "label": _LABELS[one]} for one in measures]}


def _field(measure: int) -> str:
    return f"{MEASURES[measure]}_{'kg' if measure == WEIGHT else 'cm'}"


def _most_useful(advising: LiveAdvisor, query: Query, detail: Detail, candidates: list[_Candidate]) -> Row:
    """An answer is as likely as the size that it leads to is now. Of the brands, the most bought are asked first."""
    plain = query.model_dump(exclude_none=True)
    tries = [Query(**plain | answer) for one in candidates for answer in one.answers]
    results = iter(advising.advise(tries, shown=False) if tries else ())
    now = {size: chance for size, chance, _ in detail.sizes}
    useful = []
    for one in candidates:
        own = [next(results) for _ in one.answers]
        ways = Counter(result["size"] for result in own)
        weights = [now.get(result["size"], 0) / ways[result["size"]] + 1e-6 for result in own]
        gain = float(np.average([result["probability"] for result in own], weights=weights)) - max(now.values())
        if gain > _WORTH_ASKING:
            useful.append((gain * _KNOWN_TO[one.question["topic"]], one))
    if not useful:
        return {}
    best = max(useful, key=lambda pair: pair[0])[1].question
    if best["topic"] != "wears":
        return best
    ranked = sorted(
        (pair for pair in useful if "brand" in pair[1].question), key=lambda pair: -pair[0] * pair[1].popularity
    )
    brands = [{name: one.question[name] for name in ("brand", "sizes", "text")} for _, one in ranked]
    return {"topic": "wears", "text": brands[0]["text"], "brands": brands, "category": detail.product.category}
