"""`sizerun buy`, `allocate` and `clusters`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sizerun.cli import options
from sizerun.cli.terminal import say, say_notes, say_table, say_written, working
from sizerun.errors import InputError
from sizerun.messages import counted
from sizerun.settings.planning import AllocationSettings, BuySettings
from sizerun.settings.reading import ReadOptions

if TYPE_CHECKING:
    from sizerun.planning import Buy

Curves = Annotated[Path, typer.Argument(help="Any table with size, share and level columns.")]
_PLAN = "Units by style, for each store or for the chain."
Plan = Annotated[list[Path], typer.Argument(help=_PLAN)]
Catalog = Annotated[
    list[Path] | None, typer.Option(help="Each style's sizes, colours, levels, SKUs, supplier and cost.")
]
Stock = Annotated[list[Path] | None, typer.Option(help="What is on hand, in transit and on order.")]

_KEPT = "What customers keep"
_STORES_SHOWN = 15


def _under(topic: str, meaning: str) -> Any:
    return typer.Option(help=meaning, rich_help_panel=topic)


@options.clustered
@options.taking(BuySettings, ReadOptions)
def buy(
    curves: Curves,
    plan: Plan,
    output: Annotated[Path | None, options.output("The buy")] = None,
    report: options.Report = None,
    append: options.Append = False,
    catalog: Catalog = None,
    stores: options.Stores = None,
    stock: Stock = None,
    overrides: options.Overrides = None,
    current: Annotated[list[Path] | None, typer.Option(help="The curves in use, to compare with.")] = None,
    packs: Annotated[list[Path] | None, _under("Packs", "Their recipes: pack, size and units.")] = None,
    recipes: Annotated[Path | None, _under("Packs", "A table to write the designed packs to.")] = None,
    orders: Annotated[list[Path] | None, _under(_KEPT, "Orders with their outcomes.")] = None,
    returns: Annotated[list[Path] | None, _under(_KEPT, "A returns report for those orders.")] = None,
    flags: Annotated[list[Path] | None, _under(_KEPT, "The table from advisor flags.")] = None,
    **keywords: Any,
) -> None:
    """Turn curves and a plan into an order: whole units or packs by style, store and size."""
    from sizerun import planning
    from sizerun.io.writing import write_table

    tables = {"catalog": catalog, "stores": stores, "stock": stock, "overrides": overrides, "current": current}
    tables |= {"packs": packs, "orders": orders, "returns": returns, "flags": flags}
    options.check_results([output, recipes], report, append, [curves, plan, *tables.values()])
    if recipes and not keywords["design_packs"]:
        raise InputError("--recipes goes with --design-packs")
    with working() as progress:
        progress("Buying")
        result = planning.buy(curves, plan, **tables, **keywords)
        _write(result, output, report, append)
        if recipes:
            write_table(result.recipes, recipes)
    _summarise(result, with_recipes=bool(keywords["design_packs"]))
    say_written(output, recipes, report, otherwise="Save the order with -o order.xlsx.")


@options.taking(AllocationSettings, ReadOptions)
def allocate(
    curves: Curves,
    plan: Annotated[Path, typer.Argument(help=_PLAN)],
    delivery: Annotated[list[Path], typer.Argument(help="The units that arrived, by style and size.")],
    output: Annotated[Path | None, options.output("The allocation")] = None,
    report: options.Report = None,
    append: options.Append = False,
    catalog: Catalog = None,
    stores: options.Stores = None,
    stock: Stock = None,
    overrides: options.Overrides = None,
    **keywords: Any,
) -> None:
    """Share out a delivery over the stores, size by size."""
    from sizerun import planning

    tables = {"catalog": catalog, "stores": stores, "stock": stock, "overrides": overrides}
    options.check_results([output], report, append, [curves, plan, delivery, *tables.values()])
    with working():
        result = planning.allocate(curves, plan, delivery, **tables, **keywords)
        _write(result, output, report, append)
    _summarise(result)
    say_written(output, report, otherwise="Save the allocation with -o allocation.xlsx.")


@options.taking(ReadOptions, without=("where", "size_pattern"))
def clusters(
    curves: Curves,
    count: Annotated[int, typer.Option("--count", "-n", help="The number of clusters.")] = 5,
    output: Annotated[Path | None, options.output("Each store's cluster and its curves")] = None,
    **keywords: Any,
) -> None:
    """Put stores with like size curves into a few clusters."""
    from sizerun.io.writing import write_table
    from sizerun.planning import cluster_stores

    options.check_results([output], None, False, [curves])
    table, notes = cluster_stores(curves, count, **keywords)
    if output:
        write_table(table, output)
    say_notes(notes)
    say_written(output, otherwise="Save the clusters with -o clusters.csv.")


def _write(result: "Buy", output: Path | None, report: Path | None, append: bool) -> None:
    from sizerun.io.writing import write_table
    from sizerun.report import write_report, write_workbook

    result.outlook  # noqa: B018  (any error in it comes before a file is written)
    if output and output.suffix.lower() == ".xlsx":
        write_workbook(result, output)
    elif output:
        write_table(result.lazy_table, output)
    if report:
        write_report(result, report, append=append)


def _summarise(result: "Buy", *, with_recipes: bool = False) -> None:
    from sizerun.report import outlook

    say_notes(result.notes)
    if (stores := outlook.store_split(result)).height:
        say()
        say("Units by store:", bold=True)
        say_table(outlook.shortened(stores, _STORES_SHOWN).drop("summed"), "share")
    if result.recipes.height:
        say()
        _say_packs(result, with_recipes)
    say()
    say("Expected, if the curves and the plan's demand are right:", bold=True)
    say_table(outlook.rounded(result.outlook), "sell_through")
    for gain in outlook.gains(result):
        say(str(gain))
    if room := outlook.room_to_improve(result):
        say(room)


def _say_packs(result: "Buy", with_recipes: bool) -> None:
    from sizerun.report.outlook import pack_totals, recipes_in_words

    totals = pack_totals(result)
    packed = totals.drop_nulls("pack")
    packs, units = int(packed["packs"].sum()), int(packed["units"].sum())
    loose = int(totals["units"].sum()) - units
    beside = f", and {counted(loose, 'loose unit')}" if loose else ""
    say(f"{counted(units, 'unit')} in {counted(packs, 'pack')}{beside}.", bold=True)
    if with_recipes:
        for name, recipe in recipes_in_words(result).items():
            say(f"  {name}: {recipe}")
