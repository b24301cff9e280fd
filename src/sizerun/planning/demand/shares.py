"""Each line's share of each size that its style comes in."""

from typing import NamedTuple

import numpy as np
import polars as pl

from sizerun.curves.table import pooled
from sizerun.data.levels import nearest
from sizerun.errors import InputError
from sizerun.messages import listed
from sizerun.notes import Note, Tally
from sizerun.planning.demand.curves import CurveSet
from sizerun.planning.demand.kept import ReturnPattern, after_returns, shifted
from sizerun.planning.demand.placing import Placement
from sizerun.runtime.arrays import Flags, Floats, Ints, elements, offsets
from sizerun.sizes import SizeScale, in_given_order, merge_orders, split_systems
from sizerun.sizes.missing import estimate_missing

_MOST_ERROR = 2.0  # times the share
_ESTIMATED_ERROR = 0.5  # of the share of a size that was never sold


class _Curves(NamedTuple):
    """The curves of one placement. Each matrix is (curves, sizes)."""

    shares: Floats
    errors: Floats
    """The standard error of each share."""
    kept: Floats


class _Sizes(NamedTuple):
    """The sizes of a placement's curves and of its run."""

    labels: list[str]
    """From the smallest."""
    has_share: Flags
    systems: list[tuple[Ints, SizeScale]]
    """The indexes of the labels of each system, and its scale."""


class _RunShares(NamedTuple):
    """The shares of some curves over one size run."""

    labels: list[str]
    places: Ints
    """Of the sizes on their scale."""
    shares: Floats
    variance: Floats
    """(curves, sizes). The variance is over the square of the share."""
    moved: Floats
    """For each curve, the part of its demand that returns moved."""
    with_orders: int
    """How many of the sizes the orders know."""


def line_shares(
    lines: pl.DataFrame, placements: list[Placement], curves: CurveSet, returns: ReturnPattern | None, *, strict: bool
) -> tuple[pl.DataFrame, list[Note]]:
    """Each `line`'s `size`, its `place` on its scale, its `share`, and the `variance` of that over its square.

    Args:
        lines: Each has its `style`, its `placement`, any place levels, and perhaps a `shift` and a `group`.
        placements: What those numbers stand for.
        curves: Those that the placements are among.
        returns: Moves demand to the sizes that are kept.
        strict: Whether to refuse a line that has none of its curves' sizes, and not leave it out.

    Returns:
        The cells, by line and from the smallest size; and notes.
    """
    keys, of_line = _distinct(lines, curves, by_group=returns is not None)
    rows, notes = _nearest_curves(keys, placements, curves)
    rows_by_placement = rows.with_columns(keys["placement"].gather(rows["key"])).partition_by("placement", as_dict=True)
    found = []
    for (number,), own in keys.group_by("placement", maintain_order=True):
        sizes, run = _sizes(placements[number], curves), placements[number].sizes
        if strict and not np.isin(sizes.labels, run)[sizes.has_share].any():
            style = own["style"][0]
            raise InputError(f"The curves for style {style} have none of the sizes that the catalog lists for it")
        found.append(_over_run(_as_matrices(rows_by_placement[number,], sizes), sizes, run, own, returns, notes))
    if returns:
        moved, known = np.concatenate([one.moved for one in found]), sum(one.with_orders for one in found)
        notes.append(Tally("returns", _returns_said, moved[of_line].sum(), lines.height, known, warning=not known))
    return _cells(found, of_line, curves.rows.schema["size"]), notes


def _cells(found: list[_RunShares], of_line: Ints, size_type: pl.DataType) -> pl.DataFrame:
    """`found` has the keys in order, and `of_line` is each line's key."""
    counts = np.array([len(one.shares) for one in found])
    widths = np.array([len(one.labels) for one in found])
    labels = pl.Series([label for one in found for label in one.labels], dtype=size_type)
    places = np.concatenate([one.places for one in found]).astype(np.int16)
    run = np.repeat(np.arange(len(found)), counts)[of_line]
    size, cell = elements(offsets(widths), run), elements(offsets(np.repeat(widths, counts)), of_line)
    return pl.DataFrame(
        {
            "line": np.repeat(np.arange(len(of_line), dtype=np.uint32), widths[run]),
            "size": labels.gather(size),
            "place": places[size],
            "share": np.concatenate([one.shares.ravel() for one in found])[cell],
            "variance": np.concatenate([one.variance.ravel() for one in found])[cell],
        }
    )


