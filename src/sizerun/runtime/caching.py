"""Whether a kernel's machine code may be kept on disk.

numba takes the first folder that it can write: `NUMBA_CACHE_DIR`, the one beside the source, or the user's cache. It
fails if there is none. What it finds there it unpickles, so the folder must be one that no other user could fill.
"""

import inspect
import os
import stat
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache


def can_cache(function: Callable[..., Any]) -> bool:
    """Whether numba has a safe folder for the machine code of a `function`."""
    try:
        folder = Path(FunctionCache(function).cache_path)
    except RuntimeError:
        return False
    is_chosen = bool(numba.config.CACHE_DIR) and folder.is_relative_to(numba.config.CACHE_DIR)
    is_beside_source = folder.parent == Path(inspect.getfile(function)).parent
    return is_chosen or is_beside_source or _is_private(folder)


@cache
def _is_private(folder: Path) -> bool:
    """A home may be shared, as where a container has `HOME=/tmp`. On Windows the cache is in the user's own profile."""
    if os.name == "nt":
        return True
    way = {*folder.parents, *folder.resolve().parents}
    # Under a sticky folder, such as /tmp, others can add entries but cannot replace ours.
    is_way_safe = all(_is_ours(one) and (_is_closed(one) or one.stat().st_mode & stat.S_ISVTX) for one in way)
    return is_way_safe and _is_ours(folder) and _is_closed(folder)


def _is_ours(path: Path) -> bool:
    return {path.lstat().st_uid, path.stat().st_uid} <= {0, os.geteuid()}


def _is_closed(path: Path) -> bool:
    """Whether only its owner can write there. Many systems give each user a group of their own, with the same id."""
    found = path.stat()
    others = stat.S_IWOTH if found.st_gid == found.st_uid else stat.S_IWOTH | stat.S_IWGRP
    return not found.st_mode & others
