"""The advisor: fit, predict, save and load."""

import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from sizerun.advisor.answers import Detail, detail, rounded, tabulate
from sizerun.advisor.calibration import Promise
from sizerun.advisor.chances import choices_for
from sizerun.advisor.charts.listing import read_shop_charts, with_charted_sizes, with_charted_styles
from sizerun.advisor.choice import Choices
from sizerun.advisor.features.cases import Live
from sizerun.advisor.features.examples import Examples, examples_of
from sizerun.advisor.fitting import ShopTables, fit_parts
from sizerun.advisor.flags.leans import Leans
from sizerun.advisor.history.assortment import offer_table
from sizerun.advisor.history.brands import MainBrands
from sizerun.advisor.history.keys import keys_of, pseudonyms
from sizerun.advisor.history.lines import arrange
from sizerun.advisor.history.memory import remember
from sizerun.advisor.saving.folder import AdvisorParts, load, save
from sizerun.errors import InputError
from sizerun.io import Source, read_catalog, read_orders, read_queries
from sizerun.io.orders.orders import no_orders
from sizerun.messages import Setting
from sizerun.notes import Note
from sizerun.progress import Progress, silent
from sizerun.runtime.arrays import Ints, owners
from sizerun.settings.advisor import AdviceSettings, AdvisorSettings, Target
from sizerun.settings.fields import takes
from sizerun.settings.reading import ReadOptions
from sizerun.weights import measure_uncertainty

_BLOCK = 200_000  # queries


