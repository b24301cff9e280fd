"""From a shop's checked tables to the parts of an advisor."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from sizerun.advisor.calibration import Calibration
from sizerun.advisor.charts.correction import Correction, expected_shifts, fit_errors, fitting_of
from sizerun.advisor.charts.faults import find_faults, notes_on
from sizerun.advisor.charts.listing import ShopCharts, country_by_labels, coverage_notes, with_charted_styles
from sizerun.advisor.charts.matching import Charts
from sizerun.advisor.charts.placing import place
from sizerun.advisor.features.cases import ask
from sizerun.advisor.features.examples import examples_of
from sizerun.advisor.features.training_set import TooLittleDataError, TrainingSet, prepare, with_exchanges
from sizerun.advisor.flags.finding import judge_fit
from sizerun.advisor.held_out import calibrated
from sizerun.advisor.history.assortment import NEVER
from sizerun.advisor.history.lines import arrange
from sizerun.advisor.history.memory import Memory, remember, study, survey
from sizerun.advisor.networks.ensemble import Ensemble
from sizerun.advisor.networks.training import caught_up, train_ensemble
from sizerun.advisor.saving.folder import AdvisorParts
from sizerun.data.calendar import day_name
from sizerun.data.catalog import Catalog
from sizerun.io import Orders
from sizerun.io.cells.bodies import read_bodies
from sizerun.messages import Setting, counted
from sizerun.notes import Note
from sizerun.progress import Progress
from sizerun.settings.advisor import DEFAULT_ACCURACY, AdvisorSettings, Country
from sizerun.settings.reading import ReadOptions
from sizerun.sizes.countries import country_of

_MOST_FITTED = 300_000  # lines with body data, to correct the charts by


class ShopTables(NamedTuple):
    """What an advisor is trained on."""

    orders: Orders
    catalog: Catalog | None
    charts: ShopCharts


def fit_parts(
    shop: ShopTables, settings: AdvisorSettings, options: ReadOptions, progress: Progress, secret: bytes
) -> AdvisorParts:
    """Train an advisor. Where the orders are too few for networks, it goes by its charts alone.

    Args:
        shop: Its tables.
        settings: How to train.
        options: Give the user's own order of sizes.
        progress: Is told of each stage.
        secret: Hashes e-mail addresses.
    """
    orders, charts = shop.orders, shop.charts.charts
    labels = (shop.catalog.products if shop.catalog else orders.frame)["size"].drop_nulls().unique()
    home = settings.size_system or _home(orders.frame) or country_by_labels(charts, labels)
    settings, charts = replace(settings, size_system=home), replace(charts, home=home)
    listed = with_charted_styles(shop.catalog, charts)
    notes = [*(shop.catalog.notes if shop.catalog else ()), *orders.notes, *shop.charts.notes]
    progress("Replaying the history")
    training_set, ensemble, until = None, Ensemble([]), NEVER - 1
    try:
        training_set = prepare(orders, listed, options.size_order, settings.return_window, secret)
    except TooLittleDataError:
        if not charts:
            raise
        frame = arrange(orders.frame, secret)
        offers, meanings, own_notes = survey(frame, listed, options.size_order)
        studied = study(offers, frame, meanings, settings.return_window, until)
        few = f"With {counted(frame.height, 'order line')}, it" if frame.height else "It"
        own_notes.append(Note(f"{few} goes by the size chart and by usual sizes, and no purchase has tested it yet."))
    else:
        training_set = with_exchanges(training_set)
        studied, offers = training_set.examples.memory, training_set.offers
        until = int(training_set.examples.cases.day[training_set.held_out].min())
        ensemble, training_notes, is_plain = _trained(training_set, settings, progress)
        own_notes = [*training_set.notes, *training_notes, _account(training_set, until)]

    flags = judge_fit(studied)
    correction, faults = _corrected(charts, studied, flags, until, _noise(studied) if training_set else 0.0)
    notes += [*own_notes, *coverage_notes(charts, studied.assortment), *notes_on(faults)]
    calibration = Calibration.unchecked_at_all()
    if training_set:
        progress("Calibrating")
        described = partial(examples_of, memory=studied, charts=charts)
        calibration = calibrated(training_set, ensemble, correction, described)
        if is_plain:  # the latest days have no weights
            ensemble = caught_up(ensemble, training_set, settings)
        if not calibration.promise(settings.target).coverage:
            problem = f"No share of the advice was right {settings.accuracy or DEFAULT_ACCURACY:.0%} of the time. "
            notes.append(Note(problem, "Lower ", Setting("accuracy"), " to get any.", warning=True))
    experience = studied.on(studied.today)
    return AdvisorParts(
        settings=settings,
        memory=remember(studied.lines.frame, offers, studied.knowledge, experience, settings.return_window),
        ensemble=ensemble,
        calibration=calibration,
        offers=offers,
        catalog=shop.catalog,
        traits=[name for name in orders.frame.columns if ":" in name],
        secret=secret,
        notes=notes,
        flags=flags,
        charts=charts,
        correction=correction,
        chart_faults=faults,
    )


def _home(orders: pl.DataFrame) -> Country | None:
    """The country of the shop's bare numbers is that of most of its orders."""
    counts = orders.group_by("market").len().drop_nulls()
    return next((country_of(market) for market, count in counts.iter_rows() if 2 * count > counts["len"].sum()), None)


