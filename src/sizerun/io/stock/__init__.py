"""Every kind of stock record, turned into dated counts."""
