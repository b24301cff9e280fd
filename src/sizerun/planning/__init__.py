"""From curves to the purchase order: whole units, packs, and returns."""

from sizerun.planning.buying import allocate, buy
from sizerun.planning.clusters import cluster_stores
from sizerun.planning.result import Buy

__all__ = ["Buy", "allocate", "buy", "cluster_stores"]
