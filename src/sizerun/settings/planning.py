"""The planner's limits on a buy or an allocation."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from sizerun.errors import InputError
from sizerun.messages import Setting
from sizerun.settings.fields import Settings, setting

_limit = partial(setting, topic="Limits", within=(0, 1_000_000))
_packing = partial(setting, topic="Packs")


def _pack_sizes(given: str | Sequence[int]) -> tuple[int, int]:
    """`6-12`, `8` or a pair of numbers."""
    text = given if isinstance(given, str) else "-".join(map(str, given))
    found = re.fullmatch(r"(\d{1,3})(?: *- *(\d{1,3}))?", text.strip())
    least, most = (int(found[1]), int(found[2] or found[1])) if found else (0, 0)
    if not 1 <= least <= most <= 100:
        raise InputError(Setting("pack_size"), f' must be like 6-12 or 8, from 1 to 100, not "{text}"')
    return least, most


@dataclass(frozen=True, kw_only=True)
class AllocationSettings(Settings):
    """The settings of `allocate`."""

    display_minimum: int = _limit(0, "The least of each size in each store.")


@dataclass(frozen=True, kw_only=True)
class BuySettings(AllocationSettings):
    """The settings of `buy`."""

    style_minimum: int = _limit(0, "The least that the supplier makes of a style.")
    size_minimum: int = _limit(0, "The least of one size of a style, if it is bought at all.")
    multiple: int = _limit(1, "Each size's total must be a multiple of this.", within=(1, 1_000_000))
    design_packs: int = _packing(0, "Design this many packs for each size run.", within=(0, 8), form="N")
    pack_size: tuple[int, int] = _packing(
        (4, 12), "The least and the most units in a designed pack.", form="MIN-MAX", parse=_pack_sizes
    )
    tolerance: float = _packing(0.0, "How far packs may exceed the plan, such as 0.05.", within=(0, 1))
    top_up: bool = _packing(False, "Make up the plan with loose units.")

    def check(self, *, packs_given: bool) -> None:
        """Refuse settings that do not go together, or with whether a table of packs is given (`packs_given`)."""
        packs, designed = Setting("packs"), Setting("design_packs")
        in_packs = packs_given or self.design_packs
        if packs_given and self.design_packs:
            raise InputError("Give ", packs, " or ", designed, ", not both")
        if (self.tolerance or self.top_up) and not in_packs:
            raise InputError(Setting("tolerance"), " and ", Setting("top_up"), " go with ", packs, " or ", designed)
        if in_packs and (self.multiple > 1 or self.size_minimum):
            terms = Setting("multiple"), " and ", Setting("size_minimum")
            raise InputError(*terms, " are for loose buys, and not for packs")
