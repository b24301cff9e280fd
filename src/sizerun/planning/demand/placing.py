"""Which curves each style of a plan takes, and which sizes it is bought in."""

from collections.abc import Collection, Sequence
from itertools import groupby
from typing import NamedTuple

import polars as pl

from sizerun.curves.table import USUAL_SIZE
from sizerun.data.levels import likeness, nearest
from sizerun.errors import InputError
from sizerun.messages import Setting, listed, nearest_names
from sizerun.notes import Note, Tally
from sizerun.planning.demand.curves import CurveSet, Family
from sizerun.sizes.conversion import covered_labels

_AS_ALIKE = 0.15  # two size runs that differ by less in their likeness to a style's do not tell where it belongs
_USUAL_SYSTEM = 0.85  # of the demand
# The part of the units that the mean of several curves may put in the wrong size for any one of them: where a plan
# does not say which it is, and where it says that it is a new one.
_TOO_FAR_UNSAID, _TOO_FAR_NEW = 0.05, 0.15


class Placement(NamedTuple):
    """Where a style belongs."""

    families: tuple[int, ...]
    """It takes the mean of these."""
    sizes: tuple[str, ...]
    """Its size run."""


class _Style(NamedTuple):
    """What is known of some styles that are alike in it."""

    name: str
    """The first of them."""
    levels: dict[str, str | None]
    sizes: frozenset[str]
    """As the curves name them. Empty if they are not listed."""
    rows: int
    """How many the plan has for them."""


class Placed(NamedTuple):
    """The placements of some rows."""

    placements: list[Placement]
    of_row: pl.Series
    notes: list[Note]


def place(rows: pl.DataFrame, runs: Sequence[Collection[str]], curves: CurveSet, *, strict: bool) -> Placed:
    """Place some rows of a plan among the curves.

    Args:
        rows: Each has a `style`, any of the curves' product levels, and its `run`.
        runs: The sizes of each `run`. An empty one is not known.
        curves: Those to choose among.
        strict: Whether to refuse a style that could belong to curves which clearly differ, and not take their mean.
    """
    levels = curves.products
    wanted = rows.select(*(name for name in levels if name in rows), "run", _name="style")
    wanted = wanted.with_columns(
        pl.lit(None, curves.curves.schema[name]).alias(name) for name in levels if name not in rows
    )
    if "style" in levels:  # all new styles are alike
        wanted = wanted.with_columns(
            pl.when(pl.col("style").is_in(curves.family_levels["style"].implode())).then("style")
        )
    kinds = wanted.group_by(*levels, "run", maintain_order=True).agg(pl.first("_name"), _count=pl.len())
    pairs = nearest(curves.family_levels, kinds, levels)
    covered = _covered_runs(pairs, kinds["run"], runs, curves)
    pairs = _with_likeness(pairs, covered, curves)

    zeros = curves.zeros.join(curves.family_levels, levels, "anti").to_dicts() if levels else []
    found: dict[Placement, int] = {}
    numbers, notes = [], list[Note]()
    for kind, sizes, (_, group) in zip(
        kinds.iter_rows(named=True), covered, groupby(pairs.iter_rows(), key=lambda pair: pair[0]), strict=True
    ):
        style = _Style(kind["_name"], {name: kind[name] for name in levels}, sizes, kind["_count"])
        candidates = {family: alike or 0.0 for _, family, alike in group}
        placement = _place(style, candidates, curves.families, notes, strict and style.levels not in zeros)
        placement = placement._replace(sizes=tuple(sorted(runs[kind["run"]])) or placement.sizes)
        numbers.append(found.setdefault(placement, len(found)))
    kinds = kinds.with_columns(placement=pl.Series(numbers, dtype=pl.UInt32))
    of_row = wanted.join(kinds, [*levels, "run"], "left", nulls_equal=True, maintain_order="left")["placement"]
    return Placed(list(found), of_row, notes)


