"""Size advice from the advisor in use, the orders that were sent since, and the stock."""

from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from threading import Lock
from typing import Generic, TypeVar

import polars as pl
import sqlalchemy as sa

from sizerun.advisor import Advisor
from sizerun.advisor.calibration import Promise
from sizerun.advisor.customers import histories_of, lines_of, updated
from sizerun.advisor.features.cases import Live
from sizerun.advisor.history.keys import key
from sizerun.advisor.history.purchases import PurchaseHistory
from sizerun.errors import InputError, NotReadyError
from sizerun.io.cells.lists import SIZES, WEARS
from sizerun.shop.database import ERASURES, ORDERS, Row, rows_with
from sizerun.shop.models import advisor_folder
from sizerun.shop.orders import day_number, frame_of, sent_frame
from sizerun.shop.records import Query
from sizerun.shop.scores import Log
from sizerun.shop.state import Settings, Shop
from sizerun.shop.stock import Stock

V = TypeVar("V")

_MOST_REMEMBERED, _BLOCK, _PREPARED = 20_000, 5_000, 200
_PERSONAL = {"customer", "id", "date"}
_LONGEST_REMEMBERED = 1_000  # characters of a key


class _Recent(dict[str, V], Generic[V]):
    def of(self, keys: Iterable[str], make: Callable[[list[str]], Iterable[V]]) -> dict[str, V]:
        """The values of some keys. Those that are missing are made together, and push out the oldest."""
        wanted = dict.fromkeys(keys)
        found = {one: self.pop(one) for one in wanted if one in self}
        if missing := [one for one in wanted if one not in found]:
            found.update(zip(missing, make(missing), strict=True))
        self.update(pair for pair in found.items() if len(pair[0]) <= _LONGEST_REMEMBERED)
        for one in list(self)[: -_MOST_REMEMBERED * 9 // 10] if len(self) > _MOST_REMEMBERED else ():
            del self[one]
        return found


@dataclass(frozen=True)
class _Loaded:
    """An advisor, and what has been worked out for it."""

    advisor: Advisor
    version: str
    revision: int
    """It has none of the customers who were erased by then."""
    promise: Callable[[float | None, float | None], Promise]
    products: _Recent[Row] = field(default_factory=_Recent)
    """Queries as they were read, without what is `_PERSONAL`."""
    closets: _Recent[PurchaseHistory | None] = field(default_factory=_Recent)
    """By owner. None if the advisor's own history is all there is."""


class Advising:
    """One server's view of the shop. Each batch of advice first catches up with what any server has changed."""

    def __init__(self, shop: Shop) -> None:
        self.shop, self.stock, self.log = shop, Stock(), Log(shop)
        self._loaded: _Loaded | None = None
        self._revision, self._erased, self._gone = -1, dict[str, int](), set[int]()
        self._changed: set[str] = set()
        """The owners of whom the advisor's own history is not all there is to know."""
        self.expected = deque[str | None](maxlen=_MOST_REMEMBERED)
        self._loading, self._catching_up = Lock(), Lock()
        self.refresh()

    @property
    def advisor(self) -> Advisor | None:
        return self._loaded.advisor if self._loaded else None

    def needed(self) -> Advisor:
        if not (advisor := self.advisor):
            raise NotReadyError("There is no advisor yet. Upload orders and train one")
        return advisor

    def refresh(self) -> Advisor | None:
        """Load the advisor in use if it has changed. The old one answers until the new one is ready."""
        with self._loading:
            with self.shop.engine.connect() as connection:
                (revision, settings), old = self.shop.state(connection), self._loaded
            version = f"{settings.advisor} {settings.imported}"
            if settings.advisor and not (old and old.version == version and old.revision >= settings.erased):
                advisor = Advisor.load(advisor_folder(self.shop, settings.advisor), "cpu")
                advisor.predict(pl.DataFrame({"style": ["?"]}))  # so that no request waits for the kernels
                loaded = _Loaded(advisor, version, revision, lru_cache(4)(advisor.promise))
                styles = (
                    advisor.memory.assortment.styles.sort("since")["style"].drop_nulls().tail(_MOST_REMEMBERED // 2)
                )
                with suppress(ValueError):  # a name that no request could give
                    usual = (Query(style=style).model_dump_json(exclude=_PERSONAL) for style in styles)
                    loaded.products.of(usual, partial(_read, advisor))
                with self._catching_up:
                    self._loaded = loaded
                    self._erased = {one: at for one, at in self._erased.items() if at > revision}
                    self._gone = self.stock.gone(advisor)
        return self.advisor

    def gone(self) -> set[int]:
        """The keys of the styles that are sold out."""
        with self._catching_up, self.shop.engine.connect() as connection:
            self._catch_up(connection)
            return self._gone

    def prepare(self) -> None:
        """Read the new orders of the `expected` customers in bulk, which costs little more than reading one's."""
        while self.expected and self.advisor:
            customers = {self.expected.popleft() for _ in range(min(len(self.expected), _PREPARED))}
            self.advise([Query(customer=one, style="?") for one in customers], shown=False)

    def advise(self, queries: list[Query], *, shown: bool = True) -> list[Row]:
        """A row of `Advisor.predict` for each. Advice that is `shown` is logged, and kept from the hold-out group."""
        self.needed()
        return [row for at in range(0, len(queries), _BLOCK) for row in self._advise(queries[at : at + _BLOCK], shown)]

    def _advise(self, queries: list[Query], shown: bool) -> list[Row]:
        owners = [self.shop.owner(one.customer) for one in queries]
        asked = [one.model_dump_json(exclude=_PERSONAL) for one in queries]
        with self._catching_up, self.shop.engine.connect() as connection:
            settings, loaded, revision = self._catch_up(connection), self._loaded, self._revision
            assert loaded
            names = {o: one.customer or "" for o, one in zip(owners, queries, strict=True) if o and o in self._changed}
            advisor = loaded.advisor
            products = loaded.products.of(asked, partial(_read, advisor))
            closets = loaded.closets.of(
                names, lambda new: self._closets(connection, loaded, {one: names[one] for one in new})
            )
        own = {at: closet for at, owner in enumerate(owners) if owner and (closet := closets.get(owner)) is not None}
        days = [day_number(one.date) if one.date else None for one in queries]
        for at, closet in own.items():
            days[at] = days[at] or max(advisor.memory.today, settings.latest_day + 1, closet.tomorrow)

        rows = [products[one] for one in asked]
        sold_out = {at: sizes for at, row in enumerate(rows) if (sizes := self.stock.sold_out(row["key"]))}
        customers = [owner and one.customer for owner, one in zip(owners, queries, strict=True)]
        promise = loaded.promise(settings.policy.accuracy, settings.policy.coverage)
        advice = advisor.advise(_frame(rows, customers, days, advisor.traits), promise, live=Live(own, sold_out))

        names_of_cells = ("id", "customer", "style", "date", *advice)
        echoes = zip(*((one.id, one.customer, one.style, one.date) for one in queries), strict=True)
        cells = zip(*echoes, *(column.to_list() for column in advice.values()), strict=True)
        answers = [dict(zip(names_of_cells, row, strict=True)) for row in cells]
        if shown:
            asked_about = zip(
                owners, (row["style"] for row in rows), (day or advisor.memory.today for day in days), strict=True
            )
            self.log.show(answers, asked_about, settings.policy.hold_out, revision)
        return answers

    def _catch_up(self, connection: sa.Connection) -> Settings:
        revision, settings = self.shop.state(connection)
        if revision != (since := self._revision):
            erased = dict(
                connection.execute(
                    sa.select(ERASURES.c.owner, ERASURES.c.revision).where(ERASURES.c.revision > since)
                ).all()
            )
            self._erased |= erased
            changed = connection.scalars(sa.select(ORDERS.c.owner).where(ORDERS.c.revision > since).distinct())
            for owner in (*changed, *erased):
                self._changed.add(owner)
                if self._loaded:
                    self._loaded.closets.pop(owner, None)
            if self.stock.catch_up(connection, since):
                self._gone = self.stock.gone(self.advisor)
            self._revision = revision
        return settings

    def _closets(
        self, connection: sa.Connection, loaded: _Loaded, names: dict[str, str]
    ) -> list[PurchaseHistory | None]:
        advisor, sent = loaded.advisor, list(rows_with(connection, ORDERS.c.owner, names))
        erased = {owner for owner in names if self._erased.get(owner, 0) > loaded.revision}  # but still in memory
        places = {owner: str(at) for at, owner in enumerate(erased | {row.owner for row in sent})}
        if not places:
            return [None] * len(names)
        history = lines_of(advisor, ["" if owner in erased else names[owner] for owner in places])
        lines = (
            updated(history, sent_frame(sent, places, advisor.traits), advisor.catalog, advisor.traits)
            if sent
            else None
        )
        made = dict(zip(places, histories_of(advisor, history if lines is None else lines, len(places)), strict=True))
        return [made.get(owner) for owner in names]


def _frame(rows: list[Row], customers: list[str | None], days: list[int | None], traits: list[str]) -> pl.DataFrame:
    """Queries that were `_read` one by one, as `Advisor.read` would give them together."""
    texts = {name: [row.get(name) for row in rows] for name in ("style", "brand", "category", "market", *traits)}
    columns = [pl.Series(name, cells, pl.String) for name, cells in (texts | {"customer": customers}).items()]
    for name, dtype in (("sizes", SIZES), ("wears", WEARS)):
        if any(cells := [row[name] for row in rows]):
            columns.append(pl.Series(name, cells, dtype))
    return pl.DataFrame([*columns, pl.Series("day", days, pl.Int32)])


def _read(advisor: Advisor, asked: list[str]) -> list[Row]:
    rows = [Query.model_validate_json(one).model_dump(mode="json") for one in asked]
    read = advisor.read(frame_of(rows, Query.model_fields, advisor.traits))
    if read.height != len(asked):
        raise InputError('A query\'s style may not be the word "style"')
    read = read.select(
        "sizes", "wears", pl.col("style", "brand", "category", "market", "^(attribute|body):.*$").cast(pl.String)
    )
    return [row | {"key": key(row["style"])} for row in read.to_dicts()]