def _as_matrices(rows: pl.DataFrame, sizes: _Sizes) -> _Curves:
    """The rows of one placement's keys, which follow one another."""
    key = rows["key"].to_numpy()
    codes = pl.Series(sizes.labels, dtype=rows.schema["size"]).to_physical().to_numpy()
    order = np.argsort(codes)
    column = order[np.searchsorted(codes[order], rows["size"].to_physical().to_numpy())]
    shares, variance, kept = np.zeros((3, key[-1] - key[0] + 1, len(codes)))
    for matrix, name in ((shares, "share"), (variance, "variance"), (kept, "kept")):
        matrix[key - key[0], column] = rows[name].to_numpy()
    return _Curves(shares, np.sqrt(variance), np.where(kept > 0, kept, 1.0))


def _over_run(
    found: _Curves,
    sizes: _Sizes,
    run: tuple[str, ...],
    keys: pl.DataFrame,
    returns: ReturnPattern | None,
    notes: list[Note],
) -> _RunShares:
    """Demand is moved on the whole scale, and then cut to the run. Its errors move with it."""
    found, usable = _with_new_sizes(found, sizes, keys["style"][0], notes)
    both = np.stack([found.shares, found.errors])
    with_orders = 0
    if returns:
        both, with_orders = _kept(both, found.kept, sizes, keys["group"], returns)
    moved = np.abs(_whole(both[0]) - _whole(found.shares)).sum(axis=1) / 2
    shifts = keys["shift"].to_numpy()
    for members, scale in sizes.systems if shifts.any() else ():
        both[..., members] = shifted(both[..., members], shifts, scale)
    places = np.flatnonzero(np.isin(sizes.labels, run) & usable)
    shares, errors = both[..., places]
    labels = [sizes.labels[at] for at in places]
    return _RunShares(labels, places, _whole(shares), (errors / np.maximum(shares, 1e-12)) ** 2, moved, with_orders)


def _distinct(lines: pl.DataFrame, curves: CurveSet, *, by_group: bool) -> tuple[pl.DataFrame, Ints]:
    """The lines that differ in what bears on their shares, by placement; and each line's row among those."""
    lines = lines.with_columns(
        pl.lit(value).alias(name) for name, value in (("shift", 0.0), ("group", None)) if name not in lines
    )
    places = [name for name in curves.places if name in lines]
    # All places that the curves do not know are alike.
    known = (pl.when(pl.col(name).is_in(curves.curves[name].unique().implode())).then(name) for name in places)
    named_store = pl.col("store") if "store" in places else pl.lit(None)
    wanted = lines.select(
        "placement", *known, "shift", "style", group="group" if by_group else pl.lit(None), _store=named_store
    )
    names = ["placement", *places, "shift", *(["group"] if by_group else [])]
    wanted = wanted.with_row_index("_line")
    keys = wanted.group_by(names, maintain_order=True).agg(pl.exclude(*names, "_line").first(), "_line")
    keys = keys.sort("placement", maintain_order=True).with_columns(_lines=pl.col("_line").list.len())
    of_line = np.empty(lines.height, np.int64)
    of_line[keys["_line"].explode().to_numpy()] = np.repeat(np.arange(keys.height), keys["_lines"].to_numpy())
    return keys.drop("_line"), of_line


def _nearest_curves(
    keys: pl.DataFrame, placements: list[Placement], curves: CurveSet
) -> tuple[pl.DataFrame, list[Note]]:
    """The curve of each `key`: that of its store, or else the mean of those at its nearest level."""
    sets = {families: at for at, families in enumerate(dict.fromkeys(one.families for one in placements))}
    members = pl.DataFrame({"family": list(sets)}, {"family": pl.List(pl.UInt32)}).with_row_index("_set")
    rules = members.explode("family").join(curves.curves, "family", maintain_order="left_right")
    own_set = pl.Series([sets[one.families] for one in placements], dtype=pl.UInt32).gather(keys["placement"])
    places = [name for name in curves.places if name in keys]
    wanted = keys.select(own_set.alias("_set"), *places)
    distinct = wanted.unique(maintain_order=True)
    pairs = nearest(rules, distinct, ["_set", *places], fixed=1)
    rows = pairs.select("row", rules["curve"].gather(pairs["rule"])).join(
        curves.rows, "curve", maintain_order="left_right"
    )
    row = wanted.join(
        distinct.with_row_index("row"), distinct.columns, "left", nulls_equal=True, maintain_order="left"
    )["row"]
    found = row.to_frame().with_row_index("key").join(pooled(rows, ["row"]), "row", maintain_order="left")

    strangers = keys.filter(
        row.is_in(pairs.filter(pl.col("given_up").list.contains("store"))["row"].implode())
    ).drop_nulls("_store")
    examples = listed(strangers["_store"].unique(maintain_order=True), 3)
    said = f"had no curve for their store and took the mean of the others, such as {examples}."
    return found, [Tally.of(int(strangers["_lines"].sum()), "line", said)] if strangers.height else []


