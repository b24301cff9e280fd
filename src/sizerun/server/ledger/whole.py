"""The whole ledger, to train on: the history so far, an upload, and the lines that were sent."""

from collections.abc import Iterable

import polars as pl
import sqlalchemy as sa

from sizerun.advisor.history.keys import PSEUDONYM, pseudonym
from sizerun.data.calendar import day_name
from sizerun.data.catalog import Catalog
from sizerun.data.labels import cleaned, translated
from sizerun.io import Orders
from sizerun.io.orders.lines import last_possible_day
from sizerun.io.orders.merging import mergeable, merged, with_final_outcomes
from sizerun.io.orders.returns import with_later_report
from sizerun.io.products.screening import usual_trait
from sizerun.io.reader import Table
from sizerun.messages import counted
from sizerun.notes import Note
from sizerun.server.db.tables import ALIASES, ORDERS
from sizerun.server.ledger.customers import SENT, mark_of
from sizerun.server.ledger.erasures import are_erased, erased_since
from sizerun.server.ledger.frames import counting, sent_lines, with_sent
from sizerun.server.ledger.products import restyled
from sizerun.server.ledger.rows import keyed
from sizerun.server.shop import Shop


def whole_ledger(
    shop: Shop,
    history: pl.DataFrame | None,
    upload: Orders | None,
    report: Table | None,
    catalog: Catalog | None,
    secret: bytes,
) -> tuple[pl.DataFrame, list[Note]]:
    """The lines that count, with customers named as an advisor names them; and notes on where they came from.

    Args:
        shop: Its database has the lines that were sent.
        history: That of the advisor in use.
        upload: Newer orders, which may overlap it.
        report: Of returns, which may be about any of the lines.
        catalog: Names the styles of them all.
        secret: Makes the pseudonyms of the history, and of the result.
    """
    earlier = mergeable(history)
    newer, notes = earlier.clear(), list[Note]()
    with shop.engine.connect() as connection:
        if upload:
            newer, notes = _uploaded(shop, connection, upload)
        aliases = dict(connection.execute(sa.select(ALIASES.c.alias, ALIASES.c.owner)).all())
        names = _Names(shop, aliases, secret, (name for one in (earlier, newer) for name in one["customer"].unique()))
        filed = merged(*(names.as_owners(restyled(one, catalog)) for one in (earlier, newer)))
        rows = keyed(connection.execute(ORDERS.select())).values()
        traits = [name for name in filed.columns if ":" in name]
        if filed.is_empty():
            traits = sorted(filter(None, set(map(usual_trait, {name for row in rows for name in row["line"]}))))
        sent = sent_lines(connection, rows, names.owners, catalog, traits)

    ledger = with_sent(filed.with_columns(filed_under="customer"), sent)
    if (future := ledger.filter(pl.col("day") > last_possible_day())).height:
        example = f'"{future["id"][0] or future["order"][0]}" on {day_name(future["day"][0], "dates")}'
        left_out = f"{counted(future.height, 'line')} dated in the future left out, such as {example}."
        notes.append(Note(left_out, warning=True))
    if upload and earlier.height:
        known = earlier.height + newer.height - filed.height
        notes.append(
            Note(f"{upload.name} was added to {earlier.height:,} earlier lines, of which it had {known:,} too.")
        )
    lines = restyled(counting(names.as_names(ledger)), catalog).drop("filed_under", "source", "part", "arrived")
    if report:
        lines = with_later_report(lines, report, catalog.finder if catalog else None)
        lines, notes = counting(with_final_outcomes(lines)), [*notes, *report.notes]
    return lines.with_columns(cleaned(lines["style"])), notes


def _uploaded(shop: Shop, connection: sa.Connection, upload: Orders) -> tuple[pl.DataFrame, list[Note]]:
    """With its cancelled lines, and without those of erased customers."""
    lines = pl.concat([mergeable(upload.frame), mergeable(upload.cancelled)], how="diagonal_relaxed")
    erased = are_erased(shop, lines, erased_since(connection))
    said = (
        [Note(f"{upload.name}: {counted(int(erased.sum()), 'row')} left out: erased customers.")]
        if erased.any()
        else []
    )
    return lines.filter(~erased), [*upload.notes, *said]


class _Names:
    """Takes the customers of some files to their owners, and back to one name for each."""

    def __init__(self, shop: Shop, aliases: dict[str, str], secret: bytes, names: Iterable[str | None]) -> None:
        self.owners = aliases
        marks = {name: mark for name in names if name and (mark := mark_of(shop, name))}
        hidden = {name: pseudonym(name, secret) for name in marks}
        self.owners |= {shop.owner(one) or "": marks[name] for name, one in hidden.items() if one != name}
        self._owner_of = {name: self.owners.get(mark, mark) for name, mark in marks.items()}
        # Advice finds a pseudonym by any of the customer's names, but a plain name only by itself.
        self._name_of = {marks[name]: name for name in sorted(marks) if hidden[name] == name and not _is_hash(name)}
        self._name_of |= {self._owner_of[name]: one for name, one in hidden.items() if one.startswith(PSEUDONYM)}
        self._untied = {mark for name, mark in marks.items() if name.startswith(PSEUDONYM) and mark not in self.owners}

    def as_owners(self, lines: pl.DataFrame) -> pl.DataFrame:
        return lines.with_columns(translated(lines["customer"], self._owner_of.get, pl.String))

    def as_names(self, ledger: pl.DataFrame) -> pl.DataFrame:
        """A line that was both filed and sent ties a pseudonym to an owner, where nothing else does."""
        ties = ledger.filter(pl.col("filed_under").is_in(list(self._untied))).select("customer", "filed_under")
        names = {owner: self._name_of[mark] for owner, mark in ties.unique().sort(pl.all()).iter_rows()} | self._name_of
        return ledger.with_columns(translated(ledger["customer"], lambda one: names.get(one, SENT + one), pl.String))


def _is_hash(name: str) -> bool:
    return name.startswith((PSEUDONYM, SENT))
