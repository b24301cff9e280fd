"""`sizerun demo`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from sizerun.cli.terminal import say


def demo(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to put the shop.")] = Path("sizerun-demo"),
) -> None:
    """Make up a shop whose true curves are known, and run the ordinary commands on it."""
    import polars as pl

    from sizerun.sample.shop import write_shop

    def run(*words: str | Path) -> None:
        arguments = [str(word) for word in words]
        say()
        say(f"$ sizerun {shlex.join(arguments)}", colour="cyan", bold=True)
        context.find_root().command.main(arguments, standalone_mode=False)

    chain = write_shop(folder)
    say(f"Wrote a sample shop into {folder}. Its stock was bought on the wrong curves, so sizes sold out.")
    files: list[str | Path] = [folder / "sales.csv", "--stock", folder / "stock.csv"]
    run(
        "curves",
        *files,
        "--catalog",
        folder / "catalog.csv",
        "--report",
        folder / "report.html",
        "-o",
        folder / "curves.csv",
    )
    run("backtest", *files)

    curves = pl.read_csv(folder / "curves.csv", schema_overrides={"size": pl.String})
    say()
    ours, plain = chain.misplaced(curves), chain.misplaced(curves, "sales_share")
    estimated, lost = curves["lost_units"].sum(), chain.cells["lost"].sum()
    say("This shop is made up, so the curves can be checked against the truth.", bold=True)
    say(f"Units in the wrong size: {ours:.1%} with these curves, {plain:.1%} with each store's sales shares.")
    say(f"Units lost to stock-outs: {estimated:,.0f} estimated, {lost:,} in truth.")
    say(f"Open {folder / 'report.html'} in a browser.", bold=True)
