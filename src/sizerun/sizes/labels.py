"""What one size label means. To add a size system, write a reader and list it in `_READERS`."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

from sizerun.sizes import words

LONGEST_LABEL = 80


@dataclass(frozen=True, order=True)
class Size:
    """A size, whatever its spelling. Within a family, sizes sort from small to large.

    Saved advisors hold these fields in this order.
    """

    family: str
    """Sizes of different families never share a curve. `other` holds the labels that were not understood."""
    position: float = 0.0
    """Steps from M for letters, years for ages, and otherwise the leading number."""
    second: float = 0.0
    """Length, cup, or the width of a range."""
    fit: int = 0
    """Below zero for petite, short and narrow; above for tall, long and wide."""
    form: str = ""
    """The way of counting within the family, such as `range` or `age`."""
    scale: str = ""
    """The country or unit that the number is in, where the label gives it."""
    note: str = ""

    @property
    def cut(self) -> str:
        """Its length, cup and fit. The next size up is one of the same cut."""
        return f"{self.second if self.has_second_axis else 0:g} {self.fit}"

    @property
    def has_second_axis(self) -> bool:
        """Whether `second` is a length or a cup."""
        return self.axes[0] != "size"

    @property
    def axes(self) -> tuple[str, str]:
        """What its two axes are called."""
        if self.family == "bra":
            return "band", "cup"
        return ("waist", "length") if self.form == "waist x length" else ("size", "fit")

    @property
    def known(self) -> bool:
        """Whether its label was understood."""
        return self.family != "other"

    @property
    def order(self) -> tuple[bool, "Size"]:
        """The one sort key: from the smallest size, with the labels that were not understood last."""
        return not self.known, self

    @property
    def system(self) -> str:
        """The name of the size system, for people."""
        return " ".join(filter(None, [self.scale, self.form])) or self.family


_NUMBER = r"\d{1,4}(?:\.\d+)?"
_MONTH = "jan|feb|mar|mär|apr|may|mai|jun|jul|aug|sep|oct|okt|nov|dec|dez"
_DATE = re.compile(
    rf"\d{{4}}-\d\d-\d\d([ t].*)?|\d\d?([/.-])\d\d?\2(\d\d|\d{{4}})|\d\d?[-. ]+({_MONTH})[a-z]*([-. ]+\d+)?"
    rf"|({_MONTH})[a-z]*[-. ]+\d+|4[0-9]{{4}}"
)


def looks_like_date(label: str) -> bool:
    """Whether a spreadsheet seems to have turned a `label` into a date, as it does with 3-4 and 10/12."""
    return not parse_size(label).known and _DATE.fullmatch(label.strip().casefold()) is not None


@lru_cache(maxsize=65_536)
def parse_size(label: str) -> Size:
    """Read one `label`. Two spellings of a size give equal results.

    >>> parse_size("2XL") == parse_size("xx-large"), parse_size("38½") == parse_size("38,5")
    (True, True)
    """
    text = _tidy(label[:LONGEST_LABEL])
    size = (_qualified(text) or _with_note(text)) if len(label) <= LONGEST_LABEL else None
    if size:
        return size
    first = re.search(_NUMBER, text)
    return Size("other", float(first[0]) if first else 0.0, note=" ".join(label.casefold().split()))


def as_range(label: str) -> Size | None:
    """The range that a `label` such as `28-36` may be, though on its own it is read as a waist and a length."""
    size = parse_size(re.sub("[/–-]", " to ", label))
    return size if size.form == "range" else None


def letters_spanned(label: str) -> list[str]:
    """The sizes from one end of a `label` to the other, if it spans three letters or more; or else none.

    >>> letters_spanned("S-XXL"), letters_spanned("L to 3XL"), letters_spanned("S-M")
    (['S', 'M', 'L', 'XL', 'XXL'], ['L', 'XL', '2XL', '3XL'], [])
    """
    size = parse_size(label)
    if size.form != "letter pair" or size.second < 2 or size.second % 1 or "/" in label:
        return []
    if size != Size("letter", size.position, size.second, form=size.form):  # its fit or note would be lost
        return []
    lowest = round(size.position - size.second / 2)
    counted = any(map(str.isdigit, label))
    return [letter_label(steps, counted=counted) for steps in range(lowest, lowest + int(size.second) + 1)]


def letter_label(steps: int, *, counted: bool) -> str:
    """The size some `steps` from M, as `2XL` if its Xs are `counted` and otherwise as `XXL`."""
    extra = abs(steps) - 1
    prefix = f"{extra}X" if counted and extra > 1 else "X" * extra
    return prefix + ("M" if not steps else "L" if steps > 0 else "S")


def _tidy(label: str) -> str:
    text = re.sub("(?=[¼½¾⅓⅔⅛⅜⅝⅞])", " ", label)
    text = unicodedata.normalize("NFKC", text).casefold().translate(words.PUNCTUATION)
    text = re.sub(r"(?<=\d),(?=\d)", ".", text).replace("'s", "s")
    text = re.sub(rf"^\s*(?:{words.SIZE})(?![a-z])[.: ]*(?=\S)", "", text)
    text = re.sub(r"(?<![\d/.])(\d{1,3})[ -]+([1-7])/([2348])(?![\d/])", _as_decimal, text)
    text = re.sub(r"(?<=\d)\.(33+|66+7?|67)\b", lambda third: ".33" if third[1][0] == "3" else ".67", text)
    return " ".join(re.sub(r"(?<=[a-z])\.", " ", text).split())


def _as_decimal(mixed: re.Match[str]) -> str:
    whole, top, bottom = map(int, mixed.groups())
    return f"{whole + top / bottom:.3f}" if top < bottom else mixed[0]


def _with_note(text: str) -> Size | None:
    """`L (40/42)`, or two labels side by side as in `UK 8 / EU 36`. The first part is the size."""
    bracketed = re.fullmatch(r"([^(]+?) ?\((.+)\)", text)
    parts = bracketed or re.fullmatch(r"(.+?) ?[/|=-] ?(.+)", text) or re.fullmatch(r"(\S+) (.+)", text)
    if not parts or not (size := _qualified(parts[1])):
        return None
    aside = _qualified(parts[2])
    if not aside:
        if bracketed and (qualified := _qualified(f"{parts[1]} {parts[2]}")):
            return qualified
        return replace(size, note=re.sub(r"\W+", " ", parts[2]).strip()) if bracketed else None
    if not bracketed and (size.family, size.scale) == (aside.family, aside.scale):
        return None
    family = size.family
    if family == "letter" and aside.form == "age":
        family = "letter by age"
    elif family == "letter" and 110 + 6 * size.position <= aside.position - aside.second / 2 <= 200:
        family = "letter by height"  # too many centimetres for the chest of this letter
    return replace(size, family=family, note=f"{aside.position:07.2f} {aside.second:g} {aside.form}")


def _qualified(text: str) -> Size | None:
    """A size, perhaps with words before or after it for its country, wearer or fit."""
    text = text.strip(" -/:,")
    for reader in _READERS:
        if size := reader(text):
            return size
    for pattern, kind, meaning in words.QUALIFIERS:
        rest, found = pattern.subn("", text, count=1)
        if found and (size := _qualified(rest)) and size.family != "one size":
            if kind == "fit":
                return replace(size, fit=size.fit + int(meaning))
            if kind == "wearer":
                return replace(size, family=f"{meaning} {size.family}")
            return replace(size, scale=str(meaning))
    return None


def _one_size(text: str) -> Size | None:
    return Size("one size") if re.sub(r"[\W_]", "", text) in words.ONE_SIZE else None


def _steps_from_medium(text: str) -> float | None:
    text = re.sub(r"(?<![sml])[ _-]", "", text).replace("double", "2").replace("triple", "3")
    text = re.sub("extra|^tr[eè]s", "x", text)
    parts = re.fullmatch(r"([1-9]\d?(?=x))?(x*)([^\W\d]+)", text)
    if text in words.OTHER_LETTERS or not parts:
        return words.OTHER_LETTERS.get(text)
    word = parts[3]
    for meant in ("small", "medium", "large"):
        if (set(word), word[:1], word[-1:]) == (set(meant), meant[0], meant[-1]):
            word = meant  # a slip of the keys, such as "Meidum"
    step, extra = words.LETTERS.get(word), int(parts[1] or len(parts[2]))
    if step is None or (extra and abs(step) != 1):
        return None
    return step * (1 + extra)


def _letter(text: str) -> Size | None:
    if (steps := _steps_from_medium(text)) is not None:
        return Size("letter", steps)
    if plus := re.fullmatch(r"(\d) ?x", text):  # American plus sizes are cut larger than XL, 2XL and so on
        return Size("letter", int(plus[1]) + 1.25)
    if (fitted := re.fullmatch(r"(p)(\w+)|(\w+)([pt])", text)) and (
        steps := _steps_from_medium(fitted[2] or fitted[3])
    ) is not None:
        return Size("letter", steps, fit=2 if fitted[4] == "t" else -2)
    if (youth := re.fullmatch(r"y(x*[sml])", text)) and (steps := _steps_from_medium(youth[1])) is not None:
        return Size("children's letter", steps)
    return None


def _letter_pair(text: str) -> Size | None:
    text = words.JOINED_PAIRS.get(text, text)
    for cut in re.finditer(r"/| ?- ?| to ", text):
        low, high = _steps_from_medium(text[: cut.start()]), _steps_from_medium(text[cut.end() :])
        if low is not None and high is not None and low < high:
            return Size("letter", (low + high) / 2, high - low, form="letter pair")
        if low is not None and high is not None and low - high < 1:  # in two languages, as in Canada's S/P and L/G
            return Size("letter", low)
    return None


def _number(text: str) -> Size | None:
    if re.fullmatch("00+", text):  # 00 is the size below 0
        return Size("number", -2.0 * (len(text) - 1))
    if not (parts := re.fullmatch(r"(\d{1,3}(?:\.\d+)?) ?(\+|k|c|[2-6]?e+|[a-z])?", text)):
        return None
    value, mark = round(float(parts[1]), 2), parts[2] or ""
    if mark in ("", "+"):  # 38+ is a half size
        return Size("number", value + 0.5 * bool(mark))
    if mark in "kc" and 3 < value < 14:  # children's shoes run up to 13, then start again from 1
        return Size("number", value - 13, note="child")
    width = "e" * int(mark[0]) if mark[0].isdigit() else mark
    return Size("number", value, fit=words.FIT_LETTERS[width]) if width in words.FIT_LETTERS else None


def _waist_and_length(text: str) -> Size | None:
    if waist := re.fullmatch(r"w ?([2-5]\d)", text):
        return Size("number", int(waist[1]))
    parts = re.fullmatch(r'(w ?)?([2-6]\d)"?( ?w)?( ?[x*/-] ?| )?(l ?)?(2[5-9]|3\d|40)"?( ?l)?', text)
    if not parts:
        return None
    girth, length = int(parts[2]), int(parts[6])
    marked = parts[1] or parts[3] or parts[5] or parts[7] or (parts[4] or "").strip() not in ("/", "-")
    if not marked and 0 < length - girth <= 4:
        return None  # 32/34 may be a range: only the labels around it can tell
    return Size("number", girth, length, form="waist x length")


def _range(text: str) -> Size | None:
    parts = re.fullmatch(rf"({_NUMBER}) ?(?:[/-]|to) ?({_NUMBER})", text)
    if not parts or not 0 < (width := float(parts[2]) - float(parts[1])) <= 40:
        return None
    return Size("number", float(parts[1]) + width / 2, width, form="range")


def _age(text: str) -> Size | None:
    if text in words.BABIES:
        return Size("number", words.BABIES[text], form="age")
    unit = rf"(?:({words.MONTHS})|({words.YEARS})|(t))"
    text = re.sub(r"^ages? ?(.*\d)$", r"\1y", text)
    parts = re.fullmatch(rf"({_NUMBER}) ?(?:{unit}? ?(?:[/-]|to) ?({_NUMBER}) ?)?{unit}", text)
    if not parts or float(parts[1]) > (36 if parts[6] else 20):
        return None
    high = float(parts[5] or parts[1]) / (12 if parts[6] else 1)
    low = float(parts[1]) / (12 if parts[2] or (parts[6] and not parts[3]) else 1)
    note = "months" if parts[6] else "toddler" if parts[8] else "years"
    return Size("number", (low + high) / 2, high - low, form="age", note=note)


def _bra(text: str) -> Size | None:
    parts = re.fullmatch(r"(2[6-9]|[3-9]\d|1[0-3]\d) ?(([a-k])\3{0,3})(?:/[a-k]{1,3})?", text)
    if not parts:
        return None
    doubled = (len(parts[2]) - 1) * (-0.25 if parts[3] == "a" else 0.25)  # AA is below A, DD above D
    return Size("bra", int(parts[1]), ord(parts[3]) - ord("a") + doubled, note=text.partition("/")[2])


_READERS: list[Callable[[str], Size | None]] = [
    _one_size,
    _letter,
    _letter_pair,
    _age,
    _bra,
    _number,
    _waist_and_length,
    _range,
]
