"""Who is behind an account. Each purchase goes to the person whom it suits best, or to a new one.

A person is a Kalman filter over the latent body of `body`. The row after the last person is a stranger, who is
known by the account's body data alone.
"""

from math import exp, sqrt

import numpy as np

from sizerun.advisor.history.body import FACTORS
from sizerun.advisor.history.lines import KEPT, MISS, OPEN, RETURNED, TOO_LARGE, TOO_SMALL
from sizerun.runtime.arrays import Floats, Record, Records
from sizerun.runtime.kernels import inlined

MOST_PEOPLE = 3
PERSON = np.dtype(
    [
        ("weight", "f8"),  # purchases, the old ones counting for less
        ("mean", "f8", FACTORS),
        ("covariance", "f8", (FACTORS, FACTORS)),
        ("link", "f8", FACTORS),  # the covariance of the body with the place that was last `expect`ed
        ("place", "f8"),
        ("variance", "f8"),
    ]
)
EVENT = np.dtype(
    [
        *((name, "u8") for name in ("style", "brand", "category", "size", "system", "cut")),
        *(
            (name, "f8") for name in ("position", "place", "doubt")
        ),  # the place is that of a size that would have fitted
        *((name, "i4") for name in ("size_id", "scale", "age", "outcome", "direction", "compared", "person")),
    ],
    align=True,
)
"""A line, as it was known on some day."""

STRANGER = 0.08
_DOUBT = np.ones(5)
_DOUBT[[KEPT, RETURNED, TOO_SMALL, TOO_LARGE, OPEN]] = 1.0, 1.6, 1.6, 1.6, 1.3
_DRIFT = 700  # days in which a purchase's noise doubles


@inlined
def recall(event: Record, line: Record, offer: Record, shift: float, day: int) -> None:
    """Fill `event` with what was known of `line` on `day`."""
    event.style, event.brand, event.category = offer.style, offer.brand, offer.category
    event.size, event.system, event.cut = offer.size, offer.system, offer.cut
    event.position, event.size_id, event.scale = offer.position, offer.size_id, offer.scale
    outcome = line.outcome if line.known <= day else OPEN
    compared = line.compared <= day
    direction = line.side * compared if outcome == RETURNED else (outcome == TOO_SMALL) - (outcome == TOO_LARGE)
    event.outcome, event.compared, event.direction, event.age = (
        outcome,
        compared,
        direction,
        day - line.day,
    )
    event.place = offer.place - shift + direction * offer.step * (1.0 if compared else MISS)
    event.noise_factor = _DOUBT[outcome] * (1 + (day - line.day) / _DRIFT) * (3 if compared and outcome != KEPT else 1)


@inlined
def agreement(loadings: Floats, one: int, other: int) -> float:
    """The covariance of a person's places on two scales."""
    total = 0.0
    for factor in range(FACTORS):
        total += loadings[one, factor] * loadings[other, factor]
    return total


@inlined
def expect(person: Record, loading: Floats) -> None:
    """Work out the person's place on a scale, and its variance."""
    place = variance = 0.0
    for i in range(FACTORS):
        link = 0.0
        for j in range(FACTORS):
            link += person.covariance[i, j] * loading[j]
        person.link[i] = link
        place += loading[i] * person.mean[i]
        variance += loading[i] * link
    person.place, person.variance = place, variance


@inlined
def likeliest(people: Records, count: int, place: float, noise: float, loading: Floats) -> int:
    """Which of the first `count` people a purchase suits best."""
    best, most = 0, -1.0
    for at in range(count):
        expect(people[at], loading)
        variance = people[at].variance + noise
        chance = people[at].weight / sqrt(variance) / (1 + (place - people[at].place) ** 2 / (16 * variance)) ** 8
        if chance > most:
            best, most = at, chance
    return best


@inlined
def meet(people: Records, events: Records, prior: Floats, loadings: Floats, noise: Floats) -> int:
    """Share out the events, from the last (the oldest) to the first. Returns the number of people."""
    count = 0
    _introduce(people[0], prior)
    for at in range(len(events) - 1, -1, -1):
        event = events[at]
        own = noise[event.scale]
        event.person = likeliest(people, min(count + 1, MOST_PEOPLE), event.place, own, loadings[event.scale])
        person = people[event.person]
        if event.person == count:
            count += 1
            _introduce(people[count], prior)
        gain, surprise = 1 / (person.variance + own * event.noise_factor), event.place - person.place
        for i in range(FACTORS):
            person.mean[i] += gain * person.link[i] * surprise
            for j in range(FACTORS):
                person.covariance[i, j] -= gain * person.link[i] * person.link[j]
        person.weight += 1 / event.noise_factor
    return count


@inlined
def chance_between(people: Records, count: int, noise: float, low: float, high: float) -> float:
    """The chance that the place of whoever is shopping lies between two bounds. The people are `expect`ed."""
    chance = total = 0.0
    for at in range(count):
        place, slope = people[at].place, 1.7 / sqrt(people[at].variance + noise)
        chance += people[at].weight * (1 / (1 + exp(slope * (place - high))) - 1 / (1 + exp(slope * (place - low))))
        total += people[at].weight
    return chance / total


@inlined
def _introduce(person: Record, prior: Floats) -> None:
    person.weight = STRANGER
    for i in range(FACTORS):
        person.mean[i] = prior[0, i]
        for j in range(FACTORS):
            person.covariance[i, j] = prior[1, i] * (i == j)
