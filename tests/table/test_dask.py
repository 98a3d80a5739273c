"""Dask frames stay lazy and get the fills of a local transform."""

import os
import signal
from pathlib import Path

import dask.dataframe as dd
import pandas as pd
import pytest
from dask.callbacks import Callback
from distributed import Client, LocalCluster
from tables import RIDGE, correlated, imputer, people, punch

import cellfill
from cellfill.estimators import partitions


def test_transform_is_lazy_and_equals_a_local_one():
    table = punch(people())
    lazy, tasks = dd.from_pandas(table, npartitions=4), []
    fitted = imputer(add_indicator=True).fit(lazy)
    with Callback(pretask=lambda key, *_: tasks.append(key)):
        filled = fitted.transform(lazy)
        assert not tasks
        computed = filled.compute()
    assert tasks
    assert filled.dtypes.equals(computed.dtypes)
    pd.testing.assert_frame_equal(computed, fitted.transform(lazy.compute()))
    assert fitted.transform(lazy[lazy["pay"] < 0]).compute().empty


def test_impute():
    table = punch(correlated())
    filled = cellfill.impute(dd.from_pandas(table, npartitions=3), recipe=RIDGE, random_state=0)
    pd.testing.assert_frame_equal(filled.compute(), cellfill.impute(table, recipe=RIDGE, random_state=0))


def test_a_large_table_is_fitted_on_a_sample_of_all_its_partitions(monkeypatch):
    monkeypatch.setattr(partitions, "FIT_ROWS", 200)
    table = punch(correlated(2000)).sort_values("a", ignore_index=True)
    fitted = imputer().fit(dd.from_pandas(table, npartitions=10))
    support = pd.DataFrame(fitted.filler_.support.values, columns=table.columns)
    assert len(support) == 200
    assert (support.mean() - table.mean()).abs().max() < 0.15


def test_what_needs_a_table_in_memory_says_so():
    lazy = dd.from_pandas(correlated(), npartitions=2)
    with pytest.raises(TypeError, match="map_partitions"):
        imputer().fit(lazy).interval(lazy)


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_cluster_survives_the_loss_of_a_worker(tmp_path):
    def kill_a_worker_once(partition, marker):
        if 60 in partition.index and not Path(marker).exists():
            Path(marker).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return partition

    lazy = dd.from_pandas(punch(people(120)), npartitions=8)
    fitted = imputer(recipe="auto").fit(lazy)
    expected = fitted.transform(lazy.compute())
    filled = fitted.transform(lazy)
    filled = filled.map_partitions(kill_a_worker_once, str(tmp_path / "killed"), meta=filled._meta)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster):
        computed = filled.compute()
    assert (tmp_path / "killed").exists()
    pd.testing.assert_frame_equal(computed, expected, atol=0.011)
