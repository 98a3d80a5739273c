"""What goes in comes back: container, dtypes, index and observed cells."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from tables import correlated, imputer, people, punch

import cellfill

STEPS = np.random.default_rng(0).integers(0, 9, 40).tolist()
HOLES = np.arange(40) % 7 == 3
VALUES = {
    "whole": STEPS,
    "huge": [2**60 + 1 + 2**12 * k for k in STEPS],
    "real": [k / 7 for k in STEPS],
    "flag": [k > 3 for k in STEPS],
    "word": ["abc"[k // 3] for k in STEPS],
    "money": [Decimal(k) / 4 for k in STEPS],
    "day": [date(2020, 1, 1 + k) for k in STEPS],
    "moment": [datetime(2020, 3, 25 + k // 2, 2, 30) for k in STEPS],
    "instant": [datetime(2020, 3, 25 + k // 2, 1, 30, tzinfo=UTC) for k in STEPS],
    "clock": [time(k, 15) for k in STEPS],
    "span": [timedelta(hours=k) for k in STEPS],
}
NEAR = [k + 0.01 * i for i, k in enumerate(STEPS)]


def cells(name):
    return [None if hole else value for value, hole in zip(VALUES[name], HOLES, strict=True)]


def check(before, after):
    assert None not in after
    assert [a for a, hole in zip(after, HOLES, strict=True) if not hole] == [b for b in before if b is not None]


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        *[("whole", dtype) for dtype in ("UInt8", "Int64", "float32", "category", "int16[pyarrow]", "Sparse[float]")],
        *[("word", dtype) for dtype in ("str", "string", pd.CategoricalDtype(list("czba"), ordered=True))],
        *[(name, object) for name in VALUES],
        ("huge", "Int64"),
        ("real", "Float64"),
        ("flag", "boolean"),
        ("flag", "bool[pyarrow]"),
        ("money", pd.ArrowDtype(pa.decimal128(3, 2))),
        ("day", "date32[pyarrow]"),
        ("moment", "datetime64[s]"),
        ("moment", "datetime64[ns]"),
        ("instant", "datetime64[us, Europe/Paris]"),
        ("instant", pd.ArrowDtype(pa.timestamp("us", "Asia/Tokyo"))),
        ("span", "timedelta64[s]"),
    ],
    ids=str,
)
def test_pandas_dtypes(name, dtype):
    table = pd.DataFrame({"near": NEAR, "x": pd.Series(cells(name), dtype=dtype)})
    original = table.copy()
    filled = imputer().fit_transform(table)
    pd.testing.assert_frame_equal(table, original)
    pd.testing.assert_frame_equal(filled[~HOLES], table[~HOLES], check_exact=True)
    assert filled["x"].notna().all()
    assert {type(value) for value in filled["x"]} == {type(value) for value in table["x"][~HOLES]}


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        *[(name, None) for name in VALUES],
        ("whole", pl.UInt8),
        ("whole", pl.Int128),
        ("real", pl.Float32),
        ("word", pl.Categorical),
        ("word", pl.Enum(list("czba"))),
        ("instant", pl.Datetime("ns", "Europe/Paris")),
    ],
    ids=str,
)
def test_polars_dtypes(name, dtype):
    table = pl.DataFrame({"near": NEAR, "x": pl.Series(cells(name), dtype=dtype)})
    filled = imputer().fit_transform(table)
    assert filled.schema == table.schema
    check(table["x"].to_list(), filled["x"].to_list())


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        *[(name, None) for name in VALUES],
        ("whole", pa.uint8()),
        ("word", pa.string_view()),
        ("word", pa.dictionary(pa.int8(), pa.string())),
        ("word", pa.dictionary(pa.int8(), pa.string(), ordered=True)),
        ("whole", pa.dictionary(pa.int8(), pa.int64())),
        ("instant", pa.timestamp("s", "+02:00")),
        ("clock", pa.time32("s")),
    ],
    ids=str,
)
def test_arrow_dtypes(name, dtype):
    table = pa.table({"near": NEAR, "x": pa.array(cells(name), dtype)}, metadata={"source": "survey"})
    table = pa.concat_tables([table[:25], table[25:]])
    filled = imputer().fit_transform(table)
    assert filled.schema.equals(table.schema, check_metadata=True)
    check(table["x"].to_pylist(), filled["x"].to_pylist())


def test_every_library_gets_the_same_fills():
    table = punch(people().drop(columns="stage"))
    expected = imputer().fit_transform(table)
    for other in pl.from_pandas(table), pa.Table.from_pandas(table):
        filled = imputer().fit_transform(other).to_pandas()
        assert filled.astype(object).equals(expected.astype(object))


def test_nan_is_a_hole_in_polars_and_arrow():
    cells = {"a": [1.0, float("nan"), None, 1.0]}
    assert imputer().fit_transform(pl.DataFrame(cells))["a"].to_list() == [1.0] * 4
    assert imputer().fit_transform(pa.table(cells))["a"].to_pylist() == [1.0] * 4


def test_arrays_keep_their_dtype():
    values = punch(correlated().to_numpy())
    assert imputer().fit_transform(values.astype("float32")).dtype == "float32"
    assert imputer().fit_transform(np.ones((3, 2), "uint8")).dtype == "uint8"
    assert imputer().fit_transform([["a", 1], ["a", np.nan], [None, 1]]).tolist() == [["a", 1]] * 3
    masked = imputer().fit_transform(np.ma.masked_equal([[7], [-99], [7]], -99))
    assert masked.tolist() == [[7]] * 3


@pytest.mark.parametrize("cell", [2**60 + 1, "word", True, np.float32(0.5), np.datetime64("2020-01-01", "ns")])
def test_masked_arrays_keep_their_cells(cell):
    table = np.ma.array(np.full((3, 2), cell), mask=[[0, 0], [1, 1], [0, 0]], hard_mask=True)
    filled = imputer(columns={1: cellfill.Column(fill=False)}).fit_transform(table)
    assert filled.dtype == (object if cell == "word" else table.dtype)
    assert filled[::2].tolist() == table[::2].tolist()
    assert (filled.mask[1].tolist(), table.mask[1].tolist()) == ([False, True], [True, True])
    assert imputer(add_indicator=True).fit_transform(np.ma.masked_equal([[7], [0]], 0)).tolist() == [[7, 0], [7, 1]]


@pytest.mark.parametrize("hole", [np.float64("nan"), np.float32("nan"), np.datetime64("NaT", "s"), pd.NaT, pd.NA])
def test_every_spelling_of_a_hole_among_objects(hole):
    table = pd.DataFrame({"x": pd.Series(["a", "a", hole], dtype=object)})
    assert imputer().fit_transform(table)["x"].tolist() == ["a"] * 3


def test_flags_fitted_as_numbers_fill_booleans_with_booleans():
    fitted = imputer().fit(pd.DataFrame({"x": [1.0, 1.0, 0.0]}))
    assert fitted.transform(pd.DataFrame({"x": [False, None]}))["x"][1] is True


def test_a_date_never_overflows_nanoseconds():
    days = [pd.Timestamp(2020, 1, 1) if i % 3 else pd.Timestamp.max.floor("D") for i in range(60)]
    table = punch(pd.DataFrame({"until": days}, dtype="datetime64[ns]"))
    assert imputer().fit(table).interval(table, 0.99)[1]["until"].max() == max(days)


def test_the_fit_does_not_share_memory_with_its_input():
    values = punch(correlated().to_numpy())
    fitted = imputer().fit(values)
    assert not np.shares_memory(fitted.filler_.support.values, values)
    assert not np.shares_memory(fitted.transform(values), values)


@pytest.mark.parametrize(
    "index",
    [np.arange(150)[::-1], np.zeros(150), pd.MultiIndex.from_product([range(50), list("abc")], names=["i", "k"])],
    ids=["reversed", "duplicated", "levels"],
)
def test_rows_stay_aligned_under_any_index(index):
    table = punch(people())
    expected = imputer().fit_transform(table).set_axis(index)
    pd.testing.assert_frame_equal(imputer().fit_transform(table.set_axis(index)), expected)


@pytest.mark.parametrize("names", [[3, 2, 1, 0], pd.MultiIndex.from_product([["u", "v"], [1, 2]])], ids=str)
def test_column_names_need_not_be_text(names):
    table = punch(correlated()).set_axis(names, axis=1)
    filled = imputer(columns={names[0]: cellfill.Column(fill=False)}).fit_transform(table)
    assert filled.columns.equals(table.columns)
    assert imputer().fit(table).report_[names[0]].holes == table[names[0]].isna().sum()
    assert filled.isna().any().tolist() == [True, False, False, False]


@pytest.mark.parametrize("values", [[[1], None, [2, 3]], pd.period_range("2020", periods=3).insert(1, None)[:3]])
def test_other_types_pass_through(values):
    table = pd.DataFrame({"x": values, "y": [1.0, None, 1.0]})
    fitted = imputer().fit(table)
    pd.testing.assert_frame_equal(fitted.transform(table), table.assign(y=1.0))
    assert fitted.report_["x"].kind == "other"


def test_interval_labels_survive():
    table = correlated()
    table["band"] = punch(pd.cut(table["a"], 3))
    filled = imputer().fit_transform(table)
    assert filled["band"].dtype == table["band"].dtype
    assert (filled["band"] == pd.cut(table["a"], 3)).mean() > 0.95


def test_labels_align_by_name_and_new_ones_are_kept():
    fitted = imputer().fit(people())
    batch = people(3).assign(age=[25, 65, 65], pay=[1000.0, 2600, 2600], owner=[False, True, True], stage=None)
    batch = batch.assign(hired=pd.NaT, job=pd.Categorical([None, "chief", None], ["lead", "chief"]))
    filled = fitted.transform(batch)
    assert filled["job"].tolist() == ["clerk", "chief", "lead"]
    assert filled["job"].cat.categories.tolist() == ["lead", "chief", "clerk"]
    enum = fitted.transform(pl.from_pandas(batch).with_columns(pl.col("job").cast(pl.Enum(["lead", "chief"]))))
    assert enum["job"].to_list() == ["clerk", "chief", "lead"]


@pytest.mark.parametrize(("library", "hole"), [(pd.DataFrame, np.nan), (pd.DataFrame, None), (pl.DataFrame, None)])
def test_a_single_row_has_no_dtype_where_it_has_holes(library, hole):
    table = people()
    row = {name: [hole] for name in table} | {"pay": [2700.0]}
    filled = imputer(recipe="fast").fit(table).transform(library(row))
    assert (filled["stage"][0], filled["job"][0], filled["owner"][0]) == ("late", "lead", True)
    assert filled["age"][0] in range(50, 73)
    assert filled["hired"][0].year < 2005


def test_a_fill_never_overflows_its_dtype():
    table = pd.DataFrame({"x": np.arange(250.0), "y": pd.array(range(250), "UInt8")})
    batch = pd.DataFrame({"x": [999.0], "y": pd.array([None], "UInt8")})
    assert imputer().fit(table).transform(batch)["y"].tolist() == [255]


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_local_midnights_stay_midnights_across_daylight_saving(convert):
    days = pd.date_range("2021-01-01", periods=300, tz="Europe/Paris").to_series().reset_index(drop=True)
    table = pd.DataFrame({"day": days.mask(days.index % 7 == 3), "sold": days.index + np.tile([0, 0.8, -1.1], 100)})
    filled = imputer().fit_transform(convert(table))
    filled = (filled if convert is pd.DataFrame else filled.to_pandas())["day"]
    assert (filled == filled.dt.normalize()).all()
    assert (filled - days).abs().max() < pd.Timedelta(days=3)


def test_local_midnights_keep_a_bound_in_a_season_never_seen():
    days = pd.date_range("2021-01-01", periods=150, tz="Europe/Paris").to_series().reset_index(drop=True)
    table = pd.DataFrame({"start": days - pd.Timedelta(hours=22), "day": days.mask(days.index > 70)})
    table.loc[table.index % 9 == 8, ["start", "day"]] = [table["start"].max(), pd.NaT]
    filled = imputer(columns={"day": cellfill.Column(min="start")}).fit_transform(table)
    assert (filled["day"] == filled["day"].dt.normalize()).all()
    assert (filled["day"] >= filled["start"]).all()
