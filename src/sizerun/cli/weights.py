"""`sizerun weights`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from sizerun.cli import options
from sizerun.cli.terminal import say, say_notes, say_table, say_written, working

if TYPE_CHECKING:
    from sizerun.settings.reading import ReadArguments

app = typer.Typer(no_args_is_help=True, help="Weight training examples for the metric that you are judged on.")

_METRICS = (
    "accuracy, balanced-accuracy, recall, f1, false-positive-rate, accuracy@80 (at that coverage), "
    "mae, rmse or precision@3."
)
_LISTED = 12


def _column(text: str) -> Any:
    return typer.Option(help=text, metavar="HEADER")


def _search(
    target: Annotated[str, _column("What the model predicts.")],
    metric: Annotated[str, typer.Option(help=_METRICS, metavar="NAME")],
    over: Annotated[
        Literal["all", "worst", "gap"], typer.Option(help="All rows, the worst group, or the gap between groups.")
    ] = "all",
    group: Annotated[str | None, _column("Such as the market. For classes, the default is the class.")] = None,
    query: Annotated[str | None, _column("What rows are ranked within.")] = None,
    date: Annotated[str | None, _column("Validate on the latest third of the rows, and not a random one.")] = None,
    ignore: Annotated[list[str] | None, _column("A column not to learn from. Repeatable.")] = None,
    positive: Annotated[str | None, typer.Option(metavar="CLASS", help="The class that counts as positive.")] = None,
    no_group_worse: Annotated[bool, typer.Option("--no-group-worse", help="The metric may fall in no group.")] = False,
    overall_slack: Annotated[
        float | None, typer.Option(min=0, help="The most that overall accuracy, or error, may worsen, such as 0.01.")
    ] = None,
    learner: Annotated[Literal["linear", "trees"], typer.Option(help="The kind most like your own model.")] = "linear",
    search: Annotated[Literal["surrogate", "moew"], typer.Option(help="moew is the published search.")] = "surrogate",
    max_fits: Annotated[int, typer.Option(min=4, max=1000, help="The number of trainings.")] = 25,
    seed: Annotated[int, typer.Option(min=0, max=2**31, help="The same seed gives the same weights.")] = 0,
) -> dict[str, Any]:
    return locals() | {"ignore": ignore or ()}


@app.command()
@options.clustered
@options.bundled(settings=[_search], reading=[options.spelling])
def tune(
    table: Annotated[Path, typer.Argument(help="A row for each example.")],
    output: Annotated[Path | None, options.output("The table with its weights")] = None,
    report: options.Report = None,
    append: options.Append = False,
    *,
    settings: dict[str, Any],
    reading: "ReadArguments",
) -> None:
    """Find the weights of a table's rows that serve a metric."""
    from sizerun.io.writing import write_table
    from sizerun.report import write_report

    options.check_results([output], report, append, [table])
    with working() as progress:
        progress("Searching for weights")
        from sizerun.weights.table import tune_table

        weighted, tuning = tune_table(table, **settings, **reading)
        if output:
            write_table(weighted, output)
        if report:
            write_report(tuning, report, append=append)
    say_notes(tuning.notes[1:])
    say()
    say(str(tuning.notes[0]), bold=True)
    say_table(tuning.groups.head(_LISTED))
    say(f"The loss is the {tuning.loss_name}.")
    if tuning.adopted:
        say()
        say_table(tuning.extremes(_LISTED))
    say_written(output, report, otherwise="Save the weights with -o weights.csv.")
