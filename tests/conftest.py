import polars as pl
import pytest
from hypothesis import settings

from sizerun import fit_curves
from sizerun.sample import ChainSettings, simulate_chain

settings.register_profile("quick", max_examples=60, deadline=None, derandomize=True, database=None)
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
    return fit_curves(sales)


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
