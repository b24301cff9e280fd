"""The features of each case, worked out by replaying the shop's history up to the case's own day."""

from math import log, log1p, sqrt
from typing import NamedTuple

import numpy as np

from sizerun.advisor.features.cases import Cases
from sizerun.advisor.features.layout import (
    CANDIDATE_FEATURES,
    EVENT_FEATURES,
    FACT,
    MOST_EVENTS,
    PAIR,
    QUERY_FEATURES,
    UNIT,
    Features,
)
from sizerun.advisor.history.assortment import NEVER, next_size
from sizerun.advisor.history.experience import Past, faded, learn, shift_of, variances_of
from sizerun.advisor.history.lines import KEPT, LINE, OPEN, RETURNED
from sizerun.advisor.history.memory import REMEMBERED_DAYS, Memory
from sizerun.advisor.history.people import EVENT, MOST_PEOPLE, PERSON, agreement, chance_between, expect, meet, recall
from sizerun.advisor.history.scales import LARGER, SMALLER
from sizerun.runtime.arrays import Flags, Floats, Ints, Record, Records, offsets
from sizerun.runtime.kernels import inlined, kernel
from sizerun.sizes.scale import NOWHERE

_SEARCHED = 100  # of a customer's latest lines
_OWN_SCALE = 12  # events that are reserved for the scale that is asked about
_SAID = np.array([(0, 0, NEVER, 0, 0, 0, 0, KEPT, 0)], LINE)
"""The line that stands for a size that a shopper says they wear."""
_SAID_AGE, _SETTLED_AGE = 30, 120  # days
_END_WIDTH = 1.6  # in sizes: the gap beyond the last size of a run, of which that size serves half


class _Asked(NamedTuple):
    """The arrays of `Cases` that the kernels read, with each case's prior on the body."""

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
    """The features of some `cases`, each from the experience that the `memory` had on its day."""
    features = _room_for(cases)
    prior = memory.knowledge.body.prior(cases.measures)
    seen = cases.past(memory)
    order = np.argsort(cases.day, kind="stable")
    days = cases.day[order]
    # A few days are served by experiences that the memory keeps. Many take a replay from the very start for the days
    # before the end of training, and another from that end for the days since.
    few = len(np.unique(days)) <= REMEMBERED_DAYS
    era = days if few else days >= memory.trained.day
    for one in np.unique(era):
        rows = order[era == one]
        day = int(cases.day[rows[0]])
        experience, lessons = (memory.on(day), np.zeros(0, np.int64)) if few else memory.since(day)
        asked = _Asked(
            browsing=cases.browsing,
            day=cases.day,
            first=cases.first,
            stop=cases.stop,
            prior=prior,
            candidate=cases.candidate,
            worn_start=cases.worn_start,
            worn=cases.worn,
            offers=experience.located(cases.offers),
        )
        tallies = experience.tallies
        _replay(rows, asked, seen, lessons, memory.past, tallies, experience.together, features, _SAID.copy())
    return features


