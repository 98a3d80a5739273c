import pickle
import shutil

import numpy as np
import pytest
from scipy.optimize import minimize

from cellfill.learners.contract import Layout
from cellfill.learners.gaussian import GaussianLearner
from cellfill.learners.network import NetworkLearner
from cellfill.model import runtime
from cellfill.model.design import Design
from cellfill.model.signs import read_signs
from cellfill.model.smoothers import Kernel, Ridge, blend

LEARNERS = pytest.mark.parametrize("learner", [NetworkLearner(), NetworkLearner(network=False), GaussianLearner()])


def fit(learner, values, levels=0, predictors=True):
    ones = np.ones(values.shape[1], bool)
    return learner.fit(values, Layout(ones * np.asarray(levels), ones & predictors, ones), seed=0)


def factor_table(rows=400, width=6, noise=0.4, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(rows, 1)) + noise * rng.normal(size=(rows, width))


def hide(values, rate=0.15):
    return np.where(np.random.default_rng(1).random(values.shape) < rate, np.nan, values)


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


@LEARNERS
@pytest.mark.parametrize("width", [6, 80])
def test_a_shared_factor_is_recovered(learner, width):
    table = factor_table(width=width)
    layout = Layout(np.zeros(width, int), np.ones(width, bool), np.arange(width) < 2)
    predicted = learner.fit(hide(table[:300]), layout, seed=0).predict(table[300:], 0).ignorable
    assert 0.3 < rmse(predicted.mean(), table[300:, 0]) < 0.52
    assert np.mean((predicted.quantile(0.05) < table[300:, 0]) & (table[300:, 0] < predicted.quantile(0.95))) > 0.8


@LEARNERS
def test_a_prediction_reads_neither_its_own_cell_nor_other_rows_nor_unused_columns(learner):
    table = hide(factor_table())
    fitted = pickle.loads(pickle.dumps(fit(learner, table, predictors=np.arange(6) != 5)))
    changed = table.copy()
    changed[:, [0, 5]] = 99
    expected = fitted.predict(table, 0).ignorable.mean()
    np.testing.assert_allclose(fitted.predict(changed[7:10], 0).ignorable.mean(), expected[7:10], atol=1e-4)


def test_an_interaction_is_learnt():
    table = np.random.default_rng(0).normal(size=(500, 5))
    table[:, 0] = table[:, 1] * table[:, 2]
    predicted = fit(NetworkLearner(), table[:400]).predict(table[400:], 0).ignorable.mean()
    assert rmse(predicted, table[400:, 0]) < 0.35 * table[400:, 0].std()


@pytest.mark.parametrize("sign", [1, -1])
def test_a_hidden_tail_is_found(sign):
    table = factor_table(noise=0.8)
    holes = sign * table > np.quantile(sign * table, 0.85, axis=0)
    values = np.where(holes, np.nan, table)
    fitted = fit(NetworkLearner(), values)
    assert all((shift.high if sign > 0 else shift.low) > 0.9 for shift in fitted.shifts.values())
    prediction, truth = fitted.predict(values[holes[:, 0]], 0), table[holes[:, 0], 0]
    assert rmse(prediction.shifted.mean(), truth) < 0.5 * rmse(prediction.ignorable.mean(), truth)


def test_bounded_columns_with_random_holes_are_not_shifted():
    table = factor_table(rows=900)
    assert not fit(NetworkLearner(), hide(table[table[:, 0] < 0].clip(max=0.5))).shifts


@LEARNERS
@pytest.mark.parametrize("levels", [2, 3, 40])
def test_labels_follow_their_cause(learner, levels):
    if levels > 3 and isinstance(learner, GaussianLearner):
        pytest.skip("a linear model cannot tell forty bands of one number apart")
    rng = np.random.default_rng(0)
    cause = rng.random(900)
    labels = rng.permutation(levels)[(cause * levels).astype(int)]
    table = np.column_stack([labels, cause, (cause - 0.5) ** 2, rng.normal(size=900)])
    predicted = fit(learner, table[:700], levels=[levels + 1, 0, 0, 0]).predict(table[700:], 0).ignorable
    assert np.mean(predicted.mode() == labels[700:]) > 0.75
    assert not predicted.probabilities[:, levels].any()


@LEARNERS
@pytest.mark.parametrize("rows", [3, 9, 60])
def test_untidy_columns_give_finite_predictions(learner, rows):
    table = factor_table(rows) * [1, 1e150, 1e-150, 0, 1, 1]
    table[0, 4], table[1, 4], table[2, :2] = np.inf, -np.inf, np.nan
    fitted = fit(learner, table)
    queries = np.vstack([table, np.full(6, np.nan), table[-1] * 1e6])
    for column in range(6):
        assert fitted.predict(queries, column).ignorable.finite().all()
        assert len(fitted.predict(queries[:0], column).ignorable) == 0
    assert not fitted.predict(queries, 3).ignorable.mean().any()


@LEARNERS
def test_a_lone_column_is_filled_near_its_mean(learner):
    column = hide(factor_table(width=1))
    assert abs(fit(learner, column).predict(column[:1], 0).ignorable.mean()[0] - np.nanmean(column)) < 0.15


