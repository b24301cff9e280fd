"""Size advice from the advisor in use, the orders that were sent since, and the stock."""

from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from threading import Lock

import polars as pl
import sqlalchemy as sa

from sizerun.advisor import Advisor
from sizerun.advisor.calibration import Promise
from sizerun.advisor.features.cases import Live
from sizerun.errors import NotReadyError
from sizerun.server.db.tables import Row
from sizerun.server.folder.advisors import advisor_folder
from sizerun.server.ledger.customers import own_marks
from sizerun.server.ledger.reading import Ledger
from sizerun.server.live.advice_log import AdviceLog
from sizerun.server.live.histories import LiveHistories
from sizerun.server.live.queries import product_text, query_frame, read_products
from sizerun.server.live.recent import MOST_REMEMBERED, RecentValues
from sizerun.server.live.stock import Availability
from sizerun.server.records import Query, ShopperQuery, day_number
from sizerun.server.shop import Shop, ShopSettings

_QUERIES_AT_ONCE, _PREPARED_AT_ONCE = 5_000, 200


@dataclass(frozen=True)
class _LoadedAdvisor:
    """An advisor, and what has been worked out for it."""

    advisor: Advisor
    version: str
    revision: int
    """The shop's revision when it was loaded. It has none of the customers who were erased by then."""
    promise: Callable[[float | None, float | None], Promise]
    """`Advisor.promise`, cached."""
    histories: LiveHistories
    products: RecentValues[Row] = field(default_factory=RecentValues)
    """Queries as they were read, by their `product_text`."""
    questions: RecentValues[Row] = field(default_factory=RecentValues)
    """The questions that were chosen for shoppers with no history."""

    def read(self, texts: Iterable[str]) -> dict[str, Row]:
        """The queries with some `texts` from `product_text`."""
        return self.products.of(texts, partial(read_products, self.advisor, self.histories.ledger.styles))


