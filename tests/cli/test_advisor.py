import polars as pl
import pytest


def test_a_shopify_shop_trains_and_gets_advice(run, webshop, tmp_path):
    lines = webshop.orders.filter(pl.col("outcome").ne_missing("cancelled")).with_columns(
        order=pl.format("#{}", pl.struct("date", "customer").rank("dense")), sku=pl.format("{}-{}", "style", "size")
    )
    first = pl.col("order").is_first_distinct()
    lines.sort("order").select(
        pl.col("order").alias("Name"),
        pl.format("{}@example.com", "customer").alias("Email"),
        pl.when(first).then(pl.lit("paid")).alias("Financial Status"),
        pl.format("{} 10:00:00 +0100", "date").alias("Created at"),
        pl.lit(1).alias("Lineitem quantity"),
        pl.format("{} - {}", "style", "size").alias("Lineitem name"),
        pl.col("sku").alias("Lineitem sku"),
    ).write_csv(tmp_path / "orders.csv")
    reasons = {"too_small": "Size was too small", "too_large": "Size was too large", "returned": "Changed my mind"}
    back = lines.filter(pl.col("outcome").is_in(list(reasons)))
    back.select("order", "sku", pl.col("outcome").replace(reasons).alias("Return reason")).write_csv(
        tmp_path / "back.csv"
    )
    webshop.queries.with_columns(customer=pl.format("{}@example.com", "customer")).write_csv(tmp_path / "asked.csv")

    model, out = tmp_path / "model", tmp_path / "advice.xlsx"
    code, said = run(
        "advisor",
        "train",
        tmp_path / "orders.csv",
        "--returns",
        tmp_path / "back.csv",
        "--members",
        1,
        "--epochs",
        5,
        "-o",
        model,
    )
    assert (code, "recommended a size" in said, "@" in said) == (0, True, False)
    assert run("advisor", "predict", model, tmp_path / "asked.csv", "-o", out)[0] == 0
    advice = pl.read_excel(out)
    assert (advice["size"] == webshop.queries["true_size"]).mean() > 0.4  # a guess gets 0.25
    assert advice["reason"].str.contains("was too small for you").any()


def test_history_replaces_the_models_own(run, advisor, webshop, tmp_path):
    advisor.save(tmp_path / "model")
    line = webshop.orders.filter(outcome="kept").drop_nulls("customer").head(1)
    line.with_columns(customer=pl.lit("other")).write_csv(tmp_path / "history.csv")
    pl.concat([line, line.with_columns(customer=pl.lit("other"))]).select("customer", "style").write_csv(
        tmp_path / "q.csv"
    )
    files = [tmp_path / "model", tmp_path / "q.csv", "--history", tmp_path / "history.csv", "-o", tmp_path / "out.csv"]
    assert run("advisor", "predict", *files)[0] == 0
    assert pl.read_csv(tmp_path / "out.csv")["reason"].str.contains("ou kept").to_list() == [False, True]


@pytest.mark.parametrize("command", ["train", "evaluate", "audit", "flags"])
def test_a_bad_row_is_named_and_nothing_is_written(run, write, tmp_path, command):
    orders = write(
        "customer,style,size,date,outcome\na,tee,M,2026-01-05,kept\nb,tee,S,2026-01-06,eaten\n", "orders.csv"
    )
    code, said = run("advisor", command, orders, "-o", tmp_path / ("model" if command == "train" else "out.csv"))
    assert (code, "row 3" in said, "eaten" in said) == (1, True, True)
    assert [path.name for path in tmp_path.iterdir()] == ["orders.csv"]
