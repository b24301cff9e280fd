"""Who is who. Each name of a customer has a mark, which is a keyed hash, and one of their marks is their owner.

A customer is their e-mail address, or else the name that the shop gives them. An advisor's history has a pseudonym
in the place of an address, and a platform may give only its own id. The table of aliases ties these to the address.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from sizerun.advisor.history.keys import pseudonym
from sizerun.server.db.engine import replace_rows, rows_with
from sizerun.server.db.tables import ALIASES, Row
from sizerun.server.shop import Shop, Transaction

SENT = "sent:"
"""In a history, this comes before the owner of a customer whose name only the orders that were sent had."""


@dataclass(frozen=True)
class Customer:
    """One person, under all their names."""

    owner: str
    marks: frozenset[str]
    names: tuple[str, ...]
    """Those by which a history may know them."""


def mark_of(shop: Shop, name: str) -> str | None:
    """The mark in a `shop` of a `name` that a history has; None for a guest."""
    return name.removeprefix(SENT) if name.startswith(SENT) else shop.owner(name)


def own_marks(shop: Shop, name: str | None, secret: bytes) -> tuple[str, ...]:
    """The marks in a `shop` of a `name`, and then of its pseudonym by an advisor's `secret`. A guest has none."""
    if not (name and (owner := shop.owner(name))):
        return ()
    hidden = pseudonym(name, secret)
    return (owner,) if hidden == name else (owner, shop.owner(hidden) or owner)


def find_customers(
    shop: Shop, connection: sa.Connection, names: Iterable[str], secrets: Collection[bytes]
) -> dict[str, Customer]:
    """The customer with each of some `names`, but for guests.

    Args:
        shop: Whose customers they are.
        connection: To its database.
        names: As the shop's systems give them.
        secrets: Those of the advisors whose histories are to be searched.
    """
    marks = {name: mark for name in names if (mark := shop.owner(name))}
    owners = owners_of(connection, marks.values())
    aliases: dict[str, dict[str, str | None]] = {}
    for row in rows_with(connection, ALIASES.c.owner, owners.values()):
        aliases.setdefault(row.owner, {})[row.alias] = row.pseudonym
    found = {}
    for name, mark in marks.items():
        owner, hidden = owners[mark], {pseudonym(name, secret) for secret in secrets}
        others = aliases.get(owner, {})
        own = frozenset(filter(None, {owner, mark, *others, *map(shop.owner, hidden)}))
        found[name] = Customer(owner, own, (*hidden, *filter(None, others.values()), *(SENT + one for one in own)))
    return found


def owners_of(connection: sa.Connection, marks: Iterable[str]) -> dict[str, str]:
    """The owner for each of some `marks`, read over a `connection`."""
    owners = {mark: mark for mark in marks}
    return owners | {row.alias: row.owner for row in rows_with(connection, ALIASES.c.alias, owners)}


def with_aliases(connection: sa.Connection, marks: Collection[str]) -> set[str]:
    """Some `marks` with all the others of the same customers, read over a `connection`."""
    owners = set(owners_of(connection, marks).values())
    return {*marks, *owners, *(row.alias for row in rows_with(connection, ALIASES.c.owner, owners))}


def note_pseudonyms(shop: Shop, change: Transaction, names: Iterable[str | None], secret: bytes) -> None:
    """Within a `change` to a `shop`, tie the addresses among some `names` to their pseudonyms by a `secret`."""
    hidden = {name: pseudonym(name, secret) for name in set(names) if name and "@" in name}
    rows: list[Row] = [
        {"alias": shop.owner(one), "owner": shop.owner(name), "pseudonym": one, "rank": []}
        for name, one in hidden.items()
    ]
    _store(change, {row["alias"]: row for row in rows})


def note_account(change: Transaction, account: str, owner: str, rank: Sequence[float]) -> None:
    """Within a `change`, tie the mark of a platform's `account` to an `owner`. The order of highest `rank` counts."""
    _store(change, {account: {"alias": account, "owner": owner, "pseudonym": None, "rank": list(rank)}})


def _store(change: Transaction, aliases: Mapping[str, Row]) -> None:
    new = dict(aliases)
    for old in rows_with(change.connection, ALIASES.c.alias, aliases):
        if (old.rank, old.owner) >= (new[old.alias]["rank"], new[old.alias]["owner"]):
            del new[old.alias]
        elif old.owner != new[old.alias]["owner"]:
            change.settings.regrouped = change.revision
    replace_rows(change.connection, ALIASES, list(new.values()))
