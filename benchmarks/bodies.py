"""Fit the populations that ship in `sizes/bodies.json`, from `ansur.parquet` and `nhanes.parquet` in a folder.

ANSUR II is the US Army's survey of 2012, and NHANES 2017-2020 is the CDC's. Only ANSUR has chests, legs and feet.
"""

import argparse
import json
from importlib.resources import files
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.linear_model import GammaRegressor

from sizerun.sizes.bodies import GROWN_UP, MEASURES, Population

HEADERS = {f"{name}_cm": name for name in MEASURES} | {"weight_kg": "weight", "foot_length_cm": "foot"}
WHO = {
    "women": (pl.col("age") >= GROWN_UP) & (pl.col("gender") == "female"),
    "men": (pl.col("age") >= GROWN_UP) & (pl.col("gender") == "male"),
    "adults": pl.col("age") >= GROWN_UP,
    "children": pl.col("age") < GROWN_UP,
}


def load(folder):
    surveys = {name: pl.read_parquet(folder / f"{name}.parquet") for name in ("ansur", "nhanes")}
    return pl.concat([one.with_columns(survey=pl.lit(name)) for name, one in surveys.items()], how="diagonal_relaxed")


def fit(bodies):
    """Each survey, and each gender, weighs the same."""
    bodies = bodies.rename(HEADERS, strict=False)
    weighted = {name: bodies.filter(who) for name, who in WHO.items()}
    return {
        name: _population(own.with_columns(w=1 / pl.len().over("survey", "gender"))) for name, own in weighted.items()
    }


def _population(bodies):
    """Each measurement is regressed on height, weight and age, over those who have it."""
    logs = np.log(
        bodies.select(
            pl.col(name) if name in bodies else pl.lit(None, pl.Float64).alias(name) for name in MEASURES
        ).to_numpy()
    )
    weight, inputs = bodies["w"].to_numpy(), logs[:, :3]
    centre = np.average(inputs, 0, weight)
    design = np.column_stack([np.ones(len(logs)), inputs - centre])
    coefficients = np.zeros((4, len(MEASURES)))
    surveyed = (~np.isnan(logs)).mean(axis=0) > 0.15
    for at in np.flatnonzero(surveyed):
        has = ~np.isnan(logs[:, at])
        root = np.sqrt(weight[has])
        coefficients[:, at] = np.linalg.lstsq(design[has] * root[:, None], logs[has, at] * root)[0]
    residuals = np.where(surveyed, logs - design @ coefficients, np.nan)
    has, mass, widening = ~np.isnan(residuals), design[:, 2] - 2 * design[:, 1], np.zeros(len(MEASURES))
    for at in np.flatnonzero(surveyed)[3:]:
        own = has[:, at]
        squares = GammaRegressor(alpha=0).fit(mass[own, None], residuals[own, at] ** 2, weight[own])
        widening[at] = squares.coef_[0] / 2
    filled = np.nan_to_num(residuals) / np.exp(np.outer(mass, widening))
    unexplained = (filled.T * weight) @ filled / np.maximum((has.T * weight) @ has, 1e-9)
    slopes = coefficients[1:]
    covariance = slopes.T @ np.cov(inputs.T, aweights=weight) @ slopes + unexplained
    return Population(np.where(surveyed, coefficients[0], np.nan), covariance, widening)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    lines = (
        f'"{name}": {json.dumps({key: array.round(7).tolist() for key, array in vars(one).items()})}'
        for name, one in fit(load(parser.parse_args().folder)).items()
    )
    text = "{\n" + ",\n".join(lines).replace("NaN", "null") + "\n}\n"
    Path(str(files("sizerun.sizes") / "bodies.json")).write_text(text)
