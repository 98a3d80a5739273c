"""Invariants over generated tables: any mix of dtypes, down to one row or column, with any holes."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import cellfill

CELLS = {
    "float64": st.floats(allow_nan=False),
    "Float64": st.floats(0, 1e6),
    "float32": st.floats(-100, 100, width=32),
    "Int64": st.integers(-(2**63), 2**63 - 1),
    "UInt8": st.integers(0, 255),
    "boolean": st.booleans(),
    "str": st.text("ab é", max_size=2),
    "category": st.sampled_from(["u", "v", "w"]),
    "ordered": st.sampled_from(["low", "high"]),
    "datetime64[us]": st.datetimes(),
    "timedelta64[s]": st.integers(-(10**6), 10**6).map(lambda seconds: pd.Timedelta(seconds=seconds)),
}
LIBRARIES = {"pandas": pd.DataFrame.copy, "polars": pl.from_pandas, "arrow": pa.Table.from_pandas}


@st.composite
def tables(draw):
    rows, columns = draw(st.sampled_from([1, 2, 7, 40])), {}
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    for j, name in enumerate(draw(st.lists(st.sampled_from(list(CELLS)), min_size=1, max_size=5))):
        pool, rate = draw(st.lists(CELLS[name], min_size=1, max_size=8)), draw(st.sampled_from([0.3, 0, 0.8, 1]))
        dtype = pd.CategoricalDtype(["low", "high"], ordered=True) if name == "ordered" else name
        values = pd.Series([pool[i] for i in rng.integers(len(pool), size=rows)], dtype=dtype)
        columns[f"c{j}"] = values.mask(rng.random(rows) < rate)
    return pd.DataFrame(columns)


def as_lists(table):
    table = pa.Table.from_pandas(table) if isinstance(table, pd.DataFrame) else pa.table(table)
    return table.schema.types, table.to_pydict()


@pytest.mark.filterwarnings("ignore::cellfill.FillWarning")
@settings(max_examples=120, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(tables(), st.sampled_from(list(LIBRARIES)), st.sampled_from(["auto", "fast"]), st.booleans())
def test_invariants(source, library, recipe, draws):
    table = LIBRARIES[library](source)
    types, before = as_lists(table)
    fitted = cellfill.Imputer(recipe=recipe, random_state=0).fit(table)
    filled = fitted.sample(table, 1, sweeps=1)[0] if draws else fitted.transform(table)
    assert type(filled) is type(table)
    assert as_lists(table) == (types, before)
    assert as_lists(filled)[0] == types
    for name, after in as_lists(filled)[1].items():
        pairs, column = list(zip(before[name], after, strict=True)), fitted.report_[name]
        observed, fills = [old for old, _ in pairs if old is not None], [new for old, new in pairs if old is None]
        assert [repr(new) for old, new in pairs if old is not None] == list(map(repr, observed))
        if not column.filled:
            assert column.kind in ("empty", "id")
            assert set(fills) <= {None}
        elif column.kind in ("category", "ordered", "boolean"):
            assert set(fills) <= set(observed) | {False, True, "low", "high"}
        elif column.kind in ("number", "integer"):
            finite = [value for value in observed if np.isfinite(float(value))]
            assert all(np.isfinite(float(fill)) for fill in fills)
            assert min(finite) < 0 or min(fills, default=0) >= 0
            assert any(value % 1 for value in finite) or not any(fill % 1 for fill in fills)
        else:
            assert None not in fills
