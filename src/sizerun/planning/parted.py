"""A buy that is too large for memory, or is for a cluster, a few styles at a time."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import polars as pl

from sizerun.data.stored import LABELS, Pile, Share, deal
from sizerun.io import chunks
from sizerun.notes import Note, merged
from sizerun.planning.inputs import BY_STYLE, Inputs, by_size
from sizerun.planning.limits import Limits
from sizerun.planning.packing import Designs, design_ranges, sample_ranges
from sizerun.planning.problem import Problem, Whole, pose
from sizerun.planning.result import Buy, Lot
from sizerun.planning.solving import lot_for, plan_freely
from sizerun.runtime.executors import workers
from sizerun.runtime.partitions import Part, Parts
from sizerun.runtime.scratch import Scratch

_WEIGHT = 3  # a cell of a buy takes about the memory of so many rows of sales


class _Styles(Part):
    shares: dict[str, Share]


@dataclass(frozen=True)
class _Given:
    """What every part needs."""

    frames: dict[str, pl.DataFrame]
    whole: Whole
    limits: Limits

    def pose(self, part: _Styles) -> Problem:
        own = {name: share.load(share.schema) for name, share in part.shares.items()}
        if "stock" in own:
            own["stock"] = by_size(own["stock"], self.frames.get("catalog"), "The stock")
        return pose(self.frames | own, self.limits.display_minimum, self.whole)


def is_large(inputs: Inputs, whole: Whole) -> bool:
    return bool(inputs.piles or workers() or _weight(inputs, whole) > 3 * chunks.ROWS)


def buy_in_parts(inputs: Inputs, whole: Whole, limits: Limits) -> Buy:
    scratch, piled = inputs.scratch or Scratch(), dict[str, tuple[Pile, pl.DataFrame]]()
    for name in (name for name in BY_STYLE if name in inputs.frames):
        frame = inputs.frames[name]
        if name in inputs.piles:
            piled[name] = inputs.piles[name], frame
        else:
            pile, _ = Pile.of(lambda rows: (rows, None), [frame], scratch.path)
            piled[name] = pile, pile.digest.cast({LABELS: pl.String}).cast(dict(frame.select(LABELS).schema.items()))
    plan = piled["plan"][1].filter(pl.col("#style") > 0)
    dealt = deal(
        plan["style"], (plan["#style"] * (_weight(inputs, whole) / float(plan["#style"].sum()))).ceil().cast(int)
    )
    shares = [pile.shares(digest, *dealt) for pile, digest in piled.values()]
    parts = Parts(
        _Styles, [{"shares": dict(zip(piled, own, strict=True))} for own in zip(*shares, strict=True)], scratch
    )
    given = _Given({name: frame for name, frame in inputs.frames.items() if name not in piled}, whole, limits)

    if (found := _solve_all(parts, given, inputs.notes)) is None:  # only some parts have all their prices
        found = _solve_all(parts, replace(given, whole=whole._replace(may_be_priced=False)), inputs.notes)
    assert found
    for pile, _ in piled.values():
        pile.remove()
    return found


def _weight(inputs: Inputs, whole: Whole) -> int:
    curves = inputs.frames["curves"]
    sizes = curves.height / curves.select(LABELS).with_columns(size=0).n_unique()
    return int(_WEIGHT * sizes * whole.lines)


def _solve_all(parts: Parts[_Styles], given: _Given, notes: Iterable[Note]) -> Buy | None:
    designs = design_ranges(parts.map(_sample, given), given.limits) if given.limits.design_packs else None
    priced, said, recipes, gaps, sales = zip(*parts.map(_solve, given, designs), strict=True)
    if len(set(priced)) > 1:
        return None
    notes = [*notes, *merged(note for own in said for note in own)]
    return Buy(notes, recipes[0], sum(gaps) / (sum(sales) + 1e-9), parts.scan)


def _sample(part: _Styles, given: _Given) -> dict[tuple[int, ...], pl.DataFrame]:
    problem = given.pose(part)
    return sample_ranges(problem, given.limits, plan_freely(problem, problem.arrays, given.limits))


def _solve(
    part: _Styles, given: _Given, designs: Designs | None
) -> tuple[bool, list[Note], pl.DataFrame, float, float]:
    lot = lot_for(given.pose(part), given.frames, given.limits, designs)
    for name in Lot.TABLES:
        setattr(part, name, getattr(lot, name))
    return lot.problem.priced, lot.notes, lot.recipes, lot.solution.gap, lot.sales
