"""A table that is saved in parts, packed, or under the wrong ending gives the whole file's result."""

import gzip
import zipfile
from datetime import date, timedelta
from functools import partial

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from sizerun import buy
from sizerun.errors import AmbiguousInputError, InputError
from sizerun.io import files, read_history, read_orders
from sizerun.settings.reading import ReadOptions

CELLS = [
    (date(2026, 3, 2) + timedelta(weeks=week), store, style, size, 1 + (3 * week + 5 * at + len(store + style)) % 7)
    for week in range(10)
    for store in ("Leeds", "Köln")
    for style in ("Tee", "Shirt")
    for at, size in enumerate("SML")
]
SALES = pl.DataFrame(CELLS, ["week", "store", "style", "size", "units"], orient="row")
MONTHS = {part["week"][0].strftime("%b"): part for _, part in SALES.group_by(pl.col("week").dt.month())}


def read(sales, stock=None, **options):
    history = read_history(sales, stock, options=ReadOptions(**options))
    rows = (history.stock if stock else history.sales).load().drop("row", strict=False)
    return rows.cast({pl.Enum: pl.String, pl.Categorical: pl.String}).cast(pl.String).sort(pl.all())


def same(one, other):
    def numbers(frame):
        return frame.with_columns(pl.col("^(units|stock)$").cast(pl.Float64))

    assert_frame_equal(numbers(one), numbers(other), check_column_order=False, check_row_order=False)


