"""An advisor as a folder: settings in JSON, arrays in safetensors, and tables in Parquet. Nothing is pickled."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch
from safetensors.numpy import load_file
from safetensors.numpy import save as serialised

from sizerun.advisor.calibration import ANY_KIND, Calibration
from sizerun.advisor.charts.correction import Correction
from sizerun.advisor.charts.faults import FAULTS
from sizerun.advisor.charts.matching import Charts
from sizerun.advisor.flags.finding import judge_fit
from sizerun.advisor.history.body import Body
from sizerun.advisor.history.experience import Experience
from sizerun.advisor.history.lines import as_text
from sizerun.advisor.history.memory import Knowledge, Memory, remember
from sizerun.advisor.history.scales import PlacedScales
from sizerun.advisor.history.traits import Measures, Tags
from sizerun.advisor.networks.ensemble import Ensemble, new_network
from sizerun.advisor.saving.one_axis import OneAxisScales
from sizerun.advisor.shoppers import KINDS
from sizerun.data.catalog import Catalog
from sizerun.notes import Note
from sizerun.runtime.storage import read_manifest, saving, undamaged
from sizerun.settings.advisor import AdvisorSettings
from sizerun.sizes.charts import Scope, SizeChart

KIND, VERSION = "advisor", 2
"""Version 1 has no order numbers or SKUs in its history, no flags or charts, and one calibration for all shoppers."""

HISTORY = "history.parquet"
_ARRAYS, _SECRET = "weights.safetensors", "hash.key"

_STORED_NAMES = {"scales": "ladders", "scale": "ladder", "size_ids.weight": "rungs.weight"}
"""What the format calls a part, a field or a network's tensor, where the code calls it something else."""
_CODE_NAMES = {stored: name for name, stored in _STORED_NAMES.items()}


@dataclass(frozen=True, repr=False)
class AdvisorParts:
    """All that an advisor is made of."""

    settings: AdvisorSettings
    memory: Memory
    ensemble: Ensemble
    calibration: Calibration
    offers: pl.DataFrame
    """The styles and sizes that were known in training."""
    catalog: Catalog | None
    traits: list[str]
    """The attribute and body columns that it uses."""
    secret: bytes
    """The key of the hashes that stand for e-mail addresses."""
    notes: list[Note]
    flags: pl.DataFrame
    """The table of `FitFlags.all`, for the orders that it was trained on."""
    charts: Charts
    correction: Correction
    chart_faults: pl.DataFrame
    """Where the orders show a chart to be wrong: the `chart`, any `style` or `size`, the `shift` and a `sentence`."""

    def __repr__(self) -> str:
        """It shows neither the secret nor any customer."""
        return f"<{type(self).__name__}: {self.memory.lines.frame.height:,} order lines, {self.settings}>"


def save(advisor: AdvisorParts, folder: Path) -> None:
    """Write an `advisor` into a `folder`, whole or not at all."""
    memory = advisor.memory
    parts: dict[str, Any] = vars(memory.knowledge) | {
        "experience": memory.trained,
        "calibration": advisor.calibration,
        "correction": advisor.correction,
        "settings": replace(advisor.settings, device=None),
    }
    contents: dict[str, Any] = {
        "traits": advisor.traits,
        "charts": [_chart_as_json(chart) for chart in advisor.charts.all],
        "notes": [note.to_dict() for note in advisor.notes],
        "axes": 1 if isinstance(memory.knowledge.scales, OneAxisScales) else 2,
    }
    arrays: dict[str, Any] = {}
    for name, part in parts.items():
        section = contents[_stored(name)] = {}
        for field in fields(part):
            value = getattr(part, field.name)
            if isinstance(value, np.ndarray):
                arrays[f"{_stored(name)}/{_stored(field.name)}"] = value
            else:
                section[field.name] = value
    for at, member in enumerate(advisor.ensemble.members):
        for name, tensor in member.state_dict().items():
            arrays[f"network {at}/{_stored(name)}"] = tensor.float().cpu().numpy()
    with saving(folder, KIND, VERSION, contents) as scratch:
        (scratch / _ARRAYS).write_bytes(serialised({key: np.ascontiguousarray(value) for key, value in arrays.items()}))
        (scratch / _SECRET).touch(0o600)
        (scratch / _SECRET).write_text(advisor.secret.hex())
        as_text(memory.lines.frame).write_parquet(scratch / HISTORY)
        for name in ("offers", "flags", "chart_faults"):
            getattr(advisor, name).write_parquet(scratch / f"{name}.parquet")
        if advisor.catalog:
            advisor.catalog.products.write_parquet(scratch / "catalog.parquet")


