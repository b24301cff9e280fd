"""Which of a table's columns has each role."""

import re
from collections.abc import Collection, Iterable

import polars as pl

from sizerun.data.text import plain
from sizerun.errors import AmbiguousInputError, InputError
from sizerun.io.roles import ALL_ROLES, Roles
from sizerun.io.sheets import Sheet
from sizerun.messages import Setting, column, listed
from sizerun.settings.reading import ReadOptions


def chosen_headers(options: ReadOptions, roles: Collection[str] = ALL_ROLES) -> dict[str, list[str]]:
    """The headers that the `options` give to each role. Refuses a name that is none of the `roles`."""
    chosen = {}
    for name, headers in options.columns.items():
        role = next((role for role in roles if plain(role) == plain(name).replace("color", "colour")), None)
        if role is None:
            raise InputError(Setting("columns"), f': "{name}" is not a role. The roles are {", ".join(roles)}')
        chosen[role] = [headers] if isinstance(headers, str) else list(headers)
    return chosen


def check_chosen(options: ReadOptions, headers: list[str]) -> None:
    """Refuse a header that the `options` give a role to, if it is none of the `headers`."""
    for role, wanted in chosen_headers(options).items():
        for header in wanted:
            if header and not find_header(header, headers):
                raise InputError(column(role, header), f": no such header. There are {listed(headers, 20)}")


def spellings(roles: Roles, options: ReadOptions) -> set[str]:
    """Every header that would be understood, for some `roles` or by the user's `options`."""
    own = {plain(header) for headers in chosen_headers(options).values() for header in headers if header}
    return own.union(*(tier for tiers in roles.values() for tier in tiers))


def find_header(name: str, headers: Iterable[str]) -> str | None:
    """The one of the `headers` that the user means by `name`."""
    alike = [header for header in headers if plain(header) == plain(name)]
    return name if name in alike else next(iter(alike), None)


def assign_roles(sheet: Sheet, roles: Roles, options: ReadOptions) -> dict[str, str]:
    """The header of a `sheet` for each of some `roles`: as the `options` say, or its format, or the usual spellings."""
    frame = sheet.frame
    chosen = {role: [header] for role, header in sheet.roles.items()} | chosen_headers(options)
    found = {
        role: header
        for role, wanted in chosen.items()
        for header in (find_header(one, frame.columns) for one in reversed(wanted) if one)
        if header and role in roles
    }
    known = set[str]().union(*(tier for tiers in roles.values() for tier in tiers))
    free = {
        header: {plain(header)} & known or forms_of(header) for header in frame.columns if header not in found.values()
    }
    for role, tiers in roles.items():
        if role in found or "" in chosen.get(role, ()):
            continue
        for tier in tiers:
            if fits := [header for header, forms in free.items() if forms & tier]:
                found[role] = _only_one(frame, fits, role, sheet.name)
                break
    return {role: found[role] for role in roles if role in found}


def forms_of(header: str) -> set[str]:
    """The `plain` names that a `header` may stand for. A bracketed unit, as in `Quantity (pcs)`, is no part of one."""
    return {plain(header), plain(re.sub(r"\((?![^)]*[%$€£]).*?\)", "", header))}


def _only_one(frame: pl.DataFrame, fits: list[str], role: str, name: str) -> str:
    filled = [header for header in fits if frame[header].count()] or fits
    if role == "store":  # a branch holds sites, where a file has both
        filled = [header for header in filled if not plain(header).startswith("branch")] or filled
    if role == "date":  # the two ends of one week
        filled = [header for header in filled if "end" not in plain(header)] or filled
    if any(not frame[header].equals(frame[filled[0]]) for header in filled[1:]):
        raise AmbiguousInputError(
            f"{name}: more than one column could be the {role}: {listed(filled)}. Choose one with ",
            column(role, filled[0]),
        )
    return filled[0]


def level_column(name: str) -> str:
    """Our name for a level with a `name` that is no role. The mark keeps it apart from those that have."""
    return f"@{plain(name)}"
