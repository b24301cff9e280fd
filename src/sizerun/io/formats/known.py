"""The exports that are known. To add one, write a `Format` in its maker's file."""

from dataclasses import replace

import polars as pl

from sizerun.errors import InputError
from sizerun.io.formats import amazon, shopify, square, woocommerce
from sizerun.io.formats.export import AT, SPARE, Format
from sizerun.io.sheets import Sheet

FORMATS = [*shopify.FORMATS, *woocommerce.FORMATS, *amazon.FORMATS, *square.FORMATS]
_NEVER_GUESSED = ("sales", "stock", "orders")  # from an export of something else, these would have plausible figures


def format_of(sheet: Sheet) -> Format | None:
    """The export that a `sheet` is, if it is one."""
    return next((one for one in FORMATS if one.fits(sheet.frame)), None)


def made_ordinary(sheet: Sheet, table: str) -> Sheet:
    """A `sheet` that is a known export, as an ordinary `table` of some kind. Any other is returned as it is."""
    if sheet.format or not (export := format_of(sheet)):
        return sheet
    if export.tables and table not in export.tables:
        if table in _NEVER_GUESSED:
            raise InputError(f"{sheet.name}: is {export.name}, which gives the {export.tables[0]} and not the {table}")
        return sheet
    frame, roles = export.make_ordinary(sheet.frame.with_row_index(AT), table)
    origins = sheet.traced()[frame[AT]].with_columns(spare=frame[SPARE] if SPARE in frame else pl.col("spare"))
    witnesses = sheet.witnesses and int((frame[AT] >= sheet.frame.height - sheet.witnesses).sum())
    frame, roles = frame.drop(AT, SPARE, strict=False), {**sheet.roles, **roles}
    return replace(sheet, frame=frame, roles=roles, origins=origins, witnesses=witnesses, format=export.name)
