"""Generated shops whose truth is known."""

from sizerun.sample.chain import Chain, ChainSettings, simulate_chain
from sizerun.sample.webshop import LARGE_WEBSHOP, Webshop, WebshopSettings, simulate_webshop

__all__ = [
    "LARGE_WEBSHOP",
    "Chain",
    "ChainSettings",
    "Webshop",
    "WebshopSettings",
    "simulate_chain",
    "simulate_webshop",
]
