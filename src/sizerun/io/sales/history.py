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
from sizerun.io.files import Source, several
from sizerun.io.filters import Condition
from sizerun.io.headers import check_chosen, chosen_headers, level_column
from sizerun.io.locations import read_locations
from sizerun.io.products.catalog import read_catalog
from sizerun.io.products.screening import style_attributes
from sizerun.io.roles import CATALOG, STORES
from sizerun.io.sales.ledger import PRICED_SALES, SALES, STOCK, Ledger
from sizerun.io.sales.tables import LedgerReader
from sizerun.io.stock.dating import with_dated_counts
from sizerun.io.stock.kinds import TODAY, usable_records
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
    for_stock_outs: bool = False,
) -> History:
    """Read and check a shop's tables.

    Args:
        sales: Order lines or totals, in one table or several. Dated counts will do, whose falls are the sales.
        stock: Counts, receipts or movements, in one table or several, unless the sales have a stock column.
        catalog: Each product's style, colour, size and levels.
        stores: The shop's locations.
        settings: The levels, which default to those of `group` and `store` that the tables have; the window; and the
            date of an undated count.
        options: How to read the tables.
        priced: Whether to read prices.
        in_memory: If not, large Parquet stays on disk, as does everything for a cluster.
        for_stock_outs: Whether to keep the names of the periods, and take a table with no sizes as of `One Size`.
    """
    settings, options = settings or HistorySettings(), (options or ReadOptions()).with_conditions_of("sales")
    sales, stock = several(sales), several(stock)
    names = ["group", "store"] if settings.by is None else list(settings.by)
    tested = [Condition.parse(text).column for text in options.where]
    chosen_headers(options, list(dict.fromkeys([*PRICED_SALES.roles, *STOCK.roles, *CATALOG, *STORES])))
    listing = None if catalog is None else read_catalog(catalog, options, [*names, *tested])
    locations = None if stores is None else read_locations(stores, options, names)
    scratch = Scratch() if not in_memory and (workers() or any(map(is_large, [*sales, *stock]))) else None
    listed_stores = locations.rows.frame["store"].to_list() if locations else []
    reader = LedgerReader(names, listing, options, scratch, for_stock_outs, listed_stores)
    sold, records, notes = reader.sales_and_stock(sales, stock, PRICED_SALES if priced else SALES)

    notes += [note for table in (listing, locations) if table for note in table.notes]
    ledgers = [sold, *records.values()]
    headers = [*(header for one in ledgers for header in one.headers), *(listing.cells.columns if listing else ())]
    check_chosen(options, [*headers, *(locations.headers if locations else ())])
    of_stores = {name: level_column(name) for name in names if locations and level_column(name) in locations.rows}
    columns = (of_stores if "store" in sold.rows else {}) | sold.columns
    _check_names([*(settings.by or ())], columns, headers)
    stock_stores = {name: own for one in records.values() for name, own in one.columns.items() if own == "store"}
    _check_names(tested, sold.columns | stock_stores, headers)
    levels = {name: columns[name] for name in names if name in columns}

    records, beside = usable_records(sold, records, notes)
    tables: dict[str, Rows] = {"sales": sold.rows if beside else sold.rows.without(["stock"])}
    tables |= {kind: one.rows for kind, one in records.items()}
    if listing and listing.products["size"].count():
        tables["size runs"] = _labelled(listing.products.select("style", "size").drop_nulls().unique())
    if (attributes := _attributes(sold, listing, levels)).width > 1 and settings.split:
        tables["attributes"] = _labelled(attributes)
    if locations:
        tables["stores"] = locations.rows
    tables, sizes, size_notes = unify_sizes(_unified(tables, ["sales", *records], levels), options.size_order)
    frames = {name: rows.frame for name, rows in tables.items() if isinstance(rows, RowsInMemory)}

    role = sold.stock_role if beside else None
    history = History(
        sales=tables["sales"],
        stock=None,
        stock_role=role,
        stock_header=sold.roles[role] if role else None,
        stock_record=("counts" if "units" in sold.roles else "falls") if beside else None,
        size_runs=frames["size runs"].drop_nulls() if "size runs" in frames else None,
        sizes=sizes,
        attributes=frames.get("attributes", pl.DataFrame()),
        locations=_checked(Locations(frames["stores"]), tables["sales"], locations.name) if locations else None,
        levels=levels,
        calendar=sold.calendar,
        notes=[*notes, *size_notes],
        filtered=bool(options.where),
        scratch=scratch,
        times=sold.times,
    )
    count_day = _day(Setting("counted", settings.counted), history, options)
    if count_day is not None and TODAY not in records:
        raise InputError(Setting("counted"), " dates a stock count that has no date, and there is none. Leave it out")
    if records:
        records = {kind: replace(one, rows=tables[kind]) for kind, one in records.items()}
        history = with_dated_counts(history, records, count_day, sold.last_day)
    return _windowed(_as_coarse_as_the_stock(history, levels_chosen=settings.by is not None), settings, options)


def _check_names(names: Iterable[str], columns: dict[str, str], headers: list[str]) -> None:
    for name in names:
        if name not in columns:
            known = listed(dict.fromkeys(headers), 20)
            raise InputError(f'"{name}" is not a column of the sales or the catalog. There are {known}')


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


def _unified(tables: dict[str, Rows], ledgers: list[str], levels: dict[str, str]) -> dict[str, Rows]:
    """One spelling for each name but the sizes. The `ledgers` among the tables lose the labels that are not needed."""
    needed = {"style", "size", "colour", "store", *levels.values()}
    for name in ledgers:
        tables[name] = tables[name].without(set(tables[name].label_names) - needed)
    for name in dict.fromkeys(name for one in ledgers for name in tables[one].label_names if name != "size"):
        first, *others = (rows for rows in tables.values() if name in rows)
        if others or name == "store" or first.labels(name)[0].has_nulls():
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
    """The first day of `since`, or the last of `until` or `counted`."""
    if limit.value is None:
        return None
    day = parse_day(str(limit.value), "date", options.date_order)
    if not day or day.calendar != history.calendar:
        example = {"dates": "a date such as 2026-03-31, or a week such as 2026-W14", "week numbers": "a week number"}
        cure = f"give {example[history.calendar]}" if history.calendar else "the sales have no date or week"
        raise InputError(limit, f": {cure}")
    return day.number + (day.length - 1) * (limit.name != "since")
