"""The default estimator: a sell-out is "at least this many", stock-outs are inferred where no record shows them, demand
is pooled, and curves are shrunk."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from sizerun.curves.estimators.censored.availability.patterns import find_patterns
from sizerun.curves.estimators.censored.guessing import needs_guesses, with_guessed_sizes
from sizerun.curves.estimators.censored.intervals import Fitted, censored_shares
from sizerun.curves.estimators.censored.listing import Listing
from sizerun.curves.estimators.censored.losses import Losses, Shortfall, add_up_losses, find_shortfall
from sizerun.curves.estimators.censored.records.audit import audit
from sizerun.curves.estimators.censored.records.false_zeros import mend_false_zeros
from sizerun.curves.estimators.censored.records.rereading import with_sure_supply, without_records
from sizerun.curves.estimators.censored.records.unstocked import mend_unstocked
from sizerun.curves.estimators.censored.records.verdict import Verdict
from sizerun.curves.estimators.censored.rounds import MOST_ROUNDS, Settled, fit_rounds, settle
from sizerun.curves.estimators.censored.substitution import substitution_notes
from sizerun.curves.estimators.censored.weighing import Estimates
from sizerun.curves.estimators.estimate import Estimate, LostSales
from sizerun.curves.panel.study import Study
from sizerun.curves.panel.tree import shares_of, sums
from sizerun.messages import counted, listed
from sizerun.notes import Note
from sizerun.progress import Progress
from sizerun.runtime.arrays import Flags, Floats

_SUSPECT = 1.5  # standard errors: phantoms are allowed for well before they are claimed
_SAYS_NOTHING = 0.85  # of the demand while a size is out by the records: if so much is met, they show no stock-out
# Where nothing runs out, slow spells still pass for a few stock-outs. A group's curve follows them only as these
# rise from the first figure to the second: their part of its demand, or the part that they move to other sizes.
_CLEAR_LOSS, _CLEAR_MOVE = (0.035, 0.065), (0.005, 0.01)
_CHANCE = 0.3  # over the root of a group's units: the move that is put down to chance, and half of such a loss


def estimate_censored(study: Study, progress: Progress) -> Estimate:
    """The curves of a `study` by the method `censored`. `progress` is told of each round."""
    study, of_sizes = mend_unstocked(study)
    study, of_zeros = mend_false_zeros(study)
    notes = [*of_sizes, *of_zeros]
    settled, verdict = fit_rounds(study, progress, "used" if study.coverage else "lost"), None
    if study.coverage and needs_guesses(study):
        settled = fit_rounds(with_guessed_sizes(study, _losses(settled).unmet), progress, "used")
    if study.coverage and study.timed and not study.facts.only_sales:  # which shows a delivery only beside a sale
        settled, verdict = _read_with_caution(settled, progress)
        notes += verdict.notes(study, mended=bool(notes))
    now, slots = settled.estimates, settled.weighed.field("slots")
    shortfall = find_shortfall(now.study, slots)
    losses = add_up_losses(now.study, slots, shortfall)
    belief = _belief(now, losses)
    listing = Listing(study, now, slots, shortfall, verdict.audit.delay if verdict else None)
    if study.weighted and not now.weighted:
        settled = settle(replace(now, weighted=True), progress, "lost")
        now, slots = settled.estimates, settled.weighed.field("slots")
    shares = shares_of(_believed(settled, belief, progress), study.leaves.start)
    fitted = Fitted(now.study, slots, shares, settled.posterior, settled.findings.precision, now.trust, losses)

    if settled.still_moving:
        notes.append(Note(f"The estimate was still moving after {MOST_ROUNDS} rounds.", warning=True))
    notes += _inference_notes(settled, belief)
    if study.coverage > 0.5:
        notes += substitution_notes(study, now.substitution, settled.findings.substitution[1])
    notes += fitted.returns_notes()
    lost = LostSales(losses.lost, listing) if study.coverage or study.timed else None
    return Estimate(partial(censored_shares, fitted), lost, fitted.mix, notes)


class Exposure(NamedTuple):
    """How far the series of a study in memory were on sale, as inferred."""

    used: Floats
    """For each cell, the demand that came while it was in stock."""
    shares: Floats
    """For each slot: the share that this goes by."""
    inferred: Flags
    """For each series: whether its group shows any stock-outs that no record does."""


def infer_exposure(study: Study, progress: Progress) -> Exposure:
    """That of a `study` in memory. `progress` is told of each round."""
    settled, part = fit_rounds(study, progress, "used"), study.partitions.only
    belief = _belief(settled.estimates, _losses(settled))
    inferred = (belief[study.runs.slot[part.series.run_start]] > 0) & ~_lumpy(settled)[part.store]
    return Exposure(settled.weighed.only.used, settled.estimates.shares[part.leaf_slots(study.leaves)], inferred)


def _losses(settled: Settled) -> Losses:
    """With no allowance for orders."""
    return add_up_losses(settled.estimates.study, settled.weighed.field("slots"), Shortfall(0, 0, 0))


def _read_with_caution(settled: Settled, progress: Progress) -> tuple[Settled, Verdict]:
    """Hold the records against a fit that took them at their word, and fit again for each fault that shows."""
    study = settled.estimates.study
    found = audit(study, settled.weighed.field("used"))
    if found.orders or found.delay is not None:
        study = with_sure_supply(study, found.delay or 0)
        settled = settle(replace(settled.estimates, study=study), progress, "used")
        found = found._replace(phantoms=audit(study, settled.weighed.field("used")).phantoms)
    shortfall, tracked = find_shortfall(study, settled.weighed.field("slots")), study.totals.sold.sum() * study.coverage
    set_aside = shortfall.sold_while_out > _SAYS_NOTHING and shortfall.beyond > 0.02 * tracked and found.delay is None
    if set_aside:
        settled = fit_rounds(without_records(study), progress, "lost")
    elif found.phantoms > _SUSPECT:
        settled = settle(replace(settled.estimates, phantoms=True, patterns=find_patterns(study)), progress, "lost")
    return settled, Verdict(found, shortfall, set_aside)


def _belief(now: Estimates, losses: Losses) -> Floats:
    """For each slot of the scales, how far its group's inferred stock-outs stand out from chance, from 0 to 1."""
    study, tree, start = now.study, now.study.tree, now.study.scales.start
    if not now.patterns or now.phantoms:
        return np.ones(start[-1])
    lost = tree.add_up(losses.inferred, tree.groups)
    wanted = tree.add_up(study.totals.sold, tree.groups) * (1 - study.coverage) + lost + 1e-9
    loss = sums(lost, start) / sums(wanted, start)
    move = sums(np.abs(lost - loss * wanted), start) / 2 / sums(wanted, start)
    move += sums(now.patterns.late, start) / sums(wanted, start)
    chance = _CHANCE / np.sqrt(sums(wanted, start) + 1)
    by_loss, by_move = np.interp(loss - 2 * chance, _CLEAR_LOSS, [0, 1]), np.interp(move - chance, _CLEAR_MOVE, [0, 1])
    return np.asarray(np.maximum(by_loss, by_move))


