"""What came of each line of an order, from all the events about it."""

from collections.abc import Iterable

from sizerun.io.orders.merging import CANCELLED, MISFITS, OPEN
from sizerun.server.db.tables import Row
from sizerun.server.ledger.events import Contents, Event, Purchase, ReturnCut, ReturnWithdrawal, Reversal


def settled_lines(events: list[Event]) -> dict[str, tuple[Purchase | None, Row]]:
    """By its id, each line that the `events` of one order speak of: its purchase, and all that is known of it.

    Until its order has come, a line has no date or customer, and perhaps no product.
    """
    purchases = {one.line: one for one in events if isinstance(one, Purchase)}
    reversals: dict[str, list[Reversal]] = {line: [] for line in purchases}
    for one in _standing_reversals(events):
        reversals.setdefault(one.line, []).append(one)
    contents = next((one.lines for one in events if isinstance(one, Contents)), None)
    lines = {}
    for name, own in reversals.items():
        purchase = purchases.get(name)
        items = [one.item for one in (purchase, *own) if one and one.item]
        ordered = max((item.units for item in items), default=1)
        line: Row = (items[0].model_dump() if items else {}) | {"units": ordered}
        line |= (
            {"outcome": CANCELLED} if contents is not None and name not in contents else _end(purchase, own, ordered)
        )
        if purchase:
            line |= {"date": purchase.date, "market": purchase.market, "order": purchase.order}
            if line.get("outcome_date"):  # a return's date is in UTC, and an order's is local
                line["outcome_date"] = max(line["outcome_date"], purchase.date)
        dates = {name: line[name].isoformat() for name in ("date", "outcome_date") if line.get(name)}
        lines[name] = purchase, {name: value for name, value in line.items() if value is not None} | dates
    return lines


def _standing_reversals(events: list[Event]) -> Iterable[Reversal]:
    """Each without the units that were taken off its return. That is all of them, if the return does not stand."""
    withdrawn = {one.subject for one in events if isinstance(one, ReturnWithdrawal)}
    cuts = [one for one in events if isinstance(one, ReturnCut)]
    for one in events:
        if isinstance(one, Reversal):
            cut = one.units if one.part_of in withdrawn else sum(it.units for it in cuts if it.reversal == one.id)
            yield one.model_copy(update={"units": max(one.units - cut, 0)})


def _end(purchase: Purchase | None, reversals: list[Reversal], ordered: int) -> Row:
    """A line's `outcome` and `outcome_date`. If some of its units were kept it did fit, so all must go back.

    An edit, a return and the order itself may each tell of the same units as a refund, so they are not added up.
    """
    edits = [one for one in reversals if one.kind == "edit"]
    unshipped = [one for one in reversals if one.kind == "refund" and one.outcome == CANCELLED]
    refunds = [one for one in reversals if one.kind == "refund" and one.outcome != CANCELLED]
    returns = [one for one in reversals if one.kind == "return"]
    stated = purchase.outcome if purchase else None
    back = max(_units(returns), _units(refunds))
    removed = purchase.removed if purchase else 0
    shipped = bool(purchase and purchase.shipped)
    cancelled = max(_units(edits), _units(unshipped), 0 if shipped else removed - back)
    received = max(ordered - cancelled, _units(returns))
    if stated == CANCELLED or received <= 0:
        return {"outcome": CANCELLED}
    if shipped and not returns:  # as in an exchange, which refunds nothing
        back = max(back, removed - cancelled)
    if back < received:
        withdrawn = any(not one.units for one in returns)
        return {"outcome": OPEN if withdrawn else stated, "outcome_date": purchase.outcome_date if purchase else None}
    reasons = [*(one.outcome for one in (*returns, *refunds) if one.units), stated]
    whole = [
        [one.date for one in some if one.date and one.units] for some in (returns, refunds) if _units(some) >= back
    ]
    return {
        "outcome": next((reason for reason in reasons if reason in MISFITS), "returned"),
        "outcome_date": min((max(dates) for dates in whole if dates), default=None),
    }


def _units(reversals: list[Reversal]) -> int:
    return sum(one.units for one in reversals)