def _room_for(cases: Cases) -> Features:
    """The arrays, with only the body measures filled in."""
    candidates = np.diff(cases.start)
    events = np.minimum(cases.stop - cases.first + np.diff(cases.worn_start), MOST_EVENTS)
    missing = np.isnan(cases.measures)
    measures = np.nan_to_num(cases.measures * UNIT).round().clip(-127, 127)
    query = np.zeros((len(cases), QUERY_FEATURES + 2 * missing.shape[1]), np.int8)
    query[:, QUERY_FEATURES:] = np.hstack([measures, missing * UNIT])
    return Features(
        query=query,
        candidate=np.empty((len(cases.candidate), CANDIDATE_FEATURES), np.int8),
        event=np.empty((events.sum(), EVENT_FEATURES), np.int8),
        pair=np.empty((events * candidates).sum(), PAIR),
        size_id=cases.offers["size_id"][cases.candidate],
        candidate_start=cases.start,
        event_start=offsets(events),
        pair_start=offsets(events * candidates),
        facts=np.zeros(len(cases), FACT),
    )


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
    """Describe the cases in some rows, which are in order of day, and learn each lesson as its day comes."""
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
    """Describe one case. `events`, `people` and `affinity` are scratch space."""
    day, offers = asked.day[row], asked.offers
    first, stop = out.candidate_start[row], out.candidate_start[row + 1]
    candidates = asked.candidate[first:stop]
    events = events[: out.event_start[row + 1] - out.event_start[row]]
    main = offers[candidates[0]]  # the style's most popular size, which stands for the style
    for at in candidates:
        if _popularity(offers[at], tallies) > _popularity(main, tallies):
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
    chief = 0  # the person who has bought most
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
    of_style, _ = variances_of(main, tallies)
    fact.brand_lines = tallies[main.brand_slot].ordered
    fact.people = persons
    expect(people[chief], past.loadings[main.scale])
    values = (
        log1p(style.kept) / 2 - 1,
        3 * shift_of(main, tallies) / main.step,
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
def _popularity(offer: Record, tallies: Records) -> float:
    return float(tallies[offer.style_size_slot].kept + offer.share)


@inlined
def _recall_lines(events: Records, first: int, stop: int, scale: int, day: int, past: Past, tallies: Records) -> None:
    """The latest lines, with room kept for older ones on the scale that is asked about."""
    lines = past.lines
    own = 0
    for at in range(max(first, stop - _SEARCHED), stop):
        own += lines[at].scale == scale
    others = len(events) - min(own, _OWN_SCALE)  # the room for lines on other scales
    count = 0
    at = stop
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
        settled_here = event.outcome != OPEN and event.style == main.style
        age = max(event.age, _SETTLED_AGE if settled_here else 0)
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
        total = 0.0
        for at in candidates:
            total += _ordered_together(together, event.size_id, offers[at].size_id)
        for row, at in enumerate(candidates):
            offer = offers[at]
            pair = out[row * len(events) + column]
            pair.corrected = _byte((offer.place - shift_of(offer, tallies) - event.place) / offer.step)
            apart = (offer.position - event.position) / offer.whole_size
            system = offer.system == event.system and abs(apart) < 7
            if offer.cut_misfit:  # a bra is a size larger by one band or by one cup
                apart += offer.cut_steps - event.cut_steps
            pair.labelled = _byte(apart if system else 0.0)
            pair.same = system * (1 + (offer.cut == event.cut) + (offer.size == event.size))
            seen = _ordered_together(together, event.size_id, offer.size_id)
            lift = log((seen * shares / offer.share + 8) / (total + 8))
            pair.affinity = _byte(lift)
            affinity[row] += lift / len(events)


@inlined
def _ordered_together(together: Floats, earlier: int, candidate: int) -> float:
    """How often one customer ordered the sizes with two ids. An earlier size too rare to be counted reads as new."""
    if not earlier or not 0 < candidate < len(together):
        return 0.0
    return float(together[earlier if earlier < len(together) else 0, candidate])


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
    expected_scale = -1
    for row, at in enumerate(candidates):
        offer = offers[at]
        size, style = tallies[offer.style_size_slot], tallies[offer.style_slot]
        down = _gap(offers, at, SMALLER, day)
        up = _gap(offers, at, LARGER, day)
        place = offer.place - shift_of(offer, tallies)
        noise = past.noise[offer.scale]
        low = place - (down or _END_WIDTH * offer.step) / 2
        high = place + (up or _END_WIDTH * offer.step) / 2
        if offer.scale != expected_scale:
            expected_scale = offer.scale
            for person in range(persons + 1):
                expect(people[person], past.loadings[offer.scale])
        if not down:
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
def _gap(offers: Records, at: int, side: int, day: int) -> float:
    """How far an offer's place is from that of the next candidate on one side, or 0 if there is none."""
    other = next_size(offers, at, side, day)
    if other == NOWHERE:
        return 0.0
    return float(max(abs(offers[other].place - offers[at].place), 0.01))


@inlined
def _byte(value: float) -> int:
    return int(min(max(value * UNIT, -127.0), 127.0) + 128.5) - 128
