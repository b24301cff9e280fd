"""Order lines by customer and day, with the day on which each fact about them became known."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import polars.selectors as cs

from sizerun.advisor.history.assortment import NEVER, Assortment
from sizerun.advisor.history.keys import index_of, keys_of, pseudonyms, slots
from sizerun.advisor.history.scales import PlacedScales
from sizerun.runtime.arrays import Floats, Ints, Records
from sizerun.runtime.kernels import fan_out, kernel

KEPT, RETURNED, TOO_SMALL, TOO_LARGE, OPEN = range(5)
"""The codes of `io.OUTCOMES`. An outcome that is unknown stays open for ever."""
LINE = np.dtype(
    [
        ("day", "i4"),
        ("known", "i4"),  # the first day on which the outcome counts
        ("compared", "i4"),  # and on which it is known that this size was kept and another not, or the reverse
        ("stated", "i4"),  # and on which the line counts, with any outcome that it states
        ("offer", "i4"),
        ("first", "i4"),  # the customer's first line
        ("scale", "i4"),
        ("outcome", "i1"),
        ("side", "i1"),  # 1 if that other size was larger on the first axis, -1 if smaller
    ],
    align=True,
)

MISS = 0.8
"""How many sizes off a size is, on average, that is said to be too small or too large."""

_NEARBY_LINES, _NEARBY_DAYS = 20, 45
_LATEST_OUTCOME = 90  # days after the last order; a later date is a slip, and must not age every purchase


@dataclass(frozen=True)
class Lines:
    """A shop's order lines by customer and day: as a frame, and as a `LINE` record for each row of it."""

    frame: pl.DataFrame
    records: Records
    today: int
    """The day after the last order or outcome."""
    customers: Ints
    """An index of their keys."""
    first: Ints
    """The first line of each."""
    moments: Ints
    """For each line, its customer's first line and its day as one rising number."""

    def before(self, customers: Ints, days: Ints) -> tuple[Ints, Ints]:
        """The first and the stop of the lines that some `customers`, given as keys, ordered before their `days`."""
        slot = slots(self.customers, customers)
        first = self.first[slot]
        return first, np.where(slot > 0, np.searchsorted(self.moments, first << 20 | days), first)


def arrange(orders: pl.DataFrame, secret: bytes) -> pl.DataFrame:
    """The `orders` sorted in a way that does not depend on the file, with e-mail addresses hashed by the `secret`."""
    ordered = orders.sort("customer", "day", "style", "size", "outcome", "outcome_day", cs.starts_with("body:"))
    return ordered.with_columns(pseudonyms(ordered["customer"], secret))


def as_text(orders: pl.DataFrame) -> pl.DataFrame:
    """The `orders` with text for labels. A Categorical can hold on to labels that are gone, such as addresses."""
    return orders.with_columns(((cs.categorical() | cs.enum()) - cs.by_name("outcome")).cast(pl.String))


def encode_lines(frame: pl.DataFrame, assortment: Assortment, scales: PlacedScales, return_window: int) -> Lines:
    """Encode a `frame` of orders from `arrange`, as offers of an `assortment` whose sizes are on the `scales`.

    A line with no outcome is known to be kept once the `return_window` has passed.
    """
    keys = keys_of(frame["customer"])
    opens = (keys == 0) | (keys != np.roll(keys, 1)) | (np.arange(len(keys)) == 0)  # each guest is a customer apart
    first = np.flatnonzero(opens)
    day, outcome = pl.col("day"), pl.col("outcome").to_physical()
    known = (
        pl.when(outcome.is_null()).then(day + return_window + 1)
        .when(outcome == OPEN).then(NEVER)
        .otherwise(pl.max_horizontal(day + 1, "outcome_day"))
    )  # fmt: skip
    records = np.zeros(frame.height, LINE)
    for column in frame.select(
        day, outcome.fill_null(KEPT), known=known, stated=pl.max_horizontal(day, "outcome_day") + 1
    ):
        records[column.name] = column.to_numpy()
    records["first"] = first[np.cumsum(opens) - 1]
    records["offer"] = assortment.find(frame["style"], frame["size"], scales)
    records["scale"] = assortment.offers["scale"][records["offer"]]
    fan_out(_compare_sizes, len(records), records, assortment.offers)

    last = int(records["day"].max(initial=0))
    stated = frame["outcome_day"].filter(frame["outcome_day"] <= last + _LATEST_OUTCOME).to_numpy()
    customers = index_of(keys[first])
    first_of = np.zeros(len(customers), np.int64)
    first_of[slots(customers, keys[first])] = first
    moments = records["first"].astype(np.int64) << 20 | records["day"]
    return Lines(frame, records, int(stated.max(initial=last)) + 1, customers, first_of, moments)


def fitting_lines(lines: Lines, assortment: Assortment, until: int) -> tuple[Ints, Floats]:
    """Which `lines`, ordered `until` a day, show what size of the `assortment` fits; and how many sizes up that is."""
    settled = (lines.records["day"] < until) & (lines.records["known"] <= lines.today)
    (used,) = np.nonzero(settled & (lines.records["outcome"] != RETURNED))
    outcome = lines.records["outcome"][used]
    direction = (outcome == TOO_SMALL).astype(np.int8) - (outcome == TOO_LARGE)
    on_first_axis = 1 - assortment.offers["cut_misfit"][lines.records["offer"][used]]
    return used, MISS * direction * on_first_axis


def fitting_places(lines: Lines, assortment: Assortment, until: int) -> tuple[Ints, Floats]:
    """As `fitting_lines` for some `lines`, their `assortment` and a day `until`, with the place that fits."""
    used, sizes_off = fitting_lines(lines, assortment, until)
    offer = lines.records["offer"][used]
    return used, assortment.offers["place"][offer] + sizes_off * assortment.offers["step"][offer]


@kernel
def _compare_sizes(first: int, stop: int, lines: Records, offers: Records) -> None:
    """Find two sizes of one style, ordered together or in exchange, of which one was kept."""
    for at in range(first, stop):
        line, offer = lines[at], offers[lines[at].offer]
        line.compared = NEVER
        for near in range(max(at - _NEARBY_LINES, line.first), min(at + _NEARBY_LINES + 1, len(lines))):
            rival = lines[near]
            if rival.first != line.first:
                break
            if (rival.outcome == KEPT) == (line.outcome == KEPT) or abs(rival.day - line.day) > _NEARBY_DAYS:
                continue
            other, known = offers[rival.offer], max(line.known, rival.known)
            if other.style == offer.style and other.size != offer.size and known < line.compared:
                line.compared = known
                line.side = np.sign(other.position - offer.position) * (other.system == offer.system)
