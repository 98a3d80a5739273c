import polars as pl
import pytest

from cellfill.files import Reading, read


@pytest.fixture
def saved(tmp_path):
    def save(text, name="in.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


@pytest.fixture
def opened(saved):
    def open_table(source, **reading):
        with read(saved(source) if isinstance(source, str) else source, Reading(**reading)) as table:
            return table

    return open_table


@pytest.fixture
def refill(opened, tmp_path):
    """Write a copy whose holes hold the given values, so that writing is tested apart from the model."""

    def write(source, fills, name="out.csv", **reading):
        table = opened(source, **reading)
        with table.writer(tmp_path / name) as write:
            for part in table.parts():
                values = part.values
                write(
                    part, values.with_columns(pl.col(c).fill_null(pl.lit(v, values[c].dtype)) for c, v in fills.items())
                )
        return tmp_path / name

    return write
