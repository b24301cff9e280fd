"""The exceptions that sizerun raises. Each message says what, where, and what to do."""

import platform
from collections.abc import Iterator
from contextlib import contextmanager

from sizerun.messages import Piece, Wording, as_keyword, worded


class SizerunError(Exception):
    """The base of all our exceptions. The command line prints these without a traceback.

    Its arguments are the pieces of its message: text, and the settings that it names.
    """

    def __init__(self, *pieces: Piece) -> None:
        super().__init__(*pieces)

    def __str__(self) -> str:
        return self.worded(as_keyword)

    def worded(self, wording: Wording) -> str:
        """The message, with its settings in the `wording` of an interface."""
        return worded(self.args, wording)


class InputError(SizerunError, ValueError):
    """A table or an option cannot be used as it is."""


class AmbiguousInputError(InputError):
    """A table can be read in two ways. The message names the setting that settles it."""


class NothingLeftError(InputError):
    """Every row of a table was left out, such as for being cancelled."""


class OutputError(SizerunError):
    """A result cannot be written where it was asked for."""


class ClusterError(SizerunError):
    """A cluster cannot do the work."""


class NotReadyError(SizerunError):
    """A shop lacks the model or the file that a request needs."""


class NotFoundError(SizerunError):
    """A shop has nothing by the name that a request gave."""


class MissingExtraError(SizerunError, ImportError):
    """A part needs libraries that are not installed."""


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Around the imports that an `extra` provides."""
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name == "torch" and (platform.system(), platform.machine()) == ("Darwin", "x86_64"):
            raise MissingExtraError(
                "This needs PyTorch, which is not built for Intel Macs. Run it on Linux, Windows or Apple silicon, "
                "where Python must be the arm64 build"
            ) from error
        raise MissingExtraError(
            f'This needs {error.name}, which comes with the {extra} extra: pip install "sizerun[{extra}]", '
            f'or ".[{extra}]" in a clone'
        ) from error
