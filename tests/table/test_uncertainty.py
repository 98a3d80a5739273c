"""Intervals, label probabilities and draws, as tables."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from tables import correlated, imputer, people, punch

from cellfill import Column


@pytest.fixture(scope="module")
def case():
    truth = people(400)
    table = punch(truth)
    return truth, table, imputer().fit(table)


def test_intervals_are_tables_that_cover(case):
    truth, table, fitted = case
    (low, high), filled, ranged = fitted.interval(table, 0.9), fitted.transform(table), ["age", "pay", "hired", "stage"]
    for end in low, high:
        pd.testing.assert_frame_equal(end.mask(table.isna()), table)
        assert end[["job", "owner"]].equals(table[["job", "owner"]])
    assert ((low[ranged] <= filled[ranged]) & (filled[ranged] <= high[ranged])).all(axis=None)
    covered = (low[ranged] <= truth[ranged]) & (truth[ranged] <= high[ranged])
    assert 0.8 < covered.to_numpy(bool)[table[ranged].isna()].mean() < 1
    narrow = fitted.interval(table, 0.5)
    assert ((narrow[1]["pay"] - narrow[0]["pay"]) < high["pay"] - low["pay"])[table["pay"].isna()].all()


def test_intervals_keep_limits_and_close_on_a_determined_hole():
    table = punch(correlated().assign(e=lambda t: t["a"] + t["b"]))
    low, high = imputer(columns={"c": Column(below=0), "d": Column(min=-0.1)}).fit(table).interval(table)
    assert (high["c"][table["c"].isna()] <= 0).all()
    assert (low["d"][table["d"].isna()] >= -0.1).all()
    assert (high["e"] == low["e"]).equals(table["e"].notna() | table[["a", "b"]].notna().all(axis=1))


def test_label_probabilities(case):
    truth, table, fitted = case
    probabilities = fitted.probabilities(table.set_axis(table.index + 5))
    assert list(probabilities) == ["stage", "job", "owner"]
    for name, each in probabilities.items():
        holes = table[name].isna().to_numpy()
        right = each.to_numpy()[np.arange(400), each.columns.get_indexer(truth[name].astype(object))]
        assert each.index[0] == 5
        np.testing.assert_allclose(each.sum(axis=1), 1)
        assert (right[~holes] == 1).all()
        assert 0.65 < right[holes].mean() < 1


@pytest.mark.parametrize("rows", [slice(None), slice(40)], ids=["the fit's rows", "other rows"])
def test_draws_differ_and_keep_the_table(case, rows):
    _, table, fitted = case
    first, second = fitted.sample(table := table[rows], 2)
    pd.testing.assert_frame_equal(first.mask(table.isna()), table)
    assert first.notna().all(axis=None)
    assert (first["pay"] != second["pay"]).equals(table["pay"].isna())
    assert fitted.sample(table, 2)[0].equals(first)


def test_delta_moves_the_draws(case):
    _, table, fitted = case
    delta = {"pay": 500, "hired": timedelta(days=10)}
    (plain,), (moved,) = fitted.sample(table, 1, sweeps=2), fitted.sample(table, 1, sweeps=2, delta=delta)
    np.testing.assert_allclose(moved["pay"] - plain["pay"], 500 * table["pay"].isna(), atol=0.011)
    assert set((moved["hired"] - plain["hired"]).dt.days) == {0, 10}


def test_bad_arguments(case):
    _, table, fitted = case
    with pytest.raises(ValueError, match="level must lie between 0 and 1"):
        fitted.interval(table, 90)
    with pytest.raises(ValueError, match="at least 1"):
        fitted.sample(table, 0)
    with pytest.raises(ValueError, match="numeric column"):
        fitted.sample(table, delta={"job": 1})
    with pytest.raises(ValueError, match=r"one \(low, high\) entry a row"):
        fitted.transform(table, limits={"pay": ([1, 2], [3, 4])})
