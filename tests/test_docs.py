import re
import shlex
from pathlib import Path

import pytest
import typer

from sizerun.cli import app

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize(
    ("page", "word"),
    [
        ("README.md", "share"),
        ("docs/curves.md", "share"),
        ("docs/buying.md", "sell_through"),
        ("docs/advisor.md", "probability"),
        ("docs/weights.md", "metric_after"),
        ("docs/assistant.md", "Which occasion?"),
        ("docs/python.md", "<Curves: "),
        ("docs/scale.md", "share"),
    ],
)
def test_the_python_examples_run(page, word, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)), {})
    assert word in capsys.readouterr().out


PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_parse_and_the_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    for line in re.findall(
        r"^(?:\S+=\S+ |\.venv/bin/)?sizerun (.*)$", "\n".join(text.split("```")[1::2]), re.MULTILINE
    ):
        command, words = typer.main.get_command(app), shlex.split(line)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context("sizerun", words)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
