"""A file for each maker's exports, which knows all their quirks; and one for wide tables."""
