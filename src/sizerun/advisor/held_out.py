"""Calibration on the latest purchases: as they were made, and as if the customer were a guest or had been away."""

from collections.abc import Callable

import numpy as np
import polars as pl

from sizerun.advisor.calibration import BY_CHART, UNTESTED, Calibration, calibrate, fit_scaling, scaled
from sizerun.advisor.chances import network_chances, with_chart
from sizerun.advisor.charts.correction import Correction
from sizerun.advisor.choice import choose
from sizerun.advisor.features.examples import Examples
from sizerun.advisor.features.training_set import TrainingSet
from sizerun.advisor.history.lines import KEPT
from sizerun.advisor.networks.ensemble import Ensemble
from sizerun.advisor.shoppers import ABSENCE, CHARTED, KINDS, KNOWN, LONG_ABSENCE, MEASURED, kinds_of
from sizerun.runtime.arrays import Floats, elements

_MOST_DISGUISED = 3_000  # purchases, for each kind of shopper
_ENOUGH_REAL = 1_000  # purchases of a kind, which then needs none in disguise


def calibrated(
    training_set: TrainingSet,
    ensemble: Ensemble,
    correction: Correction,
    examples_of: Callable[[pl.DataFrame], Examples],
) -> Calibration:
    """Calibrate for each kind of shopper.

    Args:
        training_set: Has the held-out purchases.
        ensemble: The networks, which have not seen those.
        correction: Of the charts.
        examples_of: Describes queries by the training set's memory.
    """
    queries = _held_out_queries(training_set)
    examples = examples_of(queries.drop("size"))
    start = examples.cases.start
    label = examples.cases.find(examples.memory.knowledge.scales.size_keys(queries["size"]))
    kind, log_chances = kinds_of(examples), network_chances(ensemble, examples)

    def fitted(of_kind: int, pooled: Floats, usual: tuple[float, float]) -> tuple[list[float], float]:
        (rows,) = np.nonzero(kind == of_kind)
        return (
            fit_scaling(pooled[elements(start, rows)], np.diff(start)[rows], label[rows], usual)
            if len(rows)
            else (list(usual), 0)
        )

    def pooled_by(weight: float) -> Floats:
        return with_chart(log_chances, examples, kind, correction, weight)

    weights = (0.5, 0.25, 0.75, 0.0, 1.0) if examples.placed else (0.5,)
    weight = min(weights, key=lambda weight: fitted(MEASURED, pooled_by(weight), UNTESTED)[1])
    pooled = pooled_by(weight)
    (sharpness, blind), _ = fitted(KNOWN, pooled, (1.0, 0.01))
    usual = {KNOWN: (1.0, 0.01), CHARTED: (BY_CHART[0], max(BY_CHART[1], blind))}
    untested = min(sharpness, 1) * UNTESTED[0], max(UNTESTED[1], blind)
    scaling = np.array([fitted(one, pooled, usual.get(one, untested))[0] for one in range(len(KINDS))])
    choices = choose(examples, np.arange(len(kind)), scaled(pooled, np.diff(start), scaling[kind].T), kind, correction)
    return calibrate(choices, label, queries["is_real"].to_numpy(), scaling, weight)


def _held_out_queries(training_set: TrainingSet) -> pl.DataFrame:
    """The held-out purchases as queries with the `size` that fitted, and some of them again in disguise."""
    lines, cases, rows = training_set.examples.memory.lines, training_set.examples.cases, training_set.held_out
    line, label = training_set.line[rows], training_set.label[rows]
    fitted = cases.labels.gather(cases.candidate[cases.start[rows] + label]).set(pl.Series(label < 0), None)
    frame = lines.frame.drop("id", "row", strict=False).with_columns(
        pl.Series("account", lines.records["first"]), known=lines.records["known"]
    )
    real = (
        frame[line]
        .with_row_index("purchase")
        .with_columns(since=pl.Series(lines.records["day"][lines.records["first"][line]]))
    )
    real = real.with_columns(size=fitted)
    is_new = pl.col("since") == pl.col("day")

    def some(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.sample(min(rows.height, _MOST_DISGUISED), seed=0)

    returning = real.filter(~is_new)
    as_guest = {"customer": pl.lit(None, real["customer"].dtype)}
    has_body = pl.any_horizontal(False, pl.col("^body:.*$").is_not_null())
    kept = frame.filter(lines.records["outcome"] == KEPT)
    half_measured = pl.when(pl.col("purchase") % 2 == 0).then(pl.col("^body:.*$")).name.keep()
    guests = some(returning).with_columns(half_measured, **as_guest)
    disguised = [_with_usual_size(guests, kept, in_a_brand=one) for one in (True, False)]
    for days in (ABSENCE, LONG_ABSENCE):
        left = pl.col("day") - days
        disguised.append(some(returning.filter(pl.col("since") < left)).with_columns(history_until=left))
    if real.filter(is_new, has_body).height < _ENOUGH_REAL:
        disguised.append(some(returning.filter(has_body)).with_columns(**as_guest))
    if real.filter(is_new, ~has_body).height < _ENOUGH_REAL:
        disguised.append(some(real.filter(~is_new | has_body)).with_columns(**as_guest).select(pl.exclude("^body:.*$")))
    parts = [real.with_columns(is_real=True), *(one.with_columns(is_real=False) for one in disguised)]
    return pl.concat(parts, how="diagonal")


def _with_usual_size(purchases: pl.DataFrame, kept: pl.DataFrame, *, in_a_brand: bool) -> pl.DataFrame:
    """What each customer would have said: the size that they had kept most in the category, or in any one brand."""
    keys = ["account", "category"]
    brand = pl.col("brand").cast(pl.String) if in_a_brand else pl.lit(None, pl.String)
    earlier = kept.select(*keys, "known", its_brand=brand, its_size=pl.col("size").cast(pl.String))
    earlier = earlier.drop_nulls("its_brand") if in_a_brand else earlier
    pairs = purchases.select("purchase", *keys, "day").join(earlier, keys, nulls_equal=True)
    pairs = pairs.filter(pl.col("known") <= pl.col("day"))
    any_brand = (pl.col("its_brand").rank("dense") + pl.col("purchase")) * 7_919 % 101
    often = pl.len().over("purchase", "its_brand", "its_size")
    usual = pairs.sort(any_brand, "its_brand", often, "known", "its_size").unique("purchase", keep="last")
    wears = usual.select("purchase", wears=pl.concat_list(pl.struct(brand="its_brand", size="its_size")))
    return purchases.join(wears, "purchase", maintain_order="left")
