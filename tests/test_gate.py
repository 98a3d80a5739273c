import json
from dataclasses import dataclass, replace

import numpy as np
import pytest
from matrices import layout_of, low_rank, punch
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeRegressor

from cellfill import Recipe
from cellfill.chain import Chain
from cellfill.distributions import Mixture
from cellfill.gate import fit_gate, validation
from cellfill.learners.contract import Prediction, Shift
from cellfill.learners.gaussian import GaussianLearner
from cellfill.recipes import resolve

QUICK = Recipe(learner=GaussianLearner())
EVERY_CANDIDATE = Recipe(candidates=resolve("paper").candidates)


@dataclass(frozen=True)
class Constant:
    """A learner that always answers `value`, and takes the holes of column 0 to be 100 with probability `high`."""

    value: float
    high: float = 0.0

    @property
    def shifts(self):
        return {0: Shift(self.high, 0.0)} if self.high else {}

    def fit(self, values, layout, seed, mapper=map):
        return self

    def predict(self, rows, column):
        return Prediction(*(Mixture.normal(np.full(len(rows), x), 1.0) for x in (self.value, 100.0)))


def chains(recipe):
    return {name: recipe.chain(name) for name in validation.chains_of(recipe.candidates)}


# Three defects that each made the paper's learner look unbeatable. Each check is run on the gate as it is, and must
# fail on a gate with the defect put back.


def check_that_no_candidate_reads_the_hidden_cells(recipe):
    values = punch(low_rank(60, 3), 0.1)
    hidden = validation.hide(values, np.arange(3), 0.15, np.random.default_rng(0))
    first, second = (
        validation.run_trials(each, layout_of(values), recipe.candidates, chains(recipe), hidden, 0)
        for each in (values, np.where(hidden, 9 - 5 * values, values))
    )
    for j, trial in first.items():
        assert (trial.truth != second[j].truth).all()
        for name in recipe.candidates:
            np.testing.assert_array_equal(trial.answers[name].mean(), second[j].answers[name].mean())


def check_that_all_candidates_are_scored_on_the_same_cells():
    values = low_rank(100, 1) * [1, 2, 3]  # every candidate that is asked for the right cells gets them right
    recipe = Recipe(learner=LinearRegression(), hidden_sets=2)
    choices = fit_gate(values, layout_of(values), recipe, 0).choices
    assert [column["cells"] for column in choices["columns"].values()] == [20] * 3
    assert max(choices["scores"][name] for name in ("learner", "blend", "ridge")) < 0.4


def check_that_nan_is_no_silent_loss():
    values = punch(low_rank(60, 3), 0.1)
    gate = fit_gate(values, layout_of(values), Recipe(learner=Constant(np.nan)), 0)
    assert {event.column for event in gate.events if "learner chain gave NaN" in event.message} == {0, 1, 2}
    assert gate.choices["scores"]["learner"] == gate.choices["scores"]["mean"]
    assert gate.choices["winner"] == "ridge"


@pytest.mark.parametrize("recipe", [EVERY_CANDIDATE, replace(resolve("paper"), sweeps=1, candidates=("learner",))])
def test_no_candidate_reads_the_hidden_cells(recipe):
    check_that_no_candidate_reads_the_hidden_cells(recipe)


def test_a_chain_fitted_on_the_unmasked_table_is_caught(monkeypatch):
    run_trials = validation.run_trials

    def leaky(values, layout, candidates, chains, hidden, seed):
        fitted = {name: chain.fit(values, layout, seed) for name, chain in chains.items()}
        return run_trials(values, layout, candidates, chains, hidden, seed, fitted=fitted)

    monkeypatch.setattr(validation, "run_trials", leaky)
    with pytest.raises(AssertionError, match="not equal"):
        check_that_no_candidate_reads_the_hidden_cells(QUICK)


def test_all_candidates_are_scored_on_the_same_cells():
    check_that_all_candidates_are_scored_on_the_same_cells()


def test_a_rival_that_answers_for_other_cells_is_caught(monkeypatch):
    fit = Chain.fit

    class Misaligned:
        def __init__(self, fitted):
            self.fitted = fitted

        def predict(self, values, cells, mapper):
            return self.fitted.predict(values[::-1], cells[::-1])

    def faulty(chain, *arguments):
        return Misaligned(fit(chain, *arguments)) if chain == Recipe().chain("ridge") else fit(chain, *arguments)

    monkeypatch.setattr(Chain, "fit", faulty)
    with pytest.raises(AssertionError, match=r"< 0\.4"):
        check_that_all_candidates_are_scored_on_the_same_cells()


def test_nan_is_no_silent_loss():
    check_that_nan_is_no_silent_loss()


def test_a_gate_that_overlooks_nan_is_caught(monkeypatch):
    monkeypatch.setattr(Mixture, "finite", lambda self: np.ones(len(self), bool))
    with pytest.raises(AssertionError):
        check_that_nan_is_no_silent_loss()


def test_nan_at_transform_warns_and_falls_back_to_the_mean():
    values = punch(low_rank(60, 1), 0.1)
    gate = fit_gate(values, layout_of(values), Recipe(learner=Constant(np.nan), hidden_sets=0), 0)
    with pytest.warns(UserWarning, match="gave NaN"):
        assert gate.predict(values, informative=True)[0].mean() == pytest.approx(np.nanmean(values))


