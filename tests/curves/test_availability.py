"""The passes over one size's periods, against every path that it could have taken."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from sizerun.curves.estimators.censored.availability import hazards
from sizerun.curves.estimators.censored.availability.backward import smooth_backward
from sizerun.curves.estimators.censored.availability.chain import make_chain
from sizerun.curves.estimators.censored.availability.ending import find_end
from sizerun.curves.estimators.censored.availability.forward import filter_forward
from sizerun.curves.estimators.censored.sellouts import chance_of_none, sell_out

IN, SHORT, LONG = range(3)
SHAPE, ABSENT, ODDS, RETURNS, END = 6.0, 0.05, {SHORT: 0.02, LONG: 0.1}, {SHORT: 0.6, LONG: 0.1}, 0.04


@given(st.floats(0.3, 500), st.floats(1e-3, 40))
def test_the_chance_of_no_demand_is_negative_binomial(shape, mean):
    expected = stats.nbinom(shape, shape / (shape + mean)).pmf(0)
    assert chance_of_none(shape, mean / shape) == pytest.approx(expected, rel=1e-4)


@given(st.integers(1, 60), st.floats(1, 100), st.floats(0.2, 3))
def test_a_sell_out_is_the_upper_tail(units, shape, ratio):
    law = stats.nbinom(shape, shape / (shape + units * ratio))
    exactly = sell_out(float(units), units * ratio, shape, shape)[0]
    assert exactly == pytest.approx(law.pmf(units) / law.sf(units - 1), rel=5e-3, abs=1e-5)


def by_every_path(units, mean, chances):
    """For each period: the chance that the shelf was on sale, and that it was so with the size in stock."""
    law = stats.nbinom(SHAPE, SHAPE / (SHAPE + mean))
    exactly, at_least, totals = law.pmf(units), law.sf(np.array(units) - 1), np.cumsum(units)
    short, long = chances.values[[hazards.SHORT_STEEPNESS, hazards.LONG_STEEPNESS]] - 1

    def step(at, opens, next_opens):
        """The chance of a period's sales, and of how the next opens if there is one."""
        closes = {opens: exactly[at] if opens == IN else float(units[at] == 0)}
        if opens == IN and units[at]:
            closes[SHORT] = at_least[at] * ODDS[SHORT] * units[at] ** short
            closes[LONG] = at_least[at] * ODDS[LONG] * totals[at] ** long
        if next_opens is None:
            return sum(closes.values())
        if next_opens == IN:
            return sum(chance * RETURNS.get(state, 1) for state, chance in closes.items())
        return closes.get(next_opens, 0) * (1 - RETURNS[next_opens])

    on_sale, stocked = np.zeros((2, len(units)))
    for life in range(np.flatnonzero(units)[-1] + 1, len(units) + 1):
        for path in product([IN, SHORT, LONG], repeat=life):
            chance = [1, chances.values[hazards.LATE], ABSENT][path[0]] * (1 - END) ** (life - 1)
            chance *= np.prod(list(map(step, range(life), path, [*path[1:], None]))) * (END if life < len(units) else 1)
            on_sale[:life] += chance
            stocked[:life] += chance * (np.array(path) == IN)
    return on_sale / on_sale[0], stocked / on_sale[0]


@given(st.lists(st.sampled_from([0, 0, 1, 2, 5]), min_size=2, max_size=5).filter(any), st.floats(0.3, 4))
def test_the_chance_of_being_in_stock_is_that_over_every_path(units, mean):
    coefficients = hazards.first_hazards(1, 1, 1).coefficients
    coefficients[[hazards.END, hazards.END_BROKEN]] = np.log(END / (1 - END)), 0
    chances, chain = hazards.make_chances(coefficients, phantoms=False), make_chain(len(units), 1)
    for records, fields in (
        (chain.steps[:, 0], {"units": units, "supply": np.inf, "rate": 1, "shift": 1, "lasted": 1}),
        (chain.rows, {"units": units, "level": mean, "shape": SHAPE, "exposure": 1, "weeks": 1, "by_age": 1}),
        (chain.rows, {"short_return": RETURNS[SHORT], "long_return": RETURNS[LONG]}),
        (chain.sizes, {"short": ODDS[SHORT], "long": ODDS[LONG], "absent": ABSENT, "fit": 1, "lot": 1, "left": np.nan}),
    ):
        for name, values in fields.items():
            records[name] = values
    filter_forward(chain, chances, len(units), 1)
    find_end(chain, chances, len(units), 1, True)
    smooth_backward(chain, chances, len(units), 0, True)

    on_sale, stocked = by_every_path(units, mean, chances)
    assert chain.rows["on_sale"] == pytest.approx(on_sale, abs=1e-4)
    assert chain.rows["on_sale"] * chain.steps["stocked"][:, 0] == pytest.approx(stocked, abs=1e-4)
