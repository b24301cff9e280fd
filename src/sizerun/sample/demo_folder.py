"""The demo's folder. It keeps a digest of each file that the demo wrote, so that no other is ever replaced."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from sizerun.errors import OutputError
from sizerun.runtime.storage import replacing

DIGESTS = ".sizerun-demo.json"

_CURE = "Name a new or empty folder"


def check_replaceable(folder: Path, names: Sequence[str]) -> None:
    """Refuse a folder that is not the demo's, or where it would replace a file that is not as the demo left it.

    Args:
        folder: The demo's. It need not exist.
        names: The files and whole folders in it that are to be written.
    """
    written = _recorded(folder)
    for name, digest in _digests(folder, names).items():
        if name not in written:
            raise OutputError(f"{folder / name}: is not the demo's, and would be replaced. {_CURE}, or move it away")
        if digest != written[name]:
            problem = "has changed since the demo wrote it, and would be replaced"
            raise OutputError(f"{folder / name}: {problem}. {_CURE}, or move it away")
    if not (folder / DIGESTS).is_file() and any(path.name != ".DS_Store" for path in folder.glob("*")):
        raise OutputError(f"{folder}: holds other files, which the demo's would be mixed up with. {_CURE}")


@contextmanager
def writing(folder: Path, names: Sequence[str]) -> Iterator[None]:
    """Around writing some files: check them first, and record them afterwards, even if only some were written.

    Args:
        folder: The demo's.
        names: The files and whole folders in it that the block may write.
    """
    check_replaceable(folder, names)
    try:
        yield
    finally:
        if written := _recorded(folder) | _digests(folder, names):
            with replacing(folder / DIGESTS) as scratch:
                scratch.write_text(json.dumps(written, indent=1), encoding="utf-8")


def _recorded(folder: Path) -> dict[str, str]:
    """A record that cannot be read vouches for nothing."""
    try:
        return dict(json.loads((folder / DIGESTS).read_text(encoding="utf-8")))
    except (OSError, ValueError, TypeError):
        return {}


def _digests(folder: Path, names: Sequence[str]) -> dict[str, str]:
    """Of all that lies under the names, by its path in the folder."""
    found = {}
    for path in (folder / name for name in names):
        whole_folder = path.is_dir() and not path.is_symlink() and not path.suffix
        for one in sorted(path.iterdir()) if whole_folder else [path]:
            if one.name != ".DS_Store" and (one.exists() or one.is_symlink()):
                found[one.relative_to(folder).as_posix()] = _digest(one)
    return found


def _digest(path: Path) -> str:
    """The demo writes no links, and no folders inside its models, so these match no record."""
    if path.is_symlink() or not path.is_file():
        return "not a file"
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise OutputError(f"{path}: cannot be read ({error.strerror}). {_CURE}") from error
