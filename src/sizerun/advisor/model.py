"""The advisor: fit, predict, save and load."""

import os
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl

from sizerun.advisor.answers import rounded, tabulate
from sizerun.advisor.history.assortment import offer_table
from sizerun.settings.advisor import DEFAULT_ACCURACY
from sizerun.advisor.calibration import Calibration, Promise, calibrate, fit_scaling, scaled
from sizerun.advisor.features.cases import Live, ask
from sizerun.advisor.choice import Choices, choose
from sizerun.advisor.networks.ensemble import Ensemble
from sizerun.advisor.features.replay import describe
from sizerun.advisor.history.lines import KEPT, arrange
from sizerun.advisor.features.training_set import TrainingSet, prepare
from sizerun.advisor.history.memory import Memory, remember
from sizerun.advisor.history.keys import keys_of, pseudonyms
from sizerun.advisor.features.examples import Examples
from sizerun.settings.advisor import AdvisorSettings, SettingsArguments, Target
from sizerun.advisor.research.weighting import fit_weighted_ensemble
from sizerun.data.calendar import day_name
from sizerun.data.catalog import Catalog
from sizerun.errors import InputError
from sizerun.io import Orders, Source, read_catalog, read_orders, read_queries
from sizerun.notes import Note
from sizerun.progress import Progress, silent
from sizerun.runtime.arrays import Ints, owners
from sizerun.settings.reading import ReadArguments, ReadOptions
from sizerun.weights import measure_uncertainty

MOST_PASSES = 200

_BLOCK = 200_000


class Arguments(SettingsArguments, ReadArguments, total=False):
    """The keyword arguments of `Advisor.fit`."""


