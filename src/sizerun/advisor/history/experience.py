"""What the shop has learned of its styles and brands by some day. Orders teach it one at a time, in the order in
which they became known, so it never holds anything from a later day."""

from dataclasses import dataclass
from math import exp
from typing import NamedTuple

import numpy as np

from sizerun.advisor.history.keys import index_of, paired, slots
from sizerun.advisor.history.lines import KEPT, RETURNED, TOO_LARGE, TOO_SMALL
from sizerun.advisor.history.people import EVENT, MOST_PEOPLE, PERSON, agreement, likeliest, meet, recall
from sizerun.runtime.arrays import Floats, Ints, Record, Records
from sizerun.runtime.kernels import inlined, kernel

TALLY = np.dtype(
    [
        # The first four count the outcomes.
        *((name, "f4") for name in ("kept", "returned", "too_small", "too_large")),
        ("direction", "f4"),  # sizes known to be too small, less those too large
        ("ordered", "f4"),
        ("recent", "f4"),  # orders, fading from the day of the `last`
        ("last", "f4"),
        ("places", "f4"),  # their sum over the orders
        ("shift", "f4"),  # how much larger a place people need here than elsewhere
        ("evidence", "f4"),  # the precision that purchases have added to it
    ]
)
MOST_PAIRED_SIZES = 1_500
STYLE_SPREAD, BRAND_SPREAD = 0.2, 0.25
RECENT = 21  # days

_COMPARED = 12  # of the customer's earlier lines, which a line is set against


class Past(NamedTuple):
    """A history, as the kernels read it."""

    lines: Records
    offers: Records
    priors: Floats
    loadings: Floats
    noise: Floats


