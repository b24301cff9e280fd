"""The networks that score candidate sizes, and their training."""
