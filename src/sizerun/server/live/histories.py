"""The purchase histories that advice rests on, for the customers of whom the ledger has more than the advisor."""

from collections.abc import Sequence

import polars as pl
import sqlalchemy as sa

from sizerun.advisor import Advisor
from sizerun.advisor.customers import histories_of
from sizerun.advisor.history.purchases import PurchaseHistory
from sizerun.data.labels import translated
from sizerun.server.db.tables import ERASURES
from sizerun.server.ledger.frames import counting
from sizerun.server.ledger.reading import Ledger
from sizerun.server.live.recent import RecentValues
from sizerun.server.shop import Shop, ShopSettings


class LiveHistories:
    """One server's knowledge of who has news, and the histories of those who asked last."""

    def __init__(self, shop: Shop, advisor: Advisor, revision: int) -> None:
        """The `advisor` was loaded at a `revision` of the `shop`, and has none of those who were erased by then."""
        self.advisor = advisor
        self.ledger = Ledger(shop, advisor)
        self._revision = revision
        with shop.engine.connect() as connection:
            self._news = dict.fromkeys(self.ledger.touched(connection, None), revision)
        """For each mark, the revision by which there was last news of it."""
        self._erased: set[str] = set()
        """These marks are gone from the saved advisor, but not yet from the one in memory."""
        self._recent = RecentValues[PurchaseHistory]()

    def catch_up(self, connection: sa.Connection, revision: int, settings: ShopSettings) -> None:
        """Read over a `connection` who has news, up to a `revision` with its `settings`."""
        since = self._revision
        if revision <= since:
            return
        erased = set(connection.scalars(sa.select(ERASURES.c.owner).where(ERASURES.c.revision > since)))
        self._erased |= erased
        self._news |= dict.fromkeys(erased | self.ledger.touched(connection, since), revision)
        if settings.regrouped > since:
            self._recent.clear()
        self._revision = revision

    def of(
        self, connection: sa.Connection, names: Sequence[str | None], marks: Sequence[tuple[str, ...]]
    ) -> dict[int, PurchaseHistory]:
        """By their place in a list of `names`, the histories of the customers with news, read over a `connection`.

        `marks` has each one's `own_marks`.
        """
        keys, named = {}, {}
        for at, (name, own) in enumerate(zip(names, marks, strict=True)):
            if name and (news := [self._news[mark] for mark in own if mark in self._news]):
                keys[at] = f"{own[0]} {max(news)}"
                named[keys[at]] = name
        histories = self._recent.of(named, lambda new: self._read(connection, [named[key] for key in new]))
        return {at: histories[key] for at, key in keys.items()}

    def _read(self, connection: sa.Connection, names: list[str]) -> list[PurchaseHistory]:
        customers = self.ledger.customers(connection, names)
        erased = {one for one in customers.values() if not self._erased.isdisjoint(one.marks)}
        lines = counting(self.ledger.lines_of(connection, customers.values(), erased))
        numbers = {owner: at for at, owner in enumerate({one.owner for one in customers.values()})}
        lines = lines.with_columns(
            translated(lines["customer"], lambda owner: str(numbers[owner]), pl.String),
            translated(lines["style"], self.ledger.styles.known_as, pl.String),
        )
        histories = histories_of(self.advisor, lines, len(numbers))
        return [histories[numbers[customers[name].owner]] for name in names]
