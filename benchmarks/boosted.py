"""The advisor's rival: LightGBM over candidate sizes, on features that share no code with the advisor."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import groupby

import lightgbm
import numpy as np
import polars as pl

from sizerun.sizes import parse_size

NAN = float("nan")
DIRECTION = {"too_small": 1, "too_large": -1}


@dataclass
class Candidates:
    """A row of features for each offered size of each kept purchase."""

    purchases: pl.DataFrame
    features: np.ndarray
    purchase: np.ndarray
    bought: np.ndarray

    def subset(self, wanted):
        rows = wanted[self.purchase]
        renumbered = (np.cumsum(wanted) - 1)[self.purchase[rows]]
        return Candidates(self.purchases.filter(wanted), self.features[rows], renumbered, self.bought[rows])


def candidates(orders, catalog):
    """Each purchase's features use the orders of earlier days alone."""
    body = [name for name in ("height_in", "weight_lbs", "bust_band", "age") if name in orders.columns]
    orders = orders.filter(pl.col("outcome") != "cancelled", pl.col("size") != "UNSIZED").sort(
        "date", maintain_order=True
    )
    if "bust_cup" in orders.columns:
        orders, body = orders.with_columns(cup=pl.col("bust_cup").rank("dense")), [*body, "cup"]
    offered = defaultdict(list)
    for style, size in catalog.filter(pl.col("size") != "UNSIZED").select("article", "size").iter_rows():
        offered[style].append(size)
    for sizes in offered.values():
        sizes.sort(key=parse_size)
    shop, rows, purchases, purchase, bought = _Shop(), [], [], [], []
    for _, lines in groupby(orders.with_row_index().iter_rows(named=True), lambda line: line["date"]):
        lines = list(lines)
        for line in lines:
            if line["outcome"] == "kept" and len(sizes := offered[line["article"]]) > 1:
                measures = [NAN if line[name] is None else line[name] for name in body]
                rows.append(np.array([row + measures for row in shop.describe(line, sizes)], np.float32))
                purchase += [len(purchases)] * len(sizes)
                bought += [size == line["size"] for size in sizes]
                purchases.append((line["index"], any(old["outcome"] == "kept" for old in shop.lines[line["customer"]])))
        for line in lines:
            shop.add(line)
    index, returning = zip(*purchases, strict=True)
    table = orders[list(index)].with_columns(returning=pl.Series(returning))
    return Candidates(table, np.concatenate(rows), np.array(purchase), np.array(bought))


def fit(train, seed=0):
    """Boost on the softmax over each purchase's sizes. The latest tenth of the purchases sets the number of trees,
    and then all are trained on."""
    late = np.arange(train.purchases.height) >= 0.9 * train.purchases.height
    early, valid = train.subset(~late), train.subset(late)

    def objective(part):
        def softmax_loss(scores, _):
            chance = softmax(scores, part.purchase)
            return chance - part.bought, chance * (1 - chance)

        return {"objective": softmax_loss}

    def log_loss(scores, _):
        return "log loss", -np.log(softmax(scores, valid.purchase)[valid.bought]).mean(), False

    settings = {"metric": "none", "learning_rate": 0.05, "num_leaves": 31, "seed": seed}
    settings |= {"min_data_in_leaf": 100, "feature_fraction": 0.6, "lambda_l2": 10, "verbose": -1}
    data = lightgbm.Dataset(early.features, early.bought)
    stop = [lightgbm.early_stopping(40, verbose=False)]
    checked = [data.create_valid(valid.features, valid.bought)]
    trees = lightgbm.train(settings | objective(early), data, 2000, checked, feval=log_loss, callbacks=stop)
    return lightgbm.train(
        settings | objective(train), lightgbm.Dataset(train.features, train.bought), trees.best_iteration
    )


