"""`sizerun stockouts`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sizerun.cli import options
from sizerun.cli.terminal import say, say_notes, say_written, working
from sizerun.messages import counted
from sizerun.settings.curves import StockOutSettings
from sizerun.settings.reading import ReadOptions

if TYPE_CHECKING:
    from sizerun.curves import StockOuts

_SHOWN = 5


@options.clustered
@options.taking(StockOutSettings, ReadOptions)
def stockouts(
    sales: options.Sales,
    output: Annotated[Path | None, options.output("The stock-outs")] = None,
    stock: options.Stock = None,
    catalog: options.Catalog = None,
    stores: options.Stores = None,
    phantoms: Annotated[Path | None, typer.Option(help="A table of recorded units that may not be there.")] = None,
    report: options.Report = None,
    append: options.Append = False,
    **keywords: Any,
) -> None:
    """List when and where each size was probably out, and what that cost. Sales alone will do."""
    from sizerun.curves import stockouts
    from sizerun.io.writing import write_table
    from sizerun.report import write_report

    options.check_results([output, phantoms], report, append, [sales, stock, catalog, stores])
    with working() as progress:
        found = stockouts(sales, stock, catalog=catalog, stores=stores, progress=progress, **keywords)
        progress("Writing")
        if output:
            write_table(found.lazy_table, output)
        if phantoms:
            write_table(found.phantoms, phantoms)
        if report:
            progress("Drawing the report")
            write_report(found, report, append=append)
    _summarise(found, listed=bool(phantoms))
    say_written(output, phantoms, report, otherwise="Save the list with -o stockouts.csv.")


def _summarise(found: "StockOuts", *, listed: bool) -> None:
    from sizerun.report.advice import lost_in_words

    say_notes(found.notes)
    say()
    say(lost_in_words(found.curves), bold=True)
    worst = found.curves.lost_by("style", "size").sort("lost_units", descending=True, maintain_order=True).head(_SHOWN)
    for style, size, sold, lost in worst.select("style", "size", "units", "lost_units").iter_rows():
        if lost >= 1:
            say(f"  {style}, size {size}: about {lost:,.0f} lost, beside {sold:,.0f} sold")
    if listed and found.phantoms.is_empty():
        say(
            "No recorded units are in doubt."
            if found.has_counts
            else "With no stock count, there are no recorded units to doubt."
        )
    likely = found.phantoms.filter(found.phantoms["probability"] >= 0.5)
    if likely.height:
        units, places = counted(float(likely["recorded"].sum()), "unit"), counted(likely.height, "place")
        said = f"The last count has {units} probably not there, in {places}."
        say(said if listed else f"{said} List them with --phantoms recount.csv.")
