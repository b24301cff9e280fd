"""What can be chosen in training."""

from dataclasses import dataclass
from typing import Literal, TypedDict, get_args

from sizerun.errors import InputError, check_ranges
from sizerun.weights import METRICS, Metric

NetworkName = Literal["candidate", "published"]
WeightingName = Literal["none", "hard", "soft", "online", "abstaining", "confident"]


@dataclass(frozen=True)
class Target:
    """The shop's wish: how often advice must be right, or else to what share of shoppers it must be given."""

    accuracy: float | None = None
    coverage: float | None = None

    def __post_init__(self) -> None:
        if self.accuracy is not None and self.coverage is not None:
            raise InputError("Give --accuracy or --coverage, not both: each decides the other")
        for name, share in vars(self).items():
            if share is not None and not 0 < share <= 1:
                raise InputError(f"--{name} must be above 0 and at most 1, such as 0.8, not {share:g}")


@dataclass(frozen=True)
class Settings:
    """Each field is the option of `advisor train` with the same name."""

    accuracy: float | None = None
    coverage: float | None = None
    return_window: int = 30
    """The days after which a line with no outcome counts as kept."""
    network: NetworkName = "candidate"
    members: int = 2
    """The number of networks in the ensemble."""
    width: int | None = None
    epochs: int | None = None
    weighting: WeightingName = "none"
    metric: Metric = "stddev_true"
    strength: float | None = None
    """The share to prune, beta, or the price of abstaining. By default it is chosen on validation data."""
    optimize: bool = False
    optimize_by: Literal["market", "category"] | None = None
    folds: int = 5
    seed: int = 0
    device: str | None = None
    """A torch device. By default, the GPU where there is one."""

    def __post_init__(self) -> None:
        Target(self.accuracy, self.coverage)
        for name, known in (
            ("network", get_args(NetworkName)),
            ("weighting", get_args(WeightingName)),
            ("metric", METRICS),
        ):
            if getattr(self, name) not in known:
                raise InputError(f"--{name} must be one of {', '.join(known)}")
        check_ranges(self, return_window=(0, 1000), members=(1, 32), width=(8, 2048), epochs=(1, 1000))
        check_ranges(self, folds=(2, 50), seed=(0, 2**31), strength=(0, 10_000))
        if self.optimize_by not in (None, *("market", "category") * self.optimize):
            raise InputError("--optimize-by must be market or category, and goes with --optimize")
        if self.width and self.width % 8:
            raise InputError("--width must be a multiple of 8")
        if self.weighting == "hard" and (self.strength or 0) >= 1:
            raise InputError("--strength is the share to prune in hard weighting, so it must be below 1")

    @property
    def target(self) -> Target:
        return Target(self.accuracy, self.coverage)


class SettingsArguments(TypedDict, total=False):
    """`Settings` as keyword arguments."""

    accuracy: float | None
    coverage: float | None
    return_window: int
    network: NetworkName
    members: int
    width: int | None
    epochs: int | None
    weighting: WeightingName
    metric: Metric
    strength: float | None
    optimize: bool
    optimize_by: Literal["market", "category"] | None
    folds: int
    seed: int
    device: str | None
