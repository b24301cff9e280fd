"""From the rows of a plan to its lines, each of which is one style in one colour in one store."""

import polars as pl

from sizerun.data.levels import AREAS, named
from sizerun.data.locations import MAY_TRADE
from sizerun.errors import InputError
from sizerun.messages import Setting, listed, nearest_names
from sizerun.notes import Note, Tally
from sizerun.planning.demand.curves import CurveSet
from sizerun.planning.demand.placing import Placement


def plan_rows(plan: pl.DataFrame, catalog: pl.DataFrame, curves: CurveSet, notes: list[Note]) -> pl.DataFrame:
    """A `plan` with a row for each `pool`, its `demand`, and the levels of some `curves` that a `catalog` adds.

    What was done is added to the `notes`.
    """
    plan = plan.with_columns(demand=pl.coalesce("demand", "units") if "demand" in plan else pl.col("units"))
    keys = [name for name in dict.fromkeys(["style", "colour", "store", *curves.places, *AREAS]) if name in plan]
    others = pl.exclude("units", "demand", *keys).first(ignore_nulls=True)
    rows = plan.group_by(keys, maintain_order=True).agg(pl.sum("units", "demand"), others)
    if repeated := plan.height - rows.height:
        notes.append(Tally.of(repeated, "row", f"of the plan repeated a {' and '.join(keys)}, and were added up."))
    if catalog.height:
        _check_styles(rows, catalog, curves, notes)
        _check_colours(rows, catalog, notes)
    for name in sorted({"group", "brand", *curves.products} & set(catalog.columns) - {"style", "colour"}):
        rows = _filled_in(rows, catalog.select("style", name).drop_nulls().unique("style", keep="first"))
    return rows.with_row_index("pool").cast({"units": pl.Int64})


def by_colour(rows: pl.DataFrame, catalog: pl.DataFrame, notes: list[Note]) -> pl.DataFrame:
    """Some `rows`, of which those without a colour are shared evenly by the `catalog`'s. It adds to the `notes`."""
    if "colour" not in catalog:
        return rows
    rows = rows if "colour" in rows else rows.with_columns(colour=pl.lit(None, catalog.schema["colour"]))
    colours = catalog.select("style", _colour="colour").drop_nulls().unique(maintain_order=True)
    unsaid = rows.with_columns(_style=pl.when(pl.col("colour").is_null()).then("style"))
    split = unsaid.join(colours, left_on="_style", right_on="style", how="left", maintain_order="left_right")
    count = pl.len().over("pool")
    if (several := split.filter(count > 1)).height:
        said = f"of the plan had no colour, and were shared evenly by the catalog's, such as {several['style'][0]}."
        notes.append(
            Tally.of(several["pool"].n_unique(), "row", f"{said} A colour column sets their mix.", warning=True)
        )
    return split.with_columns(pl.coalesce("colour", "_colour"), pl.col("demand") / count).drop("_style", "_colour")


def size_runs(rows: pl.DataFrame, catalog: pl.DataFrame) -> tuple[pl.Series, list[tuple[str, ...]]]:
    """The `run` of each of some `rows`, and the sizes of each: those that a `catalog` lists for its colour or style."""
    runs: dict[tuple[str, ...], int] = {(): 0}
    found = [pl.zeros(rows.height, pl.UInt32, eager=True)]
    if "size" in catalog:
        own = catalog.join(rows, "style", "semi").drop_nulls("size")
        for keys in [["style"], ["style", "colour"]][: 1 + ("colour" in rows and "colour" in own)]:
            listings = own.group_by(keys, maintain_order=True).agg(pl.col("size").unique().sort())
            numbers = [runs.setdefault(tuple(sizes), len(runs)) for sizes in listings["size"].to_list()]
            listings = listings.select(keys).with_columns(run=pl.Series(numbers, dtype=pl.UInt32))
            found.insert(0, rows.select(keys).join(listings, keys, "left", maintain_order="left")["run"])
    return pl.select(run=pl.coalesce(found)).to_series(), list(runs)


