"""What can be chosen in indexing a catalog, and in simulating its shoppers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from sizerun.settings.fields import Settings, setting

Algorithm = Literal["q-learning", "a3c"]
DeclaredValues = Mapping[str, Sequence[str]]
"""Values that have no labels yet, by attribute. An attribute with none is itself a tag, such as "sleeveless"."""

DEFAULT_ENCODER = "google/siglip-base-patch16-224"
BATCH = 100
"""Simulated dialogs between updates of the classifiers."""

_DIALOGS = (BATCH, 1_000_000)


def _values_by_attribute(given: DeclaredValues | Sequence[str]) -> DeclaredValues:
    if isinstance(given, Mapping):
        return given
    declared: dict[str, list[str]] = {}
    for text in [given] if isinstance(given, str) else given:
        name, _, listed = text.partition("=")
        values = [value.strip() for value in listed.split(",") if value.strip()]
        if text.strip():
            declared.setdefault(name.strip(), []).extend(values)
    return declared


@dataclass(frozen=True, kw_only=True)
class IndexSettings(Settings):
    """The settings of `Assistant.index`."""

    attributes: DeclaredValues | None = setting(
        None,
        "Values that nothing is labelled with, such as 'pattern=striped,plain'. By default, an earlier index's.",
        form="NAME[=VALUES]",
        parse=_values_by_attribute,
        repeatable=True,
    )
    encoder: str | None = setting(
        DEFAULT_ENCODER, "An image-text model's hub name or folder; none to only show photos.", form="NAME"
    )
    fetch: bool = setting(False, "Download the photos that are given as URLs.")
    links: bool = setting(True, "Follow the paths and URLs of photos. Turn it off for a stranger's catalog.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.encoder and self.encoder.lower() == "none":
            object.__setattr__(self, "encoder", None)


@dataclass(frozen=True)
class Manners(Settings):
    """How simulated shoppers behave: three chances, at each question."""

    wrong: float = setting(0.05, "The share of simulated answers that are wrong.", within=(0, 1))
    shrug: float = setting(0.1, 'The share that are "don\'t know".', within=(0, 1))
    leave: float = setting(0.01, "The chance that a shopper leaves at a question.", within=(0, 1))


@dataclass(frozen=True, kw_only=True)
class SimulationSettings(Settings):
    """The settings of `practice.evaluate`, besides the shoppers' manners."""

    dialogs: int = setting(500, "The number of simulated dialogs.", within=_DIALOGS)
    seed: int = setting(0, "The same seed gives the same result.", within=(0, float("inf")))

    @property
    def batches(self) -> int:
        """The number of whole batches of dialogs."""
        return self.dialogs // BATCH


@dataclass(frozen=True, kw_only=True)
class PolicySettings(SimulationSettings):
    """The settings of `practice.train`, besides the shoppers' manners."""

    dialogs: int = setting(2_500, "The number of simulated dialogs to learn from.", within=_DIALOGS)
    algorithm: Algorithm = setting("q-learning", "How to learn.")


@dataclass(frozen=True, kw_only=True)
class LabelFilter(Settings):
    """Which of the labels that shoppers gave to list, or to forget."""

    shopper: str | None = setting(None, "Only this shopper's labels.")
    attribute: str | None = setting(None, "Only those of this attribute.")
    value: str | None = setting(None, "Only those of this value.")
    style: str | None = setting(None, "Only those of this product.")
