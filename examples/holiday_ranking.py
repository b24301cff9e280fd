"""The story of Zhao, Milani Fard, Narasimhan and Gupta, "Metric-Optimized Example Weights", on generated searches.

A ranker learns from January to October by a pairwise hinge loss, and is judged on precision@3 in November and December.
It must beat today's ranker overall, and be worse in no locale. Last year's holidays validate; this year's test.
"""

import numpy as np
import polars as pl

from sizerun.weights import HingeRanker, MetricWeightedRanker, NoWorse, PrecisionAtK

LOCALES = {"US": 0.45, "UK": 0.15, "India": 0.15, "Japan": 0.125, "Brazil": 0.125}
FEATURES = ["match", "cheap", "new", "delivery", "giftable", "rating", "local"]
TASTES = np.array(
    [
        [1.0, 0.7, 0.5, 0.0, 0.0, 0.3, 0.0],
        [1.0, 0.3, 0.5, 0.7, 0.1, 0.3, 0.0],
        [1.0, 1.0, 0.0, 0.1, 0.7, 0.3, 0.0],
        [1.0, -0.3, -0.2, 0.7, 0.2, 1.3, 0.6],
        [1.0, 0.2, -0.2, 0.2, 0.7, 0.3, 1.3],
    ]
)
HOLIDAY = np.array([0, 0, 0, 0.5, 0.5, 0, 0])
"""In the holidays, everyone cares more for delivery and for gifts."""
RESULTS = 12


def searches(count, holiday, random):
    """A row for each result of each search."""
    locale = random.choice(len(LOCALES), count, p=list(LOCALES.values())).repeat(RESULTS)
    x = random.normal(size=(len(locale), len(FEATURES)))
    appeal = (x * (TASTES[locale] + holiday * HOLIDAY)).sum(axis=1) + random.logistic(0, 0.5, len(x))
    columns = {"search": np.arange(count).repeat(RESULTS), "locale": np.array(list(LOCALES))[locale]}
    return pl.DataFrame(x, FEATURES).with_columns(**columns, bought=(appeal > 1.5).astype(int))


def precision(ranker, rows):
    scored = rows.with_columns(score=ranker.predict(rows[FEATURES]))
    parts = {"all": scored} | {locale: scored.filter(locale=locale) for locale in LOCALES}
    return {
        name: 100 * PrecisionAtK(3)(*(part[column].to_numpy() for column in ("bought", "score", "locale", "search")))
        for name, part in parts.items()
    }


def main():
    random = np.random.default_rng(0)
    year, last_holidays, holidays = searches(2_000, 0, random), searches(3_000, 1, random), searches(20_000, 1, random)

    def by_hand(**weights):
        weight = year["locale"].replace_strict(weights, default=1.0)
        return HingeRanker().fit(year[FEATURES], year["bought"], weight, year["search"])

    tuned = MetricWeightedRanker(
        HingeRanker(), PrecisionAtK(3), constraints=[NoWorse(PrecisionAtK(3), each_group=True)], random_state=0
    )
    tuned.fit(
        *(part for rows in (year, last_holidays) for part in (rows[FEATURES], rows["bought"], rows["locale"])),
        queries=year["search"],
        queries_val=last_holidays["search"],
    )
    print(tuned.result_)

    today = precision(by_hand(US=1.0), holidays)
    rankers = {
        "Japan and Brazil x 3": by_hand(Japan=3, Brazil=3),
        "UK and India x 3 too": by_hand(Japan=3, Brazil=3, UK=3, India=3),
        "metric-optimized": tuned,
    }
    changes = pl.DataFrame(
        {"weights": name} | {where: round(now - today[where], 1) for where, now in precision(ranker, holidays).items()}
        for name, ranker in rankers.items()
    )
    print("Points of precision@3 over today's ranker, in this year's holidays:", changes, sep="\n")
    return changes


if __name__ == "__main__":
    main()