@dataclass(frozen=True)
class Advisor:
    """Advises on size, from a history of orders that can be changed without training again."""

    settings: AdvisorSettings
    memory: Memory
    ensemble: Ensemble
    calibration: Calibration
    offers: pl.DataFrame
    """The styles and sizes that were known in training."""
    catalog: Catalog | None
    traits: list[str]
    """The attribute and body columns that it uses."""
    secret: bytes
    """The key of the hashes that stand for e-mail addresses."""
    notes: list[Note]

    @classmethod
    def fit(
        cls,
        orders: Source,
        catalog: Source | None = None,
        *,
        returns: Source | None = None,
        progress: Progress = silent,
        **arguments: Unpack[Arguments],
    ) -> "Advisor":
        """Train on the earlier orders, and set probabilities and thresholds on the latest."""
        settings, options = split_arguments(arguments)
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
        """Orders from an earlier advisor's history need its `secret`."""
        progress("Replaying the history")
        training_set = prepare(
            orders, catalog, options.size_order, settings.return_window, secret := secret or os.urandom(32)
        )
        training = fit_weighted_ensemble(training_set, settings, progress)
        progress("Calibrating")
        calibration, memory = _calibrated(training_set, training.ensemble), training_set.examples.memory
        notes = [*(catalog.notes if catalog else ()), *orders.notes, *training_set.notes, *training.notes]
        notes.append(_account(training_set))
        if not calibration.promise(settings.target).coverage:
            wanted = f"{settings.accuracy or DEFAULT_ACCURACY:.0%}"
            notes.append(
                Note(
                    f"No share of the advice was right {wanted} of the time. Lower --accuracy to get any.", warning=True
                )
            )
        traits = [name for name in orders.frame.columns if ":" in name]
        trained = remember(
            memory.lines.frame, training_set.offers, memory.knowledge, memory.on(memory.today), settings.return_window
        )
        return cls(settings, trained, training.ensemble, calibration, training_set.offers, catalog, traits, secret, notes)

    def predict(
        self,
        queries: Source,
        *,
        accuracy: float | None = None,
        coverage: float | None = None,
        passes: int = 0,
        **reading: Unpack[ReadArguments],
    ) -> pl.DataFrame:
        """A row of advice for each query, in order. With dropout `passes`, it has `stddev_pred` too."""
        if passes and not 2 <= passes <= MOST_PASSES:
            raise InputError(f"--passes must be from 2 to {MOST_PASSES}, not {passes}")
        promise, asked = self.promise(accuracy, coverage), self.read(queries, **reading)
        parts = [
            pl.DataFrame(_echo(block) | self.advise(block, promise, passes)) for block in asked.iter_slices(_BLOCK)
        ]
        if not parts:
            return self.predict(pl.DataFrame({"style": ["?"]}), passes=passes).clear()
        return pl.concat(parts)

    def probabilities(self, queries: Source, **reading: Unpack[ReadArguments]) -> pl.DataFrame:
        """A row for each `query`, counted from 0, and each `size` that is a candidate: its `probability`, and whether
        it is known to be `offered`."""
        if (asked := self.read(queries, **reading)).is_empty():
            return self.probabilities(pl.DataFrame({"style": ["?"]})).clear()
        examples = self.examples(asked)
        cases, chances = examples.cases, self.choose(examples, np.arange(asked.height)).chances
        offered = cases.offered & ~cases.guessed[query := owners(cases.start)]
        return pl.DataFrame(
            {"query": query, "size": cases.labels.gather(cases.candidate), "probability": chances, "offered": offered}
        )

    def promise(self, accuracy: float | None = None, coverage: float | None = None) -> Promise:
        """The thresholds for a target, by default that of training, and how they did on held-out purchases."""
        target = Target(accuracy, coverage)
        return self.calibration.promise(self.settings.target if target == Target() else target)

    def using(
        self,
        history: Source | None = None,
        catalog: Source | None = None,
        *,
        returns: Source | None = None,
        **reading: Unpack[ReadArguments],
    ) -> "Advisor":
        """The same advisor with another history in the place of its own, or a newer catalog, or both."""
        if history is None and returns is not None:
            raise InputError("--returns is joined to the orders of --history. Give both")
        options = ReadOptions(**reading)
        styles = self.catalog if catalog is None else read_catalog(catalog, options, facts=True)
        orders = None if history is None else read_orders(history, styles, options, returns=returns, traits=self.traits)
        notes = [*(styles.notes if styles and catalog is not None else ()), *(orders.notes if orders else ())]
        offers = self.offers if catalog is None or not styles else offer_table(styles.products, None, self.offers)
        frame = arrange(orders.frame, self.secret) if orders else self.memory.lines.frame
        memory = remember(frame, offers, self.memory.knowledge, self.memory.trained, self.settings.return_window)
        return replace(self, memory=memory, offers=offers, catalog=styles, notes=notes)

    def save(self, folder: str | os.PathLike[str]) -> None:
        from sizerun.advisor.saving import save

        save(self, Path(folder))

    @classmethod
    def load(cls, folder: str | os.PathLike[str], device: str | None = None) -> "Advisor":
        from sizerun.advisor.saving import load

        return cls(**load(Path(folder), device))

    def advise(
        self, queries: pl.DataFrame, promise: Promise, passes: int = 0, live: Live | None = None
    ) -> dict[str, pl.Series]:
        """The answering columns of `predict`, for queries that are `read` already."""
        examples, rows = self.examples(queries, live), np.arange(queries.height)
        columns = tabulate(examples, self.choose(examples, rows), promise, self.calibration.plausible)
        if passes:
            uncertainty = measure_uncertainty(self.ensemble.passes(examples, rows, passes))
            columns["stddev_pred"] = rounded(uncertainty.stddev_pred)
        return columns

    def examples(self, queries: pl.DataFrame, live: Live | None = None) -> Examples:
        """Checked queries, as the networks take them."""
        customers = pseudonyms(queries["customer"], self.secret)
        cases = ask(queries.clone().replace_column(queries.get_column_index("customer"), customers), self.memory, live)
        return Examples(self.memory, cases, describe(cases, self.memory), np.full(len(cases), KEPT))

    def choose(self, examples: Examples, rows: Ints) -> Choices:
        log_chances, counts = self.ensemble.log_chances(examples, rows), np.diff(examples.cases.start)[rows]
        return choose(examples, rows, scaled(log_chances, counts, self.calibration.scaling))

    @cached_property
    def offered_styles(self) -> Ints:
        """The key of the style in each row of `offers`."""
        return keys_of(self.offers["style"])

    def read(self, queries: Source, **reading: Unpack[ReadArguments]) -> pl.DataFrame:
        return read_queries(queries, self.catalog, ReadOptions(**reading), traits=self.traits).frame


def split_arguments(arguments: Arguments) -> tuple[AdvisorSettings, ReadOptions]:
    rest: dict[str, Any] = dict(arguments)
    settings = AdvisorSettings(**{field.name: rest.pop(field.name) for field in fields(AdvisorSettings) if field.name in rest})
    return settings, ReadOptions(**rest)


def read_shop(
    orders: Source, catalog: Source | None, returns: Source | None, options: ReadOptions
) -> tuple[Orders, Catalog | None]:
    styles = None if catalog is None else read_catalog(catalog, options, facts=True)
    return read_orders(orders, styles, options, returns=returns), styles


def _calibrated(training_set: TrainingSet, ensemble: Ensemble) -> Calibration:
    examples, rows = training_set.examples, training_set.held_out
    log_chances, counts = ensemble.log_chances(examples, rows), np.diff(examples.cases.start)[rows]
    scaling, _ = fit_scaling(log_chances, counts, training_set.label[rows])
    return calibrate(choose(examples, rows, scaled(log_chances, counts, scaling)), training_set.label[rows], scaling)


def _account(training_set: TrainingSet) -> Note:
    since = day_name(training_set.examples.cases.day[training_set.held_out].min(), "dates")
    return Note(
        f"Learned from {len(training_set.train):,} lines. Probabilities and thresholds were set on the "
        f"{len(training_set.held_out):,} purchases kept since {since}."
    )


def _echo(queries: pl.DataFrame) -> dict[str, pl.Series]:
    columns = {"id": queries["id"], "customer": queries["asked_customer"], "style": queries["asked_style"]}
    return columns | {"date": queries["day"].cast(pl.Date)}
