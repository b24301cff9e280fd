"""A shop's sales, stock, catalog and stores read together, so that each name means the same in all of them."""

from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from sizerun.data.catalog import Catalog
from sizerun.data.history import BLANK, History
from sizerun.data.labels import as_labels
from sizerun.data.locations import Locations, refuse_near_misses
from sizerun.data.rows import ROWS, Rows, RowsInMemory, unify_labels
from sizerun.data.sizes import unify_sizes
from sizerun.data.text import plain
from sizerun.errors import InputError
from sizerun.io.cells.dates import parse_day
from sizerun.io.chunks import is_large
from sizerun.io.files import Source
from sizerun.io.filters import Condition
from sizerun.io.headers import check_chosen, chosen_headers, level_column
from sizerun.io.locations import read_locations
from sizerun.io.products.catalog import read_catalog
from sizerun.io.products.completion import ALL_STYLES
from sizerun.io.products.screening import style_attributes
from sizerun.io.roles import CATALOG, STORES
from sizerun.io.sales.ledger import PRICED_SALES, SALES, STOCK, Ledger, read_ledger
from sizerun.messages import Setting, column, counted, listed
from sizerun.notes import Note
from sizerun.runtime.executors import workers
from sizerun.runtime.scratch import Scratch
from sizerun.settings.curves import HistorySettings
from sizerun.settings.reading import ReadOptions


def read_history(
    sales: Source,
    stock: Source | None = None,
    catalog: Source | None = None,
    stores: Source | None = None,
    settings: HistorySettings | None = None,
    options: ReadOptions | None = None,
    *,
    priced: bool = False,
    in_memory: bool = True,
) -> History:
    """Read and check a shop's tables.

    Args:
        sales: Order lines or totals.
        stock: Dated stock figures, unless they are a column of the sales.
        catalog: Each product's style, colour, size and levels.
        stores: The shop's locations.
        settings: The levels, which default to those of `group` and `store` that the tables have, and the window.
        options: How to read the tables.
        priced: Whether to read prices.
        in_memory: If not, large Parquet stays on disk, as does everything for a cluster.
    """
    settings, options = settings or HistorySettings(), options or ReadOptions()
    names = ["group", "store"] if settings.by is None else list(settings.by)
    tested = [Condition.parse(text).column for text in options.where]
    chosen_headers(options, list(dict.fromkeys([*PRICED_SALES.roles, *CATALOG, *STORES])))
    listing = None if catalog is None else read_catalog(catalog, options, [*names, *tested])
    locations = None if stores is None else read_locations(stores, options, names)
    scratch = Scratch() if not in_memory and (workers() or is_large(sales) or is_large(stock)) else None
    sold = read_ledger(sales, PRICED_SALES if priced else SALES, names, listing, options, scratch)
    if not (styles := sold.rows.distinct("style")["style"]).len():
        raise InputError(f"{sold.name}: no rows are left.", *(one for n in sold.notes for one in (" ", *n.pieces)))
    held = None
    if stock is not None:
        known = listing or (None if sold.products is None else Catalog(sold.products))
        held = read_ledger(stock, STOCK, names, known, options, scratch)

    notes = [note for table in (sold, held, listing, locations) if table for note in table.notes]
    headers = [*sold.headers, *(held.headers if held else ()), *(listing.cells.columns if listing else ())]
    check_chosen(options, [*headers, *(locations.headers if locations else ())])
    of_stores = {name: level_column(name) for name in names if locations and level_column(name) in locations.rows}
    columns = (of_stores if "store" in sold.rows else {}) | sold.columns
    _check_names([*(settings.by or ())], columns, headers)
    _check_names(tested, sold.columns, headers)
    levels = {name: columns[name] for name in names if name in columns}

    counts = _usable_stock(sold, held, styles, notes)
    tables: dict[str, Rows] = {"sales": sold.rows if counts is sold else sold.rows.without(["stock"])}
    if held and counts is held:
        tables["stock"] = held.rows
    if listing and listing.products["size"].count():
        tables["size runs"] = _labelled(listing.products.select("style", "size").drop_nulls().unique())
    if (attributes := _attributes(sold, listing, levels)).width > 1 and settings.split:
        tables["attributes"] = _labelled(attributes)
    if locations:
        tables["stores"] = locations.rows
    tables, sizes, size_notes = unify_sizes(_unified(tables, levels), options.size_order)
    frames = {name: rows.frame for name, rows in tables.items() if isinstance(rows, RowsInMemory)}

    role = counts.stock_role if counts else None
    history = History(
        sales=tables["sales"],
        stock=tables.get("stock"),
        stock_role=role,
        stock_header=counts.roles[role] if counts and role else None,
        size_runs=frames["size runs"].drop_nulls() if "size runs" in frames else None,
        sizes=sizes,
        attributes=frames.get("attributes", pl.DataFrame()),
        locations=_checked(Locations(frames["stores"]), tables["sales"], locations.name) if locations else None,
        levels=levels,
        calendar=sold.calendar,
        notes=[*notes, *size_notes],
        filtered=bool(options.where),
        scratch=scratch,
    )
    return _windowed(_as_coarse_as_the_stock(history, levels_chosen=settings.by is not None), settings, options)


