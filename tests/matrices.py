"""Float matrices for the tests of the chain, the gate and the draws."""

import numpy as np

from cellfill.distributions import Labels
from cellfill.learners.contract import Layout


def low_rank(rows, columns, rank=2, noise=0.3, seed=0):
    rng = np.random.default_rng(seed)
    loadings = rng.choice([-1, 1], (rank, columns)) * rng.uniform(0.7, 1.3, (rank, columns))
    return rng.normal(size=(rows, rank)) @ loadings + noise * rng.normal(size=(rows, columns))


def punch(values, rate, seed=1):
    return np.where(np.random.default_rng(seed).random(values.shape) < rate, np.nan, values)


def layout_of(values, levels=None):
    columns = values.shape[1]
    counts = np.array([(levels or {}).get(j, 0) for j in range(columns)])
    return Layout(counts, np.ones(columns, bool), np.isfinite(values).any(axis=0))


def fills(chain, values):
    """`values` completed by a fitted chain."""
    filled, holes = values.copy(), np.isnan(values)
    for j, prediction in chain.predict(values, holes).items():
        answer = prediction.ignorable
        filled[holes[:, j], j] = answer.mode() if isinstance(answer, Labels) else answer.mean()
    return filled
