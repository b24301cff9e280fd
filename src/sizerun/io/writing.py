"""Results into files. The ending picks the format, and no text can become a formula in a spreadsheet."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import polars as pl
import polars.selectors as cs

from sizerun.errors import OutputError
from sizerun.runtime.storage import replacing

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}
TABLE_ENDINGS = (*_SEPARATORS, ".parquet", ".xlsx")
TOTAL = "Total"
EXCEL_ROWS = 1_048_575
_FORMULA = r"^([=@\t\r]|[-+].*[^\d.])"


def check_outputs(
    outputs: Iterable[tuple[Path | None, Sequence[str]]], inputs: Iterable[list[Path] | Path | None]
) -> None:
    """Refuse, before any work is done, one of the `outputs` that lacks its endings or would replace `inputs`."""
    taken = [path.resolve() for one in inputs for path in (one if isinstance(one, list) else [one]) if path]
    for path, endings in outputs:
        if not path:
            continue
        if path.suffix.lower() not in endings:
            raise OutputError(f"{path}: give it one of the endings {', '.join(endings)}")
        if path.is_dir():
            raise OutputError(f"{path}: is a folder")
        if any(path.resolve().is_relative_to(other) for other in taken):
            raise OutputError(f"{path}: would change a file or folder that this command also uses. Choose another name")
        taken.append(path.resolve())


def write_table(table: pl.DataFrame | pl.LazyFrame, path: str | os.PathLike[str]) -> None:
    """Write a `table` to a `path`. A lazy one is written as it comes, except to a workbook."""
    path, rows = Path(path), table.lazy()
    check_outputs([(path, TABLE_ENDINGS)], [])
    ending = path.suffix.lower()
    if ending != ".parquet":
        rows = rows.with_columns((~cs.numeric()).cast(pl.String), cs.float().fill_nan(None))
    if ending == ".xlsx":
        return write_sheets({"Table": rows.head(EXCEL_ROWS + 1).collect()}, path)
    with replacing(path) as scratch:
        if ending == ".parquet":
            rows.sink_parquet(scratch)
        else:
            inert = rows.with_columns(pl.col(pl.String).str.replace(_FORMULA, "'${1}"))
            inert.sink_csv(scratch, separator=_SEPARATORS[ending])
    return None


def write_sheets(sheets: Mapping[str, pl.DataFrame], path: Path, shares: Iterable[str] = ()) -> None:
    """Write `sheets` as a workbook at a `path`. The columns named in `shares` show as percentages."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    if too_long := [name for name, table in sheets.items() if table.height > EXCEL_ROWS]:
        raise OutputError(f"{path}: {too_long[0]} has more rows than Excel can hold. Write CSV or Parquet instead")
    settings = {"strings_to_formulas": False, "strings_to_urls": False, "constant_memory": True}
    shares = set(shares)
    with replacing(path) as scratch:
        book = Workbook(scratch, settings)
        head = book.add_format({"bold": True, "font_color": "white", "bg_color": "#1F3A5F", "align": "center"})
        percent, number = (book.add_format({"num_format": "0.0%"}), book.add_format({"num_format": "#,##0.0##"}))
        whole = book.add_format({"num_format": "#,##0"})
        total = book.add_format({"bold": True, "top": 1, "num_format": "#,##0"})
        for name, table in sheets.items():
            sheet = book.add_worksheet(name)
            for at, column in enumerate(table):
                text = column.dtype == pl.String
                counts = column.name.endswith("units") or column.dtype.is_integer()
                longest = max([len(column.name), *(len(cell) for cell in column.head(1000).drop_nulls() if text)])
                style = percent if column.name in shares else whole if counts else number
                sheet.set_column(at, at, min(max(longest + 4, 9), 150), None if text else style)
                sheet.write_string(0, at, column.name, head)
                if column.name in shares and "share" not in table.columns and table.height:
                    shade = {"min_type": "num", "min_value": 0, "max_type": "num", "max_value": 0.5}
                    colours = {"type": "2_color_scale", "min_color": "#FFFFFF", "max_color": "#7FB2E5"}
                    sheet.conditional_format(1, at, table.height, at, shade | colours)
            writers = [sheet.write_string if dtype == pl.String else sheet.write_number for dtype in table.dtypes]
            totalled = table.height > 0 and table[-1, 0] == TOTAL
            for row, cells in enumerate(table.iter_rows(), 1):
                last = [total] * (totalled and row == table.height)
                for at, cell in enumerate(cells):
                    if cell is not None:
                        writers[at](row, at, cell, *last)
            sheet.freeze_panes(1, 0)
            sheet.autofilter(0, 0, table.height - totalled, table.width - 1)
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from error
