"""Which column of an upload has each role: as the reader would find it, and as the planner has corrected it."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sizerun.errors import AmbiguousInputError, InputError
from sizerun.io import locations
from sizerun.io.by_cells import roles_by_cells
from sizerun.io.charts.reading import chart_sheets, read_charts
from sizerun.io.files import read_files
from sizerun.io.gathering import read_sheets
from sizerun.io.headers import assign_roles, find_header, spellings
from sizerun.io.orders.orders import ORDERS, RETURNS
from sizerun.io.planning.tables import PACKS, PLAN
from sizerun.io.products import catalog
from sizerun.io.roles import CHART, DETAILS
from sizerun.io.sales.ledger import PRICED_SALES, STOCK
from sizerun.io.schema import Schema
from sizerun.io.sheets import Sheet
from sizerun.messages import listed
from sizerun.server.db.tables import Row
from sizerun.server.settings import Reading
from sizerun.settings.reading import ReadOptions

_CATALOG = replace(catalog.SCHEMA, roles={**catalog.SCHEMA.roles, **DETAILS})
_CHART = Schema("size_chart", CHART)
_SCHEMAS = {
    one.name: one for one in (PRICED_SALES, STOCK, _CATALOG, locations.SCHEMA, PLAN, PACKS, ORDERS, RETURNS, _CHART)
}
_SHOWN_ROWS, _SHOWN_CHARACTERS = 4, 60


@dataclass(frozen=True)
class Preview:
    """The first rows of a file, and how its columns are understood."""

    name: str
    sheet: Sheet
    reading: Reading
    headers: dict[str, str | None]
    """The header that has each role, or None."""
    unclear: list[str]
    """The roles that several headers could have, and that the planner has not settled."""
    choices: dict[str, str]
    """What the reader must be told, as `ReadOptions.columns`."""

    @property
    def options(self) -> dict[str, Any]:
        """How a task is to read the file, as an entry of `ReadOptions.files`."""
        return self.reading.model_dump(exclude_none=True) | {"columns": self.choices}

    def to_dict(self) -> Row:
        """The preview as the API gives it."""
        rows = self.sheet.frame.head(_SHOWN_ROWS).rows()
        return {
            "name": self.name,
            "headers": self.sheet.frame.columns,
            "first_rows": [["" if cell is None else str(cell)[:_SHOWN_CHARACTERS] for cell in row] for row in rows],
            **self.reading.model_dump(),
            "columns": self.headers,
            "unclear": self.unclear,
        }


def preview_file(source: Path | Sheet, kind: str, reading: Reading) -> Preview:
    """Read the head of a `source` as a table of some `kind`. Refuses a `reading` that does not fit it.

    The workbench states every role, but the reader is told only where that overrules it. It may yet find what the
    file's headers do not show, such as the sizes of a wide table.
    """
    schema, stated = _SCHEMAS[kind], reading.model_dump(exclude_none=True)
    chosen: dict[str, str | None] = stated["columns"]
    if odd := [role for role in chosen if role not in schema.roles]:
        raise InputError(f'"{odd[0]}" is not a role in the {kind}. The roles are {", ".join(schema.roles)}')
    sheet = _head(source, schema, ReadOptions.among(stated))
    named = {role: _header(name, sheet) for role, name in chosen.items() if name}

    usual, _ = _assign_each(sheet, schema, {})
    moved = {header for role, header in named.items() if header != usual.get(role)}
    choices = {role: header for role, header in named.items() if header in moved}  # a header may have two roles
    found, unclear = _assign_each(sheet, schema, choices)
    denied = [role for role in chosen if role not in named and (role in found or role in unclear)]
    headers = {role: None if role in denied else found.get(role) for role in schema.roles}
    unsettled = [role for role in unclear if role not in denied]
    return Preview(source.name, sheet, reading, headers, unsettled, choices | dict.fromkeys(denied, ""))


def as_it_stands(path: Path, kind: str, reading: Reading, *, head: bool = False) -> list[Sheet]:
    """The sheets, or only each `head`, of a `kind` of table at a `path`, by some `reading` but not yet understood."""
    options = ReadOptions.among(reading.model_dump(exclude_none=True))
    files = read_files(path, kind, spellings(_SCHEMAS[kind].roles, options), options, head=head)
    return [sheet for sheets in files for sheet in sheets]


def _head(source: Path | Sheet, schema: Schema, options: ReadOptions) -> Sheet:
    """The file's first rows as an ordinary table, with the roles that its format or its cells settle."""
    if schema is _CHART:
        read_charts(source, options)  # it is small, so its faults can be told at once
        return chart_sheets(source, options)[0]
    sheet = read_sheets(source, schema, options, head=True)[0]
    if not sheet.format:
        with suppress(AmbiguousInputError):
            by_cells = roles_by_cells(sheet, assign_roles(sheet, schema.roles, ReadOptions()), schema, ReadOptions())
            return replace(sheet, roles=by_cells[0])
    return sheet


def _header(name: str, sheet: Sheet) -> str:
    if not (header := find_header(name, sheet.frame.columns)):
        raise InputError(f'{sheet.name} has no header "{name}". It has {listed(sheet.frame.columns, 20)}')
    return header


def _assign_each(sheet: Sheet, schema: Schema, choices: dict[str, str]) -> tuple[dict[str, str], list[str]]:
    """The headers of the roles that are clear, and the roles that are not. The reader would stop at the first."""
    roles, options = schema.roles, ReadOptions(columns=choices)
    settled = {role: roles[role] for role in (*sheet.roles, *choices) if role in roles}
    found, unclear = dict[str, str](), []
    for role in roles:
        try:
            found |= assign_roles(sheet, settled | {role: roles[role]}, options)
        except AmbiguousInputError:
            unclear.append(role)
    return found, unclear
