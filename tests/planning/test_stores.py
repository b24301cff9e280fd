"""Which stores get a chain's plan, and what they hold already."""

from datetime import date, timedelta

import polars as pl
import pytest

from sizerun import allocate, buy, fit_curves
from sizerun.errors import InputError

MIX = {"S": 2, "M": 5, "L": 3}
CURVE = pl.DataFrame({"size": list(MIX), "share": list(MIX.values())})
PLAN = pl.DataFrame({"style": ["tee"], "units": [600]})
BY_STORE = pl.DataFrame({"style": "tee", "store": ["Leeds", "York"], "units": [100, 100]})


@pytest.fixture(scope="module")
def changing(steady):
    """Three stores sell alike while they trade. Hull closes, and Bath opens."""
    weeks = {"Leeds": range(20), "Hull": range(9), "Bath": range(15, 20)}
    return pl.concat(steady(MIX, weeks=own, store=store) for store, own in weeks.items())


def test_a_closed_store_gets_nothing_and_a_new_one_goes_by_its_rate(changing, totals, said):
    curves = fit_curves(changing)
    assert "stopped selling, and will get no stock: Hull (2026-04-27)" in said(curves)
    assert "Bath (2026-06-15)" in said(curves)
    assert totals(buy(curves, PLAN), "store") == pytest.approx({"Bath": 300, "Leeds": 300}, abs=2)


def test_a_store_that_opened_for_the_peak_is_not_taken_for_a_large_one(steady, totals):
    peak = {size: 4 * units for size, units in MIX.items()}
    late = (steady(peak, weeks=range(16, 20), store=store) for store in ("Leeds", "Bath"))
    curves = fit_curves(pl.concat([steady(MIX, weeks=range(16), store="Leeds"), *late]))
    assert totals(buy(curves, PLAN), "store") == pytest.approx({"Bath": 300, "Leeds": 300}, abs=2)


@pytest.mark.parametrize("step", ["curves", "buy"])
def test_the_table_of_stores_has_the_last_word(changing, totals, write, step):
    rows = ["Store;Type;Closed;Like", "Leeds;shop;01.06.2026;", "Hull;shop;;", "Bath;shop;;", "Ely;shop;;Bath"]
    stores = {step: write("\n".join([*rows, "Depot;warehouse;;", "Head office;;;"]), "stores.csv")}
    bought = buy(fit_curves(changing, stores=stores.get("curves")), PLAN, stores=stores.get("buy"))
    assert totals(bought, "store") == pytest.approx({"Bath": 200, "Ely": 200, "Hull": 200}, abs=2)


def test_a_store_whose_stock_is_counted_gets_no_more_for_that(steady, totals):
    """Both sell out of M every other week, but only Leeds is known to."""
    sales = pl.concat(steady(MIX, store=store) for store in ("Leeds", "York"))
    short = (pl.col("size") == "M") & (pl.col("date").dt.week() % 2 == 0)
    stock = pl.when(pl.col("store") == "Leeds").then(pl.when(short).then(0).otherwise(50))
    curves = fit_curves(sales.with_columns(units=pl.when(short).then(0).otherwise("units"), stock=stock))
    assert curves.table.filter(size="M")["lost_units"].to_list() == pytest.approx([90, 90], rel=0.2)
    assert totals(buy(curves, PLAN), "store") == pytest.approx({"Leeds": 300, "York": 300}, abs=3)


@pytest.mark.parametrize("slip", ["Leds", "Leeds store", "Leesd"])
def test_a_near_miss_of_a_store_stops_the_run(changing, slip):
    with pytest.raises(InputError, match=f'"{slip}", which is not known. Did you mean "Leeds"'):
        buy(fit_curves(changing), PLAN.with_columns(store=pl.lit(slip)))


def test_a_store_with_the_next_number_is_a_new_one(steady, totals):
    curves = fit_curves(pl.concat(steady(MIX, store=store) for store in ("Store 23", "Store 24")))
    assert totals(buy(curves, PLAN.with_columns(store=pl.lit("Store 25"))), "store") == {"Store 25": 600}


def test_a_plan_for_a_store_that_is_said_to_be_closed_is_refused():
    stores = pl.DataFrame({"store": ["Leeds", "York"], "closed": [None, date(2026, 1, 31)]})
    with pytest.raises(InputError, match="York"):
        buy(CURVE, BY_STORE, stores=stores)


def test_stock_in_a_warehouse_counts_for_a_buy_and_not_for_a_delivery(totals):
    stock = pl.DataFrame({"style": "tee", "store": ["Depot"], "size": "M", "stock": 500})
    assert "M" not in totals(buy(CURVE, BY_STORE, stock=stock))
    delivery = pl.DataFrame({"style": "tee", "size": ["M"], "units": 40})
    assert totals(allocate(CURVE, BY_STORE, delivery, stock=stock), "store") == {"Leeds": 20, "York": 20}


def test_each_stores_own_latest_count_stands_and_so_does_every_open_order(write, said):
    rows = [
        "style,store,size,date,stock,on order,in transit",
        "tee,Leeds,M,2026-05-04,90,,",
        "tee,Leeds,M,2026-05-11,10,,1",
        "tee,York,M,2026-05-09,20,,",
        "tee,York,S,2026-06-01,,200,",
        "tee,York,S,2026-07-01,,4000,",
    ]
    assert "4,231 units on hand or on order" in said(buy(CURVE, BY_STORE, stock=write("\n".join(rows), "stock.csv")))


def test_where_keeps_rows_of_the_plan(totals):
    assert totals(buy(CURVE, BY_STORE, where="store=york"), "store") == {"York": 100}
    with pytest.raises(InputError, match="season"):
        buy(CURVE, BY_STORE, where="season=SS27")


