"""What `inspect` gives."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

import polars as pl

from sizerun.messages import counted
from sizerun.notes import Note
from sizerun.results import Tables
from sizerun.runtime.storage import replacing
from sizerun.settings.reading import ReadOptions

_COLUMNS = {
    **dict.fromkeys(["file", "kind", "format"], pl.String()),
    "rows": pl.Int64(),
    **dict.fromkeys(["units", "units_left_out"], pl.Float64()),
    "problem": pl.String(),
}


@dataclass(frozen=True)
class InspectedFile:
    """One file, or one sheet of a workbook."""

    name: str
    kinds: list[str] = field(default_factory=list)
    """The tables that it could be. It was read as the first."""
    format: str | None = None
    """The maker's export that it is."""
    rows: int = 0
    columns: dict[str, str] = field(default_factory=dict)
    """The header that has each role."""
    unused: list[str] = field(default_factory=list)
    """The other headers."""
    units: float | None = None
    units_left_out: float | None = None
    """Of sales."""
    notes: list[Note] = field(default_factory=list)
    problem: Note | None = None
    """Why it cannot be read."""

    @property
    def kind(self) -> str | None:
        """The table that it was read as."""
        return next(iter(self.kinds), None)


@dataclass(frozen=True, repr=False)
class Inspection(Tables):
    """What `inspect` found."""

    files: list[InspectedFile]
    notes: list[Note]
    """On the files together. A warning is something that does not match."""
    problems: list[Note]
    """Why they cannot be used together."""
    choices: ReadOptions
    """The options that were given, for the tables that they concern, and the order of dates that the files show."""

    def _headline(self) -> str:
        problems = len(self.problems) + self.table["problem"].count()
        return f"{counted(len(self.files), 'file')}, {counted(problems, 'problem')}"

    @property
    def table(self) -> pl.DataFrame:
        """A row for each file."""
        rows = [
            vars(one) | {"file": one.name, "kind": one.kind, "problem": one.problem and one.problem.text}
            for one in self.files
        ]
        return pl.DataFrame([{name: row[name] for name in _COLUMNS} for row in rows], _COLUMNS)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the `choices` to a `path`, for the keyword `settings` of any task."""
        with replacing(Path(path)) as scratch:
            scratch.write_text(self.choices.to_toml(), encoding="utf-8")
