import numpy as np
import polars as pl
import pytest


@pytest.fixture
def values():
    """Six columns that share one factor."""
    rng = np.random.default_rng(0)
    return rng.normal(size=(200, 1)) + 0.4 * rng.normal(size=(200, 6))


@pytest.fixture
def folder(tmp_path, values):
    """A board of two complete tables: one numeric with a target, one mixed without."""
    board = tmp_path / "board"
    board.mkdir()
    frame = pl.DataFrame(values, list("abcdef"), orient="row")
    frame.select("a", "b", "c", target=(pl.col("d") > 0).cast(int)).write_csv(board / "numbers.csv")
    size = pl.when(pl.col("f") > 0.5).then(pl.lit("large")).when(pl.col("f") > -0.5).then(pl.lit("None"))
    frame.select("d", "e", size=size.otherwise(pl.lit("small"))).write_csv(board / "mixed.csv")
    return board
