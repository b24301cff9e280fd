"""`sizerun assistant`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sizerun.cli import options
from sizerun.cli.terminal import say, say_notes, say_table, say_written, working
from sizerun.errors import InputError
from sizerun.settings.assistant import IndexSettings, LabelFilter, Manners, PolicySettings, SimulationSettings
from sizerun.settings.reading import ReadOptions

if TYPE_CHECKING:
    from sizerun.assistant.simulation.practice import Practice

app = typer.Typer(no_args_is_help=True, help="Find a shopper's product by asking, and learn new attributes.")

Index = Annotated[Path, typer.Argument(metavar="DIR", help="A folder from assistant index.")]


_LISTED = 20


@app.command()
@options.taking(IndexSettings, ReadOptions, without=("links", "size_order"))
def index(
    catalog: Annotated[list[Path], typer.Argument(help="Titles, photos and labels; or Shopify's product export.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to keep the index in.")],
    examples: Annotated[list[Path] | None, typer.Option(help="Labelled products that are not for sale.")] = None,
    **keywords: Any,
) -> None:
    """Index a catalog. A second run embeds only the photos that changed, and keeps what was learned."""
    with working() as progress:
        from sizerun.assistant import Assistant

        assistant = Assistant.index(catalog, output, examples=examples, progress=progress, **keywords)
    say_notes(assistant.notes)
    say_written(output)


@app.command()
def tag(folder: Index, output: Annotated[Path | None, options.output("Each product's attributes")] = None) -> None:
    """Export the known and the predicted attributes of the whole catalog."""
    from sizerun.assistant import Assistant
    from sizerun.io.writing import write_table

    options.check_results([output], None, False, [folder])
    table = Assistant.load(folder).tag()
    if output:
        write_table(table, output)
    predicted = table.filter(source="predicted")
    say_table(predicted.drop("source").head(8), "probability")
    say(f"{predicted.height:,} of {table.height:,} attributes are predicted.", bold=True)
    say_written(output, otherwise="Save them with -o tags.csv.")


@app.command()
def chat(
    folder: Index,
    text: Annotated[str | None, typer.Argument(help="What you are looking for.")] = None,
    learn: Annotated[bool, typer.Option(help="Ask one question to learn from, and store the answer.")] = True,
) -> None:
    """Find a product in the terminal."""
    from sizerun.assistant import Assistant
    from sizerun.cli.chatting import converse

    assistant = Assistant.load(folder)
    before = len(assistant.learning.labels)
    converse(assistant, text, learn)
    if new := assistant.learning.labels[before:]:
        latest = Assistant.load(folder)  # someone else may have taught it meanwhile
        latest.teach(new)
        latest.save_learned(folder)


@app.command()
@options.taking(PolicySettings, Manners)
def train(folder: Index, report: options.Report = None, append: options.Append = False, **keywords: Any) -> None:
    """Learn a dialog policy from simulated shoppers, and keep it if it beats the greedy one."""
    options.check_results([], report, append, [folder])
    with working() as progress:
        from sizerun.assistant import Assistant
        from sizerun.assistant.simulation import practice

        result = practice.train(Assistant.load(folder), progress=progress, **keywords)
        if result.policy:
            latest = Assistant.load(folder)  # someone may have taught it meanwhile
            latest.policy = result.policy
            latest.save_learned(folder)
    _summarise(result, report, append)


@app.command()
@options.taking(SimulationSettings, Manners)
def evaluate(folder: Index, report: options.Report = None, append: options.Append = False, **keywords: Any) -> None:
    """Measure the index with simulated shoppers, and how fast it learns."""
    options.check_results([], report, append, [folder])
    with working() as progress:
        from sizerun.assistant import Assistant
        from sizerun.assistant.simulation import practice

        result = practice.evaluate(Assistant.load(folder), progress=progress, **keywords)
    _summarise(result, report, append)


@app.command()
@options.taking(LabelFilter)
def review(folder: Index, output: Annotated[Path | None, options.output("The labels")] = None, **matching: str) -> None:
    """List what shoppers have taught."""
    import polars as pl

    from sizerun.assistant import Assistant
    from sizerun.io.writing import write_table

    options.check_results([output], None, False, [folder])
    labels = Assistant.load(folder).learned(**matching)
    if output:
        write_table(labels, output)
    counts = labels.group_by("attribute", "value").agg(
        yes=pl.sum("holds"), no=(~pl.col("holds")).sum(), shoppers=pl.n_unique("shopper")
    )
    say_table(counts.sort("shoppers", "attribute", "value", descending=[True, False, False]).head(_LISTED))
    say(f"Labels: {labels.height:,}. Shoppers: {labels['shopper'].n_unique():,}.", bold=True)
    say_written(output)


@app.command()
@options.taking(LabelFilter)
def undo(
    folder: Index,
    everything: Annotated[bool, typer.Option("--all", help="Forget every label.")] = False,
    **matching: str,
) -> None:
    """Forget labels that shoppers gave."""
    from sizerun.assistant import Assistant

    if bool(matching) == everything:
        raise InputError("Say which labels, with --shopper, --attribute, --value or --style; or else --all")
    assistant = Assistant.load(folder)
    count = assistant.undo(**matching)
    assistant.save_learned(folder)
    say(f"Labels forgotten: {count:,}.")


def _summarise(result: "Practice", report: Path | None, append: bool) -> None:
    from sizerun.report import write_report

    if report:
        write_report(result, report, append=append)
    say_notes(result.notes)
    say()
    say_table(result.methods, "success")
    say_written(report)