def test_the_gain_is_measured_against_the_better_spreadsheet():
    """Each store's few sales are lopsided by chance, and the chain's are right."""
    curves = pl.DataFrame(
        {
            "store": ["Leeds", "Leeds", "York", "York"],
            "size": ["S", "M", "S", "M"],
            "share": 0.5,
            "sales_share": [0.9, 0.1, 0.1, 0.9],
            "units": [9, 1, 1, 9],
        }
    )
    ours, plain = buy(curves, BY_STORE).outlook["sold"]
    assert plain == pytest.approx(ours)


def test_a_store_that_carried_a_group_for_part_of_the_time_goes_by_its_rate_then(steady, totals):
    weeks = {"Leeds": range(20), "Bath": range(16, 20), "York": range(10)}
    tees = [steady(MIX, weeks=range(20), name="T", group="Tees", store=store) for store in weeks]
    tees.append(steady(MIX, weeks=range(14, 20), name="T", group="Tees", store="Ely"))  # new, and without coats
    coats = (steady(MIX, weeks=own, name="C", group="Coats", store=store) for store, own in weeks.items())
    bought = buy(fit_curves(pl.concat([*tees, *coats])), PLAN.with_columns(group=pl.lit("Coats")))
    assert totals(bought, "store") == pytest.approx(dict.fromkeys(weeks, 200), abs=3)


def test_a_plan_by_region_stays_in_its_region_or_is_asked_for_the_stores(steady, totals):
    curves = fit_curves(pl.concat(steady(MIX, store=store) for store in ("Leeds", "York", "Bath", "Web")))
    stores = pl.DataFrame({"store": ["Leeds", "York", "Bath", "Web"], "Region": ["North", "North", "South", None]})
    plan = pl.DataFrame({"style": "tee", "region": ["north", "South"], "units": [300, 700]})
    assert totals(buy(curves, plan, stores=stores), "store") == {"Leeds": 150, "York": 150, "Bath": 700}
    with pytest.raises(InputError, match=r"by region .* nothing says which stores"):
        buy(curves, plan)


@pytest.mark.parametrize(
    ("columns", "trading"),
    [
        ({"active": ["Y", "N", "Y"]}, {"Leeds"}),
        ({"closed": [None, "2026-01-31", None], "opened": [None, "2026-02-23", None]}, {"Leeds", "York"}),
        ({"opened": [None, None, date.today() + timedelta(90)]}, {"Leeds", "York", "Ely"}),
        ({"opened": [None, None, date.today() + timedelta(600)], "like": [None, None, "York"]}, {"Leeds", "York"}),
    ],
)
def test_which_stores_will_trade(steady, totals, columns, trading):
    curves = fit_curves(pl.concat(steady(MIX, store=store) for store in ("Leeds", "York")))
    stores = pl.DataFrame({"store": ["Leeds", "York", "Ely"], **columns})
    assert set(totals(buy(curves, PLAN, stores=stores), "store")) == trading


def test_a_row_for_all_stores_is_a_total_beside_others_and_alone_is_the_chains(changing, totals):
    plan = pl.DataFrame({"style": ["a", "a", "b"], "store": ["Leeds", "All stores", "all"], "units": [10, 10, 100]})
    assert totals(buy(fit_curves(changing), plan), "store") == {"Leeds": 60, "Bath": 50}


def test_orders_that_are_cancelled_or_received_are_not_open(said, totals):
    status = ["Open", "Cancelled", "Received", "Partially received"]
    stock = pl.DataFrame({"style": "tee", "size": "M", "status": status, "on order": [1, 20, 300, 4000]})
    assert "4,001 units on hand or on order" in said(buy(CURVE, PLAN, stock=stock))
    assert totals(buy(CURVE, BY_STORE.with_columns(status=pl.Series(status[:2]))), "store") == {"Leeds": 100}


def test_a_few_sales_of_a_small_group_do_not_set_the_split_and_many_do(steady, totals):
    tees = pl.concat(steady(MIX, name="T", group="Tees", store=store) for store in ("Leeds", "York"))

    def for_leeds(leeds, york, weeks):
        sold = {"Leeds": leeds, "York": york}
        hats = (steady({"M": units}, 1, weeks, "H", group="Hats", store=store) for store, units in sold.items())
        curves = fit_curves(pl.concat([tees, *hats]))
        return totals(buy(curves, PLAN.with_columns(group=pl.lit("Hats"))), "store")["Leeds"]

    assert for_leeds(3, 1, [5]) == pytest.approx(300, abs=5)
    assert for_leeds(18, 6, range(12)) == pytest.approx(450, abs=30)


def test_an_outlet_that_clears_leftovers_is_not_taken_to_sell_so_all_season(steady, totals):
    peak = {size: 8 * units for size, units in MIX.items()}
    tees = [steady(MIX, weeks=range(26), name="T", group="Tees", store=store) for store in ("Leeds", "York", "Outlet")]
    spells = [(store, *spell) for store in ("Leeds", "York") for spell in ((peak, range(20)), (MIX, range(20, 26)))]
    spells.append(("Outlet", peak, range(20, 26)))
    coats = [steady(mix, weeks=weeks, name="C", group="Coats", store=store) for store, mix, weeks in spells]
    bought = buy(fit_curves(pl.concat([*tees, *coats])), PLAN.with_columns(group=pl.lit("Coats")))
    assert totals(bought, "store")["Outlet"] == pytest.approx(600 * 48 / (48 + 2 * 166), abs=5)