def workbook(path, sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, frame in sheets.items():
            frame.write_excel(book, name)
    return path


def folder(path, tables):
    path.mkdir()
    for name, frame in tables.items():
        frame.write_csv(path / f"{name}.csv")
    return path


def zipped(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return path


def written(path, data):
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return path


def tags(frame, row, cell):
    cells = ("".join(cell.format(one) for one in cells) for cells in [frame.columns, *frame.rows()])
    return "".join(f"<{row}>{one}</{row}>\n" for one in cells)


FORMS = {
    "a folder": lambda at: folder(at / "sales", MONTHS),
    "a folder with other tables": lambda at: folder(
        at / "all", MONTHS | {"stock": SALES.rename({"units": "qty"}), "range": SALES.select("style", "size").unique()}
    ),
    "a file for each store": lambda at: folder(
        at / "sales", {one: SALES.filter(store=one) for one in ("Leeds", "Köln")}
    ),
    "overlapping files": lambda at: folder(at / "sales", {"a": SALES[:84], "b": SALES[48:]}),
    "other headers": lambda at: [SALES[:60], SALES[60:].rename({"units": "Menge", "store": "Filiale"})],
    "dates that one file leaves open": lambda at: [
        part.with_columns(pl.col("week").dt.strftime("%d/%m/%Y")) for part in (SALES[:12], SALES[12:])
    ],
    "a sheet for each month": lambda at: workbook(
        at / "a.xlsx", {"Notes": SALES[:1, :1]} | MONTHS | {"Jun": SALES[:0]}
    ),
    "a sheet for each store": lambda at: workbook(
        at / "a.xlsx", {one: SALES.filter(store=one) for one in ("Leeds", "Köln")}
    ),
    "gzip": lambda at: written(at / "a.csv.gz", gzip.compress(SALES.write_csv().encode())),
    "a zip": lambda at: zipped(
        at / "a.zip", {f"x/{name}.csv": part.write_csv() for name, part in MONTHS.items()} | {"__MACOSX/._a.csv": "\0"}
    ),
    "a workbook in a zip": lambda at: zipped(at / "a.zip", {"a.xlsx": workbook(at / "a.xlsx", MONTHS).read_bytes()}),
    "text as xls": lambda at: written(at / "a.xls", SALES.write_csv(separator="\t").encode("utf-16")),
    "HTML as xls": lambda at: written(at / "a.xls", f"<html><table>{tags(SALES, 'tr', '<td><b>{}</b></td>')}</table>"),
    "XML as xls": lambda at: written(
        at / "a.xls",
        f'<?xml version="1.0"?><Worksheet><Table>{tags(SALES, "Row", "<Cell><Data>{}</Data></Cell>")}</Table>',
    ),
    "a workbook as csv": lambda at: workbook(at / "a.xlsx", {"A": SALES}).rename(at / "a.csv"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_way_of_saving_gives_the_same_sales(form, tmp_path):
    same(read(FORMS[form](tmp_path)), read(SALES))


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(1, 10)), max_size=3), st.integers(1, 9))
def test_exports_of_any_spans_count_each_sale_once(spans, cut):
    parts = [
        SALES[: 12 * cut],
        *(SALES[12 * first : 12 * (first + weeks)] for first, weeks in spans),
        SALES[12 * cut :],
    ]
    same(read(parts), read(SALES))


def test_counts_take_their_dates_from_their_files_names(tmp_path):
    counts = SALES.select(
        "store", "style", "size", date=pl.col("week") + timedelta(6), closing_stock=pl.col("units") + 3
    )
    days = {
        f"inventory_{day}": part.drop("date").rename({"closing_stock": "On hand"})
        for (day,), part in counts.group_by("date")
    }
    same(read(SALES, folder(tmp_path / "stock", days)), read(SALES, [counts]))


def test_an_error_names_the_file_and_its_row(tmp_path):
    parts = MONTHS | {
        "Apr": MONTHS["Apr"].with_columns(units=pl.col("units").cast(pl.String).shift(-1, fill_value="x"))
    }
    with pytest.raises(InputError, match=r'Apr\.csv in a\.zip, row 49: units is "x"'):
        read(zipped(tmp_path / "a.zip", {f"{name}.csv": part.write_csv() for name, part in parts.items()}))


def test_two_versions_of_a_plan_are_not_added_up(tmp_path):
    curves, plan = pl.DataFrame({"size": ["S", "M"], "share": 1}), pl.DataFrame({"style": ["Tee"], "units": 10})
    book = workbook(tmp_path / "plan.xlsx", {"Jan v1": plan, "Jan v2": plan.with_columns(units=12)})
    with pytest.raises(AmbiguousInputError, match="several sheets"):
        buy(curves, book)
    parts = [plan, plan, pl.DataFrame({"Article": ["Cap"], "Qty": 4})]
    assert buy(curves, parts).table["units"].sum() == 14


def test_an_order_counts_from_the_last_export_that_has_it():
    lines = pl.DataFrame({"order": [1, 1, 2, 3], "customer": "a", "style": "Tee", "size": ["S", "M", "M", "L"]})
    lines = lines.with_columns(date=date(2026, 3, 2), outcome=pl.lit("kept"))
    later = lines[2:].with_columns(outcome=pl.lit("returned")).rename({"customer": "Email", "size": "Taille"})
    found = read_orders([lines[:3], later], None, ReadOptions()).frame
    assert found.select("size", "outcome").rows() == [
        ("S", "kept"),
        ("M", "kept"),
        ("M", "returned"),
        ("L", "returned"),
    ]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda at: written(at / "a.gz", gzip.compress(b" " * 9_000)), "unpacks to more"),
        (
            lambda at: zipped(at / "a.zip", {f"{n}.csv.gz": gzip.compress(b" " * 900) for n in range(9)}),
            "unpacks to more",
        ),
        (lambda at: written(at / "a.gz", gzip.compress(SALES.write_csv().encode())[:99]), "cut short"),
        (lambda at: zipped(at / "a.zip", {"photo.png": "x"}), "holds no table"),
        (lambda at: folder(at / "empty", {}), "holds no CSV"),
        (lambda at: written(at / "a.xls", "<html><body>Please sign in</body></html>"), "no table"),
    ],
)
def test_a_bad_archive_is_refused(make, message, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "unpacked", partial(files.unpacked, most=5_000))
    with pytest.raises(InputError, match=message):
        read(make(tmp_path))


@pytest.mark.parametrize("second", ["week,style,units,price,stock", "week,store,style,sku,units,stock,price"])
def test_a_second_table_is_named(second, write):
    with pytest.raises(InputError, match="row 8: another table starts"):
        read(write(f"{SALES[:6].write_csv()}{second}\n{','.join('1' * len(second.split(',')))}\n"))


@pytest.mark.parametrize(
    ("encoding", "stores"),
    [
        ("cp1252", ["A Coruña", "Køge"]),
        ("cp1252", ["Forlì", "Besançon"]),
        ("cp1251", ["Москва", "Казань"]),
        ("cp1253", ["Αθήνα", "Πάτρα"]),
    ],
)
def test_names_come_out_whole_in_the_usual_code_pages(encoding, stores, write):
    text = SALES.with_columns(pl.col("store").replace(["Leeds", "Köln"], stores)).write_csv()
    assert set(read(write(text, encoding=encoding))["store"]) == set(stores)


def units_of(sales, **options):
    return read_history(sales, options=ReadOptions(**options)).sales.load()["units"].sum()


