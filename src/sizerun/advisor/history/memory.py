"""A shop's history, ready to be asked about."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from sizerun.advisor.history.assortment import DESCRIPTION, Assortment, assort, offer_table
from sizerun.advisor.history.body import Body, fit_body
from sizerun.advisor.history.purchases import PurchaseHistory
from sizerun.advisor.history.experience import Experience, Past, learn, timetable
from sizerun.advisor.history.scales import PlacedScales, fit_scales
from sizerun.advisor.history.lines import KEPT, Lines, encode_lines, fitting_places
from sizerun.advisor.history.shifts import fit_shifts
from sizerun.advisor.history.traits import Measures, Tags, fit_measures, fit_tags
from sizerun.data.catalog import Catalog
from sizerun.data.sizes import in_order, size_meanings, size_notes
from sizerun.notes import Note
from sizerun.runtime.arrays import Floats, Ints, Records, owners
from sizerun.sizes import Size

REMEMBERED_DAYS = 3


@dataclass(frozen=True)
class Knowledge:
    """What training finds out before any network, and new orders do not change."""

    scales: PlacedScales
    measures: Measures
    tags: Tags
    body: Body

    def assort(self, table: pl.DataFrame) -> tuple[Assortment, Ints]:
        """The assortment of an `offer_table`, and the tags of its ranges."""
        assortment = assort(table, self.scales)
        return assortment, self.tag(assortment)

    def tag(self, assortment: Assortment) -> Ints:
        tags = self.tags.of(assortment.styles)
        assortment.offers["expected"] = self.tags.shift[tags].sum(axis=1)[owners(assortment.start)]
        return tags


@dataclass(frozen=True)
class Memory:
    knowledge: Knowledge
    assortment: Assortment
    tags: Ints
    lines: Lines
    trained: Experience
    """The experience at the end of training. It outlasts the history that taught it."""
    _days: dict[int, Experience] = field(default_factory=dict, init=False, repr=False)

    @property
    def today(self) -> int:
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
        return self.history(self.past.offers)

    def history(self, offers: Records) -> PurchaseHistory:
        """All the lines. `offers` are those of the assortment, `located` by the memory that will read them."""
        style = owners(self.assortment.start)
        names = [self.assortment.labels.to_numpy(), self.assortment.styles["category"].to_numpy()[style]]
        return PurchaseHistory(self.lines.records, self.measures, offers, self.tags[style], np.column_stack(names))

    def located(self, offers: Records) -> Records:
        return self._start.located(offers)

    def on(self, day: int) -> Experience:
        """The experience of a day. Those of the last few days that were asked for are kept."""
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
    """The memory of `arrange`d orders, for an advisor that knows the `offer_table` and has the experience."""
    assortment, tags = knowledge.assort(offer_table(None, frame, offers))
    return Memory(
        knowledge, assortment, tags, encode_lines(frame, assortment, knowledge.scales, return_window), trained
    )


def survey(
    frame: pl.DataFrame, catalog: Catalog | None, size_order: Sequence[str]
) -> tuple[pl.DataFrame, dict[str, Size], list[Note]]:
    """The `offer_table` of some orders, and the meaning of each of its size labels."""
    table = offer_table(catalog.products if catalog else None, frame, None)
    labels = table["size"].drop_nulls().unique().sort().to_list()
    meanings = size_meanings(labels, lambda: table.drop_nulls("size").group_by("style").agg("size")["size"].to_list())
    ordered = in_order(list(meanings.values()), size_order, meanings)
    return table, dict(zip(meanings, ordered, strict=True)), size_notes(meanings, labels, size_order)


def study(
    table: pl.DataFrame, frame: pl.DataFrame, meanings: dict[str, Size], return_window: int, until: int
) -> Memory:
    """Gain knowledge from the `arrange`d orders as they stood on the day `until`. `table` is their `offer_table`."""
    bought = (pl.col("day") < until) & (pl.col("outcome") == "kept").fill_null(True)
    purchases = (
        frame.group_by("style", "size").agg(purchases=bought.sum()).cast({"style": pl.String, "size": pl.String})
    )
    offers = table.with_columns(pl.col("category").first(ignore_nulls=True).over("style")).drop_nulls("size")
    offers = offers.unique(["style", "size"]).join(purchases, ["style", "size"], "left")
    scales = fit_scales(offers.with_columns(pl.col("purchases").fill_null(0)), meanings)
    assortment = assort(table, scales)
    lines = encode_lines(frame, assortment, scales, return_window)

    used, places = fitting_places(lines, assortment, until)
    offer, outcome, customer, scale = (lines.records[name][used] for name in ("offer", "outcome", "first", "scale"))
    style, kept = owners(assortment.start)[offer], outcome == KEPT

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
