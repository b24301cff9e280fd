"""The reader of size charts."""

import re
from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import polars as pl

from sizerun.data.text import fold, is_blank, plain
from sizerun.errors import InputError
from sizerun.io.cells.bodies import Heading, heading_of
from sizerun.io.charts.layouts import SCOPE, by_size, chart_heading, has_scope, named_by_title
from sizerun.io.charts.ranges import metric_factor, parse_range
from sizerun.io.files import Source, read_files, several
from sizerun.io.headers import assign_roles, spellings
from sizerun.io.reader import Table
from sizerun.io.roles import CHART
from sizerun.io.sheets import Sheet
from sizerun.messages import counted, listed
from sizerun.notes import Note
from sizerun.runtime.arrays import Floats
from sizerun.settings.reading import ReadOptions
from sizerun.sizes import looks_like_date, parse_size
from sizerun.sizes.bodies import AGE, HEIGHT, MEASURES
from sizerun.sizes.charts import GIRTHS, Scope, SizeChart
from sizerun.sizes.garments import garment_of, wearer_of

TABLE = "size_chart"
MOST_ROWS = 200_000

_OTHER_HEADERS = {"measurement", "pom", "uk", "us", "eu", "xs", "s", "m", "l", "xl"}
_MEASURED = {
    name + unit
    for name in (*MEASURES, "bust", "hip", "footlength", "insideleg", "width", "chestwidth")
    for unit in ("", "cm", "mm", "kg", "in", "inches")
}
_LETTERS = re.compile(r"(?:int|intl|international|alpha|letter)(?:size)?")
_SAY_WHICH = "Add a column for the style, brand, category or gender that each is for"
_UNITS = {"cm": "cm", "centimetres": "cm", "centimeters": "cm", "mm": "mm", "in": "in", "inch": "in", "inches": "in"}


def read_charts(source: Source, options: ReadOptions) -> tuple[list[SizeChart], list[Note]]:
    """The charts in a `source`, read by some `options`, and notes on how they were understood."""
    options = options.for_table(TABLE)
    charts, notes = dict[Scope, SizeChart](), list[Note]()
    for sheet in (sheets := chart_sheets(source, options)):
        table = _table(sheet, options)
        own = _charts_in(table)
        for chart in own:
            if not _are_alike(charts.setdefault(chart.scope, chart), chart):
                raise InputError(f"{table.name}: is a second version of {chart.name}. {_SAY_WHICH}")
        measures = dict.fromkeys(MEASURES[one] for chart in own for one in sorted(chart.lines))
        kind = "garments" if all(chart.of_garment for chart in own) else "bodies"
        notes.append(Note(f"{table.name}: {counted(len(own), 'size chart')} of {kind}, with {listed(measures, 10)}."))
    if not charts:
        raise InputError(f"{sheets[0].name if sheets else 'The size chart'}: has no rows")
    return list(charts.values()), notes


def chart_sheets(source: Source, options: ReadOptions) -> list[Sheet]:
    """Each sheet of a `source` that may hold charts, read by some `options`, with a row for each size."""
    known = spellings(CHART, options) | _OTHER_HEADERS | _MEASURED
    files = (file for one in several(source) for file in read_files(one, None, known, options))
    sheets = [replace(one, name="size chart") if one.name == "table" else one for file in files for one in file]
    if sum(sheet.frame.height for sheet in sheets) > MOST_ROWS:
        raise InputError(f"{sheets[0].name}: size charts may have {MOST_ROWS:,} rows")
    return [named_by_title(one) if len(sheets) > 1 and not has_scope(one) else one for one in map(by_size, sheets)]


def _table(sheet: Sheet, options: ReadOptions) -> Table:
    roles = assign_roles(sheet, CHART, options)
    systems = [*filter(_system, sheet.frame.columns), *(one for one in sheet.frame.columns if plain(one) == "age")]
    table = Table(sheet, {"size": systems[0]} | roles if systems else roles, options, spellings(CHART, options))
    table.require("size")
    table.leave_out_furniture(is_report=False)
    headers = [header for header in table.other_headers if _heading(header, table)]
    if not headers:
        cure = 'Head each with its name and unit, such as "chest_cm" or "Waist (in)"'
        raise InputError(f"{table.name}: no column is a measurement. {cure}. It has {listed(sheet.frame.columns, 20)}")
    table.leave_out(table.frame.select(pl.all_horizontal(pl.col(headers).is_null())).to_series().to_numpy())
    table.refuse(table.text("size").is_null(), "size", "but every row of a chart needs a size")
    return table


