"""Declared detection limits. Like a shift, what lies beyond a limit is nothing that hidden cells can vote on."""

from dataclasses import replace

import numpy as np

from cellfill.distributions import Distribution, Ranges, mix
from cellfill.learners.censored import CensoredColumn, censored
from cellfill.learners.contract import Layout
from cellfill.learners.features import sample_rows, screen

MAX_ROWS = 5000
MAX_FEATURES = 24
MIN_SUPPORT = 5


def fit_limits(values: np.ndarray, layout: Layout, limits: Ranges, seed: int) -> dict[int, CensoredColumn]:
    """A model for each numeric target that has censored holes and enough support."""
    if not limits:
        return {}
    rows = sample_rows(values, MAX_ROWS, np.random.default_rng(seed))
    values, positions, models = values[rows], np.arange(values.shape[1]), {}
    limited = replace(layout, targets=layout.targets & (layout.levels == 0) & np.isin(positions, list(limits)))
    for j, predictors in screen(values, limited, MAX_FEATURES).items():
        low, high = limits[j][0][rows], limits[j][1][rows]
        if censored(values[:, j], low, high).any() and np.isfinite(values[:, j]).sum() >= MIN_SUPPORT:
            models[j] = CensoredColumn(values, replace(layout, predictors=np.isin(positions, predictors)), j, low, high)
    return models


def apply_limit(
    ordinary: Distribution, model: CensoredColumn, rows: np.ndarray, low: np.ndarray, high: np.ndarray
) -> Distribution:
    """Distributions for one column's holes in `rows`: the model's where a hole has a limit."""
    cut = np.isfinite(low) | np.isfinite(high)
    return mix([(cut, model.predict(rows, low, high)), (~cut, ordinary)])
