"""How to read a shop's tables, where the tables do not say."""

import json
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from sizerun.errors import InputError
from sizerun.messages import Setting
from sizerun.settings.fields import Settings, setting

DateOrder = Literal["dmy", "mdy", "ymd"]

TABLES = (
    *("sales", "stock", "catalog", "stores", "orders", "returns", "queries", "size_chart", "examples"),
    *("curves", "plan", "packs", "overrides", "current", "flags", "delivery"),
)
OF_ONE_FILE = ("columns", "date_order", "decimal", "encoding", "sheet", "size_pattern")
OF_ALL_FILES = ("where", "size_order")

FILTERED = ("sales", "orders", "plan")
"""The tables that may have conditions of their own."""

_reading = partial(setting, topic="Reading the files")


def _several(given: str | Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _sizes(given: str | Sequence[str]) -> list[str]:
    if isinstance(given, str):
        given = given.split(";" if ";" in given else ",")
    return [str(size).strip() for size in given if str(size).strip()]


def _headers_by_role(given: Mapping[str, str | Sequence[str]] | Sequence[str]) -> dict[str, list[str]]:
    if isinstance(given, Mapping):
        return {role: _several(headers or "") for role, headers in given.items()}
    chosen: dict[str, list[str]] = {}
    for text in _several(given):
        role, equals, header = text.partition("=")
        if not equals:
            raise InputError(Setting("columns"), f' has "{text}". Write it as ROLE=HEADER, such as "units=Qty Sold"')
        chosen.setdefault(role.strip(), []).append(header.strip())
    return chosen


def _options_by_table(given: Mapping[str, Mapping[str, Any]] | Sequence[str]) -> dict[str, dict[str, Any]]:
    tables = {table: dict(own) for table, own in given.items()} if isinstance(given, Mapping) else {}
    for text in () if isinstance(given, Mapping) else _several(given):
        table, _, choice = text.partition(":")
        name, equals, value = choice.partition("=")
        if not equals:
            raise InputError(Setting("files"), f' has "{text}". Write it like "stock:date-order=mdy"')
        own, name = tables.setdefault(table.strip().lower().replace("-", "_"), {}), name.strip().replace("-", "_")
        if name in ("column", "where"):
            own.setdefault(name.replace("column", "columns"), []).append(value)
        else:
            own[name] = value.strip()
    for table, own in tables.items():
        for names, known in (({table}, TABLES), (own.keys(), (*OF_ONE_FILE, *["where"] * (table in FILTERED)))):
            if odd := set(names) - set(known):
                raise InputError(Setting("files"), f' has "{min(odd)}", which is none of {", ".join(known)}')
        if own.get("columns"):
            own["columns"] = _headers_by_role(own["columns"])
        if "where" in own:
            own["where"] = _several(own["where"])
    return tables


@dataclass(frozen=True)
class ReadOptions(Settings):
    """How to read the tables of any task."""

    columns: Mapping[str, str | Sequence[str]] = _reading(
        (),
        "The header that has a role, such as 'units=Qty Sold'. An empty header says that no column has it.",
        form="ROLE=HEADER",
        parse=_headers_by_role,
        repeatable=True,
    )
    where: Sequence[str] = _reading(
        (),
        "Keep the rows that meet this, such as 'channel!=wholesale'.",
        form="CONDITION",
        parse=_several,
        repeatable=True,
    )
    size_pattern: str | None = _reading(None, r"Cuts the size out of a SKU or title, such as '(\d\d)$'.", form="REGEX")
    size_order: Sequence[str] = _reading(
        (), "Sizes from the smallest, with commas or semicolons between.", form="SIZES", parse=_sizes
    )
    date_order: DateOrder | None = _reading(None, "The order of day, month and year.")
    decimal: Literal[".", ","] | None = _reading(None, "The decimal mark.")
    encoding: str | None = _reading(None, "That of a text file whose names come out garbled, as cp1250.", form="NAME")
    sheet: Sequence[str] = _reading(
        (), "The sheet to read in a workbook, or each of its parts.", form="NAME", parse=_several, repeatable=True
    )
    files: Mapping[str, Mapping[str, Any]] = _reading(
        (),
        "One of these options for one table alone, such as 'stock:date-order=mdy'.",
        form="TABLE:OPTION=VALUE",
        parse=_options_by_table,
        repeatable=True,
    )

    settings: Path | None = _reading(None, "A file of these options, as inspect saves it. Those given here win.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.settings:
            saved = _load(Path(self.settings))
            files = {
                table: _laid_over(saved.files.get(table, {}), self, table) for table in {*saved.files, *self.files}
            }
            both = {"columns": {**saved.columns, **self.columns}, "where": [*saved.where, *self.where], "files": files}
            for name, *_ in self.declared():
                object.__setattr__(self, name, both.get(name, getattr(self, name) or getattr(saved, name)))
            object.__setattr__(self, "settings", None)

    def to_toml(self) -> str:
        """The options as a file of `settings`."""
        shared = {name: getattr(self, name) for name in (*OF_ALL_FILES, *OF_ONE_FILE)}
        tables = (f"\n[{table}]\n{_toml_lines(own)}" for table, own in self.files.items() if any(own.values()))
        return "".join(["# How sizerun reads this shop's files.\n", _toml_lines(shared), *tables])

    def for_table(self, table: str) -> "ReadOptions":
        """The options with those that `files` has for one `table` laid over them."""
        if table not in self.files:
            return self
        own = {name: value for name, value in self.files[table].items() if value}
        own["columns"] = {**self.columns, **own.get("columns", {})}
        own["where"] = self.with_conditions_of(table).where
        return replace(self, **own)

    def with_conditions_of(self, table: str) -> "ReadOptions":
        """The options for a task whose rows are those of a `table`, which may have conditions of its own."""
        return replace(self, where=list(dict.fromkeys([*self.where, *self.files.get(table, {}).get("where", ())])))


def _load(path: Path) -> ReadOptions:
    try:
        saved = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        files = {table: saved.pop(table) for table in TABLES if table in saved}
        if odd := saved.keys() - {*OF_ONE_FILE, *OF_ALL_FILES}:
            raise InputError(f'{path.name}: "{min(odd)}" is no option for reading, nor a table')
        options = ReadOptions(**saved, files=files)
        for own in (options, *map(options.for_table, files)):
            texts = own.size_pattern, own.encoding, *own.where, *own.sheet, *chain(*own.columns.values())
            if not all(isinstance(text, str | None) for text in texts):
                raise TypeError("every value is text, in quotation marks")
    except (OSError, ValueError, TypeError, AttributeError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"{path.name}: is no file of settings that can be read ({error})") from error
    return options


def _laid_over(saved: Mapping[str, Any], given: ReadOptions, table: str) -> dict[str, Any]:
    """What was `saved` for a `table`, as far as nothing that is `given` says otherwise."""
    own = given.files.get(table, {})
    columns = {role: one for role, one in saved.get("columns", {}).items() if role not in given.columns}
    kept = {name: value for name, value in saved.items() if name == "where" or not getattr(given, name)}
    return {**kept, **own, "columns": columns | own.get("columns", {})}


def _toml_lines(options: Mapping[str, Any]) -> str:
    """JSON's texts and lists are TOML's too."""
    write = partial(json.dumps, ensure_ascii=False)
    lines = [f"{name} = {write(value)}\n" for name, value in options.items() if value and name != "columns"]
    for role, headers in options.get("columns", {}).items():
        key, value = role if role.isidentifier() else write(role), headers if headers[1:] else headers[0]
        lines.append(f"columns.{key} = {write(value)}\n")
    return "".join(lines)
