"""The arrays that hold what candidate attention sees of each case. `replay.describe` fills them.

Features are kept as sixteenths in a byte, so that millions of examples fit in memory.
"""

from typing import NamedTuple

import numpy as np

from sizerun.runtime.arrays import Ints, Records

UNIT = 16
MOST_EVENTS = 20
QUERY_FEATURES, CANDIDATE_FEATURES, EVENT_FEATURES = 12, 18, 12
BODY_CHANCE, STYLE_SHARE = 0, 10
"""The candidate's columns that hold log(p) / 2 + 1: of the size by the latent body, and of its share in the style."""
KEPT_EVENT, SAME_CATEGORY = 0, 6
"""The event's columns that say whether it was kept, and whether it is of the query's category."""

PAIR = np.dtype(
    [
        ("corrected", "i1"),  # the candidate's distance from the event in sizes, net of their styles' shifts
        ("labelled", "i1"),  # and as their labels have it
        ("affinity", "i1"),  # the log of how much likelier the event's size makes the candidate
        ("same", "i1"),  # 1 if they share the system, 2 if the cut too, and 3 if they are one size
    ]
)
"""A candidate beside one event of the shopper's past."""

FACT = np.dtype(
    [
        ("brand_lines", "f4"),  # that the shop has had, of the style's brand on its scale
        ("below", "f4"),  # the chance that the shopper needs a size below the style's run
        ("above", "f4"),
        ("people", "f4"),  # how many seem to share the account
    ]
)
"""What a decision may rest on, beside the chances."""


class Features(NamedTuple):
    """Rows for each case, candidate, event, and pair of a candidate and an event, with their offsets."""

    query: Ints
    candidate: Ints
    event: Ints
    pair: Records
    size_id: Ints
    """For each candidate."""
    candidate_start: Ints
    event_start: Ints
    pair_start: Ints
    facts: Records
    """For each case."""