def _believed(settled: Settled, belief: Floats, progress: Progress) -> Floats:
    """The leaves' log shares, moved back towards those of a fit that infers nothing, as far as there is no `belief`."""
    now, tree = settled.estimates, settled.estimates.study.tree
    if belief.min() == 1:
        return settled.log_shares
    plain = fit_rounds(now.study, progress, "steps", infer=False).log_shares
    return np.asarray(plain + belief[tree.scale_slots(len(tree.levels) - 1)] * (settled.log_shares - plain))


def _lumpy(settled: Settled) -> Flags:
    now = settled.estimates
    return now.patterns.lumpy if now.patterns else np.zeros(len(now.trust), np.bool_)


def _inference_notes(settled: Settled, belief: Floats) -> list[Note]:
    study, notes = settled.estimates.study, []
    if not study.timed or study.coverage >= 0.995:
        return []
    lumpy = np.flatnonzero(_lumpy(settled))
    if len(lumpy) == len(study.facts.store_units):
        return [
            Note(
                "Units sell several at a time, as in wholesale, so a gap in the sales is no sign of a stock-out.",
                warning=True,
            )
        ]
    if len(lumpy):
        names = listed(study.history.labels("store").gather(lumpy))
        said = f"{counted(len(lumpy), 'store')} sold several units at a time, as in wholesale: {names}."
        notes.append(Note(f"{said} A gap in such sales is no sign of a stock-out."))
    units = study.scales.units
    if (unclear := units[belief == 0].sum() / units.sum()) > 0:
        where = "" if unclear == 1 else f" in groups with {unclear:.0%} of the units"
        notes.append(Note(f"The sales show too few stock-outs{where} to move the curves."))
    return notes
