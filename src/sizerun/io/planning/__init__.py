"""The tables of a buy."""
