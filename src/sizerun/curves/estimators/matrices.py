"""Kernels for matrices with a row for each size: too small, and too many, for LAPACK's overhead."""

from sizerun.runtime.arrays import Flags, Floats
from sizerun.runtime.kernels import kernel


@kernel
def solve_in_place(matrix: Floats, size: int, columns: int) -> None:
    """Gauss-Jordan: replace the columns after the first `size` by their product with the inverse of those."""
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
    """result = left right', in the first `size` rows and columns."""
    for i in range(size):
        for j in range(size):
            total = 0.0
            for k in range(size):
                total += left[i, k] * right[j, k]
            result[i, j] = total


@kernel
def linked(leads: Flags) -> None:
    """Extend `leads[i, j]`, in place, to paths of any length."""
    for via in range(len(leads)):
        for i in range(len(leads)):
            if leads[i, via]:
                for j in range(len(leads)):
                    leads[i, j] |= leads[via, j]


@kernel
def logit_variances(covariance: Floats, share: Floats, result: Floats) -> None:
    """The variance of each share's log odds, from the covariance of the log shares."""
    common = 0.0
    for i in range(len(share)):
        result[i] = covariance[i, i]
        for j in range(len(share)):
            result[i] -= 2 * covariance[i, j] * share[j]
            common += share[i] * covariance[i, j] * share[j]
    for i in range(len(share)):
        result[i] = (result[i] + common) / max(1 - share[i], 1e-9) ** 2
