"""A file for each way in which a table is saved."""
