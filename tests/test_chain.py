import pickle

import numpy as np
import pytest
from matrices import fills, layout_of, low_rank, punch
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.linear_model import BayesianRidge, LogisticRegression, RidgeClassifier
from sklearn.tree import DecisionTreeRegressor

from cellfill import Imputer, Recipe
from cellfill.chain import Chain
from cellfill.learners.binned import BinnedLearner
from cellfill.learners.columns import MeanLearner
from cellfill.learners.contract import Layout
from cellfill.learners.ridge import RidgeLearner
from cellfill.recipes import resolve


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("rows", [12, 200])
@pytest.mark.parametrize("which", ["plain", "adapter", "the gate's"])
def test_the_ridge_chain_equals_iterative_imputer(which, rows):
    values = punch(low_rank(rows + 50, 6) * [1, 2, 3, 4, 5, 6] + 7, 0.2)
    values[:rows, 2] = low_rank(rows + 50, 6)[:rows, 2]  # complete at fit, with holes later
    train, scale, centre = values[:rows], 1, 0
    chain = {"plain": Chain(RidgeLearner(), 3), "adapter": Recipe(learner=BayesianRidge()).chain("learner")}.get(which)
    if chain is None:
        chain, scale, centre = resolve("paper").chain("ridge"), np.nanstd(train, axis=0), np.nanmean(train, axis=0)
    theirs = IterativeImputer(max_iter=3, tol=0).fit((train - centre) / scale).transform((values - centre) / scale)
    ours = fills(chain.fit(train, layout_of(train), 0), values)
    assert np.abs(ours - (theirs * scale + centre)).max() < 1e-10


class Spy:
    """A learner that keeps what it is shown and predicts the mean."""

    def __init__(self):
        self.calls = []

    def fit(self, values, layout, seed, mapper=map):
        self.calls.append((values.copy(), layout))
        return MeanLearner().fit(values, layout, seed)


def test_sweeps_start_at_the_means_and_go_from_fewest_holes_to_most():
    values, spy = low_rank(30, 3), Spy()
    values[:6, 0] = values[10:12, 1] = values[20:24, 2] = np.nan
    Chain(spy, sweeps=3, indicators=True).fit(values, layout_of(values), 0)
    assert [np.isnan(seen[:, 0]).sum() for seen, _ in spy.calls] == [2, 4, 6] * 3
    holes = np.isnan(values)
    started = np.where(holes, np.nanmean(values, axis=0), values)
    np.testing.assert_allclose(spy.calls[0][0], np.column_stack([values[:, 1], started[:, ::2], holes[:, ::2]]))


@pytest.mark.parametrize(("columns", "real"), [(30, 29), (60, 48)])
def test_the_paper_gives_real_columns_the_48_places_before_indicators(columns, real):
    values, spy, paper = punch(low_rank(80, columns), 0.2), Spy(), resolve("paper")
    Chain(spy, 1, paper.indicators, max_features=paper.max_features).fit(values, layout_of(values), 0)
    for seen, _ in spy.calls:
        assert np.isin(seen[:, 1:], (0, 1)).all(axis=0).tolist() == [False] * real + [True] * (48 - real)


def test_the_papers_learner_sees_ten_quantile_bins_and_sixteen_classes():
    values, spy = np.column_stack([np.exp(low_rank(400, 1)), np.arange(400) % 40]), Spy()
    fitted = BinnedLearner(spy).fit(values, layout_of(values, {1: 40}), 0)
    assert np.unique(spy.calls[0][0][:, 0], return_counts=True)[1].tolist() == [40] * 10
    assert spy.calls[1][1].levels[1] == len(np.unique(spy.calls[1][0][:, 1])) == 16
    assert fitted.predict(values[:1], 1).ignorable.probabilities[0] == pytest.approx(np.full(40, 1 / 40))


def test_the_papers_prediction_is_the_expected_value_and_not_the_mode():
    values = np.array([[0.0]] * 40 + [[1.0]] * 25 + [[2.0]] * 35)

    def predicted(**settings):
        learner = BinnedLearner(MeanLearner(), **settings)
        return learner.fit(values, layout_of(values), 0).predict(values[:1], 0).ignorable.mean()[0]

    assert 0.9 < predicted() < 0.99
    assert predicted(mode=True) in (0, 1, 2)


