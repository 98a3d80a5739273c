"""How columns are understood, and which values they can hold."""

import numpy as np
import pandas as pd
import pytest
from tables import RIDGE, SKEWED, correlated, imputer, people, punch

import cellfill
from cellfill import Column
from cellfill.estimators.summary import describe


def test_an_empty_column_stays_and_keeps_later_values():
    table = punch(correlated()).assign(blank=np.nan)
    with pytest.warns(cellfill.FillWarning, match="'blank'"):
        fitted = imputer().fit(table)
    assert fitted.transform(table).isna().sum().to_dict() == {"a": 0, "b": 0, "c": 0, "d": 0, "blank": 200}
    later = table[:2].assign(blank=["late", None])
    pd.testing.assert_series_equal(fitted.transform(later)["blank"], later["blank"])


def test_counts_stay_whole_and_rainfall_is_never_negative():
    table = correlated(300)
    table = punch(table.assign(c=(3 * table["c"]).round().clip(0), d=table["d"].clip(0), b=(table["b"] > 0) * 1.0))
    valid, mean = (imputer(fill=fill).fit_transform(table) for fill in ("valid", "mean"))
    assert (valid["c"] % 1 == 0).all()
    assert (valid[["c", "d"]] >= 0).all(axis=None)
    assert set(valid["b"]) == {0, 1}
    assert (mean["c"] % 1 != 0).any()
    assert mean["d"].min() < 0
    assert mean["b"].between(0, 1).all()
    assert mean["b"].nunique() > 10


def test_fills_have_the_precision_of_their_column():
    table = punch(people())
    filled = imputer().fit_transform(table)
    assert filled["pay"].equals(filled["pay"].round(2))
    assert not filled["pay"].equals(filled["pay"].round(1))
    assert filled["hired"].equals(filled["hired"].dt.normalize())


@pytest.mark.parametrize("values", [[1, 2], [-1, 1], [1, 2, 3, 4, 5], [4, 6, 8], [0.5, 1, 2], [0, 50, 100]])
def test_scales_codes_and_doses_keep_to_their_values(values):
    table = correlated()
    table = punch(table.assign(a=pd.qcut(table["a"], len(values), values).astype(float)))
    far = pd.DataFrame({"a": np.nan, "b": np.linspace(-9, 9, 99)}).assign(c=lambda t: t["b"], d=lambda t: t["b"])
    fitted = imputer().fit(table)
    assert set(fitted.transform(far)["a"]) == set(values)
    for each in *fitted.interval(far), *fitted.sample(far, 1, sweeps=1):
        assert set(each["a"]) <= set(values)
    for free in imputer(fill="mean"), imputer(columns={"a": Column(kind="number")}):
        assert free.fit(table).transform(far)["a"].max() > max(values)
    assert fitted.transform(far, limits={"a": (max(values), None)})["a"].min() > max(values)


def test_a_total_may_give_a_value_never_seen():
    table = pd.DataFrame(np.random.default_rng(0).integers(1, 4, (100, 2)), columns=["a", "b"], dtype=float)
    fitted = imputer().fit(table.assign(total=table["a"] + table["b"]))
    assert fitted.transform(pd.DataFrame({"a": np.nan, "b": 2.0, "total": [2.0, 9.0]}))["a"].tolist() == [0, 7]


@pytest.mark.parametrize("digits", [0, 2, 12])
def test_what_is_always_positive_is_not_filled_with_zero(digits):
    table = correlated()
    table["a"] = (10 * np.exp(table["a"]) + 1).round(digits)
    row = table[:1].assign(a=np.nan, b=-4.0, c=-4.0, d=-4.0)
    assert imputer().fit(table).transform(row)["a"][0] == table["a"].min()


def test_fills_may_lie_beyond_the_observed_range():
    table = correlated()
    assert imputer().fit(table).transform(table[:1].assign(a=np.nan, b=9.0, c=9.0, d=9.0))["a"][0] > table["a"].max()


@pytest.mark.parametrize(("fill", "expected"), [("valid", 2), ("mean", 2), ("median", 0)])
def test_a_fill_is_the_mean_or_the_median_of_its_distribution(fill, expected):
    table = punch(correlated())
    filled = imputer(recipe=SKEWED, fill=fill).fit_transform(table)
    np.testing.assert_allclose(filled["b"][table["b"].isna()], expected, atol=1e-9)


@pytest.mark.parametrize("levels", [17, 500])
def test_many_labels_are_a_category(levels):
    rng = np.random.default_rng(0)
    codes = rng.integers(levels, size=max(2 * levels, 300))
    table = pd.DataFrame({"x": codes + rng.normal(0, 0.01, len(codes)), "town": [f"t{code}" for code in codes]})
    holey = table.assign(town=punch(table["town"], 0.1))
    fitted = imputer(recipe="auto").fit(holey)
    filled, holes = fitted.transform(holey)["town"], holey["town"].isna()
    assert fitted.report_["town"].kind == "category"
    assert set(filled) == set(holey["town"].dropna())
    assert (filled == table["town"])[holes].mean() > min(20 / levels, 0.8)


