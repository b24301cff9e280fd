"""The latest size curves with the planner's overrides, and the latest buy."""

import json
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import polars as pl
import sqlalchemy as sa

from sizerun.curves import Curves, override_curves
from sizerun.curves.result import COLUMNS
from sizerun.data.labels import translated
from sizerun.data.text import tidy
from sizerun.errors import InputError, NotFoundError, NotReadyError
from sizerun.notes import Note
from sizerun.planning import Buy
from sizerun.planning.result import Lot
from sizerun.shop.database import OVERRIDES, replace_rows
from sizerun.shop.state import Shop

Levels = dict[str, str]

_FIGURES = ("share", "low", "high", "sales_share", "units", "lost_units")


def save_curves(curves: Curves, folder: Path) -> None:
    for name, table in {
        "curves": curves.table,
        "groups": curves.groups,
        "lost": curves.lost_by("style", "colour", "size"),
    }.items():
        table.write_parquet(folder / f"{name}.parquet")
    about = {
        "version": 1,
        "method": curves.method,
        "group_by": curves.group_by,
        "notes": [note.to_dict() for note in curves.notes],
    }
    (folder / "curves.json").write_text(json.dumps(about), encoding="utf-8")


def save_buy(buy: Buy, folder: Path) -> None:
    for name in Lot.TABLES:
        buy.scan(name).sink_parquet(folder / f"{name}.parquet")
    about = {
        "version": 1,
        "gap": buy.gap,
        "recipes": buy.recipes.to_dicts(),
        "notes": [note.to_dict() for note in buy.notes],
    }
    (folder / "buy.json").write_text(json.dumps(about), encoding="utf-8")


def latest_buy(shop: Shop) -> Path:
    """A job's `buy.json`, or the folder's own workbook."""
    if not (path := shop.latest("buy", "buy.json", "order.xlsx")):
        raise NotReadyError("There is no buy yet. Upload a plan and make one")
    return path


def load_buy(path: Path) -> Buy:
    about = json.loads(path.read_text(encoding="utf-8"))
    notes, recipes = [Note.from_dict(note) for note in about["notes"]], pl.DataFrame(about["recipes"])
    return Buy(
        notes, recipes, about["gap"], lambda name: pl.scan_parquet(path.with_name(f"{name}.parquet"), glob=False)
    )


def fitted_curves(shop: Shop) -> Curves:
    if not (path := shop.latest("curves", "curves.json", "curves.csv")):
        raise NotReadyError("There are no curves yet. Upload sales and find them")
    return _load(path, path.stat().st_mtime)


def current_curves(shop: Shop, levels: Levels | None = None) -> Curves:
    """With their overrides. `levels` chooses some of them."""
    curves = fitted_curves(shop)
    if levels:
        curves = replace(curves, table=_only(curves, levels))
    own = [
        {name: chosen.get(name) for name in curves.by} | {"size": size, "share": share}
        for chosen, shares in overrides(shop)
        if chosen.keys() <= set(curves.by) and all((levels or {}).get(name, one) == one for name, one in chosen.items())
        for size, share in shares.items()
    ]
    schema = dict.fromkeys([*curves.by, "size"], pl.String) | {"share": pl.Float64}
    return override_curves(curves, pl.DataFrame(own, schema)) if own else curves


def overrides(shop: Shop) -> list[tuple[Levels, dict[str, float]]]:
    with shop.engine.connect() as connection:
        return [
            (json.loads(curve), shares)
            for curve, shares in connection.execute(sa.select(OVERRIDES).order_by(OVERRIDES.c.curve))
        ]


def set_override(shop: Shop, levels: Levels, shares: dict[str, float]) -> None:
    """A level that is left out stands for all. Sizes that are left out share the rest. No shares remove it."""
    curve = json.dumps(levels, sort_keys=True)
    if shares:
        table = _only(fitted_curves(shop), levels)
        if odd := shares.keys() - set(table["size"]):
            raise InputError(f'The curve has no size "{min(odd)}"')
        if (total := sum(shares.values())) > 1.05 or (total < 0.95 and shares.keys() == set(table["size"])):
            raise InputError(f"The shares add up to {total:.0%}. Make them 100%, or leave sizes out to share the rest")
    with shop.changing(counted=False) as change:
        change.connection.execute(OVERRIDES.delete().where(OVERRIDES.c.curve == curve))
        replace_rows(change.connection, OVERRIDES, [{"curve": curve, "shares": shares}] * bool(shares))


def _only(curves: Curves, levels: Levels) -> pl.DataFrame:
    if odd := levels.keys() - set(curves.by):
        raise InputError(f'The curves are not by "{min(odd)}"')
    table = curves.table.filter(pl.lit(True), *(pl.col(name) == value for name, value in levels.items()))
    if table.is_empty():
        raise NotFoundError("There is no such curve")
    return table


@lru_cache(maxsize=1)
def _load(path: Path, _: float) -> Curves:
    def read(name: str) -> pl.DataFrame:
        return pl.read_parquet(path.with_name(f"{name}.parquet"), glob=False)

    if path.suffix == ".json":
        table, about = read("curves"), json.loads(path.read_text(encoding="utf-8"))
        by, notes = table.columns[: -len(COLUMNS)], [Note.from_dict(note) for note in about["notes"]]
        return Curves(
            table,
            by,
            about["method"],
            notes,
            about["group_by"],
            None,
            lambda: read("groups"),
            lambda: read("lost").lazy(),
        )
    table = pl.read_csv(path, infer_schema=False, glob=False)
    if tuple(table.columns[-len(COLUMNS) :]) != COLUMNS:
        raise NotReadyError(f"{path.name} is not from sizerun curves. Upload sales and find the curves")
    by = table.columns[: -len(COLUMNS)]
    labels = (translated(table[name], tidy, pl.String) for name in (*by, "size"))
    table = table.with_columns(pl.col(_FIGURES).cast(pl.Float64), *labels)
    return Curves(table, by, "", [], by, None, lambda: table, table.clear().lazy)


def level_values(shop: Shop, chosen: Levels) -> dict[str, list[str]]:
    """Where nothing is chosen for a level, its first value is."""
    curves = fitted_curves(shop)
    table, found = curves.table, {}
    for name in curves.by:
        values = found[name] = table[name].unique(maintain_order=True).to_list()
        table = table.filter(pl.col(name) == (chosen[name] if chosen.get(name) in values else values[0]))
    return found