def by_store(
    rows: pl.DataFrame, placements: list[Placement], curves: CurveSet, stores: pl.DataFrame, notes: list[Note]
) -> pl.DataFrame:
    """Share the rows that name no store by the stores that trade, as each sells that kind of style in a week.

    Args:
        rows: Each has its `placement`, and is marked if it is shared (`for_chain`).
        placements: What those numbers stand for.
        curves: They have the stores' rates.
        stores: It says which are in a row's region or channel, where the curves do not.
        notes: What was done is added to these.
    """
    rows = rows.with_row_index("_row").with_columns(for_chain=pl.col("store").is_null() if "store" in rows else True)
    waiting = rows.filter("for_chain").drop("store", strict=False)
    if waiting.is_empty() or "store" not in curves.places or not curves.curves["store"].count():
        return rows.drop("_row")
    notes.append(Tally.of(waiting["pool"].n_unique(), "row", "of the plan were split over the stores that trade."))
    trading = curves.curves.drop_nulls("store").filter(MAY_TRADE)
    areas = [name for name in AREAS if name in waiting and name in stores and name not in curves.places]
    trading = with_store_levels(trading, stores, areas)
    families = pl.DataFrame({"family": [one.families for one in placements]}, {"family": pl.List(pl.UInt32)})
    own = families.with_row_index("placement").explode("family").join(trading, "family", maintain_order="right")
    places = [name for name in (*curves.places, *areas) if name in waiting]
    shared = [rows.filter(~pl.col("for_chain"))]
    # A kind that no open store has sold goes by what they sell of everything, and lastly in equal parts.
    for rates, keys in ((own, ["placement"]), (trading, []), (trading.with_columns(weekly_units=1.0), [])):
        rates = rates.group_by(*keys, *places, "store", maintain_order=True).agg(_rate=pl.sum("weekly_units"))
        rates = rates.filter(pl.col("_rate") > 0).rename({name: f"_{name}" for name in places})
        found = (
            waiting.join(rates, keys, maintain_order="left_right")
            if keys
            else waiting.join(rates, how="cross", maintain_order="left_right")
        )
        # A curve with no value is for all places, but a store with no region is in none.
        same = {name: (pl.col(name) == pl.col(f"_{name}")).fill_null(name not in areas) for name in places}
        found = found.filter(True, *(pl.col(name).is_null() | same[name] for name in places))
        part = pl.col("_rate") / pl.sum("_rate").over("_row")
        shared.append(found.with_columns(pl.col("demand") * part).drop("_rate", *(f"_{name}" for name in places)))
        waiting = waiting.join(found, "_row", "anti", maintain_order="left")
        if waiting.is_empty():
            return pl.concat(shared, how="diagonal").sort("_row", maintain_order=True).drop("_row")
    raise InputError(f"No store that trades could take {named(waiting, ['style', *places])}. See ", Setting("stores"))


def with_store_levels(lines: pl.DataFrame, stores: pl.DataFrame, levels: list[str]) -> pl.DataFrame:
    """Some `lines`, with those of some `levels` that the table of `stores` has."""
    for name in (name for name in levels if name != "store" and name in stores and "store" in lines):
        lines = _filled_in(lines, stores.select("store", name))
    return lines


def _filled_in(rows: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    """`known` has a key and a column, which stands in where the rows say nothing."""
    key, name = known.columns
    values = rows.select(key).join(known, key, "left", maintain_order="left")[name]
    return rows.with_columns(pl.coalesce(name, values) if name in rows else values)


def _check_styles(rows: pl.DataFrame, catalog: pl.DataFrame, curves: CurveSet, notes: list[Note]) -> None:
    """A style that the catalog lacks is a new one if the plan says where it belongs, and otherwise a slip."""
    strangers = rows.join(catalog, "style", "anti", maintain_order="left").unique(
        "style", keep="first", maintain_order=True
    )
    if strangers.is_empty():
        return
    levels = [name for name in curves.products if name != "style"]
    said = [pl.col(name).is_not_null() for name in levels if name in rows]
    if "style" in curves.products:
        said.append(pl.col("style").is_in(curves.family_levels["style"].implode()))
    unplaced = strangers.filter(~pl.any_horizontal(False, *said))["style"].to_list()
    known = catalog["style"].unique(maintain_order=True).to_list()
    if unplaced and "title" in catalog:
        titled = catalog.filter(pl.col("title").str.to_lowercase() == unplaced[0].lower())["style"].unique().sort()
        if len(titled) > 1:
            raise InputError(f"The plan's \"{unplaced[0]}\" is the title of {listed(titled)}. Give the style's code")
    guesses = {name: nearest_names(name, known, alike=0.6 if levels else 0.8) for name in unplaced[:5]}
    if unplaced and (levels or any(guesses.values())):
        slips = [
            f"{name} (did you mean {' or '.join(guesses[name])}?)" if guesses.get(name) else name for name in unplaced
        ]
        cure = f", or give its {levels[0]} in the plan" if levels else ""
        more = f" and {len(slips) - 5:,} more" if len(slips) > 5 else ""
        raise InputError(
            f"The catalog lacks the plan's {', '.join(slips[:5])}{more}. Correct it, or add it to the catalog{cure}"
        )
    said_of = f"of the plan are not in the catalog, such as {listed(strangers['style'], 3)}."
    notes.append(Tally.of(strangers.height, "style", said_of, warning=True))


def _check_colours(rows: pl.DataFrame, catalog: pl.DataFrame, notes: list[Note]) -> None:
    """A colour that the catalog does not list for its style is a new one, unless it is nearly one that it does."""
    if "colour" not in rows or "colour" not in catalog:
        return
    known = catalog.select("style", "colour").drop_nulls().unique(maintain_order=True)
    new = rows.select("style", "colour").drop_nulls().unique(maintain_order=True).join(known, known.columns, "anti")
    new = new.join(known.group_by("style").agg(others="colour"), "style").sort("style", "colour")
    for style, colour, others in new.iter_rows():
        if guesses := nearest_names(colour, others, alike=0.8):
            problem = f'The plan has {style} in "{colour}", which the catalog lacks. Did you mean "{guesses[0]}"?'
            raise InputError(f"{problem} If it is another colour, add it to the catalog")
    if new.height:
        said = f"of the plan are not in the catalog, such as {new['style'][0]} in {new['colour'][0]}."
        notes.append(Tally.of(new.height, "colour", said, warning=True))
