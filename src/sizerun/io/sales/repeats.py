"""Rows that came twice: within one file, or in files that overlap. Rows that only look alike still add up."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl
import polars.selectors as cs

from sizerun.data.by_style import Frames, each_partition, rewritten
from sizerun.data.rows import ROWS, Rows, unify_labels
from sizerun.errors import InputError
from sizerun.io.sales.ledger import FILE, FINGERPRINT, Ledger, joined
from sizerun.io.stock.series import dated, product_and_place
from sizerun.messages import column, counted, listed
from sizerun.notes import Note
from sizerun.runtime.arrays import Ints
from sizerun.runtime.scratch import Scratch

# Distinct rows that must all repeat before chance is ruled out: in a whole file, a stretch of days, and a glimpse.
_FEWEST_IN_FILE, _FEWEST_IN_STRETCH, _FEWEST_IN_GLIMPSE = 5, 20, 8


def without_copies(ledger: Ledger, fingerprinted: Callable[[], Ledger], scratch: Scratch | None) -> Ledger:
    """A file's rows once each, over the days for which it holds the same export more than once.

    Args:
        ledger: The file.
        fingerprinted: Reads it again, so that rows can be told apart by all their cells.
        scratch: Where rows are kept, unless they are in memory.
    """
    if ledger.styles.is_empty():
        return ledger
    few = dated(ledger.glimpse).drop("row", strict=False)
    if _copied_days(_copies({"rows": few}), _FEWEST_IN_GLIMPSE, 1).is_empty():
        return ledger
    tables = {"rows": fingerprinted().rows}
    days = _copied_days(pl.concat(each_partition(_copies, tables, scratch)), _FEWEST_IN_STRETCH, _FEWEST_IN_FILE)
    if ledger.figure == "stock":  # where a file lacks their names, several stores may each have been sent the same
        days = days.filter(pl.col("copies") == 2)
    if days.is_empty():
        return ledger
    single = replace(ledger, rows=rewritten(partial(_once, days), tables, scratch))
    dropped = counted(float(ledger.styles[ROWS].sum()) - float(single.styles[ROWS].sum()), "row")
    return replace(single, notes=[*ledger.notes, Note(f"{ledger.name}: {dropped} left out: the same export again.")])


def _copies(frames: Frames) -> pl.DataFrame:
    """For each `day`, how many distinct `rows` come in each number of `copies`."""
    rows = dated(frames["rows"]).drop("row", strict=False)
    return rows.group_by(pl.all()).len("copies").group_by("day", "copies").len(ROWS)


def _copied_days(copies: pl.DataFrame, fewest_in_stretch: int, fewest_in_all: int) -> pl.DataFrame:
    """Each `day` of the stretches in which every row has a multiple of some number of `copies`."""
    copies = copies.sort("day")
    day, first = np.unique(copies["day"].to_numpy(), return_index=True)
    common, rows = np.gcd.reduceat(copies["copies"].to_numpy(), first), np.add.reduceat(copies[ROWS].to_numpy(), first)
    days = pl.DataFrame({"day": day, "copies": common, ROWS: rows})
    if np.gcd.reduce(common) > 1 and rows.sum() >= fewest_in_all:
        return days.select("day", copies=np.gcd.reduce(common))
    long = pl.sum(ROWS).over(pl.col("copies").rle_id()) >= fewest_in_stretch
    return days.filter(long, pl.col("copies") > 1).drop(ROWS)


def _once(days: pl.DataFrame, frames: Frames) -> pl.DataFrame:
    rows = frames["rows"]
    copies = dated(rows).join(days, "day", "left", maintain_order="left")["copies"].fill_null(1)
    nth = pl.int_range(pl.len()).over([name for name in rows.columns if name != "row"])
    return rows.filter(nth % copies == 0).drop(FINGERPRINT)


def split_where_files_meet(ledger: Ledger, scratch: Scratch | None) -> list[Ledger]:
    """A `ledger` of several files as one for each file that may overlap another, and one for the rest.

    Files may overlap if they cover some of the same days in the same store. The rows go to any `scratch` folder.
    """
    if FILE not in ledger.rows:
        return [ledger]
    spans = pl.concat(each_partition(_spans, {"rows": ledger.rows}, scratch))
    spans = spans.group_by(FILE, "store").agg(pl.min("first"), pl.max("last"))
    pairs = spans.join(spans, "store", nulls_equal=True).filter(
        pl.col(FILE) != pl.col(f"{FILE}_right"),
        pl.col("first") <= pl.col("last_right"),
        pl.col("first_right") <= pl.col("last"),
    )
    meeting = sorted(pairs[FILE].unique())
    if not meeting:
        return [replace(ledger, rows=ledger.rows.without([FILE]))]
    groups = [[file] for file in meeting] + [rest for rest in [sorted({*spans[FILE]} - {*meeting})] if rest]
    return [
        replace(
            ledger,
            rows=rewritten(partial(_of_files, files), {"rows": ledger.rows}, scratch),
            name=listed((ledger.files[file] for file in files), 3),
            notes=[] if at else ledger.notes,
        )
        for at, files in enumerate(groups)
    ]


def _spans(frames: Frames) -> pl.DataFrame:
    rows = dated(frames["rows"])
    spans = rows.group_by(FILE, *{"store"} & {*rows.columns}).agg(first=pl.min("day"), last=pl.max("day"))
    return spans.with_columns(store=pl.col("store").cast(pl.String) if "store" in rows else pl.lit(""))


def _of_files(files: list[int], frames: Frames) -> pl.DataFrame:
    return frames["rows"].filter(pl.col(FILE).is_in(files)).drop(FILE)


class _Pair(NamedTuple):
    """Two files, and the first and the last day that both cover."""

    earlier: str
    later: str
    first: int
    last: int


def as_one(files: Sequence[Ledger], scratch: Scratch | None) -> Ledger:
    """Several `files` of one kind as one table, in a `scratch` folder if there is one.

    Two files overlap if they mostly agree on the shelves and days that both cover. Otherwise their sales or receipts
    add up, as those of two channels do, and their counts are refused.
    """
    if len(files) == 1:
        return files[0]
    tables: dict[str, Rows] = {str(at): one.rows for at, one in enumerate(files)}
    for name in dict.fromkeys(name for one in files for name in one.rows.label_names):
        tables = unify_labels(tables, name)
    figure = files[0].figure
    are_counts = figure == "stock" and files[0].stock_role is not None
    days = {at: rows.days()["day"].to_list() or [0] for at, rows in tables.items()}
    pairs = [_Pair(a, b, max(days[a][0], days[b][0]), min(days[a][-1], days[b][-1])) for a, b in combinations(days, 2)]
    pairs = [pair for pair in pairs if pair.first <= pair.last]
    compare = partial(_compare, pairs, figure, are_counts)
    tallies = np.sum(list(each_partition(compare, tables, scratch)), axis=0) if pairs else []
    overlapping, notes = [], []
    if len(pairs) and not are_counts and (summary := _summary(files, tables, scratch)) is not None:
        whole = as_one([one for one in files if one is not summary], scratch)
        return replace(whole, notes=[*whole.notes, Note(f"{summary.name} was left out: it adds up the rest.")])
    for pair, (cells, equal, fewer, more) in zip(pairs, tallies, strict=True):
        names = f"{files[int(pair.earlier)].name} and {files[int(pair.later)].name}"
        cut_short = pair.first == pair.last and len(days[pair.earlier]) + len(days[pair.later]) > 2
        if cells and (2 * equal >= cells or (cut_short and not (fewer and more))):
            overlapping.append(pair)
            notes.append(Note(f"{names} overlap. What both hold counts once."))
        elif cells and are_counts:
            problem = (
                f"{names} give different counts for the same shelves on the same day. Leave one out, or give them "
            )
            raise InputError(problem, "a column that tells them apart: ", column("date"), " or ", column("store"))
        elif cells:
            notes.append(
                Note(f"{names} cover the same days with different figures, which were added up.", warning=True)
            )
    whole = joined(files, rewritten(partial(_together, overlapping, figure, are_counts), tables, scratch))
    return replace(whole, notes=[*whole.notes, *notes])


def _summary(files: Sequence[Ledger], tables: dict[str, Rows], scratch: Scratch | None) -> Ledger | None:
    """A file with fewer rows than the others together, and their total of each product: the weeks of their days."""
    figure = files[0].figure
    totals = pl.concat(each_partition(partial(_totals, figure), tables, scratch))
    whole = pl.sum(figure).over("style", "size")
    agreeing = totals.filter(2 * pl.col(figure) == whole).group_by(FILE).agg(pl.len(), pl.sum(ROWS))
    products = totals.select("style", "size").n_unique()
    found = agreeing.filter(pl.col("len") == products, 2 * pl.col(ROWS) < totals[ROWS].sum())
    return files[int(found[FILE][0])] if found.height and products >= _FEWEST_IN_FILE else None


def _totals(figure: str, frames: Frames) -> pl.DataFrame:
    rows = pl.concat(
        one.select("style", "size", pl.col(figure).cast(pl.Float64), pl.lit(at).alias(FILE))
        for at, one in frames.items()
    )
    return rows.group_by(FILE, "style", "size").agg(pl.sum(figure), pl.len().alias(ROWS))


def _side_by_side(frames: Frames, pair: _Pair, figure: str) -> pl.DataFrame:
    """The totals of the `earlier` and the `later` file for each size and day, on the shelves and days of both."""
    both = [dated(frames[at]).filter(pl.col("day").is_between(pair.first, pair.last)) for at in pair[:2]]
    keys = product_and_place(*both)
    shelf = [name for name in keys if name != "size"]
    shared = both[0].select(shelf).unique().join(both[1], shelf, "semi", nulls_equal=True)
    earlier, later = (
        rows.join(shared, shelf, "semi", nulls_equal=True).group_by(*keys, "day").agg(pl.sum(figure).alias(name))
        for rows, name in zip(both, ("earlier", "later"), strict=True)
    )
    return earlier.join(later, [*keys, "day"], "full", coalesce=True, nulls_equal=True)


def _compare(pairs: list[_Pair], figure: str, are_counts: bool, frames: Frames) -> Ints:
    """For each pair: its cells that hold anything, and those in which the later file has as much, less and more."""
    tallies = []
    for pair in pairs:
        totals = _side_by_side(frames, pair, figure).select("earlier", "later")
        earlier, later = (totals.drop_nulls() if are_counts else totals.fill_null(0)).to_numpy().T
        held = (earlier != 0) | (later != 0)
        tallies.append([cells.sum() for cells in (held, held & (earlier == later), later < earlier, later > earlier)])
    return np.array(tallies)


def _together(pairs: list[_Pair], figure: str, are_counts: bool, frames: Frames) -> pl.DataFrame:
    """Of a cell that two files hold, the later count stays; or the larger total, as an export may end at midday."""
    kept = {at: dated(rows) for at, rows in frames.items()}
    for pair in pairs:
        cells = _side_by_side(kept, pair, figure).drop_nulls(["earlier", "later"])
        later_stays = (pl.col("later").abs() >= pl.col("earlier").abs()) | are_counts
        for at, gives_way in ((pair.earlier, later_stays), (pair.later, ~later_stays)):
            spare = cells.filter(gives_way).drop("earlier", "later")
            kept[at] = kept[at].join(spare, spare.columns, "anti", nulls_equal=True, maintain_order="left")
    rows = pl.concat((kept[at].select(frames[at].columns) for at in frames), how="diagonal_relaxed")
    return rows.with_columns(
        cs.by_name("returned", "receipts", "second", "row", require_all=False).fill_null(0),
        cs.by_name("censored", require_all=False).fill_null(False),
    )