class Advisor(AdvisorParts):
    """Advises on size, from a history of orders that can be changed without training again."""

    @classmethod
    @takes(AdvisorSettings, ReadOptions)
    def fit(
        cls,
        orders: Source | None = None,
        catalog: Source | None = None,
        *,
        size_chart: Source | None = None,
        returns: Source | None = None,
        progress: Progress = silent,
        **keywords: Any,
    ) -> "Advisor":
        """Train on the earlier orders, and set probabilities and thresholds on the latest.

        Args:
            orders: Order lines, or Shopify's orders export.
            catalog: Each style's sizes on offer, brand, category and attributes.
            size_chart: The measurements of each size. With it, the advisor needs no orders.
            returns: A returns report, joined to the orders by order and SKU.
            progress: Is told of each stage.
        """
        settings = AdvisorSettings.among(keywords)
        options = ReadOptions.among(keywords)
        progress("Reading the orders")
        if orders is None and size_chart is None:
            raise InputError("Give orders, or ", Setting("size_chart"), ", or both")
        if orders is None and returns is not None:
            raise InputError(Setting("returns"), " is joined to the orders. Give those too")
        styles = None if catalog is None else read_catalog(catalog, options, facts=True)
        lines = no_orders(styles) if orders is None else read_orders(orders, styles, options, returns=returns)
        shop = ShopTables(lines, styles, read_shop_charts(size_chart, styles, options))
        return cls.from_tables(shop, settings, options, progress)

    @classmethod
    def from_tables(
        cls, shop: ShopTables, settings: AdvisorSettings, options: ReadOptions, progress: Progress, secret: bytes = b""
    ) -> "Advisor":
        """As `fit`, for tables that are read already.

        Args:
            shop: The checked tables.
            settings: How to train.
            options: Give the user's own order of sizes.
            progress: Is told of each stage.
            secret: Hashes e-mail addresses. Orders from an earlier advisor's history need that advisor's.
        """
        return cls(**vars(fit_parts(shop, settings, options, progress, secret or os.urandom(32))))

    @takes(AdviceSettings, ReadOptions)
    def predict(self, queries: Source, **keywords: Any) -> pl.DataFrame:
        """A row of advice for each of some `queries`, in order."""
        settings = AdviceSettings.among(keywords)
        promise = self.promise(settings.accuracy, settings.coverage)
        asked = self._read(queries, ReadOptions.among(keywords))
        if asked.is_empty():
            return self.predict(_any_query(), passes=settings.passes).clear()
        return pl.concat(
            pl.DataFrame(_echo(block) | self.advise(block, promise, settings.passes))
            for block in asked.iter_slices(_BLOCK)
        )

    @takes(ReadOptions)
    def probabilities(self, queries: Source, **keywords: Any) -> pl.DataFrame:
        """The chance of every size that is a candidate for some `queries`.

        A row has the `query`, counted from 0, the `size`, its `probability`, and whether it is known to be `offered`.
        """
        asked = self.read(queries, **keywords)
        if asked.is_empty():
            return self.probabilities(_any_query()).clear()
        examples = self.examples(asked)
        cases = examples.cases
        query = owners(cases.start)
        return pl.DataFrame(
            {
                "query": query,
                "size": cases.labels.gather(cases.candidate),
                "probability": self.choose(examples).chances,
                "offered": cases.offered & ~cases.guessed[query],
            }
        )

    def promise(self, accuracy: float | None = None, coverage: float | None = None) -> Promise:
        """The thresholds for an `accuracy` or a `coverage`, and how they did on held-out purchases.

        By default the target is that of training.
        """
        target = Target(accuracy, coverage)
        return self.calibration.promise(self.settings.target if target == Target() else target)

    @takes(ReadOptions)
    def using(
        self,
        history: Source | None = None,
        catalog: Source | None = None,
        *,
        returns: Source | None = None,
        **keywords: Any,
    ) -> "Advisor":
        """The same advisor with other tables, and no new training.

        Args:
            history: Orders to use in the place of its own.
            catalog: A newer catalog.
            returns: A returns report, joined to the `history`.
        """
        if history is None and returns is not None:
            raise InputError(Setting("returns"), " is joined to the orders of ", Setting("history"), ". Give both")
        options = ReadOptions.among(keywords)
        styles, offers = self.catalog, self.offers
        frame = self.memory.lines.frame
        notes: list[Note] = []
        if catalog is not None:
            styles = read_catalog(catalog, options, facts=True)
            offers = offer_table((with_charted_styles(styles, self.charts) or styles).products, None, offers)
            notes += styles.notes
        if history is not None:
            orders = read_orders(history, styles, options, returns=returns, traits=self.traits)
            frame = arrange(orders.frame, self.secret)
            notes += orders.notes
        memory = remember(frame, offers, self.memory.knowledge, self.memory.trained, self.settings.return_window)
        return replace(self, memory=memory, offers=offers, catalog=styles, notes=notes)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the advisor, with its history, into a `folder`."""
        save(self, Path(folder))

    @classmethod
    def load(cls, folder: str | os.PathLike[str], device: str | None = None) -> Self:
        """The advisor that was saved in a `folder`, on a torch `device`: by default the GPU, if there is one."""
        return cls(**vars(load(Path(folder), device)))

    @takes(ReadOptions)
    def read(self, queries: Source, **keywords: Any) -> pl.DataFrame:
        """Check some `queries`, and complete them from the advisor's catalog."""
        return self._read(queries, ReadOptions.among(keywords))

    def advise(
        self, queries: pl.DataFrame, promise: Promise, passes: int = 0, live: Live | None = None
    ) -> dict[str, pl.Series]:
        """The answering columns of `predict`.

        Args:
            queries: As `read` gives them.
            promise: The thresholds to decide by.
            passes: Dropout passes for the column `stddev_pred`, or 0 to leave it out.
            live: What a running shop knows beyond the advisor's own memory.
        """
        examples = self.examples(queries, live)
        columns = tabulate(examples, self.choose(examples), promise, self.calibration.plausible, self.leans)
        if passes and self.ensemble.members:
            uncertainty = measure_uncertainty(self.ensemble.passes(examples, np.arange(queries.height), passes))
            columns["stddev_pred"] = rounded(uncertainty.stddev_pred)
        elif passes:
            columns["stddev_pred"] = rounded(np.full(queries.height, np.nan))
        return columns

    def advise_in_detail(
        self, queries: pl.DataFrame, promise: Promise, live: Live | None = None
    ) -> tuple[dict[str, pl.Series], list[Detail]]:
        """As `advise` for some `queries`, a `promise` and what is known `live`, with a `Detail` of each answer."""
        examples = self.examples(queries, live)
        choices = self.choose(examples)
        columns = tabulate(examples, choices, promise, self.calibration.plausible, self.leans)
        return columns, detail(examples, choices, promise, queries)

    def examples(self, queries: pl.DataFrame, live: Live | None = None) -> Examples:
        """Checked `queries` as the networks take them, with anything that is known `live`."""
        customers = pseudonyms(queries["customer"], self.secret)
        queries = queries.clone().replace_column(queries.get_column_index("customer"), customers)
        if self.charts and not self.catalog:
            queries = with_charted_sizes(queries, self.charts, self.memory.assortment)
        return examples_of(queries, self.memory, self.charts, live)

    def choose(self, examples: Examples) -> Choices:
        """The calibrated chances and the best size, for each of some `examples`."""
        return choices_for(examples, self.ensemble, self.calibration, self.correction)

    @cached_property
    def main_brands(self) -> MainBrands:
        """The brands whose sizes a shopper may be asked for."""
        return MainBrands(self.memory)

    @cached_property
    def leans(self) -> Leans:
        """What its reasons say of the styles that run small or large."""
        return Leans(self.flags)

    @cached_property
    def offered_styles(self) -> Ints:
        """The key of the style in each row of `offers`."""
        return keys_of(self.offers["style"])

    def _read(self, queries: Source, options: ReadOptions) -> pl.DataFrame:
        return read_queries(queries, self.catalog, options, traits=self.traits).frame


def _any_query() -> pl.DataFrame:
    """A query whose answer gives an empty table its columns."""
    return pl.DataFrame({"style": ["?"]})


def _echo(queries: pl.DataFrame) -> dict[str, pl.Series]:
    """The columns of the advice that repeat the query, as it was asked."""
    columns = {"id": queries["id"], "customer": queries["asked_customer"], "style": queries["asked_style"]}
    return columns | {"date": queries["day"].cast(pl.Date)}