def _heading(header: str, table: Table) -> Heading | None:
    return None if table.roles.get("size") == header else chart_heading(header)


def _system(header: str) -> str | None:
    """The name of the size system that a header is."""
    name = re.sub(r"(?i)[ _]?size[ _]?|[()]", "", header).strip()
    country = parse_size(f"{name} 1").scale
    return "letters" if _LETTERS.fullmatch(plain(header)) else country if country.isupper() else None


def _charts_in(table: Table) -> list[SizeChart]:
    about = pl.DataFrame({role: table.text(role) for role in SCOPE}).with_row_index("at")
    kinds = about["measures"].str.to_lowercase()
    table.refuse(~kinds.str.contains("body|garment|product|flat"), "measures", 'not "body" or "garment"')
    groups = table.counting(about).group_by(pl.col(SCOPE[:4]).str.to_lowercase().name.prefix("@"), maintain_order=True)
    charts = []
    for _, rows in groups:
        first = rows.row(0, named=True)
        unit = _UNITS.get(plain(first["unit"] or ""))
        of_garment = "body" not in (first["measures"] or "body").lower()
        rows = rows.filter(pl.col("unit").eq_missing(first["unit"]), pl.col("measures").eq_missing(first["measures"]))
        wearer = wearer_of(first["gender"]) or garment_of(first["category"]).wearer
        chart = _chart(table, rows["at"].to_list(), Scope(wearer=wearer), unit, of_garment=of_garment)
        for style, brand, category in product(*(_names(first[role]) for role in SCOPE[:3])):
            charts.append(replace(chart, scope=Scope(style, brand, category, wearer)))
    return charts


def _names(cell: str | None) -> list[str | None]:
    is_all = cell is None or is_blank(cell) or fold(cell) in ("all", "(all)", "any", "*", "default")
    return [None] if is_all else [one.strip() for one in re.split(r"[;|]", cell or "") if one.strip()]


def _chart(table: Table, rows: list[int], scope: Scope, unit: str | None, *, of_garment: bool) -> SizeChart:
    cells, size_header = table.frame[rows], table.roles["size"]
    country = _system(size_header)
    labels = [
        f"{country} {one}" if country and parse_size(f"{country} {one}").scale else one for one in cells[size_header]
    ]
    sizes = list(map(parse_size, labels))
    headings = {one: found for one in table.other_headers if (found := _heading(one, table)) and cells[one].count()}
    ranges = {header: _ranges(table, header, rows) for header in headings}
    is_young = any(size.form == "age" or size.family.startswith("child") or "by" in size.family for size in sizes)
    is_young |= scope.wearer == "children" or all(size.position >= 50 and size.position % 2 == 0 for size in sizes)
    low, high = np.full((2, len(rows), len(MEASURES)), np.nan)
    for header, heading in sorted(headings.items(), key=lambda pair: (pair[1].of_garment, pair[1].unit != "cm")):
        typed, own_unit = ranges[header]
        stated = ~np.isnan(middle := np.fmax(*typed))
        if heading.of_garment and not of_garment and not np.isnan(low).all():
            continue  # the body's own measurements say more
        of_garment |= heading.of_garment
        heading = heading._replace(unit=own_unit or heading.unit or unit, of_garment=of_garment)
        factor = stated.any() and metric_factor(
            middle[stated],
            heading,
            [size for size, has in zip(sizes, stated, strict=True) if has],
            for_children=is_young or bool(np.nanmin(low[:, HEIGHT], initial=200) < 135),
            where=f"{table.name}, {header}",
        )
        for end, side, values in zip(("low", "high"), (low, high), typed * factor, strict=True):
            if heading.end in (None, end):
                side[:, heading.measure] = np.where(
                    np.isnan(side[:, heading.measure]), values, side[:, heading.measure]
                )
    systems = {header: name for header in table.other_headers if (name := _system(header))}
    names = [{systems[header]: row[header] for header in systems if row[header]} for row in cells.iter_rows(named=True)]
    order = _order(table, rows, labels, (np.fmin(low, high) + np.fmax(low, high)) / 2)
    low, high = low[order], high[order]
    if np.nanmin(high[:, HEIGHT], initial=200) < 135:  # a child's size is for heights up to its own
        low[low[:, HEIGHT] == high[:, HEIGHT], HEIGHT] = np.nan
    low, high = _closed(low, high)
    chart = SizeChart(scope, [labels[at] for at in order], [names[at] for at in order], low, high, of_garment)
    if not chart.lines.keys() - {AGE}:
        raise InputError(f"{table.sheet.where(rows[0])}: no measurement of this chart rises from size to size")
    return chart


