"""Each line's share of each size that its style comes in."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from sizerun.curves.table import pooled
from sizerun.data.levels import nearest
from sizerun.errors import InputError
from sizerun.messages import Setting, listed
from sizerun.notes import Note, Tally
from sizerun.planning.demand.curves import CurveSet
from sizerun.planning.demand.kept import ReturnPattern, after_returns, shifted
from sizerun.planning.demand.placing import Placement
from sizerun.runtime.arrays import Flags, Floats, Ints, elements, offsets
from sizerun.sizes import Size, SizeScale, in_given_order, merge_orders, split_systems
from sizerun.sizes.conversion import Conversion, convert, may_be_a_run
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
    """The sizes of a placement's curves, and those that its run needs estimated."""

    labels: list[str | None]
    """From the smallest. A size that no table names, such as the XS of an XS/S, has none."""
    has_share: Flags
    systems: list[tuple[Ints, SizeScale]]
    """The indexes of the labels of each system, and its scale."""

    @property
    def known(self) -> list[str]:
        """The labels of the curves."""
        return [label for label, has_share in zip(self.labels, self.has_share, strict=True) if label and has_share]


class _Run(NamedTuple):
    """The sizes that a style comes in."""

    labels: list[str]
    """From the smallest."""
    places: Ints
    """Where they stand among the sizes of the curves and the run together."""
    parts: Floats
    """(sizes, run): the part of each of the `_Sizes` that each takes."""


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
        sizes, run = _sizes(placements[number], curves)
        if strict:
            _check_run(run, sizes, own["style"][0], curves.meanings)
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
    known = np.flatnonzero(sizes.has_share)
    codes = pl.Series(sizes.labels, dtype=rows.schema["size"]).gather(known).to_physical().to_numpy()
    order = np.argsort(codes)
    column = known[order[np.searchsorted(codes[order], rows["size"].to_physical().to_numpy())]]
    shares, variance, kept = np.zeros((3, key[-1] - key[0] + 1, len(sizes.labels)))
    for matrix, name in ((shares, "share"), (variance, "variance"), (kept, "kept")):
        matrix[key - key[0], column] = rows[name].to_numpy()
    return _Curves(shares, np.sqrt(variance), np.where(kept > 0, kept, 1.0))


def _over_run(
    found: _Curves,
    sizes: _Sizes,
    run: _Run,
    keys: pl.DataFrame,
    returns: ReturnPattern | None,
    notes: list[Note],
) -> _RunShares:
    """Demand is moved on the whole scale, and then restated in the run's sizes. Its errors move with it."""
    found, usable = _with_new_sizes(found, sizes)
    bought = run.parts[usable].sum(axis=0) > 0
    notes += _new_size_notes(run, bought, sizes, keys["style"][0])
    both = np.stack([found.shares, found.errors])
    with_orders = 0
    if returns:
        both, with_orders = _kept(both, found.kept, sizes, keys["group"], returns)
    moved = np.abs(_whole(both[0]) - _whole(found.shares)).sum(axis=1) / 2
    shifts = keys["shift"].to_numpy()
    for members, scale in sizes.systems if shifts.any() else ():
        both[..., members] = shifted(both[..., members], shifts, scale)
    parts = run.parts[:, bought]
    shares, errors = both[0] @ parts, np.sqrt(both[1] ** 2 @ parts**2)
    labels = [run.labels[at] for at in np.flatnonzero(bought)]
    variance = (errors / np.maximum(shares, 1e-12)) ** 2
    return _RunShares(labels, run.places[bought], _whole(shares), variance, moved, with_orders)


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


def _sizes(placement: Placement, curves: CurveSet) -> tuple[_Sizes, _Run]:
    runs = {curves.families[at].sizes for at in placement.families}
    known = [curves.meanings[label] for label in (next(iter(runs)) if len(runs) == 1 else merge_orders(runs))]
    label_of = {curves.meanings[label]: label for own in (*runs, placement.sizes) for label in own}
    run = [curves.meanings[label] for label in placement.sizes]
    conversion = _conversion(placement, curves, run)
    sources, order = _in_order(known, [source for own in conversion.values() for source in own])
    placed = in_given_order(sources, order)
    systems = [
        (np.array(own), SizeScale.of(placed[at] for at in own))
        for _, own in split_systems(placed, [range(len(placed))])
    ]
    sizes = _Sizes([label_of.get(size) for size in sources], np.array([size in known for size in sources]), systems)

    places = {size: at for at, size in enumerate(_in_order(known, run)[0]) if size in conversion}
    parts = np.array([[conversion[size].get(source, 0.0) for size in places] for source in sources])
    return sizes, _Run([label_of[size] for size in places], np.array(list(places.values())), parts)


