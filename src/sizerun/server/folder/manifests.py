"""The JSON file that describes a job's saved result, beside its tables of Parquet."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sizerun.errors import NotReadyError
from sizerun.notes import Note


def write_manifest(path: Path, version: int, notes: Iterable[Note], **about: object) -> None:
    """Write at a `path` the `version` of a result's format, its `notes`, and what else is known `about` it."""
    manifest = {"version": version, **about, "notes": [note.to_dict() for note in notes]}
    path.write_text(json.dumps(manifest), encoding="utf-8")


def read_manifest(path: Path, latest_version: int) -> dict[str, Any]:
    """What `write_manifest` put at a `path`. Refuses a format that is later than the `latest_version` known."""
    manifest: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
    if manifest["version"] > latest_version:
        problem = f"{path.name} is from a later sizerun (format {manifest['version']})"
        raise NotReadyError(f"{problem}. Upgrade sizerun to open it, or run the {path.stem} job again")
    return manifest | {"notes": [Note.from_dict(note) for note in manifest["notes"]]}
