import numpy as np
import polars as pl
import pytest


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    x = random.normal(size=(1_500, 2)).round(3)
    return pl.DataFrame(x, ["spend", "visits"]).with_columns(
        market=random.choice(["DE", "FR"], 1_500),
        day=np.datetime64("2026-01-01") + np.arange(1_500) // 5,
        churned=np.where(2 * x[:, 0] + random.logistic(size=1_500) > 3, "Yes", "No"),
    )


def tune(run, path, *options):
    return run("weights", "tune", path, "--target", "churned", "--max-fits", 7, *options)


def test_a_file_as_people_save_it_gets_the_same_weights(run, table, write, tmp_path):
    typed = table.with_columns(
        churned=pl.when(pl.col("visits") > 1).then(pl.col("churned").str.to_lowercase()).otherwise("churned")
    )
    german = typed.write_csv(separator=";", decimal_comma=True, date_format="%d.%m.%Y").replace("\n", "\n;;;;\n", 2)
    found = []
    for text in (table.write_csv(), f"Customers\n\n{german}"):
        options = [
            "--metric",
            "recall",
            "--over",
            "worst",
            "--group",
            "Market",
            "--date",
            "day",
            "--overall-slack",
            0.1,
        ]
        code, said = tune(run, write(text), *options, "-o", tmp_path / "out.csv", "--report", tmp_path / "out.html")
        assert (code, "Adopted" in said, "group DE, label Yes" in said) == (0, True, True)
        found.append(pl.read_csv(tmp_path / "out.csv")["weight"])
    assert found[1].to_numpy() == pytest.approx(found[0].to_numpy(), rel=0.01)
    assert found[0].filter(table["churned"] == "Yes").mean() > 1.5
    assert "What went up" in (tmp_path / "out.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--metric", "mae", "--target", "market"], "holds text"),
        (["--metric", "luck"], "Choose from"),
        (["--metric", "precision@3"], "--query"),
        (["--metric", "f1", "--group", "land"], "is not a column"),
    ],
)
def test_a_wrong_option_is_explained(run, table, write, options, message):
    code, said = tune(run, write(table.write_csv()), *options)
    assert (code, message in said) == (1, True)


def test_a_word_among_numbers_is_named_with_its_row(run, table, write):
    text = table.cast(pl.String).with_columns(
        spend=pl.when(pl.int_range(pl.len()) == 7).then(pl.lit("lots")).otherwise("spend")
    )
    assert 'row 9: spend is "lots"' in tune(run, write(text.write_csv()), "--metric", "f1")[1]
