"""The planner's files: one of each kind, with the columns that they confirmed."""

import re
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal, get_args

import polars as pl

from sizerun.data.text import plain
from sizerun.errors import AmbiguousInputError, InputError, NotFoundError
from sizerun.io import plans, roles
from sizerun.io.files import Sheet, check_unpacked, read_sheet
from sizerun.io.formats.shopify import is_orders_export
from sizerun.io.headers import assign_roles, find_header, spellings
from sizerun.messages import listed
from sizerun.settings.reading import ReadOptions
from sizerun.shop.database import Row
from sizerun.shop.records import Reading, Spelling, Upload
from sizerun.shop.state import Shop

Kind = Literal["sales", "stock", "catalog", "plan", "packs", "orders", "returns"]

ARRIVING = ".arriving"
MOST_UNPACKED = 2**29
ENDINGS = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet")
_ROLES: dict[str, roles.Roles] = {
    "sales": {role: tiers for role, tiers in roles.SALES.items() if role != "price"},
    "stock": roles.STOCK,
    "catalog": roles.STYLES,
    "plan": plans.PLAN.roles,
    "packs": plans.PACKS.roles,
    "orders": roles.ORDERS,
    "returns": roles.RETURNS,
}
_SHOWN_ROWS = 4


def files(shop: Shop) -> dict[str, Upload]:
    """Those that were uploaded, and else the folder's own. Its orders are not used: they may hold erased customers."""
    own = {kind: Upload(name=f"{kind}.csv") for kind in get_args(Kind) if kind not in ("orders", "returns")}
    known = own | shop.settings.files
    return {kind: upload for kind, upload in known.items() if upload and path_of(shop, upload).is_file()}


def path_of(shop: Shop, upload: Upload) -> Path:
    return shop.folder / "uploads" / upload.id / upload.name if upload.id else shop.folder / upload.name


@contextmanager
def receiving(shop: Shop, name: str, spelling: Spelling) -> Iterator[Upload]:
    """Yield an upload to write and `accept`. Nothing is left of it if that fails."""
    stem, dot, ending = re.split(r"[/\\]", name)[-1].rpartition(".")
    if (dot + ending).lower() not in ENDINGS:
        raise InputError(f"A file's name must end in one of {', '.join(ENDINGS)}")
    safe = re.sub(r"[^\w -]", "_", stem)[:50]
    upload = Upload(
        id=secrets.token_hex(8), name=f"{safe or 'file'}.{ending}", reading=Reading(**dict(spelling)), time=time.time()
    )
    with shop.changing(counted=False):
        (folder := path_of(shop, upload).parent).mkdir(0o700, parents=True)
        (folder / ARRIVING).touch()
    try:
        yield upload
        (folder / ARRIVING).unlink()
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def accept(shop: Shop, kind: Kind, upload: Upload) -> Row:
    """Keep a file if it can be read. Returns its `preview`."""
    check_unpacked(path_of(shop, upload), MOST_UNPACKED)
    sheet = _sheet(shop, kind, upload, head=True)
    customers = set().union(*roles.ORDERS["customer"])
    upload.personal = kind in ("orders", "returns") or not customers.isdisjoint(map(plain, sheet.frame.columns))
    shown = _preview(kind, upload, sheet)
    with shop.changing() as change:
        change.settings.files[kind] = upload
        if kind == "sales":  # the folder's own stock goes with its own sales
            change.settings.files.setdefault("stock", None)
    return shown


def preview(shop: Shop, kind: Kind, reading: Reading | None = None) -> Row:
    """The file's first rows, and the header that has each role. A `reading` is stored if it can be followed."""
    if not (upload := files(shop).get(kind)):
        raise NotFoundError(f"There is no {kind} file")
    upload = upload.model_copy(update={"reading": reading or upload.reading})
    shown = _preview(kind, upload, _sheet(shop, kind, upload, head=True))
    if reading:
        with shop.changing() as change:
            change.settings.files[kind] = upload
    return shown


def remove(shop: Shop, kind: Kind) -> None:
    with shop.changing() as change:
        change.settings.files[kind] = None


def confirmed(shop: Shop, kind: str, upload: Upload) -> Sheet:
    """The table, with headers that say what the planner confirmed. A choice for one file cannot touch another."""
    sheet = _sheet(shop, kind, upload)
    guessed, headers = _guess(kind, sheet)[0], sheet.frame.columns
    chosen = guessed | _chosen(kind, upload, headers)
    names, taken = dict[str, str](), set(chosen.values())
    for role in (role for role in upload.reading.columns if chosen[role] != guessed.get(role, "")):
        usual = set().union(*_ROLES[kind][role])
        names |= {
            one: f"unused {one}"
            for one in headers
            if one not in taken and (plain(one) in usual or one == guessed.get(role))
        }
    kept = {header: header for role, header in guessed.items() if chosen[role] == header}
    columns = {names.get(one, one): sheet.frame[one] for one in headers if one in kept or one not in taken}
    for role, header in chosen.items():
        if header and header != guessed.get(role):
            columns[role if plain(role) in set().union(*_ROLES[kind][role]) else min(_ROLES[kind][role][0])] = (
                sheet.frame[header]
            )
    return replace(sheet, frame=pl.DataFrame(columns))


def _sheet(shop: Shop, kind: str, upload: Upload, *, head: bool = False) -> Sheet:
    options = ReadOptions(encoding=upload.reading.encoding, sheet=upload.reading.sheet or ())
    return read_sheet(path_of(shop, upload), kind, spellings(_ROLES[kind], options), options, head=head)


def _chosen(kind: str, upload: Upload, headers: list[str]) -> dict[str, str | None]:
    for role, header in upload.reading.columns.items():
        if role not in _ROLES[kind]:
            raise InputError(f'"{role}" is not a role in the {kind}. The roles are {", ".join(_ROLES[kind])}')
        if header and not find_header(header, headers):
            raise InputError(f'{upload.name} has no header "{header}". It has {listed(headers, 20)}')
    return {role: header and find_header(header, headers) for role, header in upload.reading.columns.items()}


def _guess(kind: str, sheet: Sheet) -> tuple[dict[str, str | None], list[str]]:
    """The header for each role, and the roles that several headers could have."""
    found, unclear = dict[str, str | None](), []
    for role, tiers in _ROLES[kind].items():
        try:
            found[role] = assign_roles(sheet.frame, {role: tiers}, ReadOptions(), sheet.name).get(role)
        except AmbiguousInputError:
            unclear.append(role)
    if is_orders_export(sheet) and kind == "orders":
        found |= {"id": None, "order": find_header("Name", sheet.frame.columns)}
        unclear = [role for role in unclear if role not in found]
    return found, unclear


def _preview(kind: str, upload: Upload, sheet: Sheet) -> Row:
    (guessed, unclear), head = _guess(kind, sheet), sheet.frame.head(_SHOWN_ROWS)
    chosen = _chosen(kind, upload, head.columns)
    return {
        "name": upload.name,
        "headers": head.columns,
        "first_rows": [["" if cell is None else str(cell)[:60] for cell in row] for row in head.iter_rows()],
        **upload.reading.model_dump(),
        "columns": dict.fromkeys(_ROLES[kind]) | guessed | chosen,
        "unclear": [role for role in unclear if role not in chosen],
    }
