"""One pass over the rows of a study, against the current estimates."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from sizerun.curves.estimators.censored.availability.hazards import (
    Chances,
    HazardEvidence,
    Hazards,
    make_chances,
    no_evidence,
    step_style_tightness,
)
from sizerun.curves.estimators.censored.availability.inference import weigh_inferred
from sizerun.curves.estimators.censored.availability.patterns import Breaks, Patterns
from sizerun.curves.estimators.censored.availability.seasons import NOTHING_INFERRED, Inference, Inferred
from sizerun.curves.estimators.censored.demand import (
    Bracket,
    DemandLevels,
    DemandModel,
    Members,
    Observed,
    RowSales,
    sum_by_series,
)
from sizerun.curves.estimators.censored.evidence import DETAIL, SLOT, Evidence, Guess
from sizerun.curves.estimators.censored.sellouts import weigh_recorded
from sizerun.curves.estimators.censored.shrinkage import Posterior
from sizerun.curves.estimators.censored.substitution import either_way
from sizerun.curves.panel.study import LaidOut, Study
from sizerun.curves.panel.tree import Level, shares_of, sums
from sizerun.runtime.arrays import Flags, Floats, Ints, Records, offsets
from sizerun.runtime.kernels import fan_out
from sizerun.runtime.partitions import Partitions, Span

Wanted = Literal["steps", "lost", "used", "details"]
"""What a pass keeps. All but the first have the slots' lost sales, and the last two that array of `Evidence`."""

# Each step of the substitution also changes what is inferred, which its information leaves out. So it is cut to this.
_INFERRED_STEP = 0.3


@dataclass(frozen=True)
class Estimates:
    """All that a pass starts from."""

    study: Study
    demand: DemandModel
    log_shares: Floats
    """Of the leaves."""
    posterior: Posterior
    substitution: Floats
    trust: Floats
    """For each store, one over the dispersion of its sales."""
    hazards: Hazards
    patterns: Patterns | None
    """None if no stock-out is to be inferred."""
    weighted: bool
    """Whether the periods count by their weights. The chances of running out then stay as they are: against a curve
    that fits only some periods, the others would look sold out."""
    fit_variance: float = 0.15
    """See `Inference`. From 0, styles that fit differently would pass for stock-outs, and leave none to be found."""
    inferred: Partitions[Inferred] | None = None
    phantoms: bool = False
    """Whether recorded units may not be there."""

    @cached_property
    def shares(self) -> Floats:
        """Of the leaves."""
        return shares_of(self.log_shares, self.study.leaves.start)


class Weighed(NamedTuple):
    """What a pass leaves in each partition. See `Evidence`."""

    rows: RowSales
    observed: Observed
    inferred: Inferred
    slots: Records
    used: Floats
    details: Records


class Findings(NamedTuple):
    """What a pass finds, over all partitions."""

    precision: Floats
    information: Floats
    substitution: Floats
    stores: tuple[Floats, Floats, Floats, Floats]
    """The squares of the scores, their variances, the series that had any, and the squares of the variances."""
    hazards: HazardEvidence | None


class _Shared(NamedTuple):
    """What every partition gets of the `Estimates`."""

    leaves: Level
    log_shares: Floats
    shares: Floats
    weeks: Floats
    origins: Ints
    variance: float
    substitution: Floats
    trust: Floats
    weighted: bool
    wanted: Wanted
    pace: float


class _ForInference(NamedTuple):
    """The same, for inferring stock-outs. See `Inference`."""

    chances: Chances
    hazards: Hazards
    by_series: Bracket
    scale_slot: Ints
    log_share: Floats
    weeks: Floats
    last_period: int
    lumpy: Flags
    regular: Flags
    fit_variance: float


def weigh(now: Estimates, wanted: Wanted, pace: float = 0) -> tuple[Partitions[Weighed], Findings]:
    """Weigh every row against the estimates as they are `now`, and keep what is `wanted`.

    Each style's own tightness takes a step at the `pace`.
    """
    study, demand = now.study, now.demand
    of_demand = demand.weeks, demand.origins, demand.variance
    of_curves = study.leaves, now.log_shares, now.shares
    shared = _Shared(*of_curves, *of_demand, now.substitution, now.trust, now.weighted, wanted, pace)
    inference = None
    if now.patterns:
        units, tree = study.scales.units + 0.5, study.tree
        inference = _ForInference(
            chances=make_chances(now.hazards.coefficients, now.phantoms),
            hazards=now.hazards,
            by_series=demand.by_series,
            scale_slot=tree.scale_slots(len(tree.levels) - 1),
            log_share=np.log(units / sums(units, study.scales.start)),
            weeks=study.facts.periods.edges / 7,
            lumpy=now.patterns.lumpy,
            regular=now.patterns.regular,
            fit_variance=now.fit_variance,
            last_period=int(np.flatnonzero(study.facts.census.observed.any(axis=0))[-1]),
        )
    breaks = now.patterns.breaks if now.patterns else None
    return study.partitions.keep(_weigh, demand.values, demand.members, now.inferred, breaks, shared, inference)


