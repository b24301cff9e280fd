"""The public name of the gymnasium environment, which is written in `simulation`."""

from sizerun.assistant.simulation.environment import ShopEnv

__all__ = ["ShopEnv"]
