from itertools import combinations, product

import numpy as np
import openpyxl
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from sizerun import allocate, buy, cluster_stores, fit_curves, override_curves, write_report, write_workbook
from sizerun.errors import InputError

SIZES = ["S", "M", "L"]
CURVE = pl.DataFrame({"size": SIZES, "share": [0.2, 0.5, 0.3]})
STORES = pl.DataFrame(
    {
        "group": "Tops",
        "store": np.repeat(["A", "B"], 3),
        "size": SIZES * 2,
        "share": [0.6, 0.3, 0.1, 0.1, 0.3, 0.6],
        "units": [180, 90, 30, 10, 30, 60],
    }
)
shares = st.lists(st.floats(0.02, 1), min_size=3, max_size=3).map(lambda weights: np.array(weights) / sum(weights))


def plan(units, **columns):
    return pl.DataFrame({"style": "tee", "units": np.atleast_1d(units), **columns})


def packs(recipes):
    return pl.DataFrame(
        [
            {"pack": f"P{p}", "size": s, "units": n}
            for p, row in enumerate(recipes)
            for s, n in zip(SIZES, row, strict=True)
        ]
    )


def sold(means, stock):
    return sum(stats.poisson.sf(np.arange(count), mean).sum() for mean, count in zip(means, stock, strict=True))


def units(result, by="size", order=SIZES):
    totals = dict(result.table.group_by(by).agg(pl.sum("units")).rows())
    return np.array([totals.get(key, 0) for key in order])


def splits(total):
    return [(s, m, total - s - m) for s in range(total + 1) for m in range(total - s + 1)]


@settings(max_examples=25)
@given(
    shares,
    st.integers(3, 9),
    st.floats(0.5, 15),
    st.integers(0, 1),
    st.lists(st.integers(0, 3), min_size=3, max_size=3),
)
def test_a_loose_buy_is_the_best_that_brute_force_finds(share, total, demand, least, held):
    stock = pl.DataFrame({"style": "tee", "size": SIZES, "on order": held})
    result = buy(CURVE.with_columns(share=share), plan(total, demand=demand), stock=stock, display_minimum=least)
    best = max(sold(demand * share, np.add(one, held)) for one in splits(total) if min(np.add(one, held)) >= least)
    assert (units(result).sum(), min(units(result) + held) >= least) == (total, True)
    assert result.outlook["sold"][0] == pytest.approx(sold(demand * share, units(result) + held)) == pytest.approx(best)


