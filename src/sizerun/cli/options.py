"""The arguments that several commands share, and options made from a task's settings."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from sizerun.messages import Setting
from sizerun.settings.fields import Declared, Settings
from sizerun.settings.running import ClusterSettings

Command = Callable[..., None]

_SINGULAR = {"columns": "column", "files": "file", "attributes": "attribute"}


def as_option(setting: Setting) -> str:
    """A `setting` as the command line spells it.

    >>> as_option(Setting("date_order", "dmy")), as_option(Setting("columns", {"units": "Qty Sold"}))
    ('--date-order dmy', '--column "units=Qty Sold"')
    """
    name, value = setting
    if value is False:
        return f"--no-{name.replace('_', '-')}"
    flag = f"--{_SINGULAR.get(name, name).replace('_', '-')}"
    if value is None or value is True:
        return flag
    if isinstance(value, Mapping):
        value = "=".join(next(iter(value.items())))
    bare = not isinstance(value, str) or value.isalnum() or value.endswith("=HEADER")
    return f"{flag} {value}" if bare else f'{flag} "{value}"'


def output(what: str) -> Any:
    """The option that names the file for `what` a command makes."""
    return typer.Option("--output", "-o", help=f"{what}: .csv, .tsv, .xlsx or .parquet.")


Sales = Annotated[
    list[Path], typer.Argument(help="Order lines or totals: text, workbooks or Parquet, or folders or zips of them.")
]
Stock = Annotated[
    list[Path] | None,
    typer.Option(help="Stock counts, receipts or movements, unless the sales have a stock column. Repeatable."),
]
Catalog = Annotated[list[Path] | None, typer.Option(help="Each product's style, colour, size and levels.")]
Stores = Annotated[list[Path] | None, typer.Option(help="Each store's kind, opening, closing, like-store and levels.")]
Overrides = Annotated[
    list[Path] | None, typer.Option(help="Your own shares, by level and size, to lay over the curves.")
]
Report = Annotated[Path | None, typer.Option(help="An HTML page of the results.")]
Append = Annotated[bool, typer.Option("--append", help="Add to the report that is there, and keep its other parts.")]


def taking(*kinds: type[Settings], without: Collection[str] = ()) -> Callable[[Command], Command]:
    """Give a command an option for each setting of some `kinds`, `without` a few. They arrive as its `**keywords`."""

    def decorate(command: Command) -> Command:
        own = [one for one in signature(command).parameters.values() if one.kind != Parameter.VAR_KEYWORD]
        added = {one.name: one for kind in kinds for one in kind.declared() if one.name not in without}

        @wraps(command)
        def call(**given: Any) -> None:
            command(**{name: value for name, value in given.items() if name not in added or value is not None})

        parameters = [*(one.replace(kind=Parameter.KEYWORD_ONLY) for one in own), *map(_parameter, added.values())]
        call.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return call

    return decorate


def _parameter(declared: Declared) -> Parameter:
    """A setting that has a form of its own comes as text. Its default is then left to the settings."""
    name, kind, default, about = declared
    flag = as_option(Setting(name))
    shown: bool | str = default not in (None, ())
    if kind is bool:
        flag += f"/{as_option(Setting(name, False))}"
    if about.parse:
        if shown:
            shown = "-".join(map(str, default)) if isinstance(default, tuple) else str(default)
        kind, default = (list[str] if about.repeatable else str) | None, None
    meaning = about.meaning + " Repeatable." * about.repeatable
    option = typer.Option(flag, help=meaning, metavar=about.form, rich_help_panel=about.topic, show_default=shown)
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option])


def clustered(command: Command) -> Command:
    """Give a `command` the options of `ClusterSettings`, and run it where they say."""

    @wraps(command)
    def call(scheduler: str | None = None, scratch: Path | None = None, **given: Any) -> None:
        from sizerun.runtime.executors import on_cluster

        with on_cluster(scheduler, scratch):
            command(**given)

    return taking(ClusterSettings)(call)


def check_results(
    tables: list[Path | None], report: Path | None, append: bool, inputs: Sequence[list[Path] | Path | None]
) -> None:
    """Refuse, before any work is done, the `tables` and the `report` that could not be written.

    With `append`, the report must be one of ours. None of them may replace one of the `inputs`.
    """
    from sizerun.io.writing import TABLE_ENDINGS, check_outputs
    from sizerun.report.page import PAGE_ENDINGS, parts_of

    check_outputs([*((table, TABLE_ENDINGS) for table in tables), (report, PAGE_ENDINGS)], inputs)
    if report and append:
        parts_of(report)