def _weigh(
    part: LaidOut,
    values: Floats,
    kin: Members,
    before: Inferred | None,
    breaks: Breaks,
    now: _Shared,
    inference: _ForInference | None,
) -> tuple[Weighed, Findings]:
    if not now.weighted:
        part = part._replace(panel=part.panel._replace(weights=np.ones_like(part.panel.weights)))
    panel, leaves, first = part.panel, now.leaves, part.leaf[0]
    own, members = leaves.stretch(first, part.leaf[-1] + 1), offsets(np.bincount(part.leaf - first))
    span = slice(leaves.start[first], leaves.start[first] + own.start[-1])
    levels, trust = DemandLevels(values, now.weeks, now.origins[part.item]), now.trust[part.store]
    guess = Guess(now.log_shares[span], now.shares[span], levels, 1 / now.variance, now.substitution, trust)
    found = Evidence(
        precision=np.zeros(own.square[-1]),
        information=np.zeros(own.start[-1]),
        substitution=np.zeros((len(own.parent), 2, len(now.substitution))),
        rows=RowSales(*np.zeros((3, len(panel.period)), np.float32)),
        slots=np.zeros(len(panel.sold), SLOT),
        used=np.zeros(len(panel.units) * (now.wanted == "used"), np.float32),
        details=np.zeros(len(panel.units) * (now.wanted == "details"), DETAIL),
    )
    work, accounting = panel.cell_start[members], now.wanted != "steps"
    chosen = np.zeros(len(values), np.bool_)
    if inference:
        chosen = ~part.series.tracked | (panel.untracked > 0) | inference.chances.phantoms
        chosen &= ~inference.lumpy[part.store]
    inferred = NOTHING_INFERRED
    hazards = no_evidence(inference.hazards) if inference else None
    if inference and chosen.any():
        given = _inference(part, kin, before, breaks, inference, span)
        inferred, scores = Inferred(*map(np.ones_like, given.before)), np.zeros(len(panel.sold))
        spans = fan_out(
            weigh_inferred, work, own, members, part, chosen, guess, found, accounting, given, inferred, scores
        )
        hazards = HazardEvidence(*(np.sum(one, axis=0) for one in zip(*spans, strict=True)))
        weeks = np.repeat(given.weeks[part.series.stop] - given.weeks[part.series.first], np.diff(part.series.start))
        tightness = step_style_tightness(given.before.tightness, scores, weeks, part.series.run_slots(), now.pace)
        inferred = inferred._replace(tightness=tightness)
    substitution = either_way(found.substitution.sum(axis=0)) * [[1], [1 / _INFERRED_STEP]]
    found.substitution[:] = 0
    if not chosen.all():
        fan_out(weigh_recorded, work, own, members, part, ~chosen, guess, found, accounting)

    scores, variances = found.slots["score"], found.slots["variance"]
    squares, variance, squared = (
        np.add.reduceat(one, part.series.start[:-1]) for one in (scores**2, variances, variances**2)
    )
    stores = (np.bincount(part.store, one, len(now.trust)) for one in (squares, variance, variance.clip(0, 1), squared))
    observed = sum_by_series(part, found.rows, levels, now.variance)
    slots = found.slots if accounting else found.slots[:0].copy()
    return Weighed(found.rows, observed, inferred, slots, found.used, found.details), Findings._make(
        [
            Span(leaves.square[first], found.precision, leaves.square[-1]),
            Span(span.start, found.information, leaves.start[-1]),
            substitution + found.substitution.sum(axis=0),
            tuple(stores),
            hazards,
        ]
    )


def _inference(
    part: LaidOut,
    kin: Members,
    before: Inferred | None,
    breaks: Breaks,
    shared: _ForInference,
    span: slice,
) -> Inference:
    series, panel, item = part.series, part.panel, part.item - part.item.min()
    if before is None or not len(before.lasted):
        tightness = before.tightness if before and len(before.tightness) else np.zeros(len(series.place))
        before = Inferred(np.ones(len(panel.units), np.float32), np.ones(len(panel.period), np.float32), tightness)
    launch = np.full(item.max() + 1, len(shared.weeks) - 1)
    np.minimum.at(launch, item[panel.rows > 0], series.first[panel.rows > 0])
    return Inference(
        hazards=shared.hazards,
        chances=shared.chances,
        before=before,
        breaks=breaks,
        scale_slot=shared.scale_slot[span],
        log_share=shared.log_share,
        rate=shared.by_series.mean(kin) / np.median(np.diff(shared.weeks)),
        log_popularity=np.log(shared.by_series.factors[1][part.item]),
        launch=shared.weeks[launch[item]],
        regular=shared.regular[part.store],
        weeks=shared.weeks,
        last_period=shared.last_period,
        fit_variance=shared.fit_variance,
    )
