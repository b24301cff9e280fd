"""All the files of a shop's sales and stock, as one table of each kind."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from sizerun.data.catalog import Catalog
from sizerun.errors import InputError
from sizerun.io.files import Source
from sizerun.io.reader import Schema, open_table
from sizerun.io.sales.ledger import COUNTS_AS_SALES, STOCK, Ledger, read_ledger
from sizerun.io.sales.repeats import as_one, without_copies
from sizerun.io.sales.stock_columns import STOCK_ROLES
from sizerun.io.stock.falls import sales_from_falls
from sizerun.io.stock.kinds import RECEIPTS, sort_by_kind, with_plain_counts_settled
from sizerun.messages import Setting, column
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

    def sales_and_stock(
        self, sales: list[Source], stock: list[Source], schema: Schema
    ) -> tuple[Ledger, dict[str, Ledger], list[Note]]:
        """The `sales`, read by a `schema`; a table for each kind of record among the `stock`; and the notes on all."""
        if not sales:
            raise InputError(Setting("sales"), " is an empty list. Give one table or more")
        try:
            sold = self._table([self._file(source, schema) for source in sales])
        except InputError:
            if not all(self._holds_only_counts(source, schema) for source in sales):
                raise
            sold = self._table([self._file(source, COUNTS_AS_SALES) for source in sales])
        if sold.styles.is_empty():
            raise InputError(f"{sold.name}: no rows are left.", *(one for n in sold.notes for one in (" ", *n.pieces)))
        known = self.catalog or (None if sold.products is None else Catalog(sold.products))
        files = [replace(self, catalog=known)._file(source, STOCK) for source in stock]
        records = {kind: self._table(with_plain_counts_settled(own)) for kind, own in sort_by_kind(files).items()}
        notes = [note for one in records.values() for note in one.notes]
        if "units" not in sold.rows:
            if records.keys() - {RECEIPTS}:
                raise InputError(f"{sold.name}: no column is the units. Name it with ", column("units"))
            sold = sales_from_falls(sold, records.pop(RECEIPTS, None), self.scratch)
        return sold, records, [*sold.notes, *notes]

    def _file(self, source: Source, schema: Schema) -> Ledger:
        how = self.levels, self.catalog, self.options, self.scratch
        read = partial(read_ledger, source, schema, *how, for_stock_outs=self.for_stock_outs)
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
        return as_one(sorted(files, key=lambda one: not one.stock_role), self.scratch)

    def _holds_only_counts(self, source: Source, schema: Schema) -> bool:
        table = open_table(
            source, replace(schema, roles={**schema.roles, **STOCK.roles}, needs=()), self.options, head=True
        )
        return "units" not in table and not table.chose("units") and any(role in table for role in STOCK_ROLES)
