"""Each curve shrunk towards its parent, by amounts learned from the data.

With theta a node's log shares, z its standardised sizes and q = (z^2 - 1) / 2:

    theta = theta of its parent + lean of its place * z + Normal(0, S)
    S     = tilt * z z' + bend * q q' + wiggle * I

Each level has its own three variances, and a level of places has a fourth for the leans. The leaves' evidence
is Gaussian, with precision J and information h, so one pass up the tree and one down give every posterior.
"""

from dataclasses import dataclass

import numpy as np

from sizerun.curves.estimators.matrices import solve_in_place, times_transposed
from sizerun.curves.tree import Level, Tree, widest
from sizerun.runtime.arrays import Floats, owners
from sizerun.runtime.kernels import fan_out, kernel

# Standard deviations of tilt, bend, wiggle and lean before any data are seen. The root's are never learned.
_ROOT, _PRODUCT, _PLACE = (0.6, 0.3, 0.8, 0.0), (0.3, 0.2, 0.15, 0.0), (0.06, 0.04, 0.04, 0.15)
_BELIEF = 1.0  # how many well-measured curves those are worth


@dataclass
class Posterior:
    """A list entry for each level."""

    means: list[Floats]
    covariances: list[Floats]
    variances: list[Floats]
    leans: list[Floats]


def prior(tree: Tree) -> Posterior:
    means = [tree.guess]
    for depth in range(1, len(tree.levels)):
        means.append(means[-1][tree.parent_slots(depth)])
    variances = [_believed(tree, depth) for depth in range(len(tree.levels))]
    return Posterior(means, [], variances, [np.zeros(level.place.max(initial=-1) + 1) for level in tree.levels])


def _believed(tree: Tree, depth: int) -> Floats:
    return np.square(_ROOT if depth == 0 else _PRODUCT if depth <= tree.ladders else _PLACE)


def shrink(tree: Tree, before: Posterior, precision: Floats, information: Floats, depth: int) -> Posterior:
    """The posterior of the levels down to `depth`, given evidence on that level.

    The leans and the variances take one step from where they were `before`.
    """
    levels = tree.levels[: depth + 1]
    evidence = [(precision.copy(), information.copy())]
    leans: list[Floats] = []
    doubts: list[Floats] = []
    for at in range(depth, -1, -1):
        level, variances = levels[at], before.variances[at]
        fan_out(_absorb, level.square, level, variances, *evidence[0])
        if at:
            lean, doubt = _leans(level, levels[at - 1], before.means[at - 1], variances[3], *evidence[0])
            evidence.insert(0, (np.zeros(levels[at - 1].square[-1]), np.zeros(levels[at - 1].start[-1])))
            pass_up(level, levels[at - 1], lean, *evidence[1], *evidence[0])
            leans.insert(0, lean)
            doubts.insert(0, doubt)
    after = Posterior([], [], [], [np.zeros(0), *leans])
    above = (levels[0], tree.guess, np.zeros(0))  # the roots all have node 0 for a parent, and its guess is certain
    for at, (level, lean, doubt) in enumerate(zip(levels, after.leans, [np.zeros(0), *doubts], strict=True)):
        variances, (matrices, vectors) = before.variances[at], evidence[at]
        fits = np.zeros((len(level.parent), 2, 3))
        fan_out(_descend, level.square, level, variances, *above, lean, doubt, matrices, vectors, fits)
        after.means.append(vectors)
        after.covariances.append(matrices)
        after.variances.append(
            _learned(variances, _believed(tree, at), fits.sum(axis=0), lean, doubt) if at else variances
        )
        above = level, vectors, matrices
    return after


def diagonal(level: Level, matrices: Floats) -> Floats:
    node = owners(level.start)
    return np.asarray(
        matrices[level.square[node] + (np.arange(len(node)) - level.start[node]) * (np.diff(level.start)[node] + 1)]
    )


def _leans(level: Level, parents: Level, means: Floats, variance: float, J: Floats, h: Floats) -> tuple[Floats, Floats]:
    """The mean and the variance of each place's lean, over all the groups that it sells."""
    if not len(level.place):
        return np.zeros(0), np.zeros(0)
    pull, weight = _along_z(level, parents, means, J, h)
    doubt = 1 / (np.bincount(level.place, weight) + 1 / variance)
    lean, trust = np.bincount(level.place, pull) * doubt, 1 - doubt / variance
    # A lean that all places share belongs to their parents. Moving it there at once saves many steps.
    return lean - trust * lean.sum() / max(trust.sum(), 1e-9), doubt


def _learned(variances: Floats, believed: Floats, fits: Floats, lean: Floats, doubt: Floats) -> Floats:
    """The Fellner-Schall update: the squares of the fitted effects over their effective number."""
    squares = np.append(fits[0] * variances[:3] ** 2, np.square(lean).sum())
    number = np.append(fits[1] * variances[:3], (1 - doubt / max(variances[3], 1e-300)).sum())
    return np.asarray((squares + _BELIEF * believed) / (np.maximum(number, 0) + _BELIEF))


