"""Stock-outs found from sales alone, beside those that two real retailers recorded.

The folder holds `stockouts/vn2.parquet` (store, style, week, units, in_stock), from Nicolas Vandeput's VN2
inventory planning competition, and `footwear/`, as `footwear.py` describes it. A shelf is a style in a store.
Rivals are tuned on the very labels that score them. sizerun may be tuned on the first half of VN2's styles only.
"""

import argparse
import time
import zlib
from pathlib import Path

import greybox
import numpy as np
import polars as pl
import pyfixest
from baselines import show
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import roc_auc_score

import sizerun

SHELF = ["style", "store"]
SKU = [*SHELF, "size"]
OUT, UNITS = pl.col("out"), pl.col("units")


def with_probability(cells, sales):
    """The cells, with sizerun's probability that each was out. It lists none under 1%."""
    found = sizerun.stockouts(sales).table.select(*SKU, "week", "probability")
    keys = [*SKU, "week"]
    found = found.cast({key: cells.schema[key] for key in keys})
    cells = cells.join(found, keys, "left", validate="1:1", maintain_order="left")
    return cells.with_columns(pl.col("probability").fill_null(0))


def calibration(cells):
    band = pl.col("probability").bin_intervals([0.01, 0.1, 0.3, 0.5, 0.7, 0.9], labels=False)
    bands = cells.group_by(band=band).agg(pl.mean("probability"), OUT.mean(), cells=pl.len())
    return bands.sort("band").drop("band")


