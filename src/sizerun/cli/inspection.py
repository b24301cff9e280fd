"""`sizerun inspect`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sizerun.cli import options
from sizerun.cli.terminal import say, say_notes
from sizerun.messages import counted, listed
from sizerun.settings.reading import ReadOptions

if TYPE_CHECKING:
    from sizerun.io.inspection.result import InspectedFile


@options.taking(ReadOptions)
def inspect(
    tables: Annotated[list[Path], typer.Argument(metavar="FILES", help="A shop's tables, or folders or zips of them.")],
    save: Annotated[Path | None, typer.Option(help="A .toml file to keep the options in, for --settings.")] = None,
    **keywords: Any,
) -> None:
    """Show how each file is understood, and what does not match between them."""
    from sizerun.io.inspection.inspecting import inspect
    from sizerun.io.writing import check_outputs

    check_outputs([(save, [".toml"])], [path for path in tables if not path.is_dir()])
    found = inspect(tables, **keywords)
    for file in found.files:
        _describe(file)
    if found.notes or found.problems:
        say("Together", bold=True)
        say_notes([*found.notes, *found.problems])
    if save:
        found.save(save)
        say(f"Wrote {save}. Give it to any command with --settings {save}.")
    if found.problems or any(file.problem for file in found.files):
        raise typer.Exit(1)


def _describe(file: "InspectedFile") -> None:
    kind = f"{file.kinds[0]} ({file.format})" if file.format else next(iter(file.kinds), "not understood")
    say(f"{file.name}: {kind}" + f", {counted(file.rows, 'row')}" * bool(file.rows), bold=True)
    if file.kinds[1:]:
        say(f"  It could also be the {' or the '.join(file.kinds[1:])}.")
    width = max(map(len, [*file.columns, "not used"]))
    for role, header in file.columns.items():
        say(f"  {role:<{width}}  {header}")
    if file.unused:
        say(f"  {'not used':<{width}}  {listed(file.unused, 12)}")
    if file.units is not None:
        say(f"  {counted(file.units, 'unit')} used, and {file.units_left_out:,.0f} left out.")
    say_notes([*file.notes, *filter(None, [file.problem])])
    say()