@pytest.mark.parametrize("learner", [GaussianLearner(), Constant(0.7)])
@pytest.mark.parametrize("noise", [0.1, 1, 30])
@pytest.mark.parametrize("seed", range(4))
def test_the_result_is_never_worse_than_the_ridge_chain_or_the_mean(learner, noise, seed):
    values = punch(low_rank(40, 4, noise=noise, seed=seed), 0.2)
    scores = fit_gate(values, layout_of(values), Recipe(learner=learner), seed).choices["scores"]
    assert scores["gated"] <= min(scores["ridge"], scores["mean"]) + 1e-12


def test_the_papers_gate_takes_the_best_of_six_and_leaves_no_column_worse_than_its_mean():
    values = punch(np.hstack([low_rank(100, 2, rank=1), low_rank(100, 1, noise=50, seed=5)]), 0.1)
    choices = fit_gate(values, layout_of(values), resolve("paper"), 0).choices
    scores = {name: score for name, score in choices["scores"].items() if name != "gated"}
    assert set(scores) == {"learner", "blend", "ridge", "trees", "knn", "mean"}
    assert choices["winner"] == min(scores, key=scores.get)
    for j, column in enumerate(choices["columns"].values()):
        assert column["cells"] == 3 * round(0.15 * np.isfinite(values[:, j]).sum())
        assert column["errors"]["gated"] <= column["errors"]["mean"]
    assert choices["columns"]["2"]["alpha"] < 0.8 < choices["columns"]["0"]["alpha"]


def test_the_gate_does_not_vote_on_a_shift():
    values = punch(low_rank(100, 3), 0.2)
    gate = fit_gate(values, layout_of(values), Recipe(learner=Constant(50.0, high=0.75)), 0)
    plain, shifted = gate.predict(values, informative=False), gate.predict(values, informative=True)
    assert gate.choices["winner"] == "ridge"
    assert shifted[0].mean() == pytest.approx(0.25 * plain[0].mean() + 75)
    np.testing.assert_array_equal(shifted[1].mean(), plain[1].mean())


@pytest.mark.parametrize(("rows", "fits"), [(500, 2), (validation.TALL, 1)])
def test_the_fit_that_is_kept_sees_none_of_the_gates_own_holes(rows, fits):
    values, seen = low_rank(rows, 3), []

    class Watched(Constant):
        def fit(self, values, layout, seed, mapper=map):
            seen.append(values)
            return self

    gate = fit_gate(values, layout_of(values), Recipe(learner=Watched(0.0)), 0)
    assert len(seen) == fits and not np.isnan(seen[-1]).any()
    assert gate.choices["scores"]["ridge"] < 0.7


def test_a_cautious_gate_hides_one_cell_of_a_row_where_it_can():
    hidden = validation.hide(low_rank(200, 10), np.arange(10), 0.1, np.random.default_rng(0), in_blocks=True)
    assert (hidden.sum(axis=0) == 20).all() and (hidden.sum(axis=1) == 1).all()


@pytest.mark.parametrize(("curved", "winner"), [(False, "gaussian"), (True, "learner")])
def test_on_a_tall_table_the_learner_must_beat_one_gaussian(curved, winner):
    values = low_rank(validation.TALL, 5)
    values[:, 0] += curved * values[:, 1] ** 2
    values, recipe = punch(values, 0.1), Recipe(learner=DecisionTreeRegressor(min_samples_leaf=40), sweeps=1)
    choices = fit_gate(values, layout_of(values), recipe, 0).choices
    assert choices["winner"] == winner
    assert winner in fit_gate(values, layout_of(values), recipe, 0, choices=choices).chains


def test_choices_survive_json_and_skip_validation(monkeypatch):
    values = punch(low_rank(100, 3, noise=2), 0.2)
    gate = fit_gate(values, layout_of(values), QUICK, 0)
    monkeypatch.setattr(validation, "hide", None)
    again = fit_gate(values, layout_of(values), QUICK, 0, choices=json.loads(json.dumps(gate.choices, allow_nan=False)))
    for j, distribution in gate.predict(values, True).items():
        np.testing.assert_array_equal(again.predict(values, True)[j].mean(), distribution.mean())


def test_a_table_too_small_to_validate_says_so():
    values = np.array([[1.0, 2.0], [np.nan, 3.0]])
    gate = fit_gate(values, layout_of(values), Recipe(), 0)
    assert gate.predict(values, True)[0].mean() == [1.0]
    assert "too few" in gate.events[0].message


def test_intervals_are_calibrated_for_a_learner_that_gives_only_points():
    whole = low_rank(3000, 4, rank=1) + [0, 0, 0, 1] * np.random.default_rng(3).normal(size=(3000, 1))
    values = punch(whole, 0.2)
    gate = fit_gate(values, layout_of(values), Recipe(learner=LinearRegression(), candidates=("learner",)), 0)
    for j, answer in gate.predict(values, True).items():
        truth = whole[np.isnan(values[:, j]), j]
        assert (
            0.85 < np.mean((gate.quantile(j, answer, 0.05) < truth) & (truth < gate.quantile(j, answer, 0.95))) < 0.95
        )
