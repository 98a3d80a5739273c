"""What `report_` says."""

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from tables import SKEWED, correlated, imputer, people, punch

import cellfill


def test_verdicts_compare_with_the_mean_or_mode_in_the_columns_units():
    truth = people(400).assign(noise=np.random.default_rng(9).normal(0, 7, 400))
    table = punch(truth)
    report = imputer(recipe="auto").fit(table).report_
    assert report["noise"].verdict.startswith("Cannot be predicted")
    assert report["pay"].verdict.startswith("Good")
    assert report["pay"].baseline_error == pytest.approx(truth["pay"].std(), rel=0.3)
    assert report["pay"].gain == pytest.approx(1 - report["pay"].error / report["pay"].baseline_error)
    assert report["hired"].unit == "days"
    assert report["hired"].baseline_error == pytest.approx(truth["hired"].std().days, rel=0.3)
    assert report["job"].metric == "error rate"
    assert report["job"].error < 0.3 < report["job"].baseline_error
    assert pd.DataFrame(report.records()).set_index("name")["holes"].to_dict() == table.isna().sum().to_dict()
    assert report["pay"].verdict in repr(report)
    assert "hired" in report._repr_html_()


def test_columns_that_go_missing_together_get_no_credit_for_predicting_each_other():
    table = correlated(400, 2).assign(other=correlated(400, 1, seed=5)["a"])
    together = table.assign(**table[["a", "b"]].mask(table["other"] > 1))
    assert imputer().fit(together).report_["a"].verdict.startswith("Cannot be predicted")
    assert imputer().fit(together.assign(b=table["b"])).report_["a"].verdict.startswith("Good")


def test_a_column_whose_hidden_cells_are_all_alike_claims_no_gain():
    table = correlated(300).assign(rare=lambda t: 1.0 * (t["a"] == t["a"].max()))
    rare = imputer(recipe="auto").fit(table).report_["rare"]
    assert (rare.gain, rare.verdict.partition(":")[0]) == (0, "Constant, or nearly")


def test_the_data_for_pictures():
    table = punch(people())
    report = imputer().fit(table).report_
    assert (report.patterns[0].columns, report.patterns[0].rows) == ((), len(table.dropna()))
    np.testing.assert_allclose(report.hole_map.mean(axis=0), table.isna().mean(), atol=0.03)
    for name in table:
        histogram = report[name].histogram
        assert len(histogram.bins) == len(histogram.observed) == len(histogram.filled)
        assert (sum(histogram.observed), sum(histogram.filled)) == (table[name].count(), table[name].isna().sum())


def test_a_tiny_table_is_not_vouched_for():
    assert imputer().fit([[1.0, 2.0], [2.0, np.nan]]).report_["x1"].verdict.startswith("Not checked")


class Broken(DummyRegressor):
    def predict(self, X):
        return np.full(len(X), np.nan)


def test_a_learner_that_gives_nan_is_replaced_and_reported():
    table = punch(correlated())
    fitted = imputer(recipe=cellfill.Recipe(learner=Broken())).fit(table)
    assert fitted.transform(table).notna().all(axis=None)
    assert any("NaN" in event.message for event in fitted.report_.events if event.topic == "gate")


def test_a_shift_is_reported_and_a_changed_hole_rate_is_warned_of():
    truth = correlated()
    table = punch(truth)
    fitted, mar = (imputer(recipe=SKEWED, mechanism=mechanism).fit(table) for mechanism in ("auto", "mar"))
    assert (fitted.report_["a"].shift, fitted.report_["b"].shift, mar.report_["a"].shift) == ("high", None, None)
    assert "hidden cells cannot confirm" in fitted.report_["a"].verdict
    assert (fitted.transform(table) - mar.transform(table))["a"][table["a"].isna()].mean() == pytest.approx(5, abs=1e-9)
    with pytest.warns(cellfill.FillWarning, match=r"'a' \(\d+% at fit, 100% now\)"):
        fitted.transform(truth.assign(a=np.nan))
    for quiet in punch(truth, seed=2), truth[:5].assign(a=np.nan), truth:
        fitted.transform(quiet)
    mar.transform(truth.assign(a=np.nan))