def _conversion(placement: Placement, curves: CurveSet, run: list[Size]) -> Conversion:
    """A style in a single size that the curves lack takes all of their demand."""
    demand: dict[Size, float] = {}
    for family in (curves.families[at] for at in placement.families):
        for label, share in family.shares.items():
            demand[curves.meanings[label]] = demand.get(curves.meanings[label], 0.0) + family.weight * share
    if len(run) == 1 and run[0] not in demand:
        return {run[0]: dict.fromkeys(demand, 1.0)}
    return convert(demand, run)


def _in_order(known: list[Size], others: Sequence[Size]) -> tuple[list[Size], list[Size]]:
    """All of both, and those of them whose order is given.

    A new size goes where its label says, unless the curves have an order of their own. Then it comes last.
    """

    def usual(sizes: Iterable[Size]) -> list[Size]:
        return sorted(sizes, key=lambda size: size.order)

    new = usual(set(others) - set(known))
    if usual(known) != known:
        return [*known, *new], known
    sizes = usual([*known, *new])
    return sizes, [size for size in sizes if size in known or size.known]


def _check_run(run: _Run, sizes: _Sizes, style: str, meanings: dict[str, Size]) -> None:
    """Refuse a run that has nothing in common with its curves, and a lone size that may stand for a whole run."""
    known = sizes.known
    first, *others = run.labels
    if not others and first not in known and may_be_a_run(first, [meanings[label] for label in known]):
        raise InputError(
            f'Style {style} comes only in "{first}", which may be one size or a run of sizes. Its curves have '
            f"{listed(known, 20)}. List each of its sizes in the ",
            Setting("catalog"),
            ', or write "One Size"',
        )
    if not run.parts[sizes.has_share].any():
        raise InputError(
            f"Style {style} comes in {listed(run.labels, 20)}, but its curves have {listed(known, 20)}. Check its "
            "group and its sizes in the ",
            Setting("catalog"),
            ", or add a curve in its sizes to the curves",
        )


def _new_size_notes(run: _Run, bought: Flags, sizes: _Sizes, style: str) -> list[Note]:
    """What became of the sizes that the curves lack."""
    labels = np.array(run.labels)
    restated = run.parts[sizes.has_share].any(axis=0) & ~np.isin(labels, sizes.known)
    estimated = run.parts[~sizes.has_share].any(axis=0) & bought
    wordings = [
        (restated, "Sizes that the curves lack took the shares of the sizes that they cover, such as {}.", False),
        (estimated, "Sizes that the curves lack were estimated from their neighbours, such as {}.", False),
        (~bought, "The curves have no share for {}, so none is bought.", True),
    ]
    return [
        Tally(wording, partial(list, [wording.format(f"{style} in {listed(labels[which])}")]), warning=warning)
        for which, wording, warning in wordings
        if which.any()
    ]


def _with_new_sizes(found: _Curves, sizes: _Sizes) -> tuple[_Curves, Flags]:
    """Also returns which sizes have a share now: all but those with no place on a scale of the curves."""
    shares, usable = found.shares.copy(), sizes.has_share.copy()
    for members, scale in sizes.systems:
        known = sizes.has_share[members]
        if known.any() and not known.all():
            shares[:, members] = estimate_missing(scale, shares[:, members], known)
            usable[members] |= np.array([size.known for size in scale.sizes])
    estimated = usable & ~sizes.has_share
    errors = np.where(estimated, _ESTIMATED_ERROR * shares, np.minimum(found.errors, _MOST_ERROR * shares))
    return _Curves(shares * usable, errors * usable, found.kept), usable


def _kept(shares: Floats, kept: Floats, sizes: _Sizes, groups: pl.Series, returns: ReturnPattern) -> tuple[Floats, int]:
    """The shares that are kept, and the number of sizes that the orders know.

    The orders say more than the sales did of where a return belongs, so the sales' returns are first put back.
    """
    names, group = np.unique(groups.cast(pl.String).fill_null("").to_numpy().astype(str), return_inverse=True)
    own = [
        [returns.rates.get((name, size)) or returns.rates.get((None, size)) if size else None for size in sizes.labels]
        for name in names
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
