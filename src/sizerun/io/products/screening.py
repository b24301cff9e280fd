"""Which of a table's other columns may be learnt from: never contact data, nor what follows a purchase."""

import re
from collections.abc import Collection

import polars as pl

from sizerun.data.labels import as_text, cleaned
from sizerun.data.text import plain, words_of
from sizerun.errors import InputError
from sizerun.io.headers import chosen_headers, find_header
from sizerun.io.orders.outcomes import is_feedback
from sizerun.io.products.traits import trait_column, trait_name
from sizerun.io.sheets import Sheet
from sizerun.messages import Setting
from sizerun.settings.reading import ReadOptions

_SAMPLE = 200_000  # rows

_BODY = re.compile(
    r"(?:customer|cust|shopper|user|client|buyer|my|your)?(?:body)?"
    r"(?:height|weight|bust|underbust|bustband|bustcup|bra|braband|bracup|band|cup|chest|waist|hips?|inseam|insideleg"
    r"|thigh|shoulders?|shoulderwidth|armlength|footlength|footwidth|shoesize|age|agegroup|agerange|gender|sex|bmi"
    r"|bodytype|bodyshape|körpergrösse|gewicht|alter|geschlecht)"
    r"(?:size|girth|circumference|measurement)?(?:in)?(?:cm|mm|m|in|inch|inches|ft|kgs?|lbs?|pounds|years|yrs|eu|uk|us)?"
)
_USUAL = re.compile(
    r"(?:product|item|lineitem|variant|style|article|unit|list|retail|main)?"
    r"(?:fit|cut|fabric|material|composition|garment|price|stretch|silhouette|rise|sleeve|sleevelength|neckline"
    r"|pattern|department|subcategory|sizesystem)(?:type|name)?(?:eur|usd|gbp)?"
)
_CONTACT = re.compile(
    r"\b(?:names?|ip|tel|zip|city|town|state|county|province|region|company|dob|note|notes|memo|card|iban)\b"
    r"|mail|phone|mobile|address|street|post ?code|postal|zipcode|surname|(?:first|last|full|user)name|birth|billing"
    r"|contact|comment|remark|message|customer|latitude|longitude|recipient|buyer"
    r"|(?:vor|nach|kunden)name|empfänger|telef|téléph|adres|straße|strasse|\b(?:pré)?nom(?:bre|e)?\b|apellido|cognome|naam"
)
_AFTERWARDS = re.compile(
    r"\b(?:kept|keep|stars?|nps|score|result|fitted)\b|return|refund|reason|rating|\brated|review|feedback|status"
    r"|deliver|exchange|outcome|cancel|fulfil|shipped|dispatch|tracking|carrier|satisf|complain|\brma\b|\btoo\b|survey"
)
_BOOKKEEPING = re.compile(
    r"\b(?:id|ids|key|no|nr|number|sku|ean|upc|gtin|mpn|asin|url|link|src|seo|html|tags?|date|time|at|qty|units|sold"
    r"|sales|cost|tax|taxes|taxable|total|subtotal|amount|column|unnamed|index|parcel|package|included|grams)\b"
    r"|barcode|image|photo|picture|description|title|handle|inventory|stock|quantity|revenue|discount|currency|payment"
    r"|shipping|published|gift|^option ?\d|^variant\b|^price .* international|^(?:\w+ )?(?<!fabric )weight"
    r"|^google shopping (?!gender|age group)|on ?hand|available|committed|incoming|reserved|in transit|on order|\bsoh\b"
    r"|\b(?:location|bin|warehouse|coo|hs code|bestand|voorraad)\b|backorder"
)
_NO_KIND = re.compile(
    r"\b(?:style|size|sizes|store|system|note|notes|step|rrp|qty|units|sold|sales|cost|tax|total|amount|rank|column)\b"
    r"|price|status|stock|inventory|quantity|currency|published|^option ?\d|^variant\b|image|grams|weight"
    r"|on ?hand|available|committed|incoming|reserved"
)
_MOST_KINDS = 200
_ADDRESS_OR_PHONE = r"\S@\S+\.\w|^\+\d[\d ()-]{7,}$|^\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}$|^\d{1,3}(\.\d{1,3}){3}$"
_LINK_OR_DATE = r"(?i)://|^www\.|\.(jpe?g|png|webp|gif)$|</?\w+>|^\d{4}-\d\d-\d\d|^\d\d?[./]\d\d?[./]\d{4}"