def _trained(
    training_set: TrainingSet, settings: AdvisorSettings, progress: Progress
) -> tuple[Ensemble, list[Note], bool]:
    """The networks, notes on their training, and whether that was plain."""
    if settings.weighting == "none" and not settings.optimize:
        progress("Training")
        return train_ensemble(training_set, settings), [], True
    from sizerun.advisor.research.weighting import fit_weighted_ensemble

    weighted = fit_weighted_ensemble(training_set, settings, progress)
    return weighted.ensemble, weighted.notes, weighted.is_plain


def _account(training_set: TrainingSet, until: int) -> Note:
    return Note(
        f"Learned from {len(training_set.train):,} lines. Probabilities and thresholds were set on the "
        f"{len(training_set.held_out):,} purchases that were kept or exchanged since {day_name(until, 'dates')}."
    )


def _noise(memory: Memory) -> float:
    """In sizes, how far one person's sizes differ between styles, apart from the rounding to a size."""
    offers = memory.assortment.offers[["scale", "step"]][memory.lines.records["offer"]]
    variance = np.median(memory.knowledge.body.noise[offers["scale"]] / offers["step"] ** 2)
    return float(np.sqrt(max(variance - 1 / 12, 0.04)))


def _corrected(
    charts: Charts, memory: Memory, flags: pl.DataFrame, until: int, noise: float
) -> tuple[Correction, pl.DataFrame]:
    """What the lines before a day say of the charts."""
    expected, lines = expected_shifts(charts, memory.assortment, flags), None
    records, frame = memory.lines.records, memory.lines.frame
    if charts:
        bodies = read_bodies(frame.select("^body:.*$"), frame.height)
        (rows,) = np.nonzero(
            ~np.isnan(bodies).all(axis=1) & (records["day"] < until) & (records["known"] <= memory.today)
        )
        rows = rows[np.argsort(records["day"][rows], kind="stable")[-_MOST_FITTED:]]
        queries = frame.drop("id", "row", strict=False)[rows].with_columns(
            measurements=bodies[rows], day=pl.lit(None, pl.Int32)
        )
        if len(rows) and (placed := place(charts, queries, cases := ask(queries, memory), memory)):
            label = cases.find(memory.assortment.offers["size"][records["offer"][rows]])
            lines = fitting_of(placed, label, records["outcome"][rows], cases.style)
    errors = fit_errors(lines, expected, len(charts.all), noise)
    return errors.correction, find_faults(charts, errors, lines, expected)
