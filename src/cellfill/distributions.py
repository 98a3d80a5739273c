"""Predictive distributions for a batch of cells. Fills, intervals and draws are three readings of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri_exp, softmax

PerCell = float | np.ndarray
"""One number for all cells, or one for each."""

Ranges = Mapping[int, tuple[np.ndarray, np.ndarray]]
"""For some columns, the lowest and the highest value that a hole in each row can hide; infinite where unknown."""

_FAR = 1e4  # standard scores stop here, so that a component of scale 0 needs no case of its own
_BISECTIONS = 40


@dataclass(frozen=True)
class Mixture:
    """A Gaussian mixture for each numeric cell. The arrays are cells x components, and a scale may be 0."""

    weights: np.ndarray
    means: np.ndarray
    scales: np.ndarray
    bounds: tuple[np.ndarray, np.ndarray] | None = None  # each cells x 1; set by `truncate`

    @classmethod
    def normal(cls, means: np.ndarray, scales: PerCell) -> Self:
        """One Gaussian for each cell."""
        ones = np.ones((len(means), 1))
        return cls(ones, means[:, None], ones * _column(scales))

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, cells: np.ndarray | slice) -> "Mixture":
        bounds = None if self.bounds is None else (self.bounds[0][cells], self.bounds[1][cells])
        return Mixture(self.weights[cells], self.means[cells], self.scales[cells], bounds)

    def finite(self) -> np.ndarray:
        """Which cells have a usable distribution."""
        return np.isfinite(self.weights + self.means + self.scales).all(axis=1)

    def mean(self) -> np.ndarray:
        mean = (self.weights * self._moments()[0]).sum(axis=1, keepdims=True)
        return (mean if self.bounds is None else np.clip(mean, *self.bounds))[:, 0]

    def variance(self) -> np.ndarray:
        means, variances = self._moments()
        offsets = means - (self.weights * means).sum(axis=1, keepdims=True)
        return (self.weights * (offsets**2 + variances)).sum(axis=1)

    def cdf(self, x: PerCell) -> np.ndarray:
        """The probability that each cell is at most `x`."""
        x = _column(x)
        z = self._scores(x)
        if self.bounds is None:
            return (self.weights * ndtr(z)).sum(axis=1)
        sign, a, b, log_mass = self._window()
        share = np.exp(log_ndtr(np.clip(sign * z, a, b)) - log_mass) - np.exp(log_ndtr(a) - log_mass)
        inside = (self.weights * np.where(sign > 0, share, 1 - share)).sum(axis=1, keepdims=True)
        return np.select([x >= self.bounds[1], x < self.bounds[0]], [1.0, 0.0], inside.clip(0, 1))[:, 0]

    def quantile(self, q: PerCell) -> np.ndarray:
        each = self._component_quantiles(q)
        used = self.weights > 0
        low, high = each.min(axis=1, where=used, initial=np.inf), each.max(axis=1, where=used, initial=-np.inf)
        for _ in range(_BISECTIONS if each.shape[1] > 1 else 0):
            middle = (low + high) / 2
            short = self.cdf(middle) < q
            low, high = np.where(short, middle, low), np.where(short, high, middle)
        return high

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        chosen = Labels(self.weights).draw(rng)
        return self._component_quantiles(rng.random(len(self)))[np.arange(len(self)), chosen]

    def truncate(self, low: PerCell = -np.inf, high: PerCell = np.inf) -> "Mixture":
        """The distribution given that each cell lies in [low, high]. NaN stands for no bound."""
        before = self.bounds or (np.full((len(self), 1), -np.inf), np.full((len(self), 1), np.inf))
        low, high = np.fmax(before[0], _column(low)), np.fmin(before[1], _column(high))
        if np.isinf(low).all() and np.isinf(high).all():
            return self
        cut = replace(self, bounds=(np.minimum(low, high), high))
        with np.errstate(divide="ignore"):
            log_weights = np.log(self.weights) + cut._window()[3] - self._window()[3]
        return replace(cut, weights=softmax(log_weights, axis=1))

    def _scores(self, x: PerCell) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            return np.fmin((x - self.means) / self.scales, _FAR).clip(-_FAR)  # fmin turns 0 / 0 into "reached"

    def _window(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Each component's bounds as standard scores, mirrored into the lower tail where logarithms are exact."""
        low, high = self.bounds or (-np.inf, np.inf)
        a, b = self._scores(np.nextafter(low, -np.inf)), self._scores(high)
        sign = np.where(a + b > 0, -1.0, 1.0)
        a, b = np.minimum(sign * a, sign * b), np.maximum(sign * a, sign * b)
        a = np.minimum(a, b - 1e-6)
        return sign, a, b, log_ndtr(b) + np.log(-np.expm1(log_ndtr(a) - log_ndtr(b)))

    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        """Each component's mean and variance within the bounds."""
        if self.bounds is None:
            return self.means, self.scales**2
        sign, a, b, log_mass = self._window()
        at_a, at_b = (np.exp(-z * z / 2 - log_mass) / np.sqrt(2 * np.pi) for z in (a, b))
        # The cap is a true bound, which takes over far out in a tail, where the formula cancels to noise.
        shrinkage = np.clip(1 + a * at_a - b * at_b - (at_a - at_b) ** 2, 0, np.minimum(b, -1) ** -2)
        return np.clip(self.means + sign * self.scales * (at_a - at_b), *self.bounds), self.scales**2 * shrinkage

    def _component_quantiles(self, q: PerCell) -> np.ndarray:
        sign, a, _, log_mass = self._window()
        q = _column(q).clip(1e-15, 1 - 1e-15)
        log_below = np.logaddexp(log_ndtr(a), np.log(np.where(sign > 0, q, 1 - q)) + log_mass)
        values = self.means + sign * self.scales * ndtri_exp(np.minimum(log_below, -1e-16))
        return values if self.bounds is None else np.clip(values, *self.bounds)


