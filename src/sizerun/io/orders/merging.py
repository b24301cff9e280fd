"""Order lines from two sources as one table, in which a purchase that both have is one line."""

import polars as pl
import polars.selectors as cs

from sizerun.data.labels import translated
from sizerun.data.text import fold, slug
from sizerun.io.orders.outcomes import refined
from sizerun.sizes import parse_size

CANCELLED, OPEN = "cancelled", "open"
"""Outcomes that only a merge needs. `OPEN` takes back whatever outcome an older source states."""
MISFITS = ("too_small", "too_large")

_COLUMNS = {
    **dict.fromkeys(["id", "order", "order_id", "sku", "customer", "style", "size", "outcome"], pl.String()),
    **dict.fromkeys(["day", "outcome_day"], pl.Int32()),
    "alone": pl.Boolean(),
}
_TWIN = ("standing customer", "style", "size", "day")
_UNNAMED_TWIN = ("anyone", "style", "size", "day")
_KEYS = [
    ("id", "style", "size", "day"),
    ("id", "order_id"),
    ("order_id", "sku", "size"),
    ("order_id", "style", "size"),
    ("order", "day", "sku", "size"),
    ("order", "day", "style", "size"),
    ("order", "customer", "style", "size"),  # the sources may be in different time zones
    _TWIN,
    ("id", "day"),
    ("id", "customer", "style"),
    ("order_id", "alone"),
    _UNNAMED_TWIN,
]
"""The columns in which two rows agree if they are one purchase, the surest first."""

_OTHER = {name: pl.col(name) != pl.col(f"{name} newer") for name in ("id", "order", "order_id")}
_TOLD_APART: dict[tuple[str, ...], pl.Expr] = {
    _TWIN: _OTHER["order"] & _OTHER["order_id"],  # a number alone may be from a system that counts in its own way
    _UNNAMED_TWIN: pl.any_horizontal(_OTHER.values()),  # guests, and a cancelled line that was ordered again
}
"""When two rows that agree in a key are two purchases all the same."""


def mergeable(lines: pl.DataFrame | None) -> pl.DataFrame:
    """Any `lines` as `merged` takes and gives them: with text for labels, and all the columns that it compares."""
    if lines is None:
        return pl.DataFrame(schema=_COLUMNS)
    lines = lines.with_columns((cs.categorical() | cs.enum()).cast(pl.String))
    blank = {name: pl.lit(None, dtype) for name, dtype in _COLUMNS.items() if name not in lines.columns}
    return lines.with_columns(**blank).cast(pl.Schema(_COLUMNS))


def merged(older: pl.DataFrame, newer: pl.DataFrame) -> pl.DataFrame:
    """The lines of an `older` and of a `newer` source, which name their customers alike. Both are `mergeable`.

    Two lines of one source are always two. Where both sources have a line, the newer one's cells count, and the
    older one fills its blanks. A return keeps its reason, whichever of them gives it, and a line keeps the first
    time that it `arrived`, if they say.
    """
    both = pl.concat([older, newer], how="diagonal_relaxed")
    if older.is_empty() or newer.is_empty():
        return both
    older, newer = both.head(older.height), both.tail(newer.height)
    pairs = _pairs(_keys(older), _keys(newer))
    earlier = older[pl.repeat(None, newer.height, dtype=pl.UInt32, eager=True).scatter(pairs["newer"], pairs["older"])]
    newer = newer.with_columns(
        *(newer[name].fill_null(earlier[name]) for name in newer.columns if name not in ("outcome", "arrived")),
        outcome=refined(newer["outcome"], earlier["outcome"]),
    )
    if "arrived" in newer.columns:
        newer = newer.with_columns(pl.min_horizontal("arrived", earlier["arrived"]))
    return pl.concat([older.filter(~pl.int_range(pl.len()).is_in(pairs["older"].implode())), newer])


def with_final_outcomes(lines: pl.DataFrame) -> pl.DataFrame:
    """Some `lines` once all their sources are merged.

    A platform's outcome is `unknown` where some of an order was refunded. Once it is known which line went back, the
    others have no outcome.
    """
    outcome, order = pl.col("outcome").cast(pl.String), pl.col("order_id")
    explained = order.is_in(order.filter(outcome.is_in(["returned", *MISFITS])).drop_nulls().implode())
    is_open = ((outcome == OPEN) | ((outcome == "unknown") & explained)).fill_null(False)
    return lines.with_columns(pl.when(~is_open).then(pl.col("outcome", "outcome_day")).name.keep())


def _keys(lines: pl.DataFrame) -> pl.DataFrame:
    """Lines that are alike are paired in the order of their outcomes, so that one return does not become two."""
    meanings = {"style": slug, "sku": lambda text: fold(text).lstrip("0"), "size": lambda text: repr(parse_size(text))}
    keys = lines.select(
        "id",
        "order",
        "order_id",
        "customer",
        "day",
        "outcome",
        pl.when(pl.col("outcome").ne_missing(CANCELLED)).then("customer").alias("standing customer"),
        *(translated(lines[name], meaning, pl.String) for name, meaning in meanings.items()),
        anyone=pl.col("customer").fill_null(""),
        alone=pl.when(pl.col("alone") | pl.col("style").is_null()).then(True),
    )
    by_outcome = (pl.col("outcome").eq_missing(CANCELLED), "outcome")
    return keys.with_row_index("at").sort(by_outcome, nulls_last=True, maintain_order=True)


def _pairs(older: pl.DataFrame, newer: pl.DataFrame) -> pl.DataFrame:
    """The rows of `older` and of `newer` that are one purchase. No row is in two pairs."""
    pairs = [pl.DataFrame(schema={"older": pl.UInt32, "newer": pl.UInt32})]
    for key in _KEYS:
        if not all(side[name].count() for side in (older, newer) for name in key):
            continue
        turn = pl.int_range(pl.len()).over(key).alias("turn")
        ours = older.lazy().join(newer.lazy(), key, "semi", maintain_order="left").with_columns(turn)
        found = ours.join(newer.lazy().with_columns(turn), [*key, "turn"], suffix=" newer")
        if key in _TOLD_APART:
            found = found.filter(~_TOLD_APART[key].fill_null(False))
        pairs.append(found.select(older="at", newer="at newer").collect())
        if pairs[-1].height:
            older = older.filter(~pl.col("at").is_in(pairs[-1]["older"].implode()))
            newer = newer.filter(~pl.col("at").is_in(pairs[-1]["newer"].implode()))
    return pl.concat(pairs)
