"""The styles, and the sizes that each comes in on any day."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import polars.selectors as cs

from sizerun.advisor.history.scales import PLACED_SIZE, PlacedScales, bell
from sizerun.advisor.history.keys import index_of, keys_of, paired, slots
from sizerun.runtime.arrays import Ints, Records, offsets

ALWAYS, NEVER = -1, 2**30
DESCRIPTION = cs.by_name("brand", "category") | cs.starts_with("attribute:")
OFFER = np.dtype(
    [
        *PLACED_SIZE,
        ("style", "u8"),
        ("brand", "u8"),
        ("category", "u8"),
        ("considered", "i4"),  # the first day on which the size is a candidate
        ("offered", "i4"),  # and on which it may be advised
        ("expected", "f4"),  # the shift that the style's attributes suggest
        *((f"{name}_slot", "i4") for name in ("style", "brand", "style_size", "brand_size")),  # in an Experience
    ],
    align=True,
)


def offer_table(catalog: pl.DataFrame | None, lines: pl.DataFrame | None, known: pl.DataFrame | None) -> pl.DataFrame:
    """A row for each `style` and `size` of the catalog, of an earlier such table, and of the order lines.

    The rows are in order of authority. Each has a `DESCRIPTION`, the day from which it is known (`since`), and
    whether a catalog has it (`listed`). A catalog's list of a style's sizes is complete.
    """
    parts = []
    if catalog is not None:
        parts.append(catalog.select("style", "size", DESCRIPTION, since=ALWAYS, listed=pl.col("size").is_not_null()))
    if known is not None:
        parts.append(known.with_columns(since=ALWAYS))
        if catalog is not None:
            relisted = np.isin(keys_of(known["style"]), keys_of(catalog.drop_nulls("size")["style"]))
            parts[-1] = parts[-1].with_columns(pl.col("listed") & pl.Series(~relisted))
    if lines is not None:
        seen = lines.sort("day", maintain_order=True).group_by("style", "size")
        seen_first = seen.agg(DESCRIPTION.first(ignore_nulls=True), since=pl.min("day") + 1, listed=False)
        parts.append(seen_first.cast({cs.enum() | cs.categorical(): pl.String}).sort("since", "style", "size"))
    return pl.concat(parts, how="diagonal_relaxed").unique(
        ["style", "size", "listed"], keep="first", maintain_order=True
    )


@dataclass(frozen=True)
class Assortment:
    """Ranges of sizes. Range 0 is empty, and stands for any that is unknown."""

    index: Ints
    """The key of each range: a style's, unless the table named its own."""
    styles: pl.DataFrame
    """Each range's `style`, `DESCRIPTION` and first day (`since`)."""
    start: Ints
    offers: Records
    """Within a range, neighbouring sizes stand side by side, the smaller first."""
    labels: pl.Series

    def find(self, styles: pl.Series, sizes: pl.Series, scales: PlacedScales) -> Ints:
        """The offer of each pair of a style and a size, all of which must have been in the table."""
        ours = paired(self.offers["style"], self.offers["size"])
        order = np.argsort(ours)
        wanted = pl.DataFrame({"key": paired(keys_of(styles), scales.size_keys(sizes))})
        places = pl.DataFrame({"key": ours[order], "at": order.astype(np.int32)})
        return wanted.join(places, "key", "left", maintain_order="left")["at"].to_numpy()


def assort(table: pl.DataFrame, scales: PlacedScales) -> Assortment:
    """Encode an `offer_table`. It may have a `range` key of its own, and sizes that are `out` of stock."""
    table = table.with_columns(
        range=table["range"] if "range" in table.columns else keys_of(table["style"]),
        out=table["out"] if "out" in table.columns else False,
    )
    styles = table.group_by("range").agg((cs.by_name("style") | DESCRIPTION).first(ignore_nulls=True), pl.min("since"))
    styles = pl.concat([styles.clear(1), styles.sort("range")]).with_columns(pl.col("since").fill_null(NEVER))
    index = index_of(table["range"].to_numpy())
    names = {name: keys_of(styles[name]) for name in ("style", "brand", "category")}

    sized = table.drop_nulls("size")
    considered = pl.when(pl.col("listed") | ~pl.col("complete")).then("since").otherwise(NEVER)
    rows = (
        sized.with_columns(owner=slots(index, sized["range"].to_numpy()), complete=pl.col("listed").any().over("range"))
        .with_columns(considered=considered, offered=pl.when("out").then(NEVER).otherwise(considered))
        .select("owner", "size", "considered", "offered", "complete")
    )
    rows = _with_usual_sizes(rows, names["category"], scales)
    rows = rows.with_columns(key=scales.size_keys(rows["size"]))
    rows = rows.group_by("owner", "key", maintain_order=True).agg(pl.first("size"), pl.min("considered", "offered"))
    owner = rows["owner"].to_numpy()
    size_ids = scales.size_ids(names["category"][owner], rows["size"])
    order = np.lexsort([*(size_ids[name] for name in ("size", "position", "cut", "system", "scale")), owner])
    rows, size_ids, owner = rows[order], size_ids[order], owner[order]

    offers = np.zeros(len(size_ids), OFFER)
    offers[[name for name, _ in PLACED_SIZE]] = size_ids
    for name, keys in names.items():
        offers[name] = keys[owner]
    offers["considered"], offers["offered"] = rows["considered"], rows["offered"]
    _place_new_systems(offers, owner)
    return Assortment(
        index, styles.drop("range"), offsets(np.bincount(owner, minlength=len(index))), offers, rows["size"]
    )


def _with_usual_sizes(rows: pl.DataFrame, categories: Ints, scales: PlacedScales) -> pl.DataFrame:
    """Orders alone do not show all of a style's sizes. Without rivals, the one size seen so far would seem certain."""
    seen = rows.filter(~pl.col("complete"))
    if seen.is_empty():
        return rows
    seen = seen.with_columns(scale=scales.size_ids(categories[seen["owner"].to_numpy()], seen["size"])["scale"])
    usual = pl.DataFrame({"scale": scales.scale, "size": scales.labels}).filter(scales.usual).sort("size")
    added = seen.group_by("owner", "scale").agg(pl.min("considered")).join(usual, "scale", maintain_order="right")
    return pl.concat([rows, added.with_columns(offered=NEVER, complete=False).select(rows.columns)])


def _place_new_systems(offers: Records, owner: Ints) -> None:
    """A size of a system that training never met is placed by its rank in the style's list."""
    new = np.flatnonzero((offers["scale"] == 0) & (offers["considered"] == ALWAYS))
    for run in np.split(new, np.flatnonzero(np.diff(owner[new])) + 1):
        positions, rank = np.unique(offers["position"][run], return_inverse=True)
        if len(positions) > 1:
            places = bell(len(positions))
            offers["place"][run], offers["step"][run] = places[rank], places[1] - places[0]
            offers["gap"][run] = np.median(np.diff(positions))
