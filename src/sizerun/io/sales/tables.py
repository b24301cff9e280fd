"""All the files of a shop's sales and stock, as one table of each kind."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from sizerun.data.catalog import Catalog
from sizerun.errors import InputError
from sizerun.io.chunks import is_large
from sizerun.io.files import OneSource
from sizerun.io.gathering import one_below_another, read_sheets
from sizerun.io.overlaps import without_repeated_orders
from sizerun.io.reader import open_table
from sizerun.io.sales.ledger import COUNTS_AS_SALES, STOCK, Ledger, read_ledger
from sizerun.io.sales.repeats import as_one, split_where_files_meet, without_copies
from sizerun.io.sales.stock_columns import STOCK_ROLES
from sizerun.io.schema import Schema
from sizerun.io.sheets import Sheet
from sizerun.io.stock.falls import sales_from_falls
from sizerun.io.stock.kinds import RECEIPTS, sort_by_kind, with_plain_counts_settled
from sizerun.messages import column
from sizerun.notes import Note
from sizerun.runtime.scratch import Scratch
from sizerun.settings.reading import ReadOptions


@dataclass(frozen=True)
class LedgerReader:
    """How to read each file. The fields are the arguments of `read_ledger`."""

    levels: Sequence[str]
    catalog: Catalog | None
    options: ReadOptions
    scratch: Scratch | None
    for_stock_outs: bool
    stores: Sequence[str]

    def sales_and_stock(
        self, sales: list[OneSource], stock: list[OneSource], schema: Schema
    ) -> tuple[Ledger, dict[str, Ledger], list[Note]]:
        """The `sales`, read by a `schema`; a table for each kind of record among the `stock`; and the notes on all."""
        try:
            sold = self._table(self._ledgers(sales, schema))
        except InputError:
            if not self._holds_only_counts(sales, schema):
                raise
            sold = self._table(self._ledgers(sales, COUNTS_AS_SALES))
        if sold.styles.is_empty():
            raise InputError(f"{sold.name}: no rows are left.", *(one for n in sold.notes for one in (" ", *n.pieces)))
        known = self.catalog or (None if sold.products is None else Catalog(sold.products))
        stores = sold.rows.distinct("store")["store"].drop_nulls().to_list() if stock and "store" in sold.rows else []
        files = replace(self, catalog=known, stores=[*self.stores, *stores])._ledgers(stock, STOCK) if stock else []
        records = {kind: self._table(with_plain_counts_settled(own)) for kind, own in sort_by_kind(files).items()}
        notes = [note for one in records.values() for note in one.notes]
        if "units" not in sold.rows:
            if records.keys() - {RECEIPTS}:
                raise InputError(f"{sold.name}: no column is the units. Name it with ", column("units"))
            sold = sales_from_falls(sold, records.pop(RECEIPTS, None), self.scratch)
        return sold, records, [*sold.notes, *notes]

    def _ledgers(self, sources: list[OneSource], schema: Schema) -> list[Ledger]:
        """Files of one layout are read together, which is faster, and lets one settle what another leaves in doubt."""
        large = [source for source in sources if self.scratch and is_large(source)]
        small = [one for one in sources if not any(one is own for own in large)]
        layouts: dict[tuple[str | None, ...], list[Sheet]] = {}
        options = self.options.for_table(schema.name)
        for sheet in read_sheets(small, schema, options) if small or not large else ():
            layouts.setdefault((*sorted(sheet.frame.columns), sheet.format), []).append(sheet)
        sheets = list(map(one_below_another, layouts.values()))
        if "units" in schema.roles:
            sheets = [without_repeated_orders(sheet, options) for sheet in sheets]
        return [self._ledger(source, schema) for source in [*large, *sheets]]

    def _ledger(self, source: OneSource, schema: Schema) -> Ledger:
        how = self.levels, self.catalog, self.options, self.scratch
        read = partial(read_ledger, source, schema, *how, for_stock_outs=self.for_stock_outs, stores=self.stores)
        return without_copies(read(), partial(read, fingerprinted=True), self.scratch)

    def _table(self, files: list[Ledger]) -> Ledger:
        first = files[0]
        for other in files[1:]:
            if other.calendar != first.calendar:
                has = [f"{one.name} has {one.calendar or 'no dates'}" for one in (first, other)]
                raise InputError(f"{has[0]} but {has[1]}. Choose matching columns with ", column("date"))
            if other.stock_role and first.stock_role and other.stock_role != first.stock_role:
                has = [f"{one.name} has {one.stock_role}" for one in (first, other)]
                raise InputError(f"{has[0]} but {has[1]}. If they are alike, say so with ", column(first.stock_role))
        apart = [one for own in files for one in split_where_files_meet(own, self.scratch)]
        return as_one(sorted(apart, key=lambda one: not one.stock_role), self.scratch)

    def _holds_only_counts(self, sources: list[OneSource], schema: Schema) -> bool:
        either = replace(schema, roles={**schema.roles, **STOCK.roles}, needs=())
        tables = (open_table(source, either, self.options, head=True) for source in sources)
        return bool(sources) and all(
            "units" not in table and not table.chose("units") and any(role in table for role in STOCK_ROLES)
            for table in tables
        )
