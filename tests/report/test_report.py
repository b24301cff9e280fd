import json
import re

import openpyxl
import polars as pl
import pytest
import vl_convert

from sizerun import fit_curves, write_report, write_workbook
from sizerun.errors import OutputError
from sizerun.runtime.storage import replacing

HOSTILE = "</script><img src=x onerror=alert(1)>"


def report(curves, folder):
    write_report(curves, folder / "report.html")
    page = (folder / "report.html").read_text(encoding="utf-8")
    data = re.search(r'<script type="application/json">(.*?)</script>', page)[1]
    return page[: page.index("<script")], json.loads(data)


def test_the_report_leads_with_the_largest_change_and_needs_no_network(fitted, tmp_path):
    text, data = report(fitted, tmp_path)
    gap = pl.col("share") - pl.col("sales_share")
    group = fitted.groups.group_by("group").agg(moved=gap.abs().sum() * pl.sum("units")).sort("moved")["group"][-1]
    size = fitted.groups.filter(group=group).sort(gap)["size"][-1]
    assert re.search(r"<h3>(.*?)</h3>\s*<p>Buy more (\S+)", text).groups() == (group, size)
    assert len(data["curves"]["name"]) == 3 + 3 * 16
    assert not re.search(r'(src|href)="(?!#)', text)
    for chart, rows in (("curve", "change0"), ("lean", "leans"), ("lost", "lost")):
        svg = vl_convert.vegalite_to_svg(
            data["charts"][chart] | {"datasets": {"rows": data["rows"][rows]}, "width": 300}
        )
        assert svg.count('role="graphics-symbol"') >= len(data["rows"][rows]) > 0


@pytest.mark.parametrize("method", ["censored", "sales"])
def test_a_shops_text_stays_text(method, tmp_path):
    sales = pl.DataFrame({"group": HOSTILE, "store": "=1+1", "style": "a", "size": ["S", "M", "=2+2"], "units": 5})
    curves = fit_curves(sales, method=method)
    text, data = report(curves, tmp_path)
    assert "<img" not in text
    assert HOSTILE in data["curves"]["name"][0]
    write_workbook(curves, tmp_path / "curves.xlsx")
    cells = [cell for sheet in openpyxl.load_workbook(tmp_path / "curves.xlsx") for row in sheet for cell in row]
    assert {cell.data_type for cell in cells if str(cell.value).startswith("=")} == {"s"}


def test_the_workbook_has_a_column_for_each_size(fitted, tmp_path):
    write_workbook(fitted, tmp_path / "curves.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "curves.xlsx").worksheets[0]
    header, first = ([cell.value for cell in sheet[row]] for row in (1, 2))
    curve = fitted.table.filter(group=first[0], store=first[1])
    assert header[3:9] == ["XS", "S", "M", "L", "XL", "XXL"]
    assert [first[header.index(size)] for size in curve["size"]] == pytest.approx(curve["share"].to_list())
    assert sheet.cell(2, header.index(curve["size"][0]) + 1).number_format == "0.0%"


def test_a_failed_write_leaves_the_old_file_whole(tmp_path):
    path = tmp_path / "curves.csv"
    path.write_text("old")
    with pytest.raises(OutputError, match="disk full"), replacing(path) as scratch:
        scratch.write_text("half")
        raise OSError("disk full")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
