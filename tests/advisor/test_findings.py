"""The evaluation, the audit and the flags, against the generated shop's truth."""

import numpy as np
import polars as pl
import pytest

from sizerun import write_report
from sizerun.advisor import audit, evaluate, find_flags
from sizerun.advisor.history.shifts import fit_shifts


@pytest.fixture(scope="module")
def evaluation(webshop):
    return evaluate(webshop.orders, webshop.catalog, since="2026-02-01", members=1)


@pytest.fixture(scope="module")
def flags(webshop):
    return find_flags(webshop.orders, webshop.catalog)


def test_the_advisor_beats_the_rules_and_keeps_its_promises(evaluation):
    ours, *rules = evaluation.methods.rows(named=True)
    assert all(ours["accuracy_at_100"] > rule["accuracy_at_100"] + 0.05 for rule in rules)
    assert ours["accuracy_at_60"] > ours["accuracy_at_80"] > ours["accuracy_at_100"]
    assert evaluation.calibration_error < 0.04
    recommended = evaluation.decisions.row(0, named=True)
    assert recommended["accuracy"] > 0.8 - 2 * recommended["error"]
    assert evaluation.sets[0] == pytest.approx(0.9, abs=0.03)
    assert evaluation.metrics.sort("accuracy_at_60")["metric"][-1] == "stddev_true"


def test_the_groups_add_up(evaluation):
    totals = evaluation.groups.group_by("by").agg(pl.sum("purchases"))
    assert dict(totals.rows()) == dict.fromkeys(["category", "market", "history"], evaluation.purchases.height)


def test_the_audit_finds_gifts_and_shared_accounts(webshop):
    found = audit(webshop.orders, webshop.catalog, folds=2, epochs=4)
    truth = webshop.truth.with_columns(pl.col("id").cast(pl.String), customer=webshop.orders["customer"])
    odd = truth.join(found.purchases, "id", "semi").select(pl.col("gift") | pl.col("shared")).to_series()
    assert (len(odd) > 40, odd.mean() > 0.7) == (True, True)
    shared = truth.unique("customer").join(found.accounts, "customer", "semi")["shared"]
    assert (len(shared) > 10, shared.mean() > 0.6) == (True, True)  # of all accounts, 12% are


@pytest.mark.parametrize("level", ["style", "brand"])
def test_flags_point_the_right_way_and_their_intervals_hold(flags, webshop, level):
    truth = (
        webshop.offsets.with_columns(true=pl.col("shift") - pl.mean("shift").over("category"))
        .group_by(level)
        .agg(pl.mean("true"))
    )
    both = flags.all.filter(level=level).join(truth, level)
    flagged = both.filter(pl.col("verdict").str.starts_with("runs"))
    assert ((flagged["true"] > 0) == (flagged["verdict"] == "runs small")).to_list() == [True] * flagged.height != []
    assert both["true"].is_between(both["low"], both["high"]).mean() > 0.72


def test_a_style_that_large_people_like_does_not_seem_to_run_small():
    random = np.random.default_rng(0)
    person, body = np.repeat(np.arange(600), 6), random.normal(size=600)
    style = np.where((body[person] > 0.5) & (random.random(3600) < 0.4), 1, random.integers(2, 12, 3600))
    sizes = body[person] + 0.5 * (style == 2) + random.normal(0, 0.2, 3600)
    (found,) = fit_shifts(sizes, person, [style], rounds=30)
    design = np.hstack([np.eye(12)[style], np.eye(600)[person]])
    exact = np.linalg.lstsq(design, sizes)[0][1:12]
    assert found.mean[1:] - found.mean[1:].mean() == pytest.approx(exact - exact.mean(), abs=0.02)


def _tee_orders(days):
    """Customers keep their own size on the 10th. Some also order a size up, on the style's day among the `days`."""
    random, sizes, rows = np.random.default_rng(0), ["XS", "S", "M", "L", "XL"], []
    for customer in range(1_200):
        size = random.integers(4)
        for month, style in enumerate(random.choice(4, 2, replace=False), 1):
            rows.append((f"c{customer}", f"2026-0{2 * month}-10", f"T{style}", sizes[size], "kept"))
            if (day := days[style]) and random.random() < 0.4:
                rows.append((f"c{customer}", f"2026-0{2 * month}-{day}", f"T{style}", sizes[size + 1], "too large"))
    return pl.DataFrame(rows, ["customer", "date", "style", "size", "outcome"], orient="row")


@pytest.mark.parametrize(
    ("days", "flagged"),
    [
        pytest.param(["10", "10", "10", "10"], [], id="two sizes are ordered of every style"),
        pytest.param(["10", None, None, None], [], id="two sizes are ordered of one style"),
        pytest.param(["01", "01", "01", "01"], [], id="every style is exchanged alike"),
        pytest.param(["01", None, None, None], ["T0"], id="one style is exchanged"),
    ],
)
def test_reasons_flag_only_a_style_that_fits_unlike_the_others(days, flagged):
    assert find_flags(_tee_orders(days)).table["style"].to_list() == flagged


def test_the_report_holds_each_part_once(evaluation, flags, tmp_path):
    for at, result in enumerate([flags, evaluation, flags]):
        write_report(result, tmp_path / "report.html", append=at > 0)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.count('<script type="application/json">') == 2
    assert f"{evaluation.methods['accuracy_at_100'][0]:.1%}" in page
    assert flags.table["style"].drop_nulls()[0] in page
