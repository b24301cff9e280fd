"""Which curve a style takes, and which sizes it is bought in."""

import numpy as np
import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sizerun import buy, fit_curves, override_curves, write_workbook
from sizerun.errors import InputError

KIDS, ADULTS = {"31": 2, "32": 6, "33": 8, "34": 3, "35": 1}, {"34": 1, "35": 3, "36": 7, "37": 6, "38": 3}
WOMEN, MEN = {"S": 8, "M": 7, "L": 4, "XL": 1}, {"S": 1, "M": 5, "L": 8, "XL": 6}


def plan(units=200, style="new", **columns):
    return pl.DataFrame({"style": [style], "units": units, **columns})


def curve(shares):
    return pl.DataFrame({"size": list(shares), "share": list(shares.values())})


def listing(sizes, style="new", **columns):
    return pl.DataFrame({"style": style, "size": list(sizes), **columns})


def tenfold(mix):
    return pytest.approx({size: 10 * units for size, units in mix.items()}, abs=2)


def test_kids_beside_adults_get_a_curve_each(steady, totals):
    curves = fit_curves(pl.concat([steady(KIDS, name="K"), steady(ADULTS, name="A")]))
    assert totals(buy(curves, plan(), catalog=listing(KIDS))) == tenfold(KIDS)
    assert totals(buy(curves, plan(), catalog=listing(ADULTS))) == tenfold(ADULTS)
    with pytest.raises(InputError, match=r"several size systems or size runs.*catalog"):
        buy(curves, plan())


def test_mens_and_womens_get_a_curve_each_and_a_plan_must_say_which(steady, totals):
    sales = pl.concat([steady(WOMEN, name="W", gender="women"), steady(MEN, name="M", gender="men")])
    curves = fit_curves(sales)
    assert totals(buy(curves, plan(gender="Men"))) == tenfold(MEN)
    assert totals(buy(curves, plan(), catalog=listing(WOMEN, gender="women"))) == tenfold(WOMEN)
    with pytest.raises(InputError, match="the plan has no gender for new"):
        buy(curves, plan())
    assert fit_curves(sales, split=False).by == []


@pytest.mark.parametrize("seed", range(5))
def test_a_column_that_says_nothing_of_size_splits_nothing(sales, seed):
    styles = sales.select("style").unique().sort("style")
    fabrics = np.random.default_rng(seed).choice(["wool", "linen", "silk"], styles.height)
    curves = fit_curves(sales, catalog=styles.with_columns(fabric=fabrics))
    assert curves.by == ["group", "store"]
    assert curves.groups.n_unique(["group", "system"]) == sales["group"].n_unique()


def test_a_style_with_no_sizes_listed_takes_the_usual_run(steady, totals):
    sales = pl.concat([steady(WOMEN, styles=20), steady(WOMEN | {"XXL": 3, "3XL": 3}, styles=1, name="wide")])
    assert totals(buy(fit_curves(sales), plan())) == tenfold(WOMEN)


def test_a_style_that_nothing_places_stops_the_run_with_the_nearest_names(steady, totals):
    curves = fit_curves(pl.concat([steady(KIDS, name="K", group="Kids"), steady(MEN, name="M", group="Men")]))
    catalog = listing(MEN, "TS-07", group="Men")
    with pytest.raises(InputError, match=r"TS-7 \(did you mean TS-07\?\)"):
        buy(curves, plan(style="TS-7"), catalog=catalog)
    with pytest.raises(InputError, match='Did you mean "Kids"'):
        buy(curves, plan(group="Kid"))
    assert totals(buy(curves, plan(style="TS-7", group="Kids"), catalog=catalog)) == tenfold(KIDS)


@pytest.mark.parametrize("name", ["ts-07", "Harbour tee", "7001-M"])
def test_a_plan_may_name_a_style_by_its_code_its_title_or_a_sku(name, totals):
    catalog = listing(["S", "M"], "TS-07", title="Harbour Tee", sku=["7001-S", "7001-M"])
    bought = buy(curve(WOMEN), plan(150, name), catalog=catalog)
    assert totals(bought, "sku") == {"7001-S": 80, "7001-M": 70}