class LiveAdvisor:
    """One server's advice. Each batch of it first catches up with what any server has changed."""

    def __init__(self, shop: Shop) -> None:
        """Load the advisor that a `shop` uses, if it has one."""
        self.shop = shop
        self.stock = Availability()
        self.log = AdviceLog(shop)
        self.expected = deque[str | None](maxlen=MOST_REMEMBERED)
        """The customers who have just ordered, and so may soon ask."""
        self._loaded: _LoadedAdvisor | None = None
        self._revision = -1
        """The shop's revision that this server has caught up with."""
        self._without_advisor = Ledger(shop, None)
        self._sold_out_styles: set[int] = set()
        self._loading, self._catching_up = Lock(), Lock()
        self.refresh()

    @property
    def advisor(self) -> Advisor | None:
        """The advisor that is loaded, if any is."""
        return self._loaded.advisor if self._loaded else None

    @property
    def ledger(self) -> Ledger:
        """The shop's order lines, with the history of the advisor that is loaded."""
        return self._loaded.histories.ledger if self._loaded else self._without_advisor

    def require_advisor(self) -> Advisor:
        """The advisor that is loaded. Refuses if none is."""
        if not (advisor := self.advisor):
            raise NotReadyError("There is no advisor yet. Upload orders and train one")
        return advisor

    def refresh(self) -> Advisor | None:
        """Load the advisor in use if it has changed, and return it. The old one answers until the new one is ready."""
        with self._loading:
            with self.shop.engine.connect() as connection:
                revision, settings = self.shop.state(connection)
            old, version = self._loaded, f"{settings.advisor} {settings.imported}"
            is_current = old and old.version == version and old.revision >= settings.erased
            if settings.advisor and not is_current:
                advisor = Advisor.load(advisor_folder(self.shop, settings.advisor), "cpu")
                histories = LiveHistories(self.shop, advisor, revision)
                loaded = _LoadedAdvisor(advisor, version, revision, lru_cache(4)(advisor.promise), histories)
                _warm_up(loaded)
                with self._catching_up:
                    self._loaded = loaded
                    self._sold_out_styles = self.stock.sold_out_styles(advisor)
        return self.advisor

    def sold_out_styles(self) -> set[int]:
        """The keys of the styles that are sold out in every size."""
        with self._catching_up, self.shop.engine.connect() as connection:
            self._catch_up(connection)
            return self._sold_out_styles

    def read(self, text: str) -> Row:
        """The query with a `text` from `product_text`, as the advisor that is loaded reads it."""
        self.require_advisor()
        assert self._loaded
        return self._loaded.read([text])[text]

    def question(self, situation: str, choose: Callable[[], Row]) -> Row:
        """The question for a `situation` that the advisor has met before, or else the one that we `choose` now."""
        assert self._loaded
        return self._loaded.questions.of([situation], lambda _: [choose()])[situation]

    def prepare(self) -> None:
        """Read the new orders of the `expected` customers in bulk, which costs little more than reading one's."""
        while self.expected and self.advisor:
            customers = {self.expected.popleft() for _ in range(min(len(self.expected), _PREPARED_AT_ONCE))}
            self.advise([Query(customer=one, style="?") for one in customers], shown=False)

    def advise(self, queries: list[Query], *, shown: bool = True) -> list[Row]:
        """A row of `Advisor.predict` for each of some `queries`.

        Advice that is to be `shown` is logged, and is kept from the hold-out group.
        """
        self.require_advisor()
        blocks = (queries[at : at + _QUERIES_AT_ONCE] for at in range(0, len(queries), _QUERIES_AT_ONCE))
        return [row for block in blocks for row in self._advise(block, shown)]

    def _advise(self, queries: list[Query], shown: bool) -> list[Row]:
        texts = [product_text(query) for query in queries]
        with self._catching_up, self.shop.engine.connect() as connection:
            settings = self._catch_up(connection)
            loaded, revision = self._loaded, self._revision
            assert loaded
            marks = [own_marks(self.shop, query.customer, loaded.advisor.secret) for query in queries]
            customers = [query.customer if own else None for own, query in zip(marks, queries, strict=True)]
            read = loaded.read(texts)
            histories = loaded.histories.of(connection, customers, marks)
        advisor = loaded.advisor
        today = advisor.memory.today
        days = [day_number(query.date) if query.date else None for query in queries]
        for at, history in histories.items():  # an undated query comes after the purchases that were sent
            days[at] = days[at] or max(today, settings.latest_day + 1, history.tomorrow)

        products = [read[text] for text in texts]
        sold_out = {at: sizes for at, row in enumerate(products) if (sizes := self.stock.sold_out_sizes(row["key"]))}
        promise = loaded.promise(settings.policy.accuracy, settings.policy.coverage)
        frame = query_frame(products, customers, days, advisor.traits)
        if any(isinstance(query, ShopperQuery) for query in queries):
            columns, details = advisor.advise_in_detail(frame, promise, Live(histories, sold_out))
        else:
            columns, details = advisor.advise(frame, promise, live=Live(histories, sold_out)), []
        answers = _as_rows(queries, columns)
        for answer, query, detail in zip(answers, queries, details, strict=False):
            if isinstance(query, ShopperQuery):
                answer["detail"] = detail
        if shown:
            asked = zip(marks, (row["style"] for row in products), (day or today for day in days), strict=True)
            self.log.record(answers, asked, settings.policy.hold_out, revision)
        return answers

    def _catch_up(self, connection: sa.Connection) -> ShopSettings:
        """Take in the orders, erasures and stock that have been stored since the last call."""
        revision, settings = self.shop.state(connection)
        if self._loaded:
            self._loaded.histories.catch_up(connection, revision, settings)
        if revision != self._revision and self.stock.catch_up(connection, self._revision):
            self._sold_out_styles = self.stock.sold_out_styles(self.advisor)
        self._revision = revision
        return settings


def _warm_up(loaded: _LoadedAdvisor) -> None:
    """Load the kernels and read the newest styles, so that no request has to wait for either."""
    advisor = loaded.advisor
    advisor.predict(pl.DataFrame({"style": ["?"]}))
    styles = advisor.memory.assortment.styles.sort("since")["style"].drop_nulls().tail(MOST_REMEMBERED // 2)
    with suppress(ValueError):  # a name that no request could give
        loaded.read(product_text(Query(style=style)) for style in styles)


def _as_rows(queries: list[Query], advice: dict[str, pl.Series]) -> list[Row]:
    """Each query's own fields, and then its cells of the columns of `advice`."""
    names = ("id", "customer", "style", "date", *advice)
    echoes = [(query.id, query.customer, query.style, query.date) for query in queries]
    cells = zip(*(column.to_list() for column in advice.values()), strict=True)
    return [dict(zip(names, echo + own, strict=True)) for echo, own in zip(echoes, cells, strict=True)]
