"""A shop's folder at work: its database and its models together."""

from sizerun.errors import needing

with needing("serve"):
    from sizerun.shop.fitting import Shop
    from sizerun.shop.records import Order, Query

__all__ = ["Order", "Query", "Shop"]
