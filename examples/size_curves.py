"""Sales hide the demand for the sizes that sold out. Curves that allow for that make a better buy."""

import polars as pl

import sizerun
from sizerun.sample import simulate_chain


def main():
    sales = simulate_chain().sales
    curves = sizerun.fit_curves(sales, by=["group", "store"])
    print(curves)
    print("What was wanted, beside what was sold:")
    print(curves.groups.filter(group="T-shirts").select("size", "share", "low", "high", "sales_share", "lost_units"))

    plan = pl.DataFrame({"style": ["Harbour Tee"], "group": ["T-shirts"], "units": [1_200]})
    order = sizerun.buy(curves, plan)
    print(order)
    print("What next season should bring, beside a buy on the shares of sales:")
    print(order.outlook)
    return order.outlook


if __name__ == "__main__":
    main()
