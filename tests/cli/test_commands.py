import re
import subprocess
import sys

import numba
import polars as pl
import pytest

from sizerun.cli.terminal import working


def test_the_demo_finds_its_own_truth(run, tmp_path):
    code, output = run("demo", tmp_path)
    ours, plain = map(float, re.search(r"([\d.]+)% with these curves, ([\d.]+)%", output).groups())
    assert (code, ours < 0.4 * plain) == (0, True)
    assert "$ sizerun curves" in output
    assert "What to change" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_demo_leaves_a_shops_own_files_alone(run, write):
    sales = write("mine")
    assert run("demo", sales.parent)[0] == 1
    assert sales.read_text() == "mine"


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_the_command_writes_what_python_returns(ending, run, sales, fitted, tmp_path):
    sales.rename({"units": "Pairs out"}).write_csv(tmp_path / "sales.csv")
    out, lost = tmp_path / f"new/curves.{ending}", tmp_path / "lost.csv"
    code, output = run("curves", tmp_path / "sales.csv", "--column", "units=Pairs out", "-o", out, "--lost", lost)
    table = pl.read_parquet(out) if ending == "parquet" else pl.read_csv(out, schema=fitted.table.schema)
    assert (code, 'units is "Pairs out"' in output) == (0, True)
    assert table["share"].to_list() == pytest.approx(fitted.table["share"].to_list())
    assert pl.read_csv(lost, infer_schema=False).height == fitted.lost.height


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "sales.csv"], "would change a file"),
        (["-o", "curves.json"], "one of the endings"),
        (["--by", "region", "-o", "out.csv"], '"region" is not a column'),
        (["--column", "units", "-o", "out.csv"], "ROLE=HEADER"),
        (["--where", "style=none", "-o", "out.csv"], "no rows are left"),
        (["--since", "soon", "-o", "out.csv"], "--since"),
        (["--size-pattern", "(", "-o", "out.csv"], "regular expression"),
    ],
)
def test_a_mistake_gets_a_message_and_writes_nothing(arguments, message, run, write, monkeypatch):
    sales = write("week,style,size,units\n1,tee,S,1\n1,tee,,1\n")
    monkeypatch.chdir(sales.parent)
    code, output = run("curves", "sales.csv", *arguments)
    assert (code, message in output) == (1, True)
    assert list(sales.parent.iterdir()) == [sales]


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "sizerun", "curves", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "sizerun.cli" in done.stderr
    assert not re.search(r"\| +(polars|numpy|numba|altair)$", done.stderr, re.MULTILINE)


def test_compiling_is_announced_once(capsys):
    with working():
        assert [numba.njit(lambda x: x + 1)(1), numba.njit(lambda x: x + 2)(1)] == [2, 3]
    assert capsys.readouterr().err.count("Compiling") == 1


@pytest.mark.parametrize("ending", ["csv", "parquet", "xlsx"])
def test_a_write_that_fails_gets_a_message_and_leaves_nothing(run, write, tmp_path, ending):
    resource = pytest.importorskip("resource")
    sales, limits = write("style,size,units\ntee,S,1\ntee,M,2"), resource.getrlimit(resource.RLIMIT_FSIZE)
    assert run("curves", sales)[0] == 0  # which stores the kernels while there is room
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        code, said = run("curves", sales, "-o", tmp_path / f"curves.{ending}")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (code, f"curves.{ending}" in said, list(tmp_path.iterdir())) == (1, True, [sales])
