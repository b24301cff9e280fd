"""One HTML page that needs no network. It has a part for each result that was written to it."""

import os
import re
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from sizerun.errors import InputError, OutputError
from sizerun.messages import Setting
from sizerun.notes import Note
from sizerun.report.outlook import signed
from sizerun.report.wording import for_readers
from sizerun.runtime.storage import replacing
from sizerun.settings.fields import takes

if TYPE_CHECKING:
    from sizerun.advisor import Evaluation, FitFlags
    from sizerun.assistant.simulation.practice import Practice
    from sizerun.curves import Curves, StockOuts
    from sizerun.planning import Buy
    from sizerun.weights import Tuning

PAGE_ENDINGS = (".html", ".htm")

_PARTS = {
    "Curves": "curves",
    "StockOuts": "curves",
    "Evaluation": "evaluation",
    "FitFlags": "flags",
    "Tuning": "weights",
    "Practice": "practice",
    "Buy": "buy",
}
"""For each kind of result, the name of its module and of its template."""
_TITLES = {
    "curves": "Size curves",
    "buy": "The buy",
    "evaluation": "Size advice",
    "flags": "Styles that run small or large",
    "weights": "Example weights",
    "practice": "The shop assistant",
}


@takes()
def write_report(
    result: "Curves | StockOuts | Evaluation | FitFlags | Tuning | Practice | Buy",
    path: str | os.PathLike[str],
    *,
    append: bool = False,
) -> None:
    """Write a `result` as a page at a `path`. With `append`, a report that is there keeps its parts of other kinds.

    Backtests and audits have no page.
    """
    import jinja2
    import vl_convert

    if type(result).__name__ not in _PARTS:
        raise InputError(f"A {type(result).__name__} has no report. These do: {', '.join(_PARTS)}")
    path, name = Path(path), _PARTS[type(result).__name__]
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_in_plain_words,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.filters |= {"n": "{:,.0f}".format, "percent": lambda share: "" if share is None else f"{share:.1%}"}
    templates.filters["signed"] = signed
    contents = import_module(f"{__package__}.{name}").contents(result)
    part = templates.get_template(f"{name}.html").render(contents, name=name, title=_TITLES[name])
    page = templates.get_template("page.html").render(
        parts=(parts_of(path) if append else {}) | {name: part},
        titles=_TITLES,
        vega=vl_convert.javascript_bundle(),  # type: ignore[call-arg]
    )
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8")


def _in_plain_words(value: object) -> object:
    return for_readers(value) if isinstance(value, Note) else value


def parts_of(path: Path) -> dict[str, str]:
    """The parts of the report at `path`, if there is a file. A shop's text is escaped, so it cannot forge the marks."""
    if not path.is_file():
        return {}
    page = path.read_text(encoding="utf-8", errors="replace")
    if parts := dict(re.findall(rf"<!--part ({'|'.join(_TITLES)})-->(.*?)<!--end-->", page, re.DOTALL)):
        return parts
    raise OutputError(
        f"{path}: is not a report that can be added to. Choose another name, or leave out ", Setting("append")
    )
