"""The kinds of shopper that a shop can tell apart. The promise is kept for each on its own."""

from collections import Counter

import numpy as np

from sizerun.advisor.features.cases import Cases
from sizerun.advisor.features.examples import Examples
from sizerun.advisor.history.lines import KEPT
from sizerun.advisor.history.scales import system_key
from sizerun.runtime.arrays import Flags, Ints, Record
from sizerun.sizes import Size

KINDS = (
    "known customer",
    "absent for half a year",
    "absent for a year",
    "guest with a size in a brand",
    "guest with a usual size",
    "guest with body data",
    "guest with nothing",
    "guest by the size chart",
)
KNOWN, ABSENT, LONG_ABSENT, BRANDED, USUAL, MEASURED, BLANK, CHARTED = range(len(KINDS))
ABSENCE, LONG_ABSENCE = 182, 365  # days

_LETTERS = system_key(Size("letter"))
_FAMILIAR = 0.6  # the share of a style's sizes that training must have met in its category


def kinds_of(examples: Examples) -> Ints:
    """The kind of shopper in each case of some `examples`."""
    cases = examples.cases
    has_history, has_size = cases.stop > cases.first, np.diff(cases.worn_start) > 0
    absence = np.zeros(len(cases), np.int64)
    absence[has_history] = cases.day[has_history] - cases.history.lines["day"][cases.stop[has_history] - 1]
    of_brand = np.zeros(len(cases), np.bool_)
    if has_size.any():
        of_brand[has_size] = examples.memory.knows_brands(cases.offers[cases.worn[cases.worn_start[:-1][has_size]]])
    charted = examples.placed.says_more if examples.placed else False
    conditions = {
        CHARTED: has_foreign_sizes(examples) & (examples.placed.chart >= 0) if examples.placed else False,
        LONG_ABSENT: absence > LONG_ABSENCE,
        ABSENT: absence > ABSENCE,
        KNOWN: has_history,
        BRANDED: of_brand,
        USUAL: has_size,
    }
    others = np.where(charted, CHARTED, np.where(has_body_data(examples), MEASURED, BLANK))
    return np.select(list(conditions.values()), list(conditions), others)


def has_body_data(examples: Examples) -> Flags:
    """Which cases of some `examples` have any that the networks know of."""
    of_body = [name != "market" for name in examples.memory.knowledge.measures.names]
    return np.asarray(~np.isnan(examples.cases.measures[:, of_body]).all(axis=1))


def has_foreign_sizes(examples: Examples) -> Flags:
    """Which styles of some `examples` come in labels whose meaning the orders have not shown.

    In a new category, letters mean much what they do in the others, but the 38 of a dress is not that of a shoe.
    """
    cases, scales = examples.cases, examples.memory.knowledge.scales
    if not scales.count.any():  # then no size is placed by purchases
        return np.zeros(len(cases), np.bool_)
    offers = cases.offers
    letters = (offers["system"] == _LETTERS) & ~np.isin(offers["category"], scales.category)
    familiar = ((offers["size_id"] > 0) | (letters & (offers["scale"] > 0)))[cases.candidate]
    counts = np.diff(cases.start)
    return np.asarray((np.add.reduceat(familiar, cases.start[:-1]) < _FAMILIAR * counts) & (counts > 1))


def are_unchecked(examples: Examples) -> Flags:
    """Which cases of some `examples` rest on something that no held-out purchase could test."""
    cases = examples.cases
    main = cases.offers[cases.candidate[cases.start[:-1]]]
    unchecked = (main["brand"] > 0) & (examples.features.facts["brand_lines"] == 0)
    unchecked |= np.maximum.reduceat(cases.offers["size_id"][cases.candidate], cases.start[:-1]) == 0
    unchecked[list(cases.foreign_wears)] = True
    return np.asarray(unchecked | (examples.placed.says_more if examples.placed else False))


def household(cases: Cases, row: int, advised: Record) -> list[str]:
    """The sizes of those who share the account in a `row` of the `cases`, on the scale of the `advised` offer.

    It is empty unless several people, two sizes or more apart, have each kept theirs twice.
    """
    lines = cases.history.lines[cases.first[row] : cases.stop[row]]
    kept = lines["offer"][(lines["outcome"] == KEPT) & (lines["scale"] == advised["scale"])]
    if len(kept) < 4 or advised["growth"]:
        return []
    steps = cases.history.offers["position"][kept] / advised["whole_size"]
    people: dict[float, str] = {}
    for (step, label), count in Counter(zip(steps.tolist(), cases.history.names[kept, 0], strict=True)).most_common():
        if count > 1 and all(abs(step - other) >= 2 for other in people):
            people[step] = label
    return [people[step] for step in sorted(people)] if len(people) > 1 else []
