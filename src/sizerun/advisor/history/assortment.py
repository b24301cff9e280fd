"""The styles, and the sizes that each comes in on any day."""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise

import numpy as np
import polars as pl
import polars.selectors as cs

from sizerun.advisor.history.keys import index_of, keys_of, paired, slots
from sizerun.advisor.history.scales import PLACED_SIZE, SIDES, PlacedScales, even_places
from sizerun.runtime.arrays import Ints, Records, offsets, owners
from sizerun.runtime.kernels import inlined
from sizerun.sizes.garments import Garment, garment_of, wearer_of
from sizerun.sizes.scale import NOWHERE

ALWAYS, NEVER = -1, 2**30
"""A day before all others, and one after them."""
DESCRIPTION = cs.by_name("brand", "category") | cs.starts_with("attribute:")
_WEARER = cs.matches("^attribute:.*(gender|sex|department|agegroup|division)")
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
        ("neighbour", "i2", len(SIDES)),  # how far on in the run the next size on each side stands; 0 for none
    ],
    align=True,
)
"""One size of one style."""


def offer_table(catalog: pl.DataFrame | None, lines: pl.DataFrame | None, known: pl.DataFrame | None) -> pl.DataFrame:
    """A row for each `style` and `size` of a `catalog`, of an earlier such table (`known`), and of some order `lines`.

    The rows are in that order, which is their order of authority. Each has a `DESCRIPTION`, the day from which it is
    known (`since`), and whether a catalog has it (`listed`). A catalog's list of a style's sizes is complete.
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
    """Size runs, one for each style. Run 0 is empty, and stands for any that is unknown."""

    index: Ints
    """The key of each run: a style's, unless the table named its own."""
    styles: pl.DataFrame
    """Each run's `style`, `DESCRIPTION` and first day (`since`)."""
    start: Ints
    offers: Records
    """Those of run i are `start[i]:start[i + 1]`, from the smallest size."""
    labels: pl.Series

    @cached_property
    def garments(self) -> list[Garment]:
        """What each run's style is, and whom it is for."""
        return garments_in(self.styles)

    def categories_with(self, brand: int, size: int) -> list[str | None]:
        """The categories in which a `brand` has a `size`, the commonest first. Both are keys."""
        return self._categories.get((brand, size), []) if brand else []

    @cached_property
    def _categories(self) -> dict[tuple[int, int], list[str | None]]:
        offers = pl.DataFrame({name: self.offers[name] for name in ("brand", "size")})
        offers = offers.with_columns(self.styles["category"].gather(owners(self.start)))
        counts = offers.group_by(offers.columns).len().sort("len", "category", descending=True)
        found = counts.group_by("brand", "size").agg("category")
        return {(brand, size): categories for brand, size, categories in found.iter_rows()}

    def find(self, styles: pl.Series, sizes: pl.Series, scales: PlacedScales) -> Ints:
        """The offer of each pair from some `styles` and `sizes`, as the `scales` read them. All must be in the
        table."""
        ours = paired(self.offers["style"], self.offers["size"])
        order = np.argsort(ours)
        wanted = pl.DataFrame({"key": paired(keys_of(styles), scales.size_keys(sizes))})
        places = pl.DataFrame({"key": ours[order], "at": order.astype(np.int32)})
        return wanted.join(places, "key", "left", maintain_order="left")["at"].to_numpy()


def garments_in(styles: pl.DataFrame) -> list[Garment]:
    """What each row of some `styles` is, by its category, the attributes that say whom it is for, and its name."""
    names = styles.select(_WEARER.cast(pl.String), pl.col("category", "style").cast(pl.String))
    garments = []
    for *genders, category, style in names.iter_rows():
        garment = garment_of(category, style)
        garments.append(garment._replace(wearer=next(filter(None, map(wearer_of, genders)), garment.wearer)))
    return garments


