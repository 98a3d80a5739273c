import numpy as np
import polars as pl
import pytest
from scipy.stats import wilcoxon

from cellfill.boards import rivals
from cellfill.boards.harness import SCHEMA, read_rows, run_board
from cellfill.boards.methods import find_method
from cellfill.boards.metrics import score
from cellfill.boards.paired import difference, pair
from cellfill.boards.runs import Run, Table, make_runs, read_tables


def runs_of(folder, **settings):
    return [run for table in read_tables(folder) for run in make_runs(table, ["MCAR"], [20], **settings)]


def test_scores_match_a_worked_example():
    values = np.array([[0, 0, 0], [10, 1, 1], [2, 0, 2], [6, 1, 0], [4, 1, 1]], float)
    in_test = np.arange(5) >= 2
    hidden = np.array([[0, 0, 0], [0, 0, 0], [1, 1, 1], [1, 1, 1], [0, 0, 0]], bool)
    run = Run(Table("t", values, np.array([False, False, True])), "MCAR", 10, 0, hidden, in_test)
    scores = score(run, np.array([[5, 0.4, 2], [2, 0.3, 1], [4, 1, 1]]))
    # Misses of 3 and 4 over a test range of 4 and a training range of 10; one of two rounded fills is wrong.
    assert scores["nrmse"] == pytest.approx((np.sqrt(12.5) / 4 + np.sqrt(0.5)) / 2)
    assert scores["mae"] == pytest.approx((0.35 + 0.5) / 2)
    assert scores["accuracy"] == 0.5
    assert score(run, values[in_test]) == pytest.approx({"nrmse": 0, "mae": 0, "accuracy": 1, "r": 1})


def test_folds_are_stratified_and_the_target_is_never_a_feature(folder):
    (table,) = read_tables(folder, ["numbers"])
    runs = list(make_runs(table, ["MCAR"], [20]))
    assert table.values.shape[1] == 3
    assert (sum(run.in_test for run in runs) == 1).all()
    assert np.ptp([table.target[run.in_test].sum() for run in runs]) <= 1


def test_frozen_masks_are_used_as_they_are(folder, tmp_path):
    (table,) = read_tables(folder, ["numbers"])
    fold, masks = np.arange(200) // 40, np.random.default_rng(0).random((5, 200, 3)) < 0.2
    np.savez(tmp_path / "numbers.npz", fold=fold, MCAR_20=masks)
    (run,) = make_runs(table, ["MCAR"], [20], [3], tmp_path)
    assert (run.hidden == masks[3]).all()
    assert (run.in_test == (fold == 3)).all()
    with pytest.raises(ValueError, match="no MAR mask at 20%"):
        next(make_runs(table, ["MAR"], [20], [3], tmp_path))
    np.savez(tmp_path / "numbers.npz", fold=fold, MCAR_20=masks[:, 1:])
    with pytest.raises(ValueError, match="does not fit its table"):
        next(make_runs(table, masks=tmp_path))


def test_a_column_hidden_whole_is_neither_shown_nor_scored(values):
    hidden = np.zeros(values.shape, bool)
    hidden[:, 0], hidden[::3, 1] = True, True
    run = Run(Table("t", values, np.zeros(6, bool)), "MAR", 50, 0, hidden, np.arange(200) < 40)
    rows = run_board({"knn": rivals.knn}, [run])
    assert rows["failure"][0] is None
    assert rows["r"][0] > 0.8


def test_a_board_resumes_and_refuses_to_mix_masks(folder, tmp_path):
    out = tmp_path / "runs.csv"
    run_board({"mean": rivals.mean}, runs_of(folder, folds=[0]), out)
    with out.open("a") as file:
        file.write("mean,mixed,MCAR,20,1,0.2")  # a row cut short
    rows = run_board({"mean": lambda *_: 1 / 0}, runs_of(folder, folds=[0, 1]), out)
    assert rows.drop_nulls("failure")["fold"].to_list() == [1, 1]
    assert read_rows(out).equals(rows)
    with pytest.raises(ValueError, match="other data, masks or seed"):
        run_board({"mean": rivals.mean}, runs_of(folder, seed=1), out)


def test_parallel_runs_give_the_same_rows(folder):
    alone, together = (run_board({"mean": rivals.mean}, runs_of(folder), n_jobs=n_jobs) for n_jobs in (1, 2))
    assert together.drop("seconds").sort("table", "fold").equals(alone.drop("seconds"))


@pytest.mark.parametrize(
    ("fill", "cause"),
    [
        (lambda train, test, _: test, "cells left unfilled"),
        (lambda train, test, _: np.zeros(3), "returned shape"),
        (lambda train, test, _: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_failure_keeps_its_row_with_the_means_scores(folder, fill, cause):
    rows = run_board({"mean": rivals.mean, "broken": fill}, runs_of(folder, folds=[0]))
    assert rows.filter(method="broken")["failure"].str.contains(cause).to_list() == [True, True]
    assert difference(pair(rows, "broken", "mean")).mean == 0


@pytest.mark.parametrize("name", ["knn", "mice", "miceforest"])
def test_rivals_beat_the_mean_and_the_mode(folder, name):
    if name == "miceforest":
        pytest.importorskip(name)
    runs = make_runs(read_tables(folder, ["mixed"])[0], ["MCAR"], [20], [0, 1])
    rows = run_board({"mean": rivals.mean, name: find_method(name)}, runs)
    assert difference(pair(rows, name, "mean")).relative < -0.15
    assert difference(pair(rows, name, "mean", "accuracy")).mean > 0.1


def rows_from(errors):
    """`errors` maps a method to its errors, table by fold."""
    rows = [
        {"method": method, "table": f"t{table}", "mechanism": "MCAR", "rate": 10, "fold": fold, "nrmse": error}
        for method, each in errors.items()
        for (table, fold), error in np.ndenumerate(each)
    ]
    return pl.DataFrame(rows, SCHEMA)


def test_the_table_is_the_unit_of_the_statistics():
    gaps = np.random.default_rng(0).normal(-0.02, 0.05, 30)
    once, repeated = (
        difference(pair(rows_from({"a": np.tile(1 + gaps[:, None], folds), "b": np.ones((30, folds))}), "a", "b"))
        for folds in (1, 5)
    )
    margin = 1.96 * gaps.std() / np.sqrt(30)
    assert repeated.interval == pytest.approx((gaps.mean() - margin, gaps.mean() + margin), abs=0.1 * margin)
    assert repeated.interval == pytest.approx(once.interval)
    assert repeated.p == pytest.approx(wilcoxon(gaps).pvalue)
    assert (repeated.lower, repeated.tables) == ((gaps < 0).sum(), 30)


def test_rows_that_do_not_pair_are_an_error():
    with pytest.raises(ValueError, match="lacks a score"):
        pair(rows_from({"a": [[0.1, np.nan]], "b": [[0.2, 0.2]]}), "a", "b")
    with pytest.raises(ValueError, match="same hidden cells"):
        pair(rows_from({"a": [[0.1]], "b": [[0.2]]}).with_columns(digest="method"), "a", "b")
