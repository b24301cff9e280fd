"""What every result can do in a notebook: show itself, become a pandas frame, draw a chart, and be saved."""

import os
from dataclasses import fields
from html import escape
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import polars as pl

from sizerun.errors import InputError, needing
from sizerun.messages import as_keyword, counted
from sizerun.notes import Note
from sizerun.runtime.storage import read_manifest, saving, undamaged

if TYPE_CHECKING:
    import altair as alt

VERSION = 1
"""Of the format that results are saved in."""

_ROWS_SHOWN = 10


class Tables:
    """Some tables, with notes on them."""

    TABLES: ClassVar[tuple[str, ...]] = ("table",)
    """The attributes that are tables, the main one first."""

    notes: list[Note]

    def to_pandas(self, table: str | None = None) -> Any:
        """The main table as a pandas frame, or another `table` of those in `TABLES`."""
        if table and table not in self.TABLES:
            raise InputError(f'table="{table}" is not one of {", ".join(self.TABLES)}')
        with needing("all"):
            return getattr(self, table or self.TABLES[0]).to_pandas()

    def _headline(self) -> str:
        return counted(getattr(self, self.TABLES[0]).height, "row")

    def __repr__(self) -> str:
        warnings = sum(note.warning for note in self.notes)
        caution = f"; {counted(warnings, 'warning')}" if warnings else ""
        return f"<{type(self).__name__}: {self._headline()}{caution}>"

    def _repr_html_(self) -> str:
        name = self.TABLES[0]
        table = getattr(self, f"lazy_{name}" if hasattr(type(self), f"lazy_{name}") else name)
        with pl.Config(tbl_hide_dataframe_shape=True, tbl_hide_column_data_types=True, float_precision=3):
            head = table.lazy().head(_ROWS_SHOWN).collect()._repr_html_()
        notes = sorted(self.notes, key=lambda note: not note.warning)
        items = "".join(f"<li>{'<b>Warning:</b> ' * note.warning}{escape(note.text)}</li>" for note in notes)
        tables = ", ".join(f"<code>.{one}</code>" for one in self.TABLES)
        return (
            f"<p><b>{type(self).__name__}:</b> {escape(self._headline())}</p>{head}"
            f"<p>Up to {_ROWS_SHOWN} rows of <code>.{name}</code>. Its tables are {tables}.</p><ul>{items}</ul>"
        )


class Result(Tables):
    """Tables that also have a chart, and can be saved."""

    def chart(self, **levels: str) -> "alt.TopLevelMixin":
        """Its main chart, in Altair. For curves and buys, `levels` choose which, as in `group="Jeans"`."""
        drawn: alt.TopLevelMixin = import_module("sizerun.report.notebook").chart(self, levels)  # a higher part's job
        return drawn

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write it to a `folder`, as Parquet and JSON. It replaces only a saved result of its own kind."""
        parts = self._parts()
        tables = {name: part for name, part in parts.items() if isinstance(part, pl.DataFrame | pl.LazyFrame)}
        about = {name: part for name, part in parts.items() if name not in tables}
        about["notes"] = [note.to_dict(as_keyword) for note in self.notes]
        with saving(Path(folder), type(self).__name__, VERSION, {"about": about, "tables": list(tables)}) as scratch:
            for name, table in tables.items():
                table.lazy().sink_parquet(scratch / f"{name}.parquet")

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        """The result that was saved to a `folder`."""
        folder = Path(folder)
        manifest = read_manifest(folder, cls.__name__, VERSION)
        with undamaged(folder, "result", "Save it again"):
            paths = {name: folder / f"{Path(name).name}.parquet" for name in manifest["tables"]}
            tables = {name: pl.read_parquet(path, glob=False) for name, path in paths.items()}
            notes = [Note.from_dict(note) for note in manifest["about"]["notes"]]
            return cls._from_parts(manifest["about"] | tables | {"notes": notes})

    def _parts(self) -> dict[str, Any]:
        """What is saved: tables, and values that JSON can hold."""
        own: Any = self
        return {one.name: getattr(self, one.name) for one in fields(own) if one.repr}

    @classmethod
    def _from_parts(cls, parts: dict[str, Any]) -> Self:
        return cls(**parts)
