"""What can be chosen in training the size advisor, and in asking it."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

from sizerun.errors import InputError
from sizerun.messages import Setting
from sizerun.settings.fields import Settings, setting
from sizerun.settings.weights import Metric

NetworkName = Literal["candidate", "published"]
WeightingName = Literal["none", "hard", "soft", "online", "abstaining", "confident"]

Country = Literal["UK", "US", "EU", "FR", "IT", "ES", "AU"]

DEFAULT_ACCURACY = 0.8
MOST_PASSES = 200

_training = partial(setting, topic="Training")
_research = partial(setting, topic="Weighting the purchases")


@dataclass(frozen=True)
class Target(Settings):
    """The shop's wish: how often advice must be right, or else to what share of shoppers it must be given."""

    accuracy: float | None = setting(None, "How often a recommendation must be right, such as 0.8.")
    coverage: float | None = setting(None, "Or else, the share of shoppers who must get one.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.accuracy is not None and self.coverage is not None:
            raise InputError(
                "Give ", Setting("accuracy"), " or ", Setting("coverage"), ", not both: each decides the other"
            )
        for name, share in (("accuracy", self.accuracy), ("coverage", self.coverage)):
            if share is not None and not 0 < share <= 1:
                raise InputError(Setting(name), f" must be above 0 and at most 1, such as 0.8, not {share:g}")

    @property
    def target(self) -> "Target":
        """The accuracy and the coverage, without any other settings."""
        return Target(self.accuracy, self.coverage)


@dataclass(frozen=True, kw_only=True)
class AdviceSettings(Target):
    """The settings of `Advisor.predict`."""

    passes: int = setting(0, "Dropout passes, such as 20, for the column stddev_pred.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.passes and not 2 <= self.passes <= MOST_PASSES:
            raise InputError(Setting("passes"), f" must be from 2 to {MOST_PASSES}, not {self.passes}")


@dataclass(frozen=True, kw_only=True)
class DeviceSettings(Settings):
    """Where the networks run."""

    device: str | None = setting(None, "A torch device, such as cpu. By default, the GPU if there is one.")


@dataclass(frozen=True, kw_only=True)
class OutcomeSettings(Settings):
    """When a line counts as kept. These are the settings of `find_flags`."""

    return_window: int = setting(30, "A line with no outcome is kept after this long.", form="DAYS", within=(0, 1_000))


@dataclass(frozen=True, kw_only=True)
class NetworkSettings(DeviceSettings, OutcomeSettings):
    """How one network is trained. These are the settings that `audit` uses."""

    network: NetworkName = _training("candidate", "Which attention network.")
    width: int | None = _training(None, "Its hidden units. By default, the network's own number.", within=(8, 2_048))
    epochs: int | None = _training(None, "Passes over the orders. By default, by their number.", within=(1, 1_000))
    folds: int = _training(5, "The number of folds for out-of-fold scores.", within=(2, 50))
    seed: int = _training(0, "The same seed gives the same advisor.", within=(0, 2**31))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width and self.width % 8:
            raise InputError(Setting("width"), " must be a multiple of 8")


@dataclass(frozen=True, kw_only=True)
class AdvisorSettings(NetworkSettings, Target):
    """The settings of `Advisor.fit`. A saved advisor stores them under these names."""

    size_system: Country | None = setting(
        None, "The country of the shop's sizes, where they are bare numbers. By default, that of its main market."
    )
    members: int = _training(2, "Networks in the ensemble.", within=(1, 32))
    weighting: WeightingName = _research("none", "How doubtful purchases come to count for less.")
    metric: Metric = _research("stddev_true", "The measure of uncertainty, for hard and soft weighting.")
    strength: float | None = _research(
        None,
        "The share to prune, beta, or the price of abstaining. By default it is chosen on validation data.",
        within=(0, 10_000),
    )
    optimize: bool = _research(False, "Search for weights that serve the worst market or category.")
    optimize_by: Literal["market", "category"] | None = _research(
        None, "Which of the two. By default the market, if there are several."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.optimize_by and not self.optimize:
            raise InputError(Setting("optimize_by"), " goes with ", Setting("optimize", True))
        if self.weighting == "hard" and (self.strength or 0) >= 1:
            raise InputError(Setting("strength"), " is the share to prune in hard weighting, so it must be below 1")


@dataclass(frozen=True, kw_only=True)
class EvaluationSettings(AdvisorSettings):
    """The settings of `evaluate`."""

    since: str | None = setting(
        None, "The first day to test on. By default, the latest tenth of the purchases are tested.", form="DATE"
    )
