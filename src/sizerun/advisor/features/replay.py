"""What candidate attention sees of each case, worked out with the experience of the case's own day.

Features are kept as sixteenths in a byte, so that millions of examples fit in memory.
"""

from math import log, log1p, sqrt
from typing import NamedTuple

import numpy as np

from sizerun.advisor.features.cases import Cases
from sizerun.advisor.history.experience import Past, faded, learn, shift_of, variances_of
from sizerun.advisor.history.lines import KEPT, LINE, OPEN, RETURNED
from sizerun.advisor.history.memory import REMEMBERED_DAYS, Memory
from sizerun.advisor.history.people import EVENT, MOST_PEOPLE, PERSON, agreement, chance_between, expect, meet, recall
from sizerun.runtime.arrays import Flags, Floats, Ints, Record, Records, offsets
from sizerun.runtime.kernels import inlined, kernel

UNIT = 16
MOST_EVENTS = 20
QUERY_FEATURES, CANDIDATE_FEATURES, EVENT_FEATURES = 12, 18, 12
BODY_CHANCE, STYLE_SHARE = 0, 10
"""The candidate's columns that hold log(p) / 2 + 1: of the size by the latent body, and of its share in the style."""
KEPT_EVENT, SAME_CATEGORY = 0, 6
PAIR = np.dtype([("corrected", "i1"), ("labelled", "i1"), ("affinity", "i1"), ("same", "i1")])
"""A candidate's distance from an event in sizes, net of shifts and as the labels have it; how much likelier the
event's size makes it; and how many of these it shares, in this order: the system, the cut, the size."""
FACT = np.dtype([(name, "f4") for name in ("shift", "error", "too_small", "too_large", "below", "above", "people")])
"""What a reason may rest on. The style's shift and its error are in sizes; `below` and `above` are the chances
that the shopper needs a size beyond the style's range."""

_SEARCHED, _OWN_SCALE = 100, 12
_SAID = np.array([(0, 0, 2**30, 0, 0, 0, 0, KEPT, 0)], LINE)
_SAID_AGE, _SETTLED_AGE = 30, 120


class Features(NamedTuple):
    """Rows for each case, candidate, event, and pair of a candidate and an event, with their offsets."""

    query: Ints
    candidate: Ints
    event: Ints
    pair: Records
    size_id: Ints
    candidate_start: Ints
    event_start: Ints
    pair_start: Ints
    facts: Records


class _Asked(NamedTuple):
    browsing: Flags
    day: Ints
    first: Ints
    stop: Ints
    prior: Floats
    candidate: Ints
    worn_start: Ints
    worn: Ints
    offers: Records


def describe(cases: Cases, memory: Memory) -> Features:
    candidates = np.diff(cases.start)
    events = np.minimum(cases.stop - cases.first + np.diff(cases.worn_start), MOST_EVENTS)
    missing = np.isnan(cases.measures)
    query = np.zeros((len(cases), QUERY_FEATURES + 2 * missing.shape[1]), np.int8)
    query[:, QUERY_FEATURES:] = np.hstack(
        [np.nan_to_num(cases.measures * UNIT).round().clip(-127, 127), missing * UNIT]
    )
    features = Features(
        query,
        np.empty((len(cases.candidate), CANDIDATE_FEATURES), np.int8),
        np.empty((events.sum(), EVENT_FEATURES), np.int8),
        np.empty((events * candidates).sum(), PAIR),
        cases.offers["size_id"][cases.candidate],
        cases.start,
        offsets(events),
        offsets(events * candidates),
        np.zeros(len(cases), FACT),
    )
    order, prior = np.argsort(cases.day, kind="stable"), memory.knowledge.body.prior(cases.measures)
    days = cases.day[order]
    few = len(np.unique(days)) <= REMEMBERED_DAYS
    era, seen = days if few else days >= memory.trained.day, cases.past(memory)
    for rows in (order[era == one] for one in np.unique(era)):
        day = int(cases.day[rows[0]])
        experience, lessons = (memory.on(day), np.zeros(0, np.int64)) if few else memory.since(day)
        offers = experience.located(cases.offers)
        asked = _Asked(
            cases.browsing,
            cases.day,
            cases.first,
            cases.stop,
            prior,
            cases.candidate,
            cases.worn_start,
            cases.worn,
            offers,
        )
        tallies, together = experience.tallies, experience.together
        _replay(rows, asked, seen, lessons, memory.past, tallies, together, features, _SAID.copy())
    return features


