"""`sizerun backtest`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sizerun.cli import options
from sizerun.cli.terminal import say, say_notes, working

if TYPE_CHECKING:
    from sizerun.tables import ReadArguments


@options.bundled(reading=options.reading)
def backtest(
    sales: options.Sales,
    stock: options.Stock = None,
    catalog: options.Catalog = None,
    by: options.By = None,
    weeks: Annotated[
        int | None, typer.Option(help="How many of the last weeks to score on.", show_default="30% of them")
    ] = None,
    output: Annotated[Path | None, options.output("The scores")] = None,
    since: options.Since = None,
    until: options.Until = None,
    half_life: options.HalfLife = None,
    *,
    reading: "ReadArguments",
) -> None:
    """Compare the methods: fit each on earlier weeks, and score it on later ones."""
    from sizerun.curves import backtest
    from sizerun.tables.writing import TABLE_ENDINGS, check_outputs, write_table

    check_outputs([(output, TABLE_ENDINGS)], [sales, stock, catalog])
    with working() as progress:
        result = backtest(
            sales,
            stock,
            by,
            weeks=weeks,
            catalog=catalog,
            since=since,
            until=until,
            half_life=half_life,
            progress=progress,
            **reading,
        )
    if output:
        write_table(result.table, output)
    say_notes(result.notes)
    say()
    say(f"{'Method':<20}{'Log loss':>9}{'Behind the best':>22}{'Misplaced':>11}", bold=True)
    for method, loss, behind, error, misplaced in result.table.iter_rows():
        gap = f"{behind:.4f} +/- {error:.4f}" if behind else "best"
        say(f"{method:<20}{loss:>9.4f}{gap:>22}{misplaced:>11.1%}")
    say("Lower is better. Misplaced units include chance, which no curve can remove.")
