"""Each curve shrunk towards its parent, by amounts learned from the data.

With theta a node's log shares, and for each axis z its standardised sizes and q = (z^2 - 1) / 2:

    theta = theta of its parent + sum over the axes of (lean of its place * z) + Normal(0, S)
    S     = sum over the axes of (tilt * z z' + bend * q q') + wiggle * I

Each level has its own variances, and a level of places has one more for the leans along each axis. The leaves' evidence
is Gaussian, with precision J and information h, so one pass up the tree and one down give every posterior.
"""

from typing import NamedTuple

import numpy as np

from sizerun.curves.estimators.matrices import solve_in_place, times_transposed
from sizerun.curves.panel.tree import LEANS, Level, Tree, widest
from sizerun.runtime.arrays import Floats, owners
from sizerun.runtime.kernels import fan_out, kernel

# Standard deviations of tilt, bend, wiggle and lean before any data are seen. The root's are never learned.
_ROOT, _PRODUCT, _PLACE = (0.6, 0.3, 0.8, 0.0), (0.3, 0.2, 0.15, 0.0), (0.06, 0.04, 0.04, 0.15)
_BELIEF = 1.0  # how many well-measured curves those are worth


class Variances(NamedTuple):
    """How far the curves of one level lie from their parents."""

    own: Floats
    """Of each of the level's `shapes`, and lastly of the wiggle."""
    leans: Floats
    """Along each of `LEANS`."""

    @property
    def along_size(self) -> float:
        """The sum of those that a curve with one axis has."""
        return float(self.own[:2].sum() + self.own[-1] + self.leans[0])


class Leans(NamedTuple):
    """The posterior of the leans of one level's places, as `Level.lean` counts them."""

    mean: Floats
    variance: Floats


class Posterior(NamedTuple):
    """A list entry for each level."""

    means: list[Floats]
    covariances: list[Floats]
    variances: list[Variances]
    leans: list[Floats]


NO_LEANS = Leans(np.zeros(0), np.zeros(0))


