import re
from pathlib import Path

import pytest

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
    ],
)
def test_the_python_examples_run(page, word, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)), {})
    assert word in capsys.readouterr().out
