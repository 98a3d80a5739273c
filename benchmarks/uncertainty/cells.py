"""Single cells: the coverage and sharpness of intervals, fills under a detection limit, and fills within groups."""

import itertools
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from scipy.special import ndtri
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import BayesianRidge

import cellfill
from benchmarks.uncertainty.record import append, finished
from benchmarks.uncertainty.scenarios import MECHANISMS, Study
from cellfill.boards import rivals
from cellfill.boards.runs import KEYS, Run, Table

CONTINUOUS = 20  # a column with more distinct values than this
QUANTILES = (np.arange(10) + 0.5) / 10  # twice their mean pinball loss estimates the CRPS; the ends bound 90%
LIMIT_RATES = (10, 20, 30)
LIMITED_COLUMNS = 3

Quantiles = dict[str, dict[int, np.ndarray]]
"""By method and column: the column's holes in the test rows x `QUANTILES`."""


def continuous(values: np.ndarray) -> list[int]:
    return [j for j, cells in enumerate(values.T) if len(np.unique(cells)) > CONTINUOUS]


def our_quantiles(train: np.ndarray, test: np.ndarray, columns: list[int]) -> Quantiles:
    imputer = cellfill.Imputer(random_state=0).fit(train)
    lows, highs = zip(*(imputer.interval(test, 1 - 2 * q) for q in QUANTILES[:5]), strict=True)
    ends = np.stack([*lows, *highs[::-1]], axis=2)
    return {"cellfill": {j: ends[np.isnan(test[:, j]), j] for j in columns}}


def rival_quantiles(train: np.ndarray, test: np.ndarray, columns: list[int]) -> Quantiles:
    """Both predict from the other columns as MICE fills them, on the min-max scale."""
    low, span = np.nanmin(train, axis=0), np.nanmax(train, axis=0) - np.nanmin(train, axis=0)
    span[span == 0] = 1
    with warnings.catch_warnings(action="ignore"):
        mice = rivals.mice_imputer()
        filled, new = mice.fit_transform((train - low) / span), mice.transform((test - low) / span)
    found: Quantiles = {"BayesianRidge": {}, "quantile forest": {}}
    for j in columns:
        known = ~np.isnan(train[:, j])
        x, y, query = np.delete(filled[known], j, 1), train[known, j], np.delete(new[np.isnan(test[:, j])], j, 1)
        mean, scale = BayesianRidge().fit(x, filled[known, j]).predict(query, return_std=True)
        found["BayesianRidge"][j] = low[j] + span[j] * (mean[:, None] + scale[:, None] * ndtri(QUANTILES))
        forest = RandomForestRegressor(100, min_samples_leaf=5, max_features=0.5, random_state=0).fit(x, y)
        leaves = forest.apply(x)
        shared = (leaves == row for row in forest.apply(query))
        weights = ((each / each.sum(axis=0)).sum(axis=1) for each in shared)
        found["quantile forest"][j] = np.array(
            [np.quantile(y, QUANTILES, weights=w, method="inverted_cdf") for w in weights]
        )
    return found


def intervals(predict: Callable[..., Quantiles], runs: Iterable[Run], out: Path) -> None:
    """Each run's coverage and CRPS (in standard deviations), averaged over its continuous columns."""
    done = finished(out, *KEYS)
    for run in runs:
        scored, truth = run.scored(), run.table.values[run.in_test]
        columns = [j for j in continuous(run.table.values) if scored[:, j].any()]
        if run.key in done or not columns:
            continue
        rows = []
        for method, quantiles in predict(*run.masked(), columns).items():
            misses = [(truth[scored[:, j], j, None] - quantiles[j]) / run.table.values[:, j].std() for j in columns]
            coverage = np.mean([((miss[:, 0] >= 0) & (miss[:, -1] <= 0)).mean() for miss in misses])
            crps = np.mean([2 * (miss * (QUANTILES - (miss < 0))).mean() for miss in misses])
            rows.append({"method": method, **dict(zip(KEYS, run.key, strict=True)), "coverage": coverage, "crps": crps})
        append(out, rows)


def limits(tables: Iterable[Table], out: Path) -> None:
    """Remove the lowest values of a few never-negative continuous columns, and declare the limit."""
    done = finished(out, "table", "rate")
    for table, rate in itertools.product(tables, LIMIT_RATES):
        whole = table.values
        cuts = np.quantile(whole, rate / 100, axis=0, method="higher")
        suited = [j for j in continuous(whole) if 0 <= whole[:, j].min() < cuts[j]]
        if (table.name, rate) in done or not suited:
            continue
        columns = np.random.default_rng(rate).permutation(suited)[:LIMITED_COLUMNS].tolist()
        holes = (whole < cuts) & np.isin(np.arange(whole.shape[1]), columns)
        values = np.where(holes, np.nan, whole)
        declared = {j: cellfill.Column(below="smallest") for j in columns}
        with warnings.catch_warnings(action="ignore"):
            mice = rivals.mice(values, values, table.categorical)
        fills = {
            "cellfill": cellfill.Imputer(fill="mean", columns=declared, random_state=0).fit_transform(values),
            "MICE": mice,
            "half the limit": cuts / 2,
            "limit over root two": cuts / np.sqrt(2),
            "observed minimum": cuts,
        }
        rows = []
        for method, filled in fills.items():
            errors = [np.sqrt(np.mean((filled - whole)[holes[:, j], j] ** 2)) / whole[:, j].std() for j in columns]
            rows.append({"method": method, "table": table.name, "rate": rate, "error": np.mean(errors)})
        append(out, rows)


def groups(count: int, out: Path) -> None:
    """The error of point fills in the random-intercept study, by how its patient column is declared."""
    done = finished(out, "mechanism", "number")
    for mechanism, number in itertools.product(MECHANISMS, range(count)):
        if (mechanism, number) not in done:
            (whole, table), rows = Study("clustered", mechanism, number).tables(), []
            for kind in "group", "category", "id":
                filled = cellfill.impute(table, columns={"patient": cellfill.Column(kind=kind)}, random_state=0)
                error = np.sqrt(((filled.y - whole.y)[table.y.isna()] ** 2).mean())
                rows.append({"kind": kind, "mechanism": mechanism, "number": number, "error": error})
            append(out, rows)
