"""What was found of a shop's stock records, in words."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sizerun.curves.estimators.censored.losses import Shortfall
from sizerun.curves.estimators.censored.records.audit import CLEAR, Audit
from sizerun.curves.panel.study import Study
from sizerun.messages import counted
from sizerun.notes import Note

_WORTH_SAYING = 0.02  # of the demand that found its size out
_UNEXPLAINED = 1.0  # of the units sold in counted periods
_FEWEST_JUDGED = 200  # units


class Verdict(NamedTuple):
    """How far the records can be trusted."""

    audit: Audit
    shortfall: Shortfall
    set_aside: bool
    """Whether a size that is out by the records sells as well as one that is not."""

    def notes(self, study: Study, *, mended: bool) -> list[Note]:
        """In words, for the `study` as it was recorded. If it had to be `mended`, it is never called sound."""
        if self.set_aside:
            said = f"Sizes sell {self.shortfall.sold_while_out:.0%} as well when the records say that they are out."
            done = "So the records were set aside, and stock-outs were judged by the sales alone."
            return [Note(f"{said} {done}", warning=True)]
        notes, tracked = [Note(fault) for fault in self._faults(study)], study.totals.sold.sum() * study.coverage
        if self.audit.unexplained > _UNEXPLAINED * tracked:
            said = f"The stock fell by {counted(self.audit.unexplained, 'unit')} more than the sales explain."
            cure = "Lost sales are then far from sure. Are the counts right, and do the sales cover every channel?"
            notes.append(Note(f"{said} {cure}", warning=True))
        if not notes and not mended and self.audit.phantoms < 1 and self.audit.judged >= _FEWEST_JUDGED:
            notes.append(Note("The sales bear the stock records out: no sign of phantom units, delays or back orders."))
        return notes

    def _faults(self, study: Study) -> Iterator[str]:
        audit, (beyond, sold_while_out, _) = self.audit, self.shortfall
        if audit.delay:
            days = counted((audit.delay + 1) * np.median(np.diff(study.facts.periods.edges)), "day")
            yield f"Stock is booked up to {days} before it is on sale, as if in transit. It counts from then."
        elif audit.delay == 0:
            said = f"In the period in which it comes, stock sells {audit.fresh_sales:.0%} as well as usual"
            yield f"{said}, as if it came midway. It counts from the next period."
        elif audit.orders or sold_while_out > _WORTH_SAYING:
            said = f"{counted(beyond, 'unit')} sold above the recorded stock, as orders or from deliveries"
            yield f"{said}. That is {sold_while_out:.0%} of the demand meanwhile, and is not counted as lost."
        if audit.phantoms > CLEAR:
            yield "Some recorded units never sell. Where a size's last few stay silent, it is taken to be probably out."
