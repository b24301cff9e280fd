"""A question, and what a typed answer to it means."""

import re
from dataclasses import dataclass
from typing import Literal

from sizerun.data.text import fold

Kind = Literal["confirm", "choose", "label", "example"]
Answer = bool | str | None

_YES = r"y|yes|yeah|yep|yup|sure|ok|okay|true|right|correct"
_NO = r"none(?: of (?:these|them|those))?|neither|n|no|nope|nah|false|other|something else"
_SHRUG = r"|\?+|(?:i )?(?:do ?n.?t|do not) (?:know|mind|care)|dunno|idk|not sure|no idea|no preference|maybe|skip|any"


@dataclass(frozen=True)
class Question:
    """`confirm` and `label` take a bool. `choose` and `example` take one of the `options`, or False for none of them.
    None always means "don't know"."""

    kind: Kind
    attribute: str
    value: str | None = None
    options: tuple[str, ...] = ()
    """Values to `choose` from, or the styles that may be an `example`."""
    style: str | None = None
    """The product to `label`."""

    @property
    def text(self) -> str:
        """The question as a shopper reads it."""
        attribute = self.attribute.lower()
        what = attribute if fold(self.value or "") in ("yes", "true") else f"{self.value} ({attribute})"
        return {
            "confirm": f"Is it {what}?",
            "choose": f"Which {attribute}?",
            "label": f"One for us: would you call this {what}?",
            "example": f"One for us: is any of these {what}?",
        }[self.kind]

    def understand(self, typed: str) -> tuple[Answer, str]:
        """The answer in what a shopper `typed`, and whatever else they said.

        >>> Question("confirm", "colour", "Red").understand("No, dark blue")
        (False, 'dark blue')
        """
        if typed in self.options:
            return typed, ""
        typed = fold(typed)
        if option := next((one for one in self.options if fold(one) == typed), None):
            return option, ""
        if re.fullmatch(_SHRUG, typed):
            return None, ""
        for meaning, pattern in ((True, _YES), (False, _NO)):
            found = re.fullmatch(rf"(?:{pattern})(?:[,.!;] ?(.*)| but (.*))?", typed)
            if found and not (meaning and self.options):  # "yes" answers no multiple choice
                return meaning, found[1] or found[2] or ""
        return (True, "") if not self.options and typed == fold(self.value or "") else (None, typed)