def catalog_traits(
    sheet: Sheet, free: list[str], styles: pl.Series, options: ReadOptions, variety: float = 0.5
) -> dict[str, str]:
    """The header for each attribute of a catalog.

    Args:
        sheet: The catalog.
        free: Its headers that have no role.
        styles: The style of each row.
        options: They may name attributes, or turn the search off.
        variety: The most values that an attribute may have, for each style.
    """
    found, looking = _chosen(sheet, "attribute", options, per_line=False)
    for header in free if looking else ():
        if header not in found.values() and _may_describe(sheet.frame[header], styles, variety):
            found.setdefault(trait_name("attribute", header), header)
    return found


def order_traits(
    sheet: Sheet, free: list[str], lines: pl.DataFrame, known: Collection[str], options: ReadOptions
) -> dict[str, str]:
    """The header for each attribute and each body measurement in some orders.

    Args:
        sheet: The orders.
        free: Their headers that have no role.
        lines: Each row's `style` and `customer`, and whether it `counts`.
        known: The catalog's attributes.
        options: They may name traits, or turn the search off.
    """
    (body, any_body), (attributes, any_attribute) = (_chosen(sheet, kind, options) for kind in ("body", "attribute"))
    found = body | attributes
    sample = lines["counts"].arg_true()
    sample = sample.gather_every(len(sample) // _SAMPLE + 1)
    lines = lines[sample]
    for header in (header for header in free if header not in found.values()):
        column, attribute = sheet.frame[header].gather(sample), trait_name("attribute", header)
        if not _is_readable(column) or is_feedback(column):
            continue
        if _BODY.fullmatch(plain(header)) or header.startswith("body:"):
            of_product = re.match("weight|height", plain(header)) and _follows_style(column, lines)
            if any_body and not of_product and not _holds(column, _ADDRESS_OR_PHONE, 0):
                found.setdefault(trait_name("body", header), header)
        elif (
            any_attribute
            and _may_describe(column, lines["style"])
            and (_is_usual(header) or attribute in known or _follows_style(column, lines))
        ):
            found.setdefault(attribute, header)
    return found


def style_attributes(cells: pl.DataFrame, styles: pl.Series) -> pl.DataFrame:
    """A row for each `style`, with those columns that sort styles into a few kinds, such as a gender or a fit.

    Args:
        cells: The columns to choose among.
        styles: The style of each of their rows, as labels.
    """
    readable = [one.name for one in cells if _is_readable(one) and not one.dtype.is_float()]
    free = [header for header in readable if not _NO_KIND.search(_words(header))]
    if not free:
        return styles.clear().cast(pl.String).to_frame("style")
    stride = len(styles) // _SAMPLE + 1
    sample = styles.gather_every(stride)
    kinds = [header for header in free if _sorts_styles(cells[header].gather_every(stride), sample)]
    values = (as_text(cells[header]).str.strip_chars().replace("", None) for header in kinds)
    table = pl.DataFrame([styles.alias("style"), *values]) if kinds else styles.clear().to_frame("style")
    return table.group_by("style", maintain_order=True).first(ignore_nulls=True).cast(pl.String)


def usual_trait(header: str) -> str | None:
    """Our name for a `header` that is known for body data or for an attribute; None for any other."""
    if _BODY.fullmatch(plain(header)) or header.startswith("body:"):
        return trait_name("body", header)
    return trait_name("attribute", header) if _is_usual(header) else None


def is_contact_data(header: str, cell: object = "") -> bool:
    """Whether a `header`, or a `cell` under it, looks like a way to name or reach a person."""
    words = "" if _USUAL.fullmatch(plain(_words(header))) else re.sub(r"^customer ?(?=\w)", "", _words(header))
    return bool(_CONTACT.search(words) or re.search(_ADDRESS_OR_PHONE, str(cell)))


def _sorts_styles(column: pl.Series, styles: pl.Series) -> bool:
    """Whether a column has a few short values, and nearly every style only one of them."""
    if not 1 < column.n_unique() <= _MOST_KINDS or _holds(column, rf"{_ADDRESS_OR_PHONE}|^\d+[.,]\d+$|.{{60}}", 0):
        return False
    pairs = pl.DataFrame({"style": styles, "value": cleaned(column)}).drop_nulls().unique()
    return pairs.height <= 1.1 * pairs["style"].n_unique() and not _holds(column, _LINK_OR_DATE, 0.2)


def _chosen(sheet: Sheet, kind: str, options: ReadOptions, *, per_line: bool = True) -> tuple[dict[str, str], bool]:
    """The traits that the user named, and whether to look for more."""
    wanted = chosen_headers(options).get(kind, [])
    headers = [header for name in wanted if name and (header := find_header(name, sheet.frame.columns))]
    headers = [header for header in headers if _is_readable(sheet.frame[header])]
    for header in headers:
        column = sheet.frame[header]
        if objection := _objection(column) or (per_line and is_feedback(column) and "feedback on the fit"):
            raise InputError(
                f'{sheet.name}: "{header}" looks like {objection}, which the advisor must not learn from. Leave out ',
                Setting("columns", {kind: header}),
                ", or rename the column if it is something else",
            )
    return {trait_name(kind, header): header for header in headers}, "" not in wanted


def _words(header: str) -> str:
    return words_of(re.sub(r"\(product\.metafields.*|^(?:attribute|body):", "", header))


def _is_usual(header: str) -> bool:
    return header.startswith("attribute:") or bool(_USUAL.fullmatch(plain(_words(header))))


def _is_readable(column: pl.Series) -> bool:
    odd = column.dtype.is_nested() or column.dtype.is_temporal() or column.dtype in (pl.Binary, pl.Object)
    return not odd and column.count() > 0


def _holds(column: pl.Series, pattern: str, share: float) -> bool:
    """Whether more than a `share` of the column's distinct texts have the `pattern`."""
    texts = as_text(column.drop_nulls().head(_SAMPLE).unique())
    return not column.dtype.is_numeric() and texts.str.contains(pattern).sum() > share * len(texts)


def _objection(column: pl.Series) -> str | None:
    words = "" if _is_usual(column.name) else re.sub(r"^customer ", "", _words(column.name))
    if _CONTACT.search(words) or _holds(column, _ADDRESS_OR_PHONE, 0):
        return "contact data"
    return "something known only after the purchase" if _AFTERWARDS.search(words) else None


def _may_describe(column: pl.Series, styles: pl.Series, variety: float = 0.5) -> bool:
    """Whether a column is free of objections, and no identifier, link or prose."""
    usual = _is_usual(column.name)
    if not _is_readable(column) or _objection(column) or (not usual and _BOOKKEEPING.search(_words(column.name))):
        return False
    if _holds(column, _LINK_OR_DATE, 0.2) or _holds(column, r"(?s).{80}", 0.2):
        return False
    values = trait_column(column, "", None, lossless=False).drop_nulls()
    if values.dtype.is_float() and (usual or (values != values.round()).any() or (values < 1_000).all()):
        return not values.is_empty()
    return 0 < values.n_unique() <= max(20, styles.n_unique() * variety)


def _follows_style(column: pl.Series, lines: pl.DataFrame) -> bool:
    """Whether knowing the style all but settles the value, in styles that several customers have bought."""
    cells = (
        lines.select("style", "customer", value=trait_column(column, "", None, lossless=False))
        .drop_nulls("value")
        .filter(pl.col("customer").is_null() | pl.struct("style", "customer", "value").is_first_distinct())
        .filter(pl.len().over("style") > 1)
    )
    by_style = cells.group_by("style", "value").len().group_by("style").agg(pl.max("len"))["len"]
    if cells.height - len(by_style) < 10:
        return False
    missed_without_style = cells.height - cells["value"].unique_counts().sort()[-1]
    return bool(cells.height - by_style.sum() < 0.1 * missed_without_style)
