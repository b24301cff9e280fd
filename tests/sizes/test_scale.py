import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sizerun.sizes import scales_of
from sizerun.sizes.scale import NOWHERE

JEANS = [f"{waist}x{length}" for waist in (30, 32, 34) for length in (30, 32)]
BRAS = ["32B", "32C", "32D", "34B", "34C", "34D"]


def scale(labels):
    return scales_of([labels])[tuple(labels)]


@pytest.mark.parametrize(
    ("labels", "steps"),
    [
        (["S", "M", "XL"], [0, 1, 3]),
        (["8", "10", "12", "16"], [0, 1, 2, 4]),
        (["7", "7.5", "8", "9"], [0, 0.5, 1, 2]),
        (["0-3M", "3-6M", "6-12M"], [0, 1, 2]),
        (JEANS, [0, 0, 1, 1, 2, 2]),
    ],
)
def test_steps_are_whole_sizes(labels, steps):
    assert scale(labels).steps[:, 0].tolist() == steps


@pytest.mark.parametrize(
    ("labels", "axes", "size", "larger"),
    [(JEANS, ("waist", "length"), "30x30", ["32x30", "30x32"]), (BRAS, ("band", "cup"), "32C", ["34C", "32D"])],
)
def test_each_axis_has_its_own_next_size(labels, axes, size, larger):
    assert scale(labels).axes == axes
    assert [labels[scale(labels).neighbours(axis, 1)[labels.index(size)]] for axis in (0, 1)] == larger


@given(st.sets(st.sampled_from(JEANS), min_size=2), st.integers(0, 1))
def test_up_and_then_down_leads_back(sizes, axis):
    own = scale(sorted(sizes))
    up, down = own.neighbours(axis, 1), own.neighbours(axis, -1)
    has_next = up != NOWHERE
    assert down[up[has_next]].tolist() == np.flatnonzero(has_next).tolist()


def test_a_whole_size_up_passes_over_the_half_sizes():
    moves = scale(["7", "7.5", "8", "8.5"]).shift(0, 1)
    assert moves.tolist() == [[0, 0, 1, 0], [0, 0, 0, 1], [0, 0, 0, 0], [0, 0, 0, 0]]
