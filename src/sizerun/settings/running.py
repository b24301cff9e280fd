"""Where the work runs."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sizerun.settings.fields import Settings, setting

_scaling = partial(setting, topic="Beyond one machine")


@dataclass(frozen=True)
class ClusterSettings(Settings):
    """The arguments of `on_cluster`."""

    scheduler: str | None = _scaling(None, "Run on this Dask scheduler, such as tcp://10.0.0.5:8786.", form="ADDRESS")
    scratch: Path | None = _scaling(
        None, "A folder for the partitions of large tables, which all workers see.", form="DIR"
    )
