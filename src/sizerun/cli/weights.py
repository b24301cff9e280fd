"""`sizerun weights`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from sizerun.cli import options
from sizerun.cli.terminal import say, say_notes, say_table, say_written, working
from sizerun.settings.reading import ReadOptions
from sizerun.settings.weights import TuneSettings

app = typer.Typer(no_args_is_help=True, help="Weight training examples for the metric that you are judged on.")

_METRICS = (
    "accuracy, balanced-accuracy, recall, f1, false-positive-rate, accuracy@80 (at that coverage), "
    "mae, rmse or precision@3."
)
_LISTED = 12


@app.command()
@options.clustered
@options.taking(
    TuneSettings, ReadOptions, without=("columns", "where", "size_pattern", "size_order", "files", "settings")
)
def tune(
    table: Annotated[list[Path], typer.Argument(help="A row for each example.")],
    target: Annotated[str, typer.Option(metavar="HEADER", help="What the model predicts.")],
    metric: Annotated[str, typer.Option(metavar="NAME", help=_METRICS)],
    output: Annotated[Path | None, options.output("The table with its weights")] = None,
    report: options.Report = None,
    append: options.Append = False,
    **keywords: Any,
) -> None:
    """Find the weights of a table's rows that serve a metric."""
    from sizerun.io.writing import write_table
    from sizerun.report import write_report

    options.check_results([output], report, append, [table])
    with working() as progress:
        progress("Searching for weights")
        from sizerun.weights.table import tune_table

        weighted, tuning = tune_table(table, target, metric, **keywords)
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
