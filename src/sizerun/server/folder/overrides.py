"""The planner's own shares. They are kept in the database, and laid over whichever curves are the latest."""

import json
from dataclasses import replace

import polars as pl
import sqlalchemy as sa

from sizerun.curves import Curves, override_curves
from sizerun.data.levels import ANY
from sizerun.errors import InputError
from sizerun.messages import counted
from sizerun.notes import Note
from sizerun.server.db.engine import replace_rows
from sizerun.server.db.tables import OVERRIDES
from sizerun.server.folder.curves import Levels, fitted_curves, narrowed
from sizerun.server.shop import Shop

_ROUNDING = 0.05  # by which a planner's shares may miss 100%


def stored_overrides(shop: Shop) -> list[tuple[Levels, dict[str, float]]]:
    """Each of a `shop`'s overrides: the levels that it names, and its share for each size."""
    with shop.engine.connect() as connection:
        rows = connection.execute(sa.select(OVERRIDES).order_by(OVERRIDES.c.curve))
        return [(json.loads(curve), shares) for curve, shares in rows]


def set_override(shop: Shop, levels: Levels, shares: dict[str, float]) -> None:
    """Store an override, or remove it.

    Args:
        shop: Whose curves it is for.
        levels: Which curves it is for. A level that is left out stands for all, and so does the value `(all)`.
        shares: The share of each of some sizes, while the others share the rest. With none, it is removed.
    """
    if shares:
        _check_shares(shares, set(narrowed(fitted_curves(shop), levels).table["size"]))
    curve = json.dumps({name: value for name, value in levels.items() if value != ANY}, sort_keys=True)
    with shop.changing(counted=False) as change:
        if shares:
            replace_rows(change.connection, OVERRIDES, [{"curve": curve, "shares": shares}])
        else:
            change.connection.execute(OVERRIDES.delete().where(OVERRIDES.c.curve == curve))


def overridden(shop: Shop, curves: Curves) -> Curves:
    """Some `curves` with a `shop`'s overrides. The notes that this adds follow their own."""
    stored, keys = stored_overrides(shop), [*curves.by, "system"]
    usable = [(levels, shares) for levels, shares in stored if levels.keys() <= set(keys)]
    if rows := [levels | {"size": size, "share": share} for levels, shares in usable for size, share in shares.items()]:
        table = pl.DataFrame(rows, dict.fromkeys([*keys, "size"], pl.String) | {"share": pl.Float64})
        # As curves, the table says which columns are its levels, and the reader need not guess.
        curves = override_curves(curves, replace(curves, table=table))
    if lost_levels := {name for levels, _ in stored for name in levels} - set(keys):
        said = f"{counted(len(stored) - len(usable), 'override')} left out: the curves are not by {min(lost_levels)}."
        curves = replace(curves, notes=[*curves.notes, Note(said, warning=True)])
    return curves


def _check_shares(shares: dict[str, float], sizes: set[str]) -> None:
    if odd := shares.keys() - sizes:
        raise InputError(f'The curve has no size "{min(odd)}"')
    total = sum(shares.values())
    if total > 1 + _ROUNDING or (total < 1 - _ROUNDING and shares.keys() == sizes):
        raise InputError(f"The shares add up to {total:.0%}. Make them 100%, or leave sizes out to share the rest")
