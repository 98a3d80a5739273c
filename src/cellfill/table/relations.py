"""Exact relations between columns. Each can `solve`, in place, the holes that a row's known cells determine."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Lookup:
    """The label in the first column fixes the value in the second: a city and its country, or a copy."""

    columns: np.ndarray
    table: np.ndarray  # the value for each label; NaN where the two were never seen together

    def solve(self, cells: np.ndarray) -> None:
        rows = np.isnan(cells[:, 1]) & np.isfinite(cells[:, 0])
        cells[rows, 1] = self.table[cells[rows, 0].astype(int)]

    def rules_out(self, values: np.ndarray) -> np.ndarray:
        """Which labels cannot go with each of these values of the second column."""
        return abs(values[:, None] - self.table) > 0


@dataclass(frozen=True)
class OneHot:
    """0/1 columns of which at most one is 1 in any row: exactly one, if the group is `full`."""

    columns: np.ndarray
    full: bool

    def solve(self, cells: np.ndarray) -> None:
        holes, total = np.isnan(cells), np.nansum(cells, axis=1, keepdims=True)
        last = self.full & (holes.sum(axis=1, keepdims=True) == 1)
        np.copyto(cells, np.clip(1 - total, 0, 1), where=holes & (last | (total >= 1)))

    def share(self, chances: np.ndarray, holes: np.ndarray, whole: bool) -> np.ndarray:
        """Divide each row's one 1 among its holes by their chances or, if `whole`, give it to the likeliest."""
        chances = np.where(holes, np.fmax(chances, 1e-6), 0.0)
        total = chances.sum(axis=1, keepdims=True)
        chances /= total if self.full else np.maximum(total, 1)
        if not whole:
            return chances
        winner = np.column_stack([chances, 1 - chances.sum(axis=1)]).argmax(axis=1)
        return np.equal.outer(winner, np.arange(len(self.columns))).astype(float)


@dataclass(frozen=True)
class Linear:
    """`weights @ row == totals`, for equations that share columns: copies, totals, changes of unit."""

    columns: np.ndarray
    weights: np.ndarray  # equations x columns
    totals: np.ndarray
    means: np.ndarray  # these stand in for the prediction of a hole that has none
    variances: np.ndarray

    def solve(self, cells: np.ndarray) -> None:
        for _ in self.totals:  # each round may leave another equation with a single hole
            before = np.isnan(cells).sum()
            for weights, total in zip(self.weights, self.totals, strict=True):
                unknown = ~np.isfinite(cells) & (weights != 0)
                rows, last = np.nonzero(unknown & np.isnan(cells) & (unknown.sum(axis=1, keepdims=True) == 1))
                known = np.where(np.isfinite(cells[rows]), cells[rows], 0.0)
                cells[rows, last] = (total - known @ weights) / weights[last] + 0.0
            if np.isnan(cells).sum() in (0, before):
                break

    def project(self, cells: np.ndarray, variances: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """The nearest rows that satisfy the equations within the bounds. A cell moves in proportion to its variance."""
        for _ in self.columns:
            pull = variances[:, None, :] * self.weights
            size = np.sqrt((pull * self.weights).sum(axis=2, keepdims=True))
            size[size == 0] = 1.0
            pull /= size  # a unit diagonal lets one rank tolerance serve equations of any scale
            gram = pull @ self.weights.T / size.swapaxes(1, 2)
            gap = (self.totals - cells @ self.weights.T)[:, :, None] / size
            cells = cells + (pull * (np.linalg.pinv(gram, 1e-12, hermitian=True) @ gap)).sum(axis=1)
            outside = (variances > 0) & ((cells < low) | (cells > high))
            if not outside.any():
                break
            cells, variances = np.where(outside, np.clip(cells, low, high), cells), np.where(outside, 0.0, variances)
        return cells


Relation = Lookup | OneHot | Linear
