"""`Imputer` as a scikit-learn transformer."""

import pickle
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from tables import correlated, imputer, people, punch
from threadpoolctl import threadpool_info, threadpool_limits

import cellfill
from cellfill.estimators import filler, workers
from cellfill.table import fields, frames


@parametrize_with_checks([cellfill.Imputer()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_imports_stay_light():
    code = """
import sys, cellfill
assert not {"numpy", "sklearn"} & set(sys.modules)
import cellfill.estimators.filler, cellfill.estimators.saving, cellfill.estimators.summary
assert not {"sklearn", "pandas", "polars", "torch", "dask"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_every_export_resolves():
    assert [getattr(cellfill, name).__name__ for name in cellfill.__all__] == cellfill.__all__
    assert not hasattr(cellfill, "absent")


def test_in_a_pipeline_under_cross_validation():
    truth = correlated()
    pipeline = make_pipeline(imputer(add_indicator=True), LinearRegression())
    assert cross_val_score(pipeline, punch(truth), truth.sum(axis=1), cv=3).min() > 0.9


def test_the_layout_with_indicators_is_fixed_at_fit():
    truth = correlated()
    table = truth.assign(b=punch(truth["b"]))
    fitted = imputer(add_indicator=True).fit(table)
    names = ["a", "b", "c", "d", "missingindicator_b"]
    assert fitted.get_feature_names_out().tolist() == names
    assert fitted.transform(table)["missingindicator_b"].equals(table["b"].isna())
    assert list(fitted.transform(truth)) == list(fitted.transform(punch(truth))) == names
    assert fitted.transform(pl.from_pandas(truth)).columns == names
    assert fitted.transform(truth.to_numpy()).shape == (200, 5)


def test_set_output():
    table = punch(correlated())
    filled = imputer(add_indicator=True).set_output(transform="pandas").fit_transform(table.to_numpy())
    assert list(filled)[3:5] == ["x3", "missingindicator_x0"]
    assert imputer().set_output(transform="polars").fit_transform(table).columns == list(table)
    mixed = punch(people())
    assert imputer().set_output(transform="pandas").fit_transform(mixed).dtypes.equals(mixed.dtypes)


def test_a_column_complete_at_fit_is_modelled_as_well_as_any():
    truth = correlated(400)
    fitted = imputer(recipe="auto").fit(punch(truth[:200]).assign(a=truth["a"]))
    a, b = ((fitted.transform(truth[200:].assign(**{name: np.nan})) - truth[200:])[name].std() for name in "ab")
    assert a < min(1.2 * b, 0.5)


@pytest.mark.parametrize("recipe", ["auto", "fast"])
def test_a_fill_does_not_depend_on_batch_position_chunks_or_threads(recipe, monkeypatch):
    table = punch(people(120).assign(noise=correlated(120)["a"], twice=lambda t: 2 * t["pay"]))
    train, test = table[:90], table[90:]
    fitted = imputer(recipe=recipe, fill="mean").fit(train)
    expected = fitted.transform(test)
    others = [
        pd.concat([fitted.transform(test[i : i + 1]) for i in range(6)]),
        fitted.transform(pd.concat([train, test])[::-1])[::-1][90:],
        imputer(recipe=recipe, fill="mean", n_jobs=3).fit(train).transform(test),
        pickle.loads(pickle.dumps(fitted)).transform(test),
    ]
    monkeypatch.setattr(filler, "_CHUNK_CELLS", 1)
    monkeypatch.setattr(filler, "_CHUNK_ROWS", 7)
    for other in *others, fitted.transform(test):
        pd.testing.assert_frame_equal(other, expected[: len(other)], atol=1e-3)


def test_transform_needs_little_more_memory_than_its_result(monkeypatch):
    table = punch(correlated(100_000).to_numpy(), 0.1)
    fitted = imputer().fit(table[:500])
    monkeypatch.setattr(filler, "_CHUNK_CELLS", 20_000)
    tracemalloc.start()
    fitted.transform(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3.5 * table.nbytes


def test_no_global_setting_changes():
    table, seed = punch(correlated()), np.random.get_state()[1].copy()  # noqa: NPY002
    with threadpool_limits(2):
        before = threadpool_info()
        with workers.workers(2, progress=False) as mapper:
            inside = list(mapper(lambda _: {pool["num_threads"] for pool in threadpool_info()}, range(2)))
        imputer(n_jobs=2, random_state=None).fit_transform(table)
        assert threadpool_info() == before
    assert inside == [{1}, {1}]
    assert (np.random.get_state()[1] == seed).all()  # noqa: NPY002


def test_overlapping_calls_put_the_thread_limit_back():
    with threadpool_limits(2, "blas"):
        before, first, second = threadpool_info(), workers._ONE_BLAS_THREAD.held(), workers._ONE_BLAS_THREAD.held()
        first.__enter__(), second.__enter__()
        first.__exit__(None, None, None), second.__exit__(None, None, None)
        assert threadpool_info() == before


def test_n_jobs_threads_work_at_once_and_may_nest():
    barrier = threading.Barrier(3, timeout=20)
    with workers.workers(3, progress=False) as mapper:
        turns = mapper(lambda _: sum(mapper(abs, [barrier.wait(), 0])), range(3))
        assert sorted(turns) == [0, 1, 2]


def test_an_interrupt_drops_the_work_that_has_not_started():
    started = []

    def task(i):
        started.append(i)
        if not i:
            raise KeyboardInterrupt
        threading.Event().wait(0.01)

    with pytest.raises(KeyboardInterrupt), workers.workers(2, progress=False) as mapper:
        list(mapper(task, range(2000)))
    assert len(started) < 1000


@pytest.mark.parametrize(("progress", "shown"), [(True, True), (False, False), (None, False)])
def test_progress(progress, shown, capsys, monkeypatch):
    monkeypatch.setattr(workers, "_QUIET_SECONDS", 0)
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    imputer(progress=progress).fit(punch(correlated()))
    printed = capsys.readouterr()
    assert ("Step" in printed.err, printed.out) == (shown, "")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.Series([1.0, None]), "Series has 1 dimension"),
        ("data.csv", "str has 0 dimension"),
        (pl.LazyFrame({"a": [1]}), "in memory, not a LazyFrame"),
        (scipy.sparse.eye_array(3), "sparse"),
        (pd.DataFrame({"a": []}), "no rows"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "More than one column is called 'a'"),
        (np.broadcast_to(0.0, (2, frames.MAX_COLUMNS + 1)), "the limit is 20,000"),
        (np.broadcast_to(0.0, (10**12, 10)), "the limit in memory is 200,000,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_tables_are_refused_with_the_cause(table, message):
    with pytest.raises((TypeError, ValueError), match=message):
        cellfill.impute(table)


@pytest.mark.skipif(sys.platform != "linux", reason="RLIMIT_DATA caps memory only on Linux")
def test_tables_past_the_limits_are_refused_under_a_memory_cap():
    code = """
import re, resource, time
import numpy as np, pandas as pd, polars as pl, pyarrow as pa, pytest
from cellfill import Imputer, Regressor, impute
fitted = Imputer(recipe="fast").fit(np.eye(3))
tables = [pa.table({"a": pa.chunked_array([np.zeros(10**5)] * 3000)})]
tables.append(pl.from_arrow(tables[0], rechunk=False))
for shape in (2, 10**9), (10**9, 2):
    zeros = np.broadcast_to(0.0, shape)
    tables += [zeros, np.ma.array(zeros), np.broadcast_to("a", shape)]
tables.append(pd.DataFrame(zeros, copy=False))
tables.append(pd.DataFrame(np.broadcast_to(0.0, (2, 10**7)), copy=False))
used = int(re.search(r"VmData:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
resource.setrlimit(resource.RLIMIT_DATA, (used + 100_000_000,) * 2)
start = time.process_time()
for table in tables:
    for call in impute, fitted.transform, fitted.interval, fitted.sample, lambda X: Regressor().fit(X, [0, 1]):
        pytest.raises(ValueError, call, table).match("the limit")
assert time.process_time() - start < 5
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_too_many_labels_are_refused_if_declared_and_pass_through_if_not():
    table = pd.DataFrame({"street": [f"s{i}" for i in range(fields.MAX_LEVELS + 1)] * 2 + [None]})
    with pytest.raises(ValueError, match="'street' has 2,001 labels; the limit for a category is 2,000"):
        imputer(columns={"street": cellfill.Column(kind="category")}).fit(table)
    assert "limit for a category" in imputer().fit(table).report_["street"].verdict


@pytest.mark.parametrize("name", ["recipe", "fill", "mechanism", "not_applicable", "columns", "target", "n_jobs"])
def test_bad_parameters_are_named(name):
    with pytest.raises((TypeError, ValueError), match=f"{name}.*'wrong'"):
        imputer(**{name: "wrong"}).fit(correlated())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.rename(columns={"a": "z"}), "new: z; absent: a"),
        (lambda t: t[list("dcba")], "another order"),
        (lambda t: t.assign(a="high"), "'a' holds labels, but held numbers at fit"),
    ],
)
def test_a_batch_must_match_the_fit(change, message):
    with pytest.raises(ValueError, match=message):
        imputer().fit(correlated()).transform(change(correlated()))
