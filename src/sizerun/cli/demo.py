"""`sizerun demo`."""

import shlex
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sizerun.cli.terminal import say
from sizerun.errors import MissingExtraError

if TYPE_CHECKING:
    from sizerun.sample import Chain

Run = Callable[[str], None]

_DESCRIBED = "--catalog /catalog.csv --stores /stores.csv"


def demo(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to put the shop.")] = Path("sizerun-demo"),
) -> None:
    """Make up a shop whose true curves and sizes are known, and run the ordinary commands on it."""
    from sizerun.sample.demo_folder import writing
    from sizerun.sample.shop import write_shop

    def run(command: str) -> None:
        """A word that starts with a slash is a file of the shop."""
        words = command.split()
        arguments = [str(folder / word[1:]) if word.startswith("/") else word for word in words]
        outputs = [word[1:] for option, word in pairwise(words) if option in ("-o", "--report")]
        say()
        say(f"$ sizerun {shlex.join(arguments)}", colour="cyan", bold=True)
        with writing(folder, outputs):
            context.find_root().command.main(arguments, standalone_mode=False)

    chain = write_shop(folder)
    say(f"Wrote a sample shop into {folder}. Its stock was bought on the wrong curves, so sizes sold out.")
    findings = [*_curves(run, folder, chain), *_advisor(run, folder), *_assistant(run, folder)]
    keeping = "--orders /orders.csv" + " --flags /flags.csv" * (folder / "flags.csv").exists()
    run(f"buy /curves.csv /plan.csv {_DESCRIBED} {keeping} --report /report.html --append -o /order.xlsx")
    say()
    say("This shop is made up, so the results can be checked against the truth.", bold=True)
    for finding in findings:
        say(finding)
    can_serve = find_spec("fastapi") and find_spec("torch")
    serving = f", or run: sizerun serve {shlex.quote(str(folder))}" if can_serve else "."
    say(f"Open {folder / 'report.html'} in a browser{serving}", bold=True)


def _curves(run: Run, folder: Path, chain: "Chain") -> list[str]:
    import polars as pl

    run(f"curves /sales.csv --stock /stock.csv {_DESCRIBED} --report /report.html -o /curves.csv")
    run("backtest /sales.csv --stock /stock.csv")
    curves = pl.read_csv(
        folder / "curves.csv", schema_overrides={"size": pl.String}, infer_schema_length=None, glob=False
    )
    ours, plain = chain.misplaced(curves), chain.misplaced(curves, "sales_share")
    estimated, lost = curves["lost_units"].sum(), chain.cells["lost"].sum()
    return [
        f"Units in the wrong size: {ours:.1%} with these curves, {plain:.1%} with each store's sales shares.",
        f"Units lost to stock-outs: {estimated:,.0f} estimated, {lost:,} in truth.",
    ]


def _advisor(run: Run, folder: Path) -> list[str]:
    import polars as pl

    try:
        import_module("sizerun.advisor")
    except MissingExtraError as error:
        return [f"Size advice was left out. {error}"]
    run("advisor train /orders.csv --catalog /catalog.csv -o /advisor")
    run("advisor predict /advisor /queries.csv -o /advice.csv")
    run("advisor evaluate /orders.csv --catalog /catalog.csv --report /report.html --append")
    run("advisor flags /orders.csv --catalog /catalog.csv --report /report.html --append -o /flags.csv")
    advice, truth = (
        pl.read_csv(folder / name, infer_schema=False, glob=False) for name in ("advice.csv", "true_sizes.csv")
    )
    right, sure = advice["size"] == truth["true_size"], advice["decision"] == "recommend"
    return [
        f"Advice in the shopper's true size: {right.filter(sure).sum()} of {sure.sum()} recommendations, "
        f"and {right.filter(~sure).sum()} of {(~sure).sum()} other guesses."
    ]


def _assistant(run: Run, folder: Path) -> list[str]:
    try:
        import_module("sizerun.assistant.simulation.practice")
    except MissingExtraError as error:
        return [f"The assistant was left out. {error}"]
    run("assistant index /catalog.csv --encoder none -o /assistant")
    run("assistant evaluate /assistant --dialogs 300 --report /report.html --append")
    return [f"Try: sizerun assistant chat {shlex.quote(str(folder / 'assistant'))} 'something blue for a wedding'"]
