"""Doubtful purchases, and accounts that look shared."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from sizerun.advisor.features.training_set import TrainingSet, prepare, read_shop
from sizerun.advisor.history.experience import Past, shift_of
from sizerun.advisor.history.lines import KEPT
from sizerun.advisor.history.memory import Memory
from sizerun.advisor.history.people import EVENT, MOST_PEOPLE, PERSON, meet, recall
from sizerun.advisor.networks.folds import score_out_of_fold
from sizerun.io import Source
from sizerun.messages import counted
from sizerun.notes import Note
from sizerun.progress import Progress, silent
from sizerun.results import Result
from sizerun.runtime.arrays import Ints, Records
from sizerun.runtime.kernels import kernel
from sizerun.settings.advisor import AdvisorSettings, NetworkSettings
from sizerun.settings.fields import takes
from sizerun.settings.reading import ReadOptions

DOUBTFUL = 0.02
"""The chance below which a kept size is listed."""

_LATEST = 100  # of an account's kept lines
_FEWEST_EACH, _LEAST_SHARE = 3, 0.2  # or the second person could be a gift or two
_OWN_NOISE = 0.3  # the part of a scale's noise that one person has: it was measured on whole accounts


@dataclass(frozen=True, repr=False)
class Audit(Result):
    """What an audit found."""

    purchases: pl.DataFrame
    """Kept purchases in a size that the customer's earlier orders made unlikely, the least likely first."""
    accounts: pl.DataFrame
    """Customers whose kept sizes fall in two groups, by turns."""
    notes: list[Note]

    TABLES = ("purchases", "accounts")

    def _headline(self) -> str:
        return (
            f"{counted(self.purchases.height, 'doubtful purchase')}, {counted(self.accounts.height, 'shared account')}"
        )


@takes(AdvisorSettings, ReadOptions)
def audit(
    orders: Source,
    catalog: Source | None = None,
    *,
    returns: Source | None = None,
    progress: Progress = silent,
    **keywords: Any,
) -> Audit:
    """List the doubtful purchases, and the accounts that look shared.

    It takes the keywords of `Advisor.fit`. Those of the promise, the ensemble and the weighting change nothing.

    Args:
        orders: Order lines, or Shopify's orders export.
        catalog: Each style's sizes on offer, brand, category and attributes.
        returns: A returns report, joined to the orders by order and SKU.
        progress: Is told of each stage.
    """
    settings = AdvisorSettings.among(keywords)
    options = ReadOptions.among(keywords)
    progress("Reading the orders")
    read, styles = read_shop(orders, catalog, returns, options)
    training_set = prepare(read, styles, options.size_order, settings.return_window, b"")
    names = read.frame.select("row", "customer")
    lines = training_set.examples.memory.lines.frame.drop("customer").join(names, "row", "left", maintain_order="left")
    lines = lines.select(
        pl.col("row"),
        pl.col("id", "customer", "style", "category", "size").cast(pl.String),
        date=pl.col("day").cast(pl.Date),
    )
    progress(f"Scoring each purchase in {settings.folds} folds")
    purchases = _doubtful_purchases(training_set, lines, settings)
    notes = [*(styles.notes if styles else ()), *read.notes, *training_set.notes]
    return Audit(purchases, _shared_accounts(training_set.examples.memory, lines), notes)


def _doubtful_purchases(training_set: TrainingSet, lines: pl.DataFrame, settings: NetworkSettings) -> pl.DataFrame:
    cases = training_set.examples.cases
    rows = np.flatnonzero((training_set.label >= 0) & (np.diff(cases.start) > 1))
    scores = score_out_of_fold(training_set, rows, settings)
    chance = scores.probabilities[np.arange(len(rows)), training_set.label[rows]]
    listed = (
        (chance < DOUBTFUL) & (training_set.examples.outcome[rows] == KEPT) & (cases.stop[rows] > cases.first[rows])
    )
    expected = cases.candidate[cases.start[rows[listed]] + scores.probabilities[listed].argmax(axis=1)]
    table: pl.DataFrame = lines[training_set.line[rows[listed]]].with_columns(
        probability=chance[listed],
        expected_size=cases.labels.gather(expected),
        expected_probability=scores.max_proba[listed],
        stddev_true=scores.stddev_true[listed],
    )
    return table.sort("probability", "row").with_columns(pl.col(pl.Float64).round(4))


def _shared_accounts(memory: Memory, lines: pl.DataFrame) -> pl.DataFrame:
    records = memory.lines.records
    kept = np.flatnonzero((records["outcome"] == KEPT) & (records["known"] <= memory.today))
    person = _people(kept, memory.past._replace(noise=_OWN_NOISE * memory.past.noise), memory.on(memory.today).tallies)
    bought = lines[kept].with_columns(account=records["first"][kept], person=person).filter(pl.col("person") >= 0)
    count = pl.len().over("account", "person")
    bought = bought.filter((count >= _FEWEST_EACH) & (count >= _LEAST_SHARE * pl.len().over("account")))
    accounts = bought.group_by("account").agg(
        pl.first("customer"), people=pl.n_unique("person"), purchases=pl.len(), turns=pl.col("person").rle_id().max()
    )
    # One turn is a body that changed, such as a child's.
    accounts = accounts.filter(pl.col("turns") > 1)
    # Each person's usual size, in a category that as many of the account's people as possible have bought in.
    usual = (
        bought.join(accounts, "account", "semi")
        .group_by("account", "person", "category", "size")
        .len()
        .with_columns(
            shared=pl.n_unique("person").over("account", "category"), sum=pl.sum("len").over("account", "category")
        )
        .sort("account", "person", "shared", "sum", "category", "len", "size", descending=[False, False, *[True] * 5])
        .unique(["account", "person"], keep="first", maintain_order=True)
        .group_by("account")
        .agg(sizes=pl.concat_str("size", "category", separator=" in ", ignore_nulls=True).str.join("; "))
    )
    return accounts.join(usual, "account").drop("account").sort("turns", "customer", descending=[True, False])


@kernel
def _people(kept: Ints, past: Past, tallies: Records) -> Ints:
    """The person behind each of the latest kept lines of each account, and -1 for the older lines."""
    person = np.full(len(kept), -1)
    lines = past.lines
    events, people = np.empty(_LATEST, EVENT), np.empty(MOST_PEOPLE + 1, PERSON)
    stop = len(kept)
    while stop:
        last = lines[kept[stop - 1]]
        first = stop - 1
        while first and lines[kept[first - 1]].first == last.first:
            first -= 1
        count = min(stop - first, _LATEST)
        for at in range(count):
            line = lines[kept[stop - 1 - at]]
            recall(events[at], line, past.offers[line.offer], shift_of(past.offers[line.offer], tallies), line.known)
        meet(people, events[:count], past.priors[kept[stop - 1]], past.loadings, past.noise)
        for at in range(count):
            person[stop - 1 - at] = events[at].person
        stop = first
    return person
