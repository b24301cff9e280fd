"""The exceptions that sizerun raises. Each message says what, where, and what to do."""


class SizerunError(Exception):
    """The base of all our exceptions. The command line prints these without a traceback."""


class InputError(SizerunError, ValueError):
    """A table or an option cannot be used as it is."""


class AmbiguousInputError(InputError):
    """A table can be read in two ways. The message names the option that settles it."""


class OutputError(SizerunError):
    """A result cannot be written where it was asked for."""
