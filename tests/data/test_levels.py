import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from sizerun.data.levels import covering, nearest

LEVELS = ["group", "store"]
tables = st.lists(st.tuples(*[st.sampled_from(["a", "b", None])] * 2), min_size=1, max_size=6)


def frame(rows):
    return pl.DataFrame(rows, dict.fromkeys(LEVELS, pl.String), orient="row")


@given(tables, tables)
def test_a_rule_covers_the_rows_that_agree_with_all_that_it_names(rules, rows):
    pairs = [
        (at, number)
        for at, row in enumerate(rows)
        for number, rule in enumerate(rules)
        if all(named in (None, value) for named, value in zip(rule, row, strict=True))
    ]
    assert covering(frame(rules), frame(rows), LEVELS).select("row", "rule").rows() == pairs


def test_the_most_exact_rule_wins_and_the_last_level_is_given_up_first():
    rules = frame([("Tops", None), ("Tops", "Leeds"), ("Jeans", "Leeds"), ("Jeans", "York"), ("Shoes", "Bath")])
    rows = frame([("Tops", "Leeds"), ("Tops", "Bath"), ("Jeans", "Bath")])
    assert nearest(rules, rows, LEVELS).rows() == [(0, 1, []), (1, 0, []), (2, 2, ["store"]), (2, 3, ["store"])]
