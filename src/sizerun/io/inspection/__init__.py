"""How a shop's files are understood, before any task is run on them."""
