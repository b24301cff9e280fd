"""The style, colour and size of each product, from its own columns, the catalog, or its SKU or title."""

import re
from collections.abc import Callable

import polars as pl

from sizerun.data.catalog import NAMES
from sizerun.data.finder import Finder, listing
from sizerun.errors import InputError
from sizerun.messages import Setting
from sizerun.sizes import parse_size
from sizerun.sizes.embedded import Parts, split_siblings, split_skus, split_title, split_variant

_CARRIERS = ("variant", "title", "sku", "style")


def identify(
    products: pl.DataFrame, catalog: Finder | None, pattern: str | None, *, guess: bool = True
) -> tuple[pl.DataFrame, list[str]]:
    """Complete a table of distinct `products`, which has some of `NAMES`.

    Returns its rows with all of `NAMES` and the catalog's other columns, and the roles in which sizes were
    found. A product's own columns count first, then the user's `pattern`, the `catalog`, and lastly our `guess`.
    """
    sized = "size" in products.columns and products["size"].count() > 0
    products = products.cast(pl.String).with_columns(
        pl.lit(None, pl.String).alias(name) for name in NAMES if name not in products.columns
    )
    products = products.with_columns(listing=listing())
    carriers: list[str] = []
    if pattern:
        products, carriers = _cut_out(products, lambda _, texts: _by_pattern(pattern, texts))
    if catalog is not None:
        products = catalog.complete(products)
    if guess and not sized and not pattern:
        products, carriers = _cut_out(products, _by_guess)
        if catalog is not None and carriers:  # the catalog may know a style whose SKU is new
            products = catalog.complete(products)
    if products["style"].has_nulls():
        rows = products.select("style", "title", "sku", "size").iter_rows()
        styles = [style or _without(size, title) or _without(size, sku) for style, title, sku, size in rows]
        products = products.with_columns(style=pl.Series(styles, dtype=pl.String))
    return products.drop("listing"), carriers


def _without(size: str | None, name: str | None) -> str | None:
    """The style in a SKU or title that ends in the size which its row already has."""
    if not name or not size:
        return name
    for parts in (split_title(name), split_skus([name]).get(name, Parts())):
        if parts.size and parse_size(parts.size) == parse_size(size):
            return parts.style
    return re.sub(rf"(?i)(?<=.)[-_ ./]+{re.escape(size)}$", "", name)


def _cut_out(
    products: pl.DataFrame, split: Callable[[str, list[str]], dict[str, Parts]]
) -> tuple[pl.DataFrame, list[str]]:
    """Fill the missing sizes from each column that can carry one."""
    carriers: list[str] = []
    for role in _CARRIERS:
        waiting = products["size"].is_null()
        found = split(role, products[role].filter(waiting).drop_nulls().unique().sort().to_list())
        # Where one column has given most of the sizes, the rest are things without one, such as gift cards.
        if not found or (carriers and role in ("sku", "style") and waiting.sum() < products.height / 2):
            continue
        carriers.append(role)
        rows = [
            found.get(text, Parts()) if wait else Parts() for text, wait in zip(products[role], waiting, strict=True)
        ]
        style, colour, size = (pl.Series(column, dtype=pl.String) for column in zip(*rows, strict=True))
        if role == "sku" and products["style"].count() and not colour.count():
            # Two stems of one style are two colours, which sell out one at a time.
            colour = style if style.n_unique() > products["style"].n_unique() + 1 else colour
        products = products.with_columns(colour=pl.coalesce("colour", colour), size=pl.coalesce("size", size))
        if role != "variant":  # which holds no style
            styles = (style, products["style"]) if role == "style" else (products["style"], style)
            products = products.with_columns(style=pl.coalesce(styles))
    return products, carriers


def _by_guess(role: str, texts: list[str]) -> dict[str, Parts]:
    if role == "sku":
        return split_skus(texts)
    split = split_variant if role == "variant" else split_title
    found = {text: parts for text in texts if (parts := split(text)).size}
    if role == "title" and len(found) < len(texts) / 2:
        found |= split_siblings([text for text in texts if text not in found])
    return found or (split_skus(texts) if role == "style" else {})


def _by_pattern(pattern: str, texts: list[str]) -> dict[str, Parts]:
    """polars' engine takes time in proportion to the text, whatever the pattern. It cannot look around or back."""
    column = pl.Series(texts, dtype=pl.String)
    try:
        matches = column.str.extract(pattern, 0)
        groups = column.str.extract_groups(pattern).struct.unnest()
    except pl.exceptions.PolarsError as error:
        reason = re.search(r"error: ([^\n]+)\s*(?:\n|$)", str(error).partition("\n")[2])
        problem = f" is not a regular expression that can be used: {reason[1] if reason else 'it is too large'}"
        raise InputError(Setting("size_pattern", pattern), problem) from error
    sizes = groups.get_column("size", default=groups.to_series() if groups.width else matches)
    named = (groups.get_column(name, default=column.clear(len(texts))) for name in ("style", "colour", "color"))
    return {
        text: Parts(style or _rest(text, match, size), colour or color, size)
        for text, match, size, style, colour, color in zip(texts, matches, sizes, *named, strict=True)
        if size
    }


def _rest(text: str, match: str, size: str) -> str:
    """A `text` without the `size` that a pattern found in its `match`. Of several places, it is the last whole word."""
    start = text.rindex(match)
    places = [at for at in range(start, start + len(match)) if text.startswith(size, at)]
    words = [at for at in places if not (text[:at][-1:].isalnum() or text[at + len(size) :][:1].isalnum())]
    at = (words or places)[-1]
    return (text[:at] + text[at + len(size) :]).strip(" -_/.")
