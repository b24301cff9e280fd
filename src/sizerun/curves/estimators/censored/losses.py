"""Lost sales, once the units that were sold beyond the recorded supply are taken off."""

from typing import NamedTuple

import numpy as np

from sizerun.curves.panel.study import LaidOut, Study
from sizerun.curves.panel.tree import Level
from sizerun.runtime.arrays import Floats, Records
from sizerun.runtime.partitions import Partitions, Span

_PRIOR_DEMAND = 5  # units, at the usual rate of sales while out, that a slot's own are weighed against


class Losses(NamedTuple):
    """For each of the leaves' slots."""

    lost: Floats
    """Demand that found its size out and took no other."""
    inferred: Floats
    """The part of that which no record shows."""
    unmet: Floats
    """Demand less sales."""


class Shortfall(NamedTuple):
    """How far sales made up for a supply that was used up, or is unknown."""

    beyond: float
    sold_while_out: float
    """The units sold beyond the recorded supply, and their part of the demand meanwhile."""
    lost_while_unsure: float
    """The part of the demand that went unmet where the supply is unknown, as when a delivery fell between counts."""


def find_shortfall(study: Study, slots: Partitions[Records]) -> Shortfall:
    """That of a `study`'s `slots`."""
    beyond, lost, inferred, unsure, unsure_units = study.partitions.total(_sum_slots, slots)
    unmet = max(unsure - unsure_units - np.sqrt(unsure), 0)  # beyond chance
    return Shortfall(beyond, min(beyond / max(lost - inferred, 1e-9), 1), unmet / max(unsure, 1e-9))


def _sum_slots(_: LaidOut, slots: Records) -> tuple[float, ...]:
    return tuple(
        float(slots[name].sum(dtype=float)) for name in ("beyond", "lost", "inferred", "unsure", "unsure_units")
    )


def net_of_orders(slots: Records, shortfall: Shortfall) -> Floats:
    """The lost sales of some `slots` where their supply is known or inferred, by the usual `shortfall`."""
    recorded = (slots["lost"] - slots["inferred"]).astype(float)
    sold = (slots["beyond"] + _PRIOR_DEMAND * shortfall.sold_while_out) / (recorded + _PRIOR_DEMAND)
    return np.asarray(np.maximum(recorded * np.maximum(1 - sold, 0) + slots["inferred"], 0))


def lost_and_inferred(slots: Records, shortfall: Shortfall) -> tuple[Floats, Floats]:
    """All the lost sales of some `slots`, by the usual `shortfall`; and the part of those that no record shows."""
    unsure = slots["unsure"].astype(float) * shortfall.lost_while_unsure
    return net_of_orders(slots, shortfall) + unsure, slots["inferred"] + unsure


def add_up_losses(study: Study, slots: Partitions[Records], shortfall: Shortfall) -> Losses:
    """Those of a `study`'s `slots`, by the usual `shortfall`."""
    return Losses(*study.partitions.total(_by_leaf, slots, study.leaves, shortfall))


def _by_leaf(part: LaidOut, slots: Records, leaves: Level, shortfall: Shortfall) -> tuple[Span, ...]:
    return part.by_leaf(leaves, *lost_and_inferred(slots, shortfall), slots["unmet"] - slots["beyond"])