def assort(table: pl.DataFrame, scales: PlacedScales) -> Assortment:
    """Encode a `table` from `offer_table`, with its sizes placed on the `scales`.

    The table may have a key of its own for each `run`, and may say which sizes are `out` of stock.
    """
    table = table.with_columns(
        run=table["run"] if "run" in table.columns else keys_of(table["style"]),
        out=table["out"] if "out" in table.columns else False,
    )
    styles = table.group_by("run").agg((cs.by_name("style") | DESCRIPTION).first(ignore_nulls=True), pl.min("since"))
    styles = pl.concat([styles.clear(1), styles.sort("run")]).with_columns(pl.col("since").fill_null(NEVER))
    index = index_of(table["run"].to_numpy())
    names = {name: keys_of(styles[name]) for name in ("style", "brand", "category")}

    sized = table.drop_nulls("size")
    considered = pl.when(pl.col("listed") | ~pl.col("complete")).then("since").otherwise(NEVER)
    rows = (
        sized.with_columns(owner=slots(index, sized["run"].to_numpy()), complete=pl.col("listed").any().over("run"))
        .with_columns(considered=considered, offered=pl.when("out").then(NEVER).otherwise(considered))
        .select("owner", "size", "considered", "offered", "complete")
    )
    rows = _with_usual_sizes(rows, names["category"], scales)
    rows = rows.with_columns(key=scales.size_keys(rows["size"]))
    rows = rows.group_by("owner", "key", maintain_order=True).agg(pl.first("size"), pl.min("considered", "offered"))
    owner = rows["owner"].to_numpy()

    offers = np.zeros(rows.height, OFFER)
    offers[[name for name, _ in PLACED_SIZE]] = scales.placed(names["category"][owner], rows["size"])
    for name, keys in names.items():
        offers[name] = keys[owner]
    offers["considered"] = rows["considered"]
    offers["offered"] = rows["offered"]

    start = offsets(np.bincount(owner, minlength=len(index)))
    order, neighbours = _lay_out(rows["size"], offers["scale"], owner, start, scales)
    offers = offers.take(order)
    offers["neighbour"] = neighbours
    labels = rows["size"].gather(order)
    _place_new_systems(offers, labels, owner[order], scales)
    return Assortment(index, styles.drop("run"), start, offers, labels)


@inlined
def next_size(offers: Records, at: int, side: int, day: int) -> int:
    """The neighbour on one `side` of the offer `at` an index into `offers`, or `NOWHERE`.

    It passes over sizes that are not yet candidates on the `day`.
    """
    while offers[at].neighbour[side]:
        at += offers[at].neighbour[side]
        if offers[at].considered <= day:
            return int(at)
    return NOWHERE


def _lay_out(labels: pl.Series, scale: Ints, owner: Ints, start: Ints, scales: PlacedScales) -> tuple[Ints, Ints]:
    """The order of the offers, by run and then by size; and in that order, where each one's neighbours stand."""
    pairs = list(zip(labels.to_list(), scale.tolist(), strict=True))
    distinct = sorted(set(pairs), key=lambda pair: scales.sort_key(scales.size(pair[0]), pair[1]))
    sizes = [(scales.size(label), number) for label, number in distinct]
    rank_of = {pair: rank for rank, pair in enumerate(distinct)}
    ranks = np.array([rank_of[pair] for pair in pairs], np.int64)
    order = np.argsort(owner.astype(np.int64) * len(distinct) + ranks)

    @cache
    def neighbours_in(run: tuple[int, ...]) -> Ints:
        return scales.neighbours([sizes[rank] for rank in run])

    ordered = ranks[order].tolist()
    return order, np.concatenate([neighbours_in(tuple(ordered[first:stop])) for first, stop in pairwise(start)])


def _with_usual_sizes(rows: pl.DataFrame, categories: Ints, scales: PlacedScales) -> pl.DataFrame:
    """Orders alone do not show all of a style's sizes. Without rivals, the one size seen so far would seem certain."""
    seen = rows.filter(~pl.col("complete"))
    if seen.is_empty():
        return rows
    seen = seen.with_columns(scale=scales.placed(categories[seen["owner"].to_numpy()], seen["size"])["scale"])
    usual = pl.DataFrame({"scale": scales.scale, "size": scales.labels}).filter(scales.usual).sort("size")
    added = seen.group_by("owner", "scale").agg(pl.min("considered")).join(usual, "scale", maintain_order="right")
    return pl.concat([rows, added.with_columns(offered=NEVER, complete=False).select(rows.columns)])


def _place_new_systems(offers: Records, labels: pl.Series, owner: Ints, scales: PlacedScales) -> None:
    """A size of a system that training never met is placed by its rank in the style's list."""
    new = np.flatnonzero((offers["scale"] == 0) & (offers["considered"] == ALWAYS))
    for run in np.split(new, np.flatnonzero(np.diff(owner[new])) + 1):
        positions, first, rank = np.unique(offers["position"][run], return_index=True, return_inverse=True)
        if len(positions) > 1:
            places = even_places(len(positions))
            sizes = [scales.size(label) for label in labels.gather(run[first])]
            stride = scales.stride(sizes, places, np.zeros(len(sizes)))
            offers["place"][run] = places[rank]
            offers["whole_size"][run] = stride.whole_size
            offers["step"][run] = stride.step
