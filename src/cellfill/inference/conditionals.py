"""A column's distribution given its predictors, in the form that suits its values."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from cellfill.distributions import Labels, Mixture
from cellfill.inference.regressions import Discriminant, Linear, Logit
from cellfill.learners.censored import Power

MAX_LOGIT_WEIGHTS = 200
NEIGHBOURS = 0.3  # the share of support rows, nearest in fitted value, that lend a hole their residuals
DONORS = 5  # the least number that lend it their values
SMOOTHING = 0.3  # of a borrowed residual, the share in standard deviations that is replaced by normal noise


@dataclass(frozen=True)
class Rows:
    """Some rows, as a conditional sees them."""

    x: np.ndarray
    group: np.ndarray
    positions: np.ndarray  # in the table


class Conditional(Protocol):
    def update(self, support: Rows, y: np.ndarray, rng: np.random.Generator) -> None:
        """Draw the model's parameters."""

    def propose(self, query: Rows, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draw `count` values for each row."""

    def log_likelihood(self, query: Rows, y: np.ndarray) -> np.ndarray:
        """Up to a constant."""


class Number:
    """A linear prediction plus the residual of a similar row, which keeps skew and uneven spread."""

    def __init__(self, groups: int) -> None:
        self.model = Linear(groups)

    def update(self, support: Rows, y: np.ndarray, rng: np.random.Generator) -> None:
        self.model.update(support.x, y, support.group, rng)
        fitted = self.model.predict(support.x, support.group)
        order = fitted.argsort()
        self.fitted, self.y = fitted[order], y[order]

    def propose(self, query: Rows, count: int, rng: np.random.Generator) -> np.ndarray:
        predicted = self.model.predict(query.x, query.group)
        width = max(int(NEIGHBOURS * len(self.y)), min(len(self.y), 50))
        first, donors = self._donors(predicted, width, count, rng)
        # Centred, the residuals lend only their shape. The level and its uncertainty stay the regression's.
        residuals = self.y - self.fitted
        running = np.append(0, residuals.cumsum())
        borrowed = residuals[donors] - (running[first + width] - running[first]) / width
        noise = SMOOTHING * np.abs(borrowed) * rng.standard_normal(borrowed.shape)
        return predicted[:, None] + np.sqrt(1 - SMOOTHING**2) * borrowed + noise

    def log_likelihood(self, query: Rows, y: np.ndarray) -> np.ndarray:
        return -0.5 * ((y - self.model.predict(query.x, query.group)) / self.model.scale) ** 2

    def _donors(
        self, predicted: np.ndarray, width: int, count: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Where each row's window of `width` nearest support rows starts, and `count` random rows from it."""
        first = (self.fitted.searchsorted(predicted) - width // 2).clip(0, len(self.y) - width)[:, None]
        return first, first + rng.integers(width, size=(len(first), count))


class Matched(Number):
    """Predictive mean matching: the value of a similar row, for columns of few values, a spike or a long tail."""

    def update(self, support: Rows, y: np.ndarray, rng: np.random.Generator) -> None:
        resample = rng.integers(len(y), size=len(y))  # matching would cancel the uncertainty of drawn weights
        super().update(
            Rows(support.x[resample], support.group[resample], support.positions[resample]), y[resample], rng
        )

    def propose(self, query: Rows, count: int, rng: np.random.Generator) -> np.ndarray:
        width = min(max(DONORS, round(np.sqrt(len(self.y)) / 2)), len(self.y))
        return self.y[self._donors(self.model.predict(query.x, query.group), width, count, rng)[1]]


class Censored(Number):
    """Normal errors on a power of the values, truncated to each hole's range: no observed row can show that tail."""

    def __init__(self, groups: int, power: Power, low: np.ndarray, high: np.ndarray) -> None:
        super().__init__(groups)
        self.power, self.low, self.high = power, power.forward(low), power.forward(high)

    def update(self, support: Rows, y: np.ndarray, rng: np.random.Generator) -> None:
        self.model.update(support.x, self.power.forward(y), support.group, rng)

    def propose(self, query: Rows, count: int, rng: np.random.Generator) -> np.ndarray:
        whole = Mixture.normal(self.model.predict(query.x, query.group), self.model.scale)
        tail = whole.truncate(self.low[query.positions], self.high[query.positions])
        return self.power.back(tail[np.arange(len(tail)).repeat(count)].draw(rng)).reshape(-1, count)

    def log_likelihood(self, query: Rows, y: np.ndarray) -> np.ndarray:
        return super().log_likelihood(query, self.power.forward(y))


class Label:
    """One of the given sorted `values`: the codes of labels, or the two values of a numeric column."""

    def __init__(self, values: np.ndarray, features: int) -> None:
        affordable = len(values) == 2 or (len(values) - 1) * features <= MAX_LOGIT_WEIGHTS
        self.model = Logit(len(values), features) if affordable else Discriminant(len(values))
        self.values = values

    def update(self, support: Rows, y: np.ndarray, rng: np.random.Generator) -> None:
        self.model.update(support.x, self._classes(y), rng)

    def propose(self, query: Rows, count: int, rng: np.random.Generator) -> np.ndarray:
        labels = Labels(np.exp(self.model.log_probabilities(query.x)))
        return self.values[np.column_stack([labels.draw(rng) for _ in range(count)])]

    def log_likelihood(self, query: Rows, y: np.ndarray) -> np.ndarray:
        return self.model.log_probabilities(query.x)[np.arange(len(y)), self._classes(y)]

    def _classes(self, y: np.ndarray) -> np.ndarray:
        return self.values.searchsorted(y).clip(max=len(self.values) - 1)
