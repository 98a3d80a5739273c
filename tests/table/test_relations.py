"""Exact relations are found in incomplete rows, hold in the fills, and are not imagined."""

import numpy as np
import pandas as pd
import pytest
from tables import correlated, imputer, punch

from cellfill.estimators.summary import describe


def relations(table):
    return [event.message for event in describe(table).events if event.topic == "relation"]


def dummies(levels, rows=300, seed=0):
    rng = np.random.default_rng(seed)
    shares = 1 / np.arange(1, levels + 1)
    return np.eye(levels)[rng.choice(levels, rows, p=shares / shares.sum())]


@pytest.mark.parametrize("fill", ["valid", "mean", "median"])
def test_copies_fill_each_other_exactly(fill):
    truth = correlated().assign(e=lambda t: t["a"], f=lambda t: t["a"], g=lambda t: 1.8 * t["a"] + 32)
    table = punch(truth, 0.4)
    filled, told = imputer(fill=fill).fit_transform(table), table[["a", "e", "f"]].notna().any(axis=1)
    assert filled["a"].equals(filled["e"])
    assert filled["a"].equals(filled["f"])
    assert filled["a"][told].equals(truth["a"][told])
    np.testing.assert_allclose(filled["g"], 1.8 * filled["a"] + 32, atol=1e-9)


def test_near_copies_fill_each_other_nearly():
    truth = correlated().assign(e=lambda t: t["a"] + np.random.default_rng(5).normal(0, 1e-3, len(t)))
    table = punch(truth)
    told = table["a"].isna() & table["e"].notna()
    assert (imputer(recipe="auto").fit_transform(table) - truth)["a"][told].abs().mean() < 0.1


@pytest.mark.parametrize("fill", ["valid", "mean"])
@pytest.mark.parametrize("parts", [2, 8])
def test_totals_hold(fill, parts):
    rng = np.random.default_rng(parts)
    items = rng.poisson(rng.gamma(2, size=(300, 1)) * np.geomspace(0.3, 30, parts)).astype(float)
    table = punch(np.column_stack([items, items.sum(axis=1), rng.normal(size=(300, 15))]))
    filled = imputer(fill=fill).fit_transform(table)[:, : parts + 1]
    np.testing.assert_allclose(filled[:, :parts].sum(axis=1), filled[:, parts], atol=1e-8)
    assert fill == "mean" or ((filled >= 0) & (filled % 1 == 0)).all()


def test_nested_totals_hold_to_the_cent():
    table = (correlated().abs() * 100).round(2)
    table = table.assign(ab=table["a"] + table["b"], cd=table["c"] + table["d"], total=table.sum(axis=1)).round(2)
    fitted = imputer().fit(holey := punch(table, 0.3))
    for filled in fitted.transform(holey), *fitted.sample(holey, 2):
        assert filled.equals(filled.round(2))
        assert (filled >= 0).all(axis=None)
        np.testing.assert_allclose(filled["a"] + filled["b"], filled["ab"], atol=1e-9)
        np.testing.assert_allclose(filled["ab"] + filled["cd"], filled["total"], atol=1e-9)


def test_the_less_certain_part_takes_up_the_difference():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"steady": rng.normal(10, 0.01, 200), "wild": rng.normal(10, 5, 200)})
    table["total"] = table["steady"] + table["wild"]
    row = imputer(fill="mean").fit(table).transform(table[:1].assign(steady=np.nan, wild=np.nan, total=100.0))
    np.testing.assert_allclose(row, [[10, 90, 100]], atol=0.1)


def test_a_duration_is_the_difference_of_its_dates():
    rng = np.random.default_rng(0)
    start = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, 100), "D")
    stay = pd.to_timedelta(rng.integers(1, 30, 100), "D")
    filled = imputer().fit_transform(punch(pd.DataFrame({"start": start, "stay": stay, "end": start + stay})))
    assert (filled["start"] + filled["stay"] == filled["end"]).all()


@pytest.mark.parametrize("fill", ["valid", "mean"])
@pytest.mark.parametrize("levels", [2, 4, 15])
def test_one_hot_groups_hold(fill, levels):
    table = punch(np.column_stack([dummies(levels), dummies(3, seed=5), correlated(300)]))
    fitted = imputer(fill=fill).fit(table)
    for filled in fitted.transform(table), *fitted.sample(table, 1):
        np.testing.assert_allclose(filled[:, :levels].sum(axis=1), 1)
        np.testing.assert_allclose(filled[:, levels : levels + 3].sum(axis=1), 1)
        assert filled[:, :levels].min() >= 0
    assert (len(np.unique(fitted.transform(table)[:, :levels])) == 2) == (fill == "valid")


def test_one_hot_groups_of_booleans_in_any_order():
    table = pd.DataFrame(np.column_stack([dummies(4), dummies(3, seed=5)]), columns=list("acegbdf")).sort_index(axis=1)
    filled = imputer().fit_transform(punch(table).astype("boolean"))
    assert (filled[list("aceg")].sum(axis=1) == 1).all()
    assert (filled[list("bdf")].sum(axis=1) == 1).all()


def test_dummies_without_their_first_level_may_all_be_zero():
    table = punch(dummies(5)[:, 1:])
    assert relations(table)[0].startswith("At most one")
    assert set(imputer().fit_transform(table).sum(axis=1)) == {0, 1}


def test_a_label_fixes_what_follows_from_it():
    towns = np.random.default_rng(0).integers(6, size=200)
    truth = pd.DataFrame({"town": [f"t{k}" for k in towns], "land": [f"l{k // 3}" for k in towns], "code": towns**2})
    filled = imputer().fit_transform(punch(truth.assign(copy=truth["town"]), 0.4))
    assert len(filled.drop_duplicates()) == 6
    assert filled["copy"].equals(filled["town"])


def test_one_row_that_breaks_a_relation_refutes_it():
    table = correlated(30_000, 2).assign(c=lambda t: t["a"] + t["b"])
    assert relations(table) == ["a + b = c holds in the known cells, and is kept in the fills."]
    table.loc[12_345, "c"] += 0.5
    assert not relations(table)


def test_copies_are_found_in_a_wide_table():
    table = np.random.default_rng(0).normal(size=(60, 1200))
    table[:, 900] = table[:, 7]
    assert relations(punch(table)) == ["x900 = x7 holds in the known cells, and is kept in the fills."]


@pytest.mark.parametrize("rows", [3, 6, 12, 25, 200])
def test_no_relation_is_found_by_chance(rows):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        rare, codes = rng.random((rows, 15)) < rng.uniform(0.005, 0.1, 15), rng.integers(3, size=(rows, 6))
        table = pd.DataFrame(np.column_stack([rare, codes, rng.normal(size=(rows, 6))]))
        assert not relations(punch(table.astype({15: str, 16: str}), 0.05 * seed, seed))
