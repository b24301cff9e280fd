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

_MOST_VARIANCE = 4.0
_ESTIMATED_VARIANCE = 0.25  # of the share of a size that was never sold, over its square


class _Curves(NamedTuple):
    """The curves of one placement. Each matrix is (curves, sizes)."""

    shares: Floats
    variance: Floats
    """Over the square of the share."""
    kept: Floats


class _Sizes(NamedTuple):
    """The sizes of a placement's curves and of its run."""

    labels: list[str]
    """From the smallest."""
    has_share: Flags
    systems: list[tuple[Ints, SizeScale]]
    """The indexes of the labels of each system, and its scale."""


def line_shares(
    lines: pl.DataFrame, placements: list[Placement], curves: CurveSet, returns: ReturnPattern | None, *, strict: bool
) -> tuple[pl.DataFrame, list[Note]]:
    """Each `line`'s `size`, its `place` on its scale, its `share`, and the `variance` of that over its square; and notes.

    Args:
        lines: Each has its `style`, its `placement`, any place levels, and perhaps a `shift` and a `group`.
        placements: What those numbers stand for.
        curves: Those that the placements are among.
        returns: Moves demand to the sizes that are kept.
        strict: Whether to refuse a line that has none of its curves' sizes, and not leave it out.
    """
    keys, of_line = _distinct(lines, curves, by_group=returns is not None)
    rows, notes = _nearest_curves(keys, placements, curves)
    size_type = curves.rows.schema["size"]
    assert isinstance(size_type, pl.Enum)
    code = {label: at for at, label in enumerate(size_type.categories)}
    key, size = rows["key"].to_numpy(), rows["size"].to_physical().to_numpy()
    values = rows.select("share", "variance", "kept").to_numpy()
    key_start = np.searchsorted(keys["placement"].to_numpy(), np.arange(len(placements) + 1))
    row_start, shifts = np.searchsorted(key, key_start), keys["shift"].to_numpy()

    parts, widths, moved, with_returns = [], np.zeros(keys.height, np.int64), np.zeros(keys.height), 0
    for at, placement in enumerate(placements):
        own, own_rows = slice(*key_start[at : at + 2]), slice(*row_start[at : at + 2])
        if own.start == own.stop:
            continue
        sizes, column = _sizes(placement, curves), np.zeros(len(code), np.int64)
        codes = np.array([code[label] for label in sizes.labels])
        column[codes] = np.arange(len(codes))
        matrices = np.zeros((3, own.stop - own.start, len(codes)))
        matrices[:, key[own_rows] - own.start, column[size[own_rows]]] = values[own_rows].T
        in_run = np.isin(sizes.labels, placement.sizes)
        if not (in_run & sizes.has_share).any():
            if strict:
                raise InputError(
                    f"The curves for style {keys['style'][int(own.start)]} have none of the sizes that the catalog lists for it"
                )
            continue
        found, usable = _with_new_sizes(_Curves(*matrices), sizes, keys["style"][int(own.start)], notes)
        shares = found.shares
        if returns:
            shares, known = _kept(found, sizes, keys["group"][own], returns)
            moved[own], with_returns = (
                np.abs(_whole(shares) - _whole(found.shares)).sum(axis=1) / 2,
                with_returns + known,
            )
        for members, scale in sizes.systems if shifts[own].any() else ():
            shares[:, members] = shifted(shares[:, members], shifts[own], scale)
        bought = in_run & usable
        widths[own] = bought.sum()
        parts.append(
            (
                np.tile(codes[bought], len(shares)),
                np.tile(np.flatnonzero(bought), len(shares)),
                _whole(shares[:, bought]).ravel(),
                found.variance[:, bought].ravel(),
            )
        )
    if returns:
        notes.append(
            Tally("returns", _returns_said, moved[of_line].sum(), lines.height, with_returns, warning=not with_returns)
        )

    nothing = (np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0), np.zeros(0))
    cells = elements(offsets(widths), of_line)
    size, place, share, variance = (np.concatenate(one)[cells] for one in zip(nothing, *parts, strict=True))
    line = np.repeat(np.arange(lines.height, dtype=np.uint32), widths[of_line])
    labels = size_type.categories.cast(size_type).gather(size)
    return pl.DataFrame(
        {"line": line, "size": labels, "place": place.astype(np.int16), "share": share, "variance": variance}
    ), notes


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
    said = f"had no curve for their store and took the mean of the others, such as {listed(strangers['_store'].unique(maintain_order=True), 3)}."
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
        said = f"Sizes that the curves lack were estimated from their neighbours, such as {style} in {listed(labels[estimated])}."
        notes.append(Tally("estimated", lambda: [said]))
    if not usable.all():
        lacking = f"The curves have no share for {style} in {listed(labels[~usable])}, so none is bought."
        notes.append(Tally("no share", lambda: [lacking], warning=True))
    relative = np.minimum(found.variance / np.maximum(shares, 1e-12) ** 2, _MOST_VARIANCE)
    kept = np.where(found.kept > 0, found.kept, 1.0)
    return _Curves(shares * usable, np.where(estimated, _ESTIMATED_VARIANCE, relative), kept), usable


def _kept(found: _Curves, sizes: _Sizes, groups: pl.Series, returns: ReturnPattern) -> tuple[Floats, int]:
    """The shares that are kept, and the number of sizes that the orders know.

    The orders say more than the sales did of where a return belongs, so the sales' returns are first put back.
    """
    names, group = np.unique(groups.cast(pl.String).fill_null("").to_numpy().astype(str), return_inverse=True)
    own = [
        [returns.rates.get((name, size)) or returns.rates.get((None, size)) for size in sizes.labels] for name in names
    ]
    known = np.array([[one is not None for one in row] for row in own])
    rates = np.array([[one or (0.0, 0.0, 0.0) for one in row] for row in own])[group]
    shares = np.where(known.sum(axis=1)[group, None] > 0, found.shares / found.kept, found.shares)
    for members, scale in sizes.systems:
        shares[:, members] = after_returns(shares[:, members], rates[:, members], scale, returns)
    return shares, int(known.sum())


def _whole(shares: Floats) -> Floats:
    shares = shares + 1e-12
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))


def _returns_said(moved: float, lines: float, known: float) -> list[str]:
    if not known:
        return ["The orders have none of the plan's groups and sizes."]
    return [f"Returns moved {moved / lines:.1%} of the demand to other sizes."]
