"""The search for example weights, over plain functions."""
