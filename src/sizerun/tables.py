"""The public home of `ReadOptions`."""

from sizerun.settings.reading import ReadOptions

__all__ = ["ReadOptions"]
