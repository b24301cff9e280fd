"""Generated shops whose truth is known."""

from sizerun.sample.chain import Chain, simulate_chain
from sizerun.sample.settings import REAL_CHAIN, ChainSettings
from sizerun.sample.webshop import LARGE_WEBSHOP, Webshop, WebshopSettings, simulate_webshop

__all__ = [
    "LARGE_WEBSHOP",
    "REAL_CHAIN",
    "Chain",
    "ChainSettings",
    "Webshop",
    "WebshopSettings",
    "simulate_chain",
    "simulate_webshop",
]