@dataclass(frozen=True)
class Labels:
    """The probability of each label in each categorical cell: cells x levels."""

    probabilities: np.ndarray

    def __len__(self) -> int:
        return len(self.probabilities)

    def __getitem__(self, cells: np.ndarray | slice) -> "Labels":
        return Labels(self.probabilities[cells])

    def finite(self) -> np.ndarray:
        """Which cells have a usable distribution."""
        return np.isfinite(self.probabilities).all(axis=1)

    def mean(self) -> np.ndarray:
        """The expected code, which means something for two labels or for ordered ones."""
        return self.probabilities @ np.arange(self.probabilities.shape[1])

    def mode(self) -> np.ndarray:
        return self.probabilities.argmax(axis=1)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        cumulative = self.probabilities.cumsum(axis=1)
        return (cumulative <= rng.random((len(self), 1)) * cumulative[:, -1:]).sum(axis=1)

    def temper(self, temperature: float) -> "Labels":
        """Flatten the probabilities, or sharpen them if `temperature` is under 1."""
        flattened = self.probabilities ** (1 / temperature)
        return Labels(flattened / flattened.sum(axis=1, keepdims=True))


Distribution = Mixture | Labels


def mix(parts: Sequence[tuple[PerCell, Distribution]]) -> Distribution:
    """Mix untruncated distributions of one kind. Where a part's weight is 0, it may hold NaN."""
    used = [(_column(weight), part) for weight, part in parts if np.any(weight)] or [(np.ones((1, 1)), parts[0][1])]
    if isinstance(used[0][1], Labels):
        return Labels(np.sum([np.where(w > 0, w * cast(Labels, part).probabilities, 0.0) for w, part in used], axis=0))
    mixtures = cast(list[tuple[np.ndarray, Mixture]], used)
    return Mixture(
        np.hstack([np.where(w > 0, w * part.weights, 0.0) for w, part in mixtures]),
        np.hstack([np.where(w > 0, part.means, 0.0) for w, part in mixtures]),
        np.hstack([np.where(w > 0, part.scales, 0.0) for w, part in mixtures]),
    )


def _column(x: PerCell) -> np.ndarray:
    return np.asarray(x, dtype=float).reshape(-1, 1)
