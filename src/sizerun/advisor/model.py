"""The advisor: fit, predict, save and load."""

import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from sizerun.advisor.answers import rounded, tabulate
from sizerun.advisor.calibration import Calibration, Promise, calibrate, fit_scaling, scaled
from sizerun.advisor.choice import Choices, choose
from sizerun.advisor.features.cases import Live, ask
from sizerun.advisor.features.examples import Examples
from sizerun.advisor.features.replay import describe
from sizerun.advisor.features.training_set import TrainingSet, prepare, read_shop
from sizerun.advisor.history.assortment import offer_table
from sizerun.advisor.history.keys import keys_of, pseudonyms
from sizerun.advisor.history.lines import KEPT, arrange
from sizerun.advisor.history.memory import remember
from sizerun.advisor.networks.ensemble import Ensemble
from sizerun.advisor.networks.training import train_ensemble
from sizerun.advisor.saving.folder import AdvisorParts, load, save
from sizerun.data.calendar import day_name
from sizerun.data.catalog import Catalog
from sizerun.errors import InputError
from sizerun.io import Orders, Source, read_catalog, read_orders, read_queries
from sizerun.messages import Setting
from sizerun.notes import Note
from sizerun.progress import Progress, silent
from sizerun.runtime.arrays import Ints, owners
from sizerun.settings.advisor import DEFAULT_ACCURACY, AdviceSettings, AdvisorSettings, Target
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
        orders: Source,
        catalog: Source | None = None,
        *,
        returns: Source | None = None,
        progress: Progress = silent,
        **keywords: Any,
    ) -> "Advisor":
        """Train on the earlier orders, and set probabilities and thresholds on the latest.

        Args:
            orders: Order lines, or Shopify's orders export.
            catalog: Each style's sizes on offer, brand, category and attributes.
            returns: A returns report, joined to the orders by order and SKU.
            progress: Is told of each stage.
        """
        settings = AdvisorSettings.among(keywords)
        options = ReadOptions.among(keywords)
        progress("Reading the orders")
        return cls.from_orders(*read_shop(orders, catalog, returns, options), settings, options, progress)

    @classmethod
    def from_orders(
        cls,
        orders: Orders,
        catalog: Catalog | None,
        settings: AdvisorSettings,
        options: ReadOptions,
        progress: Progress,
        secret: bytes = b"",
    ) -> "Advisor":
        """As `fit`, for tables that are read already.

        Args:
            orders: The checked order lines.
            catalog: The checked catalog, if there is one.
            settings: How to train.
            options: Give the user's own order of sizes.
            progress: Is told of each stage.
            secret: Hashes e-mail addresses. Orders from an earlier advisor's history need that advisor's.
        """
        progress("Replaying the history")
        secret = secret or os.urandom(32)
        training_set = prepare(orders, catalog, options.size_order, settings.return_window, secret)
        ensemble, training_notes = _trained(training_set, settings, progress)
        progress("Calibrating")
        calibration = _calibrated(training_set, ensemble)
        notes = [*(catalog.notes if catalog else ()), *orders.notes, *training_set.notes, *training_notes]
        notes.append(_account(training_set))
        if not calibration.promise(settings.target).coverage:
            problem = f"No share of the advice was right {settings.accuracy or DEFAULT_ACCURACY:.0%} of the time. "
            notes.append(Note(problem, "Lower ", Setting("accuracy"), " to get any.", warning=True))
        traits = [name for name in orders.frame.columns if ":" in name]
        studied = training_set.examples.memory
        offers = training_set.offers
        experience = studied.on(studied.today)
        memory = remember(studied.lines.frame, offers, studied.knowledge, experience, settings.return_window)
        return cls(settings, memory, ensemble, calibration, offers, catalog, traits, secret, notes)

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
                "probability": self.choose(examples, np.arange(asked.height)).chances,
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
            offers = offer_table(styles.products, None, offers)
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
        rows = np.arange(queries.height)
        columns = tabulate(examples, self.choose(examples, rows), promise, self.calibration.plausible)
        if passes:
            uncertainty = measure_uncertainty(self.ensemble.passes(examples, rows, passes))
            columns["stddev_pred"] = rounded(uncertainty.stddev_pred)
        return columns

    def examples(self, queries: pl.DataFrame, live: Live | None = None) -> Examples:
        """Checked `queries` as the networks take them, with anything that is known `live`."""
        customers = pseudonyms(queries["customer"], self.secret)
        cases = ask(queries.clone().replace_column(queries.get_column_index("customer"), customers), self.memory, live)
        return Examples(self.memory, cases, describe(cases, self.memory), np.full(len(cases), KEPT))

    def choose(self, examples: Examples, rows: Ints) -> Choices:
        """The calibrated chances and the best size, for some `rows` of the `examples`."""
        log_chances = self.ensemble.log_chances(examples, rows)
        return choose(examples, rows, scaled(log_chances, examples.candidate_counts(rows), self.calibration.scaling))

    @cached_property
    def offered_styles(self) -> Ints:
        """The key of the style in each row of `offers`."""
        return keys_of(self.offers["style"])

    def _read(self, queries: Source, options: ReadOptions) -> pl.DataFrame:
        return read_queries(queries, self.catalog, options, traits=self.traits).frame


def _trained(training_set: TrainingSet, settings: AdvisorSettings, progress: Progress) -> tuple[Ensemble, list[Note]]:
    if settings.weighting == "none" and not settings.optimize:
        progress("Training")
        return train_ensemble(training_set, settings), []
    from sizerun.advisor.research.weighting import fit_weighted_ensemble

    weighted = fit_weighted_ensemble(training_set, settings, progress)
    return weighted.ensemble, weighted.notes


def _calibrated(training_set: TrainingSet, ensemble: Ensemble) -> Calibration:
    examples, rows = training_set.examples, training_set.held_out
    log_chances = ensemble.log_chances(examples, rows)
    counts = examples.candidate_counts(rows)
    label = training_set.label[rows]
    scaling, _ = fit_scaling(log_chances, counts, label)
    return calibrate(choose(examples, rows, scaled(log_chances, counts, scaling)), label, scaling)


def _account(training_set: TrainingSet) -> Note:
    since = day_name(training_set.examples.cases.day[training_set.held_out].min(), "dates")
    return Note(
        f"Learned from {len(training_set.train):,} lines. Probabilities and thresholds were set on the "
        f"{len(training_set.held_out):,} purchases kept since {since}."
    )


def _any_query() -> pl.DataFrame:
    """A query whose answer gives an empty table its columns."""
    return pl.DataFrame({"style": ["?"]})


def _echo(queries: pl.DataFrame) -> dict[str, pl.Series]:
    """The columns of the advice that repeat the query, as it was asked."""
    columns = {"id": queries["id"], "customer": queries["asked_customer"], "style": queries["asked_style"]}
    return columns | {"date": queries["day"].cast(pl.Date)}
