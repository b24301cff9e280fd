"""What can be chosen in a search for the weights of a table's rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sizerun.settings.fields import Settings, setting

SearchName = Literal["surrogate", "moew"]
Metric = Literal["max_proba", "entropy", "stddev_pred", "stddev_true"]
"""A measure of a classifier's uncertainty."""


def _headers(given: str | Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


@dataclass(frozen=True, kw_only=True)
class TuneSettings(Settings):
    """The settings of `tune_table`."""

    over: Literal["all", "worst", "gap"] = setting("all", "All rows, the worst group, or the gap between groups.")
    group: str | None = setting(None, "Such as the market. For classes, the default is the class.", form="HEADER")
    query: str | None = setting(None, "What rows are ranked within.", form="HEADER")
    date: str | None = setting(None, "Validate on the latest third, and try counting recent rows more.", form="HEADER")
    unit: str | None = setting(None, "What rows must not be parted from, such as the customer.", form="HEADER")
    weight: str | None = setting(None, "Weights to build on.", form="HEADER")
    ignore: Sequence[str] = setting((), "A column not to learn from.", form="HEADER", parse=_headers, repeatable=True)
    positive: str | None = setting(None, "The class that counts as positive.", form="CLASS")
    no_group_worse: bool = setting(False, "The metric may fall in no group.")
    overall_slack: float | None = setting(
        None, "The most that overall accuracy, or error, may worsen, such as 0.01.", within=(0, float("inf"))
    )
    learner: Literal["linear", "trees"] = setting("linear", "The kind most like your own model.")
    search: SearchName = setting("surrogate", "How to search. moew is the published search.")
    max_fits: int = setting(25, "The number of trainings.", within=(1, 1_000))
    seed: int = setting(0, "The same seed gives the same weights.", within=(0, 2**32 - 1))
