import numpy as np
import polars as pl
import pytest


@pytest.fixture
def data(tmp_path, monkeypatch):
    """data.csv in the working folder, where y follows x and `size` says which half x is in. Gives the true table."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    x = rng.normal(10, 2, 120).round(1)
    truth = pl.DataFrame(
        {"x": x, "y": (2 * x + rng.normal(0, 0.3, 120)).round(1), "size": np.where(x > 10, "Big", "Small")}
    )
    row = pl.int_range(pl.len())
    truth.with_columns(pl.when(row % 7 != 1).then("y"), pl.when(row % 11 != 2).then("size")).write_csv("data.csv")
    return truth