def timed(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


# VN2: weeks that were recorded as out of stock


def read_vn2(path):
    weeks = pl.read_parquet(path).sort(*SHELF, "week")
    halves = {style: 1 + zlib.crc32(style.encode()) % 2 for style in weeks["style"].unique()}
    return weeks.with_columns(
        size=pl.lit("One Size"),
        out=~pl.col("in_stock"),
        scored=(UNITS > 0).cum_max().shift(fill_value=False).over(SHELF),
        half=pl.col("style").replace_strict(halves),
    )


def detection(weeks, probability):
    """Scores of a probability or a flag for each week. A flag's Brier score is its error rate."""
    weeks = weeks.with_columns(probability=pl.Series(probability).cast(float)).filter("scored")
    flag = pl.col("probability") >= 0.5

    def f1(among):
        return 2 * (flag & OUT & among).sum() / ((flag & among).sum() + (OUT & among).sum())

    scores = {
        "precision": (flag & OUT).sum() / flag.sum(),
        "recall": (flag & OUT).sum() / OUT.sum(),
        "F1": f1(pl.lit(True)),
        "F1, first half": f1(pl.col("half") == 1),
        "F1, second half": f1(pl.col("half") == 2),
        "Brier": ((pl.col("probability") - OUT) ** 2).mean(),
    }
    return weeks.select(**scores).row(0, named=True)


def gap_lengths(weeks):
    """The length of the run of weeks without a sale that each week lies in, or 0 if it sold."""
    run = (UNITS > 0).cum_sum().over(SHELF)
    return weeks.with_columns(run=run).select((UNITS <= 0).sum().over(*SHELF, "run") * (UNITS <= 0)).to_series()


def gap_rules(weeks):
    gaps, seconds = timed(gap_lengths, weeks)
    for length in range(1, 53):
        yield {"method": f"a gap of {length} weeks or more"} | detection(weeks, gaps >= length) | {"seconds": seconds}


def aid_flags(weeks, level):
    """AID does worse if a series is cut to start at its first sale, or if its obsolete weeks count as out."""
    series = weeks.partition_by(SHELF)
    return np.concatenate([greybox.aid(one["units"].to_numpy(), level=level).stockouts.dummy for one in series])


def aid_rules(weeks):
    for level in (0.99, 0.995, 0.999, 0.9995, 0.9999):
        flags, seconds = timed(aid_flags, weeks, level)
        yield {"method": f"AID at level {level}"} | detection(weeks, flags) | {"seconds": seconds}


def vn2(folder, with_aid):
    weeks = read_vn2(folder / "stockouts" / "vn2.parquet")
    base_rate = weeks.filter("scored")["out"].mean()
    rows = [{"method": "the base rate"} | detection(weeks, np.full(len(weeks), base_rate))]
    rules = [gap_rules, aid_rules] if with_aid else [gap_rules]
    rows += [max(rule(weeks), key=lambda row: row["F1"]) for rule in rules]
    sales = weeks.select(*SKU, "week", "units")
    with_probability(weeks, sales)  # so that compiling is not timed
    found, seconds = timed(with_probability, weeks, sales)
    rows.append({"method": "sizerun"} | detection(weeks, found["probability"]) | {"seconds": seconds})
    show("VN2: sizerun's calibration", calibration(found.filter("scored")), 3)
    show(f"VN2: {weeks['scored'].sum():,} weeks, {base_rate:.1%} of them out", pl.DataFrame(rows), 3)


# Footwear: sizes that were missing from a month-end count


def read_footwear(folder):
    """The sales as they come; their lines without returns, in the month of the week's Thursday; and the counts."""
    sales = pl.read_parquet(folder / "footwear" / "sales.parquet")
    stock = pl.read_parquet(folder / "footwear" / "stock.parquet")
    thursday = (pl.col("week") + "4").str.to_date("%G%V%u")
    return sales, sales.filter(UNITS > 0).with_columns(month_end=thursday.dt.month_end()), stock


def size_runs(sold, stock):
    """The sizes that each style was ever sold or stocked in, and their shares of it by the chain's sales."""
    curve = sold.group_by("group", "size").agg(lines=pl.len())
    runs = pl.concat(table.select("group", "style", "size") for table in (sold, stock)).unique()
    runs = runs.join(curve, ["group", "size"], "left").with_columns(pl.col("lines").fill_null(0) + 0.5)
    return runs.select("style", "size", share=pl.col("lines") / pl.sum("lines").over("style"))


def with_counts(shelves, runs, stock):
    """Each size of these shelves on their `date`, and whether it was `out`."""
    sizes = shelves.join(runs, "style").join(stock.drop("group"), [*SKU, "date"], "left")
    sizes = sizes.with_columns(pl.col("closing_stock").fill_null(0))
    return sizes.with_columns(out=pl.col("closing_stock") <= 0)


def month_end_cells(sold, stock):
    """Sizes of shelves that had sold before a count's week, and that had stock or a sale in its month."""
    counts = stock.select("store", "date").unique().with_columns(week=pl.col("date").dt.strftime("%G%V"))
    counts = counts.join(sold, "week", "semi")
    stocked = stock.select(*SHELF, "date")
    carried_over = stocked.with_columns(pl.col("date").dt.offset_by("1d").dt.month_end())
    live = pl.concat([stocked, carried_over, sold.select(*SHELF, date="month_end")]).unique()
    first_sales = sold.group_by(SHELF).agg(first_week=pl.min("week"))
    shelves = live.join(counts, ["store", "date"]).join(first_sales, SHELF)
    return with_counts(shelves.filter(pl.col("first_week") < pl.col("week")), size_runs(sold, stock), stock)


def with_simple_rules(cells, sold):
    """Adds what a planner could read off the sales. Only weeks that the file covers are counted."""
    weeks = sold["week"].unique().sort()
    number = pl.col("week").replace_strict(weeks, range(len(weeks)))
    history = cells.select(*SKU, "date", now=number).join(sold.select(*SKU, "units", then=number), SKU, "left")
    ago = pl.col("now") - pl.col("then")
    rules = {
        "weeks since the size last sold": ago.filter(ago >= 0).min().fill_null(len(weeks)),
        "weeks until it next sold": (-ago).filter(ago < 0).min().fill_null(len(weeks)),
        "its units sold so far": UNITS.filter(ago >= 0).sum(),
    }
    cells = cells.join(history.group_by(*SKU, "date").agg(**rules), [*SKU, "date"])
    more = {
        "the shelf's units sold so far": pl.sum("its units sold so far").over(*SHELF, "date"),
        "weeks until the shelf next sold": pl.min("weeks until it next sold").over(*SHELF, "date"),
        "its share of the chain's curve": pl.col("share"),
    }
    return cells.with_columns(**more), [*rules, *more]


def discrimination(out, probability):
    return {"AUC": roc_auc_score(out, probability), "Brier": np.mean((probability - out) ** 2)}


def best_reading(values, out):
    """The rising or falling function of a rule's values that fits the labels best."""
    fits = [IsotonicRegression(increasing=rising).fit_transform(values, out) for rising in (True, False)]
    return min(fits, key=lambda probability: np.mean((probability - out) ** 2))


def month_ends(folder):
    sales, sold, stock = read_footwear(folder)
    cells, rules = with_simple_rules(month_end_cells(sold, stock), sold)
    out = cells["out"].cast(float).to_numpy()
    methods = {"the base rate": np.full(len(out), out.mean())}
    methods |= {rule: best_reading(cells[rule].cast(float).to_numpy(), out) for rule in rules}
    cells = with_probability(cells, sales)
    methods["sizerun"] = cells["probability"].to_numpy()
    show("Footwear: sizerun's calibration", calibration(cells), 3)
    table = pl.DataFrame({"method": name} | discrimination(out, values) for name, values in methods.items())
    show(f"Footwear: {len(out):,} sizes at {cells['date'].n_unique()} month-ends, {out.mean():.1%} out", table, 3)


# Footwear: what broken size runs cost, with no model of sizerun's


def months_after_counts(sold, stock):
    """Each size of each shelf with stock at a count, with its sales in the next month and its stock after that."""
    whole_months = sold.group_by("month_end").agg(pl.n_unique("week")).filter(pl.col("week") >= 4)
    shelves = stock.select(*SHELF, "date").unique()
    shelves = shelves.with_columns(month_end=pl.col("date").dt.offset_by("1d").dt.month_end())
    sizes = with_counts(shelves.join(whole_months, "month_end", "semi"), size_runs(sold, stock), stock)
    keys = [*SKU, "month_end"]
    return (
        sizes.join(sold.group_by(keys).agg(UNITS.sum()), keys, "left")
        .join(stock.select(*SKU, month_end="date", stock_after="closing_stock"), keys, "left")
        .with_columns(pl.col("units", "stock_after").fill_null(0))
    )


def shelf_months(sizes, sold):
    """A row for each shelf and month. `pull` is its style's sale lines in stores that were not counted."""
    elsewhere = sold.join(sizes, "store", "anti").group_by("style", "month_end").agg(pull=pl.len())
    arrived = (pl.col("stock_after") > 0) | (UNITS > 0)
    shelves = sizes.group_by(*SHELF, "month_end").agg(
        UNITS.sum(),
        share_out=pl.col("share").filter(OUT).sum(),
        share_back=pl.col("share").filter(OUT & arrived).sum(),
        units_while_out=UNITS.filter(OUT).sum(),
        depth=pl.col("closing_stock").filter(~OUT).mean(),
    )
    return shelves.join(elsewhere, ["style", "month_end"], "left").with_columns(pl.col("pull").fill_null(0))


def by_breakage(shelves):
    """Sales by the share of the run that was out. The two indices are 1 for whole runs."""
    share_out, pull = pl.col("share_out"), pl.col("pull")
    store_factor = (UNITS.sum() / pull.sum()).over("store", "month_end")
    shelves = shelves.with_columns(expected=pull * store_factor)
    indices = {
        "sales, for the style's pull": UNITS.sum() / pl.sum("expected"),
        "the same, of sizes in stock": (UNITS - pl.col("units_while_out")).sum()
        / (pl.col("expected") * (1 - share_out)).sum(),
    }
    figures = {
        "shelves": pl.len(),
        "mean out": share_out.mean(),
        "units": UNITS.sum(),
        "units a shelf": UNITS.mean(),
        "style's pull": pull.mean(),
        "sold in sizes that were out": pl.sum("units_while_out") / UNITS.sum(),
        "out, but back in the month": pl.sum("share_back") / share_out.sum(),
    }
    labels = ["none", "to 25%", "to 50%", "to 75%", "more"]
    band = share_out.bin_intervals([0.0, 0.25, 0.5, 0.75], labels=labels, right_closed=True)
    bands = shelves.group_by(band.alias("run out")).agg(**figures, **indices)
    return bands.sort("mean out").with_columns(pl.col(name) / pl.first(name) for name in indices)


def lost_if(shelves, exponent):
    """Lost over sold units, if a shelf's sales go as the share of its run in stock to this power."""
    return shelves.select((UNITS * ((1 - pl.col("share_out")) ** -exponent - 1)).sum() / UNITS.sum()).item()


def lost_estimates(shelves):
    share_out, while_out = pl.col("share_out"), pl.col("units_while_out")
    scaled_up = ((UNITS - while_out) / (1 - share_out)).sum()
    simple = {
        "all shelves sell alike, and nobody swaps size": share_out.sum() / (1 - share_out).sum(),
        "all shelves of a style sell alike, and nobody swaps size": (pl.col("pull") * share_out).sum()
        / (pl.col("pull") * (1 - share_out)).sum(),
        "each shelf's sizes in stock are scaled up to its run": scaled_up / UNITS.sum() - 1,
    }
    for name, lost in simple.items():
        yield {"supposing that": name, "lost / sold": shelves.select(lost).item()}

    logs = shelves.with_columns(pl.col("month_end").cast(str), run=(1 - share_out).log(), depth=pl.col("depth").log())
    for name, terms in {"": "run", ", and of their depth": "run + depth"}.items():
        formula = f"units ~ {terms} | style^month_end + store^month_end"
        fitted = pyfixest.fepois(formula, logs.to_pandas(), vcov={"CRV1": "style"})
        exponent = fitted.coef()["run"]
        low, high = fitted.confint(alpha=0.1).loc["run"]
        yield {
            "supposing that": f"a style's stores sell by a power of the sizes in stock{name}",
            "lost / sold": lost_if(shelves, exponent),
            "low": lost_if(shelves, low),
            "high": lost_if(shelves, high),
            "power": exponent,
        }


def stock_balance(sizes, sold):
    """Whether the sales file accounts for the falls in stock. Transfers and missing sales both leave a gap."""
    fall = (pl.col("closing_stock") - pl.col("stock_after")).clip(0)
    totals = sizes.group_by("month_end").agg(
        pl.sum("closing_stock").alias("opening stock"),
        fall.sum().alias("falls in stock"),
        fall.filter(pl.col("stock_after").sum().over(*SHELF, "month_end") > 0).sum().alias("on shelves not emptied"),
        UNITS.sum().alias("sold from these shelves"),
    )
    all_sales = sold.join(sizes, "store", "semi").group_by("month_end").agg(UNITS.sum().alias("sold in all"))
    return totals.join(all_sales, "month_end").sort("month_end")


def fitted_loss(sales, stock):
    """sizerun's lost over sold units, in the counted stores and the weeks between their counts."""
    weeks = pl.col("week").is_between(*(pl.lit(day.strftime("%G%V")) for day in stock["date"].sort()[[0, -1]]))
    curves = sizerun.fit_curves(sales.join(stock, "store", "semi").filter(weeks), stock)
    figures = np.array([curves.table["lost_units"].sum(), *curves.lost_interval]) / curves.table["units"].sum()
    return {"supposing that": "sizerun is right"} | dict(zip(["lost / sold", "low", "high"], figures, strict=True))


def lost_sales(folder):
    sales, sold, stock = read_footwear(folder)
    sizes = months_after_counts(sold, stock)
    shelves = shelf_months(sizes, sold)
    show("Footwear: the counted stores' units", stock_balance(sizes, sold))
    show("A month's sales, by the share of the size run that was out at its start", by_breakage(shelves))
    show("Lost sales, with 90% intervals", pl.DataFrame([*lost_estimates(shelves), fitted_loss(sales, stock)]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=["vn2", "month-ends", "lost"])
    parser.add_argument("--no-aid", action="store_true", help="leave out AID, whose tuning takes a minute")
    arguments = parser.parse_args()
    if arguments.only in (None, "vn2"):
        vn2(arguments.folder, not arguments.no_aid)
    if arguments.only in (None, "month-ends"):
        month_ends(arguments.folder)
    if arguments.only in (None, "lost"):
        lost_sales(arguments.folder)


if __name__ == "__main__":
    main()