@dataclass
class Experience:
    """Counts and shifts of styles and brands, as they stood on a `day`."""

    day: int
    index: Ints
    """The keys of styles, of brands on a scale, and of the sizes of both."""
    counts: Floats
    """A `TALLY` for each. That of slot 0 stays empty."""
    together: Floats
    """How often one customer ordered each pair of the commonest sizes, with neither known to be the wrong size."""

    @classmethod
    def blank(cls, sizes: int) -> "Experience":
        """The experience before any order, of a shop whose scales have this many `sizes` in all."""
        side = min(sizes, MOST_PAIRED_SIZES) + 1
        return cls(0, index_of(), np.zeros((1, TALLY.itemsize // 4), np.float32), np.zeros((side, side), np.float32))

    @property
    def tallies(self) -> Records:
        """The `counts` as `TALLY` records. Writing to them changes the counts."""
        return self.counts.view(TALLY)[:, 0]

    def extended(self, offers: Records) -> "Experience":
        """The same experience, with a slot for every style, brand and size of some `offers`."""
        index = index_of(self.index, *_keys(offers).values())
        counts = np.zeros((len(index), TALLY.itemsize // 4), np.float32)
        counts[slots(index, self.index)] = self.counts
        return Experience(self.day, index, counts, self.together)

    def copy(self) -> "Experience":
        """One that can learn without changing this one."""
        return Experience(self.day, self.index, self.counts.copy(), self.together.copy())

    def forgotten(self) -> "Experience":
        """One with the same slots, which has learned nothing."""
        return Experience(0, self.index, np.zeros_like(self.counts), np.zeros_like(self.together))

    def located(self, offers: Records) -> Records:
        """A copy of some `offers`, with their slots in this experience filled in."""
        offers = offers.copy()
        for name, keys in _keys(offers).items():
            offers[name] = slots(self.index, keys)
        return offers


def _keys(offers: Records) -> dict[str, Ints]:
    brand = paired(paired(offers["brand"], offers["category"]), offers["system"])
    return {
        "style_slot": offers["style"],
        "brand_slot": brand,
        "style_size_slot": paired(offers["style"], offers["size"]),
        "brand_size_slot": paired(brand, offers["size"]),
    }


def timetable(lines: Records, after: int) -> Ints:
    """What some `lines` teach `after` a day, in order.

    Each lesson is one number: day << 32 | 2 * line + (1 for the line's outcome, 0 for its order).
    """
    days = np.stack([lines["day"] + 1, lines["known"]], axis=1).ravel().astype(np.int64)
    (due,) = np.nonzero(days > after)
    return np.sort(days[due] << 32 | due)


@inlined
def shift_of(offer: Record, tallies: Records) -> float:
    """How much larger a place people need in an `offer`, by its attributes and its style's and brand's `tallies`."""
    return float(offer.expected + tallies[offer["style_slot"]].shift + tallies[offer["brand_slot"]].shift)


@inlined
def variances_of(offer: Record, tallies: Records) -> tuple[float, float]:
    """The variances of the shifts of an `offer`'s style and of its brand, by their `tallies`."""
    style = 1 / (STYLE_SPREAD**-2 + tallies[offer["style_slot"]].evidence)
    return style, (offer.brand_slot > 0) / (BRAND_SPREAD**-2 + tallies[offer["brand_slot"]].evidence)


@inlined
def faded(tally: Record, day: int) -> float:
    """The recent orders in a `tally`, as much as they still count on a `day`."""
    return float(tally.recent * exp((tally.last - day) / RECENT))


@kernel
def learn(lessons: Ints, past: Past, tallies: Records, together: Floats) -> None:
    """Add some `lessons` from `timetable`, on the lines of the `past`, to an experience's `tallies` and `together`."""
    events, people = np.empty(_COMPARED + 1, EVENT), np.empty(MOST_PEOPLE + 1, PERSON)
    lines, offers, priors, loadings, noise = past
    for lesson in lessons:
        day, at, settled = lesson >> 32, (lesson & 0xFFFFFFFF) >> 1, lesson & 1
        line = lines[at]
        offer = offers[line.offer]
        event = events[_COMPARED]
        recall(event, line, offer, shift_of(offer, tallies), day)
        for slot in (offer.style_slot, offer.brand_slot, offer.style_size_slot, offer.brand_size_slot):
            if slot:
                _count(tallies[slot], event, offer.place, settled, day)
        if not settled:
            continue
        count = 0
        for earlier in range(at - 1, max(at - 1 - _COMPARED, line.first - 1), -1):
            other = offers[lines[earlier].offer]
            if other.style != offer.style:
                recall(events[count], lines[earlier], other, shift_of(other, tallies), day)
                count += 1
        persons = meet(people, events[:count], priors[at], loadings, noise)
        person = people[likeliest(people, persons + 1, event.place, noise[offer.scale], loadings[offer.scale])]
        _correct_shifts(offer, event, person, loadings, noise[offer.scale], tallies)
        if not event.direction and offer.size_id < len(together):
            for seen in events[:count]:
                if not seen.direction and seen.size_id < len(together):
                    together[seen.size_id, offer.size_id] += count**-0.5
                    together[offer.size_id, seen.size_id] += count**-0.5


@inlined
def _count(tally: Record, event: Record, place: float, settled: int, day: int) -> None:
    if settled:
        tally.kept += event.outcome == KEPT
        tally.returned += event.outcome == RETURNED
        tally.too_small += event.outcome == TOO_SMALL
        tally.too_large += event.outcome == TOO_LARGE
        tally.direction += event.direction
    else:
        tally.ordered += 1
        tally.places += place
        tally.recent = faded(tally, day) + 1
        tally.last = day


@inlined
def _correct_shifts(
    offer: Record, event: Record, person: Record, loadings: Floats, noise: float, tallies: Records
) -> None:
    """A Kalman step. As far as the buyer is unknown, they are taken to be like the style's other buyers, and so
    say nothing of its fit: a style that large people like does not run small."""
    style, brand = tallies[offer.style_slot], tallies[offer.brand_slot]
    unknown = min(person.variance / (agreement(loadings, offer.scale, offer.scale) + 1e-9), 1.0)
    audience = style.places / (style.ordered + 1) - shift_of(offer, tallies)
    surprise = event.place - person.place - unknown * audience
    variance = person.variance + noise * event.noise_factor
    variance *= max(1.0, surprise**2 / (4 * variance))
    of_style, of_brand = variances_of(offer, tallies)
    known = 1 - unknown
    gain = known * surprise / (variance + known**2 * (of_style + of_brand))
    style.shift += gain * of_style
    style.evidence += known**2 / (variance + known**2 * of_brand)
    if offer.brand_slot:
        brand.shift += gain * of_brand
        brand.evidence += known**2 / (variance + known**2 * of_style) / (1 + style.evidence * STYLE_SPREAD**2)