@kernel
def _replay(
    rows: Ints,
    asked: _Asked,
    seen: Past,
    lessons: Ints,
    past: Past,
    tallies: Records,
    together: Floats,
    out: Features,
    said: Records,
) -> None:
    events, people = np.empty(MOST_EVENTS, EVENT), np.empty(MOST_PEOPLE + 1, PERSON)
    affinity = np.empty(np.diff(out.candidate_start).max())
    learned = 0
    for row in rows:
        day = asked.day[row]
        if learned < len(lessons) and lessons[learned] >> 32 <= day:
            due = np.searchsorted(lessons, (day + 1) << 32)
            learn(lessons[learned:due], past, tallies, together)
            learned = due
        _describe(row, asked, seen, tallies, together, out, said[0], events, people, affinity)


@inlined
def _describe(
    row: int,
    asked: _Asked,
    past: Past,
    tallies: Records,
    together: Floats,
    out: Features,
    said: Record,
    events: Records,
    people: Records,
    affinity: Floats,
) -> None:
    day, offers = asked.day[row], asked.offers
    first, stop = out.candidate_start[row], out.candidate_start[row + 1]
    candidates, events = asked.candidate[first:stop], events[: out.event_start[row + 1] - out.event_start[row]]
    main = offers[candidates[0]]
    for at in candidates:
        if (
            tallies[offers[at].style_size_slot].kept + offers[at].share
            > tallies[main.style_size_slot].kept + main.share
        ):
            main = offers[at]

    count = 0
    said.day = day - _SAID_AGE
    for at in asked.worn[asked.worn_start[row] : asked.worn_start[row + 1]][:MOST_EVENTS]:
        recall(events[count], said, offers[at], shift_of(offers[at], tallies), day)
        count += 1
    _recall_lines(events[count:], asked.first[row], asked.stop[row], main.scale, day, past, tallies)
    # Whoever buys a style again while their first order of it is open is exchanging it. Someone who looks is not.
    for event in events:
        if asked.browsing[row] and event.outcome == OPEN and event.style == main.style:
            event.outcome = KEPT
    persons = meet(people, events, asked.prior[row], past.loadings, past.noise)
    chief = 0
    for at in range(persons):
        chief = at if people[at].weight > people[chief].weight else chief

    _describe_events(out.event[out.event_start[row] :], events, main, chief, past.loadings)
    _describe_pairs(out.pair[out.pair_start[row] :], candidates, offers, events, tallies, together, affinity)
    fact = out.facts[row]
    _describe_candidates(
        out.candidate[first:], candidates, offers, people, persons, chief, past, tallies, day, affinity, fact
    )

    style = tallies[main.style_slot]
    settled = style.kept + style.returned + style.too_small + style.too_large
    of_style, of_brand = variances_of(main, tallies)
    fact.shift, fact.error = shift_of(main, tallies) / main.step, sqrt(of_style + of_brand) / main.step
    fact.too_small, fact.too_large, fact.people = style.too_small, style.too_large, persons
    expect(people[chief], past.loadings[main.scale])
    values = (
        log1p(style.kept) / 2 - 1,
        3 * fact.shift,
        10 * sqrt(of_style) - 1,
        4 * (style.returned / (settled + 5)) - 1,
        5 * style.too_small / (settled + 5),
        5 * style.too_large / (settled + 5),
        2 * style.places / (style.ordered + 2),
        log1p(len(events)) - 1,
        3 * sqrt(people[chief].variance) / main.step - 2,
        max(persons - 1.0, 0.0),
        log(len(candidates)) - 1.5,
        people[chief].place,
    )
    for at, value in enumerate(values):
        out.query[row, at] = _byte(value)


@inlined
def _recall_lines(events: Records, first: int, stop: int, scale: int, day: int, past: Past, tallies: Records) -> None:
    """The latest lines, with room kept for older ones on the scale that is asked about."""
    lines, own = past.lines, 0
    for at in range(max(first, stop - _SEARCHED), stop):
        own += lines[at].scale == scale
    count, others, at = 0, len(events) - min(own, _OWN_SCALE), stop
    while count < len(events):
        at -= 1
        others -= lines[at].scale != scale
        if lines[at].scale == scale or others >= 0:
            offer = past.offers[lines[at].offer]
            recall(events[count], lines[at], offer, shift_of(offer, tallies), day)
            count += 1


@inlined
def _describe_events(out: Ints, events: Records, main: Record, chief: int, loadings: Floats) -> None:
    for row, event in enumerate(events):
        # A line that is still open is read as somewhere between the two ends that it can come to.
        kept, returned = 1.0 * (event.outcome == KEPT), 1.0 * (event.outcome == RETURNED)
        # A line of this very style from days ago is mostly being exchanged. Once it is settled, its outcome must speak.
        age = max(event.age, _SETTLED_AGE * (event.outcome != OPEN and event.style == main.style))
        values = (
            kept + 0.7 * (event.outcome == OPEN),
            returned + 0.3 * (event.outcome == OPEN),
            1.0 * event.direction,
            1.0 * event.compared,
            log1p(age) / 2 - 2,
            2 / (1 + row),
            1.0 * (event.category == main.category),
            1.0 * (event.scale == main.scale),
            1.0 * (event.brand == main.brand and event.brand > 0),
            1.0 * (event.style == main.style and event.style > 0),
            2 * agreement(loadings, event.scale, main.scale) - 1,
            1.0 * (event.person != chief),
        )
        for at, value in enumerate(values):
            out[row, at] = _byte(value)


