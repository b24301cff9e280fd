"""Groups whose styles clearly follow different curves: men's beside women's, or children's beside adults'.

A split is judged on what a first fit leaves unexplained in each style, so stock-outs neither make nor hide one. The
model is  units = expected * level of the style * effect of its kind on each size,  and a kind is clearly apart if it
lowers the deviance by far more than styles differ among themselves, and moves enough units to matter to a buy.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from sizerun.curves.estimators.estimate import StyleMix
from sizerun.curves.panel.size_runs import RUN_KIND
from sizerun.curves.panel.study import Study
from sizerun.curves.panel.surveying import Surveyed
from sizerun.data.history import BLANK
from sizerun.data.levels import ANY
from sizerun.messages import listed
from sizerun.notes import Note
from sizerun.runtime.arrays import Flags, Floats, Ints, elements

_MOST_KINDS, _MOST_CUTS, _MOST_SPLITS = 12, 8, 3  # of a column; between size runs; one within another
_MOST_STYLES = 2_000  # that a split is judged on
_MOST_UNITS = 300  # that one style counts for: beyond them its own fit matters more than chance
_FEWEST_UNITS = 30  # of a kind
_SURE_UNITS = 20  # of a style whose size run is inferred
_CLEAR = 12  # times the deviance that chance gives
_WORTH_A_CURVE = 0.025  # of a kind's units, in another size
_LEANS_APART = 0.6  # whole sizes between the nearest styles of two kinds
_RUNS_APART = 0.9, 1.5  # whole sizes between the middles of two kinds of run, if known and if inferred


class _Mixes(NamedTuple):
    """Some styles of one scale. The matrices are (styles, sizes)."""

    rows: Ints
    """Each one's row in the survey's `styles`."""
    observed: Floats
    expected: Floats
    offered: Flags
    steps: Floats
    """The scale's, along its first axis."""
    middle: Floats
    """Of each one's size run, in whole sizes."""
    complete: Flags

    def take(self, which: Ints | Flags) -> "_Mixes":
        return _Mixes(*(one[which] for one in self))


class _Split(NamedTuple):
    column: str
    kind: Ints
    """Of each style."""
    merit: float


def may_split(study: Study) -> bool:
    """Whether the styles of any group of a `study` differ in an attribute or in their size runs."""
    runs = study.runs
    shorter = (np.diff(runs.start) < np.diff(study.scales.start)[runs.scale]).any() or (runs.offered < 0.5).any()
    return bool(study.history.attributes.width > 1 or shorter)


def find_kinds(surveyed: Surveyed, study: Study, mix: StyleMix, *, by_column: bool) -> pl.DataFrame:
    """Columns that split the groups, with a row for each of a survey's styles. There are none if no group splits.

    Args:
        surveyed: The history.
        study: Its first fit's layout.
        mix: What that fit says of each style.
        by_column: Whether attributes may split a group, as well as size runs.
    """
    attributes = _attributes(surveyed) if by_column else pl.DataFrame()
    codes = {column.name: column.to_physical().to_numpy().astype(np.int64) for column in attributes}
    used = {name: np.zeros(surveyed.styles.height, np.bool_) for name in codes}
    run_kind = np.zeros(surveyed.styles.height, np.int64)

    def split(styles: _Mixes, depth: int) -> None:
        best = _best_split(styles, codes) if depth < _MOST_SPLITS and len(styles.rows) > 1 else None
        if best is None:
            return
        if best.column == RUN_KIND:
            run_kind[styles.rows] += best.kind << (_MOST_SPLITS - depth)
        else:
            used[best.column][styles.rows] = True
        for kind in np.unique(best.kind):
            split(styles.take(best.kind == kind), depth + 1)

    for styles in _by_scale(surveyed.styles, study, mix):
        split(styles, 0)
    for name in (name for name, own in used.items() if own.any()):
        # A group that has only ever had men's styles says so, and is not taken for everyone's.
        alone = pl.col(name).n_unique().over(surveyed.products or pl.lit(0)) == 1
        groups = pl.DataFrame([attributes[name], *surveyed.styles.select(surveyed.products)])
        used[name] |= groups.select(alone & (pl.col(name).cast(pl.String) != BLANK)).to_series().to_numpy()
    columns = [attributes[name].cast(pl.String).set(pl.Series(~own), ANY) for name, own in used.items() if own.any()]
    if run_kind.any():
        columns.append(pl.Series(RUN_KIND, run_kind).cast(pl.String).str.zfill(2))
    return pl.DataFrame([one.cast(pl.Enum(one.unique().sort())) for one in columns])


