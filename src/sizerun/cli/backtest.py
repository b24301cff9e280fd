"""`sizerun backtest`."""

from pathlib import Path
from typing import Annotated, Any

from sizerun.cli import options
from sizerun.cli.terminal import say, say_notes, working
from sizerun.settings.curves import BacktestSettings
from sizerun.settings.reading import ReadOptions


@options.taking(BacktestSettings, ReadOptions)
def backtest(
    sales: options.Sales,
    stock: options.Stock = None,
    catalog: options.Catalog = None,
    stores: options.Stores = None,
    output: Annotated[Path | None, options.output("The scores")] = None,
    **keywords: Any,
) -> None:
    """Compare the methods: fit each on earlier weeks, and score it on later ones."""
    from sizerun.curves import backtest
    from sizerun.io.writing import write_table

    options.check_results([output], None, False, [sales, stock, catalog, stores])
    tables: dict[str, Any] = {"sales": sales, "stock": stock, "catalog": catalog, "stores": stores}
    with working() as progress:
        result = backtest(**tables, progress=progress, **keywords)
    if output:
        write_table(result.table, output)
    say_notes(result.notes)
    say()
    say(f"{'Method':<20}{'Log loss':>9}{'Behind the best':>22}{'Misplaced':>11}", bold=True)
    for method, loss, behind, error, misplaced in result.table.iter_rows():
        gap = f"{behind:.4f} +/- {error:.4f}" if behind else "best"
        say(f"{method:<20}{loss:>9.4f}{gap:>22}{misplaced:>11.1%}")
    say("Lower is better. Misplaced units include chance, which no curve can remove.")
