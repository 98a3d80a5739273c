"""Censored regression, for holes that are known to lie beyond a detection limit.

Hidden cells cannot teach what lies there, so this rests on a model: normal errors on some power of the values.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, softmax

from cellfill.distributions import Mixture
from cellfill.learners.contract import Layout
from cellfill.learners.features import Features, location_and_scale

POWERS = (0.0, 0.5, 1.0)  # 0 is the logarithm
_STEPS = 40  # of expectation and maximisation
_POINTS = (np.arange(16) + 0.5) / 16
_TRUSTED_ROWS = 50  # the powers are weighed as if on so many rows, since the observed range says little of the tail


def censored(cells: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The holes that have a limit."""
    return np.isnan(cells) & (np.isfinite(low) | np.isfinite(high))


@dataclass(frozen=True)
class Power:
    """An increasing transform that gives values near `unit` a size near 1. Power None leaves them as they are."""

    power: float | None
    unit: float

    def forward(self, y: np.ndarray) -> np.ndarray:
        if self.power is None:
            return y / self.unit
        y = np.maximum(y / self.unit, 0)
        with np.errstate(divide="ignore"):
            return y**self.power if self.power else np.log(y)

    def back(self, t: np.ndarray) -> np.ndarray:
        return self.unit * (t if self.power is None else t ** (1 / self.power) if self.power else np.exp(t))

    def log_slope(self, y: np.ndarray) -> float:
        """Summed over `y`, up to a term that all powers share."""
        return (
            0.0 if self.power is None else float(np.log((self.power or 1) * (y / self.unit) ** (self.power - 1)).sum())
        )


class Tobit:
    """Ridge regression by EM. `y` is NaN in the censored rows, which lie between `low` and `high`."""

    def __init__(self, x: np.ndarray, y: np.ndarray, low: np.ndarray, high: np.ndarray, power: Power) -> None:
        self.power, (self.location, self.spread) = power, location_and_scale(x)
        x, cut, t = self._design(x), np.isnan(y), power.forward(y)
        low, high = power.forward(low[cut]), power.forward(high[cut])
        t[cut] = np.clip(t[~cut].mean(), low, high)
        penalty = np.diag([0, *[np.sqrt(x.shape[1])] * (x.shape[1] - 1)])
        solver, unseen = np.linalg.solve(x.T @ x + penalty, x.T), 0.0
        freedom = max(len(t) - np.vdot(solver.T, x), 1)
        for _ in range(_STEPS):
            self.weights = solver @ t
            fitted = x @ self.weights
            self.scale = np.sqrt((np.square(t - fitted).sum() + unseen) / freedom) + 1e-9
            whole = Mixture.normal(fitted[cut], self.scale)
            tail = whole.truncate(low, high)
            before, t[cut], unseen = t[cut], tail.mean(), tail.variance().sum()
            if np.abs(t[cut] - before).max(initial=0) < 0.005 * self.scale:
                break
        z = (t - fitted)[~cut] / self.scale
        log_mass = np.log(whole.cdf(high) - whole.cdf(low) + 1e-12).sum()
        self.log_likelihood = log_mass - z @ z / 2 - len(z) * np.log(self.scale) + power.log_slope(y[~cut])

    def quantiles(self, x: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        whole = Mixture.normal(self._design(x) @ self.weights, self.scale)
        tail = whole.truncate(self.power.forward(low), self.power.forward(high))
        return self.power.back(np.column_stack([tail.quantile(q) for q in _POINTS]))

    def _design(self, x: np.ndarray) -> np.ndarray:
        return np.column_stack([np.ones(len(x)), (x - self.location) / self.spread])


def fit_powers(x: np.ndarray, y: np.ndarray, low: np.ndarray, high: np.ndarray) -> list[Tobit]:
    """One model for each power that the column allows."""
    known = y[~np.isnan(y)]
    if (known > 0).all() and (high[np.isnan(y)] > 0).all():
        return [Tobit(x, y, low, high, Power(power, float(np.median(known)))) for power in POWERS]
    return [Tobit(x, y, low, high, Power(None, float(known.std()) or 1.0))]


class CensoredColumn:
    """Predicts a column's censored holes from the normal scores and the holes of its predictors."""

    def __init__(self, values: np.ndarray, layout: Layout, column: int, low: np.ndarray, high: np.ndarray) -> None:
        rows = np.isfinite(values[:, column]) | censored(values[:, column], low, high)
        values = values[rows]
        self.features = Features(values, layout, column)
        self.sorted = [np.sort(cells[~np.isnan(cells)]) for cells in self.features.encode(values).T]
        self.models = fit_powers(self._read(values), values[:, column], low[rows], high[rows])
        self.weights = softmax([model.log_likelihood * min(_TRUSTED_ROWS / len(values), 1) for model in self.models])

    def predict(self, rows: np.ndarray, low: np.ndarray, high: np.ndarray) -> Mixture:
        x = self._read(rows)
        points = np.stack([model.quantiles(x, low, high) for model in self.models], axis=1)
        weights = np.ones_like(points) * self.weights[:, None] / len(_POINTS)
        shape = len(x), -1
        return Mixture(weights.reshape(shape), points.reshape(shape), np.gradient(points, axis=2).reshape(shape) / 2)

    def _read(self, rows: np.ndarray) -> np.ndarray:
        x = self.features.encode(rows)
        holes = np.isnan(x)
        for cells, known in zip(x.T, self.sorted, strict=True):
            cells[:] = ndtri(
                (known.searchsorted(cells) + known.searchsorted(cells, "right") + 1) / (2 * len(known) + 2)
            )
        return np.hstack([np.where(holes, 0, x), holes])