@inlined
def _describe_pairs(
    out: Records,
    candidates: Ints,
    offers: Records,
    events: Records,
    tallies: Records,
    together: Floats,
    affinity: Floats,
) -> None:
    affinity[: len(candidates)] = 0
    shares = 0.0
    for at in candidates:
        shares += offers[at].share
    for column, event in enumerate(events):
        beside, total = together[event.size_id * (event.size_id < len(together))], 0.0
        for at in candidates:
            total += beside[offers[at].size_id] if 0 < offers[at].size_id < len(together) and event.size_id else 0.0
        for row, at in enumerate(candidates):
            offer, pair = offers[at], out[row * len(events) + column]
            pair.corrected = _byte((offer.place - shift_of(offer, tallies) - event.place) / offer.step)
            apart = (offer.position - event.position) / offer.whole_size
            system = offer.system == event.system and abs(apart) < 7
            pair.labelled = _byte(apart * system)
            pair.same = system * (1 + (offer.cut == event.cut) + (offer.size == event.size))
            seen = beside[offer.size_id] if 0 < offer.size_id < len(together) and event.size_id else 0.0
            lift = log((seen * shares / offer.share + 8) / (total + 8))
            pair.affinity = _byte(lift)
            affinity[row] += lift / len(events)


@inlined
def _describe_candidates(
    out: Ints,
    candidates: Ints,
    offers: Records,
    people: Records,
    persons: int,
    chief: int,
    past: Past,
    tallies: Records,
    day: int,
    affinity: Floats,
    fact: Record,
) -> None:
    shares = brand_kept = style_kept = recent = 0.0
    for at in candidates:
        shares += offers[at].share
        brand_kept += tallies[offers[at].brand_size_slot].kept
        style_kept += tallies[offers[at].style_size_slot].kept
        recent += faded(tallies[offers[at].style_size_slot], day)
    fact.below = fact.above = 1.0
    for row, at in enumerate(candidates):
        offer, size, style = offers[at], tallies[offers[at].style_size_slot], tallies[offers[at].style_slot]
        down = _gap(offers[candidates[row - 1]], offer) if row else 0.0
        up = _gap(offer, offers[candidates[row + 1]]) if row + 1 < len(candidates) else 0.0
        place, noise = offer.place - shift_of(offer, tallies), past.noise[offer.scale]
        low, high = place - (down or 1.6 * offer.step) / 2, place + (up or 1.6 * offer.step) / 2
        if not down:
            for person in range(persons + 1):
                expect(people[person], past.loadings[offer.scale])
            fact.below = min(fact.below, chance_between(people, persons + 1, noise, -50.0, low))
        if not up:
            fact.above = min(fact.above, chance_between(people, persons + 1, noise, high, 50.0))
        share = offer.share / shares
        in_brand = (tallies[offer.brand_size_slot].kept + 10 * share) / (brand_kept + 10)
        in_style = (size.kept + 5 * in_brand) / (style_kept + 5)
        settled, all_settled = size.kept + size.returned, style.kept + style.returned
        values = (
            log(chance_between(people, persons + 1, noise, low, high) + 1e-3) / 2 + 1,
            (place - people[chief].place) / offer.step / 2,
            log(high - low + 0.02),
            1.0 * offer.place,
            2 * (row + 0.5) / len(candidates) - 1,
            min(down / offer.step, 3.0),
            min(up / offer.step, 3.0),
            1.0 * (not down) - (not up),
            log(share) / 2 + 1,
            log(in_brand) / 2 + 1,
            log(in_style) / 2 + 1,
            log((faded(size, day) + 3 * in_style) / (recent + 3)) / 2 + 1,
            log1p(size.ordered) / 2 - 1,
            1.0 * (size.ordered == 0),
            log1p(style.last - size.last) / 3 * (size.ordered > 0),
            4 * (size.returned - settled * style.returned / (all_settled + 1)) / (settled + 5),
            4 * size.direction / (size.ordered + 5),
            1.0 * affinity[row],
        )
        for column, value in enumerate(values):
            out[row, column] = _byte(value)


@inlined
def _gap(lower: Record, upper: Record) -> float:
    """How far apart two sizes are, or 0 if they are not of one run."""
    alike = lower.scale == upper.scale and lower.system == upper.system and lower.cut == upper.cut
    return float(max(upper.place - lower.place, 0.01) * alike)


@inlined
def _byte(value: float) -> int:
    return int(min(max(value * UNIT, -127.0), 127.0) + 128.5) - 128
