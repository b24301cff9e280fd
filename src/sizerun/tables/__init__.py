"""Shops' files in, checked tables out; and results back into files."""

from sizerun.tables.files import Source
from sizerun.tables.history import History, read_history
from sizerun.tables.notes import Note
from sizerun.tables.options import ReadArguments, ReadOptions

__all__ = ["History", "Note", "ReadArguments", "ReadOptions", "Source", "read_history"]
