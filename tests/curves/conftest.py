import numpy as np
import polars as pl
import pytest

_DEMAND = {"XS": 0.08, "S": 0.22, "M": 0.34, "L": 0.24, "XL": 0.12}


class Shop:
    """Shoppers come by the day. Every size is bought alike, or topped up alike on one day of each week.

    `weeks` has what was `wanted` and sold, and each size's `opening`, `closing` and `on_its_way` stock.
    """

    demand = _DEMAND

    def __init__(self, stores=10, styles=20, rate=3.0, depth=10, topped_up_on=None, in_transit=0, fade=0, fit=0):
        random, shape = np.random.default_rng(0), (stores, styles, len(_DEMAND))
        shares = list(_DEMAND.values()) * np.exp(random.normal(0, fit, (styles, 1)) * np.arange(-2, 3))
        daily = rate / 7 * random.gamma(9, 1 / 9, (stores, styles, 1)) * shares / shares.sum(axis=1, keepdims=True)
        stock, coming, days = np.full(shape, depth), {}, []
        for day in range(16 * 7):
            if topped_up_on is not None and day % 7 == 0:
                coming[day + topped_up_on + in_transit] = depth - stock - sum(coming.values())
            stock = stock + coming.pop(day, 0)
            wanted = random.poisson(daily * np.exp(-fade * day / 7))
            units = np.minimum(wanted, stock)
            days.append([wanted, units, stock, stock := stock - units, sum(coming.values(), 0 * stock)])
        wanted, units, opening, closing, on_its_way = np.array(days).reshape(16, 7, 5, -1).transpose(2, 1, 0, 3)
        week, store, style, size = np.indices((16, *shape)).reshape(4, -1)
        labels = pl.DataFrame({"week": week + 1, "store": store, "style": style, "size": np.array([*_DEMAND])[size]})
        self.weeks = labels.with_columns(
            store=pl.format("Store {}", "store"),
            style=pl.format("Tee {}", "style"),
            wanted=wanted.sum(axis=0).ravel(),
            units=units.sum(axis=0).ravel(),
            opening=opening[0].ravel(),
            closing=closing[-1].ravel(),
            on_its_way=on_its_way[-1].ravel(),
        )

    @property
    def sales(self):
        return self.weeks.filter(pl.col("units") > 0).select("week", "store", "style", "size", "units")

    @property
    def lost(self):
        return (self.weeks["wanted"] - self.weeks["units"]).sum()

    def stock(self, balance=pl.col("closing")):  # noqa: B008
        return self.weeks.select("week", "store", "style", "size", closing_stock=balance)

    def misplaced(self, curves, column="share"):
        """The part of the demand that a column of the group's curve puts in the wrong size."""
        wanted = self.weeks.group_by("size").agg(pl.sum("wanted")).join(curves.groups, "size")
        return (wanted[column] - wanted["wanted"] / wanted["wanted"].sum()).abs().sum() / 2

    def ratio(self, curves):
        return self.misplaced(curves) / self.misplaced(curves, "sales_share")


@pytest.fixture(scope="session", name="Shop")
def shop_class():
    return Shop
