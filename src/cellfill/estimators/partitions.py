"""Dask frames: fit on a sample of every partition, then fill each partition lazily where it lies."""

from typing import Any

import numpy as np

from cellfill.estimators.filler import Filler
from cellfill.estimators.workers import workers

FIT_ROWS, FIT_CELLS = 200_000, 10_000_000


def is_dask(table: Any) -> bool:
    return type(table).__module__.startswith("dask.dataframe")


def sample_rows(table: Any, seed: int, limits: Any) -> Any:
    """A pandas frame of rows drawn evenly from the whole table, or all of a small one."""
    _check(table, limits)
    share = min(FIT_ROWS, FIT_CELLS // max(len(table.columns), 1)) / max(len(table), 1)
    return (table if share >= 1 else table.sample(frac=share, random_state=seed)).compute()


def transform(filler: Filler, table: Any, indicators: bool, limits: Any) -> Any:
    from dask import delayed
    from dask.dataframe.utils import clear_known_categories

    _check(table, limits)
    meta = filler.transform(table._meta, indicators=indicators)
    # A fill may be a label that the table's own categories lack.
    labels = {field.name: field.labels for field in filler.schema.fields}
    open_ended = [
        c for c in meta.select_dtypes("category") if not np.isin(labels[str(c)], meta[c].cat.categories).all()
    ]
    meta = clear_known_categories(meta, open_ended, index=False) if open_ended else meta
    # As one task of its own, the imputer goes to each worker once rather than with every partition.
    return table.map_partitions(_fill, delayed(filler, traverse=False), indicators, meta=meta, enforce_metadata=False)


def _fill(partition: Any, filler: Filler, indicators: bool) -> Any:
    with workers(n_jobs=1, progress=False) as mapper:
        return filler.transform(partition, mapper=mapper, indicators=indicators)


def _check(table: Any, limits: Any) -> None:
    if table.ndim != 2:
        raise TypeError("Expected a Dask DataFrame, not a single column.")
    if limits is not None:
        raise ValueError('limits= needs a table in memory. Hold the limits in a column: Column(below="its name").')
