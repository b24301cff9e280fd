"""The arguments that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from sizerun.errors import InputError

if TYPE_CHECKING:
    from sizerun.tables import ReadArguments


def _reading(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Reading the files", show_default=False)


def _choosing(text: str, metavar: str) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Choosing the sales", show_default=False)


Sales = Annotated[Path, typer.Argument(help="Order lines or totals: CSV, TSV, xlsx, Parquet or a folder of Parquet.")]
Stock = Annotated[Path | None, typer.Option(help="Dated stock figures, unless they are a column of the sales.")]
Catalog = Annotated[Path | None, typer.Option(help="Each product's style, colour, size and levels.")]
By = Annotated[str | None, typer.Option(metavar="LEVELS", help="The levels of the curves.", show_default="group,store")]

Where = Annotated[
    list[str] | None, _choosing("Keep the rows that meet this, such as 'channel!=wholesale'. Repeatable.", "CONDITION")
]
Since = Annotated[str | None, _choosing("The first date or week to use.", "DATE")]
Until = Annotated[str | None, _choosing("The last date or week to use.", "DATE")]
HalfLife = Annotated[float | None, _choosing("The age at which a sale counts half.", "WEEKS")]

Column = Annotated[
    list[str] | None, _reading("The header that has a role, such as 'units=Qty Sold'. Repeatable.", "ROLE=HEADER")
]
SizePattern = Annotated[str | None, _reading(r"Cuts the size out of a SKU or title, such as '(\d\d)$'.", "REGEX")]
SizeOrder = Annotated[str | None, _reading("Sizes from the smallest, with commas or semicolons between.", "SIZES")]
DateOrder = Annotated[Literal["dmy", "mdy", "ymd"] | None, _reading("The order of day, month and year.")]
Decimal = Annotated[Literal[".", ","] | None, _reading("The decimal mark.")]
Encoding = Annotated[str | None, _reading("For text that is not UTF-8, UTF-16 or Windows-1252.", "NAME")]
Sheet = Annotated[list[str] | None, _reading("The sheet to read in a workbook. Repeatable.", "NAME")]


def reading(
    column: Column,
    where: Where,
    size_pattern: SizePattern,
    size_order: SizeOrder,
    date_order: DateOrder,
    decimal: Decimal,
    encoding: Encoding,
    sheet: Sheet,
) -> "ReadArguments":
    columns: dict[str, list[str]] = {}
    for text in column or ():
        role, equals, header = text.partition("=")
        if not equals:
            raise InputError(f'--column "{text}": write it as ROLE=HEADER, such as "units=Qty Sold"')
        columns.setdefault(role.strip(), []).append(header.strip())
    return {
        "columns": columns,
        "where": where or (),
        "size_pattern": size_pattern,
        "size_order": size_order or (),
        "date_order": date_order,
        "decimal": decimal,
        "encoding": encoding,
        "sheet": sheet or (),
    }
