"""Shops' files in, checked tables out; and results back into files."""

from sizerun.io.charts.reading import read_charts
from sizerun.io.files import Source
from sizerun.io.orders.lines import Orders
from sizerun.io.orders.orders import read_orders
from sizerun.io.orders.outcomes import OUTCOMES
from sizerun.io.orders.queries import read_queries
from sizerun.io.products.catalog import read_catalog
from sizerun.io.sales.history import read_history

__all__ = ["OUTCOMES", "Orders", "Source", "read_catalog", "read_charts", "read_history", "read_orders", "read_queries"]
