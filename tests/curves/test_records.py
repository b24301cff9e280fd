"""One shop's stock, saved as each kind of record, comes to the counts that the shop really had."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from sizerun import fit_curves
from sizerun.data import disk
from sizerun.errors import AmbiguousInputError, InputError
from sizerun.io import read_history
from sizerun.settings.curves import HistorySettings
from sizerun.settings.reading import ReadOptions

SIZES, SHARES = ["S", "M", "L", "XL", "XXL"], np.array([0.1, 0.35, 0.3, 0.15, 0.1])
FIRST, DAYS = date(2026, 3, 2), 70
LAST = FIRST + timedelta(DAYS - 1)
SKU = ["store", "style", "size"]
STOCK, STORE = pl.col("closing_stock"), pl.col("store")


def simulate(stores, seed=0, rate=0.7, topped_up_to=None):
    """A row for every size and day. Each size gets five units at the start, and three more on one Wednesday.

    Or else it is topped up every Monday.
    """
    random = np.random.default_rng(seed)
    cells = pl.DataFrame({"store": stores})
    for name, labels in (("style", [f"Tee {at}" for at in range(8)]), ("size", SIZES)):
        cells = cells.join(pl.DataFrame({name: labels}), how="cross", maintain_order="left_right")
    left, days = np.zeros(cells.height, int), []
    for day in range(DAYS):
        came = (topped_up_to - left) * (day % 7 == 0) if topped_up_to else {0: 5, 37: 3}.get(day, 0)
        sold = np.minimum(random.poisson(rate * np.resize(SHARES, cells.height)), left + came)
        left = left + came - sold
        days.append(cells.with_columns(date=FIRST + timedelta(day), units=sold, received=came, closing_stock=left))
    return pl.concat(days)


def by_week(shop):
    weeks = shop.group_by(*SKU, pl.col("date").dt.truncate("1w"), maintain_order=True)
    return weeks.agg(pl.sum("units", "received"), STOCK.last())


DAILY = simulate(["Hull", "Leeds", "York"])
WEEKLY = by_week(DAILY)
WEB = simulate(["Online"], seed=1, rate=0.9)
both_beats = pytest.mark.parametrize("shop", [DAILY, WEEKLY], ids=["daily", "weekly"])


def sold(shop):
    return shop.filter(pl.col("units") > 0).select(*SKU, "date", "units")


def counts(shop):
    return shop.select(*SKU, "date", STOCK)


def last_day(shop):
    return shop.filter(pl.col("date") == pl.max("date"))


def today(shop):
    return last_day(shop).select(*SKU, on_hand=STOCK)


def receipts(shop):
    return shop.filter(pl.col("received") > 0).select(*SKU, "date", "received")


def movements(shop):
    return shop.select(*SKU, "date", change=pl.col("received") - pl.col("units")).filter(pl.col("change") != 0)


def on_change(shop):
    return counts(shop).filter(STOCK.ne_missing(STOCK.shift().over(SKU)))


def at(shop, store):
    return shop.with_columns(store=pl.lit(store))


def plain(frame, figure):
    keys = [name for name in SKU if name in frame]
    days = pl.col("date") if "date" in frame else pl.col("day").cast(pl.Date).alias("date")
    return frame.group_by(pl.col(keys).cast(pl.String), days).agg(figure.cast(pl.Float64).sum().alias("figure"))


def assert_counts(history, shop):
    assert history.stock_role == "closing_stock"
    stock = history.stock.load().drop_nulls().drop([] if "store" in shop else ["store"], strict=False)
    expected, found = plain(shop, STOCK), plain(stock, pl.col("stock"))
    assert_frame_equal(found, expected, check_row_order=False)


def assert_sales(history, shop):
    found = plain(history.sales.load().filter(pl.col("units") > 0), pl.col("units"))
    assert_frame_equal(found, plain(sold(shop), pl.col("units")), check_row_order=False)


def purchase_orders(shop):
    arrived = receipts(shop).select(*SKU, received_date="date", quantity="received", status=pl.lit("Received"))
    others = [arrived.with_columns(status=pl.lit(status)) for status in ("Cancelled", "Open")]
    others += [arrived.with_columns(received_date=pl.lit(day, pl.Date)) for day in (None, date(2099, 1, 1))]
    return pl.concat([arrived, *others]).with_columns(order_date=date(2026, 1, 5))


def later(frame):
    return frame.filter(pl.col("date") > FIRST)


FORMS = {
    "a row on change": on_change,
    "receipts": receipts,
    "purchase orders": purchase_orders,
    "movements": movements,
    "movements as a bare quantity": lambda shop: movements(shop).rename({"change": "qty"}),
    "movements without the sales": lambda shop: receipts(shop).rename({"received": "adjustment"}),
    "movements and receipts": lambda shop: [movements(shop), receipts(shop)],
    "later receipts and a count": lambda shop: [later(receipts(shop)), today(shop)],
    "later movements and a count": lambda shop: [today(shop), later(movements(shop))],
    "an opening count and receipts": lambda shop: [
        later(receipts(shop)),
        today(shop).select(*SKU, opening_stock=5),
    ],
    "overlapping files": lambda shop: [counts(shop).head(shop.height // 10 * 7), counts(shop).tail(shop.height // 2)],
    "the same export twice": lambda shop: pl.concat([counts(shop)] * 2),
    "receipts twice": lambda shop: [receipts(shop)] * 2,
    "two equal bins": lambda shop: pl.concat(counts(shop).with_columns(STOCK / 2, bin=bin) for bin in (1, 2)),
    "2X for XXL": lambda shop: counts(shop).with_columns(pl.col("size").replace("XXL", "2X")),
    "2X in receipts": lambda shop: receipts(shop).with_columns(pl.col("size").replace("XXL", "2X")),
    "other names for the stores": lambda shop: on_change(shop).with_columns(store=STORE.str.reverse()),
}


@both_beats
@pytest.mark.parametrize("form", FORMS)
def test_every_kind_of_record_comes_to_the_true_counts(form, shop):
    assert_counts(read_history(sold(shop), FORMS[form](shop)), shop)


@pytest.mark.parametrize("form", ["a row on change", "receipts"])
def test_records_give_the_curves_of_the_full_file(form):
    full, found = (fit_curves(sold(WEEKLY), stock).table for stock in (counts(WEEKLY), FORMS[form](WEEKLY)))
    assert_frame_equal(found, full, rel_tol=1e-4)


@pytest.mark.parametrize(
    "form", ["a row on change", "later movements and a count", "the same export twice", "overlapping files"]
)
def test_records_on_disk_come_to_the_same_counts(form, tmp_path, monkeypatch):
    shop = by_week(pl.concat([DAILY, WEB]))
    stock = FORMS[form](shop.with_columns(STORE.replace("Online", "Depot")))
    paths = []
    for number, table in enumerate([sold(shop), *(stock if isinstance(stock, list) else [stock])]):
        paths.append(tmp_path / f"{number}.parquet")
        table.write_parquet(paths[-1])
    monkeypatch.setattr(disk, "MOST_ROWS", 400)
    history = read_history(paths[:1] * 2, paths[1:], in_memory=False)
    assert len(history.partitions()) > 2
    assert_counts(history, shop)
    assert_sales(history, shop)


@pytest.mark.parametrize("timed", [False, True])
def test_the_last_of_a_days_balances_closes_it(timed):
    log = on_change(DAILY)
    steps = [(log.with_columns(STOCK + 50), " 9:15 AM"), (log, " 1:05 PM")]
    rows = pl.concat(one.with_columns(time=pl.lit(time)) for one, time in steps).sort("date", maintain_order=True)
    if timed:
        rows = rows.with_columns(date=pl.col("date").cast(str) + pl.col("time")).sample(
            fraction=1, shuffle=True, seed=0
        )
    assert_counts(read_history(sold(DAILY), rows.drop("time").reverse()), DAILY)


@both_beats
def test_counts_that_leave_out_their_zeros_are_no_log(shop):
    stocked = shop.filter(STOCK > 0)
    assert_counts(read_history(sold(shop), counts(stocked)), stocked)


@both_beats
@pytest.mark.parametrize("days_later", [None, 0, 60])
def test_todays_count_closes_the_last_period(days_later, shop):
    count = today(shop) if days_later is None else today(shop).with_columns(date=LAST + timedelta(days_later))
    assert_counts(read_history(sold(shop), count), last_day(shop))


def test_a_window_that_ends_earlier_does_not_see_todays_count():
    history = read_history(sold(DAILY), today(DAILY), settings=HistorySettings(until="2026-04-30"))
    assert history.days(history.stock).is_empty()
    chosen = read_history(sold(DAILY), today(DAILY), options=ReadOptions(where="date<2026-04-30"))
    assert_counts(chosen, last_day(DAILY))


def test_an_undated_count_may_be_given_its_date():
    then = DAILY.filter(date=date(2026, 4, 5))
    settings = HistorySettings(counted=date(2026, 4, 5))
    assert_counts(read_history(sold(DAILY), today(then), settings=settings), then)
    with pytest.raises(InputError, match="counted"):
        read_history(sold(DAILY), counts(DAILY), settings=settings)


def test_counts_of_several_months_are_closing_figures():
    ends = [DAILY.filter(date=day) for day in (date(2026, 3, 31), date(2026, 4, 30))]
    files = [counts(one).rename({"closing_stock": "on hand"}) for one in ends]
    assert_counts(read_history(sold(DAILY), files), pl.concat(ends))
    with pytest.raises(InputError, match="different counts"):
        read_history(sold(DAILY), [one.drop("date") for one in files])


def test_counts_of_different_days_are_brought_to_the_latest():
    day = pl.lit(LAST) - pl.duration(days=pl.col("style").str.tail(1).cast(int))
    last_counted = counts(DAILY.filter(pl.col("date") == day)).rename({"closing_stock": "stock"})
    assert_counts(read_history(sold(DAILY), last_counted), last_day(DAILY))


def test_a_missing_shelf_is_empty_only_in_a_count_without_zeros():
    count = today(DAILY).filter(pl.col("style") != "Tee 0", STORE != "York")
    unknown = read_history(sold(DAILY), count).stock.load()
    empty = read_history(sold(DAILY), count.filter(pl.col("on_hand") > 0)).stock.load()
    assert unknown.filter(style="Tee 0").is_empty()
    assert set(empty.filter(style="Tee 0").select("store", "stock").rows()) == {("Hull", 0), ("Leeds", 0)}


def test_a_column_that_repeats_todays_count_is_that_count():
    unsold = (STORE == "Hull") & (pl.col("size") == "S")
    history = read_history(sold(DAILY.filter(~unsold)).join(today(DAILY), SKU))
    assert_counts(history, last_day(DAILY).filter(~unsold))
    assert history.stock.load().filter(unsold)["stock"].to_list() == [None] * 8


def test_a_chains_count_keeps_the_stores_apart_and_shows_what_is_out_everywhere():
    chain = today(DAILY).group_by("style", "size").agg(pl.sum("on_hand"))
    history = read_history(sold(DAILY), chain)
    assert "store" in history.levels
    assert_counts(history, last_day(DAILY).filter(STOCK.sum().over("style", "size") == 0))


def test_a_shelf_that_sold_before_its_first_receipt_has_no_figures(said):
    old = pl.col("style") == "Tee 3"
    history = read_history(sold(DAILY), receipts(DAILY).filter(~old | (pl.col("date") > FIRST)))
    assert_counts(history, DAILY.filter(~old))
    assert "earlier stock is not known" in said(history)


def test_returns_go_back_into_the_stock():
    sales = sold(DAILY).with_columns(pl.col("units") + 1, returned=1)
    assert_counts(read_history(sales, receipts(DAILY)), DAILY)


def test_receipts_without_stores_are_the_chains():
    chain = receipts(DAILY).group_by("style", "size", "date").agg(pl.sum("received"))
    assert_counts(read_history(sold(DAILY), chain), DAILY.drop("store"))


@pytest.mark.parametrize("form", [counts, on_change, lambda shop: counts(shop).filter(STOCK > 0)])
def test_counts_alone_give_the_sales(form, said):
    history = read_history(form(DAILY), receipts(DAILY))
    assert_sales(history, later(DAILY))
    assert "falls in stock" in said(history)


def test_a_rise_in_counts_alone_is_not_read_as_a_day_without_demand():
    unknown = read_history(counts(DAILY)).sales.load().filter("censored")
    assert set(unknown["day"].cast(pl.Date)) == {FIRST + timedelta(37)}


@pytest.mark.parametrize("form", [counts, on_change, movements])
def test_web_sales_meet_the_stock_that_follows_them(form, said):
    shop, elsewhere = pl.concat([DAILY, WEB]), simulate(["Outlet"], seed=2, rate=0.9)
    stock = form(pl.concat([DAILY, at(WEB, "Depot"), elsewhere]))
    history = read_history(sold(shop), stock)
    assert_counts(history, pl.concat([shop, elsewhere]))
    assert "Online were set against the stock of Depot" in said(history)
    assert_counts(read_history(sold(WEB).drop("store"), stock), WEB.drop("store"))


def test_stock_is_matched_although_deliveries_hide_most_of_its_falls():
    shop = by_week(simulate(["Online", "Outlet"], rate=3, topped_up_to=12))
    stock = counts(shop).with_columns(STORE.replace("Online", "Depot"), pl.col("size").replace("XXL", "2X"))
    assert_counts(
        read_history(sold(shop.filter(store="Online")), stock.filter(store="Depot")), shop.filter(store="Online")
    )
    assert_counts(read_history(sold(shop), stock), shop)


def test_sales_without_stores_meet_the_sum_of_the_locations_that_follow_them():
    assert_counts(read_history(sold(DAILY).drop("store"), counts(pl.concat([DAILY, WEB]))), DAILY)


def test_two_locations_that_could_serve_the_sales_are_queried():
    stock = counts(pl.concat([at(WEB, "Depot"), at(WEB, "Feed")]))
    for sales, cure in ((sold(WEB), "served_by"), (sold(WEB).drop("store"), "store=Depot")):
        with pytest.raises(AmbiguousInputError, match=cure):
            read_history(sales, stock)
    assert_counts(read_history(sales, stock, options=ReadOptions(where="store=Depot")), at(WEB, "Depot"))


def two_channels():
    return sold(WEB).with_columns(store=pl.Series(["App", "Online"]).gather(np.arange(sold(WEB).height) % 2))


@pytest.mark.parametrize(("form", "stated"), [(counts, False), (counts, True), (receipts, True)])
def test_channels_that_share_a_stock_run_out_together(form, stated):
    stores = pl.DataFrame({"store": ["App", "Online"], "served_by": "depot"}) if stated else None
    history = read_history(two_channels(), form(at(WEB, "Depot")), stores=stores)
    assert_counts(history, pl.concat([at(WEB, "App"), WEB]))


def test_a_channel_cannot_sell_what_another_took_of_the_opening_stock():
    opening = at(WEB, "Depot").select(*SKU, "date", opening_stock=STOCK + pl.col("units"))
    history = read_history(two_channels(), opening)
    cells = history.stock.load().join(history.sales.load(), [*SKU, "day"], "left")
    left = cells.select(*SKU, "day", stock=pl.col("stock") - pl.col("units").fill_null(0))
    expected = plain(pl.concat([at(WEB, "App"), WEB]), STOCK)
    assert_frame_equal(plain(left, pl.col("stock")), expected, check_row_order=False)


def test_a_location_that_serves_nothing_loses_no_sales(said):
    curves = fit_curves(sold(WEEKLY), counts(pl.concat([WEEKLY.filter(STORE != "York"), by_week(at(WEB, "Depot"))])))
    assert not curves.table.filter(store="Depot")["lost_units"].sum()
    assert "the stock of Depot serves no sales" in said(curves)


def test_sizes_whose_falls_do_not_follow_the_sales_stay_apart():
    other = simulate(["Hull", "Leeds", "York"], seed=5).filter(size="XXL").with_columns(size=pl.lit("2X"))
    stock = pl.concat([DAILY.filter(pl.col("size") != "XXL"), other])
    assert_counts(read_history(sold(DAILY), counts(stock)), stock)


LINES = sold(DAILY).with_columns(units=pl.lit(1).repeat_by("units")).explode("units")
SALES_FILES = {
    "lines that look alike": LINES,
    "the same file twice": [LINES, LINES],
    "the same export twice": pl.concat([LINES, LINES]),
    "exports that overlap": [LINES.head(500), LINES.filter(pl.col("date") >= LINES["date"][300])],
    "exports that overlap, in one file": pl.concat([LINES, LINES.filter(pl.col("date") >= LINES["date"][300])]),
    "an export that ends at midday": [LINES.head(500), LINES.filter(pl.col("date") >= LINES["date"][499])],
    "two tills": [LINES.gather_every(2), LINES.gather_every(2, 1)],
    "a file for each store": LINES.partition_by("store"),
}


@pytest.mark.parametrize("form", SALES_FILES)
def test_no_sale_counts_twice_and_none_is_lost(form):
    assert_sales(read_history(SALES_FILES[form]), DAILY)


def test_sales_without_sizes_are_one_size_only_on_request():
    sales = sold(WEEKLY).drop("size")
    assert read_history(sales, for_stock_outs=True).labels("size").to_list() == ["One Size"]
    with pytest.raises(InputError, match="no sizes"):
        read_history(sales.with_columns(style=pl.lit("Tee")))


def test_the_command_takes_several_files(run, tmp_path):
    tables = [*sold(WEEKLY).partition_by("store")[:2], later(receipts(WEEKLY)), today(WEEKLY)]
    paths = [tmp_path / f"{number}.csv" for number in range(4)]
    for table, path in zip(tables, paths, strict=True):
        table.write_csv(path)
    code, text = run("curves", *paths[:2], "--stock", paths[2], "--stock", paths[3], "--counted", LAST)
    assert (code, "anchored" in text) == (0, True)
