"""Shops' files in, checked tables out; and results back into files."""

from sizerun.tables.catalog import Catalog
from sizerun.tables.files import Source
from sizerun.tables.history import History, read_history
from sizerun.tables.lines import Orders
from sizerun.tables.notes import Note
from sizerun.tables.options import ReadArguments, ReadOptions
from sizerun.tables.orders import read_orders
from sizerun.tables.outcomes import OUTCOMES
from sizerun.tables.queries import read_queries
from sizerun.tables.styles import read_styles

__all__ = [
    "OUTCOMES",
    "Catalog",
    "History",
    "Note",
    "Orders",
    "ReadArguments",
    "ReadOptions",
    "Source",
    "read_history",
    "read_orders",
    "read_queries",
    "read_styles",
]
