"""A size chart gives the same sizes however a shop has laid it out."""

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from sizerun.errors import InputError
from sizerun.io import read_charts
from sizerun.io.cells.bodies import read_bodies
from sizerun.settings.reading import ReadOptions
from sizerun.sizes import parse_size
from sizerun.sizes.bodies import CHEST, HEIGHT, WEIGHT
from sizerun.sizes.countries import converted
from sizerun.sizes.garments import Garment


def charts(source):
    return read_charts(source, ReadOptions())[0]


@pytest.mark.parametrize(
    "text",
    [
        "size,chest_cm\nS,84-91\nM,92-99\nL,100-107\n",
        "Our size guide\n\nGröße;Brustumfang (cm);Notiz\nL;100 – 107;x\nS;84 – 91;\nM;92 – 99;\n",
        'Size,Bust\nSmall,33-36"\nMedium,36-39"\nLarge,39¼ - 42 1/4"\n',
        "Size,Chest,Length\nS,33 to 36,27\nM,36 to 39,28\nL,39 to 42,29\n",
        "size,Chest min (cm),Chest max (cm),Chest (in)\nS,84,91,33-36\nM,92,99,36-39\nL,100,107,39-42\n",
        "Size,S,M,L\nUK,10,12,14\nChest (cm),84-91,92-99,100-107\nSleeve,60,61,62\n",
        "Size,S,M,L\nWidth (in),18.8,20.4,22\nLength (in),27,28,29\n",
        ",S,M,L\nChest,87.5,95.5,103.5\n",
        "size,chest_cm,measures\nS,95.5,garment\nM,103.5,\nL,111.5,\n",
        "Size,Width (in),Length (in)\nS,18.8,27\nM,20.4,28\nL,22,29\n",
        "size,chest_cm,measures\nS,47.75,garment\nM,51.75,garment\nL,55.75,garment\n",
    ],
)
def test_any_usual_layout_puts_a_body_in_the_same_size(text, write):
    (chart,) = charts(write(text))
    steps = chart.lines[CHEST].step_of(np.array([85.0, 90, 93, 98, 101, 106]) + chart.ease(CHEST, Garment()))
    assert (chart.sizes, steps.round().tolist()) == (list(map(parse_size, "SML")), [0, 0, 1, 1, 2, 2])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("size,length\nS,60\nM,62\n", "no column is a measurement"),
        ("size,chest_cm\nS,84-91\nM,lots\n", 'row 3: chest_cm is "lots"'),
        ("size,chest_cm\nS,88\nM,69\nL,104\n", "row 3: the chest of M is less than that of S"),
        ("size,chest_cm\nS,88\nM,96\n\nsize,chest_cm\nS,94\nM,102\n", "size S has come before"),
        ("size,chest_cm\nS,46\nM,50\nL,54\n", "flat widths"),
    ],
)
def test_a_chart_that_cannot_be_right_is_refused(text, message, write):
    with pytest.raises(InputError, match=message):
        charts(write(text))


def test_merged_cells_and_the_names_of_sheets_say_what_a_chart_is_for(write, tmp_path):
    merged = charts(write("Brand,Gender,Size,Chest\nAcme,F,S,86\n,,M,94\nAcme,M,S,92\n,,M,100\n"))
    assert [tuple(one.scope) for one in merged] == [(None, "Acme", None, "women"), (None, "Acme", None, "men")]
    with xlsxwriter.Workbook(tmp_path / "guide.xlsx") as book:
        pl.DataFrame({"size": ["S", "M"], "chest": [86, 94]}).write_excel(book, "Women's tops")
        pl.DataFrame({"EU": [38, 39], "Foot length (mm)": [240, 247]}).write_excel(book, "Shoes")
    assert [(one.scope[2:], one.labels) for one in charts(tmp_path / "guide.xlsx")] == [
        (("tops", "women"), ["S", "M"]),
        (("Shoes", None), ["EU 38", "EU 39"]),
    ]


@pytest.mark.parametrize(
    "typed",
    [
        {"height_cm": 170, "weight_kg": 65},
        {"Height": "5'7\"", "Weight": 143},
        {"height": "1,70 m", "weight": "10 st 3"},
        {"height_in": 67, "weight": 65},
        {"Body height": 170, "Weight (lbs)": "143"},
    ],
)
def test_a_body_is_the_same_in_any_unit(typed):
    assert read_bodies(pl.DataFrame([typed]), 1)[0, [HEIGHT, WEIGHT]] == pytest.approx([170, 65], abs=0.3)


@pytest.mark.parametrize(
    ("worn", "run", "garment", "home", "expected"),
    [
        ("UK 14", "0 2 4 6", Garment("whole"), None, 10),
        ("US 10", "36 38 40", Garment("whole", "women"), "FR", 44),
        ("EU 40", "8 10 12", Garment("whole"), "UK", 12),
        ("EU 40", "8 10 12", Garment("whole"), None, None),
        ("UK 8", "40 41 42", Garment("feet"), None, 42),
        ("US 9", "40 41 42", Garment("feet", "men"), None, 42),
        ("US 9", "40 41 42", Garment("feet"), None, None),
        ("EU 50", "S M L", Garment("outer", "men"), None, 0.25),
        ("UK 12", "26 28 30 32", Garment("lower"), "UK", None),
        ("UK 12", "S M L", Garment("upper", "children"), "UK", None),
    ],
)
def test_a_size_is_converted_by_the_usual_table_or_not_at_all(worn, run, garment, home, expected):
    size = converted(parse_size(worn), list(map(parse_size, run.split())), garment, home)
    assert (size and size.position) == expected
