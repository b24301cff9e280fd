"""The ways in which a chart is laid out, each brought to a row for each size."""

import re
from dataclasses import replace

import polars as pl

from sizerun.data.text import plain, words_of
from sizerun.io.cells.bodies import Heading, heading_of
from sizerun.io.formats.export import trimmed
from sizerun.io.roles import CHART
from sizerun.io.sheets import Sheet
from sizerun.sizes import parse_size
from sizerun.sizes.garments import garment_of, without_wearer

SCOPE = ("style", "brand", "category", "gender", "measures", "unit")
"""The roles whose cells stand for a whole chart."""

_OF_SCOPE = set[str]().union(*(tier for role in SCOPE for tier in CHART[role]))


def chart_heading(header: str) -> Heading | None:
    """What a chart's `header` says. A bare width is across a top's chest, and a bare unit is a foot's length."""
    header = re.sub("(?i)^(?:body )?width", "chest width", header)
    return heading_of(f"foot {header}" if plain(header) in ("cm", "mm") else header)


def by_size(sheet: Sheet) -> Sheet:
    """A `sheet` with a row for each size, though it may have had a column for each, and merged cells."""
    frame = trimmed(sheet.frame)
    scope = [header for header in frame.columns if plain(header) in _OF_SCOPE]
    merged = [one for one in scope if not (frame[one].is_not_null() & frame[one].shift().is_not_null()).any()]
    frame = frame.with_columns(pl.col(merged).forward_fill())
    names = next((one for one in frame if one.name not in scope and any(map(chart_heading, one.drop_nulls()))), None)
    if names is None or any(chart_heading(header) for header in frame.columns):
        return replace(sheet, frame=frame)
    sizes = [one for one in frame.columns if one not in (*scope, names.name) and not _is_remark(one)]
    cells = frame.drop_nulls(names.name).unpivot(sizes, index=[*scope, names.name], variable_name="(size)")
    if cells.select(*scope, names.name, "(size)").is_duplicated().any():
        return replace(sheet, frame=frame)
    turned = cells.rename({names.name: "(name)"}).pivot("(name)", values="value", maintain_order=True)
    system = names.name if parse_size(f"{names.name} 1").scale else "size"
    return replace(sheet, frame=turned.rename({"(size)": system}), stacked=sizes)


def named_by_title(sheet: Sheet) -> Sheet:
    """A `sheet` that is one of several, with what its name says of its products as columns."""
    title = re.sub(r"(?i)\.\w{3,7}$|\b(?:size|sizing)?[ _]?(?:charts?|guides?|sizes)\b", "", sheet.own_name)
    title = " ".join(title.replace("_", " ").split())
    garment, rest = garment_of(title), without_wearer(title).strip(" -")
    said = {"gender": garment.wearer, "category" if garment.part else "brand": rest}
    if re.fullmatch(r"(?:sheet|tabelle|feuil|size chart)? ?\d*|cm|inch(?:es)?|metric|imperial", words_of(rest)):
        said = {"gender": garment.wearer}
    return replace(sheet, frame=sheet.frame.with_columns(pl.lit(one).alias(role) for role, one in said.items() if one))


def has_scope(sheet: Sheet) -> bool:
    """Whether a `sheet` has a column that says which products it is for."""
    return any(plain(header) in tier for header in sheet.frame.columns for role in SCOPE[:4] for tier in CHART[role])


def _is_remark(header: str) -> bool:
    return bool(re.search(r"(?i)^\(column|\btol|note|comment|grade|description|how to", header))