@kernel
def _prior_times(z: Floats, variances: Floats, matrix: Floats, result: Floats, columns: int) -> None:
    """result = S matrix."""
    for column in range(columns):
        tilt = bend = 0.0
        for row in range(len(z)):
            tilt += z[row] * matrix[row, column]
            bend += (z[row] ** 2 - 1) / 2 * matrix[row, column]
        for row in range(len(z)):
            smooth = variances[0] * tilt * z[row] + variances[1] * bend * (z[row] ** 2 - 1) / 2
            result[row, column] = smooth + variances[2] * matrix[row, column]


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
        _prior_times(level.z[slot : slot + n], variances, own, product, n)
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
def _along_z(level: Level, parents: Level, means: Floats, J: Floats, h: Floats) -> tuple[Floats, Floats]:
    """For each node, z'(h - J mean of its parent) and z'J z."""
    pull, weight = np.zeros(len(level.parent)), np.zeros(len(level.parent))
    for node, parent in enumerate(level.parent):
        slot, square, n = level.start[node], level.square[node], level.start[node + 1] - level.start[node]
        for i in range(n):
            pull[node] += level.z[slot + i] * h[slot + i]
            for j in range(n):
                term = level.z[slot + i] * J[square + i * n + j]
                pull[node] -= term * means[parents.start[parent] + level.rung[slot + j]]
                weight[node] += term * level.z[slot + j]
    return pull, weight


@kernel
def pass_up(level: Level, parents: Level, lean: Floats, J: Floats, h: Floats, J_up: Floats, h_up: Floats) -> None:
    """Add each node's evidence, less its place's lean, to its parent's."""
    for node, parent in enumerate(level.parent):
        slot, square, n = level.start[node], level.square[node], level.start[node + 1] - level.start[node]
        shift, width = (
            lean[level.place[node]] if len(lean) else 0.0,
            parents.start[parent + 1] - parents.start[parent],
        )
        for i in range(n):
            rung, information = level.rung[slot + i], h[slot + i]
            for j in range(n):
                J_up[parents.square[parent] + rung * width + level.rung[slot + j]] += J[square + i * n + j]
                information -= J[square + i * n + j] * level.z[slot + j] * shift
            h_up[parents.start[parent] + rung] += information


@kernel
def _descend(
    first: int,
    stop: int,
    level: Level,
    variances: Floats,
    parents: Level,
    means: Floats,
    covariances: Floats,
    lean: Floats,
    doubt: Floats,
    J: Floats,
    h: Floats,
    fits: Floats,
) -> None:
    """Replace each node's absorbed (J, h) by its posterior covariance and mean.

    With m and V the mean and covariance of its parent plus lean, r = h - J m and A = I - S J, those are
    A S + A V A' and m + S r. For each part B of S, `fits` gets r'B r and trace(B (J - J V J)).
    """
    room = widest(level)
    own, above, keep = np.empty((room, room)), np.empty((room, room)), np.empty((room, room))
    left, right = np.empty((room, room)), np.empty((room, room))
    centre, residual, step = np.empty(room), np.empty((room, 1)), np.empty((room, 1))
    for node in range(first, stop):
        slot, square, n = level.start[node], level.square[node], level.start[node + 1] - level.start[node]
        z, rung, parent = level.z[slot : slot + n], level.rung[slot : slot + n], level.parent[node]
        shift, spread = (lean[level.place[node]], doubt[level.place[node]]) if len(lean) else (0.0, 0.0)
        for i in range(n):
            centre[i] = means[parents.start[parent] + rung[i]] + shift * z[i]
            for j in range(n):
                own[i, j], above[i, j] = J[square + i * n + j], spread * z[i] * z[j]
                if len(covariances):
                    width = parents.start[parent + 1] - parents.start[parent]
                    above[i, j] += covariances[parents.square[parent] + rung[i] * width + rung[j]]
        times_transposed(own, above, left, n)
        times_transposed(left, own, right, n)
        tilt = bend = 0.0
        for i in range(n):
            residual[i, 0] = h[slot + i]
            for j in range(n):
                residual[i, 0] -= own[i, j] * centre[j]
                fits[node, 1, 0] += (own[i, j] - right[i, j]) * z[i] * z[j]
                fits[node, 1, 1] += (own[i, j] - right[i, j]) * (z[i] ** 2 - 1) * (z[j] ** 2 - 1) / 4
            tilt, bend = tilt + residual[i, 0] * z[i], bend + residual[i, 0] * (z[i] ** 2 - 1) / 2
            fits[node, 0, 2] += residual[i, 0] ** 2
            fits[node, 1, 2] += own[i, i] - right[i, i]
        fits[node, 0, 0], fits[node, 0, 1] = tilt**2, bend**2
        _prior_times(z, variances, residual, step, 1)
        _prior_times(z, variances, own, keep, n)
        for i in range(n):
            h[slot + i] = centre[i] + step[i, 0]
            for j in range(n):
                keep[i, j] = own[j, i] = (i == j) - keep[i, j]
        times_transposed(keep, above, left, n)
        times_transposed(left, keep, right, n)
        _prior_times(z, variances, own, left, n)
        for i in range(n):
            for j in range(n):
                J[square + i * n + j] = left[i, j] + right[i, j]