def test_colours_share_a_plan_that_names_none_and_keep_their_own_sizes(totals):
    catalog = listing(["S", "M", "M"], colour=["red", "red", "blue"], sku=["1", "2", "3"])
    bought = buy(curve({"S": 1, "M": 1}), plan(), catalog=catalog)
    assert totals(bought, "sku") == pytest.approx({"1": 50, "2": 50, "3": 100}, abs=2)


def test_a_size_new_to_a_run_is_estimated_from_its_neighbours(totals):
    bell = {str(size): np.exp(-((size - 39) ** 2) / 6) for size in range(36, 43)}
    known = {size: share for size, share in bell.items() if size not in ("38", "42")}
    bought = totals(buy(curve(known), plan(1000), catalog=listing(bell)))
    assert bought == pytest.approx({size: 1000 * share / sum(bell.values()) for size, share in bell.items()}, abs=5)


@given(st.floats(-1.5, 1.5))
def test_a_shift_keeps_half_sizes_rare(totals, shift):
    shares = {
        f"{size:g}": np.exp(-((size - 9) ** 2) / 4) * (0.05 if size % 1 else 1) for size in np.arange(4, 14.5, 0.5)
    }
    bought = totals(buy(curve(shares), plan(10_000), flags=pl.DataFrame({"style": ["new"], "shift": shift})))
    sizes, units = np.array(list(bought), float), np.array(list(bought.values()))
    assert units[sizes % 1 > 0].sum() == pytest.approx(10_000 * 0.05 / 1.05, abs=20)
    assert sizes @ units / 10_000 == pytest.approx(9 + shift, abs=0.02)


@pytest.mark.parametrize(("size", "larger"), [("30/32", "32/32"), ("30x32", "32x32")])
def test_jeans_move_in_the_waist(totals, size, larger):
    grid = [size.replace("30", waist, 1)[:3] + length for waist in ("28", "30", "32") for length in ("30", "32", "34")]
    shares = {one: float(one == size) for one in grid}
    assert totals(buy(curve(shares), plan(), flags=pl.DataFrame({"style": ["new"], "shift": 1}))) == {larger: 200}


def test_a_bra_that_is_too_small_moves_along_the_axis_that_exchanges_show(totals):
    lines = [(f"a{at}", "34B", "too_small") for at in range(400)] + [
        (f"b{at}", "36B", "too_small") for at in range(300)
    ]
    lines += [(f"b{at}", "36C", "kept") for at in range(300)]
    orders = pl.DataFrame(lines, ["customer", "size", "outcome"], orient="row")
    orders = orders.with_columns(style=pl.lit("old"), date=pl.lit("2026-03-02"))
    bought = totals(buy(curve({"34B": 1, "34C": 0, "36B": 0, "36C": 0}), plan(), orders=orders))
    assert bought["34C"] > 180 and bought.get("36B", 0) < 6


def test_a_shops_own_size_order_survives_into_a_buy(steady, totals, tmp_path):
    curves = fit_curves(steady({"Cub": 6, "Bear": 0, "Pup": 4}), size_order="Pup,Cub,Bear")
    curves.table.write_csv(tmp_path / "curves.csv")
    bought = buy(tmp_path / "curves.csv", plan(), flags=pl.DataFrame({"style": ["new"], "shift": 1}))
    assert list(totals(bought)) == ["Cub", "Bear"]


def test_sizes_that_were_ordered_to_try_and_sent_back_are_not_demand(steady, totals):
    ordered = steady({"S": 10, "M": 12, "L": 6, "XL": 4})
    back = steady({"S": -2, "M": -5, "L": -2, "XL": -3})
    assert totals(buy(fit_curves(pl.concat([ordered, back])), plan())) == tenfold(WOMEN)
    column = ordered.with_columns(returned=-back["units"])
    assert totals(buy(fit_curves(column), plan())) == tenfold(WOMEN)


