"""A file as people save it gives the clean file's result, or a message that names the cause."""

import zipfile
from datetime import date, timedelta
from functools import partial

import openpyxl
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sizerun.data.labels import distinct
from sizerun.errors import AmbiguousInputError, InputError
from sizerun.io import files, read_history
from sizerun.io.cells.dates import parse_day
from sizerun.settings.reading import ReadOptions

CLEAN = """date,store,style,size,units
2026-01-05,A Coruña,007,08,3
2026-01-05,A Coruña,007,10,1200
2026-01-19,Leeds,007,10,-2
"""
DAY = (date(2026, 1, 5) - date(1970, 1, 1)).days
ROWS = [(DAY, "A Coruña", "007", "08", 3), (DAY, "A Coruña", "007", "10", 1200), (DAY + 14, "Leeds", "007", "10", -2)]
FRAME = pl.read_csv(CLEAN.encode(), schema_overrides={"style": pl.String, "size": pl.String}, try_parse_dates=True)


def rows(source, **options):
    sales = read_history(source, options=ReadOptions(**options)).sales.load()
    return sorted(sales.select("day", "store", "style", "size", "units").rows())


def dates(first, second):
    return CLEAN.replace("2026-01-05", first).replace("2026-01-19", second)


SAME = {
    "clean": CLEAN,
    "semicolons and a decimal comma": CLEAN.replace(",", ";").replace("1200", "1.200,0").replace(";3", ";3,0"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "title": "Sales, by store\n\n" + CLEAN,
    "totals": CLEAN + "\n,,,,\nTotal,,,,1201\n",
    "subtotal": CLEAN + "2026-01-19,Leeds total,,10,-2\n",
    "repeated header": CLEAN + "date,store,style,size,units\n",
    "footer": CLEAN + "Printed by the till\n",
    "headers": CLEAN.replace("date,store,style,size,units", "Order Date,LOCATION,Article ,Size,Qty Sold (pcs)"),
    "thousands": CLEAN.replace("1200", '"1,200"'),
    "brackets": CLEAN.replace("-2", "(2)"),
    "trailing minus": CLEAN.replace("-2", "2-"),
    "spaces": CLEAN.replace(",", ", "),
    "day first": dates("05/01/2026", "19/01/2026"),
    "month first": dates("1/5/26 4:05 PM", "1/19/26 11:00 AM"),
    "month names": dates("5 Jan 2026", '"January 19, 2026"'),
    "serial dates": dates("46027", "46041"),
    "timestamps": dates("2026-01-05T23:41:10-05:00", "2026-01-19 00:10:00 +0100"),
    "YYYYWW": dates("202602", "202604").replace("date", "week"),
    "ISO weeks": dates("2026-W02", "2026-W04").replace("date", "week"),
    "year and week": dates("2026,2", "2026,4").replace("date", "year,week"),
    "week ending": dates("2026-01-11", "2026-01-25").replace("date", "Week Ending"),
}


@pytest.mark.parametrize("name", SAME)
def test_a_file_as_people_save_it_reads_like_the_clean_one(name, write):
    assert rows(write(SAME[name])) == ROWS


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_usual_encodings_need_no_option(encoding, write):
    assert rows(write(CLEAN, encoding=encoding)) == ROWS


def test_another_encoding_can_be_named(write):
    assert rows(write(CLEAN, encoding="cp850"), encoding="cp850") == ROWS


def test_frames_and_parquet_read_alike(tmp_path):
    FRAME.write_parquet(tmp_path / "sales.parquet")
    for (style,), part in FRAME.partition_by("style", as_dict=True, include_key=False).items():
        (tmp_path / f"parts/style={style}").mkdir(parents=True)
        part.write_parquet(tmp_path / f"parts/style={style}/0.parquet")
    mixed = FRAME.to_pandas().assign(size=pd.Series(["08", 10, 10], dtype=object)).set_index("store")
    categorical = FRAME.cast({pl.String: pl.Categorical})
    for source in (FRAME, FRAME.lazy(), FRAME.to_arrow(), mixed, categorical, *tmp_path.iterdir()):
        assert rows(source) == ROWS


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, lines in sheets.items():
        sheet = book.create_sheet(name)
        for line in lines:
            sheet.append(line)
    book.save(path)
    return path


def test_a_workbook_is_read_from_the_sheet_and_row_that_have_the_header(tmp_path):
    table = [[], [None, "Report"], *([None, *row] for row in [FRAME.columns, *FRAME.rows()])]
    assert rows(workbook(tmp_path / "a.xlsx", Cover=[["Read me"]], Data=table)) == ROWS
    twice = workbook(tmp_path / "b.xlsx", North=table, South=table[:-1])
    with pytest.raises(AmbiguousInputError, match="`sheet="):
        rows(twice)
    assert rows(twice, sheet="north") == ROWS
    with pytest.raises(InputError, match='row 7: units is "lots"'):
        rows(workbook(tmp_path / "c.xlsx", Data=[*table, [None, date(2026, 1, 5), "Leeds", "007", "10", "lots"]]))


def test_a_workbook_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "unpacked", partial(files.unpacked, most=1000))
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", " " * 2000)
    with pytest.raises(InputError, match="unpacks to more"):
        rows(tmp_path / "big.xlsx")


