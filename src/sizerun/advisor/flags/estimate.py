"""How much larger a size people need in each style and brand than in those like it, in whole sizes."""

import numpy as np
import polars as pl

from sizerun.advisor.flags.likeness import likeness
from sizerun.advisor.history.assortment import NEVER
from sizerun.advisor.history.keys import index_of, keys_of, slots
from sizerun.advisor.history.lines import KEPT, RETURNED, TOO_LARGE, TOO_SMALL, fitting_lines
from sizerun.advisor.history.memory import Memory
from sizerun.advisor.history.shifts import fit_growth, fit_shifts
from sizerun.runtime.arrays import Flags, Floats, Ints, Records, owners

_NINETY = 1.645
_SILENT = 1.0  # misfits that were kept or gave no reason, for each that was stated
_UNEVEN = 0.04  # sizes of error that no amount of data removes, as size runs are cut off at their ends
_FEWEST_OTHERS = 30  # lines of other styles or brands, to compare a rate of returns with


def estimate_shifts(memory: Memory) -> pl.DataFrame:
    """A row for each style in a `memory` that was bought, and for each of their brands.

    It has the `shift` by the sizes that fit, its interval, the counts, and the `stated` shift that the reasons for
    returns show on their own, or 0.
    """
    assortment, everything = memory.assortment, memory.lines.records
    used, sizes_off = fitting_lines(memory.lines, assortment, NEVER)
    records, styles = everything[used], assortment.styles
    offer, run = records["offer"], owners(assortment.start)
    alike = likeness(assortment, memory.knowledge.scales, np.bincount(offer, minlength=len(run)))
    style, kind = run[offer], alike.kind[offer]
    brand, category = _numbered(styles["brand"]), _numbered(styles["category"])
    person, peers = _pairs(records["first"], kind), _pairs(kind, category[style]) + 1
    sizes, years = alike.step[offer] + sizes_off, records["day"] / 365
    sizes = sizes - fit_growth(sizes, person, years, kind)[kind] * years
    _, of_brand, of_style = fit_shifts(sizes, person, [peers, brand[style], style], rounds=25)
    telling = ~_kept_alongside(records, style)
    small, large = (telling & (records["outcome"] == code) for code in (TOO_SMALL, TOO_LARGE))
    settled = everything[everything["known"] <= memory.lines.today]

    def rows(of_run: Ints, members: Ints, shift: Floats, error: Floats, compared: Ints) -> pl.DataFrame:
        """`of_run` has each run's member, and the other arguments have an element for each of the `members`."""
        member = of_run[style]
        lines = np.bincount(member)[members]
        too_small, too_large = (own[members] for own in _own_misfits(small, large, member, peers))
        hidden = _SILENT * (too_small - too_large) / lines
        margin = _NINETY * np.hypot(error, _UNEVEN * (1 + 2 * np.abs(shift)))
        bounds = {"low": shift - margin + hidden.clip(max=0), "high": shift + margin + hidden.clip(min=0)}
        counts = _counts(settled, of_run[run[settled["offer"]]], category[run[settled["offer"]]], members)
        stated = _is_clear(too_small, too_large) * hidden * (1 + 1 / _SILENT)
        return pl.DataFrame(
            {"shift": shift, **bounds, "lines": lines, "compared": compared, **counts, "stated": stated}
        )

    bought = np.unique(style)
    own = brand[bought]
    # As far as a style's own lines say little, it has its brand's shift, and the error of that.
    borrowed = of_style.error[bought] ** 2 / of_style.spread * of_brand.error[own] * (of_brand.lines[own] > 0)
    shift, error = of_style.mean[bought] + of_brand.mean[own], np.hypot(of_style.error[bought], borrowed)
    by_style = rows(np.arange(styles.height), bought, shift, error, of_style.lines[bought])
    brands, first, count = np.unique(own, return_index=True, return_counts=True)
    brands, first, count = (one[brands > 0] for one in (brands, first, count))
    shift = np.bincount(own, shift)[brands] / count * (of_brand.lines[brands] > 0)
    by_brand = rows(brand, brands, shift, of_brand.error[brands], of_brand.lines[brands])
    named = styles[bought].select(pl.lit("style").alias("level"), "style", "brand", "category")
    return pl.concat(
        [named.hstack(by_style), named[first].select("brand", level=pl.lit("brand")).hstack(by_brand)], how="diagonal"
    )


def _counts(lines: Records, member: Ints, category: Ints, members: Ints) -> dict[str, Ints]:
    """The returns at stake are those for size, and those with no reason beyond the category's usual rate."""
    codes = {"too_small": TOO_SMALL, "too_large": TOO_LARGE, "kept": KEPT, "returned": RETURNED}
    counts = {name: np.bincount(member, lines["outcome"] == code)[members].astype(int) for name, code in codes.items()}
    rate = np.bincount(category, lines["outcome"] == RETURNED) / np.bincount(category).clip(1)
    unusual = (counts["returned"] - np.bincount(member, rate[category])[members]).clip(0).round().astype(int)
    return counts | {"returns_at_stake": counts["too_small"] + counts["too_large"] + unusual}


def _is_clear(too_small: Floats, too_large: Floats) -> Flags:
    """Whether one of the two reasons is given twice as often as the other, and beyond chance."""
    both = too_small + too_large
    return np.asarray(np.abs(too_small - too_large) > np.maximum(2.6 * np.sqrt(both), both / 3))


def _kept_alongside(records: Records, style: Ints) -> Flags:
    """Whether each line's customer kept its `style` from the same day's order.

    Of two sizes ordered together one goes back however the style fits, so its reason shows no misfit.
    """
    purchase = pl.DataFrame({"first": records["first"], "day": records["day"], "style": style})
    kept = purchase.with_columns(kept=records["outcome"] == KEPT).select(pl.col("kept").any().over(purchase.columns))
    return kept.to_series().to_numpy()


def _own_misfits(small: Flags, large: Flags, member: Ints, peers: Ints) -> tuple[Floats, Floats]:
    """Each member's returns as too `small` and too `large`, evened out as far as its `peers` lean too.

    All the arguments have an element for each line. A member with no peers leans no way.
    """
    lines = pl.DataFrame({"lean": small.astype(float) - large, "member": member, "peers": peers})
    lean = pl.col("lean")
    others_lean = lean.sum().over("peers") - lean.sum().over("peers", "member")
    others = pl.len().over("peers") - pl.len().over("peers", "member")
    usual_lean = pl.when(others >= _FEWEST_OTHERS).then(others_lean / others).otherwise(lean)
    usual = np.bincount(member, lines.select(usual_lean).to_series().to_numpy())
    too_small, too_large = np.bincount(member, small), np.bincount(member, large)
    excess = too_small - too_large
    shared = usual.clip(excess.clip(max=0), excess.clip(min=0))
    return too_small - shared / 2, too_large + shared / 2


def _numbered(names: pl.Series) -> Ints:
    """A number for each name, from 1, and 0 for none."""
    keys = keys_of(names)
    return slots(index_of(keys), keys)


def _pairs(first: Ints, second: Ints) -> Ints:
    """A number for each distinct pair, from 0."""
    return np.unique(first.astype(np.int64) << 24 | second, return_inverse=True)[1]