def load(folder: Path, device: str | None) -> AdvisorParts:
    """Read the advisor in a `folder`, with its networks on a torch `device`."""
    contents = read_manifest(folder, KIND, VERSION)
    with undamaged(folder, "saved advisor", "Train it again"):
        return _load(folder, contents, device)


def secret_of(folder: Path) -> bytes:
    """The key of the hashes that stand for e-mail addresses in the advisor in a `folder`."""
    return bytes.fromhex((folder / _SECRET).read_text())


def _stored(name: str) -> str:
    return _STORED_NAMES.get(name, name)


def _load(folder: Path, contents: dict[str, Any], device: str | None) -> AdvisorParts:
    arrays: dict[str, dict[str, Any]] = {}
    for path, array in load_file(folder / _ARRAYS).items():
        section, _, name = path.partition("/")
        arrays.setdefault(section, {})[_CODE_NAMES.get(name, name)] = array

    def fields_of(part: str) -> dict[str, Any]:
        return {**contents[_stored(part)], **arrays.get(_stored(part), {})}

    def table(name: str) -> pl.DataFrame:
        return pl.read_parquet(folder / f"{name}.parquet", glob=False)

    settings = replace(AdvisorSettings(**fields_of("settings")), device=device)
    scales = PlacedScales if contents.get("axes", 1) == 2 else OneAxisScales
    knowledge = Knowledge(
        scales(**fields_of("scales")),
        Measures(**fields_of("measures")),
        Tags(**fields_of("tags")),
        Body(**fields_of("body")),
    )
    members = [new_network(knowledge, settings, 0) for name in arrays if name.startswith("network ")]
    for at, member in enumerate(members):
        member.load_state_dict({name: torch.from_numpy(array) for name, array in arrays[f"network {at}"].items()})
    offers = table("offers")
    experience = Experience(**fields_of("experience"))
    memory = remember(table("history"), offers, knowledge, experience, settings.return_window)
    is_first_version = "charts" not in contents
    calibration = fields_of("calibration")
    return AdvisorParts(
        settings=settings,
        memory=memory,
        ensemble=Ensemble(members),
        calibration=Calibration(**(_for_all_shoppers(calibration) if is_first_version else calibration)),
        offers=offers,
        catalog=Catalog(table("catalog")) if "catalog.parquet" in contents["files"] else None,
        traits=contents["traits"],
        secret=secret_of(folder),
        notes=[Note.from_dict(note) for note in contents["notes"]],
        flags=judge_fit(memory) if is_first_version else table("flags"),
        charts=Charts([_chart_from_json(chart) for chart in contents.get("charts", ())], settings.size_system),
        correction=Correction() if is_first_version else Correction(**fields_of("correction")),
        chart_faults=pl.DataFrame(schema=FAULTS) if is_first_version else table("chart_faults"),
    )


def _for_all_shoppers(calibration: dict[str, Any]) -> dict[str, Any]:
    count = len(calibration["chance"])
    return calibration | {
        "scaling": np.tile(calibration["scaling"], (len(KINDS), 1)),
        "plausible": np.full(len(KINDS), calibration["plausible"]),
        "chart_weight": 0.0,
        "kind": np.full(count, ANY_KIND),
        "market": np.zeros(count, np.uint64),
        "unchecked": np.zeros(count, np.bool_),
        "is_real": np.ones(count, np.bool_),
    }


def _chart_as_json(chart: SizeChart) -> dict[str, Any]:
    """A 0 stands for a measurement that it lacks."""
    ends = {name: np.nan_to_num(getattr(chart, name)).tolist() for name in ("low", "high")}
    return {field.name: getattr(chart, field.name) for field in fields(chart)} | ends


def _chart_from_json(stored: dict[str, Any]) -> SizeChart:
    low, high = (np.where(stored[name], stored[name], np.nan) for name in ("low", "high"))
    return SizeChart(Scope(*stored["scope"]), stored["labels"], stored["other_names"], low, high, stored["of_garment"])
