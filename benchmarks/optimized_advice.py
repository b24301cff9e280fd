"""What `advisor train --optimize` does to the test period's accuracy at 80% coverage."""

import argparse
from pathlib import Path

import polars as pl
from baselines import show
from shops import accuracies, load

from sizerun.advisor import Advisor

FEWEST = 100


def figures(shop, **settings):
    advisor, tested = Advisor.fit(shop.earlier, shop.catalog, **settings), shop.tested
    advice = advisor.using(shop.orders).predict(tested.drop("size", "outcome"))
    scored = tested.select("category", chance=advice["probability"], right=advice["size"] == tested["size"])
    parts = [scored, *(part for part in scored.partition_by("category") if part.height >= FEWEST)]
    overall, *each = (accuracies(part["chance"], part["right"])["80"] for part in parts)
    adopted = any(note.text.startswith("Adopted the weights") for note in advisor.notes)
    return {"overall": overall, "worst category": min(each), "adopted": adopted}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    for name in ("webshop", "rental"):
        show(name, pl.DataFrame({"optimize": on} | figures(load(name, folder), optimize=on) for on in (False, True)), 1)