@settings(max_examples=25)
@given(
    shares, st.integers(0, 20), st.lists(st.tuples(*[st.integers(0, 3)] * 2, st.integers(1, 3)), min_size=1, max_size=3)
)
def test_a_packed_buy_is_the_best_that_brute_force_finds_and_a_top_up_is_exact(share, total, recipes):
    given = CURVE.with_columns(share=share), plan(total), packs(recipes)
    every = {tuple(np.dot(counts, recipes)) for counts in product(*(range(total // sum(one) + 1) for one in recipes))}
    result = buy(*given)
    assert sold(total * share, units(result)) == pytest.approx(
        max(sold(total * share, one) for one in every if sum(one) <= total), abs=1e-5
    )
    assert all(
        n == count * recipes[int(name[1])][SIZES.index(size)]
        for size, n, name, count in result.table.select("size", "units", "pack", "packs").rows()
    )
    assert units(buy(*given, top_up=True)).sum() == total


@pytest.mark.parametrize(("each", "multiple", "minimum"), [(4, 2, 3), (6, 3, 0), (6, 1, 5), (10, 4, 0), (15, 3, 12)])
def test_a_suppliers_terms_are_met_at_the_least_loss(each, multiple, minimum):
    tails = np.array([[sold([mean], [n]) for n in range(each + 1)] for mean in STORES["share"].to_numpy() * each])
    every = np.array([a + b for a, b in product(splits(each), repeat=2)])
    totals, sales = every[:, :3] + every[:, 3:], tails[np.arange(6), every].sum(axis=1)
    allowed = ((totals % multiple == 0) & ((totals == 0) | (totals >= minimum))).all(axis=1)
    assert sales[allowed].max() < sales.max() - 1e-3  # so the terms bind

    result = buy(STORES, plan([each] * 2, store=["A", "B"]), multiple=multiple, size_minimum=minimum)
    assert all(n % multiple == 0 and not 0 < n < minimum for n in units(result))
    assert units(result, "store", "AB").tolist() == [each] * 2
    assert result.outlook["sold"][0] == pytest.approx(sales[allowed].max(), abs=2e-3)


def test_a_large_packed_buy_is_near_the_best_and_its_bound_is_one(monkeypatch):
    monkeypatch.setattr("sizerun.planning.solvers.packs._SPARE_EFFORT", 0)  # as in a plan of very many lines
    recipes = np.array([[2, 1, 0], [1, 3, 1], [0, 1, 3], [1, 1, 1]])
    result, tails = (
        buy(CURVE, plan(160), packs(recipes)),
        [np.r_[0, stats.poisson.sf(range(400), 160 * one).cumsum()] for one in CURVE["share"]],
    )
    assert result.gap > 0  # which only the local search has
    every = np.indices([54, 33, 41, 54]).reshape(4, -1).T @ recipes
    best = sum(tail[column] for tail, column in zip(tails, every[every.sum(axis=1) <= 160].T, strict=True)).max()
    assert (
        0.999 * best <= result.outlook["sold"][0] <= best + 1e-6 <= result.outlook["sold"][0] * (1 + result.gap) + 1e-4
    )


@pytest.mark.parametrize(("total", "demand"), [(100, 100_000), (100_000, 100_000), (1_000, 5)])
def test_where_all_or_nothing_will_sell_the_buy_follows_the_curve(total, demand):
    assert units(buy(CURVE, plan(total, demand=demand))) / total == pytest.approx([0.2, 0.5, 0.3], abs=0.01)


def test_an_unsure_share_is_negative_binomial():
    curve = CURVE.with_columns(low=pl.col("share") * (1 - 0.8225), high=pl.col("share") * (1 + 0.8225))
    result = buy(curve, plan(30))
    tails = (
        stats.nbinom.sf(np.arange(n), 4, 4 / (4 + 30 * p)).sum()
        for n, p in zip(units(result), CURVE["share"], strict=True)
    )
    assert result.outlook["sold"][0] == pytest.approx(sum(tails))


def test_with_prices_a_pack_that_would_lose_money_is_left_and_a_tolerance_allows_one_more():
    assert units(buy(CURVE, plan(30, demand=6, price=10, cost=5), packs([[1, 3, 2]]))).sum() == 6
    assert [units(buy(CURVE, plan(11), packs([[1, 3, 2]]), tolerance=more)).sum() for more in (0, 0.1)] == [6, 12]


def test_a_chain_plan_is_split_by_the_stores_sales_and_a_new_store_takes_the_chains_curve(said):
    assert units(buy(STORES, plan(400, group="Tops")), "store", "AB") == pytest.approx([300, 100], abs=6)
    assert units(buy(STORES, plan(400), packs([[3, 2, 1], [1, 2, 3]]))).sum() == 396
    new = buy(STORES, plan(400, group="tops", store="C"))
    assert (units(new), "had no curve" in said(new)) == (pytest.approx([190, 120, 90], abs=12), True)


def test_the_catalog_gives_groups_sizes_and_the_orders_details(tmp_path):
    curves = pl.concat([STORES, STORES.with_columns(group=pl.lit("Other"), share=pl.col("share").reverse())])
    catalog = pl.DataFrame(
        {
            "Style": "TEE",
            "Group": "Tops",
            "Size": ["Small", "Medium"],
            "SKU": ["=1", "02"],
            "Vendor": "Acme",
            "Unit Cost": "$4.50",
        }
    )
    result = buy(curves, plan(30, store="A"), catalog=catalog)
    assert result.by_style.drop("style").rows() == [
        ("Small", 20, "=1", "Acme", 4.5, 90),
        ("Medium", 10, "02", "Acme", 4.5, 45),
    ]
    write_workbook(result, tmp_path / "order.xlsx")
    book = openpyxl.load_workbook(tmp_path / "order.xlsx")
    assert [cell.value for cell in book["By store"][3]] == ["Total", None, 20, 10, 30]
    assert book["By style"]["D2"].data_type == "s"
    with pytest.raises(InputError, match="plan has no group"):
        buy(curves, plan(30))


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"display_minimum": 5}, "12 units for style tee.*display_minimum=5` needs 15"),
        ({"multiple": 5, "display_minimum": 1}, "cannot be bought with `multiple=5`\\."),
        ({"size_minimum": 6, "display_minimum": 1, "multiple": 2}, "with `display_minimum=1` and `size_minimum=6`\\."),
        ({"style_minimum": 50}, r"tee \(12\)"),
        ({"packs": packs([[0, 3, 3]]), "display_minimum": 1}, "size S its `display_minimum=1`"),
    ],
)
def test_limits_in_conflict_are_named(limits, message):
    with pytest.raises(InputError, match=message):
        buy(CURVE, plan(12), **limits)


