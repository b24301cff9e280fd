"""What can be chosen in finding curves."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Literal

from sizerun.errors import InputError
from sizerun.messages import Setting
from sizerun.settings.fields import Settings, setting

Method = Literal["censored", "available", "sales"]
When = str | int | date | None

_choosing = partial(setting, topic="Choosing the sales")


def _levels(given: str | Sequence[str]) -> list[str]:
    names = given.split(",") if isinstance(given, str) else given
    return list(dict.fromkeys(name.strip() for name in names if name.strip()))


def _as_text(when: When) -> str:
    return when.strftime("%Y-%m-%d") if isinstance(when, date) else str(when)


@dataclass(frozen=True, kw_only=True)
class HistorySettings(Settings):
    """Which sales count, and for which curves."""

    by: Sequence[str] | None = setting(
        None,
        "The levels of the curves. By default, group and store, and any column that clearly splits a group.",
        form="LEVELS",
        parse=_levels,
    )
    split: bool = setting(True, "Give each kind of style its own curve, where those of a group clearly differ.")
    since: str | None = _choosing(None, "The first date or week to use.", form="DATE", parse=_as_text)
    until: str | None = _choosing(None, "The last date or week to use.", form="DATE", parse=_as_text)
    counted: str | None = setting(
        None,
        "The date of a stock count that has none. By default, the end of the sales.",
        form="DATE",
        parse=_as_text,
    )
    half_life: float | None = _choosing(None, "The age, in weeks, at which a sale counts half.", form="WEEKS")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.half_life is not None and not self.half_life > 0:
            raise InputError(Setting("half_life"), " must be above 0")


@dataclass(frozen=True, kw_only=True)
class CurveSettings(HistorySettings):
    """The settings of `fit_curves`."""

    method: Method = setting(
        "censored",
        'censored reads a sell-out as "at least this many"; available leaves it out; sales is the plain share.',
    )
    optimize: bool = _choosing(False, "Weight weeks by age, markdown and season, if a backtest gains by it.")


@dataclass(frozen=True, kw_only=True)
class StockOutSettings(HistorySettings):
    """The settings of `stockouts`."""

    least: float = setting(0.01, "The least chance of a stock-out that is listed, from 0 to 1.", form="CHANCE")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.least <= 1:
            raise InputError(Setting("least"), " must be from 0 to 1")


@dataclass(frozen=True, kw_only=True)
class BacktestSettings(HistorySettings):
    """The settings of `backtest`."""

    weeks: int | None = setting(None, "How many of the last weeks to score on. By default, 30% of them.")
