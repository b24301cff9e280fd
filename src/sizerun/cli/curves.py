"""`sizerun curves`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sizerun.cli import options
from sizerun.cli.terminal import say, say_notes, say_written, working
from sizerun.messages import counted
from sizerun.settings.curves import CurveSettings
from sizerun.settings.reading import ReadOptions

if TYPE_CHECKING:
    from sizerun.curves import Curves

_SIZES_SHOWN = 14


@options.clustered
@options.taking(CurveSettings, ReadOptions)
def curves(
    sales: options.Sales,
    output: Annotated[Path | None, options.output("The curves")] = None,
    stock: options.Stock = None,
    catalog: options.Catalog = None,
    stores: options.Stores = None,
    overrides: options.Overrides = None,
    report: options.Report = None,
    append: options.Append = False,
    lost: Annotated[Path | None, typer.Option(help="A table of lost sales by style, store and size.")] = None,
    **keywords: Any,
) -> None:
    """Find a size curve for every group and store, corrected for stock-outs."""
    from sizerun.curves import fit_curves, override_curves
    from sizerun.io.writing import write_table
    from sizerun.report import write_report, write_workbook

    options.check_results([output, lost], report, append, [sales, stock, catalog, stores, overrides])
    with working() as progress:
        fitted = fit_curves(sales, stock, catalog=catalog, stores=stores, progress=progress, **keywords)
        if overrides:
            fitted = override_curves(fitted, overrides, **vars(ReadOptions.among(keywords)))
        progress("Writing")
        if output and output.suffix.lower() == ".xlsx":
            write_workbook(fitted, output)
        elif output:
            write_table(fitted.table, output)
        if lost:
            write_table(fitted.lazy_lost, lost)
        if report:
            progress("Drawing the report")
            write_report(fitted, report, append=append)
    _summarise(fitted)
    say_written(output, lost, report, otherwise="Save the curves with -o curves.xlsx.")


def _summarise(fitted: "Curves") -> None:
    from sizerun.report.advice import changes, curve_count, lost_in_words

    say_notes(fitted.notes)
    say()
    levels = f" by {' and '.join(fitted.by)}" if fitted.by else ""
    say(f"{counted(curve_count(fitted), 'curve')}{levels}, by the {fitted.method} method.", bold=True)
    for change in changes(fitted, 3):
        shown = change.rows.select("size", "share").head(_SIZES_SHOWN)
        shares = "  ".join(f"{size} {share:.0%}" for size, share in shown.iter_rows())
        say(f"  {change.name}: {shares}{'  ...' * (change.rows.height > _SIZES_SHOWN)}")
        if fitted.method != "sales":
            say(f"    {change.advice}")
    if fitted.lost_interval:
        say(lost_in_words(fitted))
