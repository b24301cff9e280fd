"""A table of curves: ours, a planner's own, or overrides."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from sizerun.data.labels import as_labels, cleaned, encode
from sizerun.data.levels import ANY, named
from sizerun.data.text import fold, plain
from sizerun.errors import InputError
from sizerun.io.cells.measures import parse_measure
from sizerun.io.files import Source, path_of
from sizerun.io.filetypes.workbooks import sheet_names
from sizerun.io.planning.figures import read_figures, roles
from sizerun.io.reader import open_table
from sizerun.io.schema import Schema
from sizerun.notes import Note
from sizerun.settings.reading import ReadOptions

SHARES_SHEET, DETAILS_SHEET = "Curves", "Details"
"""In our workbook of curves."""

_FIGURES = ("low", "high", "sales_share", "lost_units", "step", "offered", "kept", "weekly_units")
_ROLES = roles("size", "share", "style", "group", "store", "system", "trading", "sold", *_FIGURES)
_REMARKS = {"restson", "note", "notes", "comment", "comments", "remark", "remarks", "reason", "why", "cluster", "total"}


@dataclass(frozen=True)
class CurveTable:
    """Curves as they were read."""

    frame: pl.DataFrame
    """The levels, with null for all; and `size`, `share`, `system` and the other columns that a buy goes by."""
    levels: list[str]
    """Each is a role, or else a `plain` header."""
    headers: dict[str, str]
    """How the table spells each level."""
    notes: list[Note]


def read_curves(source: Source, name: str, options: ReadOptions, levels: Sequence[str] | None = None) -> CurveTable:
    """Read a table of curves.

    Our own workbook is read whole: the shares on its first sheet, where they can be edited, and all else from its
    details.

    Args:
        source: A file, a frame or `Curves`. It may have a column for each size.
        name: Which of a task's tables it is.
        options: How to read it.
        levels: The headers of its levels. By default, each of its other columns of text.
    """
    if isinstance(getattr(source, "table", None), pl.DataFrame):
        source, levels = source.table, getattr(source, "by", None)  # type: ignore[union-attr]
    options = options.for_table(name)
    sheets = sheet_names(path) if (path := path_of(source)) else []
    if not {SHARES_SHEET, DETAILS_SHEET} <= set(sheets) or set(map(fold, sheets)) & set(map(fold, options.sheet)):
        return _read(source, name, options, levels)
    shares = _read(source, name, replace(options, sheet=SHARES_SHEET, files={}), None)
    if name == "overrides":
        return shares
    return _with_details(shares, _read(source, name, replace(options, sheet=DETAILS_SHEET, files={}), None))


def _read(source: Source, name: str, options: ReadOptions, given: Sequence[str] | None) -> CurveTable:
    table = open_table(source, Schema(name, _ROLES, [["size"], ["share"]], "share"), options)
    if given is None:
        extras = {plain(header): header for header in table.other_headers if _is_level(table.frame[header])}
    else:
        extras = {plain(header): header for header in given if header in table.other_headers}
    table.roles |= extras
    frame = table.counting(read_figures(table, ["size", "share"])).rename({"sold": "units"}, strict=False)
    if frame.is_empty():
        raise InputError(f"{table.name}: has no rows")
    levels = [role for role in table.roles if role in ("style", "group", "store", *extras)]
    levels.sort(key=lambda role: table.frame.columns.index(table.roles[role]))
    frame = frame.with_columns(
        cleaned(frame[level], lambda text: None if text == ANY else fold(text)) for level in levels
    )
    for extra in extras if given is None else ():
        levels = [level for level in levels if level != extra] if _is_remark(frame, levels, extra) else levels
    if table.sheet.height is not None and "units" in frame:  # the curve's own, which stands once for all its sizes
        curve = [*levels, "system"] if "system" in frame else levels
        frame = frame.with_columns(pl.col("units") * pl.col("share") / pl.sum("share").over(curve or pl.lit(0)))
    figures = ("units", *_FIGURES)
    frame = frame.with_columns(pl.lit(None, pl.Float64).alias(name) for name in figures if name not in frame)
    frame = frame.with_columns(pl.col("offered", "kept").fill_null(1.0))
    frame = frame.select(
        *levels,
        "size",
        "share",
        *figures,
        system=pl.col("system") if "system" in frame else pl.lit(None, pl.Categorical),
        trading=pl.col("trading").cast(pl.String).str.to_lowercase() if "trading" in frame else pl.lit(None, pl.String),
        rests_on=pl.lit(None, pl.String),
    )
    return CurveTable(frame, levels, {level: table.roles[level] for level in levels}, table.notes)


def _with_details(shares: CurveTable, details: CurveTable) -> CurveTable:
    """A share that was edited holds, and the others share the rest. Each keeps the relative width of its interval."""
    if set(shares.levels) != set(details.levels):
        return shares
    keys = [*shares.levels, "size", *(["system"] if shares.frame["system"].count() else [])]
    pairs = {name: as_labels(details.frame[name], shares.frame[name]) for name in keys}
    known = details.frame.with_columns(pair[0] for pair in pairs.values()).with_row_index("_row")
    edited = shares.frame.select(*(pair[1] for pair in pairs.values()), _edited="share")
    frame = edited.join(known, keys, "left", nulls_equal=True).sort("_row", nulls_last=True)
    curve = [name for name in keys if name != "size"] or pl.lit(0)
    _check_edits(known, edited, keys)
    frame = frame.with_columns(pl.col("_edited") / pl.when(pl.col("_edited") > 1.5).then(100).otherwise(1))
    untouched = ((pl.col("_edited") - pl.col("share")).abs() < 1e-9).fill_null(False)
    left = (1 - pl.col("_edited").filter(~untouched).sum().over(curve)).clip(0)
    rest = left / pl.col("_edited").filter(untouched).sum().over(curve)
    frame = frame.with_columns(
        pl.when(untouched & ~untouched.all().over(curve))
        .then(pl.col("share") * rest)
        .otherwise("_edited")
        .fill_nan(0)
        .alias("_edited"),
        offered=pl.when(untouched).then("offered").otherwise((pl.col("_edited") > 0).cast(pl.Float64)),
    )
    change = (pl.col("_edited") / pl.col("share")).fill_nan(1)
    system = pl.col("system").fill_null(pl.col("system").first(ignore_nulls=True).over(shares.levels or pl.lit(0)))
    frame = frame.with_columns(
        pl.when(change.is_finite()).then(pl.col("low", "high") * change),
        pl.col("kept").fill_null(1.0),
        system,
        share="_edited",
    )
    return replace(details, frame=frame.select(details.frame.columns), notes=shares.notes)


def _check_edits(details: pl.DataFrame, edited: pl.DataFrame, keys: list[str]) -> None:
    """Refuse an edit that would be lost, and a share that has gone from a curve though its column has not."""
    curve = [name for name in keys if name != "size"]
    total = pl.sum("share").over(*curve, "system" if "system" not in curve else pl.lit(0))
    if (odd := details.filter((total - total.round()).abs() > 1e-4)).height:
        problem = f"The shares on the sheet {DETAILS_SHEET} were changed ({named(odd, curve) or 'the only curve'})"
        raise InputError(f"{problem}. Make your changes on the sheet {SHARES_SHEET}")
    gone = details.filter(pl.col("share") > 0).join(edited, keys, "anti", nulls_equal=True, maintain_order="left")
    gone = gone.join(edited, "size", "semi")
    if (gone := gone.join(edited, curve, "semi", nulls_equal=True) if curve else gone).height:
        problem = f"The sheet {SHARES_SHEET} has no share for {named(gone, keys)}"
        raise InputError(f"{problem}. Write 0 to leave it out. If it is a formula, save the file in a spreadsheet")


def _is_remark(frame: pl.DataFrame, levels: list[str], name: str) -> bool:
    """A column that cuts up curves whose shares add up to 1 or 100 without it is no level."""
    others = [one for one in (*levels, "system") if one != name and one in frame]
    curves = frame.group_by(others or pl.lit(0)).agg(pl.sum("share"), parts=pl.n_unique(name))
    whole = curves["share"].is_between(0.97, 1.03).all() or curves["share"].is_between(97, 103).all()
    return whole and (curves["parts"] > 1).any()


def _is_level(column: pl.Series) -> bool:
    """Text, or a few whole numbers, as departments may be. Other numbers are figures for each size."""
    if plain(column.name) in _REMARKS or column.dtype.is_nested() or not column.count():
        return False
    texts = list(encode(column).texts.values())
    numeric = all(parse_measure(text, None, None) is not None for text in texts[:200])
    return not numeric or (len(texts) <= len(column) / 2 and all(fold(text).isdigit() for text in texts))
