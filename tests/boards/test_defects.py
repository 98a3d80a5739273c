"""Defects that have each given a convincing false result. Every check runs twice: on the code as it is, where it
must pass, and with the defect put back, where it must fail. The gate's and the weights' are tested beside them."""

from dataclasses import replace

import numpy as np
import pytest

import cellfill
from cellfill.boards import masks, methods, rivals
from cellfill.boards.harness import run_board
from cellfill.boards.runs import Run, Table, make_runs
from cellfill.distributions import Mixture


def table_of(values):
    return Table("table", values, np.zeros(values.shape[1], bool))


def masks_differ_by_mechanism(values):
    hidden = {run.mechanism: run.hidden for run in make_runs(table_of(values), rates=[20], folds=[0])}
    assert abs(values[hidden["MCAR"]].mean()) < 0.3
    assert hidden["MAR"].any(axis=0).sum() == 3
    for column, holes in zip(values.T, hidden["MNAR"].T, strict=True):
        assert column[holes].min() > column[~holes].max()


def mcar_error_rises_with_the_rate(values):
    rows = run_board({"knn": rivals.knn}, make_runs(table_of(values), ["MCAR"], [5, 20, 50]))
    errors = [rows.filter(rate=rate)["nrmse"].mean() for rate in (5, 20, 50)]
    assert errors[0] < errors[1] < errors[2] < 0.25


def harness_calls_the_public_imputer(values):
    (run,) = make_runs(table_of(values), ["MCAR"], [20], [0])

    def as_a_user_would(train, test, _):
        return cellfill.Imputer(fill="mean", random_state=0).fit(train).transform(test)

    rows = run_board({"cellfill": methods.find_method("cellfill"), "user": as_a_user_would}, [run])
    assert not rows["failure"].count()
    assert rows["nrmse"][0] == rows["nrmse"][1]


def nothing_is_fitted_on_the_complete_table(values):
    """Whatever the hidden cells held, the extremes included, a method is shown the same rows."""
    (run,) = make_runs(table_of(values), ["MNAR"], [20], [0])
    shown = []

    def spy(train, test, categorical):
        shown.append(np.vstack([train, test]))
        return rivals.mean(train, test, categorical)

    run_board({"spy": spy}, [run, replace(run, table=table_of(values + 100 * run.hidden))])
    np.testing.assert_array_equal(shown[-2], shown[-1])


def mean_fills_are_expected_values(values):
    """A code that is 0 or 3 (at odds of 7 to 3) where another column is low, and 1 elsewhere."""
    rng = np.random.default_rng(0)
    low = rng.random(400) < 0.5
    table = np.column_stack([low, np.where(low, 3 * (rng.random(400) < 0.3), 1), rng.normal(size=400)])
    rows = np.column_stack([np.ones(40), np.full(40, np.nan), rng.normal(size=40)])
    for recipe in "auto", "paper":
        fills = cellfill.Imputer(fill="mean", recipe=recipe, random_state=0).fit(table).transform(rows)[:, 1]
        assert fills.mean() == pytest.approx(table[low, 1].mean(), abs=0.25)
        assert (fills != fills.round()).all()


def the_mode_is_rounded(patch):
    def mode(mixture):
        return np.take_along_axis(mixture.means, mixture.weights.argmax(axis=1)[:, None], 1)[:, 0].round()

    patch.setattr(Mixture, "mean", mode)


def every_mask_is_mnar(patch):
    patch.setitem(masks.MECHANISMS, "MCAR", masks.MECHANISMS["MNAR"])
    patch.setitem(masks.MECHANISMS, "MAR", masks.MECHANISMS["MNAR"])


def another_engine_is_called(patch):
    patch.setitem(methods.OURS, "cellfill", rivals.knn)


def training_rows_are_complete(patch):
    masked = Run.masked
    patch.setattr(Run, "masked", lambda run: (run.table.values[~run.in_test], masked(run)[1]))


def rows_are_scaled_by_the_complete_table(patch):
    masked = Run.masked
    patch.setattr(Run, "masked", lambda run: [rows / np.ptp(run.table.values, axis=0) for rows in masked(run)])


@pytest.mark.parametrize(
    ("check", "defect"),
    [
        (masks_differ_by_mechanism, every_mask_is_mnar),
        (mcar_error_rises_with_the_rate, every_mask_is_mnar),
        (harness_calls_the_public_imputer, another_engine_is_called),
        (nothing_is_fitted_on_the_complete_table, training_rows_are_complete),
        (nothing_is_fitted_on_the_complete_table, rows_are_scaled_by_the_complete_table),
        (mean_fills_are_expected_values, the_mode_is_rounded),
    ],
)
def test_the_check_passes_and_catches_its_defect(check, defect, values, monkeypatch):
    check(values)
    defect(monkeypatch)
    with pytest.raises(AssertionError):
        check(values)
