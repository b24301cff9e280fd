"""Writes `reference.md` from the docstrings of the public names: python docs/reference.py"""

import ast
import inspect
import re
import textwrap
from functools import cached_property
from importlib import import_module
from itertools import pairwise
from pathlib import Path

from sizerun.results import Result, Tables

MODULES = ["sizerun", "sizerun.advisor", "sizerun.assistant", "sizerun.weights", "sizerun.sample"]
SHARED = (Tables, Result)
"""What most results inherit is described once."""
PAGE = Path(__file__).with_name("reference.md")


def call(name, function):
    """The call, with defaults and without types."""
    words = []
    for one in inspect.signature(function).parameters.values():
        if one.kind == one.KEYWORD_ONLY and "*" not in words:
            words.append("*")
        plain = str(one.replace(annotation=one.empty, default=one.empty))
        shown = one.default.__name__ if inspect.isfunction(one.default) else repr(one.default)
        words += [] if one.name == "self" else [plain if one.default is one.empty else f"{plain}={shown}"]
    return f"{name}({', '.join(words)})"


def prose(docstring):
    """A docstring as Markdown: arguments become a list, and an example a block of code."""
    text = re.sub(r"\n {8}", " ", docstring or "")
    text = re.sub(r"^(Keyword )?Args:\n|^Attributes:\n", "", text, flags=re.MULTILINE)
    text = re.sub(r"^ {4}(\w+): ", r"- `\1`: ", text, flags=re.MULTILINE)
    return re.sub(r"^>>> .*?(?=\n\n|\Z)", r"```\n\g<0>\n```", text, flags=re.MULTILINE | re.DOTALL)


def members(kind):
    """Each public field, property and method that a class has from sizerun, with its docstring."""
    found = {}
    for owner in reversed([one for one in kind.__mro__ if one.__module__.startswith("sizerun")]):
        if owner.__name__ == "AdvisorParts" or (owner in SHARED and owner is not kind):
            continue
        body = ast.parse(textwrap.dedent(inspect.getsource(owner))).body[0].body
        for line, after in pairwise([*body, None]):
            if isinstance(line, ast.AnnAssign) and not line.target.id.startswith("_"):
                found[line.target.id] = line.target.id, after.value.value if isinstance(after, ast.Expr) else ""
        for name, member in vars(owner).items():
            if name.startswith(("_", "set_")):
                continue
            if isinstance(member, property | cached_property):
                found[name] = name, member.__doc__
            elif inspect.isroutine(member) and inspect.isroutine(function := getattr(owner, name)):
                found[name] = call(name, function), function.__doc__
    return found.values()


def entry(name, thing):
    is_made_by_hand = inspect.isfunction(thing) or not (hasattr(thing, "TABLES") or issubclass(thing, Exception))
    is_made_by_hand &= not hasattr(thing, "load")
    signature = "\n".join(textwrap.wrap(call(name, thing), 116, subsequent_indent="    ")) if is_made_by_hand else ""
    base = next((one.__name__ for one in getattr(thing, "__bases__", ()) if one in SHARED), None)
    parts = [
        f"### {name}",
        base and f"It has all that [{base}](#{base.lower()}) has.",
        signature and f"```\n{signature}\n```",
        prose(inspect.getdoc(thing)),
    ]
    if inspect.isclass(thing):
        said = ((title, prose(inspect.cleandoc(text or ""))) for title, text in members(thing))
        items = (f"- `{title}`{': ' * bool(text)}{textwrap.indent(text, '  ').lstrip()}" for title, text in said)
        parts.append("\n".join(items))
    return "\n\n".join(filter(None, parts))


def page():
    parts = ["# Reference", "The public names. `python docs/reference.py` writes this page from their docstrings."]
    for module in map(import_module, MODULES):
        things = {name: getattr(module, name) for name in module.__all__}
        parts.append(f"## {module.__name__}")
        parts += [entry(name, one) for name, one in things.items() if inspect.isfunction(one) or inspect.isclass(one)]
    parts += ["## What results share", *(entry(one.__name__, one) for one in SHARED)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