@pytest.mark.parametrize("damage", ["missing", "truncated"])
def test_weights_that_do_not_load_are_an_error(tmp_path, damage):
    shutil.copytree(runtime.WEIGHTS, tmp_path, dirs_exist_ok=True)
    graph = tmp_path / "context.onnx"
    graph.unlink() if damage == "missing" else graph.write_bytes(graph.read_bytes()[:5000])
    with pytest.raises(RuntimeError, match=r"weights in .* do not load"):
        fit(NetworkLearner(weights=tmp_path), hide(factor_table()))


def test_left_out_predictions_equal_refitting():
    table = factor_table(rows=60)
    x, y = table[:, 1:], table[:, :1]
    whole, without = Kernel(x, y, 0.3, 60), Kernel(x[1:], y[1:], 0.3, 60)
    np.testing.assert_allclose(whole.left_out[0], without.predict(x[:1])[0], atol=1e-4)
    weights = np.linspace(0.5, 2, 60)
    left_out, refitted = Ridge(x, y, weights).left_out[-1], Ridge(x[:-1], y[:-1], weights[:-1]).predict(x[-1:])[0]
    np.testing.assert_allclose(left_out, refitted, atol=0.01)


@pytest.mark.parametrize("seed", range(6))
def test_unrelated_bounded_columns_with_random_holes_are_hardly_shifted(seed):
    rng = np.random.default_rng(seed)
    values = [rng.random((300, 5)), rng.beta(1.2, 1.8, (300, 5)), np.abs(rng.normal(size=(300, 5)))][seed % 3].round(2)
    values[rng.random(values.shape) < 0.1] = np.nan
    assert all(shift.high + shift.low < 0.15 for shift in fit(NetworkLearner(), values).shifts.values())


@pytest.mark.parametrize("cut", [0.1, 0.3])
def test_related_columns_that_are_truncated_by_nature_are_not_shifted(cut):
    table = factor_table(rows=600, noise=1.2)
    assert not fit(NetworkLearner(), hide(table[(table > np.quantile(table, cut / 2)).all(axis=1)], cut)).shifts


def test_a_limit_is_told_from_a_tendency():
    table = factor_table(rows=800, noise=0.7)
    blurred = table + np.random.default_rng(5).logistic(0, 0.5, table.shape)
    hard, soft = (fit(NetworkLearner(), np.where(cause > 1, np.nan, table)).shifts for cause in (table, blurred))
    assert max(soft[j].hard for j in range(6)) < 0.2 < 0.8 < min(hard[j].hard for j in range(6))


def test_the_hole_reader_treats_both_tails_alike():
    table = factor_table(rows=80, noise=1.5)
    values = np.where(table + np.random.default_rng(5).logistic(0, 0.3, table.shape) > 1, np.nan, table)
    designs = (Design(sign * values, np.zeros(6, int), np.ones(6, bool), 48) for sign in (1, -1))
    plain, negated = (runtime.read_holes(None, read_signs(design, list(range(6)))) for design in designs)
    assert plain[:, 3:].sum(axis=1).mean() > 0.5
    np.testing.assert_allclose(plain, negated[:, ::-1], atol=0.05)  # the knots of the ranks round to one side


def test_a_row_that_lacks_the_best_predictor_is_predicted_from_its_substitute():
    rng = np.random.default_rng(0)
    cause = rng.uniform(-3, 3, 500)
    table = np.column_stack(
        [np.cos(2 * cause)[:, None] + rng.normal(0, 0.05, (500, 2)), cause, rng.normal(size=(500, 3))]
    )
    queries = np.where(np.arange(6) == 1, np.nan, table[400:])
    predicted = fit(NetworkLearner(), table[:400]).predict(queries, 0).ignorable.mean()
    assert rmse(predicted, table[400:, 0]) < 0.7 * table[:, 0].std()


def test_the_gaussian_of_a_wide_table_does_not_depend_on_its_being_sorted():
    table = factor_table(rows=3000, width=70, noise=1)
    layout = Layout(np.zeros(70, int), np.ones(70, bool), np.arange(70) == 0)
    fitted = GaussianLearner().fit(table[table[:, 0].argsort()], layout, seed=0)
    assert rmse(fitted.predict(table, 0).ignorable.mean(), table[:, 0]) < 1.1


@pytest.mark.parametrize("seed", range(5))
def test_the_blend_is_the_best_on_the_simplex(seed):
    rng = np.random.default_rng(seed)
    y, usual = rng.normal(size=200), np.array([0.5, 0.3, 0.2, 0, 0, 0])
    predictions = y[:, None] + rng.normal(size=(200, 3)) @ rng.normal(size=(3, 6)) + rng.normal(0, 0.3, (200, 6))
    pull = 50 * np.mean((predictions - y[:, None]) ** 2, axis=0).min()

    def loss(weights):
        return (np.sum((predictions @ weights - y) ** 2) + pull * np.sum((weights - usual) ** 2)) / 200

    best = minimize(
        loss, usual, bounds=[(0, 1)] * 6, constraints={"type": "eq", "fun": lambda w: w.sum() - 1}, tol=1e-12
    )
    np.testing.assert_allclose(blend(predictions, y, usual), best.x, atol=1e-4)
