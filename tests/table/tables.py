"""Tables and helpers for the tests of the table layer."""

import numpy as np
import pandas as pd

import cellfill
from cellfill.distributions import Mixture
from cellfill.learners.contract import Prediction, Shift


class Skewed:
    """Every cell is 0, or at times 10. In the first column, being a hole adds 5."""

    def fit(self, values, layout, seed, mapper=map):
        self.shifts = {0: Shift(high=1.0, low=0.0)}
        return self

    def predict(self, rows, column):
        ones = np.ones((len(rows), 2))
        return Prediction(*(Mixture(ones * [0.8, 0.2], ones * [0, 10] + shift, 0 * ones) for shift in (0, 5)))


RIDGE = cellfill.Recipe(candidates=("ridge", "mean"))
SKEWED = cellfill.Recipe(learner=Skewed(), hidden_sets=0)


def imputer(**parameters):
    """An imputer with the cheapest model, for tests of what surrounds the model."""
    return cellfill.Imputer(**{"recipe": RIDGE, "random_state": 0} | parameters)


def correlated(rows=200, columns=4, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows, 1)) + 0.3 * rng.normal(size=(rows, columns))
    return pd.DataFrame(values, columns=[chr(ord("a") + j) for j in range(columns)])


def punch(table, rate=0.2, seed=1):
    holes = np.random.default_rng(seed).random(table.shape) < rate
    return np.where(holes, np.nan, table) if isinstance(table, np.ndarray) else table.mask(holes)


def people(rows=150, seed=0):
    """A complete table of several kinds, all related to age."""
    rng = np.random.default_rng(seed)
    age = rng.integers(20, 70, rows)
    stage = pd.cut(age + rng.normal(0, 3, rows), [0, 35, 55, 99], labels=["early", "middle", "late"])
    return pd.DataFrame(
        {
            "age": pd.array(age, "Int64"),
            "pay": (age * 40 + rng.normal(0, 100, rows)).round(2),
            "stage": stage,
            "job": np.where(age + rng.normal(0, 3, rows) > 45, "lead", "clerk"),
            "owner": pd.array(age + rng.normal(0, 3, rows) > 40, "boolean"),
            "hired": pd.Timestamp("2020-01-01") - pd.to_timedelta(age * 100 + rng.integers(0, 300, rows), "D"),
        }
    )
