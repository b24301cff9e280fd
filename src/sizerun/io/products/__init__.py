"""Catalogs, and the product that each row of another table names."""
