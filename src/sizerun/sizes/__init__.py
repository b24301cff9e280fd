"""Size labels: what they mean, which are spellings of one size, and the scales that they form."""

from sizerun.sizes.labels import Size, looks_like_date, parse_size
from sizerun.sizes.scale import SizeScale
from sizerun.sizes.systems import in_given_order, merge_orders, order_sizes, read_sizes, scales_of, split_systems

__all__ = [
    "Size",
    "SizeScale",
    "in_given_order",
    "looks_like_date",
    "merge_orders",
    "order_sizes",
    "parse_size",
    "read_sizes",
    "scales_of",
    "split_systems",
]