def _covered_runs(
    pairs: pl.DataFrame, run: pl.Series, runs: Sequence[Collection[str]], curves: CurveSet
) -> list[frozenset[str]]:
    """The sizes of each `row`, as the families that it is paired with name them."""
    rules = pairs.group_by("row").agg("rule").sort("row")["rule"].to_list()
    known = ({size for at in own for size in curves.families[at].sizes} for own in rules)
    return [covered_labels(runs[number], own, curves.meanings) for number, own in zip(run, known, strict=True)]


def _with_likeness(pairs: pl.DataFrame, runs: Sequence[Collection[str]], curves: CurveSet) -> pl.DataFrame:
    """Each `row`, `rule` and `likeness`, given the run of each row. It is null where no sizes are listed."""
    sizes = pl.Series("size", [list(one) for one in runs], pl.List(pl.String))
    listed_sizes = sizes.to_frame().with_row_index("row").explode("size").drop_nulls()
    families = [(at, size, part) for at, one in enumerate(curves.families) for size, part in one.offered.items()]
    offered = pl.DataFrame(families, {"rule": pl.UInt32, "size": pl.String, "offered": pl.Float64}, orient="row")
    return likeness(pairs.select("row", "rule"), listed_sizes, offered)


def _place(
    style: _Style, candidates: dict[int, float], families: list[Family], notes: list[Note], strict: bool
) -> Placement:
    """`candidates` has the likeness of each family that the style's levels allow."""
    if style.sizes:
        chosen, fitting = _by_size_run(style, candidates, families)
    else:
        chosen = fitting = _in_usual_system(style, list(candidates), families, strict)
    if strict:
        _check_levels(style, [families[at] for at in fitting], families, notes)
    own = [families[at] for at in chosen]
    return Placement(tuple(chosen), tuple(sorted(style.sizes or _usual_run(style, own, notes))))


def _by_size_run(style: _Style, candidates: dict[int, float], families: list[Family]) -> tuple[list[int], list[int]]:
    """The families for a style whose sizes are listed, and those among them that fit its run about as well as any.

    A style that spans two runs, or two systems, takes the curves of both.
    """
    by_kind: dict[tuple[str | None, ...], list[int]] = {}
    for at in candidates:
        kind = tuple(value for name, value in families[at].levels.items() if name != "style")
        by_kind.setdefault(kind, []).append(at)
    ranked = sorted(((max(map(candidates.__getitem__, own)), own) for own in by_kind.values()), reverse=True)
    fitting = [
        at for alike, own in ranked if alike >= ranked[0][0] - _AS_ALIKE and (alike or not ranked[0][0]) for at in own
    ]
    chosen = list(fitting)
    for _, own in ranked:
        covered = style.sizes & {size for at in chosen for size in families[at].sizes}
        theirs = style.sizes & {size for at in own for size in families[at].sizes}
        if len(theirs - covered) > 1 or (theirs and not theirs & covered):
            chosen += own
    return sorted(chosen), fitting


def _in_usual_system(style: _Style, candidates: list[int], families: list[Family], strict: bool) -> list[int]:
    weights: dict[str | None, float] = {}
    for family in (families[at] for at in candidates):
        weights[family.levels["system"]] = weights.get(family.levels["system"], 0) + family.weight
    usual = max(weights, key=weights.__getitem__)
    if strict and weights[usual] < _USUAL_SYSTEM * sum(weights.values()):
        _check_levels(style, [families[at] for at in candidates], families, [])
        problem = f"The curves for style {style.name} are in several size systems or size runs ({listed(weights)})"
        raise InputError(f"{problem}. Give a ", Setting("catalog"), " of its sizes")
    return [at for at in candidates if families[at].levels["system"] == usual]


