"""Advice from a size chart and no orders, on the half of each survey that the body model was not fitted to."""

import argparse
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
from baselines import show
from bodies import fit, load
from scipy.special import ndtr
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from sizerun.advisor import Advisor

CHARTS = [  # the survey, the category, the measurement, and the edges of the sizes
    ("ansur", "Tops", "chest_cm", np.arange(76, 133, 8)),
    ("ansur", "Tops", "chest_cm", np.arange(78, 127, 4)),
    ("ansur", "Trousers", "waist_cm", np.arange(64, 121, 8)),
    ("ansur", "Skirts", "hips_cm", np.arange(84, 127, 6)),
    ("nhanes", "Trousers", "waist_cm", np.arange(64, 137, 8)),
]
RIVALS = {
    "linear": LinearRegression,
    "quadratic": lambda: make_pipeline(PolynomialFeatures(), LinearRegression()),
    "boosted": HistGradientBoostingRegressor,
}


def inputs(bodies):
    return bodies.select("height_cm", "weight_kg", "age", pl.col("gender") == "male").to_numpy()


def compare(train, test, category, measure, edges):
    labels = np.array([str(2 * at + 4) for at in range(len(edges) - 1)])
    chart = pl.DataFrame({"size": labels, measure: [f"{low}-{high}" for low, high in pairwise(edges)]})
    advisor = Advisor.fit(size_chart=chart)
    test = test.filter(pl.col(measure).is_between(edges[0], edges[-1], "none")).with_columns(style=pl.lit(category))
    true = np.searchsorted(edges, test[measure].to_numpy(), "right") - 1
    on_edge = np.isin(test[measure].round(6), edges)  # two sizes claim it
    taped = advisor.predict(test.select("style", measure))
    advice = advisor.predict(test.select("style", "height_cm", "weight_kg", "age", "gender"))
    right, chance = advice["size"].to_numpy() == labels[true], advice["probability"].to_numpy()
    spoken = advice.with_columns(true=labels[true]).filter(pl.col("decision") != "abstain")
    rivals = {}
    for name, rival in RIVALS.items():
        model = rival().fit(inputs(train), train[measure])
        error = (model.predict(inputs(train)) - train[measure].to_numpy()).std()
        chances = np.diff(ndtr((edges - model.predict(inputs(test))[:, None]) / error))
        rivals[name] = 100 * (chances.argmax(axis=1) == true).mean()
    return {
        "chart": f"{measure.removesuffix('_cm')}, {edges[1] - edges[0]} cm a size",
        "bodies": test.height,
        "from a tape": 100 * (taped["size"].to_numpy() == labels[true])[~on_edge].mean(),
        "from height and weight": 100 * right.mean(),
        **rivals,
        "calibration error": 100 * np.abs(np.bincount((10 * chance).astype(int), chance - right)).sum() / len(right),
        "get one size or two": 100 * spoken.height / test.height,
        "right": 100 * ((spoken["size"] == spoken["true"]) | spoken["other_size"].eq_missing(spoken["true"])).mean()
        if spoken.height
        else None,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    bodies = load(parser.parse_args().folder).sample(fraction=1, shuffle=True, seed=0)
    train, test = bodies.gather_every(2), bodies.gather_every(2, 1)
    rows = []
    with patch("sizerun.advisor.charts.placing.populations", return_value=fit(train)):
        for survey, category, measure, edges in CHARTS:
            own = (one.filter(pl.col("age") >= 18, survey=survey).drop_nulls(measure) for one in (train, test))
            rows.append({"survey": survey, **compare(*own, category, measure, edges)})
    show(__doc__, pl.DataFrame(rows), 1)


if __name__ == "__main__":
    main()
