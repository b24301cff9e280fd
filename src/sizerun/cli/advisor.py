"""`sizerun advisor`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sizerun.cli import options
from sizerun.cli.terminal import say, say_notes, say_table, say_written, working
from sizerun.settings.advisor import (
    AdviceSettings,
    AdvisorSettings,
    DeviceSettings,
    EvaluationSettings,
    NetworkSettings,
    OutcomeSettings,
)
from sizerun.settings.reading import ReadOptions

if TYPE_CHECKING:
    from sizerun.advisor import Evaluation
    from sizerun.advisor.calibration import Promise

app = typer.Typer(no_args_is_help=True, help="Advise customers on size, from a shop's orders and returns.")

_LISTED = 8


Orders = Annotated[list[Path], typer.Argument(help="Order lines, or Shopify's orders export.")]
Catalog = Annotated[
    list[Path] | None, typer.Option(help="Each style's sizes on offer, brand, category and attributes.")
]
SizeChart = Annotated[list[Path] | None, typer.Option(help="The measurements of each size, of bodies or of garments.")]
Returns = Annotated[list[Path] | None, typer.Option(help="A returns report, joined to the orders by order and SKU.")]


@app.command()
@options.clustered
@options.taking(AdvisorSettings, ReadOptions)
def train(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The folder to save the advisor in.")],
    orders: Annotated[list[Path] | None, typer.Argument(help="Order lines, or Shopify's orders export.")] = None,
    catalog: Catalog = None,
    size_chart: SizeChart = None,
    returns: Returns = None,
    chart_faults: Annotated[
        Path | None, typer.Option(help="A table of where the orders show a chart to be wrong.")
    ] = None,
    **keywords: Any,
) -> None:
    """Learn from orders and returns, from a size chart, or from both, and save an advisor."""
    from sizerun.io.writing import write_table
    from sizerun.runtime.storage import check_model_folder

    check_model_folder(output, "advisor")
    options.check_results([chart_faults], None, False, [orders, catalog, size_chart, returns])
    with working() as progress:
        from sizerun.advisor import Advisor

        advisor = Advisor.fit(
            orders or None, catalog, size_chart=size_chart, returns=returns, progress=progress, **keywords
        )
        progress("Saving")
        advisor.save(output)
        if chart_faults:
            write_table(advisor.chart_faults, chart_faults)
    say_notes(advisor.notes)
    if advisor.ensemble.members:
        say()
        say(_promised(advisor.promise()), bold=True)
    say_written(output, chart_faults)


@app.command()
@options.taking(AdviceSettings, DeviceSettings, ReadOptions)
def predict(
    model: Annotated[Path, typer.Argument(help="A folder from advisor train.")],
    queries: Annotated[list[Path], typer.Argument(help="A row for each customer and style to advise on.")],
    output: Annotated[Path | None, options.output("The advice")] = None,
    history: Annotated[list[Path] | None, typer.Option(help="Orders to use in the place of the model's own.")] = None,
    returns: Returns = None,
    catalog: Annotated[list[Path] | None, typer.Option(help="A newer catalog.")] = None,
    **keywords: Any,
) -> None:
    """Advise on each query: a size, how sure it is, and why."""
    from sizerun.io.writing import TABLE_ENDINGS, check_outputs, write_table

    check_outputs([(output, TABLE_ENDINGS)], [model, queries, history, returns, catalog])
    with working() as progress:
        from sizerun.advisor import Advisor

        advisor = Advisor.load(model, keywords.pop("device", None))
        changed = history or catalog or returns
        if changed:
            progress("Reading the history")
            advisor = advisor.using(history, catalog, returns=returns, **vars(ReadOptions.among(keywords)))
        progress("Advising")
        advice = advisor.predict(queries, **keywords)
        if output:
            write_table(advice, output)
    say_notes(advisor.notes if changed else ())
    say_table(advice.select("customer", "style", "size", "probability", "decision", "reason").head(5), "probability")
    counts = (f"{name} {(advice['decision'] == name).sum():,}" for name in ("recommend", "between", "abstain"))
    say(f"Queries: {advice.height:,}. Decisions: {', '.join(counts)}.", bold=True)
    say_written(output, otherwise="Save the advice with -o advice.csv.")


@app.command()
@options.clustered
@options.taking(EvaluationSettings, ReadOptions)
def evaluate(
    orders: Orders,
    catalog: Catalog = None,
    size_chart: SizeChart = None,
    returns: Returns = None,
    output: Annotated[Path | None, options.output("Results by category, market and history")] = None,
    report: options.Report = None,
    append: options.Append = False,
    **keywords: Any,
) -> None:
    """Train on the earlier orders and test on the later ones, beside the simple rules."""
    from sizerun.io.writing import write_table
    from sizerun.report import write_report

    options.check_results([output], report, append, [orders, catalog, returns])
    with working() as progress:
        from sizerun.advisor import evaluate

        result = evaluate(orders, catalog, size_chart=size_chart, returns=returns, progress=progress, **keywords)
        if output:
            write_table(result.groups, output)
        if report:
            write_report(result, report, append=append)
    _summarise(result)
    say_written(output, report)


@app.command()
@options.clustered
@options.taking(NetworkSettings, ReadOptions)
def audit(
    orders: Orders,
    catalog: Catalog = None,
    returns: Returns = None,
    output: Annotated[Path | None, options.output("The doubtful purchases")] = None,
    accounts: Annotated[Path | None, typer.Option(help="A table of the accounts that look shared.")] = None,
    **keywords: Any,
) -> None:
    """List the doubtful purchases, and the accounts that look shared."""
    from sizerun.io.writing import write_table

    options.check_results([output, accounts], None, False, [orders, catalog, returns])
    with working() as progress:
        from sizerun.advisor import audit

        result = audit(orders, catalog, returns=returns, progress=progress, **keywords)
        for table, path in ((result.purchases, output), (result.accounts, accounts)):
            if path:
                write_table(table, path)
    say_notes(result.notes)
    say()
    say(f"Doubtful purchases: {result.purchases.height:,}", bold=True)
    say_table(result.purchases.select("row", "customer", "style", "size", "expected_size").head(_LISTED))
    say()
    say(f"Accounts that look shared: {result.accounts.height:,}", bold=True)
    say_table(result.accounts.head(_LISTED))
    say_written(output, accounts, otherwise="Save the lists with -o doubtful.csv and --accounts shared.csv.")


@app.command()
@options.taking(OutcomeSettings, ReadOptions)
def flags(
    orders: Orders,
    catalog: Catalog = None,
    returns: Returns = None,
    output: Annotated[Path | None, options.output("The flags")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Write every style and brand, flagged or not.")] = False,
    report: options.Report = None,
    append: options.Append = False,
    **keywords: Any,
) -> None:
    """List the styles and brands that run small or large."""
    from sizerun.io.writing import write_table
    from sizerun.report import write_report

    options.check_results([output], report, append, [orders, catalog, returns])
    with working():
        from sizerun.advisor import find_flags

        result = find_flags(orders, catalog, returns=returns, **keywords)
        if output:
            write_table(result.all if everything else result.table, output)
        if report:
            write_report(result, report, append=append)
    say_notes(result.notes)
    for (level,), judged in result.all.group_by("level", maintain_order=True):
        flagged = result.table.filter(level=level)
        say()
        say(f"{flagged.height:,} of {judged.height:,} {level}s run small or large.", bold=True)
        say_table(flagged.select(level, "verdict", "shift", "low", "high", "lines", "returns_at_stake").head(_LISTED))
    say("A shift of 0.5 means that people need half a size more than in similar styles. The interval is 90%.")
    say_written(output, report, otherwise="Save the flags with -o flags.csv.")


def _promised(promise: "Promise") -> str:
    right = f", and was right {promise.accuracy:.0%} of the time" if promise.coverage else ""
    return (
        f"On the latest purchases it recommended a size for {promise.coverage:.0%}{right}. "
        f"It named two sizes for another {promise.between_coverage:.0%}."
    )


def _summarise(result: "Evaluation") -> None:
    say_notes(result.notes)
    say()
    say(f"Tested on {result.purchases.height:,} purchases kept since {result.since}.", bold=True)
    at = {f"accuracy_at_{share}": f"at {share}% coverage" for share in (100, 80, 60)}
    for table in (result.methods, result.metrics):
        say_table(table.rename(at), *at.values())
        say()
    say_table(result.decisions.select("decision", "purchases", "share", right="accuracy"), "share", "right")
    held, count = result.sets
    say(f"Calibration error: {100 * result.calibration_error:.1f} points.")
    say(f"The set of plausible sizes held the kept one {held:.1%} of the time, with {count:.1f} sizes on average.")
    names = ["purchases", "advisor", "usual size", "popular size", "recommended", "right"]
    for (by,), table in result.groups.partition_by("by", as_dict=True, include_key=False).items():
        say()
        say_table(table.rename(dict(zip(table.columns, [by, *names], strict=True))).head(_LISTED), *names[1:])