def prior(tree: Tree) -> Posterior:
    """Every curve of a `tree` at the first guess."""
    means = [tree.guess]
    for depth in range(1, len(tree.levels)):
        means.append(means[-1][tree.parent_slots(depth)])
    leans = [np.zeros((level.lean.max(initial=-1) // len(LEANS) + 1) * len(LEANS)) for level in tree.levels]
    return Posterior(means, [], [_believed(tree, depth) for depth in range(len(tree.levels))], leans)


def _believed(tree: Tree, depth: int) -> Variances:
    tilt, bend, wiggle, lean = np.square(_ROOT if depth == 0 else _PRODUCT if depth <= tree.groups else _PLACE)
    axes = tree.levels[depth].lean.shape[1]
    return Variances(np.array([*[tilt, bend] * axes, wiggle]), np.full(len(LEANS), lean))


def shrink(tree: Tree, before: Posterior, precision: Floats, information: Floats, depth: int) -> Posterior:
    """The posterior of the levels of a `tree` down to a `depth`, given the `precision` and `information` there.

    The leans and the variances take one step from where they were `before`.
    """
    levels = tree.levels[: depth + 1]
    evidence = {depth: (precision.copy(), information.copy())}
    leans = {0: NO_LEANS}
    for at in range(depth, -1, -1):
        level, variances = levels[at], before.variances[at]
        fan_out(_absorb, level.square, level, variances.own, *evidence[at])
        if at:
            parents = levels[at - 1]
            leans[at] = _leans(level, parents, before.means[at - 1], before.leans[at], variances.leans, *evidence[at])
            evidence[at - 1] = np.zeros(parents.square[-1]), np.zeros(parents.start[-1])
            pass_up(level, parents, leans[at].mean, *evidence[at], *evidence[at - 1])
    after = Posterior([], [], [], [leans[at].mean for at in range(depth + 1)])
    above = (levels[0], tree.guess, np.zeros(0))  # the roots all have node 0 for a parent, and its guess is certain
    for at, level in enumerate(levels):
        variances, (matrices, vectors) = before.variances[at], evidence[at]
        fits = np.zeros((len(level.parent), 2, len(variances.own)))
        fan_out(_descend, level.square, level, variances.own, *above, leans[at], matrices, vectors, fits)
        after.means.append(vectors)
        after.covariances.append(matrices)
        after.variances.append(
            _learned(variances, _believed(tree, at), fits.sum(axis=0), leans[at]) if at else variances
        )
        above = level, vectors, matrices
    return after


def diagonal(level: Level, matrices: Floats) -> Floats:
    """For each slot of a `level`, its element on the diagonal of its node's one of the `matrices`."""
    node = owners(level.start)
    place = np.arange(len(node)) - level.start[node]
    return np.asarray(matrices[level.square[node] + place * (np.diff(level.start)[node] + 1)])


def _leans(
    level: Level, parents: Level, means: Floats, before: Floats, variances: Floats, J: Floats, h: Floats
) -> Leans:
    """Each place's lean along each axis, over all the groups that it sells, given the others from `before`."""
    if not len(level.lean):
        return NO_LEANS
    pull, weight = (
        np.bincount(level.lean.ravel(), one.ravel(), len(before)).reshape(-1, len(LEANS))
        for one in _along_tilts(level, parents, means, before, J, h)
    )
    variance = 1 / (weight + 1 / variances)
    lean, trust = pull * variance, 1 - variance / variances
    # A lean that all places share belongs to their parents. Moving it there at once saves many steps.
    lean -= trust * lean.sum(axis=0) / np.maximum(trust.sum(axis=0), 1e-9)
    return Leans(lean.ravel(), variance.ravel())


def _learned(variances: Variances, believed: Variances, fits: Floats, leans: Leans) -> Variances:
    """The Fellner-Schall update: the squares of the fitted effects over their effective number."""

    def updated(squares: Floats, number: Floats, prior: Floats) -> Floats:
        return np.asarray((squares + _BELIEF * prior) / (np.maximum(number, 0) + _BELIEF))

    mean, variance = (one.reshape(-1, len(LEANS)) for one in leans)
    return Variances(
        updated(fits[0] * variances.own**2, fits[1] * variances.own, believed.own),
        updated(np.square(mean).sum(axis=0), (1 - variance / variances.leans).sum(axis=0), believed.leans),
    )


@kernel
def _prior_times(shapes: Floats, variances: Floats, matrix: Floats, result: Floats, columns: int) -> None:
    """result = S matrix."""
    rows, count = shapes.shape
    for row in range(rows):
        for column in range(columns):
            result[row, column] = variances[count] * matrix[row, column]
    for shape in range(count):
        for column in range(columns):
            total = 0.0
            for row in range(rows):
                total += shapes[row, shape] * matrix[row, column]
            for row in range(rows):
                result[row, column] += variances[shape] * total * shapes[row, shape]


@kernel
def _absorb(first: int, stop: int, level: Level, variances: Floats, J: Floats, h: Floats) -> None:
    """What a node's evidence says about its parent: (J, h) becomes (I + J S)^-1 (J, h)."""
    room = widest(level)
    own, product, system = np.empty((room, room)), np.empty((room, room)), np.empty((room, 2 * room + 1))
    for node in range(first, stop):
        slot, square, n = level.start[node], level.square[node], level.start[node + 1] - level.start[node]
        for i in range(n):
            for j in range(n):
                own[i, j] = system[i, n + j] = J[square + i * n + j]
        _prior_times(level.shapes[slot : slot + n], variances, own, product, n)
        for i in range(n):
            system[i, 2 * n] = h[slot + i]
            for j in range(n):
                system[i, j] = (i == j) + product[j, i]
        solve_in_place(system, n, 2 * n + 1)
        for i in range(n):
            h[slot + i] = system[i, 2 * n]
            for j in range(n):
                J[square + i * n + j] = (system[i, n + j] + system[j, n + i]) / 2


@kernel
def _along_tilts(
    level: Level, parents: Level, means: Floats, leans: Floats, J: Floats, h: Floats
) -> tuple[Floats, Floats]:
    """For each node and each axis, z'(h - J m) and z'J z, where m is its parent's mean plus its other leans."""
    pull, weight = np.zeros(level.lean.shape), np.zeros(level.lean.shape)
    centre = np.empty(widest(level))
    for node, parent in enumerate(level.parent):
        slot, square, n = level.start[node], level.square[node], level.start[node + 1] - level.start[node]
        for axis in range(level.lean.shape[1]):
            for j in range(n):
                centre[j] = means[parents.start[parent] + level.in_parent[slot + j]]
                for other in range(level.lean.shape[1]):
                    centre[j] += (other != axis) * leans[level.lean[node, other]] * level.shapes[slot + j, 2 * other]
            for i in range(n):
                z = level.shapes[slot + i, 2 * axis]
                pull[node, axis] += z * h[slot + i]
                for j in range(n):
                    term = z * J[square + i * n + j]
                    pull[node, axis] -= term * centre[j]
                    weight[node, axis] += term * level.shapes[slot + j, 2 * axis]
    return pull, weight


@kernel
def pass_up(level: Level, parents: Level, leans: Floats, J: Floats, h: Floats, J_up: Floats, h_up: Floats) -> None:
    """Add a `level`'s evidence `J` and `h`, less any `leans` of its places, to its `parents`' `J_up` and `h_up`."""
    leaning = np.empty(widest(level))
    for node, parent in enumerate(level.parent):
        slot, square, n = level.start[node], level.square[node], level.start[node + 1] - level.start[node]
        width = parents.start[parent + 1] - parents.start[parent]
        for i in range(n):
            leaning[i] = 0
            for axis in range(level.lean.shape[1] if len(leans) else 0):
                leaning[i] += leans[level.lean[node, axis]] * level.shapes[slot + i, 2 * axis]
        for i in range(n):
            place, information = level.in_parent[slot + i], h[slot + i]
            for j in range(n):
                J_up[parents.square[parent] + place * width + level.in_parent[slot + j]] += J[square + i * n + j]
                information -= J[square + i * n + j] * leaning[j]
            h_up[parents.start[parent] + place] += information


@kernel
def _descend(
    first: int,
    stop: int,
    level: Level,
    variances: Floats,
    parents: Level,
    means: Floats,
    covariances: Floats,
    leans: Leans,
    J: Floats,
    h: Floats,
    fits: Floats,
) -> None:
    """Replace each node's absorbed (J, h) by its posterior covariance and mean.

    With m and V the mean and covariance of its parent plus leans, r = h - J m and A = I - S J, those are
    A S + A V A' and m + S r. For each part B of S, `fits` gets r'B r and trace(B (J - J V J)).
    """
    room, wiggle = widest(level), level.shapes.shape[1]
    own, above, keep = np.empty((room, room)), np.empty((room, room)), np.empty((room, room))
    left, right = np.empty((room, room)), np.empty((room, room))
    centre, residual, step = np.empty(room), np.empty((room, 1)), np.empty((room, 1))
    for node in range(first, stop):
        slot, square, n = level.start[node], level.square[node], level.start[node + 1] - level.start[node]
        shapes, place, parent = level.shapes[slot : slot + n], level.in_parent[slot : slot + n], level.parent[node]
        width = parents.start[parent + 1] - parents.start[parent]
        for i in range(n):
            centre[i] = means[parents.start[parent] + place[i]]
            for j in range(n):
                own[i, j] = J[square + i * n + j]
                above[i, j] = (
                    covariances[parents.square[parent] + place[i] * width + place[j]] if len(covariances) else 0
                )
        for axis in range(level.lean.shape[1] if len(leans.mean) else 0):
            lean = level.lean[node, axis]
            for i in range(n):
                centre[i] += leans.mean[lean] * shapes[i, 2 * axis]
                for j in range(n):
                    above[i, j] += leans.variance[lean] * shapes[i, 2 * axis] * shapes[j, 2 * axis]
        times_transposed(own, above, left, n)
        times_transposed(left, own, right, n)
        for i in range(n):
            residual[i, 0] = h[slot + i]
            for j in range(n):
                residual[i, 0] -= own[i, j] * centre[j]
            fits[node, 0, wiggle] += residual[i, 0] ** 2
            fits[node, 1, wiggle] += own[i, i] - right[i, i]
        for shape in range(wiggle):
            along = trace = 0.0
            for i in range(n):
                along += residual[i, 0] * shapes[i, shape]
                for j in range(n):
                    trace += (own[i, j] - right[i, j]) * shapes[i, shape] * shapes[j, shape]
            fits[node, 0, shape], fits[node, 1, shape] = along**2, trace
        _prior_times(shapes, variances, residual, step, 1)
        _prior_times(shapes, variances, own, keep, n)
        for i in range(n):
            h[slot + i] = centre[i] + step[i, 0]
            for j in range(n):
                keep[i, j] = own[j, i] = (i == j) - keep[i, j]
        times_transposed(keep, above, left, n)
        times_transposed(left, keep, right, n)
        _prior_times(shapes, variances, own, left, n)
        for i in range(n):
            for j in range(n):
                J[square + i * n + j] = left[i, j] + right[i, j]
