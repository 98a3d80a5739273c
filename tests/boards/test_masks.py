from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import cellfill
from cellfill.boards.masks import MECHANISMS, make_mask


def hide(values, mechanism, rate=0.2, seed=0):
    return make_mask(values, mechanism, rate, np.random.default_rng(seed))


@pytest.mark.parametrize("mechanism", MECHANISMS)
@pytest.mark.parametrize("width", [2, 7])
@pytest.mark.parametrize("rate", [0, 0.1, 0.5])
def test_the_rate_is_a_share_of_all_cells(mechanism, width, rate):
    values = np.random.default_rng(1).normal(size=(2000, width))
    assert hide(values, mechanism, rate).mean() == pytest.approx(rate, abs=0.02)


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_holes_constants_and_infinities_are_tolerated(values, mechanism):
    values[:50, 0], values[:, 1], values[:, 2], values[3, 3] = np.nan, np.nan, 7, np.inf
    mask = hide(values, mechanism)
    assert mask.any()
    assert not mask[np.isnan(values)].any()


@pytest.mark.parametrize("width", [4, 5])
def test_mar_hides_a_column_where_its_partner_is_lowest(width):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(100, width))
    values[:, 2:4] = values[:, :2] + [0.1, 0.5] * rng.normal(size=(100, 2))
    mask = hide(values, "MAR")
    for group in ([0, 2, 4] if width == 5 else [0, 2]), [1, 3]:
        (cause,) = [j for j in group if not mask[:, j].any()]
        for j in set(group) - {cause}:
            assert values[mask[:, j], cause].max() < values[~mask[:, j], cause].min()


def test_logistic_holes_follow_the_whole_columns_alone():
    values = np.random.default_rng(0).normal(size=(3000, 4))
    mask = hide(values, "logistic")
    (cause,) = np.flatnonzero(~mask.any(axis=0))
    for j in set(range(4)) - {cause}:
        assert abs(values[mask[:, j], cause].mean()) > 0.7
        assert abs(values[mask[:, j], j].mean()) < 0.15


def test_self_masking_is_soft_and_takes_either_tail():
    values = np.random.default_rng(0).normal(size=(1000, 12))
    mask = hide(values, "self-masking")
    shifts = np.array([values[mask[:, j], j].mean() for j in range(12)])
    assert abs(shifts).min() > 0.7
    assert shifts.min() < 0 < shifts.max()
    assert all(values[mask[:, j], j].min() < 0 < values[mask[:, j], j].max() for j in range(12))


def test_a_detection_limit_never_splits_ties(values):
    values = values.round(1)
    for column, holes in zip(values.T, hide(values, "detection-limit").T, strict=True):
        assert column[holes].max() < column[~holes].min()


def test_blocks_go_together_and_dropouts_stay_out(values):
    blocks, dropout = hide(values, "blocks"), hide(values, "dropout").astype(int)
    assert len(np.unique(blocks, axis=1).T) == 2
    assert (blocks[:, 0] == blocks[:, 2]).all()
    assert (np.diff(dropout) >= 0).all()
    assert not dropout[:, 0].any()


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (np.ones((5, 3)), {"mechanism": "random"}, "Choose from MCAR"),
        (np.ones((5, 3)), {"rate": 20}, "pass 0.2"),
        (np.ones((5, 3)), {"mechanism": "MAR", "rate": 0.6}, "at most 0.5"),
        (np.ones((5, 1)), {"mechanism": "blocks"}, "two columns"),
        (np.ones(5), {}, "2-D array"),
    ],
)
def test_bad_requests_name_their_cause(table, settings, message):
    with pytest.raises(ValueError, match=message):
        cellfill.ampute(table, **settings)


def mixed():
    return pl.DataFrame(
        {
            "big": [2**60 + 1024 * i + 1 for i in range(10)],
            "real": [None, *map(float, range(9))],
            "flag": [False] * 8 + [True] * 2,
            "day": [date(2020, 1, i) for i in range(1, 11)],
            "word": list("abcdefghij"),
            "kind": pl.Series(["x"] * 8 + ["y"] * 2, dtype=pl.Categorical),
            "stage": pl.Series(["low"] * 8 + ["high"] * 2, dtype=pl.Enum(["low", "high"])),
        }
    )


@pytest.mark.parametrize("convert", [pl.DataFrame.clone, pl.DataFrame.to_arrow, pl.DataFrame.to_pandas])
def test_ampute_returns_the_same_kind_of_table_with_other_cells_untouched(convert):
    table = convert(mixed())
    result = cellfill.ampute(table, "MNAR", 0.2)
    assert type(result) is type(table)
    assert table.equals(convert(mixed()))
    if isinstance(table, pl.DataFrame | pa.Table):
        assert result.schema == table.schema
    before, after = pl.DataFrame(table), pl.DataFrame(result)
    assert after[:8].rows() == before[:8].rows()
    assert after[8:].rows() == [(None,) * 7] * 2


def test_ampute_keeps_a_pandas_index_and_repeats_with_a_seed(values):
    table = pd.DataFrame(values, index=[3] * 200)
    result = cellfill.ampute(table, random_state=1)
    assert result.index.equals(table.index)
    np.testing.assert_array_equal(result, cellfill.ampute(values, random_state=1))
    assert not result.equals(cellfill.ampute(table, random_state=2))


def test_masked_cells_stay_holes_and_other_containers_are_refused():
    assert np.isnan(cellfill.ampute(np.ma.masked_equal(np.eye(3), 1), rate=0)).sum() == 3
    with pytest.raises(TypeError, match="not a LazyFrame"):
        cellfill.ampute(mixed().lazy())
