"""How much larger a size people need in a style, a brand or an attribute than in whatever else they buy.

    size_i = person[p_i] + sum over groupings g of shift_g[member_gi] + noise_i,    shift_g ~ Normal(0, spread_g^2)

Each person has a free level, so a style that large people like does not seem to run small.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sizerun.runtime.arrays import Floats, Ints

_SPREAD = 0.05  # the variance of the shifts, to start from
_SLOWEST_GROWTH = 0.25  # sizes in a year. Less may be no more than a drift in how styles are cut
_FAR = 2.5  # standard deviations, beyond which a purchase is probably someone else's


@dataclass(frozen=True)
class Shifts:
    """An element for each member of one grouping."""

    mean: Floats
    error: Floats
    spread: float
    """The variance of all the members' shifts."""
    lines: Ints
    """The lines that could be compared with the same person's others."""


def fit_shifts(sizes: Floats, person: Ints, groupings: Sequence[Ints], rounds: int) -> list[Shifts]:
    """Backfit the model, and give the shifts of each grouping.

    Args:
        sizes: The place of the size that fits, for each line.
        person: The number of each line's person.
        groupings: For each grouping, such as style or brand, each line's member: from 1, and 0 for none.
        rounds: The number of passes over the groupings.
    """
    counts = [int(members.max(initial=0)) + 1 for members in groupings]
    compared = np.bincount(person)[person] > 1
    person = np.unique(person[compared], return_inverse=True)[1]
    residual = sizes[compared].astype(float)
    groupings = [members[compared] for members in groupings]
    company = np.bincount(person)[person]  # the number of lines that each line's person has
    # A line tells about its member only as far as the person's other lines are in other members.
    leverage = [(1 - _alike(person, members) / company) * (members > 0) for members in groupings]
    found = [Shifts(np.zeros(count), np.full(count, _SPREAD**0.5), _SPREAD, np.zeros(count, int)) for count in counts]
    if not len(person):
        return found
    weight = np.ones(len(person))
    for _ in range(rounds):
        for at, members in enumerate(groupings):
            residual -= (np.bincount(person, weight * residual) / np.bincount(person, weight))[person]
            noise = max((weight * residual**2).sum() / (weight * (1 - 1 / company)).sum(), 1e-3)
            evidence = np.bincount(members, weight * leverage[at], counts[at]) / noise
            pull = np.bincount(members, weight * residual * (members > 0), counts[at]) / noise
            pull += evidence * found[at].mean
            spread = _spread(pull, evidence, found[at].spread)
            variance = 1 / (evidence + 1 / spread)
            # Half a step: two members that only meet each other would otherwise leap over one another for ever.
            mean = (found[at].mean + variance * pull) / 2
            residual -= (mean - found[at].mean)[members]
            found[at] = Shifts(
                mean, np.sqrt(variance), spread, np.bincount(members[leverage[at] > 0], minlength=counts[at])
            )
        weight = np.minimum(1, _FAR**2 * noise / np.maximum(residual**2, 1e-9))
    return found


def fit_growth(sizes: Floats, person: Ints, years: Floats, kind: Ints) -> Floats:
    """For each kind of product, the sizes that its wearers grow in a year; 0 unless they clearly do.

    The `sizes`, the `person`, the `years` from any start and the `kind` are those of each line.
    """
    count = kind.max(initial=0) + 1
    weight, slope, clear = np.ones(len(sizes)), np.zeros(count), np.zeros(count, np.bool_)
    for _ in range(3 * bool(len(sizes))):
        total = np.bincount(person, weight)[person]
        size, time = (one - np.bincount(person, weight * one)[person] / total for one in (sizes, years))
        span = np.bincount(kind, weight * time**2, count) + 1e-9
        slope = np.bincount(kind, weight * time * size, count) / span
        residual = size - slope[kind] * time
        own = np.bincount(person, weight * time * residual)[person]  # one person's lines err together
        error = np.sqrt(np.bincount(kind, weight * time * residual * own, count).clip(0) + 0.1 * span) / span
        clear = slope - 4 * error > _SLOWEST_GROWTH
        weight = 1 / np.maximum(1, residual**2)
    return np.asarray(slope * clear)


def _alike(person: Ints, members: Ints) -> Ints:
    """For each line, how many of the person's lines share its member."""
    _, pair, count = np.unique(person.astype(np.int64) << 32 | members, return_inverse=True, return_counts=True)
    return count[pair]


def _spread(pull: Floats, evidence: Floats, spread: float) -> float:
    """The variance of the shifts, by MacKay's fixed point. One imagined member keeps it off zero."""
    for _ in range(3):
        variance = 1 / (evidence + 1 / spread)
        spread = (((variance * pull) ** 2).sum() + 0.01) / ((variance * evidence).sum() + 1)
    return spread
