import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sizerun.io.cells.lists import split_sizes
from sizerun.sizes import looks_like_date, order_sizes, parse_size, read_sizes, split_systems
from sizerun.sizes.embedded import split_skus, split_title

LADDERS = [
    "3XS|XX-Small|XS|Small|med|L|Extra Large|2XL|XXXL|4XL|10XL",
    "XS/S|S-M|Medium/Large|L/XL",
    "XL|1X|2X|3X",
    "000|00|0|2|4|08|10|12",
    "37|37 1/3|37,5|37⅔|38|38+|39",
    "35-36|37/38|39 - 40",
    "28x30|W28 L32|30/30|30/32|3034|32W 30L",
    "32A|32B|32DD|34AA|34A|34D|34DD|34DDD|34F|36B",
    "Preemie|NB|0-3M|3-6 months|9M|12M|18-24M|2T|3T|4 years|5-6Y",
    "92|98|104|110/116|122",
    "PXS|Petite Small|PM|LP",
    "MT|Large Tall|XLT|2XLT",
    "UK 6|UK8|10 UK|uk 12",
    "S (34/36)|M (38/40)|L (42/44)",
    "11K|12K|13K|1|2",
    "5|6|6X|7",
]


@pytest.mark.parametrize("ladder", LADDERS)
def test_sizes_are_ordered_as_a_person_would(ladder):
    labels = ladder.split("|")
    assert len(set(read_sizes(labels).values())) == len(labels)
    assert order_sizes(random.Random(0).sample(labels, len(labels))) == labels


@pytest.mark.parametrize(
    "spellings",
    [
        "2XL|XXL|xx-large|XX Large|2X-Large|ＸＸＬ",
        "M|m|Medium|Meidum|Size M|M Regular",
        "38.5|38,5|38 1/2|38½|38+|38.50",
        "38 2/3|38⅔|38.67",
        "8|08|8.0|Size 8|Gr. 8",
        "EU 38|European 38|38 EUR|eu38|38 (EU)|38",
        "32x34|W32 L34|32W/34L|32 X 34|32/34|3234",
        "3-6M|3-6 months|3m-6m|3/6 mois",
        "One Size|OS|O/S|Free|ONESIZE|TU",
        "M (38/40)|Medium (38-40)|M",
        "S/M|S-M|Small/Medium",
    ],
)
def test_spellings_of_one_size_merge(spellings):
    assert len(set(read_sizes(spellings.split("|")).values())) == 1


@pytest.mark.parametrize(
    "labels",
    ["L (152-158)|L (40/42)", "UK 8|US 8|8", "French 38|Italian 38", "24M|2T|2Y", "34DD|34E", "2X|2XL", "S|S-M|PS"],
)
def test_different_sizes_never_merge(labels):
    assert len(set(read_sizes(labels.split("|")).values())) == labels.count("|") + 1


def test_a_bare_number_is_a_countrys_size_only_if_one_style_has_both():
    apart, together = (read_sizes(["8", "UK 8"], lambda s=styles: s) for styles in ([["8"], ["UK 8"]], [["8", "UK 8"]]))
    assert apart["8"] != apart["UK 8"]
    assert together["8"] == together["UK 8"]


@pytest.mark.parametrize(
    ("styles", "systems"),
    [
        ("S M|38 40", ["S M", "38 40"]),
        ("S M M/L", ["S M M/L"]),
        ("S M|S/M L/XL", ["S M", "S/M L/XL"]),
        ("8 10 12|28 30", ["8 10 12", "28 30"]),
        ("24 30|35 40", ["24 30 35 40"]),
        ("S M Powder", ["S M Powder"]),
        ("L(152-158)|L(40/42)", ["L(152-158)", "L(40/42)"]),
    ],
)
def test_a_group_is_cut_into_its_size_systems(styles, systems):
    labels = styles.replace("|", " ").split()
    runs = [[labels.index(label) for label in style.split()] for style in styles.split("|")]
    found = split_systems([parse_size(label) for label in labels], runs)
    assert [" ".join(labels[at] for at in members) for _, members in found] == systems


@pytest.mark.parametrize(
    ("styles", "system"),
    [
        ("7M 9M 7W 9W", "number"),
        ("8.5M 9M", "number"),
        ("7M 9M 7W|NB 0-3M", "number"),
        ("6M 9M 12M", "age"),
        ("6M 9M 12M|12W 14W", "age"),
        ("9M 12M 18M|9W", "age"),
        ("NB 6M 9M|9W", "age"),
    ],
)
def test_m_is_a_width_among_shoes_and_months_among_babies(styles, system):
    runs = [style.split() for style in styles.split("|")]
    assert read_sizes({label for run in runs for label in run}, lambda: runs)["9M"].system == system


@pytest.mark.parametrize(
    ("cell", "sizes"),
    [
        ("4,4.5,5,5.5,6", "4|4.5|5|5.5|6"),
        ("4,4½,5,5½", "4|4½|5|5½"),
        ("3-4,4-5,5-6", "3-4|4-5|5-6"),
        ("7,7,5,8", "7|7,5|8"),
        ("XS-XL", "XS|S|M|L|XL"),
        ("Small to 3XL", "S|M|L|XL|2XL|3XL"),
        ("XXS - S, 1X", "XXS|XS|S|1X"),
        ("S-M", "S-M"),
        ("S/L", "S/L"),
        ("35-36", "35-36"),
        ("XS-M, L-XXL", "XS-M|L-XXL"),
    ],
)
def test_a_cell_gives_the_sizes_that_it_lists_or_spans(cell, sizes):
    assert split_sizes(cell) == sizes.split("|")


def test_a_label_that_excel_made_a_date_is_known_for_one():
    assert all(map(looks_like_date, ["4-Mar", "Oct-12", "2026-10-12 00:00:00", "10/12/2026", "45577"]))
    assert not any(map(looks_like_date, ["10-12", "3/4", "3432", "Marine"]))


def test_a_size_is_found_in_a_title_wherever_it_stands():
    assert split_title("Cap - Black/White / L/XL") == ("Cap", "Black/White", "L/XL")
    assert split_title("Jean - 32 / Indigo") == ("Jean", "Indigo", "32")
    assert split_title("Jean - 32 / 34 / Raw") == ("Jean", "Raw", "32x34")
    assert split_title("Wrap Dress - Linen - 08") == ("Wrap Dress - Linen", None, "08")
    assert split_title("Crew Tee (Navy, X-Large)") == ("Crew Tee", "Navy", "X-Large")
    assert split_title("Gift Card - $50.00").size is None


def test_serial_numbers_are_not_taken_for_sizes():
    assert split_skus([f"SKU-{number:04}" for number in range(20)]) == {}
    assert split_skus([f"SKU-{number}" for number in range(200)]) == {}
    assert split_skus(["AB-12-38", "XDG39"]) == {"AB-12-38": ("AB-12", None, "38"), "XDG39": ("XDG", None, "39")}


@given(st.lists(st.text("0123456789xXSMLWTP/-.,()+½ eukm", max_size=12) | st.text(max_size=200), max_size=8))
def test_any_labels_are_ordered_the_same_from_any_start(labels):
    sizes = read_sizes(labels)
    assert [sizes[label] for label in order_sizes(labels)] == [sizes[label] for label in order_sizes(labels[::-1])]