def _check_levels(style: _Style, own: list[Family], families: list[Family], notes: list[Note]) -> None:
    """Refuse a style that its levels leave among curves which clearly differ, and note one that takes a mean."""
    levels = [name for name in style.levels if name != "style"]
    values = {name: list(dict.fromkeys(one.levels[name] for one in own if one.levels[name])) for name in levels}
    unknown = [
        name for name in levels if style.levels[name] and values[name] and style.levels[name] not in values[name]
    ]
    unsaid = [name for name in levels if not style.levels[name] and len(values[name]) > 1]
    by_style = bool(style.levels.get("style")) and all(one.levels["style"] == style.levels["style"] for one in own)
    for name in () if by_style else unknown:
        value, known = str(style.levels[name]), {str(one.levels[name]) for one in families if one.levels[name]}
        guesses = nearest_names(value, known - {value}, alike=0.8) if value not in known else []
        if name == levels[0] or guesses or _matters(name, own, families, style) > _TOO_FAR_NEW:
            guesses = guesses or nearest_names(value, known - {value})
            cure = f'Did you mean "{guesses[0]}"?' if guesses else f"They have {listed(values[name], 12)}."
            raise InputError(f'Style {style.name} has the {name} "{value}", for which the curves have nothing. {cure}')
    for name in unsaid:
        if name == "group" or _spread(own, name, style.sizes) > _TOO_FAR_UNSAID:
            problem = (
                f"The curves differ by {name} ({listed(values[name])}), and the plan has no {name} for {style.name}"
            )
            raise InputError(f"{problem}. Add that column, or give a ", Setting("catalog"), " that has it")
    if not by_style and (unknown or unsaid or "style" in style.levels):
        kept = [name for name in levels if name not in (*unknown, *unsaid) and style.levels[name]]
        took = f"that of their {' and '.join(kept)}" if kept else "the mean of all"
        notes.append(Tally.of(style.rows, "row", f"of the plan had no curve and took {took}, such as {style.name}."))


def _matters(level: str, own: list[Family], families: list[Family], style: _Style) -> float:
    """The `_spread` of a level among a style's `own` families; or in any other group, if they all have one value."""
    if len({one.levels[level] for one in own}) > 1:
        return _spread(own, level, style.sizes)
    groups: dict[tuple[str | None, ...], list[Family]] = {}
    for one in families:
        groups.setdefault(tuple(value for name, value in one.levels.items() if name != level), []).append(one)
    return max(_spread(group, level, frozenset()) for group in groups.values())


def _spread(families: list[Family], level: str, sizes: frozenset[str]) -> float:
    """The most that the curve of any value of a level differs from the mean of all, as a share of the units."""
    values = {one.levels[level] for one in families}
    mean = _mean_curve(families, sizes)
    curves = (_mean_curve([one for one in families if one.levels[level] == value], sizes) for value in values)
    return max(sum(abs(curve.get(size, 0) - share) for size, share in mean.items()) / 2 for curve in curves)


def _mean_curve(families: list[Family], sizes: frozenset[str]) -> dict[str, float]:
    units: dict[str, float] = {}
    for family in families:
        for size in family.shares.keys() & sizes if sizes else family.shares:
            units[size] = units.get(size, 0) + family.weight * family.shares[size]
    total = sum(units.values()) or 1
    return {size: own / total for size, own in units.items()}


def _usual_run(style: _Style, families: list[Family], notes: list[Note]) -> list[str]:
    """The sizes that most of a group's demand could choose from."""
    offered: dict[str, float] = {}
    for family in families:
        for size in family.sizes:
            offered[size] = offered.get(size, 0) + family.weight * family.offered[size]
    least = min(USUAL_SIZE * sum(family.weight for family in families), max(offered.values())) * (1 - 1e-9)
    if rare := [size for size, weight in offered.items() if weight < least]:
        example = f"{style.name} without {listed(rare)}"
        said = f"of the plan had no sizes listed, and took the usual run of their group, such as {example}. A "
        notes.append(Tally.of(style.rows, "row", said, Setting("catalog"), " gives each style its own."))
    return [size for size in offered if size not in rare]
