import polars as pl
import pytest
from hypothesis import settings

import sizerun
from sizerun.cli import main
from sizerun.sample import ChainSettings, WebshopSettings, simulate_chain, simulate_webshop

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def chain():
    return simulate_chain(ChainSettings(groups=3, styles=12, stores=16, rate=4, seed=3))


@pytest.fixture(scope="session")
def sales(chain):
    """The chain's cells, with plain text for labels."""
    return chain.sales.cast({pl.Categorical: pl.String})


@pytest.fixture(scope="session")
def fitted(sales):
    return sizerun.fit_curves(sales)


@pytest.fixture(scope="session")
def webshop():
    shop = simulate_webshop(WebshopSettings(customers=1_500, orders=14_000, styles=100, queries=600, seed=5))
    return type(shop)(*(table.cast({pl.Categorical: pl.String}) for table in vars(shop).values()))


@pytest.fixture(scope="session")
def advisor(webshop):
    from sizerun.advisor import Advisor

    return Advisor.fit(webshop.orders, webshop.catalog)


@pytest.fixture
def run(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, "".join(capsys.readouterr())

    return run


@pytest.fixture
def write(tmp_path):
    def write(text, name="sales.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


@pytest.fixture(scope="session")
def said():
    """All of a result's notes, as one text."""
    return lambda result: " ".join(note.text for note in result.notes)
