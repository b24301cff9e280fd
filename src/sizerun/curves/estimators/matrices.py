"""Kernels for matrices with a row for each size: mostly too small, and too many, for LAPACK's overhead."""

import numpy as np

from sizerun.runtime.arrays import Flags, Floats
from sizerun.runtime.kernels import kernel

_WORTH_LAPACK = 40  # rows


@kernel
def solve_in_place(matrix: Floats, size: int, columns: int) -> None:
    """Replace the `columns` of a `matrix` after the first `size` by their product with the inverse of those."""
    if size >= _WORTH_LAPACK:
        solved = np.linalg.solve(matrix[:size, :size], matrix[:size, size:columns])
        for row in range(size):
            for column in range(size, columns):
                matrix[row, column] = solved[row, column - size]
        return
    for pivot in range(size):
        best = pivot
        for row in range(pivot + 1, size):
            best = row if abs(matrix[row, pivot]) > abs(matrix[best, pivot]) else best
        scale = 1 / matrix[best, pivot]
        for column in range(pivot, columns):
            value = matrix[best, column] * scale
            matrix[best, column] = matrix[pivot, column]
            matrix[pivot, column] = value
        for row in range(size):
            factor = matrix[row, pivot]
            if row != pivot and factor != 0:
                for column in range(pivot, columns):
                    matrix[row, column] -= factor * matrix[pivot, column]


@kernel
def times_transposed(left: Floats, right: Floats, result: Floats, size: int) -> None:
    """`result` = `left` times `right` transposed, in the first `size` rows and columns."""
    if size >= _WORTH_LAPACK:
        product = np.ascontiguousarray(left[:size, :size]) @ np.ascontiguousarray(right[:size, :size]).T
        for i in range(size):
            for j in range(size):
                result[i, j] = product[i, j]
        return
    for i in range(size):
        for j in range(size):
            total = 0.0
            for k in range(size):
                total += left[i, k] * right[j, k]
            result[i, j] = total


@kernel
def linked(leads: Flags) -> None:
    """Extend `leads`, which says whether i leads to j, in place to paths of any length."""
    for via in range(len(leads)):
        for i in range(len(leads)):
            if leads[i, via]:
                for j in range(len(leads)):
                    leads[i, j] |= leads[via, j]


@kernel
def logit_variances(covariance: Floats, share: Floats, result: Floats) -> None:
    """The variance of the log odds of each `share`, into `result`, from the `covariance` of the log shares."""
    common = 0.0
    for i in range(len(share)):
        result[i] = covariance[i, i]
        for j in range(len(share)):
            result[i] -= 2 * covariance[i, j] * share[j]
            common += share[i] * covariance[i, j] * share[j]
    for i in range(len(share)):
        result[i] = (result[i] + common) / max(1 - share[i], 1e-9) ** 2
