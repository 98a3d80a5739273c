"""Bounds, limits, not-applicable rules, derived columns and the target."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from tables import RIDGE, correlated, imputer, people, punch

import cellfill
from cellfill import Column
from cellfill.table.formula import Formula


def completions(table, limits=None, **parameters):
    fitted = imputer(**parameters).fit(table, limits=limits)
    return [fitted.transform(table, limits=limits), *fitted.sample(table, 2, limits=limits)]


def movers(rows=200):
    table = correlated(rows)
    moved = table["a"] > 0
    return table.assign(moved=np.where(moved, "yes", "no"), age=(40 + 5 * table["b"]).round().where(moved))


@pytest.mark.parametrize("fill", ["valid", "mean", "median"])
def test_bounds(fill):
    table = punch(correlated())
    for filled in completions(table, columns={"a": Column(min=-0.5, max=0.25)}, fill=fill):
        assert filled["a"][table["a"].isna()].between(-0.5, 0.25).all()
        assert filled["a"].mask(table["a"].isna()).equals(table["a"])


def test_a_date_as_a_bound():
    table = punch(people())
    filled = imputer(columns={"hired": Column(min=date(2008, 1, 1))}).fit_transform(table)
    assert filled["hired"][table["hired"].isna()].min() == pd.Timestamp("2008-01-01")


def test_bounds_by_other_columns_hold_whichever_cells_are_holes():
    table = punch(pd.DataFrame(np.sort(correlated(300, 3), axis=1).round(1), columns=list("abc")), 0.4)
    for filled in completions(table, columns={"b": Column(min="a", max="c")}):
        assert ((filled["a"] <= filled["b"]) & (filled["b"] <= filled["c"])).all()


def test_draws_are_not_piled_on_a_bound():
    table = punch(pd.DataFrame({"rain": np.random.default_rng(0).exponential(size=400)}))
    draws = np.concatenate([each["rain"][table["rain"].isna()] for each in imputer().fit(table).sample(table, 3)])
    assert draws.min() >= 0
    assert (draws == 0).mean() < 0.01


@pytest.mark.parametrize("mechanism", ["auto", "mar"])
@pytest.mark.parametrize(("sign", "limit"), [(1, -0.6), (1, "smallest"), (-1, 0.6), (-1, "largest")])
def test_detection_limits(sign, limit, mechanism):
    truth = correlated()
    table = sign * truth.assign(a=truth["a"].where(truth["a"] >= -0.6))
    columns, holes = {"a": Column(below=limit) if sign > 0 else Column(above=limit)}, table["a"].isna()
    point, *draws = (sign * each["a"][holes] for each in completions(table, columns=columns, mechanism=mechanism))
    assert max(each.max() for each in (point, *draws)) < (sign * table["a"]).min()
    assert (point - truth["a"][holes]).abs().mean() < 0.6 * (-0.6 - truth["a"][holes]).mean()


def test_each_row_has_its_own_limit():
    truth = np.exp(correlated()).round(1) + 0.1
    limit = np.resize([0.5, 1.0, np.nan, 0.1], 200)
    table = truth.assign(a=truth["a"].mask((truth["a"] < limit) | (np.arange(200) % 20 >= 18)))
    limited, ordinary = table["a"].isna() & ~np.isnan(limit), table["a"].isna() & np.isnan(limit)
    given = completions(table, limits={"a": (np.nan, limit)})
    declared = completions(table.assign(lod=limit), columns={"a": Column(below="lod"), "lod": Column(fill=False)})
    for filled in given + declared:
        assert ((filled["a"] >= 0) & (filled["a"] < limit))[limited].all()
        assert filled["a"][ordinary].max() > 1
    assert (given[0]["a"][limited] > 0).all()


def test_limits_may_first_appear_in_new_rows():
    table = correlated()
    fitted, row = imputer().fit(table), table[:1].assign(a=np.nan)
    assert fitted.transform(row, limits={"a": ([7.0], [np.nan])})["a"][0] > 7
    assert fitted.sample(row, 1, limits={"a": ([7.0], [np.nan])})[0]["a"][0] > 7


def test_declared_not_applicable_cells_stay_empty():
    table = punch(movers())
    for filled in completions(table, columns={"age": Column(not_applicable={"moved": "no"})}):
        assert filled["age"].isna().equals(filled["moved"] == "no")


def test_a_coded_answer_and_nested_rules():
    table = movers().assign(moved=lambda t: (t["moved"] == "yes") * 1.0)
    table["rented"] = (table["c"] > 0.7).astype(float).where(table["moved"] == 1)
    table["rent"] = (table["d"] + 5).where(table["rented"] == 1)
    rules = {"rented": Column(not_applicable={"moved": 0}), "rent": Column(not_applicable={"rented": [0]})}
    for filled in completions(punch(table.drop(columns="age")), columns=rules):
        assert filled["rented"].isna().equals(filled["moved"] == 0)
        assert filled["rent"].notna().equals(filled["rented"] == 1)


def test_impute_detects_not_applicable_cells_and_imputer_fills_them():
    table = movers()
    with pytest.warns(cellfill.FillWarning, match="'age'.* where 'moved' is 'no'.*not_applicable=\"declared\""):
        assert cellfill.impute(table, recipe=RIDGE).equals(table)
    assert imputer().fit_transform(table)["age"].notna().all()
    fitted = imputer(not_applicable="detect").fit(table)
    assert fitted.report_["age"].not_applicable == table["age"].isna().sum()
    later = fitted.transform(table[:2].assign(moved=["yes", "no"], age=np.nan))
    assert later["age"].notna().tolist() == [True, False]


@pytest.mark.parametrize("rows", [6, 12, 200])
def test_chance_holes_are_not_taken_for_not_applicable(rows):
    for seed in range(10):
        table = punch(np.random.default_rng(seed).integers(2, size=(rows, 10)).astype(float), 0.3, seed)
        table[0] = 1
        assert not cellfill.estimators.summary.describe(table).events


@pytest.mark.parametrize(("patients", "columns"), [(30, None), (6, {"name": Column(kind="group")})])
def test_one_patient_with_no_weight_is_not_a_rule(patients, columns):
    who = np.arange(patients).repeat(6)
    table = pd.DataFrame({"name": [f"P{k:02}" for k in who], "weight": np.where(who, 60.0 + who, np.nan)})
    table = table if columns else table.assign(age=30.0 + who)
    assert not cellfill.estimators.summary.describe(table, columns)["weight"].not_applicable


@pytest.mark.parametrize(("answer", "rows"), [(0, 5), (-1, 40)])
def test_zero_or_a_common_answer_among_many_is_a_rule(answer, rows):
    daily = np.append([answer] * rows, np.arange(1, 31).repeat(5))
    table = pd.DataFrame({"daily": daily, "since": np.where(daily > 0, 15 + daily % 7, np.nan)})
    assert cellfill.estimators.summary.describe(table)["since"].not_applicable == rows


def test_a_formula_in_other_units_is_refused():
    table = people().assign(days=np.arange(150) % 9)
    table["left"] = table["hired"] + pd.to_timedelta(table["days"], "D")
    with pytest.raises(ValueError, match=r"'days' does not give its known.* 86400 where the column holds 1\..*seconds"):
        imputer(columns={"days": Column(derived="left - hired")}).fit(table)
    imputer(columns={"days": Column(derived="(left - hired) / 86400")}).fit(table)


def test_limits_may_be_dates():
    table = punch(people())
    fitted, holes = imputer().fit(table), table["hired"].isna()
    for limit in np.datetime64("2005-01-01"), pd.Series(pd.Timestamp("2005-01-01"), table.index), date(2005, 1, 1):
        assert fitted.transform(table, limits={"hired": (None, limit)})["hired"][holes].dt.year.max() == 2004
    for wrong in 1000, (None, "age"):
        with pytest.raises(ValueError, match="limits="):
            fitted.transform(table, limits={"pay": wrong})


def test_derived_columns_follow_their_formula():
    base = correlated()
    truth = pd.DataFrame({"body weight": 75 + 10 * base["a"], "height": 1.7 + 0.1 * base["b"]})
    truth["bmi"] = truth["body weight"] / truth["height"] ** 2
    table = punch(truth).assign(double=np.nan)
    columns = {"double": Column(derived="2 * bmi"), "bmi": Column(derived="`body weight` / height ** 2")}
    for filled in completions(table, columns=columns):
        np.testing.assert_allclose(filled["bmi"], filled["body weight"] / filled["height"] ** 2)
        np.testing.assert_allclose(filled["double"], 2 * filled["bmi"])


def test_formulas():
    columns = {"a": np.array([4.0, 0.0, np.nan]), "b": np.array([1.0, 1.0, 1.0])}
    np.testing.assert_equal(Formula("-sqrt(a) + max(a, 9) / a")(columns), [0.25, np.nan, np.nan])
    np.testing.assert_equal(Formula("(a > b) - (a <= b)")(columns), [1, -1, np.nan])


@pytest.mark.parametrize("text", ["", "2", "a +", "a.real", "open('x')", "log(a, b)", "a[0]", "lambda: a", "'a'"])
def test_a_formula_is_only_arithmetic(text):
    with pytest.raises(ValueError, match="Cannot read the formula"):
        Column(derived=text)


def test_unfilled_and_unused_columns():
    table = punch(correlated())
    fitted = imputer(recipe="auto", columns={"a": Column(fill=False), "b": Column(predictor=False)}).fit(table)
    filled = fitted.transform(table)
    assert filled["a"].equals(table["a"])
    assert filled["b"].notna().all()
    assert fitted.transform(table.assign(b=-table["b"]))["c"].equals(filled["c"])
    assert not fitted.transform(table.assign(a=-table["a"]))["c"].equals(filled["c"])


@pytest.mark.parametrize("recipe", ["auto", "fast"])
def test_the_target_cannot_leak(recipe):
    table = punch(correlated().assign(y=lambda t: t["a"]))
    scrambled = table.assign(y=table["y"].to_numpy()[::-1])
    fitted = imputer(recipe=recipe, target="y").fit(table)
    filled = fitted.transform(table)
    assert filled["y"].equals(table["y"])
    other = imputer(recipe=recipe, target="y").fit_transform(scrambled, y=table["y"])
    pd.testing.assert_frame_equal(other.drop(columns="y"), filled.drop(columns="y"))
    pd.testing.assert_frame_equal(fitted.transform(table.drop(columns="y")), filled.drop(columns="y"))


def test_draws_model_the_target():
    truth = correlated()[["a"]].assign(y=lambda t: t["a"] + np.random.default_rng(3).normal(0, 0.1, 200))
    table = punch(truth)
    (drawn,) = imputer(target="y").fit(table).sample(table, 1)
    assert drawn.notna().all(axis=None)
    assert drawn[table["a"].isna()].corr().loc["a", "y"] > 0.95
    (kept,) = imputer(target="y", columns={"y": Column(fill=False)}).fit(table).sample(table, 1)
    assert kept.equals(drawn.assign(y=table["y"]))


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        ({"kind": "colour"}, "kind must be one of"),
        ({"kind": "derived"}, "formula"),
        ({"derived": len}, "A formula is text"),
        ({"below": 1, "above": 2}, "both below and above"),
        ({"order": ["a", "a"]}, "each label"),
        ({"min": [1]}, "min must be a number"),
        ({"not_applicable": "moved"}, "must look like"),
    ],
)
def test_a_declaration_that_makes_no_sense(declaration, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Column(**declaration)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"agee": Column()}, "'agee'.*Did you mean 'age'"),
        ({"age": "integer"}, "needs a cellfill.Column for 'age'"),
        ({"age": Column(min="floor")}, "declaration of 'age' names 'floor'"),
        ({"age": Column(max="job")}, "cannot depend on 'job'"),
        ({"age": Column(max="pay")}, "target, which would leak"),
        ({"age": Column(derived="age + 1")}, "derived from itself"),
        ({"age": Column(not_applicable={"job": "cook"})}, "'job' has no .'cook'.; it holds 'clerk', 'lead'"),
        ({"job": Column(min=0)}, "'job' holds labels"),
        ({"job": Column(kind="number")}, "'job' holds labels"),
        ({"job": Column(kind="ordered")}, "order="),
        ({"job": Column(order=["clerk"])}, "'lead', which its declared order lacks"),
    ],
)
def test_a_declaration_that_does_not_fit_the_table(columns, message):
    with pytest.raises((TypeError, ValueError), match=message):
        imputer(columns=columns, target="pay").fit(people())
