"""From curves to the purchase order: whole units, packs, and returns."""

from sizerun.buying.clusters import cluster_stores
from sizerun.buying.entry import allocate, buy
from sizerun.buying.overrides import override_curves
from sizerun.buying.result import Buy

__all__ = ["Buy", "allocate", "buy", "cluster_stores", "override_curves"]
