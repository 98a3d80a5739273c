"""scikit-learn's `BayesianRidge` at its default settings, solved from the Gram matrix for speed."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array

from cellfill.distributions import Distribution, Labels, Mixture
from cellfill.learners.columns import ColumnLearner, ColumnModel, Marginal
from cellfill.learners.contract import Layout
from cellfill.learners.features import Features

_HYPERPRIOR = 2e-6  # twice the shape and rate of both gamma priors
_TOLERANCE = 1e-3
_MAX_STEPS = 300


@dataclass(frozen=True)
class RidgeLearner(ColumnLearner):
    """Needs predictors without holes. Labels are regressed one against the rest, under one penalty."""

    def fit_column(self, values: np.ndarray, layout: Layout, column: int, seed: int) -> ColumnModel:
        support = values[np.isfinite(values[:, column])]
        features, y = Features(support, layout, column), support[:, column]
        if not features or y.min() == y.max():
            return Marginal(y, layout.levels[column])
        return _Ridge(features, features.encode(support), y, layout.levels[column])


class _Ridge:
    def __init__(self, features: Features, x: np.ndarray, y: np.ndarray, levels: int) -> None:
        self.features, self.levels = features, levels
        centre, count = x.mean(axis=0), len(y)
        x = x - centre
        if levels:
            one_hot = csc_array((np.ones(count), y.astype(int), np.arange(count + 1)), shape=(levels, count))
            mean = one_hot.sum(axis=1) / count
            products, squares = (one_hot @ x).T, count * (1 - mean @ mean)
        else:
            mean = y.mean(keepdims=True)
            products, squares = x.T @ (y - mean)[:, None], count * y.var()
        self.weights, self.scale = _maximise_evidence(x.T @ x, products, squares, count)
        self.intercept = mean - centre @ self.weights

    def predict(self, rows: np.ndarray) -> Distribution:
        fitted = self.features.encode(rows) @ self.weights + self.intercept
        if not self.levels:
            return Mixture.normal(fitted[:, 0], self.scale)
        fitted = fitted.clip(0)
        return Labels(fitted / fitted.sum(axis=1, keepdims=True))


def _maximise_evidence(gram: np.ndarray, products: np.ndarray, squares: float, count: int) -> tuple[np.ndarray, float]:
    """MacKay's updates from centred X'X, X'Y and the sum of Y squared. Gives the weights and the noise's scale."""
    eigenvalues, vectors = np.linalg.eigh(gram)
    eigenvalues, rotated = eigenvalues.clip(0), vectors.T @ products
    energy, outputs = np.square(rotated).sum(axis=1), products.shape[1]
    noise_precision, weight_precision = 1 / (squares / (count * outputs) + np.finfo(float).eps), 1.0
    previous = None
    for _ in range(_MAX_STEPS):
        penalty = weight_precision / noise_precision
        gain = 1 / (eigenvalues + penalty)
        weights = vectors @ (rotated * gain[:, None])
        size, used = energy @ gain**2, outputs * (eigenvalues @ gain)
        error = max(squares - energy @ gain - penalty * size, 0)
        weight_precision = (used + _HYPERPRIOR) / (size + _HYPERPRIOR)
        noise_precision = (max(count * outputs - used, 0) + _HYPERPRIOR) / (error + _HYPERPRIOR)
        if previous is not None and np.abs(weights - previous).sum() < _TOLERANCE * outputs:
            break
        previous = weights
    return vectors @ (rotated / (eigenvalues + weight_precision / noise_precision)[:, None]), noise_precision**-0.5
