"""How well the boards' `target` is predicted after each way of handling holes."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cellfill
from cellfill.boards import rivals
from cellfill.boards.runs import KEYS, Run

Probabilities = dict[str, np.ndarray]
"""The test rows' class probabilities, by "handling | model"."""
Predict = Callable[[np.ndarray, np.ndarray, np.ndarray], Probabilities]

MOST_CODES = 10  # a column of whole numbers with at most this many values is taken for coded categories


def models() -> dict[str, Any]:
    return {
        "logistic regression": make_pipeline(StandardScaler(), LogisticRegression(max_iter=500)),
        "boosted trees": HistGradientBoostingClassifier(random_state=0),
    }


def after(handlings: dict[str, np.ndarray], target: np.ndarray) -> Probabilities:
    """Fit each model on the first rows of each handled table, and predict the rest."""
    return {
        f"{handling} | {name}": model.fit(rows[: len(target)], target).predict_proba(rows[len(target) :])
        for handling, rows in handlings.items()
        for name, model in models().items()
        if name == "boosted trees" or not np.isnan(rows).any()
    }


def baselines(train: np.ndarray, target: np.ndarray, test: np.ndarray) -> Probabilities:
    both, numeric = np.vstack([train, test]), np.zeros(train.shape[1], bool)
    holes, means = np.isnan(both), rivals.mean(train, both, numeric)
    known = [np.unique(column[~np.isnan(column)]) for column in train.T]
    coded = np.array([len(values) <= MOST_CODES and np.all(values % 1 == 0) for values in known])
    handlings = {
        "mean": means,
        "mean, missing category (TabICL's way)": np.where(holes & coded, np.nanmin(train, axis=0) - 1, means),
        "mean, indicators (TabPFN's way)": np.hstack([means, holes]),
        "native": both,
        "MICE": rivals.mice(train, both, numeric),
    }
    return after(handlings, target)


def with_cellfill(train: np.ndarray, target: np.ndarray, test: np.ndarray) -> Probabilities:
    both = np.vstack([train, test])
    filled = cellfill.Imputer(fill="mean", random_state=0).fit(train).transform(both)
    direct = cellfill.Classifier(random_state=0).fit(train, target).predict_proba(test)
    handlings = {"cellfill": filled, "cellfill, indicators": np.hstack([filled, np.isnan(both)])}
    return after(handlings, target) | {"native | cellfill.Classifier": direct}


def small_networks() -> Predict:
    from benchmarks import holes_in_pretraining as small

    names = {False: "pre-trained without holes", True: "pre-trained with holes"}
    predictors = {names[holes]: partial(small.predict, network, holes) for holes, network in small.train().items()}
    return lambda *rows: {name: predict(*rows) for name, predict in predictors.items()}


def without_holes(runs: Iterable[Run]) -> list[Run]:
    """The same folds with nothing hidden, as a control."""
    folds = {(run.table.name, run.fold): run for run in runs}
    return [replace(run, mechanism="none", rate=0, hidden=np.zeros_like(run.hidden)) for run in folds.values()]


def measure(predict: Predict, runs: Iterable[Run], out: Path) -> None:
    """Append each predictor's ROC AUC (one class against the rest) on the runs that `out` lacks."""
    done = set(pl.read_csv(out).select(KEYS).iter_rows()) if out.exists() else set()
    for run in runs:
        if run.key in done or run.table.target is None:
            continue
        (train, test), target = run.masked(), run.table.target
        with warnings.catch_warnings(action="ignore"):
            predicted = predict(train, target[~run.in_test], test)
        truth = target[run.in_test, None] == np.unique(target[~run.in_test])
        rows = [(method, *run.key, roc_auc_score(truth, shares), run.digest) for method, shares in predicted.items()]
        with out.open("ab") as file:
            frame = pl.DataFrame(rows, ["method", *KEYS, "auc", "digest"], orient="row")
            frame.write_csv(file, include_header=not file.tell(), float_precision=5)
