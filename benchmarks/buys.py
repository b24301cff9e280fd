"""Buys beside brute force, plain sales shares, and an integer programme for each style and store."""

import argparse
import time
from itertools import combinations, product

import numpy as np
import polars as pl
from baselines import show
from scipy import stats
from scipy.optimize import Bounds, LinearConstraint, milp
from shops import summarise

from sizerun import buy, fit_curves
from sizerun.planning.solvers.pack_design import rounded
from sizerun.sample import ChainSettings, simulate_chain

SIZES = ["XS", "S", "M", "L", "XL", "XXL"]


def sales_table(means, most):
    """Expected sales of 0 to `most` units, along a new last axis."""
    return np.insert(stats.poisson.sf(np.arange(most), means[..., None]).cumsum(axis=-1), 0, 0, axis=-1)


def best_of(table, buys, total):
    buys = buys[buys.sum(axis=1) <= total]
    return table[np.arange(len(table)), buys].sum(axis=1).max()


def with_packs(recipes, total):
    return np.indices([total // sum(one) + 1 for one in recipes]).reshape(len(recipes), -1).T @ recipes


def tables(shares, totals, recipes=None):
    """Curves, a plan and packs. `shares` is (stores, sizes), and `totals` is (styles, stores)."""
    (store, size), (style, place) = (np.indices(one.shape).reshape(2, -1) for one in (shares, totals))
    curves = pl.DataFrame({"store": store, "size": np.array(SIZES)[size], "share": shares.ravel()})
    plan = pl.DataFrame({"style": style, "store": place, "units": totals.ravel()})
    if recipes is None:
        return curves, plan
    pack, size = np.indices(recipes.shape).reshape(2, -1)
    return curves, plan, pl.DataFrame({"pack": pack, "size": np.array(SIZES)[size], "units": recipes.ravel()})


def store_curves(stores, width, random):
    steps = np.arange(width) - (width - 1) / 2 - random.normal(0, 0.4, (stores, 1))
    shares = np.exp(-((steps / (0.22 * width)) ** 2) / 2)
    return shares / shares.sum(axis=1, keepdims=True)


def brute_force():
    """Expected sales as a percentage of the optimum, in the worst of some random cases."""
    random, ratios = np.random.default_rng(0), {"loose": [], "packs": [], "packs, 150 units": [], "two designed": []}
    for case in range(100):
        shares, recipes = random.dirichlet(np.full(4, 2), 1), random.integers(0, 4, (4, 4)) + np.eye(4, dtype=int)
        for name, total in {
            "loose": random.integers(4, 16),
            "packs": random.integers(14, 40),
            "packs, 150 units": 150,
        }.items():
            every = with_packs(np.eye(4, dtype=int) if name == "loose" else recipes, total)
            found = buy(*tables(shares, np.array([[total]]), None if name == "loose" else recipes)).outlook["sold"][0]
            ratios[name].append(found / best_of(sales_table(total * shares[0], total), every, total))
        if case < 10:
            shares, totals = store_curves(5, 4, random), random.integers(8, 25, (1, 5))
            own = [(sales_table(total * share, total), total) for share, total in zip(shares, totals[0], strict=True)]
            every = [one for one in product(range(4), repeat=4) if 5 <= sum(one) <= 6]
            best = max(
                sum(best_of(table, with_packs(pair, total), total) for table, total in own)
                for pair in combinations(every, 2)
            )
            ratios["two designed"].append(
                buy(*tables(shares, totals), design_packs=2, pack_size=(5, 6)).outlook["sold"][0] / best
            )
    rows = [{"buy": name, "cases": len(found), "worst": 100 * min(found)} for name, found in ratios.items()]
    show(brute_force.__doc__, pl.DataFrame(rows), 3)


def replay():
    """Sales lost to a wrong size mix in the next season, in percent of those of a buy that knows the true curves."""
    rows = []
    for replenish, rate, seed in product((False, True), (0.3, 1, 3, 10), range(300, 304)):
        chain = simulate_chain(ChainSettings(rate=rate, replenish=replenish, stores=30, seed=seed))
        fitted, truth = fit_curves(chain.sales), chain.store_curves.drop("demand")
        lines = chain.cells.group_by("group", "style", "store", maintain_order=True).agg(units=pl.sum("demand") + 1)
        lines = lines.cast({pl.Categorical: pl.String})
        cells = lines.join(truth, ["group", "store"], maintain_order="left_right").with_columns(
            mean=pl.col("units") * pl.col("share")
        )

        def sold(bought, cells=cells):
            both = cells.drop("units").join(
                bought.select("style", "store", "size", "units"), ["style", "store", "size"]
            )
            n, mean = both["units"].to_numpy(), both["mean"].to_numpy()
            return (mean * stats.poisson.cdf(n - 2, mean) + n * stats.poisson.sf(n - 1, mean)).sum()

        def by_remainders(curves, keys, cells=cells):
            both = cells.join(
                curves.select(*keys, "size", "sales_share"), [*keys, "size"], "left", maintain_order="left"
            )
            exact, line = pl.col("units") * pl.coalesce("sales_share", "share"), ["style", "store"]
            spare = (exact % 1).rank("ordinal", descending=True).over(line) <= (exact % 1).sum().over(line).round()
            return both.with_columns(units=exact.floor() + spare)

        best = sold(buy(truth, lines).table)
        buys = {
            "store's sales shares": by_remainders(fitted.table, ["group", "store"]),
            "chain's": by_remainders(fitted.groups, ["group"]),
        }
        lost = {
            name: 100 * (1 - sold(one) / best) for name, one in (buys | {"sizerun": buy(fitted, lines).table}).items()
        }
        rows.append(
            {"replenished": replenish, "rate": rate, **lost, "ratio": lost["sizerun"] / min(map(lost.get, buys))}
        )
    show(replay.__doc__, summarise(rows, "replenished", "rate", decimals=2))


def programme(means, total, recipes):
    """The pack counts are whole, and each unit of each size is a variable of its own, as far as it may well sell."""
    reach = int(min(total, means.max() + 4 * means.max() ** 0.5 + 2))
    gains = stats.poisson.sf(np.arange(reach), means[:, None]).ravel()
    rows = np.block([[-recipes.T, np.kron(np.eye(len(means)), np.ones(reach))], [recipes.sum(axis=1), 0 * gains]])
    whole = np.arange(rows.shape[1]) < len(recipes)
    limits = LinearConstraint(rows, -np.inf, [0] * len(means) + [total])
    return -milp(
        -np.r_[np.zeros(len(recipes)), gains],
        integrality=whole,
        bounds=Bounds(0, np.where(whole, total, 1)),
        constraints=limits,
    ).fun


def speed():
    """Four given packs. The programme is timed on 200 of the lines."""
    random, rows = np.random.default_rng(1), []
    recipes = np.array([[1, 2, 2, 1, 0, 0], [0, 1, 2, 2, 1, 0], [1, 1, 3, 3, 1, 1], [0, 0, 2, 3, 2, 1]])
    buy(*tables(store_curves(2, 6, random), np.full((2, 2), 20), recipes))
    for styles, usual in ((100, 40), (1_000, 40), (20, 400)):
        shares, totals = store_curves(500, 6, random), (usual * random.lognormal(0, 0.5, (styles, 500))).astype(int) + 6
        given, start = tables(shares, totals, recipes), time.perf_counter()
        result = buy(*given)
        table, ours = result.table, time.perf_counter() - start
        start = time.perf_counter()
        best = sum(
            programme(total * share, total, recipes) for total, share in zip(totals[0, :200], shares, strict=False)
        )
        theirs = (time.perf_counter() - start) / 200 * totals.size
        sample = table.filter(pl.col("store").cast(int) < 200, style="0").group_by("store", "size").agg(pl.sum("units"))
        sold = sum(
            sales_table(totals[0, int(s)] * shares[int(s), SIZES.index(k), None], n)[0, -1] for s, k, n in sample.rows()
        )
        row = {"styles": styles, "usual units": usual, "seconds": ours, "programme": theirs, "ratio": theirs / ours}
        rows.append(row | {"sales, % of the programme's": 100 * sold / best, "gap, %": 100 * result.gap})
    show(speed.__doc__, pl.DataFrame(rows), 2)


def designed():
    """Expected sales in percent of a loose buy's, for 20 styles in 100 stores, with packs of 6 to 12."""
    rows = []
    for seed in range(3):
        random = np.random.default_rng(seed)
        shares, totals = store_curves(100, 6, random), (30 * random.lognormal(0, 0.5, (20, 100))).astype(int) + 6
        loose = buy(*tables(shares, totals)).outlook["sold"][0]
        plain = (buy(*tables(shares, totals, rounded(shares.mean(axis=0), size)[None])) for size in range(6, 13))
        row = {"seeds": 3, "chain curve, best size": 100 * max(one.outlook["sold"][0] for one in plain) / loose}
        for count in (1, 2, 3):
            row[f"{count} designed"] = (
                100 * buy(*tables(shares, totals), design_packs=count, pack_size=(6, 12)).outlook["sold"][0] / loose
            )
        rows.append(row)
    show(designed.__doc__, summarise(rows, "seeds"))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (brute_force, replay, speed, designed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", default=list(parts))
    for name in parser.parse_args().parts:
        parts[name]()
