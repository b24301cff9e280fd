"""Styles and brands that run small or large. Reasons, flags and buys all rest on this one estimate."""

from sizerun.advisor.flags.finding import FitFlags, find_flags

__all__ = ["FitFlags", "find_flags"]
