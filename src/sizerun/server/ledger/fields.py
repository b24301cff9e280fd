"""The other fields of an order line or a query: attributes and body data."""

from collections.abc import Collection, Iterable, Sequence

import polars as pl

from sizerun.io.products.screening import is_contact_data, usual_trait
from sizerun.io.products.traits import named_traits
from sizerun.server.db.tables import Row


def may_store(name: str, value: object, traits: Sequence[str]) -> bool:
    """Whether a field with a `name` and a `value` is one to learn from: a usual one, or one of an advisor's `traits`.

    Any other might name the customer, in whatever language.
    """
    return bool(usual_trait(name) or named_traits(traits, [name])) and not is_contact_data(name, value)


def frame_of(
    rows: list[Row], fields: Iterable[str], traits: Sequence[str], others: Collection[str] = ()
) -> pl.DataFrame:
    """Records that were sent, as a table of text.

    Args:
        rows: The records.
        fields: Those that every such record may have.
        traits: The attributes and body measurements to keep of their other fields.
        others: Any more of those to keep.
    """
    columns = {name: [row.get(name) for row in rows] for name in fields}
    for other in sorted({name for row in rows for name in row} - columns.keys()):
        for name in [trait.split(":")[1] for trait in named_traits(traits, [other])] or [other] * (other in others):
            cells = columns.setdefault(name, [None] * len(rows))
            for at, row in enumerate(rows):
                if row.get(other) is not None:
                    cells[at] = str(row[other])
    return pl.DataFrame(columns, {name: pl.List(pl.String) if name == "sizes" else pl.String for name in columns})
