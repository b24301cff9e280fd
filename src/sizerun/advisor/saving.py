"""An advisor as a folder: settings in JSON, arrays in safetensors, and tables in Parquet. Nothing is pickled."""

from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
import torch
from safetensors.numpy import load_file
from safetensors.numpy import save as serialised

from sizerun.advisor.history.body import Body
from sizerun.advisor.calibration import Calibration
from sizerun.advisor.networks.ensemble import Ensemble, new_network
from sizerun.advisor.history.experience import Experience
from sizerun.advisor.history.scales import PlacedScales
from sizerun.advisor.history.lines import as_text
from sizerun.advisor.history.memory import Knowledge, remember
from sizerun.settings.advisor import AdvisorSettings
from sizerun.advisor.history.traits import Measures, Tags
from sizerun.data.catalog import Catalog
from sizerun.notes import Note
from sizerun.runtime.storage import read_manifest, saving, undamaged

if TYPE_CHECKING:
    from sizerun.advisor.model import Advisor

KIND, VERSION = "advisor", 1

HISTORY = "history.parquet"
_ARRAYS, _SECRET = "weights.safetensors", "hash.key"
_PARTS = {
    "settings": AdvisorSettings,
    "scales": PlacedScales,
    "measures": Measures,
    "tags": Tags,
    "body": Body,
    "experience": Experience,
    "calibration": Calibration,
}


def save(advisor: "Advisor", folder: Path) -> None:
    memory = advisor.memory
    parts: dict[str, Any] = vars(memory.knowledge) | {"experience": memory.trained, "calibration": advisor.calibration}
    contents: dict[str, Any] = {"traits": advisor.traits, "notes": [note.to_dict() for note in advisor.notes]}
    arrays: dict[str, Any] = {}
    for name, part in (parts | {"settings": replace(advisor.settings, device=None)}).items():
        values = {field.name: getattr(part, field.name) for field in fields(part)}
        contents[name] = {key: value for key, value in values.items() if not isinstance(value, np.ndarray)}
        arrays |= {f"{name}/{key}": value for key, value in values.items() if key not in contents[name]}
    for at, member in enumerate(advisor.ensemble.members):
        arrays |= {f"network {at}/{key}": value.float().cpu().numpy() for key, value in member.state_dict().items()}
    with saving(folder, KIND, VERSION, contents) as scratch:
        (scratch / _ARRAYS).write_bytes(serialised({key: np.ascontiguousarray(value) for key, value in arrays.items()}))
        (scratch / _SECRET).touch(0o600)
        (scratch / _SECRET).write_text(advisor.secret.hex())
        as_text(memory.lines.frame).write_parquet(scratch / HISTORY)
        advisor.offers.write_parquet(scratch / "offers.parquet")
        if advisor.catalog:
            advisor.catalog.products.write_parquet(scratch / "catalog.parquet")


def load(folder: Path, device: str | None) -> dict[str, Any]:
    """The fields of an `Advisor`."""
    contents = read_manifest(folder, KIND, VERSION)
    with undamaged(folder, "saved advisor", "Train it again"):
        return _load(folder, contents, device)


def secret_of(folder: Path) -> bytes:
    return bytes.fromhex((folder / _SECRET).read_text())


def _load(folder: Path, contents: dict[str, Any], device: str | None) -> dict[str, Any]:
    arrays = load_file(folder / _ARRAYS)

    def under(name: str) -> dict[str, Any]:
        return {key.removeprefix(f"{name}/"): value for key, value in arrays.items() if key.startswith(f"{name}/")}

    def table(name: str) -> pl.DataFrame:
        return pl.read_parquet(folder / f"{name}.parquet", glob=False)

    parts = {name: kind(**contents[name], **under(name)) for name, kind in _PARTS.items()}
    settings = replace(parts["settings"], device=device)
    knowledge = Knowledge(*(parts[field.name] for field in fields(Knowledge)))
    members = [new_network(knowledge, settings, 0) for _ in range(settings.members)]
    for at, member in enumerate(members):
        member.load_state_dict({key: torch.from_numpy(value) for key, value in under(f"network {at}").items()})
    offers = table("offers")
    return {
        "settings": settings,
        "memory": remember(table("history"), offers, knowledge, parts["experience"], settings.return_window),
        "ensemble": Ensemble(members),
        "calibration": parts["calibration"],
        "offers": offers,
        "catalog": Catalog(table("catalog")) if "catalog.parquet" in contents["files"] else None,
        "traits": contents["traits"],
        "secret": secret_of(folder),
        "notes": [Note.from_dict(note) for note in contents["notes"]],
    }
