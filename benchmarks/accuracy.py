"""Units put in the wrong size on simulated chains, and how often the 90% intervals hold the truth.

Seeds from 1,000 are for reporting. Anything tuned is tuned on lower seeds.
"""

import argparse
from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl
from baselines import blend, log_linear, show

from sizerun import fit_curves
from sizerun.sample import ChainSettings, simulate_chain


def coverage(truth, curves, keys):
    both = truth.join(curves, [*keys, "size"], suffix="_fitted")
    return both.select(pl.col("share").is_between("low", "high").mean()).item()


def draw_chain(usual, rate, replenish, seed, **changes):
    """A chain like the `usual` one. Its size, and how wrong its buy is, vary with the seed."""
    draw = np.random.default_rng(seed)
    settings = {
        "styles": int(draw.integers(15, 50)),
        "stores": int(draw.integers(20, 60)),
        "wrong_buy": draw.uniform(0.1, 0.25),
        "cover": draw.uniform(0.85, 1.25),
    }
    return simulate_chain(replace(usual, rate=rate, replenish=replenish, seed=seed, **settings | changes))


def trial(rate, replenish, seed, **changes):
    chain = draw_chain(ChainSettings(), rate, replenish, seed, **changes)
    fitted = fit_curves(chain.sales)
    stores, groups = fitted.table, fit_curves(chain.sales, by=["group"]).table
    # The blend is tuned on the truth itself, chain by chain, which no planner could do.
    best_blend = min(chain.misplaced(blend(stores, 2.0**power)) for power in range(16))
    return {
        "rate": rate,
        "replenished": replenish,
        "store: best blend": 100 * best_blend,
        "store: censored": 100 * chain.misplaced(stores),
        "store: ratio": chain.misplaced(stores) / best_blend,
        "chain: sales": 100 * chain.misplaced(groups, "sales_share"),
        "chain: log-linear": 100 * chain.misplaced(log_linear(chain.sales)),
        "chain: available": 100 * chain.misplaced(fit_curves(chain.sales, by=["group"], method="available").table),
        "chain: censored": 100 * chain.misplaced(groups),
        "chain: ratio": chain.misplaced(groups) / chain.misplaced(groups, "sales_share"),
        "store: covered": 100 * coverage(chain.store_curves, stores, ["group", "store"]),
        "chain: covered": 100 * coverage(chain.curves, groups, ["group"]),
        "lost: estimate / truth": stores["lost_units"].sum() / chain.cells["lost"].sum(),
    }


def grid(seeds, **changes):
    cases = product([False, True], [0.3, 1.0, 3.0, 10.0], seeds)
    return pl.DataFrame(trial(rate, replenish, seed, **changes) for replenish, rate, seed in cases)


def zero_cell_bias(seed):
    """The smallest size's share over its true share, with no stock-outs at all."""
    for rate in (0.3, 1.0, 3.0, 10.0):
        chain = simulate_chain(ChainSettings(rate=rate, cover=200, seed=seed))
        truth = chain.curves.sort("share").group_by("group").first()
        rivals = {
            "log-linear": log_linear(chain.sales),
            "available": fit_curves(chain.sales, by=["group"], method="available").table,
        }
        yield {"rate": rate} | {
            name: truth.join(curves, ["group", "size"]).select(pl.sum("share_right") / pl.sum("share")).item()
            for name, curves in rivals.items()
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)

    trials = grid(seeds)
    show("Percent of units in the wrong size", trials.group_by("replenished", "rate", maintain_order=True).mean())
    stresses = {
        "as above": {},
        "no substitution": {"substitution": 0.0},
        "very bursty": {"burst": 2.0},
        "styles differ in fit": {"style_fit": 0.2},
        "stores have their own quirks": {"quirk": 0.15},
        "stores do not differ": {"lean": 0.0, "quirk": 0.0},
        "a nearly right buy": {"wrong_buy": 0.03},
    }
    means = [
        (grid(seeds[:3], **changes) if changes else trials)
        .drop("rate", "replenished")
        .mean()
        .select(pl.lit(name).alias("chains"), pl.all())
        for name, changes in stresses.items()
    ]
    show("Means over all rates", pl.concat(means))
    show("The rarest size's share, over its true share", pl.DataFrame(zero_cell_bias(seeds[0])))


if __name__ == "__main__":
    main()
