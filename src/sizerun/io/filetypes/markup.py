"""Tables in HTML, or in Excel's XML of 2003. Many tills save these under the ending `.xls`."""

import re
from html.parser import HTMLParser

import polars as pl

from sizerun.errors import InputError
from sizerun.io.sheets import MOST_COLUMNS

_MOST_CELLS = 50_000_000


def is_markup(data: bytes) -> bool:
    """Whether some UTF-8 `data` is a page or a workbook in tags."""
    return (
        re.match(rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|!--|html|head|meta|style|body|div|table)", data) is not None
    )


def read_grids(data: bytes, name: str) -> dict[str, pl.DataFrame]:
    """The cells of each table in the UTF-8 `data` of the file with a `name`, by its sheet's name or its number."""
    parser = _Tables()
    parser.feed(data.decode())
    tables = {label: rows for label, rows in parser.tables.items() if any(rows)}
    widths = {label: max(max(row, default=0) for row in rows) + 1 for label, rows in tables.items()}
    if not tables or sum(len(tables[label]) * width for label, width in widths.items()) > _MOST_CELLS:
        raise InputError(f"{name}: is a web page with {'too many cells' if tables else 'no table'}. Save it as CSV")
    return {
        label: pl.DataFrame(pl.Series(str(at), [row.get(at) for row in rows], pl.String) for at in range(widths[label]))
        for label, rows in tables.items()
    }


class _Tables(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.tables: dict[str, list[dict[int, str]]] = {}
        self._rows: list[dict[int, str]] = []
        self._sheet = ""
        self._next = 0
        self._cell: int | None = None
        self._spanning: dict[int, int] = {}  # for a column, the last row that a cell above reaches down to

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name.removeprefix("ss:"): value or "" for name, value in attrs}
        numbers = {name: min(int(text), MOST_COLUMNS) for name, text in given.items() if re.fullmatch(r"\d{1,9}", text)}
        tag = tag.removeprefix("ss:")
        if tag == "worksheet":
            self._sheet = given.get("name", "")
        elif tag == "table":
            self._rows, self._spanning = self.tables.setdefault(self._sheet or str(len(self.tables) + 1), []), {}
        elif tag in ("tr", "row"):
            row = len(self._rows)
            self._spanning = {at: last for at, last in self._spanning.items() if last >= row}
            self._rows.append({at: self._rows[-1].get(at, "") for at in self._spanning})
            self._next, self._cell = 0, None
        elif tag in ("td", "th", "cell") and self._rows:
            at = max(numbers.get("index", 0) - 1, self._next)
            while at in self._spanning:
                at += 1
            self._cell, self._next = (
                min(at, MOST_COLUMNS),
                at + numbers.get("colspan", numbers.get("mergeacross", 0) + 1),
            )
            if below := numbers.get("rowspan", numbers.get("mergedown", 0) + 1) - 1:
                self._spanning[self._cell] = len(self._rows) - 1 + below
        elif tag == "br":
            self.handle_data(" ")

    def handle_endtag(self, tag: str) -> None:
        if tag.removeprefix("ss:") in ("td", "th", "cell", "table"):
            self._cell = None

    def handle_data(self, data: str) -> None:
        if self._cell is not None and self._rows:
            self._rows[-1][self._cell] = self._rows[-1].get(self._cell, "") + data
