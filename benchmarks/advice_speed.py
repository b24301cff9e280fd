"""The advisor's speed: training beside the published network, advice beside LightGBM, and the source's scale."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import boosted
import numpy as np
import polars as pl
from baselines import show
from shops import load

from sizerun.advisor import Advisor
from sizerun.advisor.features.training_set import prepare, read_shop
from sizerun.advisor.networks.ensemble import network_class
from sizerun.advisor.networks.training import schedule, train
from sizerun.sample import LARGE_WEBSHOP, simulate_webshop
from sizerun.settings.advisor import AdvisorSettings
from sizerun.settings.reading import ReadOptions


def timed(work, turns=3):
    times = []
    for _ in range(turns):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def training(shop):
    """Ours is timed from the frames to the calibrated advisor; the published network for its steps alone."""
    training_set = prepare(*read_shop(shop.earlier, shop.catalog, None, ReadOptions()), (), 30, b"")

    def seen(settings):
        feed = network_class(settings.network).feed(training_set.examples)
        return settings.members * sum(map(len, schedule(training_set, training_set.train, feed, settings, 0)))

    published = AdvisorSettings(network="published", epochs=1, members=1)
    theirs = seen(published) / timed(lambda: train(training_set, training_set.train, published, 0), 1)
    seconds = timed(lambda: Advisor.fit(shop.earlier, shop.catalog))
    ours = seen(AdvisorSettings()) / seconds
    return {"seconds": seconds, "examples a second": ours, "published": theirs, "ratio": ours / theirs}


def advice(shop):
    """Microseconds a query. LightGBM's features are built for all purchases at once, which is their best case."""
    advisor = Advisor.fit(shop.earlier, shop.catalog).using(shop.orders)
    candidates = boosted.candidates(shop.orders, shop.catalog)
    features = timed(lambda: boosted.candidates(shop.orders, shop.catalog), 1) / candidates.purchases.height
    later = (candidates.purchases["date"] >= shop.start).to_numpy()
    model, test = boosted.fit(candidates.subset(~later)), candidates.subset(later)
    queries = test.purchases.drop("size", "outcome", "returning", "index", "cup", strict=False)
    examples, rows = advisor.examples(advisor.read(queries)), np.arange(queries.height)
    assert len(examples.cases.candidate) == len(test.features)
    times = {
        "LightGBM, scores alone": timed(lambda: model.predict(test.features), 5),
        "LightGBM, features alone": features * queries.height,
        "advisor, scores alone": timed(lambda: advisor.ensemble.log_chances(examples, rows), 5),
        "advisor, from queries to reasons": timed(lambda: advisor.predict(queries), 5),
        "the same with 20 dropout passes": timed(lambda: advisor.predict(queries, passes=20)),
    }
    return {name: 1e6 * seconds / queries.height for name, seconds in times.items()} | {"queries": queries.height}


def scale():
    """Through the command line, on a tenth of the source's scale and on all of it."""
    for part in (10, 1):
        counts = {name: getattr(LARGE_WEBSHOP, name) // part for name in ("customers", "orders", "styles")}
        shop = simulate_webshop(replace(LARGE_WEBSHOP, **counts, queries=200_000 // part))
        with tempfile.TemporaryDirectory() as folder:
            for name in ("orders", "catalog", "queries"):
                getattr(shop, name).write_parquet(f"{folder}/{name}.parquet")
            row = {"lines": shop.orders.height, "sizes": shop.catalog["size"].n_unique()}
            del shop
            for command in (
                "train orders.parquet --catalog catalog.parquet -o model",
                "predict model queries.parquet -o advice.parquet",
            ):
                start, name = time.perf_counter(), command.split()[0]
                words = [sys.executable, "-m", "sizerun", "advisor", *command.split()]
                subprocess.run(words, cwd=folder, check=True, stdout=sys.stderr)
                row[f"{name}: seconds"] = time.perf_counter() - start
            yield row | {"peak GB": resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shops", nargs="+", default=["webshop", "rental"])
    parser.add_argument("--parts", nargs="+", default=["training", "advice", "scale"])
    arguments = parser.parse_args()
    for measure in (training, advice):
        if measure.__name__ in arguments.parts:
            rows = [{"shop": name, **measure(load(name, arguments.folder))} for name in arguments.shops]
            show(measure.__doc__, pl.DataFrame(rows), 1)
    if "scale" in arguments.parts:
        show(scale.__doc__, pl.DataFrame(scale()), 1)


if __name__ == "__main__":
    main()
