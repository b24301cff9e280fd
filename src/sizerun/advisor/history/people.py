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
        ("position", "f8"),
        ("cut_steps", "f8"),
        ("place", "f8"),  # of a size that would have fitted
        ("noise_factor", "f8"),  # how many times the variance of a fresh, kept line that place has
        *((name, "i4") for name in ("size_id", "scale", "age", "outcome", "direction", "compared", "person")),
    ],
    align=True,
)
"""A line, as it was known on some day."""

_STRANGER = 0.08  # the weight of someone who has bought nothing yet, in purchases
_NOISE_FACTOR = np.ones(5)
_NOISE_FACTOR[[KEPT, RETURNED, TOO_SMALL, TOO_LARGE, OPEN]] = 1.0, 1.6, 1.6, 1.6, 1.3
_DRIFT = 700  # days in which a purchase's noise doubles


@inlined
def recall(event: Record, line: Record, offer: Record, shift: float, day: int) -> None:
    """Fill an `event` with what was known on a `day` of a `line`, whose `offer` is of a style with some `shift`."""
    event.style, event.brand, event.category = offer.style, offer.brand, offer.category
    event.size, event.system, event.cut = offer.size, offer.system, offer.cut
    event.position, event.cut_steps = offer.position, offer.cut_steps
    event.size_id, event.scale = offer.size_id, offer.scale
    outcome = line.outcome if line.known <= day else OPEN
    compared = line.compared <= day
    direction = line.side * compared if outcome == RETURNED else (outcome == TOO_SMALL) - (outcome == TOO_LARGE)
    event.outcome = outcome
    event.compared = compared
    event.direction = direction
    event.age = day - line.day

    if not compared:
        sizes_off = direction * MISS * (1 - offer.cut_misfit)
    elif offer.cut_misfit and not line.side:  # it was exchanged for another cup, so its band was right
        sizes_off = 0.0
    else:
        sizes_off = 1.0 * direction
    grown = offer.growth * event.age
    event.position += grown * offer.whole_size
    if grown > 0.5:  # its label says nothing of the size that fits now
        event.size = event.size_id = 0
    event.place = offer.place - shift + (sizes_off + grown) * offer.step
    superseded = compared and outcome != KEPT  # the line that was kept in its place says the same, and better
    event.noise_factor = _NOISE_FACTOR[outcome] * (1 + (day - line.day) / _DRIFT) * (3 if superseded else 1)


@inlined
def agreement(loadings: Floats, one: int, other: int) -> float:
    """The covariance of a person's places on `one` scale and on an `other`, by the body's `loadings`."""
    total = 0.0
    for factor in range(FACTORS):
        total += loadings[one, factor] * loadings[other, factor]
    return total


@inlined
def expect(person: Record, loading: Floats) -> None:
    """Store in a `person` their place on the scale that has some `loading`, and its variance."""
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
    """Which of the first `count` `people` a purchase suits best.

    Its size is at a `place` on a scale with some `noise` and `loading`.
    """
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
    """Share out some `events` among `people`, from the last (the oldest) to the first. Returns the number of people.

    Each person starts from the account's `prior`. `loadings` and `noise` are those of the `Body`.
    """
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
        gain = 1 / (person.variance + own * event.noise_factor)
        surprise = event.place - person.place
        for i in range(FACTORS):
            person.mean[i] += gain * person.link[i] * surprise
            for j in range(FACTORS):
                person.covariance[i, j] -= gain * person.link[i] * person.link[j]
        person.weight += 1 / event.noise_factor
    return count


@inlined
def chance_between(people: Records, count: int, noise: float, low: float, high: float) -> float:
    """The chance that the place of whoever is shopping lies between `low` and `high`, on a scale with some `noise`.

    The shopper is one of the first `count` `people`, each of whom `expect` has placed on that scale.
    """
    chance = total = 0.0
    for at in range(count):
        place, slope = people[at].place, 1.7 / sqrt(people[at].variance + noise)
        chance += people[at].weight * (1 / (1 + exp(slope * (place - high))) - 1 / (1 + exp(slope * (place - low))))
        total += people[at].weight
    return chance / total


@inlined
def _introduce(person: Record, prior: Floats) -> None:
    person.weight = _STRANGER
    for i in range(FACTORS):
        person.mean[i] = prior[0, i]
        for j in range(FACTORS):
            person.covariance[i, j] = prior[1, i] * (i == j)
