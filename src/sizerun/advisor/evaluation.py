"""A test by time: train on the earlier orders, and advise on each purchase that was kept later."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from sizerun.advisor.calibration import BETWEEN, DECISIONS
from sizerun.advisor.charts.listing import read_shop_charts
from sizerun.advisor.choice import Choices, choose
from sizerun.advisor.features.training_set import first_held_day, kept_days, read_shop
from sizerun.advisor.fitting import ShopTables
from sizerun.advisor.history.lines import KEPT, arrange
from sizerun.advisor.history.memory import remember
from sizerun.advisor.model import Advisor
from sizerun.advisor.rules import RULES
from sizerun.advisor.shoppers import KINDS
from sizerun.data.calendar import day_name
from sizerun.errors import InputError
from sizerun.io import Orders, Source
from sizerun.io.cells.dates import parse_day
from sizerun.messages import Setting
from sizerun.notes import Note
from sizerun.progress import Progress, silent
from sizerun.results import Result
from sizerun.runtime.arrays import Floats, Ints
from sizerun.settings.advisor import DEFAULT_ACCURACY, AdvisorSettings, EvaluationSettings, Target
from sizerun.settings.fields import takes
from sizerun.settings.reading import ReadOptions
from sizerun.weights import measure_uncertainty

ADVISOR = "advisor"
COVERAGES = (1.0, 0.8, 0.6)
MOST_TESTED = 200_000

_HISTORIES = {"no earlier orders": 0, "1 line": 1, "2 to 4 lines": 2, "5 to 9 lines": 5, "10 or more lines": 10}


@dataclass(frozen=True, repr=False)
class Evaluation(Result):
    """How an advisor did on the purchases that were kept `since` a day."""

    purchases: pl.DataFrame
    """A row for each tested purchase: the advice, its uncertainty, and how each method did."""
    since: str
    target: Target
    notes: list[Note]

    TABLES = ("methods", "decisions", "groups", "metrics", "calibration", "curve", "purchases")

    def _headline(self) -> str:
        right = self.purchases[f"{ADVISOR}: right"]
        return f"its first size was right for {right.sum() / len(right):.1%} of {len(right):,} purchases"

    def _parts(self) -> dict[str, Any]:
        return super()._parts() | {"target": vars(self.target)}

    @classmethod
    def _from_parts(cls, parts: dict[str, Any]) -> Self:
        return cls(parts["purchases"], parts["since"], Target(**parts["target"]), parts["notes"])

    @property
    def methods(self) -> pl.DataFrame:
        """Accuracy at each of the `COVERAGES`, and log loss, beside the simple rules."""
        rows = []
        for name in (ADVISOR, *RULES):
            accuracies = self._at_coverages(f"{name}: chance", f"{name}: right")
            true_chances = self.purchases[f"{name}: true chance"].to_numpy().clip(1e-4)
            rows.append({"method": name, **accuracies, "log_loss": -np.log(true_chances).mean()})
        return pl.DataFrame(rows)

    @property
    def metrics(self) -> pl.DataFrame:
        """The advisor's accuracy when each metric of uncertainty chooses whom to advise."""
        ranks = {"max_proba": pl.col("max_proba")} | {n: -pl.col(n) for n in ("entropy", "stddev_pred", "stddev_true")}
        return pl.DataFrame([{"metric": n, **self._at_coverages(by, f"{ADVISOR}: right")} for n, by in ranks.items()])

    @property
    def curve(self) -> pl.DataFrame:
        """Each method's accuracy at every coverage from 5%."""
        coverages = np.arange(5, 101) / 100
        return pl.concat(
            pl.DataFrame(
                {
                    "method": name,
                    "coverage": coverages,
                    "accuracy": self._accuracy(f"{name}: chance", f"{name}: right", coverages),
                }
            )
            for name in (ADVISOR, *RULES)
        )

    @property
    def calibration(self) -> pl.DataFrame:
        """The stated probability beside the accuracy, in tenths of probability."""
        chance = pl.col(f"{ADVISOR}: chance")
        bins = self.purchases.group_by(tenth=(chance * 10).floor().clip(0, 9))
        return (
            bins.agg(purchases=pl.len(), probability=chance.mean(), accuracy=pl.mean(f"{ADVISOR}: right"))
            .sort("tenth")
            .drop("tenth")
        )

    @property
    def calibration_error(self) -> float:
        """The mean gap between the stated probability and the accuracy, over the tenths of `calibration`."""
        gap = (pl.col("probability") - pl.col("accuracy")).abs()
        return float(self.calibration.select((gap * pl.col("purchases")).sum() / pl.sum("purchases")).item())

    @property
    def decisions(self) -> pl.DataFrame:
        """The share of each decision, and how often it named the kept size, with a standard error."""
        rows = self.purchases.group_by("decision").agg(purchases=pl.len(), accuracy=pl.mean("named"))
        rows = pl.DataFrame({"decision": DECISIONS}).join(rows, "decision", "left", maintain_order="left")
        count, accuracy = pl.col("purchases").fill_null(0), pl.col("accuracy")
        return rows.with_columns(count, share=count / count.sum(), error=(accuracy * (1 - accuracy) / count).sqrt())

    @property
    def sets(self) -> tuple[float, float]:
        """How often the conformal set held the kept size, and its mean number of sizes."""
        held, count = self.purchases.select(pl.mean("in_set", "set_size")).row(0)
        return held, count

    @property
    def groups(self) -> pl.DataFrame:
        """Results by category, market and length of history."""
        advised, right = pl.col("decision") == DECISIONS[0], pl.col(f"{ADVISOR}: right")
        return pl.concat(
            self.purchases.group_by(group=pl.col(by))
            .agg(
                purchases=pl.len(),
                accuracy=right.mean(),
                **{name: pl.mean(f"{name}: right") for name in RULES},
                recommended=advised.mean(),
                recommended_accuracy=right.filter(advised).mean(),
            )
            .sort(*(["group"] if by == "history" else [-pl.col("purchases").cast(pl.Int64), "group"]))
            .select(pl.lit(by).alias("by"), pl.col("group").cast(pl.String).fill_null("(blank)"), pl.exclude("group"))
            for by in ("category", "market", "history")
            if self.purchases[by].count()
        )

    def _accuracy(self, confidence: str | pl.Expr, right: str, coverages: Floats) -> Floats:
        hits = self.purchases.sort(confidence, descending=True, maintain_order=True)[right].to_numpy().cumsum()
        counts = np.ceil(coverages * len(hits) - 1e-9).astype(int)
        return np.asarray(hits[counts - 1] / counts)

    def _at_coverages(self, confidence: str | pl.Expr, right: str) -> dict[str, float]:
        accuracies = self._accuracy(confidence, right, np.array(COVERAGES))
        return {f"accuracy_at_{100 * share:.0f}": one for share, one in zip(COVERAGES, accuracies, strict=True)}


