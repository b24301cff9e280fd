"""A generated shop whose truth is known."""

from sizerun.sample.chain import Chain, ChainSettings, simulate_chain

__all__ = ["Chain", "ChainSettings", "simulate_chain"]
