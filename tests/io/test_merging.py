import polars as pl
import pytest

from sizerun.io.orders.merging import mergeable, merged

LINE = {"customer": "ann", "style": "Cove Shirt", "size": "M", "day": 100}
GUEST = LINE | {"customer": None}


def outcomes(older, newer):
    lines = merged(*(mergeable(pl.DataFrame(rows, infer_schema_length=None)) for rows in (older, newer)))
    return sorted(lines["outcome"].fill_null("none"))


@pytest.mark.parametrize(
    ("older", "newer", "count"),
    [
        (LINE, LINE | {"style": "cove-shirt", "size": "Medium"}, 1),
        (LINE | {"order": "1"}, LINE | {"order": "1", "day": 101}, 1),
        (LINE | {"id": "7"}, LINE | {"id": "7", "size": "L"}, 1),
        (LINE | {"order_id": "9", "sku": "007"}, {"order_id": "9", "sku": "7", "style": "Renamed", "size": "M"}, 1),
        (GUEST, GUEST, 1),
        (LINE | {"order": "so-88"}, LINE | {"order": "1", "order_id": "9"}, 1),
        (LINE | {"order": "2", "order_id": "8"}, LINE | {"order": "1", "order_id": "9"}, 2),
        (LINE | {"order": "1"}, LINE | {"order": "1", "size": "L"}, 2),
        (LINE | {"order": "1"}, LINE | {"order": "2", "outcome": "cancelled"}, 2),
        (LINE | {"id": "1"}, LINE | {"id": "1", "customer": "bo", "day": 160}, 2),
        (GUEST | {"order": "1"}, GUEST | {"order": "2"}, 2),
        (LINE | {"order_id": "9", "alone": False}, {"order_id": "9", "outcome": "too_small"}, 2),
    ],
)
def test_two_rows_are_one_line_only_if_they_are_one_purchase(older, newer, count):
    assert len(outcomes([older], [newer])) == count


def test_lines_that_are_alike_stay_as_many_and_a_return_keeps_its_reason():
    older = [LINE, LINE | {"outcome": "too_small"}]
    assert outcomes(older, [LINE | {"outcome": "returned"}, LINE, LINE]) == ["none", "none", "too_small"]
