import io

import polars as pl


def test_a_chat_finds_teaches_and_can_be_undone(run, write, tmp_path, monkeypatch):
    rows = "a,Red dress,Dress\nb,Blue dress,Dress\nc,Blue jeans,Jeans\nd,Smart jeans,\n"
    index = tmp_path / "index"
    assert (
        run("assistant", "index", write(f"Style,Title,Type\n{rows}"), "--attribute", "colour=red,blue", "-o", index)[0]
        == 0
    )
    monkeypatch.setattr("sys.stdin", io.StringIO("jeans\nred\n" + "1\n" * 3))
    code, said = run("assistant", "chat", index)
    assert (code, "Which colour?" in said, "Found: Smart jeans (d)" in said) == (0, True, True)
    run("assistant", "review", index, "--style", "d", "--attribute", "colour", "-o", tmp_path / "labels.xlsx")
    assert ("red", "true") in pl.read_excel(tmp_path / "labels.xlsx").select("value", "holds").rows()
    assert run("assistant", "undo", index)[0] == 1
    run("assistant", "undo", index, "--all")
    assert "Labels: 0" in run("assistant", "review", index)[1]
    run("assistant", "tag", index, "-o", tmp_path / "tags.csv")
    assert pl.read_csv(tmp_path / "tags.csv").filter(style="d", attribute="Type")["value", "source"].row(0) == (
        "Jeans",
        "predicted",
    )
    assert "only 3 products" in run("assistant", "train", index)[1]
