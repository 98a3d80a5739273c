"""Closed-form predictions of one target: linear, additive, kernel and forest, and their blend.

Support rows get leave-one-out or out-of-bag predictions, so that they look like query rows to the network.
"""

from dataclasses import dataclass

import numpy as np

from cellfill.model.design import SAMPLE, warp
from cellfill.model.forest import LEFT_OUT, Forest
from cellfill.model.linear import Linear
from cellfill.model.smoothers import Kernel, Ridge, blend, kernel_noise, metric
from cellfill.model.understudy import Understudy

# Each prediction, and its weight in the blend before any row is seen.
BASES = {
    "mean": 0, "ridge": 0.1, "additive": 0.15, "warped": 0.05, "kernel": 0.15, "ridge+kernel": 0.15, "forest": 0.2,
    "ridge+forest": 0.2, "warped forest": 0, "nearest": 0, "near": 0, "understudy": 0,
}  # fmt: skip
PILOT_TREES, PILOT_ROWS = 6, 1500  # of the forest that only finds the features that matter
FLAGGED = np.array([0, 1, 2, 3, 0, 1]), np.array([-4, -4, -4, -4, 4, 4])  # by rank: copies that keep holes at one end
_PAIRS = [np.triu_indices(count) for count in range(6)]


@dataclass(frozen=True)
class Readings:
    """What the closed-form models make of some rows."""

    bases: np.ndarray  # rows x BASES, in the target's standardised units
    doubts: np.ndarray  # rows x 7: two error sizes, the trees' spread, variance from holes, leverage, two distances
    cells: np.ndarray  # rows x features, standardised, with holes and infinities
    warped: np.ndarray  # rows x features, completed
    leadless: np.ndarray  # whether the row lacks the most relevant column

    def __getitem__(self, rows: slice) -> "Readings":
        return Readings(*(part[rows] for part in vars(self).values()))