def test_ids_and_text_pass_through():
    table = correlated(60).assign(
        code=[f"K{i:03}" for i in range(60)],
        customer_id=np.arange(60.0),
        note=["none" if i % 3 else f"called back after {i} days" for i in range(60)],
    )
    table = punch(table)
    fitted = imputer().fit(table)
    passed = ["code", "customer_id", "note"]
    pd.testing.assert_frame_equal(fitted.transform(table)[passed], table[passed])
    pd.testing.assert_frame_equal(fitted.transform(table)[list("abcd")], imputer().fit_transform(table[list("abcd")]))
    assert [fitted.report_[name].kind for name in passed] == ["id", "id", "text"]
    assert [event.column for event in fitted.report_.events if event.topic == "kind"] == passed


@pytest.mark.parametrize("column", [Column(predictor=False), Column(fill=False)], ids=repr)
def test_an_id_stays_one_under_a_declaration_of_its_use(column):
    assert describe(pd.DataFrame({"id": range(30)}), {"id": column})["id"].kind == "id"


def test_impute_says_which_holes_it_leaves():
    days = pd.date_range("2020-01-01", periods=60).strftime("%Y-%m-%d")
    table = punch(correlated(60).assign(day=days)).assign(id=range(60))
    with pytest.warns(cellfill.FillWarning, match="unfilled: 'day', since its values are dates or times held as text"):
        cellfill.impute(table, recipe=RIDGE)
    for quiet in Column(kind="id"), Column(fill=False):
        cellfill.impute(table, recipe=RIDGE, columns={"day": quiet})


@pytest.mark.parametrize("name", ["paid", "uric acid", "humidity", "COVID", "year", "zip code"])
def test_a_name_that_only_resembles_an_id_is_not_one(name):
    assert describe(pd.DataFrame({name: np.arange(60) % 40}))[name].kind == "integer"


def test_numbers_held_as_text_are_pointed_out():
    report = describe(pd.DataFrame({"dose": [f"{i / 7:.2f}" for i in range(50)] + ["?"]}))
    assert "numbers held as text" in report["dose"].verdict


def test_a_repeated_id_suggests_a_group():
    table = correlated(60).assign(patient=np.arange(60) // 4, id=range(60))
    assert [event.column for event in describe(table).events if event.topic == "group"] == ["patient"]
    assert not [e for e in describe(table, {"patient": Column(kind="group")}).events if e.topic == "group"]


def test_a_group_informs_its_rows():
    rng = np.random.default_rng(0)
    patient = np.arange(300) // 6
    truth = pd.DataFrame({"patient": patient, "x": rng.normal(size=300)})
    truth["y"] = 3 * rng.normal(size=50)[patient] + rng.normal(size=300)
    table = truth.assign(y=punch(truth["y"]))
    plain, grouped = (
        (imputer(recipe="auto", columns=columns).fit_transform(table)["y"] - truth["y"]).std()
        for columns in (None, {"patient": Column(kind="group")})
    )
    assert grouped < 0.6 * plain


@pytest.mark.parametrize("huge", [np.inf, np.finfo(float).max])
def test_infinities_and_constants_corrupt_nothing(huge):
    truth = correlated().assign(constant=4.5)
    table = punch(truth)
    table.loc[:1, "a"] = huge, -huge
    filled = imputer(recipe="auto").fit_transform(table)
    assert filled["a"][:2].tolist() == [huge, -huge]
    assert (filled["constant"] == 4.5).all()
    assert np.isfinite(filled["b"]).all()
    assert (filled["b"] - truth["b"])[table["b"].isna()].std() < 0.6


def test_words_for_missing_are_labels_in_a_frame():
    table = pd.DataFrame({"country": ["NA", "None", "Unknown", "01234", "NA", None] * 5})
    filled = imputer().fit_transform(table)["country"]
    assert filled.tolist() == ["NA", "None", "Unknown", "01234", "NA", "NA"] * 5


def test_declared_kinds():
    table = correlated()
    table = table.assign(code=np.where(table["a"] > 0, 10.0, 30.0), size=np.where(table["b"] > 0, "big", "small"))
    table = punch(table.assign(c=table["c"].round()))
    columns = {"code": Column(kind="category"), "size": Column(order=["small", "big"]), "d": Column(kind="integer")}
    fitted = imputer(columns=columns | {"c": Column(kind="number"), "b": Column(kind="id")}).fit(table)
    filled = fitted.transform(table)
    assert set(filled["code"]) == {10, 30}
    assert (filled["d"][table["d"].isna()] % 1 == 0).all()
    assert (filled["c"][table["c"].isna()] % 1 != 0).all()
    assert filled["b"].equals(table["b"])
    assert list(fitted.probabilities(table)["size"]) == ["small", "big"]


@pytest.mark.parametrize("cells", [["call back"], ["x"] * 15, ["late", "moved", "ill"]])
def test_a_tick_box_or_a_rare_remark_is_not_copied_into_other_rows(cells):
    table = correlated(50).assign(note=cells + [None] * (50 - len(cells)))
    with pytest.warns(cellfill.FillWarning, match="note"):
        assert cellfill.impute(table, recipe=RIDGE)["note"].count() == len(cells)
    assert cellfill.impute(table, recipe=RIDGE, columns={"note": Column(kind="category")})["note"].count() == 50