@takes(EvaluationSettings, ReadOptions)
def evaluate(
    orders: Source,
    catalog: Source | None = None,
    *,
    size_chart: Source | None = None,
    returns: Source | None = None,
    progress: Progress = silent,
    **keywords: Any,
) -> Evaluation:
    """Train on the earlier orders, and test on the later ones: a tenth, or up to a quarter in a small shop.

    Args:
        orders: Order lines, or Shopify's orders export.
        catalog: Each style's sizes on offer, brand, category and attributes.
        size_chart: The measurements of each size.
        returns: A returns report, joined to the orders by order and SKU.
        progress: Is told of each stage.
    """
    settings = EvaluationSettings.among(keywords)
    options = ReadOptions.among(keywords)
    progress("Reading the orders")
    read, styles = read_shop(orders, catalog, returns, options)
    start = _first_tested_day(read, settings, options)
    since = day_name(start, "dates")
    if not (read.frame["day"] >= start).any():
        raise InputError(f"{read.name}: has no orders since {since} to test on")
    earlier = replace(read, frame=_as_known_on(read.frame, start), name=f"{read.name}, before {since}")
    advisor = Advisor.from_tables(
        ShopTables(earlier, styles, read_shop_charts(size_chart, styles, options)),
        AdvisorSettings.among(keywords),
        options,
        progress,
    )

    if not advisor.ensemble.members:
        raise InputError(f"{earlier.name}: too few orders to train on and to test. Export a longer period")
    progress("Advising on the later purchases")
    lines = arrange(read.frame, advisor.secret)
    memory = remember(lines, advisor.offers, advisor.memory.knowledge, advisor.memory.trained, settings.return_window)
    purchases = _tested(replace(advisor, memory=memory), start)
    if purchases.is_empty():
        raise InputError(f"{read.name}: nothing was kept since {since}. Choose an earlier ", Setting("since"))
    target = settings.target if settings.target != Target() else Target(DEFAULT_ACCURACY)
    return Evaluation(purchases, since, target, advisor.notes)


