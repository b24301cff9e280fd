"""The planner's limits on a buy."""

from dataclasses import dataclass

from sizerun.errors import InputError, check_ranges


@dataclass(frozen=True)
class Limits:
    """Each field is the option of `sizerun buy` with the same name."""

    display_minimum: int = 0
    style_minimum: int = 0
    size_minimum: int = 0
    multiple: int = 1
    design_packs: int = 0
    pack_size: tuple[int, int] = (4, 12)
    tolerance: float = 0.0
    top_up: bool = False

    def check(self, packs: bool) -> None:
        minimums = dict.fromkeys(["display_minimum", "style_minimum", "size_minimum"], (0, 1_000_000))
        check_ranges(self, **minimums, multiple=(1, 1_000_000), design_packs=(0, 8), tolerance=(0, 1))
        problems = {
            "--pack-size must be like 6-12, from 1 to 100": not 1 <= self.pack_size[0] <= self.pack_size[1] <= 100,
            "Give --packs or --design-packs, not both": packs and self.design_packs,
            "--tolerance and --top-up go with --packs or --design-packs": (self.tolerance or self.top_up)
            and not (packs or self.design_packs),
            "--multiple and --size-minimum are for loose buys, and not for packs": (packs or self.design_packs)
            and (self.multiple > 1 or self.size_minimum),
        }
        if found := next((text for text, wrong in problems.items() if wrong), None):
            raise InputError(found)
