"""Queries and past purchases as the networks take them."""
