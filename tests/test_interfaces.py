"""What holds for all of the source."""

import ast
import re
from pathlib import Path

import sizerun

SOURCE = Path(sizerun.__file__).parent
MODULES = {path.relative_to(SOURCE): ast.parse(path.read_text(encoding="utf-8")) for path in SOURCE.rglob("*.py")}


def test_only_the_command_line_knows_its_flags():
    flags = [
        (str(path), node.value)
        for path, tree in MODULES.items()
        for node in ast.walk(tree)
        if path.parts[0] != "cli" and isinstance(node, ast.Constant) and re.search(r"(^|\s)--[a-z]", str(node.value))
    ]
    assert flags == []
