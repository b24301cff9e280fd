"""The share of a size that was never sold, from those of its neighbours."""

import numpy as np

from sizerun.runtime.arrays import Flags, Floats, Ints
from sizerun.sizes.scale import SizeScale

_LEAST = 1e-6
_HALF_SIZE = 0.5  # what a half size sells beside the whole sizes around it, where no other half size shows that
_BEND, _BENDS = -0.5, (-1.0, -0.2)  # of the log shares over whole sizes: where it cannot be seen, and its limits


def estimate_missing(scale: SizeScale, shares: Floats, known: Flags) -> Floats:
    """Shares for every size of a scale. Log shares follow a parabola through the nearest known sizes.

    Args:
        scale: All the sizes.
        shares: (curves, sizes). They need not add up to 1, and the known ones stay as they are.
        known: Which sizes have a share. At least one must.
    """
    logs, known = np.log(np.maximum(shares, _LEAST)), known.copy()
    missing = ~known
    # A line with two known sizes shows a slope, so those go first. A corner may need the sizes found before it.
    for fewest, axis in [(2, 0), (2, 1), (2, 0), (1, 0), (1, 1), (1, 0)]:
        for line in scale.lines(axis):
            if fewest <= known[line].sum() < len(line):
                _fill_line(logs, scale.steps[:, axis], line[known[line]], line[~known[line]])
                known[line] = True
    return np.where(missing, np.exp(logs) * known, shares)


def estimate_at(steps: Floats, shares: Floats, wanted: Floats) -> Floats:
    """One curve's shares between and beyond its sizes, on the same parabola.

    Args:
        steps: Where the known sizes stand, in whole sizes and from the smallest.
        shares: Theirs.
        wanted: The steps to estimate.
    """
    logs, known = np.log(np.maximum(shares, _LEAST))[None], np.arange(len(steps))
    return np.exp([_along(logs, np.append(steps, step), known, len(steps))[0] for step in wanted])


def _fill_line(logs: Floats, steps: Floats, known: Ints, wanted: Ints) -> None:
    """Half sizes lie a fixed way below the curve through the whole ones."""
    parts = np.round((steps - steps[known[logs[:, known].sum(axis=0).argmax()]]) % 1, 2)
    whole, halves = known[parts[known] == 0], known[parts[known] != 0]
    below = np.mean([logs[:, at] - _along(logs, steps, whole, at) for at in halves] or [np.log(_HALF_SIZE)], axis=0)
    for at in wanted:
        logs[:, at] = _along(logs, steps, whole, at) + (below if parts[at] else 0)


def _along(logs: Floats, steps: Floats, known: Ints, wanted: int) -> Floats:
    """Beyond the last known size the curve keeps its slope and its bend, but never rises."""
    x, y = steps[known] - steps[wanted], logs[:, known]
    nearest = np.argsort(np.abs(x), kind="stable")[:3]
    bend = _bend(x[nearest], y[:, nearest])
    if x[0] <= 0 <= x[-1]:
        straight = y @ [np.interp(0, x, one) for one in np.eye(len(x))]
        return np.asarray(straight + bend / 2 * x[x <= 0][-1] * x[x >= 0][0])
    away, y = np.abs(x[nearest]), y[:, nearest]
    slope = (y[:, 0] - y[:, 1]) / max(away[1] - away[0], 1e-9) + bend * away[1] / 2 if len(away) > 1 else _BEND
    return np.asarray(y[:, 0] + np.minimum(slope, 0) * away[0])


def _bend(steps: Floats, logs: Floats) -> Floats:
    """The second derivative of each curve through three sizes."""
    if len(set(steps)) < 3:
        return np.full(len(logs), _BEND)
    slopes = np.diff(logs) / np.diff(steps)
    return np.asarray(np.clip(2 * (slopes[:, 1] - slopes[:, 0]) / (steps[2] - steps[0]), *_BENDS))