def test_designed_packs_are_the_best_pair():
    wanted, means = plan([9, 14], store=["A", "B"]), STORES["share"].to_numpy().reshape(2, 3) * [[9], [14]]
    tails = [[np.r_[0, stats.poisson.sf(range(15), mean).cumsum()] for mean in store] for store in means]

    def best(pair):
        every = np.array(list(product(range(5), repeat=2))) @ pair
        return sum(
            sum(t[n] for t, n in zip(own, every[every.sum(1) <= most].T, strict=True)).max()
            for own, most in zip(tails, (9, 14), strict=True)
        )

    result = buy(STORES, wanted, design_packs=2, pack_size=(3, 5))
    assert result.outlook["sold"][0] == pytest.approx(
        max(map(best, combinations([*splits(3), *splits(4), *splits(5)], 2)))
    )
    assert buy(STORES, wanted, result.recipes).table.equals(result.table)


def test_a_delivery_goes_where_each_size_sells():
    result = allocate(
        STORES, plan([20, 20], store=["A", "B"]), pl.DataFrame({"style": "tee", "size": ["S", "L"], "qty": [7, 14]})
    )
    assert result.table["units"].to_list() == [7, 0, 2, 0, 0, 12]


def test_a_misfit_moves_demand_unless_another_size_was_kept():
    def bought(*outcomes):
        lines = [
            {"customer": f"c{n}", "style": "tee", "size": size, "outcome": fate, "date": "2026-01-05"}
            for n in range(2_000)
            for size, fate in outcomes
        ]
        return units(buy(CURVE, plan(1_000), orders=pl.DataFrame(lines)))

    assert bought(("S", "too_small")) == pytest.approx([0, 700, 300], abs=8)
    assert bought(("L", "too_large")) == pytest.approx([200, 800, 0], abs=8)
    assert bought(("S", "too_small"), ("M", "kept")) == pytest.approx([0, 625, 375], abs=8)


def test_a_style_or_brand_that_runs_small_is_bought_larger():
    flags = pl.DataFrame(
        {"style": [None, "cap"], "brand": "Acme", "verdict": ["runs small", "true to size"], "shift": [0.5, 0.1]}
    )
    catalog = pl.DataFrame({"style": ["tee", "cap"], "brand": "Acme"})
    found = buy(CURVE, plan([850, 1_000], style=["tee", "cap"]), flags=flags, catalog=catalog).table["units"]
    assert found.to_list() == pytest.approx([100, 350, 400, 200, 500, 300], abs=2)


