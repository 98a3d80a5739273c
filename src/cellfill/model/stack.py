"""Closed-form predictions of one target: linear, additive, kernel and forest, and their blend.

Support rows get leave-one-out or out-of-bag predictions, so that they look like query rows to the network.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from cellfill.model.design import SAMPLE, Design, Features, fit_warps, warp
from cellfill.model.forest import Forest
from cellfill.model.smoothers import Kernel, Ridge

BASES = ("mean", "ridge", "additive", "warped", "kernel", "ridge+kernel", "forest", "ridge+forest", "nearest", "near")
USUAL = np.array([0.0, 0.1, 0.15, 0.05, 0.15, 0.15, 0.2, 0.2, 0.0, 0.0])  # the blend before any row is seen
BLEND_ROWS = 2000


@dataclass(frozen=True)
class Readings:
    """What the closed-form models make of some rows."""

    bases: np.ndarray  # rows x BASES, in the target's standardised units
    doubts: np.ndarray  # rows x 6: two local error sizes, variance from holes, leverage, two neighbour distances
    cells: np.ndarray  # rows x features, standardised, with holes and infinities
    warped: np.ndarray  # rows x features, completed

    def __getitem__(self, rows: slice) -> "Readings":
        return Readings(self.bases[rows], self.doubts[rows], self.cells[rows], self.warped[rows])


class Linear:
    """Ridge regression on completed rows, trusting a row less when its holes leave the prediction in doubt."""

    def __init__(self, design: Design, column: int, y: np.ndarray) -> None:
        correlations = design.correlations(y)
        self.chosen = design.screen(column, np.abs(correlations))
        self.features, self.correlations = design.features(self.chosen), correlations[self.chosen]
        known = ~np.isnan(y)
        self.y, self.cells = y[known], self.features.read(design.values[known])
        self.knots, self.heights = fit_warps(self.y[:, None])
        self.slope, squares = np.zeros(len(self.chosen)), np.zeros(1)
        if not np.isfinite(self.cells).all():  # an unweighted fit on a sample says how much each hole matters
            filled, y = self.features.complete(self.cells[:SAMPLE], self.slope)[0], self.y[:SAMPLE]
            first = Ridge(filled, y[:, None], np.ones(len(y)))
            self.slope, squares = first.slopes[:, 0].copy(), (y - first.left_out[:, 0]) ** 2
        self.filled, self.warped, self.doubt = self.features.complete(self.cells, self.slope)
        doubt = self.doubt[: len(squares)]
        self.weights = 1 / (self.doubt + max(np.average(squares - doubt, weights=1 / (doubt + 0.02)), 0) + 0.003)
        self.ridge = Ridge(self.filled, self.y[:, None], self.weights)


class Stack:
    def __init__(self, linear: Linear, support: int, trees: int, rng: np.random.Generator) -> None:
        y, ridge, warped = linear.y, linear.ridge, linear.warped
        self.features: Features = linear.features
        self.ridge, self.slope, self.knots, self.heights = ridge, linear.slope, linear.knots, linear.heights
        residual = y - ridge.left_out[:, 0]
        self.size = np.sqrt(np.mean(residual**2)) + 1e-3
        residual = residual.clip(-8 * self.size, 8 * self.size)
        self.typical = np.abs(residual).mean() + 1e-6
        self.forest = Forest(warped, np.column_stack([y, residual, np.abs(residual)]), trees, rng)
        self.relevance = _relevance(linear, self.forest.importance)
        self.ranking = np.argsort(-self.relevance, kind="stable")
        self.metric = 0.35 * np.sqrt(self.relevance)
        both = np.column_stack([y, self.warp(y)])
        self.additive = Ridge(self._expand(linear.filled, warped), both, linear.weights)

        out_of_bag = self.forest.out_of_bag
        so_far = ridge.left_out, self.additive.left_out, out_of_bag
        noise = 0.01 + min(1, *(np.mean((left_out[:, 0] - y[: len(left_out)]) ** 2) for left_out in so_far)) ** 1.5
        points = warped[:BLEND_ROWS] * self.metric
        targets = np.column_stack([y, residual, np.abs(residual) - self.typical])
        self.kernel = Kernel(points[:support].copy(), targets[:support], noise)
        smoothed = self.kernel.left_out
        if len(points) > support:
            smoothed = np.vstack([smoothed, self.kernel.predict(points[support:])])

        head = slice(BLEND_ROWS)
        self.y = y[head].copy()
        self.support = self._readings(
            ridge.left_out[head], self.additive.left_out[head], smoothed, out_of_bag[head],
            linear.doubt[head], ridge.left_out_leverage[head], linear.cells[head], warped[head],
        )  # fmt: skip
        self.blend = _blend(self.support.bases, self.y)
        self.error = np.sqrt(np.mean((self.support.bases @ self.blend - self.y) ** 2)) + 0.005

    def warp(self, y: np.ndarray) -> np.ndarray:
        return warp(np.ascontiguousarray(y).reshape(-1, 1), self.knots, self.heights)[:, 0]

    def read(self, rows: np.ndarray) -> Readings:
        cells = self.features.read(rows)
        filled, warped, doubt = self.features.complete(cells, self.slope)
        return self._readings(
            self.ridge.predict(filled), self.additive.predict(self._expand(filled, warped)),
            self.kernel.predict(warped * self.metric), self.forest.predict(warped),
            doubt, self.ridge.leverage(filled), cells, warped,
        )  # fmt: skip

    def _expand(self, filled: np.ndarray, warped: np.ndarray) -> np.ndarray:
        """Curves and products of the most relevant features, each penalised less the more it matters."""
        top = self.ranking[:20]
        size = np.sqrt(self.relevance[top]) * 3
        ranks, (a, b) = warped[:, top] * size, np.triu_indices(min(len(top), 5))
        bends = np.abs(ranks[:, :8]) * 0.4
        return np.hstack([ranks, filled[:, top[:12]] * size[:12], bends, ranks[:, a] * ranks[:, b] * 0.13])

    def _readings(
        self, ridge: np.ndarray, additive: np.ndarray, kernel: np.ndarray, forest: np.ndarray,
        doubt: np.ndarray, leverage: np.ndarray, cells: np.ndarray, warped: np.ndarray,
    ) -> Readings:  # fmt: skip
        line, unwarped = ridge[:, 0], np.interp(additive[:, 1], self.heights[0], self.knots[0])
        bases = np.column_stack([
            np.zeros(len(line)), line, additive[:, 0], unwarped, kernel[:, 0], line + kernel[:, 1],
            forest[:, 0], line + forest[:, 1], kernel[:, 3], kernel[:, 4],
        ])  # fmt: skip
        sizes = np.maximum(kernel[:, 2] / self.typical + 1, 0), forest[:, 2] / self.typical
        doubts = np.column_stack([*sizes, doubt / self.size**2, leverage, kernel[:, 5:]])
        return Readings(bases, np.maximum(doubts, 0), cells, warped)


def _relevance(linear: Linear, gains: np.ndarray) -> np.ndarray:
    """Each feature's share of the credit, from its correlation, its slope and the forest's splits."""
    own = linear.ridge.slopes[:, 0] ** 2 / np.sqrt(np.diag(linear.features.precision))
    explained = 0.4 * linear.correlations**2 + own
    if len(gains) > 3:  # even a useless feature wins some splits
        gains = np.maximum(gains - 0.7 * np.sort(gains)[len(gains) // 4], 0)
    return 0.65 * explained / (explained.sum() + 1e-12) + 0.35 * gains / (gains.sum() + 1e-12)


def _blend(bases: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Non-negative weights that sum to one, pulled toward the usual ones."""
    misses = bases - y[:, None]
    gram = misses.T @ misses
    pull = 50 * (np.diag(gram).min() / len(y) + 1e-9)
    offsets = np.eye(len(USUAL)) - USUAL[:, None]
    root = np.linalg.cholesky((gram + pull * offsets.T @ offsets) / pull + 1.0)
    # On the simplex the added constant changes nothing, and it makes the rescaled NNLS solution the exact optimum.
    weights = nnls(root.T, np.linalg.solve(root, np.ones(len(USUAL))))[0]
    return weights / weights.sum()