def predict(model, test):
    """For each purchase: the best size's probability, whether it was the one kept, and the kept size's probability."""
    chance = softmax(model.predict(test.features), test.purchase)
    best = np.lexsort([-chance, test.purchase])[np.flatnonzero(np.diff(test.purchase, prepend=-1))]
    return chance[best], test.bought[best], chance[test.bought]


def softmax(scores, purchase):
    odds = np.exp(scores)
    return odds / np.bincount(purchase, odds)[purchase]


class _Shop:
    def __init__(self):
        self.lines = defaultdict(list)
        self.count = Counter()

    def offset(self, *owner):
        return self.count["offset", *owner] / (self.count["compared", *owner] + 5)

    def add(self, line):
        count, size, category, outcome = self.count, line["size"], line["category"], line["outcome"]
        kept = [old for old in self.lines[line["customer"]][-20:] if old["outcome"] == "kept"]
        line["at"] = parse_size(size).position
        same = [old["at"] for old in kept if old["category"] == category]
        for owner in _owners(line):
            count[outcome, *owner] += 1
            count[outcome, size, *owner] += 1
            count["all", *owner] += 1
            if outcome == "kept" and same:
                count["offset", *owner] += np.clip(line["at"] - sum(same) / len(same), -8, 8)
                count["compared", *owner] += 1
        if outcome == "kept":
            for other in {(old["category"], old["size"]) for old in kept}:
                for one, two in ((other, (category, size)), ((category, size), other)):
                    count["pair", one, two] += 1
                    count["pairs", one, two[0]] += 1
        self.lines[line["customer"]].append(line)

    def describe(self, line, sizes):
        count, category, owners = self.count, line["category"], _owners(line)
        past = self.lines[line["customer"]][-40:]
        same = [old for old in past if old["category"] == category]
        kept = [old for old in same if old["outcome"] == "kept"]
        others = Counter((old["category"], old["size"]) for old in past if old["outcome"] == "kept")
        times = Counter((old["outcome"], old["size"]) for old in same)
        offsets = [self.offset(*owner) for owner in owners[:2]]
        anchors = [
            kept[-1]["at"] if kept else NAN,
            Counter(old["at"] for old in kept[::-1]).most_common(1)[0][0] if kept else NAN,
            _mean([old["at"] for old in kept]),
            _mean([old["at"] - self.offset("article", old["article"]) for old in kept]) + offsets[0],
            _mean([old["at"] for old in same]),
            same[-1]["at"] if same else NAN,
            *(_mean([old["at"] for old in same if old["outcome"] == name]) for name in ("returned", *DIRECTION)),
            _mean([old["at"] for old in kept if old.get("brand") == line.get("brand")]),
        ]
        shared = [len(past), len(kept), len(same), len(sizes), *offsets, count["kept", *owners[0]]]
        shared += [count[name, *owners[0]] / (count["all", *owners[0]] + 3) for name in ("returned", *DIRECTION)]
        shared += [
            (line["date"] - kept[-1]["date"]).days if kept else NAN,
            float(np.std([o["at"] for o in kept] or [NAN])),
        ]
        for rank, size in enumerate(sizes):
            at = parse_size(size).position
            together = [[], []]
            for other, repeats in others.items():
                chance = (count["pair", other, (category, size)] + 0.5) / (count["pairs", other, category] + 5)
                together[other[0] == category] += [chance] * repeats
            yield [
                at,
                rank / (len(sizes) - 1),
                *(at - anchor for anchor in anchors),
                *(times[name, size] for name in ("kept", "returned", *DIRECTION)),
                times["kept", size] / len(kept) if kept else NAN,
                *((count["kept", size, *owner] + 0.5) / (count["kept", *owner] + 0.5 * len(sizes)) for owner in owners),
                count["kept", size, *owners[0]],
                *map(_mean, together),
                *shared,
            ]


def _owners(line):
    return [
        ("article", line["article"]),
        ("brand", line.get("brand"), line["category"]),
        ("category", line["category"]),
    ]


def _mean(values):
    return sum(values) / len(values) if values else NAN
