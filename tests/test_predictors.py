import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from cellfill import Classifier, Regressor

ROUNDING = dict.fromkeys(
    ["check_methods_subset_invariance", "check_methods_sample_order_invariance"],
    "asks for 1e-7 from a float32 network; tested below at 1e-5",
)


@parametrize_with_checks([Classifier(), Regressor()], expected_failed_checks=lambda _: ROUNDING)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def incomplete():
    rng = np.random.default_rng(0)
    size, site = rng.normal(size=500), rng.choice(["north", "south", "east"], 500)
    table = pd.DataFrame({"size": size, "twin": size + 0.2 * rng.normal(size=500), "site": site})
    return table.mask(rng.random(table.shape) < 0.15), np.sin(2 * size) + size + 2 * (site == "south")


def test_regressor_learns_a_curve_and_a_label_from_incomplete_rows(incomplete):
    table, y = incomplete
    assert Regressor().fit(table[:350], y[:350]).score(table[350:], y[350:]) > 0.8


def test_classifier_gives_the_callers_labels(incomplete):
    table, y = incomplete
    y = np.array(["low", "middle", "high"])[np.digitize(y, [0, 2])]
    model = Classifier().fit(table[:350], y[:350])
    assert model.classes_.tolist() == ["high", "low", "middle"]
    assert model.score(table[350:], y[350:]) > 0.7
    assert model.predict_proba(table[::-7]) == pytest.approx(model.predict_proba(table)[::-7], abs=1e-5)


def test_a_hole_is_evidence_about_the_outcome():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(400, 3)), rng.random(400) < 0.4
    x[y, 0] = np.nan
    assert Classifier().fit(x[:300], y[:300]).score(x[300:], y[300:]) > 0.95
