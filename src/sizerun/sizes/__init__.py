"""Size labels: what they mean, which are spellings of one size, and their order."""

from sizerun.sizes.labels import Size, is_blank, looks_like_date, parse_size
from sizerun.sizes.ladder import order_sizes, read_sizes, split_systems

__all__ = ["Size", "is_blank", "looks_like_date", "order_sizes", "parse_size", "read_sizes", "split_systems"]
