"""One target's support rows, completed, and the linear model that the others build on."""

import numpy as np

from cellfill.model.design import SAMPLE, Design, fit_warps
from cellfill.model.smoothers import Ridge


class Linear:
    """Ridge regression on completed rows, trusting a row less when its holes leave the prediction in doubt."""

    def __init__(self, design: Design, column: int, y: np.ndarray) -> None:
        correlations = design.correlations(y)
        chosen = design.screen(column, np.abs(correlations))
        self.features, self.copula = design.features(chosen), design.copula(chosen)
        self.correlations = correlations[chosen]
        known = ~np.isnan(y)
        self.y, self.cells = y[known], self.features.read(design.values[known])
        self.knots, self.heights = fit_warps(self.y[:, None])
        self.slope, squares = np.zeros(len(chosen)), np.zeros(1)
        if not np.isfinite(self.cells).all():  # an unweighted fit on a sample says how much each hole matters
            filled, y = self.features.complete(self.cells[:SAMPLE], self.slope)[0], self.y[:SAMPLE]
            first = Ridge(filled, y[:, None], np.ones(len(y)))
            self.slope, squares = first.slopes[:, 0].copy(), (y - first.left_out[:, 0]) ** 2
        self.filled, self.doubt = self.features.complete(self.cells, self.slope)
        self.warped = self.copula.complete(self.cells)
        doubt = self.doubt[: len(squares)]
        self.weights = 1 / (self.doubt + max(np.average(squares - doubt, weights=1 / (doubt + 0.02)), 0) + 0.003)
        self.ridge = Ridge(self.filled, self.y[:, None], self.weights)

    def relevance(self, gains: np.ndarray, ignored: np.ndarray | bool = False) -> np.ndarray:
        """Each feature's share of the credit, from its correlation, its slope and a forest's `gains`."""
        own = self.ridge.slopes[:, 0] ** 2 / np.sqrt(np.diag(self.features.precision))
        explained = np.where(ignored, 0, own) + 0.4 * self.correlations**2
        if len(gains) > 3:  # even a useless feature wins some splits
            gains = np.maximum(gains - 0.7 * np.sort(gains)[len(gains) // 4], 0)
        return 0.6 * explained / (explained.sum() + 1e-12) + 0.4 * gains / (gains.sum() + 1e-12)
