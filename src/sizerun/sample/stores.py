"""The stores of a generated chain: how busy each is, which way it leans, and when it trades."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import polars as pl

from sizerun.runtime.arrays import Flags, Floats
from sizerun.sample.draws import factors
from sizerun.sample.settings import ChainSettings

SEASON_START = date(2026, 3, 2)
WAREHOUSE = "Warehouse"


@dataclass(frozen=True)
class Stores:
    """Each field has an element, or a row, for each store."""

    names: list[str]
    traffic: Floats
    """Its demand over that of the average store."""
    lean: Floats
    """How many sizes larger its shoppers are, in every group."""
    trading: Flags
    """(stores, weeks): whether it is open."""

    def table(self, with_warehouse: bool) -> pl.DataFrame:
        """The locations as `Chain.stores` describes them, with a last row if the chain is one `with_warehouse`."""
        rows: list[tuple[str, str, date | None, date | None, str | None]] = []
        for store, name in enumerate(self.names):
            weeks = np.flatnonzero(self.trading[store]).tolist()
            opened = None if self.trading[store, 0] else SEASON_START + timedelta(weeks=weeks[0])
            closed = None if self.trading[store, -1] else SEASON_START + timedelta(weeks=weeks[-1], days=6)
            rows.append((name, "store", opened, closed, self._most_like(store) if opened else None))
        if with_warehouse:
            rows.append((WAREHOUSE, "warehouse", None, None, None))
        schema = {"store": pl.String, "kind": pl.String, "opened": pl.Date, "closed": pl.Date, "like": pl.String}
        return pl.DataFrame(rows, schema, orient="row")

    def _most_like(self, store: int) -> str:
        """A planner can judge how busy a new store will be, but not which way it will lean."""
        distance = np.abs(np.log(self.traffic / self.traffic[store]))
        return self.names[np.where(self.trading.all(axis=1), distance, np.inf).argmin()]


def draw_stores(settings: ChainSettings, random: np.random.Generator) -> Stores:
    """Draw from `random` the stores for some `settings`. The last are new, and those before them close."""
    count, weeks = settings.stores, settings.weeks
    first_new = count - settings.new_stores
    trading = np.ones((count, weeks), bool)
    trading[first_new - settings.closed_stores : first_new, weeks // 2 :] = False
    trading[first_new:, : 2 * weeks // 3] = False
    names = [f"Store {store + 1:0{len(str(count))}}" for store in range(count)]
    return Stores(names, factors(random, 0.5, count), random.normal(0, settings.lean, count), trading)