def _first_tested_day(orders: Orders, settings: EvaluationSettings, options: ReadOptions) -> int:
    if settings.since is None:
        return first_held_day(kept_days(orders, settings.return_window))
    day = parse_day(str(settings.since), "date", options.date_order)
    if not day or day.calendar != "dates":
        raise InputError(Setting("since"), f' "{settings.since}" is not a date. Write it as 2026-03-31')
    return day.number


def _as_known_on(orders: pl.DataFrame, day: int) -> pl.DataFrame:
    """The lines before a day, without the outcomes that came later."""
    settled = pl.col("outcome_day").is_null() | (pl.col("outcome_day") <= day)
    unknown = pl.lit("unknown").cast(orders["outcome"].dtype)
    return orders.filter(pl.col("day") < day).with_columns(
        outcome=pl.when(settled).then("outcome").otherwise(unknown), outcome_day=pl.when(settled).then("outcome_day")
    )


def _tested(advisor: Advisor, start: int) -> pl.DataFrame:
    """The `purchases` of an `Evaluation`, for the lines that were kept since the day `start`."""
    lines = advisor.memory.lines
    kept = (
        (lines.records["day"] >= start) & (lines.records["outcome"] == KEPT) & (lines.records["known"] <= lines.today)
    )
    if not kept.any():
        return pl.DataFrame()
    queries = lines.frame.filter(kept).sample(min(MOST_TESTED, int(kept.sum())), shuffle=True, seed=0)
    examples = advisor.examples(queries)
    cases = examples.cases
    rows = np.arange(queries.height)
    label = cases.find(advisor.memory.knowledge.scales.size_keys(queries["size"]))
    true = cases.start[:-1] + label
    ours = advisor.choose(examples)
    decision = advisor.promise().decide(ours)
    uncertainty = measure_uncertainty(advisor.ensemble.passes(examples, rows), label)
    in_set = ours.plausible(advisor.calibration.plausible)
    history = np.searchsorted(list(_HISTORIES.values()), cases.stop - cases.first, "right") - 1
    columns = {
        "history": pl.Series(list(_HISTORIES), dtype=pl.Enum(list(_HISTORIES))).gather(history),
        "shopper": pl.Series(KINDS).gather(ours.kind),
        "advised": cases.labels.gather(ours.candidate[ours.best]),
        "decision": pl.Series(DECISIONS).gather(decision),
        "named": (label >= 0) & ((true == ours.best) | (true == ours.neighbour) & (decision == BETWEEN)),
        "in_set": (label >= 0) & in_set[true],
        "set_size": np.add.reduceat(in_set, cases.start[:-1]),
        "max_proba": ours.max_proba,
        "entropy": ours.entropy,
        "stddev_pred": uncertainty.stddev_pred,
        "stddev_true": np.where(label >= 0, uncertainty.stddev_true, np.inf),
    }
    columns |= _scores(ADVISOR, ours, label)
    for name, rule in RULES.items():
        columns |= _scores(name, choose(examples, rows, rule(examples.features)), label)
    described = queries.select("row", pl.col("style", "size", "category", "market").cast(pl.String))
    return described.hstack(pl.DataFrame(columns)).filter(np.diff(cases.start) > 1)


def _scores(method: str, choices: Choices, label: Ints) -> dict[str, Floats]:
    true = choices.start[:-1] + label
    return {
        f"{method}: chance": choices.chance,
        f"{method}: right": (label >= 0) & (true == choices.best),
        f"{method}: true chance": (label >= 0) * choices.chances[true],
    }
