"""Stored rows as tables of order lines, merged with a history."""

from collections.abc import Iterable, Mapping, Sequence

import polars as pl
import sqlalchemy as sa

from sizerun.data.catalog import Catalog
from sizerun.data.labels import translated
from sizerun.data.text import is_unsized, tidy
from sizerun.io.orders.lines import last_possible_day
from sizerun.io.orders.merging import CANCELLED, mergeable, merged, with_final_outcomes
from sizerun.io.orders.outcomes import OUTCOME
from sizerun.io.orders.pairing import WHOLESALE
from sizerun.io.products.traits import FACTS, complete_facts, named_traits, read_facts
from sizerun.io.sheets import Sheet
from sizerun.server.db.tables import Row
from sizerun.server.ledger.fields import frame_of
from sizerun.server.ledger.products import with_products
from sizerun.server.ledger.rows import API, key_of

_OF_ROW = ("id", "source", "order", "order_id")
_OF_LINE = ("style", "title", "variant", "variant_id", "sku", "size", "date", "outcome", "outcome_date", *FACTS)


def sent_lines(
    connection: sa.Connection,
    rows: Iterable[Row],
    owners: Mapping[str, str],
    catalog: Catalog | None,
    traits: Sequence[str],
) -> pl.DataFrame:
    """Stored rows as `mergeable` lines, each with its `source`, its `part`, and the revision at which it `arrived`.

    Args:
        connection: To the database that has them.
        rows: The rows. Wholesale lines are left out.
        owners: The owner for each mark that is an alias. It stands for the customer.
        catalog: Names their products.
        traits: The attributes and body measurements to keep.
    """
    rows = sorted((row for row in rows if not _is_wholesale(row)), key=key_of)
    typed = frame_of([row["line"] for row in rows], _OF_LINE, traits)
    headers = {name: name for name in FACTS} | named_traits(traits, typed.columns)
    own = read_facts(Sheet(typed, "orders"), headers, None, lossless=True)
    products = with_products(connection, typed, catalog)
    lines = products.select(
        *(pl.Series(name, [row[name] for row in rows], pl.String) for name in _OF_ROW),
        *(pl.Series(name, [row[name] for row in rows], pl.Int64) for name in ("part", "arrived")),
        pl.Series("customer", [owners.get(row["owner"], row["owner"]) for row in rows], pl.String),
        translated(products["style"], tidy, pl.String),
        translated(products["size"], lambda size: None if is_unsized(size) else tidy(size), pl.String),
        "sku",
        "outcome",
        *complete_facts(own, products["style"], catalog, traits),
        day=pl.col("date").str.to_date("%Y-%m-%d").cast(pl.Int32),
        outcome_day=pl.col("outcome_date").str.to_date("%Y-%m-%d").cast(pl.Int32),
    )
    return mergeable(lines)


def with_sent(history: pl.DataFrame, sent: pl.DataFrame) -> pl.DataFrame:
    """The ledger of a `history` and of some `sent` lines. A platform overrules a file, and the API overrules both.

    It has the cancelled lines too, but not the news of a line that no source has named in full.
    """
    for source in sorted(sent["source"].unique(), key=lambda source: (source == API, source)):
        history = merged(history, sent.filter(source=source))
    return with_final_outcomes(pl.concat([history, sent.clear()], how="diagonal_relaxed")).drop_nulls(
        ["style", "size", "day"]
    )


def counting(ledger: pl.DataFrame) -> pl.DataFrame:
    """The lines of a `ledger` that an advisor may learn from: neither cancelled nor dated in the future."""
    last, outcome_day = last_possible_day(), pl.col("outcome_day")
    lines = ledger.filter(pl.col("outcome").ne_missing(CANCELLED), pl.col("day") <= last)
    return lines.with_columns(pl.col("outcome").cast(OUTCOME), pl.when(outcome_day <= last).then(outcome_day))


def _is_wholesale(row: Row) -> bool:
    return bool(row["source"] != API and row["line"].get("units", 1) >= WHOLESALE)
