"""A table as the closed-form models see it: standardised, with labels spread over indicator columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit

from cellfill.model.gaussian import complete, fit_gaussian

INDICATORS = 16  # a column with more labels gets indicators for its commonest, and its codes as a number
KNOTS = 17
SAMPLE = 4000  # rows behind the Gaussian, the warps and the screening


@njit(cache=True, nogil=True)
def warp(z: np.ndarray, knots: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Map each column piecewise linearly from its knots to its heights, extending the ends at a gentle slope."""
    warped = np.empty(z.shape)
    for i in range(z.shape[0]):
        for j in range(z.shape[1]):
            cell, k = z[i, j], 0
            for knot in range(KNOTS):
                k += knots[j, knot] < cell
            if k == 0 or k == KNOTS:
                k = max(k - 1, 0)
                warped[i, j] = heights[j, k] + 0.5 * (cell - knots[j, k])
            else:
                share = (cell - knots[j, k - 1]) / (knots[j, k] - knots[j, k - 1])
                warped[i, j] = heights[j, k - 1] + share * (heights[j, k] - heights[j, k - 1])
    return warped


def fit_warps(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Knots and heights that take each column most of the way to its standardised ranks."""
    ordered = np.sort(z.T, axis=1)
    counts = np.maximum((~np.isnan(ordered)).sum(1), 1)[:, None]
    grid = (1 - np.cos(np.linspace(0, np.pi, KNOTS))) / 2
    knots = np.nan_to_num(np.take_along_axis(ordered, np.rint(grid * (counts - 1)).astype(int), axis=1))
    middles = [
        np.searchsorted(c, k, "left") + np.searchsorted(c, k, "right") for c, k in zip(ordered, knots, strict=True)
    ]
    heights = 2.4 * (np.array(middles).reshape(knots.shape) / (2 * counts) - 0.5) + 0.35 * np.arcsinh(knots)
    return np.ascontiguousarray(knots), np.ascontiguousarray(heights)


def standardise(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre and scale of each column's finite cells. A constant column has scale 0."""
    finite = np.isfinite(values)
    counts = np.maximum(finite.sum(0), 1)
    unit = np.abs(values).max(0, where=finite, initial=1e-300)  # so that squares neither overflow nor vanish
    scaled = np.where(finite, values, 0) / unit
    centre = scaled.sum(0) / counts
    scale = np.sqrt((np.where(finite, scaled - centre, 0) ** 2).sum(0) / counts)
    return centre * unit, np.where(scale > 1e-14, scale * unit, 0)


@dataclass(frozen=True)
class Features:
    """Some columns of a design, and the Gaussian that completes them."""

    mean: np.ndarray
    precision: np.ndarray
    source: np.ndarray  # the table column behind each feature
    label: np.ndarray  # the label that it indicates, or -1 for the number itself
    centre: np.ndarray
    scale: np.ndarray
    knots: np.ndarray

    def read(self, rows: np.ndarray) -> np.ndarray:
        """Standardised cells, with holes and infinities as they were."""
        return (_spread(rows, self.source, self.label) - self.centre) / self.scale

    def complete(self, z: np.ndarray, slope: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Completed cells, and the variance that completion leaves in `row @ slope`."""
        known = np.where(np.isinf(z), np.nan, z.clip(self.knots[:, 0] - 30, self.knots[:, -1] + 30))
        return complete(np.ascontiguousarray(known), self.mean, self.precision, slope, np.zeros_like(self.precision))


@dataclass(frozen=True)
class Copula:
    """The same columns warped toward their ranks, where a Gaussian completes skewed ones better."""

    mean: np.ndarray
    precision: np.ndarray
    knots: np.ndarray
    heights: np.ndarray

    def complete(self, z: np.ndarray) -> np.ndarray:
        """An infinity is seen as lying just past the finite cells."""
        edged = np.ascontiguousarray(z.clip(self.knots[:, 0] - 1, self.knots[:, -1] + 1))
        warped, unused = warp(edged, self.knots, self.heights), np.zeros_like(self.precision)
        return complete(warped, self.mean, self.precision, np.zeros_like(self.mean), unused)[0]


class Design:
    """What all the targets of one table share. Its rows come shuffled, so that any prefix is a random sample."""

    def __init__(
        self, values: np.ndarray, levels: np.ndarray, predictors: np.ndarray, max_features: int, sample: int = SAMPLE
    ) -> None:
        self.values, self.max_features = values, max_features
        pairs = [(j, label) for j in np.flatnonzero(predictors) for label in _labels(values[:, j], levels[j])]
        source, label = np.array(pairs, int).reshape(-1, 2).T
        cells = _spread(values[:sample], source, label)
        centre, scale = standardise(cells)
        varied = scale > 0
        self.source, self.label, self.centre, self.scale = source[varied], label[varied], centre[varied], scale[varied]
        self.z = np.ascontiguousarray((cells[:, varied] - self.centre) / self.scale)
        self.holes = np.isnan(self.z)
        self.z[np.isinf(self.z)] = np.nan
        self.knots, self.heights = fit_warps(self.z)
        warped = warp(self.z, self.knots, self.heights)
        self._rank_centre, self._rank_scale = standardise(warped)
        self._ranks = (warped - self._rank_centre) / self._rank_scale
        self.ranks = np.nan_to_num(self._ranks)
        self.ranks /= np.sqrt(np.mean(self.ranks**2, axis=0))
        self.coded = (levels[self.source] > 0) & (self.label < 0)
        self.narrow = len(self.source) <= max_features + INDICATORS  # so that one Gaussian serves every target

    @cached_property
    def _gaussian(self) -> tuple[np.ndarray, np.ndarray]:
        return fit_gaussian(self.z, steps=12)

    @cached_property
    def _rank_gaussian(self) -> tuple[np.ndarray, np.ndarray]:
        return fit_gaussian(self._ranks, steps=8)

    def correlations(self, target: np.ndarray) -> np.ndarray:
        """Of each feature's ranks with a standardised target, which is NaN where unknown."""
        target = target[: len(self.ranks)]
        return np.nan_to_num(target) @ self.ranks / max(np.isfinite(target).sum(), 1)

    def screen(self, column: int, strength: np.ndarray) -> np.ndarray:
        """The places of the strongest features for a table column, never its own."""
        others = np.flatnonzero(self.source != column)
        return np.sort(others[np.argsort(-(strength + self.coded)[others], kind="stable")[: self.max_features]])

    def features(self, chosen: np.ndarray, ridge: float = 0) -> Features:
        mean, covariance = _part(self._gaussian, chosen) if self.narrow else _own(self.z, chosen, steps=3)
        parts = self.source, self.label, self.centre, self.scale, self.knots
        precision = np.linalg.inv(covariance + ridge * np.eye(len(chosen)))
        return Features(mean, precision, *(part[chosen] for part in parts))

    def copula(self, chosen: np.ndarray) -> Copula:
        mean, covariance = _part(self._rank_gaussian, chosen) if self.narrow else _own(self._ranks, chosen, steps=1)
        centre, scale = self._rank_centre[chosen], self._rank_scale[chosen]
        precision = np.linalg.inv(covariance * np.outer(scale, scale))
        return Copula(centre + scale * mean, precision, self.knots[chosen], self.heights[chosen])


def _part(gaussian: tuple[np.ndarray, np.ndarray], chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return gaussian[0][chosen], gaussian[1][np.ix_(chosen, chosen)]


def _own(z: np.ndarray, chosen: np.ndarray, steps: int) -> tuple[np.ndarray, np.ndarray]:
    return fit_gaussian(np.ascontiguousarray(z[:1000, chosen]), steps)


def _labels(column: np.ndarray, levels: int) -> list[int]:
    if levels <= 2:
        return [1 if levels else -1]
    commonest = np.argsort(-np.bincount(column[np.isfinite(column)].astype(int), minlength=levels), kind="stable")
    return [*commonest[:INDICATORS], *[-1] * int(levels > INDICATORS)]


def _spread(rows: np.ndarray, source: np.ndarray, label: np.ndarray) -> np.ndarray:
    cells = rows[:, source]
    return np.where((label < 0) | np.isnan(cells), cells, cells == label)
