"""The words that size labels are made of, in lower case."""

import re

PUNCTUATION = str.maketrans("–—−⁄×’”″[]\\", '---/x\'""()/')
SIZE = r"size|sz|taille|talla|taglia|tg(?=[. ]*\d)|grösse|groesse|gr|maat|tamanho|tam|rozmiar|storlek|str|t(?=\.? ?\d)"
NO_SIZE = {"unsized", "no size", "default title"}
ONE_SIZE = {"onesize", "1size", "os", "osfa", "osfm", "onesizefitsall", "onesizefitsmost", "onesz", "1sz"}
ONE_SIZE |= {"free", "freesize", "tu", "uni", "unica", "única", "tailleunique", "tallaúnica", "einheitsgrösse"}
ONE_SIZE |= {"u", "un", "unico", "único", "unique", "tagliaunica", "tallaunica", "tamanhoúnico", "tamanhounico"}
ONE_SIZE |= {"einheitsgroesse", "unisize", "eenmaat", "éénmaat", "uniwersalny"}

# Steps from M. On its own, P (petite) is the size below S.
LETTERS = {"p": -1.9, "petite": -1.9, "s": -1, "sm": -1, "sml": -1, "small": -1}
LETTERS |= {"m": 0, "md": 0, "med": 0, "medium": 0, "l": 1, "lg": 1, "lge": 1, "lrg": 1, "large": 1}
LETTERS |= dict.fromkeys(["klein", "petit", "pequeño", "pequeña", "pequeno", "chico", "chica", "ch", "piccola"], -1)
LETTERS |= dict.fromkeys(["mittel", "middel", "moyen", "mediano", "mediana", "medio", "médio", "media"], 0)
LETTERS |= dict.fromkeys(["gross", "grand", "grande", "groot", "g"], 1)
# Whole labels: Portuguese PP, GG and G1, French TP and TG, Spanish ECH and EG, and Japanese SS, LL and 3L.
OTHER_LETTERS = {"ppp": -3, "pp": -2, "tp": -2, "ech": -2, "ss": -2, "gg": 2, "tg": 2, "eg": 2, "ll": 2, "ttg": 3}
OTHER_LETTERS |= {"ggg": 3, "xgg": 3, "egg": 3, "eeg": 3, "exg": 3, "lll": 3} | {f"g{n}": 2 + n for n in range(1, 6)}
JOINED_PAIRS = {"xss": "xs/s", "ml": "m/l", "lxl": "l/xl"}

BABIES = {"preemie": -0.2, "premature": -0.2, "tiny baby": -0.1, "nb": 0.0, "newborn": 0.0, "new born": 0.0}
MONTHS = "months?|mths?|mos?|mois|meses|mesi|monate|maanden|mnd|m"
YEARS = "years?|yrs?|ans?|años?|anni|anos?|jahre|år|lat|jaar|y|a"

# A letter after a number: a length (32S, 32R, 32L), a shoe's width (9D, 9EE), or women's plus (14W).
FIT_LETTERS = {"p": -2, "s": -1, "n": -1, "b": -1, "r": 0, "m": 0, "l": 1, "d": 1, "t": 2, "w": 3}
FIT_LETTERS |= {"e" * count: 3 + count for count in range(1, 7)}

_SCALES = {
    "EU": "european|europe|euro|eur|eu",
    "UK": "british|uk|gb",
    "US": "american|usa|us",
    "FR": "french|france|fr",
    "DE": "german|germany|de",
    "IT": "italian|italy|ita|it",
    "ES": "spanish|es",
    "AU": "australian|aus|au",
    "JP": "japanese|japan|jp",
    "CN": "china|cn",
    "BR": "br",
    "RU": "ru",
    "cm": "cm",
    "mm": "mm",
    "inch": 'inches|inch|in|"',
}
_WEARERS = {
    "men's": r"mens?|m(?= ?\d)",
    "women's": r"womens?|ladies|w(?= ?\d)",
    "children's": "childrens?|child|kids?|youth|junior|boys?|girls?",
}
_FITS = {
    "mid ?wide": 2,
    "(?:extra|x)[ -]?wide": 6,
    "wide": 3,
    "narrow|slim|short": -1,
    "petite": -2,
    "regular|reg": 0,
    "long": 1,
    "tall": 2,
    "plus": 4,
}


def _at_either_end(spellings: str) -> re.Pattern[str]:
    return re.compile(rf"^(?:{spellings})(?![a-z])(?: size)?|(?<![a-z])(?:{spellings})$")


QUALIFIERS: list[tuple[re.Pattern[str], str, str | int]] = [
    *((_at_either_end(spellings), "fit", fit) for spellings, fit in _FITS.items()),
    *((_at_either_end(spellings), "scale", scale) for scale, spellings in _SCALES.items()),
    *((_at_either_end(spellings), "wearer", wearer) for wearer, spellings in _WEARERS.items()),
]