def unexplained_kinds(listing: pl.DataFrame, study: Study, mix: StyleMix, kinds: pl.DataFrame) -> list[Note]:
    """A warning of the groups whose styles lean two ways, with a clear gap between, though nothing splits them.

    Args:
        listing: The survey's styles.
        study: The first fit's layout.
        mix: What that fit says of each style.
        kinds: What `find_kinds` found.
    """
    examples = []
    for styles in _by_scale(listing, study, mix):
        sure = styles.take(styles.observed.sum(axis=1) >= _FEWEST_UNITS)
        if len(sure.rows) < 4 or (kinds.width and kinds[styles.rows].n_unique() > 1):
            continue
        leans = (sure.observed - sure.expected) @ sure.steps[0] / sure.observed.sum(axis=1)
        order = np.argsort(leans)
        cut = 2 + int(np.argmax(np.diff(leans[order])[1:-1]))
        smaller, larger = leans[order[:cut]], leans[order[cut:]]
        if larger[0] - smaller[-1] > max(_LEANS_APART, 3 * np.sqrt((smaller.var() + larger.var()) / 2)):
            names = listing["style"].gather(sure.rows[order[[0, -1]]])
            examples.append(f"{names[0]} against {names[1]}")
    problem = f"One curve blends styles that sell in clearly different sizes, such as {listed(examples, 3)}."
    cure = "Give the sales or the catalog a column that tells them apart, such as gender or fit."
    return [Note(f"{problem} {cure}", warning=True)] if examples else []


def _attributes(surveyed: Surveyed) -> pl.DataFrame:
    """Those of each row of the survey's styles, under the names that they would have as levels."""
    known = surveyed.history.attributes
    if known.width < 2:
        return pl.DataFrame()
    table = surveyed.styles.select("style").join(known, "style", "left", maintain_order="left").drop("style")
    texts = (one.cast(pl.String).fill_null(BLANK).alias(f"@{one.name}") for one in table)
    return pl.DataFrame([one.cast(pl.Enum(one.unique().sort())) for one in texts])


def _by_scale(listing: pl.DataFrame, study: Study, mix: StyleMix) -> Iterator[_Mixes]:
    """The styles of each scale that has several sizes and styles. A style in two systems goes by its main one."""
    runs, scales = study.runs, study.scales
    units = np.add.reduceat(runs.units, runs.start[:-1])
    table = pl.DataFrame({"style": runs.style, "scale": runs.scale, "units": units}).with_row_index("run")
    main = table.sort("units", descending=True, maintain_order=True).unique("style", keep="first").sort("run")
    complete = listing["complete"].to_numpy()
    for (scale,), rows in main.group_by("scale", maintain_order=True):
        first, width = scales.start[scale], len(scales.scales[scale])
        own = rows["run"].to_numpy()
        if len(own) < 2 or width < 2:
            continue
        slots = elements(runs.start, own)
        at = np.repeat(np.arange(len(own)), np.diff(runs.start)[own]), runs.slot[slots] - first
        observed, expected, offered = (np.zeros((len(own), width)) for _ in range(3))
        observed[at], expected[at], offered[at] = mix.observed[slots], mix.expected[slots], runs.offered[slots]
        weight = 1 / (1 + observed.sum(axis=1, keepdims=True) / _MOST_UNITS)
        steps = np.broadcast_to(scales.scales[scale].steps[:, 0], offered.shape)
        in_run = np.where(offered > 0.5, steps, np.nan)
        middle = (np.nanmin(in_run, axis=1) + np.nanmax(in_run, axis=1)) / 2
        style = runs.style[own]
        yield _Mixes(style, observed * weight, expected * weight, offered > 0.5, steps, middle, complete[style])