def test_an_override_reaches_the_groups_and_the_leans(steady):
    curves = fit_curves(pl.concat(steady(WOMEN, store=store) for store in ("Leeds", "York")))
    changed = override_curves(curves, curve(MEN).with_columns(pl.col("share") / 20, store=pl.lit("York")))
    assert changed.groups["share"].to_list() == pytest.approx([9 / 40, 12 / 40, 12 / 40, 7 / 40], abs=0.005)
    leans = dict(changed.leans.select("store", "lean").rows())
    assert leans["York"] - leans["Leeds"] == pytest.approx(39 / 20 - 18 / 20, abs=0.15)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_designed_packs_keep_to_their_number_and_size(fitted, count):
    styles = pl.DataFrame({"style": ["a", "b"], "group": fitted.table["group"][0], "units": [900, 200]})
    recipes = buy(fitted, styles, design_packs=count, pack_size=(5, 7)).recipes
    held = recipes.group_by("pack").agg(pl.sum("units"))["units"]
    assert 0 < len(held) <= count and held.is_between(5, 7).all()


def test_the_workbook_of_curves_gives_the_buy_that_the_csv_gives(run, sales, tmp_path):
    sales.write_csv(tmp_path / "sales.csv")
    plan(3000, group=sales["group"][0]).write_csv(tmp_path / "plan.csv")
    for ending in ("csv", "xlsx"):
        assert run("curves", tmp_path / "sales.csv", "-o", tmp_path / f"curves.{ending}")[0] == 0
        assert (
            run("buy", tmp_path / f"curves.{ending}", tmp_path / "plan.csv", "-o", tmp_path / f"{ending}.csv")[0] == 0
        )
    assert (tmp_path / "xlsx.csv").read_text() == (tmp_path / "csv.csv").read_text()


def test_a_womens_style_is_not_bought_on_a_group_that_has_only_had_mens(steady):
    kinds = [(WOMEN, "W", "Tees", "women"), (MEN, "M", "Tees", "men"), (MEN, "H", "Hoodies", "men")]
    curves = fit_curves(pl.concat(steady(mix, name=name, group=group, gender=sex) for mix, name, group, sex in kinds))
    assert buy(curves, plan(group="Hoodies")).table["units"].sum() == 200
    with pytest.raises(InputError, match='gender "women", for which the curves have nothing'):
        buy(curves, plan(group="Hoodies", gender="women"))


def test_two_kinds_that_no_column_tells_apart_get_a_warning(steady, said, fitted):
    assert "such as W" in said(fit_curves(pl.concat([steady(WOMEN, name="W"), steady(MEN, name="M")])))
    assert "blends styles" not in said(fitted)


def test_a_pack_for_men_is_not_bought_for_women(totals):
    curves = pl.concat(curve(mix).with_columns(gender=pl.lit(name)) for name, mix in (("women", WOMEN), ("men", MEN)))
    packs = pl.DataFrame({"pack": ["A", "B"], "gender": ["men", "women"], "S": [4, 0], "M": [4, 1], "L": [2, 9]})
    assert totals(buy(curves, plan(gender="women"), packs), "pack") == {"B": 200}


def test_slips_in_a_colour_or_in_the_stocks_style_stop_the_run():
    with pytest.raises(InputError, match='Did you mean "Navy"'):
        buy(curve(MEN), plan(colour="Navvy"), catalog=listing(MEN, colour="Navy"))
    with pytest.raises(InputError, match='"TS-07" in the stock is not in the plan, which has "TS7"'):
        buy(curve(MEN), plan(style="TS7"), stock=listing(MEN, "TS-07", stock=5))


def test_a_plans_own_brand_finds_its_flag(totals):
    flags = pl.DataFrame({"brand": ["Acme"], "shift": 1})
    assert totals(buy(curve({"S": 1, "M": 0}), plan(brand="acme"), flags=flags)) == {"M": 200}


@pytest.mark.parametrize("typed", [0.7, 70, None])
def test_a_share_that_is_edited_in_the_workbook_holds(steady, totals, tmp_path, typed):
    path = tmp_path / "curves.xlsx"
    write_workbook(fit_curves(pl.concat(steady(WOMEN, store=store) for store in ("Leeds", "York"))), path)
    book = openpyxl.load_workbook(path)
    book["Curves"].cell(2, [cell.value for cell in book["Curves"][1]].index("S") + 1).value = typed
    book.save(path)
    if typed is None:
        with pytest.raises(InputError, match="no share for store Leeds, size S"):
            buy(path, plan(store="Leeds"))
    else:
        assert totals(buy(path, plan(store="Leeds"))) == pytest.approx({"S": 140, "M": 35, "L": 20, "XL": 5}, abs=2)
