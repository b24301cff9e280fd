"""Simulated shoppers, to measure an index and to train a dialog policy."""
