"""A shop's history, ready to be asked about."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from sizerun.advisor.history.assortment import DESCRIPTION, Assortment, assort, offer_table
from sizerun.advisor.history.body import Body, fit_body
from sizerun.advisor.history.experience import Experience, Past, learn, timetable
from sizerun.advisor.history.lines import KEPT, Lines, encode_lines, fitting_lines, fitting_places
from sizerun.advisor.history.purchases import PurchaseHistory
from sizerun.advisor.history.scales import PlacedScales, fit_scales
from sizerun.advisor.history.shifts import fit_growth, fit_shifts
from sizerun.advisor.history.traits import Measures, Tags, fit_measures, fit_tags
from sizerun.data.catalog import Catalog
from sizerun.data.rows import RowsInMemory
from sizerun.data.sizes import unify_sizes
from sizerun.notes import Note
from sizerun.runtime.arrays import Flags, Floats, Ints, Records, owners
from sizerun.sizes import Size, parse_size

REMEMBERED_DAYS = 3


@dataclass(frozen=True)
class Knowledge:
    """What training finds out before any network, and new orders do not change."""

    scales: PlacedScales
    measures: Measures
    tags: Tags
    body: Body

    def assort(self, table: pl.DataFrame) -> tuple[Assortment, Ints]:
        """The assortment of a `table` from `offer_table`, and the tags of its size runs."""
        assortment = assort(table, self.scales)
        return assortment, self.tag(assortment)

    def tag(self, assortment: Assortment) -> Ints:
        """The tags of each run of an `assortment`. Its offers get the shift that those lead one to expect."""
        tags = self.tags.of(assortment.styles)
        assortment.offers["expected"] = self.tags.shift[tags].sum(axis=1)[owners(assortment.start)]
        return tags


@dataclass(frozen=True)
class Memory:
    """All that an advisor knows apart from its networks: the styles, the order lines, and what they have taught."""

    knowledge: Knowledge
    assortment: Assortment
    tags: Ints
    lines: Lines
    trained: Experience
    """The experience at the end of training. It outlasts the history that taught it."""
    _days: dict[int, Experience] = field(default_factory=dict, init=False, repr=False)

    @property
    def today(self) -> int:
        """The first day of which nothing is known yet."""
        return max(self.lines.today, self.trained.day)

    @cached_property
    def measures(self) -> Floats:
        """For each line, the latest measures that its customer had given."""
        measures = self.knowledge.measures.of(self.lines.frame)
        for column in measures.T:
            latest = np.maximum.accumulate(np.where(np.isnan(column), 0, np.arange(len(column))))
            column[:] = np.where(latest >= self.lines.records["first"], column[latest], np.nan)
        return measures

    @cached_property
    def past(self) -> Past:
        """The lines, with all that the kernels need to read them."""
        body = self.knowledge.body
        return Past(
            self.lines.records,
            self.located(self.assortment.offers),
            body.prior(self.measures),
            body.loadings,
            body.noise,
        )

    @cached_property
    def everyone(self) -> PurchaseHistory:
        """The purchase history of all customers."""
        return self.history(self.past.offers)

    def history(self, offers: Records) -> PurchaseHistory:
        """The history of all the lines. `offers` are the assortment's, `located` by the memory that will read them."""
        style = owners(self.assortment.start)
        names = [self.assortment.labels.to_numpy(), self.assortment.styles["category"].to_numpy()[style]]
        return PurchaseHistory(self.lines.records, self.measures, offers, self.tags[style], np.column_stack(names))

    def located(self, offers: Records) -> Records:
        """A copy of some `offers`, with their slots in this memory's experience."""
        return self._start.located(offers)

    def knows_brands(self, offers: Records) -> Flags:
        """Whether each of some `offers` is of a brand that the shop sells on that scale."""
        return np.asarray(self.located(offers)["brand_slot"] > 0)

    def on(self, day: int) -> Experience:
        """The experience as of a `day`. Those of the last few days that were asked for are kept."""
        if (experience := self._days.pop(day, None)) is None:
            experience, lessons = self.since(day)
            learn(lessons[lessons >> 32 <= day], self.past, experience.tallies, experience.together)
            experience = replace(experience, day=day)
        for earlier in list(self._days)[:-REMEMBERED_DAYS]:
            self._days.pop(earlier, None)
        self._days[day] = experience
        return experience

    def since(self, day: int) -> tuple[Experience, Ints]:
        """A fresh experience that knows nothing later than `day`, and all the lessons that it has yet to learn."""
        start = self._start
        experience = start.copy() if day >= start.day else start.forgotten()
        return experience, timetable(self.lines.records, experience.day)

    @cached_property
    def _start(self) -> Experience:
        return self.trained.extended(self.assortment.offers)


