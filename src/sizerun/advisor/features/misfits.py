"""The sizes that a shopper's returns rule out."""

import numpy as np

from sizerun.advisor.features.cases import Cases
from sizerun.advisor.history.lines import KEPT, TOO_LARGE, TOO_SMALL
from sizerun.runtime.arrays import Ints, Record, Records, offsets
from sizerun.runtime.kernels import inlined, kernel

FITS, DISPUTED, BELOW, ABOVE = range(4)
"""What is known of a size: nothing against it; that it came back though it was kept as well, or came back in another
style and nothing like it was kept; that it is too small; that it is too large."""


def ruled_out(cases: Cases, rows: Ints) -> Ints:
    """What is known against each candidate in some `rows` of the `cases`."""
    start = offsets(cases.start[rows + 1] - cases.start[rows])
    history = cases.history
    spans = np.column_stack([cases.first, cases.stop, cases.day, cases.start[:-1]])[rows]
    return _ruled_out(spans, start, cases.candidate, cases.offers, history.lines, history.offers)


@kernel
def _ruled_out(spans: Ints, start: Ints, candidate: Ints, offers: Records, lines: Records, bought: Records) -> Ints:
    found = np.zeros(start[-1], np.int8)
    for case in range(len(spans)):
        first, stop, day, own = spans[case]
        style = offers[candidate[own]].style
        for at in range(first, stop if style else first):
            line, back = lines[at], bought[lines[at].offer]
            if line.known > day or line.outcome not in (TOO_SMALL, TOO_LARGE):
                continue
            if back.style != style:
                if not _has_kept(lines[first:stop], line.scale, day):
                    for one in range(start[case + 1] - start[case]):
                        offer, known = offers[candidate[own + one]], found[start[case] + one]
                        if offer.size == back.size and offer.scale == back.scale and not back.growth:
                            found[start[case] + one] = max(known, DISPUTED)
                continue
            way = 1 if line.outcome == TOO_SMALL else -1
            if way < 0 and back.growth * (day - line.day) > 0.5:  # the child has grown into it
                continue
            verdict = BELOW if way > 0 else ABOVE
            for later in range(first, stop):
                kept, other = lines[later], bought[lines[later].offer]
                if other.style == style and kept.outcome == KEPT and line.day <= kept.day and kept.known <= day:
                    verdict = DISPUTED if _is_no_better(other, back, way) else verdict
            for one in range(start[case + 1] - start[case]):
                if _is_no_better(offers[candidate[own + one]], back, way):
                    found[start[case] + one] = max(found[start[case] + one], verdict)
    return found


@inlined
def _has_kept(lines: Records, scale: int, day: int) -> bool:
    found = False
    for line in lines:
        found |= line.scale == scale and line.outcome == KEPT and line.known <= day
    return found


@inlined
def _is_no_better(offer: Record, back: Record, way: int) -> bool:
    """Whether a size is no further in the `way` that one which came `back` had to go. A bra may go by its cup."""
    if offer.size == back.size:
        return True
    if offer.system != back.system or not (offer.position or back.position or offer.place != back.place):
        return False
    further, further_cut = way * (offer.position - back.position), way * (offer.cut_steps - back.cut_steps)
    if back.cut_misfit:
        return bool(further <= 0 and further_cut <= 0)
    return bool(further < 0)