def _sizes(placement: Placement, curves: CurveSet) -> _Sizes:
    """A new size goes where its label says, unless the curves have an order of their own. Then it comes last."""
    runs = {curves.families[at].sizes for at in placement.families}
    known = list(next(iter(runs))) if len(runs) == 1 else merge_orders(runs)

    def usual(labels: list[str]) -> list[str]:
        return sorted(labels, key=lambda label: curves.meanings[label].order)

    new = usual([label for label in placement.sizes if label not in known])
    if usual(known) == known:
        labels = usual([*known, *new])
        order = [curves.meanings[label] for label in labels if label in known or curves.meanings[label].known]
    else:
        labels, order = [*known, *new], [curves.meanings[label] for label in known]
    sizes = in_given_order([curves.meanings[label] for label in labels], order)
    systems = [
        (np.array(own), SizeScale.of(sizes[at] for at in own)) for _, own in split_systems(sizes, [range(len(sizes))])
    ]
    return _Sizes(labels, np.isin(labels, known), systems)


def _with_new_sizes(found: _Curves, sizes: _Sizes, style: str, notes: list[Note]) -> tuple[_Curves, Flags]:
    """Also returns which sizes have a share now: all but those with no place on a scale of the curves."""
    shares, usable = found.shares.copy(), sizes.has_share.copy()
    for members, scale in sizes.systems:
        known = sizes.has_share[members]
        if known.any() and not known.all():
            shares[:, members] = estimate_missing(scale, shares[:, members], known)
            usable[members] |= np.array([size.known for size in scale.sizes])
    labels, estimated = np.array(sizes.labels), usable & ~sizes.has_share
    if estimated.any():
        example = f"{style} in {listed(labels[estimated])}"
        said = f"Sizes that the curves lack were estimated from their neighbours, such as {example}."
        notes.append(Tally("estimated", lambda: [said]))
    if not usable.all():
        lacking = f"The curves have no share for {style} in {listed(labels[~usable])}, so none is bought."
        notes.append(Tally("no share", lambda: [lacking], warning=True))
    errors = np.where(estimated, _ESTIMATED_ERROR * shares, np.minimum(found.errors, _MOST_ERROR * shares))
    return _Curves(shares * usable, errors * usable, found.kept), usable


def _kept(shares: Floats, kept: Floats, sizes: _Sizes, groups: pl.Series, returns: ReturnPattern) -> tuple[Floats, int]:
    """The shares that are kept, and the number of sizes that the orders know.

    The orders say more than the sales did of where a return belongs, so the sales' returns are first put back.
    """
    names, group = np.unique(groups.cast(pl.String).fill_null("").to_numpy().astype(str), return_inverse=True)
    own = [
        [returns.rates.get((name, size)) or returns.rates.get((None, size)) for size in sizes.labels] for name in names
    ]
    known = np.array([[one is not None for one in row] for row in own])
    rates = np.array([[one or (0.0, 0.0, 0.0) for one in row] for row in own])[group]
    shares = np.where(known.sum(axis=1)[group, None] > 0, shares / kept, shares)
    for members, scale in sizes.systems:
        shares[..., members] = after_returns(shares[..., members], rates[:, members], scale, returns)
    return shares, int(known.sum())


def _whole(shares: Floats) -> Floats:
    shares = shares + 1e-12
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))


def _returns_said(moved: float, lines: float, known: float) -> list[str]:
    if not known:
        return ["The orders have none of the plan's groups and sizes."]
    return [f"Returns moved {moved / lines:.1%} of the demand to other sizes."]
