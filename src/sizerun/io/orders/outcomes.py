"""What became of an order line, from whichever columns say so."""

import re
from collections.abc import Callable
from functools import lru_cache

import polars as pl

from sizerun.data.labels import encode, translated
from sizerun.data.text import is_blank, plain, words_of
from sizerun.io.cells.dates import parse_day
from sizerun.io.reader import Table
from sizerun.messages import Setting

OUTCOMES = ("kept", "returned", "too_small", "too_large", "unknown")
OUTCOME = pl.Enum(OUTCOMES)

_SAMPLE = 10_000  # rows
_CANCELLED, _UNRECOGNISED = "cancelled", "?"
_READING = pl.Enum([*OUTCOMES, _CANCELLED, _UNRECOGNISED])
_NO_RETURN = r"(?:not|no|never) return(?:ed|s)?"
_TOO = "too?|zu|te|trop|troppo|demasiado|muy|muito|za|runs?|ran"
_SMALL, _LARGE = (
    r"small|tight|snug|narrow|klein|eng|krap|petite?|serrée?|peque[ñn][oa]|piccol[oa]|strett[oa]|apertad[oa]|mał[yae]",
    r"large|big|loose|baggy|wide|gross|weit|groot|wijd|grande?|ample|anch[oa]|duż[yae]",
)
_WORDS: list[tuple[str | None, str]] = [
    ("kept", rf"kept|keep|keeps|(?:good |perfect )?fits?|fitted|just right|true to size|perfect|{_NO_RETURN}"),
    ("returned", r"(?:fully )?(?:return|refund|exchange?)(?:ed)?(?: .*)?|sent back"),
    ("unknown", r"unknown|part(?:ial)?ly (?:refunded|returned)"),
    (
        None,
        r"pending|open|new|placed|ordered|confirmed|paid|processing|on hold|shipped|dispatched|in transit|delivered"
        r"|(?:un)?fulfilled|completed?|closed|sold|authori[sz]ed|(?:awaiting|pending) .*",
    ),
]


def read_outcomes(table: Table) -> pl.Series:
    """The outcome of each row of a `table`, or null. Leaves out the lines that its columns call cancelled."""
    frame, roles = table.frame, table.roles
    readers: dict[str, Callable[[str], str | None]] = {"outcome": _outcome, "returned": _flag, "reason": _reason}
    expected = {"outcome": f"one of {', '.join(OUTCOMES)} or cancelled", "returned": "yes or no"}
    outcomes = pl.repeat(None, frame.height, dtype=_READING, eager=True)
    for role in (role for role in readers if role in roles):
        read = translated(frame[roles[role]], readers[role], _READING)
        table.leave_out((read == _CANCELLED).fill_null(False).to_numpy(), _CANCELLED)
        problem = f"not {expected.get(role)}. Correct it, or see "
        table.refuse(read == _UNRECOGNISED, role, problem, Setting("columns", {role: "HEADER"}))
        outcomes = refined(outcomes, read)
    return translated(outcomes, lambda outcome: outcome if outcome in OUTCOMES else None, OUTCOME)


def refined(outcomes: pl.Series, more: pl.Series) -> pl.Series:
    """The `outcomes`, with `more` where they say nothing, or do not say why a line went back."""
    vague = (outcomes == "unknown") | ((outcomes == "returned") & more.is_in(["too_small", "too_large"]))
    return more.zip_with((outcomes.is_null() | vague.fill_null(False)) & more.is_not_null(), outcomes)


def read_reasons(column: pl.Series) -> pl.Series:
    """The outcome of each line of a returns report, from its `column` of reasons."""
    return translated(column, _reason, OUTCOME).fill_null("returned")


def is_feedback(column: pl.Series) -> bool:
    """Whether a `column` mostly says how things fitted, as `small` and `large` do, and not how a style is cut."""
    verdict = re.compile(r"\b(?:too|small|large|big|kept|returned|true to size|just right|perfect)\b|^fits?$")
    verdicts = translated(
        column.drop_nulls().head(_SAMPLE), lambda text: bool(verdict.search(words_of(text))), pl.Boolean
    )
    return verdicts.sum() > len(verdicts) / 2


def states_outcomes(column: pl.Series) -> bool:
    """Whether a `column` of feedback is about each line. `Runs small` and `true to size` may be about the style."""
    texts = encode(column.drop_nulls().head(_SAMPLE)).texts.values()
    return is_feedback(column) and any(
        re.search(r"^(?:fit|kept|small|large)$|\btoo\b", words_of(text)) for text in texts
    )


def _misfit(words: str) -> str | None:
    found = [
        outcome
        for outcome, how in (("too_small", _SMALL), ("too_large", _LARGE))
        if re.search(
            rf"(?<!not )\b(?:{_TOO}) ?(?:{how})\b|^(?:size )?(?:{how})$",
            words,
        )
    ]
    return found[0] if len(found) == 1 else None


@lru_cache(maxsize=1_024)
def _outcome(text: str) -> str | None:
    words = words_of(text)
    if re.search(r"cancel|void|storn|annul|^failed$", words):
        return _CANCELLED
    otherwise = None if is_blank(text) or not words else _UNRECOGNISED
    return _misfit(words) or next((name for name, forms in _WORDS if re.fullmatch(forms, words)), otherwise)


def _flag(text: str) -> str | None:
    if re.fullmatch(r"0+|false|f|no|n|nein|non|falsch|faux", plain(text)):
        return "kept"
    if re.fullmatch(r"\d+|true|t|yes|y|x|ja|oui|wahr|vrai", plain(text)) or parse_day(text, "date", "dmy"):
        return "returned"
    return _outcome(text)


def _reason(text: str) -> str | None:
    words = words_of(text)
    if re.fullmatch(rf"{_NO_RETURN}|kept|0|", words) or (is_blank(text) and words != "unknown"):
        return None
    return _misfit(words) or "returned"