def test_a_sheet_named_as_the_table_hides_no_other_part_or_version_of_it(tmp_path):
    leeds, others = SALES.filter(store="Leeds"), SALES.filter(store="Köln")
    same(read(workbook(tmp_path / "a.xlsx", {"Sales": leeds, "Online": others, "Forecast": SALES})), read(SALES))
    with pytest.raises(AmbiguousInputError, match="Sales, Sales FINAL"):
        read(workbook(tmp_path / "b.xlsx", {"Sales": leeds, "Sales FINAL": SALES}))
    with pytest.raises(AmbiguousInputError, match="Q2 2026"):
        read(workbook(tmp_path / "c.xlsx", MONTHS | {"Q2 2026": SALES.filter(pl.col("week").dt.month() > 3)}))


def test_a_summary_and_other_movements_in_the_folder_are_not_added_to_the_sales(tmp_path):
    months = SALES.group_by(pl.col("week").dt.truncate("1mo"), "store", "style", "size").agg(pl.sum("units"))
    others = dict.fromkeys(["returns", "transfers", "purchase_orders"], SALES.head(9).with_columns(units=50))
    same(read(folder(tmp_path / "all", {"lines": SALES, "months": months} | others)), read(SALES))
    totals = SALES.group_by("style", "size").agg(pl.sum("units"))
    with pytest.raises(InputError, match="running totals"):
        read(folder(tmp_path / "ytd", {"ytd 2026-03-31": totals, "ytd 2026-04-30": totals}))


@pytest.mark.parametrize("layout", ["%d-%m-%Y", "%m-%d-%Y", "%d.%m.%y", "%d%b%Y", "%Y%m%d_0630"])
def test_counts_take_their_dates_from_names_in_any_usual_form(tmp_path, layout):
    stock = SALES.rename({"units": "closing stock"})
    files = {f"stock {week:{layout}}": part.drop("week") for (week,), part in stock.group_by("week")}
    same(
        read(SALES, folder(tmp_path / "stock", files)),
        read(SALES, folder(tmp_path / "one", {"stock": stock.rename({"week": "date"})})),
    )


def test_an_order_line_counts_from_its_last_export_and_other_lines_add_up(tmp_path):
    lines = SALES.select(pl.exclude("week"), date="week", order=pl.int_range(pl.len()) // 4, status=pl.lit("paid"))
    later = lines[50:].with_columns(status=pl.lit("cancelled"))
    later = pl.concat([later.head(10), lines[60:]])
    assert units_of(folder(tmp_path / "again", {"1": lines[:70], "2": later})) == (
        SALES["units"].sum() - SALES[50:60]["units"].sum()
    )
    till = lines.with_columns(pl.col("order") + 1_000)
    assert units_of(folder(tmp_path / "tills", {"1": lines, "2": till})) == 2 * SALES["units"].sum()
    by_style = {style: part.with_columns(customer=pl.col("order") % 9) for (style,), part in lines.group_by("style")}
    assert read_orders(folder(tmp_path / "styles", by_style), None, ReadOptions()).frame.height == SALES.height


def test_two_versions_of_a_plan_or_a_count_are_refused_and_the_later_catalog_counts(tmp_path):
    curves = pl.DataFrame({"size": list("SML"), "share": [0.25, 0.5, 0.25]})
    plan = pl.DataFrame({"style": ["Tee", "Shirt"], "units": [40, 80]})
    count = pl.DataFrame({"style": "Tee", "size": list("SML"), "stock": 1})
    with pytest.raises(AmbiguousInputError, match=r"v1\.csv, row 2 and v2\.csv, row 2"):
        buy(curves, folder(tmp_path / "plans", {"v1": plan, "v2": plan.with_columns(units=60)}))
    with pytest.raises(AmbiguousInputError, match="two versions"):
        buy(curves, plan, stock=[count, count.with_columns(stock=2)])
    assert buy(curves, [plan[:1], plan[1:]]).table["units"].sum() == 120
    catalogs = [plan.select("style", group=pl.lit(name)) for name in ("Old", "New")]
    assert read_history(SALES, catalog=catalogs).sales.load()["@group"].unique().to_list() == ["New"]


@pytest.mark.parametrize("name", ["Vië Dîsâ-Maçrönö", "驾防感窖", "Tee 👩‍💻 ✅"])
def test_one_foreign_name_in_utf8_is_not_taken_for_another_encoding(tmp_path, name):
    rows = pl.concat([SALES] * 5).with_columns(note=pl.lit("<p>Plain</p>"))
    rows[0, "style"] = name
    assert name in read(folder(tmp_path / "sales", {"sales": rows}))["style"]