def test_overrides_outlive_a_refit_and_the_more_exact_one_wins(sales, write):
    overrides = write("group,store,S,M\nT-shirts,,,50%\nt-shirts,Store 01,10,20\n")
    for weeks in (sales, sales.filter(pl.col("week") > pl.min("week"))):
        table = override_curves(fit_curves(weeks, method="sales"), overrides).table.filter(group="T-shirts")
        assert table.filter(size="M")["share"].to_list() == pytest.approx([0.2] + [0.5] * 15)
        assert table.group_by("store").agg(pl.sum("share"))["share"].to_list() == pytest.approx([1] * 16)


def test_the_report_sets_the_buy_beside_the_curves_in_use(fitted, tmp_path):
    wanted = plan(2_000, group="T-shirts")
    current = fitted.groups.select("group", "size", share=pl.lit(1))
    result = buy(fitted, wanted, current=current)
    assert result.outlook["buy"].to_list() == ["this buy", "on the curves in use", "on plain sales shares"]
    assert result.outlook["sold"].arg_max() == 0
    assert result.changes.filter(buy="on the curves in use")["units"].std() < 8
    write_report(result, tmp_path / "report.html")
    assert f"{round(result.outlook['sold'][0]) - round(result.outlook['sold'][1]):+,}" in (
        tmp_path / "report.html"
    ).read_text(encoding="utf-8")


def test_clusters_find_like_stores_and_can_be_bought_on():
    curves = pl.concat(STORES.with_columns(pl.col("store") + str(n), pl.col("share") + 0.01 * n) for n in range(3))
    table, _ = cluster_stores(curves, 2)
    assert set(table.select(pl.col("store").str.head(1), "cluster").rows()) == {("A", 1), ("B", 2)}
    assert units(buy(table, plan(100, store="B1"))).argmax() == 2


def test_files_as_people_save_them_give_the_same_buy(run, fitted, write, tmp_path):
    write_workbook(fitted, tmp_path / "curves.xlsx")
    typed = write(
        "Spring plan\n\nArticle;Category;Shop;Qty\ntee;t-shirts;STORE 02;1.200\n;;;\ncap;Jeans;Store "
        "03;40\nTotal;;;1.240\n"
    )
    assert run("buy", tmp_path / "curves.xlsx", typed, "-o", tmp_path / "buy.parquet")[0] == 0
    clean = plan([1_200, 40], style=["tee", "cap"], group=["T-shirts", "Jeans"], store=["Store 02", "Store 03"])
    assert pl.read_parquet(tmp_path / "buy.parquet")["units"].equals(buy(fitted, clean).table["units"])
    assert (
        'row 2: units is "2.5", not a whole' in run("buy", tmp_path / "curves.xlsx", write("style,units\ntee,2.5\n"))[1]
    )


def test_a_remark_beside_some_sizes_is_no_level():
    remarked = STORES.with_columns(status=pl.Series(["checked", None, None] * 2))
    assert buy(remarked, plan(40, store="A")).table.equals(buy(STORES, plan(40, store="A")).table)


def test_numbered_levels_in_any_order_and_a_curve_of_zeros():
    curves = STORES.drop("group", "units").with_columns(store=pl.Series([7] * 3 + [8] * 3)).rename({"store": "dept"})
    curves = pl.concat([curves, curves[:3].with_columns(dept=pl.lit(9, pl.Int64), share=0.0)]).sort("size")
    found = buy(curves, plan([100, 100], style=["a", "b"], dept=[8, 9])).table["units"]
    assert found.to_list() == pytest.approx([10, 30, 60, 35, 30, 35], abs=4)


def test_jeans_that_run_small_move_up_a_waist_and_keep_their_length():
    curves = pl.DataFrame({"size": ["30x30", "30x32", "32x30", "32x32"], "share": [0.7, 0.3, 0, 0]})
    flags = pl.DataFrame({"style": ["jeans"], "shift": [1.0]})
    order = buy(curves, pl.DataFrame({"style": ["jeans"], "units": [10]}), flags=flags)
    assert order.table["units"].to_list() == [0, 0, 7, 3]
