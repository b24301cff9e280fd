"""`sizerun curves`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from sizerun.cli import options
from sizerun.cli.terminal import say, say_notes, working

if TYPE_CHECKING:
    from sizerun.curves import Curves

_METHODS = 'censored reads a sell-out as "at least this many"; available leaves it out; sales is the plain share.'


def curves(
    sales: options.Sales,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The curves: .csv, .tsv, .xlsx or .parquet.")
    ] = None,
    stock: options.Stock = None,
    catalog: options.Catalog = None,
    by: options.By = None,
    method: Annotated[Literal["censored", "available", "sales"], typer.Option(help=_METHODS)] = "censored",
    report: Annotated[Path | None, typer.Option(help="An HTML page of what to change.")] = None,
    lost: Annotated[Path | None, typer.Option(help="A table of lost sales by style, store and size.")] = None,
    where: options.Where = None,
    since: options.Since = None,
    until: options.Until = None,
    half_life: options.HalfLife = None,
    column: options.Column = None,
    size_pattern: options.SizePattern = None,
    size_order: options.SizeOrder = None,
    date_order: options.DateOrder = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
) -> None:
    """Find a size curve for every group and store, corrected for stock-outs."""
    from sizerun.curves import fit_curves
    from sizerun.report import write_report, write_workbook
    from sizerun.tables.writing import TABLE_ENDINGS, check_outputs, write_table

    outputs = [(output, TABLE_ENDINGS), (lost, TABLE_ENDINGS), (report, (".html", ".htm"))]
    check_outputs(outputs, [sales, stock, catalog])
    reading = options.reading(column, where, size_pattern, size_order, date_order, decimal, encoding, sheet)
    with working() as progress:
        fitted = fit_curves(
            sales,
            stock,
            by,
            method,
            catalog=catalog,
            since=since,
            until=until,
            half_life=half_life,
            progress=progress,
            **reading,
        )
        progress("Writing")
        if output and output.suffix.lower() == ".xlsx":
            write_workbook(fitted, output)
        elif output:
            write_table(fitted.table, output)
        if lost:
            write_table(fitted.lost, lost)
        if report:
            progress("Drawing the report")
            write_report(fitted, report)
    _summarise(fitted)
    written = [str(path) for path, _ in outputs if path]
    say(f"Wrote {', '.join(written)}." if written else "Nothing was written. Save the curves with -o curves.xlsx.")


def _summarise(fitted: "Curves") -> None:
    from sizerun.report.advice import changes, curve_count
    from sizerun.tables.notes import counted

    say_notes(fitted.notes)
    say()
    levels = f" by {' and '.join(fitted.by)}" if fitted.by else ""
    say(f"{counted(curve_count(fitted), 'curve')}{levels}, by the {fitted.method} method.", bold=True)
    for change in changes(fitted, 3):
        shares = "  ".join(
            f"{size} {share:.0%}" for size, share in change.rows.select("size", "share").head(14).iter_rows()
        )
        say(f"  {change.name}: {shares}{'  ...' * (change.rows.height > 14)}")
        if fitted.method != "sales":
            say(f"    {change.advice}")
    if fitted.table["lost_units"].count():
        say(f"About {counted(float(fitted.table['lost_units'].sum()), 'unit')} lost to sizes that were out of stock.")