def test_a_column_for_each_size_or_week_is_stacked(write):
    wide = "date,store,style,08,10,Total\n2026-01-05,A Coruña,007,3,1200,1203\n2026-01-19,Leeds,007,,-2,-2\n"
    assert rows(write(wide)) == ROWS
    wide = "store,style,size,2026-W02,2026-W04\nA Coruña,007,08,3,\nA Coruña,007,10,1200,\nLeeds,007,10,,-2\n"
    assert rows(write(wide)) == ROWS


@pytest.mark.parametrize(
    ("text", "message", "option"),
    [
        (dates("05/01/2026", "05/01/2026"), "row 2.*swapped.*date_order=.dmy", {"date_order": "dmy"}),
        (
            CLEAN.replace("units", "units,qty").replace("3\n", "3,4\n"),
            "units, qty.*`columns=",
            {"columns": {"units": "units"}},
        ),
        ("date,store,style,size,units\n2026-01-05,A Coruña,007,10,1.200\n", "`decimal=", {"decimal": ","}),
    ],
)
def test_an_ambiguity_names_the_option_that_settles_it(text, message, option, write):
    with pytest.raises(AmbiguousInputError, match=message):
        rows(write(text))
    assert ROWS[1] in rows(write(text), **option)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n\n" + CLEAN.replace("1200", "lots"), 'sales.csv, row 5: units is "lots", not a number'),
        (CLEAN.replace("1200", ""), "row 3: units is blank"),
        (CLEAN.replace("1200", "4006381333931"), "row 3.*too large"),
        (CLEAN.replace("2026-01-19", "2026-02-30"), 'row 4: date is "2026-02-30"'),
        (dates("13/01/2026", "01/19/2026"), "row 4.*order of the others"),
        (CLEAN.replace(",10,1200", ",10,5,1200"), "row 3: has more cells"),
        (CLEAN.replace("Leeds", '"Leeds'), "row 4: a quotation mark"),
        (CLEAN.replace("units", "how many"), 'columns={"units": "how many"}'),
        (CLEAN.replace("size", "fit"), "found no sizes"),
        ("", "is empty"),
        ("date,style,size,units\n", "has no rows"),
    ],
)
def test_bad_input_says_what_and_where(text, message, write):
    with pytest.raises(InputError, match=message):
        rows(write(text))


def test_a_missing_or_broken_file_is_named(tmp_path, write):
    for path in (tmp_path / "none.csv", tmp_path / "none.xlsx", write("x", "a.xlsx"), write("x", "a.parquet")):
        with pytest.raises(InputError, match=path.name):
            rows(path)


@given(st.dates(date(1990, 1, 1), date(2090, 1, 1)), st.sampled_from(["%Y/%m/%d", "%d %b %Y", "%B %d, %Y", "%Y%m%d"]))
def test_dates_and_weeks_agree_with_the_standard_library(day, form):
    number = (day - date(1970, 1, 1)).days
    assert parse_day(day.strftime(form)).number == number
    assert parse_day(day.strftime("%G%V"), "week").number == number - day.weekday()


def test_a_retail_week_53_is_not_the_next_years_week_1():
    days = [parse_day(week, "week").number for week in ("202352", "202353", "202401")]
    assert days[0] < days[1] < days[2] == days[0] + timedelta(7).days


@given(st.lists(st.tuples(*[st.sampled_from("abc")] * 3), min_size=1), st.sampled_from([3, 2000]))
def test_distinct_rows_are_numbered_in_order(cells, labels):
    wide = pl.Enum(["a", "b", "c", *(f"d{number}" for number in range(labels))])
    frame = pl.DataFrame(cells, {"x": wide, "y": wide, "z": pl.Categorical}, orient="row")
    ids, found = distinct(frame, frame.columns)
    assert found.rows() == sorted(set(cells))
    assert found[ids].rows() == cells


@pytest.mark.parametrize("blank", ["#N/A", "0000-00-00", "0000-00-00 00:00:00", "NULL", "-", "\\N"])
def test_a_blank_word_cancels_no_sale(write, blank):
    lines = CLEAN.splitlines()
    assert rows(write("\n".join([f"{lines[0]},cancelled at", *(f"{line},{blank}" for line in lines[1:])]))) == ROWS


def test_each_file_may_have_its_own_date_order(write):
    sales = write("date,style,size,units\n03/04/2026,tee,M,1")
    stock = write("date,style,size,stock\n04/03/2026,tee,M,5", "stock.csv")
    history = read_history(sales, stock, options=ReadOptions(date_order="dmy", files=["stock:date-order=mdy"]))
    days = {table.load()["day"][0] for table in (history.sales, history.stock)}
    assert days == {(date(2026, 4, 3) - date(1970, 1, 1)).days}


def test_an_empty_header_turns_a_level_off():
    assert read_history(FRAME, options=ReadOptions(columns={"store": ""})).levels == {}
