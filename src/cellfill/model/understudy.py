"""A model for rows that lack the target's best predictor.

Models that have that column lean on it and neglect its substitutes, so this one learns from every row without it.
"""

import numpy as np

from cellfill.model.design import SAMPLE
from cellfill.model.forest import LEFT_OUT, Forest
from cellfill.model.gaussian import forget
from cellfill.model.linear import Linear
from cellfill.model.smoothers import Kernel, blend, kernel_noise, metric


class Understudy:
    """`lead` masks the features that it does without."""

    def __init__(self, linear: Linear, lead: np.ndarray, support: int, trees: int, rng: np.random.Generator) -> None:
        y, filled, features, copula = linear.y[:SAMPLE], linear.filled[:SAMPLE], linear.features, linear.copula
        lost = (filled - forget(filled, features.mean, features.precision, lead)) @ linear.ridge.slopes[:, 0]
        line = linear.ridge.left_out[:SAMPLE, 0] - lost
        warped = forget(linear.warped[:SAMPLE], copula.mean, copula.precision, lead)
        targets = np.column_stack([y, y - line])
        self.forest = Forest(warped, targets, trees, rng)
        self.metric, y = metric(linear.relevance(self.forest.importance, lead), min(support, len(y))), y[:LEFT_OUT]
        noise = kernel_noise(y, self.forest.out_of_bag)
        self.kernel = Kernel(warped[:LEFT_OUT] * self.metric, targets, noise, support, near=False)
        left_out = _predictions(line[:LEFT_OUT], self.forest.out_of_bag, self.kernel.left_out)
        self.weights = blend(left_out, y, np.full(4, 0.25))
        self.left_out = left_out @ self.weights

    def predict(self, line: np.ndarray, warped: np.ndarray) -> np.ndarray:
        return _predictions(line, self.forest.predict(warped), self.kernel.predict(warped * self.metric)) @ self.weights


def _predictions(line: np.ndarray, forest: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    return np.column_stack([forest[:, 0], line + forest[:, 1], kernel[:, 0], line + kernel[:, 1]])
