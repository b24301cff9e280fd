"""How to read a shop's tables, where the tables do not say."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from sizerun.errors import InputError
from sizerun.messages import Setting
from sizerun.settings.fields import Settings, setting

DateOrder = Literal["dmy", "mdy", "ymd"]

TABLES = (
    *("sales", "stock", "catalog", "stores", "orders", "returns", "queries", "examples"),
    *("curves", "plan", "packs", "overrides", "current", "flags", "delivery"),
)
OF_ONE_FILE = ("columns", "date_order", "decimal", "encoding", "sheet", "size_pattern")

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
        own, name = tables.setdefault(table.strip().lower(), {}), name.strip().replace("-", "_")
        if name == "column":
            own.setdefault("columns", []).append(value)
        else:
            own[name] = value.strip()
    for table, own in tables.items():
        for names, known in (({table}, TABLES), (own.keys(), OF_ONE_FILE)):
            if odd := set(names) - set(known):
                raise InputError(Setting("files"), f' has "{min(odd)}", which is none of {", ".join(known)}')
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
    encoding: str | None = _reading(None, "For text that is not UTF-8, UTF-16 or Windows-1252.", form="NAME")
    sheet: Sequence[str] = _reading(
        (), "The sheet to read in a workbook.", form="NAME", parse=_several, repeatable=True
    )
    files: Mapping[str, Mapping[str, Any]] = _reading(
        (),
        "One of these options for one table alone, such as 'stock:date-order=mdy'.",
        form="TABLE:OPTION=VALUE",
        parse=_options_by_table,
        repeatable=True,
    )

    def for_table(self, table: str) -> "ReadOptions":
        """The options with those that `files` has for one `table` laid over them."""
        if table not in self.files:
            return self
        own = {name: value for name, value in self.files[table].items() if value}
        own["columns"] = {**self.columns, **_headers_by_role(own.get("columns", {}))}
        return replace(self, **own)