def remember(
    frame: pl.DataFrame, offers: pl.DataFrame, knowledge: Knowledge, trained: Experience, return_window: int
) -> Memory:
    """The memory of a trained advisor that has some orders.

    Args:
        frame: The orders, from `arrange`.
        offers: The styles and sizes that the advisor knows, from `offer_table`.
        knowledge: What its training found out.
        trained: Its experience at the end of training.
        return_window: The days after which a line with no outcome counts as kept.
    """
    assortment, tags = knowledge.assort(offer_table(None, frame, offers))
    return Memory(
        knowledge, assortment, tags, encode_lines(frame, assortment, knowledge.scales, return_window), trained
    )


def survey(
    frame: pl.DataFrame, catalog: Catalog | None, size_order: Sequence[str]
) -> tuple[pl.DataFrame, dict[str, Size], list[Note]]:
    """The `offer_table` of a `frame` of orders and a `catalog`, what each size label means, and notes on those.

    `size_order` is the user's own order of sizes.
    """
    table = offer_table(catalog.products if catalog else None, frame, None)
    sized = table.select("style", "size").drop_nulls()
    unified, sizes, notes = unify_sizes({"offers": RowsInMemory(sized.cast(pl.Categorical))}, size_order)
    codes = unified["offers"].labels("size")[0].to_physical()
    code_of = dict(zip(sized["size"], codes, strict=True))
    meanings = {label: parse_size(label) if code is None else sizes[code] for label, code in sorted(code_of.items())}
    return table, meanings, notes


def study(
    table: pl.DataFrame, frame: pl.DataFrame, meanings: dict[str, Size], return_window: int, until: int
) -> Memory:
    """Gain knowledge from some orders, and give the memory of them.

    Args:
        table: The styles and sizes, from `survey`.
        frame: The orders, from `arrange`.
        meanings: The size that each label means.
        return_window: The days after which a line with no outcome counts as kept.
        until: Only the orders before this day go into the knowledge.
    """
    bought = (pl.col("day") < until) & (pl.col("outcome") == "kept").fill_null(True)
    purchases = (
        frame.group_by("style", "size").agg(purchases=bought.sum()).cast({"style": pl.String, "size": pl.String})
    )
    offers = table.with_columns(pl.col("category").first(ignore_nulls=True).over("style")).drop_nulls("size")
    offers = offers.unique(["style", "size"]).join(purchases, ["style", "size"], "left")
    scales = fit_scales(offers.with_columns(pl.col("purchases").fill_null(0)), meanings)
    assortment = assort(table, scales)
    lines = encode_lines(frame, assortment, scales, return_window)
    if (growth := _growth(lines, assortment, until, scales.scale.max())).any():
        scales = scales.growing(growth)
        assortment = assort(table, scales)

    used, places = fitting_places(lines, assortment, until)
    offer, outcome, customer, scale = (lines.records[name][used] for name in ("offer", "outcome", "first", "scale"))
    style = owners(assortment.start)[offer]
    kept = outcome == KEPT
    places = places - _outgrown(lines.records[used], assortment.offers)

    tags = fit_tags(assortment.styles.select(DESCRIPTION), np.bincount(style, minlength=len(assortment.index)))
    category = np.unique(assortment.offers["category"], return_inverse=True)[1]
    groupings = [style, *(column[style] for column in tags.of(assortment.styles).T)]
    person = np.unique(customer.astype(np.int64) << 20 | category[offer], return_inverse=True)[1]
    for members, shifts in zip(groupings, fit_shifts(places, person, groupings, rounds=6), strict=True):
        places = places - shifts.mean[members]
        if members is not style:
            tags.shift[: len(shifts.mean)] += shifts.mean

    given = frame.select("market", "^body:.*$")[used[kept]]
    measures = fit_measures(given, places[kept])
    categories = np.zeros(scales.scale.max() + 1, np.uint64)
    categories[scales.scale] = scales.category
    body = fit_body(places[kept], scale[kept], customer[kept], measures.of(given), categories)
    knowledge = Knowledge(scales, measures, tags, body)
    return Memory(knowledge, assortment, knowledge.tag(assortment), lines, Experience.blank(len(scales.labels)))


def _growth(lines: Lines, assortment: Assortment, until: int, count: int) -> Floats:
    """For each of `count` scales, from 0, the whole sizes that its wearers grow in a year."""
    used, sizes_off = fitting_lines(lines, assortment, until)
    records = lines.records[used]
    sizes = (assortment.offers["position"] / assortment.offers["whole_size"])[records["offer"]] + sizes_off
    person = np.unique(records["first"].astype(np.int64) << 20 | records["scale"], return_inverse=True)[1]
    growth = fit_growth(sizes, person, records["day"] / 365, records["scale"])
    return np.pad(growth, (0, count + 1 - len(growth)))


def _outgrown(records: Records, offers: Records) -> Floats:
    """How far each line's place has grown beyond that of its customer's average day."""
    customer = records["first"]
    middle = np.bincount(customer, records["day"])[customer] / np.bincount(customer)[customer]
    return np.asarray((offers["growth"] * offers["step"])[records["offer"]] * (records["day"] - middle))