class Stack:
    def __init__(self, linear: Linear, support: int, trees: int, rng: np.random.Generator) -> None:
        y, ridge, warped, head = linear.y, linear.ridge, linear.warped, slice(LEFT_OUT)
        self.features, self.copula, self.y = linear.features, linear.copula, y[head].copy()
        self.ridge, self.slope, self.knots, self.heights = ridge, linear.slope, linear.knots, linear.heights
        residual = y - ridge.left_out[:, 0]
        self.size = np.sqrt(np.mean(residual**2)) + 1e-3
        residual = residual.clip(-8 * self.size, 8 * self.size)
        self.typical = np.abs(residual).mean() + 1e-6
        targets = np.column_stack([y, residual, np.abs(residual) - self.typical, self.warp(y)])
        self._grow_forest(linear, targets, trees, rng)
        self.ranking = np.argsort(-self.relevance, kind="stable")
        self.metric = metric(self.relevance, min(support, len(y)))
        self.additive = Ridge(self._expand(linear.filled, warped), targets[:, [0, 3]], linear.weights)
        noise = kernel_noise(self.y, ridge.left_out, self.additive.left_out, self.forest.out_of_bag)
        self.kernel = Kernel(warped[head] * self.metric, targets[:, :3], noise, support)
        self.lead = np.isin(self.features.source, self.features.source[self.ranking[:1]])
        self.understudy = Understudy(linear, self.lead, 3 * support // 4, trees // 2, rng)

        self.support = self._readings(
            ridge.left_out[head], self.additive.left_out[head], self.kernel.left_out, self.forest.out_of_bag,
            linear.doubt[head], ridge.left_out_leverage[head], linear.cells[head], warped[head],
        )  # fmt: skip
        bases, leadless = self.support.bases, self.support.leadless
        bases[leadless, -1] = self.understudy.left_out[leadless]
        self.weights = blend(bases[~leadless], self.y[~leadless], np.array([*BASES.values()]))
        self.leadless_weights = blend(
            bases[leadless], self.y[leadless], 0.45 * self.weights + 0.55 * np.eye(len(BASES))[-1]
        )
        self.left_out = self.blend(self.support)
        self.error = np.sqrt(np.mean((self.left_out - self.y) ** 2)) + 0.005

    def warp(self, y: np.ndarray) -> np.ndarray:
        return warp(np.ascontiguousarray(y).reshape(-1, 1), self.knots, self.heights)[:, 0]

    def blend(self, readings: Readings) -> np.ndarray:
        return np.where(readings.leadless, readings.bases @ self.leadless_weights, readings.bases @ self.weights)

    def read(self, rows: np.ndarray) -> Readings:
        cells = self.features.read(rows)
        (filled, doubt), warped = self.features.complete(cells, self.slope), self.copula.complete(cells)
        readings = self._readings(
            self.ridge.predict(filled), self.additive.predict(self._expand(filled, warped)),
            self.kernel.predict(warped * self.metric), self.forest.predict(self._flag(warped, cells)),
            doubt, self.ridge.leverage(filled), cells, warped,
        )  # fmt: skip
        if (leadless := readings.leadless).any():
            readings.bases[leadless, -1] = self.understudy.predict(readings.bases[leadless, 1], warped[leadless])
        return readings

    def _grow_forest(self, linear: Linear, targets: np.ndarray, trees: int, rng: np.random.Generator) -> None:
        """The forest tries relevant features more often, and can split on whether they are missing."""
        pilot = Forest(linear.warped[:PILOT_ROWS], targets[:PILOT_ROWS, :2], PILOT_TREES, rng)
        guess = linear.relevance(pilot.importance)
        ranking, width = np.argsort(-guess, kind="stable"), len(guess)
        tickets = np.rint(3 * np.sqrt(guess / guess.max(initial=1e-12))).astype(int)
        tickets[ranking[:5]] += 1
        if len(targets) > 2 * SAMPLE:  # so many rows can find what the pilot missed
            tickets[:] = 1
        ranks, ends = (part[FLAGGED[0] < width] for part in FLAGGED)
        holed = np.isnan(linear.cells[:, ranking[ranks]]).any(0)
        self.flagged, self.ends = ranking[ranks[holed]], ends[holed]
        x = self._flag(linear.warped, linear.cells)
        self.forest = Forest(x, targets, trees, rng, np.append(tickets, np.ones_like(self.flagged)))
        gains = np.bincount(np.append(np.arange(width), self.flagged), self.forest.importance, width)
        self.relevance = linear.relevance(gains + 0.5 * pilot.importance)

    def _flag(self, warped: np.ndarray, cells: np.ndarray) -> np.ndarray:
        return np.hstack([warped, np.where(np.isnan(cells[:, self.flagged]), self.ends, warped[:, self.flagged])])

    def _expand(self, filled: np.ndarray, warped: np.ndarray) -> np.ndarray:
        """Curves and products of the most relevant features, each penalised less the more it matters."""
        top = self.ranking[:20]
        size = np.sqrt(self.relevance[top]) * 3
        ranks, (a, b) = warped[:, top] * size, _PAIRS[min(len(top), 5)]
        bends = np.abs(ranks[:, :8]) * 0.4
        return np.hstack([ranks, filled[:, top[:12]] * size[:12], bends, ranks[:, a] * ranks[:, b] * 0.13])

    def _readings(
        self, ridge: np.ndarray, additive: np.ndarray, kernel: np.ndarray, forest: np.ndarray,
        doubt: np.ndarray, leverage: np.ndarray, cells: np.ndarray, warped: np.ndarray,
    ) -> Readings:  # fmt: skip
        """The forest stands in for the understudy, which callers fill in where a row is `leadless`."""
        line, unwarped = ridge[:, 0], np.interp([additive[:, 1], forest[:, 3]], self.heights[0], self.knots[0])
        bases = np.column_stack([
            np.zeros(len(line)), line, additive[:, 0], unwarped[0], kernel[:, 0], line + kernel[:, 1],
            forest[:, 0], line + forest[:, 1], unwarped[1], kernel[:, 3], kernel[:, 4], forest[:, 0],
        ])  # fmt: skip
        sizes = kernel[:, 2] / self.typical + 1, forest[:, 2] / self.typical + 1, forest[:, 4] / self.size
        doubts = np.column_stack([*sizes, doubt / self.size**2, leverage, kernel[:, 5:]])
        return Readings(bases, np.maximum(doubts, 0), cells, warped, np.isnan(cells[:, self.lead]).any(1))
