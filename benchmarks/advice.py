"""The advisor's accuracy and calibration on real shops, beside LightGBM, the published network and simple rules."""

import argparse
from pathlib import Path

import boosted
import numpy as np
import polars as pl
from baselines import show
from shops import accuracies, load, summarise

from sizerun.advisor import Advisor
from sizerun.advisor.choice import choose
from sizerun.advisor.rules import RULES
from sizerun.io import read_queries
from sizerun.settings.reading import ReadOptions


def scores(chance, right, true_chance):
    at = accuracies(chance, right)
    tenth = np.minimum(10 * chance, 9).astype(int)
    gap = np.abs(np.bincount(tenth, chance - right)).sum() / len(chance)
    return at | {
        "mean": np.mean(list(at.values())),
        "log loss": -np.log(true_chance).mean(),
        "calibration error": 100 * gap,
    }


def advised(advisor, tested):
    """The scores, through the public interface alone."""
    queries = tested.drop("size", "outcome")
    advice, chances = advisor.predict(queries), advisor.probabilities(queries)
    true = chances.join(tested.select("size").with_row_index("query").cast({"query": pl.Int64}), ["query", "size"])
    assert true.height == tested.height
    return scores(
        advice["probability"].to_numpy(), (advice["size"] == tested["size"]).to_numpy(), true["probability"].to_numpy()
    )


def ruled(advisor, tested, rule):
    examples = advisor.examples(read_queries(tested, advisor.catalog, ReadOptions(), traits=advisor.traits).frame)
    choices = choose(examples, np.arange(tested.height), rule(examples.features))
    label = examples.cases.find(advisor.memory.knowledge.scales.size_keys(tested["size"]))
    true = choices.start[:-1] + label
    return scores(choices.chance, true == choices.best, choices.chances[true])


def promises(advisor, shop):
    """What each target gives on all later kept purchases, those of new customers too."""
    kept = shop.orders.filter(pl.col("date") >= shop.start, pl.col("size") != "UNSIZED", outcome="kept")
    kept = kept.join(shop.catalog.filter(pl.len().over("article") > 1), "article", "semi")
    for target in ({"accuracy": 0.7}, {"accuracy": 0.8}, {"accuracy": 0.9}, {"coverage": 0.5}):
        advice = advisor.predict(kept.drop("size", "outcome"), **target).with_columns(kept=kept["size"])
        sure, between = (advice.filter(decision=decision) for decision in ("recommend", "between"))
        named = (between["size"] == between["kept"]) | (between["other_size"] == between["kept"])
        yield {
            "target": " ".join(f"{name} {share}" for name, share in target.items()),
            "recommended": 100 * sure.height / advice.height,
            "right": 100 * (sure["size"] == sure["kept"]).mean() if sure.height else None,
            "sampling error": 100 * (sure["size"] == sure["kept"]).std() / sure.height**0.5 if sure.height else None,
            "between": 100 * between.height / advice.height,
            "one of the two": 100 * named.mean() if between.height else None,
            "in the set": 100
            * advice.select(pl.col("size_set").str.split("; ").list.contains(pl.col("kept"))).mean().item(),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shops", nargs="+", default=["webshop", "rental"])
    parser.add_argument("--rivals", nargs="*", default=["lightgbm", "published"])
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    for name in arguments.shops:
        shop, rows, kept = load(name, arguments.folder), [], []
        tested = shop.tested
        for seed in range(arguments.seeds):
            advisor = Advisor.fit(shop.earlier, shop.catalog, seed=seed).using(shop.orders)
            rows.append({"method": "advisor", **advised(advisor, tested)})
            kept += promises(advisor, shop)
        rows += [{"method": method, **ruled(advisor, tested, rule)} for method, rule in RULES.items()]
        if "published" in arguments.rivals:
            advisor = Advisor.fit(shop.earlier, shop.catalog, network="published", width=64, members=1).using(
                shop.orders
            )
            rows.append({"method": "published network, width 64", **advised(advisor, tested)})
        if "lightgbm" in arguments.rivals:
            candidates = boosted.candidates(shop.orders, shop.catalog)
            later = (candidates.purchases["date"] >= shop.start).to_numpy()
            returning = candidates.purchases["returning"].to_numpy()  # it does best when trained on these alone
            test = candidates.subset(later & returning)
            assert test.purchases.height == tested.height
            model = boosted.fit(candidates.subset(~later & returning))
            rows.append({"method": "LightGBM", **scores(*boosted.predict(model, test))})
        show(f"{name}: accuracy by coverage, on {tested.height:,} purchases", summarise(rows, "method"))
        show(f"{name}: promises", summarise(kept, "target"))


if __name__ == "__main__":
    main()
