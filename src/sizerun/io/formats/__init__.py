"""A file for each layout that is not an ordinary table."""