def _best_split(styles: _Mixes, attributes: dict[str, Ints]) -> _Split | None:
    """Of two splits that do about as well, one by a column wins: a plan can state that."""
    sample = np.arange(len(styles.rows))[:: len(styles.rows) // _MOST_STYLES + 1]
    found = []
    for name, codes in attributes.items():
        values, kind = np.unique(codes[styles.rows], return_inverse=True)
        if 1 < len(values) <= min(_MOST_KINDS, max(len(kind) // 2, 2)):
            found.append(_Split(name, kind, 1.2 * _merit(styles.take(sample), kind[sample])))
    sure = styles.complete | (styles.observed.sum(axis=1) >= _SURE_UNITS)
    judged = styles.take(sample[sure[sample]])
    for cut in _cuts(judged):
        larger = styles.middle > cut
        if merit := _merit(judged, 1 * (judged.middle > cut)):
            found.append(_Split(RUN_KIND, 1 * np.where(sure, larger, _sell_like(styles, sure, larger)), merit))
    return max((one for one in found if one.merit > 0), key=lambda one: one.merit, default=None)


def _cuts(styles: _Mixes) -> list[float]:
    """The middles of runs at which the styles fall into two kinds that lie well apart."""
    middles, least = np.unique(styles.middle)[:-1], _RUNS_APART[not styles.complete.all()]
    gaps = [styles.middle[styles.middle > cut].mean() - styles.middle[styles.middle <= cut].mean() for cut in middles]
    cuts = middles[np.array(gaps) >= least]
    return list(cuts[:: len(cuts) // _MOST_CUTS + 1])


def _sell_like(styles: _Mixes, sure: Flags, larger: Flags) -> Flags:
    """Whether each style's few sales are likelier among the sure styles with the larger runs than with the smaller."""
    units = [styles.observed[sure & side].sum(axis=0) + 0.1 for side in (larger, ~larger)]
    return np.asarray(styles.observed @ np.log(units[0] / units[0].sum() / (units[1] / units[1].sum())) > 0)


def _merit(styles: _Mixes, kind: Ints) -> float:
    """How much the kinds say of the size of a unit, less what chance would; 0 unless one of them is clearly apart."""
    member = kind == np.unique(kind)[:, None]
    if len(member) < 2:
        return 0.0
    observed = styles.observed
    together, apart = _fit(styles, np.ones((1, len(kind)))), _fit(styles, 1.0 * member)
    cells = max((apart > 0.2).sum() - len(kind) - (member @ apart > 0.2).sum() + len(member), 0)
    misfit = ((observed - apart) ** 2 / np.maximum(apart, 0.2)).sum()
    dispersion = max((misfit + 10) / (cells + 10), 1)
    gains = member @ (2 * observed * np.log((apart + 1e-9) / (together + 1e-9))).sum(axis=1)
    if not any(
        _is_apart(styles, own, gain / dispersion, together, apart) for own, gain in zip(member, gains, strict=True)
    ):
        return 0.0
    units = member @ observed + 1e-9
    unrelated = units.sum(axis=1, keepdims=True) * units.sum(axis=0) / units.sum()
    chance = dispersion * (len(member) - 1) * observed.shape[1]
    return max(float(2 * (units * np.log(units / unrelated)).sum() - 2 * chance), 1e-9)


def _is_apart(styles: _Mixes, own: Flags, gain: float, together: Floats, apart: Floats) -> bool:
    """Whether some styles share next to no size with the rest, or clearly sell the shared ones in another mix."""
    units, rest = styles.observed[own].sum(), styles.observed[~own].sum()
    fewest_styles = min(own.sum(), (~own).sum())
    if min(units, rest) < _FEWEST_UNITS or (fewest_styles < 2 and len(own) > 3):
        return False
    ours, theirs = (styles.offered[side].mean(axis=0) for side in (own, ~own))
    if ((ours >= 0.5) & (theirs >= 0.5)).sum() < 2 and fewest_styles > 1:
        return bool(min((ours >= 0.5).sum(), (theirs >= 0.5).sum()) > 1)
    freedom = ((ours > 0) & (theirs > 0)).sum() - 1
    # Styles differ mostly in a few smooth ways, however many sizes there are.
    clear = gain * (units + rest) / rest > _CLEAR * min(freedom, 6) + freedom
    moved = np.abs((apart - together)[own].sum(axis=0)).sum() / 2
    return bool(freedom > 0 and clear and moved >= _WORTH_A_CURVE * units)


def _fit(styles: _Mixes, member: Floats) -> Floats:
    """The model's units, by iterative proportional fitting. `member` is (kinds, styles)."""
    fitted = styles.expected.copy()
    by_style, by_kind = styles.observed.sum(axis=1, keepdims=True), member @ styles.observed
    for _ in range(12):
        fitted *= member.T @ ((by_kind + 1e-9) / (member @ fitted + 1e-9))
        fitted *= by_style / np.maximum(fitted.sum(axis=1, keepdims=True), 1e-9)
    return fitted
