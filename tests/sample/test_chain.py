import polars as pl
import pytest

from sizerun.sample import ChainSettings, simulate_chain


@pytest.mark.parametrize("replenish", [False, True])
def test_every_shopper_buys_or_is_lost_and_only_for_want_of_stock(replenish):
    chain = simulate_chain(ChainSettings(groups=1, rate=5, replenish=replenish))
    rows = chain.cells.group_by("style", "store", "week").agg(pl.sum("units", "lost", "demand"))
    assert (rows["units"] + rows["lost"] == rows["demand"]).all()
    assert chain.cells.filter(pl.col("units") > pl.col("stock")).is_empty()
    assert chain.cells.filter(pl.col("lost") > 0, pl.col("units") < pl.col("stock")).is_empty()
    wanted = chain.cells.group_by("size", maintain_order=True).agg(pl.sum("demand"))["demand"]
    assert (wanted / wanted.sum()).to_list() == pytest.approx(chain.curves["share"].to_list(), abs=0.006)