@pytest.mark.parametrize("estimator", [DecisionTreeRegressor(max_depth=4), LogisticRegression(), RidgeClassifier()])
def test_any_classifier_or_regressor_fills_numbers_and_labels(estimator):
    whole = low_rank(200, 4, rank=1)
    whole[:, 0] = np.digitize(whole[:, 0], np.quantile(whole[:, 0], [0.3, 0.7]))
    values = punch(whole, 0.1)
    chain = Recipe(learner=estimator, sweeps=1).chain("learner").fit(values, layout_of(values, {0: 3}), 0)
    filled, holes = fills(pickle.loads(pickle.dumps(chain)), values), np.isnan(values)
    assert (filled == whole)[holes[:, 0], 0].mean() > 0.6
    assert (filled - whole)[:, 1:][holes[:, 1:]].std() < 0.7 * whole[:, 1:].std()


def test_an_unseeded_estimator_inside_another_follows_the_seed():
    values = punch(low_rank(60, 4), 0.2)
    learner = TransformedTargetRegressor(DecisionTreeRegressor(splitter="random"))
    chain = Recipe(learner=learner, sweeps=1).chain("learner")
    first, again, other = (fills(chain.fit(values, layout_of(values), seed), values) for seed in (0, 0, 1))
    assert (first == again).all() and (first != other).any()


def test_tabicl_is_a_learner(tmp_path):
    torch, tabicl = pytest.importorskip("torch"), pytest.importorskip("tabicl")
    from tabicl._model.tabicl import TabICL

    config = {"embed_dim": 8, "col_num_inds": 4, "row_num_cls": 1, "zero_init": False}
    config |= {f"{part}_{size}": 1 for part in ("col", "row", "icl") for size in ("num_blocks", "nhead")}
    values, results = punch(low_rank(40, 2), 0.2), []
    for seed in 0, 1:
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            torch.save({"config": config, "state_dict": TabICL(**config).state_dict()}, tmp_path / "tiny.ckpt")
        learner = tabicl.TabICLClassifier(
            model_path=tmp_path / "tiny.ckpt", allow_auto_download=False, n_estimators=1, device="cpu"
        )
        recipe = Recipe(learner=learner, sweeps=1, candidates=("learner",), hidden_sets=0)
        results.append(Imputer(recipe=recipe, random_state=0).fit_transform(values))
    assert np.isfinite(results).all()
    assert (results[0] != results[1])[np.isnan(values)].all()  # the checkpoint's weights gave the fills


def test_the_ridge_chain_takes_many_labels_infinities_constants_and_any_units():
    rng = np.random.default_rng(0)
    label = rng.integers(200, size=2000)
    whole = np.column_stack([label, label, 1.7e9 + label % 7 * 1e5, label % 7 * 1e-9, np.full(2000, 0.1), label % 7])
    values = punch(whole, 0.05)
    values[:20, 5] = np.inf
    chain = Recipe().chain("ridge").fit(values, layout_of(values, {0: 200, 1: 200}), 0)
    filled, holes = fills(chain, values), np.isnan(values)
    assert (filled == whole)[holes[:, 0], 0].mean() > 0.6
    assert (filled[:, 4] == 0.1).all()
    for j in 2, 3, 5:
        assert np.median(np.abs(filled - whole)[holes[:, j], j]) < 0.05 * whole[:, j].std()


def test_a_wide_table_is_screened_for_each_target():
    halves = np.random.default_rng(0).normal(size=(100, 50))
    whole = np.hstack([halves, halves])
    values = punch(whole, 0.03)
    chain = Chain(RidgeLearner(), 1, standardize=True, max_features=4).fit(values, layout_of(values), 0)
    assert np.median(np.abs(fills(chain, values) - whole)[np.isnan(values)]) < 0.15


def test_a_sparse_column_keeps_its_support_when_rows_are_sampled():
    whole = low_rank(3000, 2, rank=1, noise=0.01)
    values = whole.copy()
    values[10:, 0] = np.nan
    chain = Chain(RidgeLearner(), 1, max_rows=200).fit(values, layout_of(values), 0)
    assert np.abs(fills(chain, values) - whole).mean() < 0.05


def test_a_column_that_is_no_predictor_informs_nothing():
    values = punch(low_rank(80, 3), 0.2)
    layout = Layout(np.zeros(3, int), np.array([True, True, False]), np.ones(3, bool))
    changed = values * [1, 1, 0] + np.arange(80)[:, None] * [0, 0, 1]
    first, second = (fills(Chain(RidgeLearner(), 2).fit(each, layout, 0), each) for each in (values, changed))
    np.testing.assert_array_equal(first[:, :2], second[:, :2])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"candidates": ("forest",)}, "candidates"),
        ({"learner": DummyRegressor}, "learner"),
        ({"sweeps": 0}, "sweeps"),
        ({"hidden_share": 1}, "hidden_share"),
    ],
)
def test_a_bad_recipe_names_the_setting(settings, cause):
    with pytest.raises(ValueError, match=cause):
        Recipe(**settings)