def _closed(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """An open end reaches to the next size, or is as far off as the nearest two sizes are apart."""
    stated = np.fmax(low, high)
    if len(stated) < 2:
        return stated, stated
    gaps = np.diff(stated, axis=0)
    below = np.vstack([stated[:1] - gaps[:1], stated[:-1]])
    above = np.vstack([np.fmin(low, high)[1:], stated[-1:] + np.fmax(high[-2:-1] - low[-2:-1], gaps[-1:])])
    low, high = (
        np.where(np.isnan(end) & ~np.isnan(stated), other, end) for end, other in ((low, below), (high, above))
    )
    return np.fmin(low, high), np.fmax(low, high)


def _ranges(table: Table, header: str, rows: list[int]) -> tuple[Floats, str | None]:
    """(2, rows): the ends of each cell as they were typed; and the unit that the cells state."""
    ends, units = np.full((2, len(rows)), np.nan), set[str]()
    for at, text in enumerate(table.frame[header].gather(rows)):
        if text is None or is_blank(text):
            continue
        if not (found := parse_range(text, table.options.decimal)):
            if (heading := heading_of(header)) and heading.measure == AGE:
                continue
            why = "a date: a spreadsheet has changed it" if looks_like_date(text) else "not a number or a range (84-91)"
            table.refuse(pl.int_range(table.frame.height, eager=True) == rows[at], header, why)
        else:
            ends[:, at] = found.low, found.high
            units.update(filter(None, [found.unit]))
    if len(units) > 1:
        raise InputError(f"{table.name}: {header} mixes units ({listed(sorted(units))}). Write one chart in one unit")
    return ends, next(iter(units), None)


def _order(table: Table, rows: list[int], labels: list[str], middles: Floats) -> list[int]:
    """The rows from the smallest size. It refuses a size that comes twice, and a girth that falls as sizes rise."""
    sizes = list(map(parse_size, labels))
    for at, size in enumerate(sizes):
        if size in sizes[:at] and not np.allclose(middles[at], middles[sizes.index(size)], equal_nan=True):
            raise InputError(f"{table.sheet.where(rows[at])}: size {labels[at]} has come before. {_SAY_WHICH}")
    distinct = [at for at, size in enumerate(sizes) if size not in sizes[:at]]
    by_measure = sorted(distinct, key=lambda at: np.nansum(middles[at]))
    if not all(size.known and size.family == sizes[0].family for size in sizes):
        return by_measure
    order = sorted(distinct, key=lambda at: sizes[at].order)
    for measure in GIRTHS:
        for smaller, larger in pairwise(order):
            is_a_size_up = sizes[larger].position - sizes[smaller].position not in (0.25, 0.75)  # unlike 1X to XXL
            if (
                is_a_size_up
                and sizes[smaller].cut == sizes[larger].cut
                and middles[larger, measure] < middles[smaller, measure]
            ):
                problem = f"the {MEASURES[measure]} of {labels[larger]} is less than that of {labels[smaller]}"
                raise InputError(f"{table.sheet.where(rows[larger])}: {problem}. Correct it")
    return order


def _are_alike(one: SizeChart, other: SizeChart) -> bool:
    """A workbook may have one chart in centimetres and again in inches."""
    return one.labels == other.labels and np.allclose(one.low, other.low, rtol=0.03, equal_nan=True)