def _check_names(names: Iterable[str], columns: dict[str, str], headers: list[str]) -> None:
    for name in names:
        if name not in columns:
            known = listed(dict.fromkeys(headers), 20)
            raise InputError(f'"{name}" is not a column of the sales or the catalog. There are {known}')


def _usable_stock(sales: Ledger, stock: Ledger | None, styles: pl.Series, notes: list[Note]) -> Ledger | None:
    """The table whose stock figures can be set beside the sales, which are of some `styles`."""
    source = stock or sales
    if not source.has_counts:
        return None
    if undated := next((table for table in (source, sales) if not table.calendar), None):
        why = "has no date or week, and stock at one moment says nothing of other weeks"
        notes.append(Note(f"{undated.name} {why}. The stock was not used.", warning=True))
        return None
    if stock and (stock.rows.distinct("style")["style"][0] == ALL_STYLES) != (styles[0] == ALL_STYLES):
        raise InputError(f"Only one of {sales.name} and {source.name} has styles. See ", column("style"))
    if source.calendar != sales.calendar:
        problem = f"{sales.name} has {sales.calendar} but {source.name} has {source.calendar}"
        cure = "Add a year column to the week numbers, or choose matching columns with "
        raise InputError(f"{problem}. {cure}", column("week"))
    return source


def _labelled(frame: pl.DataFrame) -> RowsInMemory:
    return RowsInMemory(pl.DataFrame([as_labels(one)[0] for one in frame]))


def _attributes(sales: Ledger, catalog: Catalog | None, levels: dict[str, str]) -> pl.DataFrame:
    """What the sales, or else the catalog, say of each style in the columns that are no level."""
    tables = [sales.attributes]
    if catalog:
        used = {header for role, header in catalog.roles.items() if role in (*CATALOG, *levels)}
        tables.append(style_attributes(catalog.cells.drop(used), catalog.products["style"]))
    headers: dict[str, str] = {}
    tables = [one.rename(lambda header: headers.setdefault(plain(header), header)) for one in tables]
    spare = [header for name, header in headers.items() if name in map(plain, levels) and name != "style"]
    whole = pl.concat(tables, how="diagonal").drop(spare)
    return whole.group_by("style", maintain_order=True).first(ignore_nulls=True)


def _unified(tables: dict[str, Rows], levels: dict[str, str]) -> dict[str, Rows]:
    """One spelling for each name but the sizes. The sales and the stock lose the labels that are not needed."""
    needed = {"style", "size", "colour", "store", *levels.values()}
    for name in tables.keys() & {"sales", "stock"}:
        tables[name] = tables[name].without(set(tables[name].label_names) - needed)
    for name in tables["sales"].label_names:
        shared = sum(name in rows for rows in tables.values()) > 1
        if name != "size" and (shared or name == "store" or tables["sales"].labels(name)[0].has_nulls()):
            tables = unify_labels(tables, name, blank=BLANK)
    return tables


def _checked(locations: Locations, sales: Rows, name: str) -> Locations:
    """A listed store with no sales may be new, unless it looks like one that sold and is not listed."""
    if "store" not in sales:
        raise InputError(f"{name} lists stores, but the sales have none. Name their column with ", column("store"))
    listed_stores, selling = set(locations.table["store"]), set(sales.distinct("store")["store"])
    refuse_near_misses(listed_stores - selling, selling - listed_stores, name)
    return locations


def _as_coarse_as_the_stock(history: History, *, levels_chosen: bool) -> History:
    """Add colours or stores together in the sales where the stock does not tell them apart."""
    sales, levels, notes = history.sales, history.levels, list(history.notes)
    for name in ("colour", "store"):
        if history.stock is None or name in history.stock or name not in sales:
            continue
        if sales.distinct(name).height == 1:
            continue
        if name == "colour" and sales.distinct("style", name)["style"].is_unique().all():
            continue
        if levels_chosen and name in levels.values():
            raise InputError(f"The stock has no {name} column. Add one, or leave {name} out of ", Setting("by"))
        sales = sales.without([name])
        levels = {level: own for level, own in levels.items() if own != name}
        notes.append(Note(f"The stock has no {name} column, so sales were added up over {name}s.", warning=True))
    return replace(history, sales=sales, levels=levels, notes=notes)


def _windowed(history: History, settings: HistorySettings, options: ReadOptions) -> History:
    if settings.since is None and settings.until is None:
        return history
    first = _day(Setting("since", settings.since), history, options)
    within = history.between(first, _day(Setting("until", settings.until), history, options))
    before, after = (int(one.days()[ROWS].sum()) for one in (history, within))
    if not after:
        raise InputError("No sales lie between ", Setting("since"), " and ", Setting("until"))
    return replace(
        within, notes=[*history.notes, Note(f"{counted(before - after, 'row')} outside the window left out.")]
    )


def _day(limit: Setting, history: History, options: ReadOptions) -> int | None:
    """The first day of `since`, or the last of `until`."""
    if limit.value is None:
        return None
    day = parse_day(str(limit.value), "date", options.date_order)
    if not day or day.calendar != history.calendar:
        example = {"dates": "a date such as 2026-03-31, or a week such as 2026-W14", "week numbers": "a week number"}
        cure = f"give {example[history.calendar]}" if history.calendar else "the sales have no date or week"
        raise InputError(limit, f": {cure}")
    return day.number + (day.length - 1) * (limit.name == "until")
