"""Repeated measures: what the other rows of a group say about each column, as further predictors."""

import numpy as np

from cellfill.learners.contract import Layout
from cellfill.learners.features import commonest

MAX_LABELS = 16  # of one column, whose shares in the group become predictors


class GroupMeans:
    """The shrunken mean of each column of `cells` over a group's rows: the best guess at its random intercept."""

    def __init__(self, cells: np.ndarray, groups: np.ndarray, count: int) -> None:
        """`groups` holds each row's code, from 0 to `count` - 1, or NaN."""
        known = np.isfinite(cells) & np.isfinite(groups)[:, None]
        rows = np.maximum(known.sum(axis=0), 1)
        self.centre = cells.sum(axis=0, where=known) / rows
        offsets, codes = np.where(known, cells - self.centre, 0), _codes(groups, count)
        self.sums, self.sizes = np.zeros((2, count + 1, cells.shape[1]))
        np.add.at(self.sums, codes, offsets)
        np.add.at(self.sizes, codes, known)
        # One-way analysis of variance.
        seen, explained = (self.sizes > 0).sum(axis=0), (self.sums**2 / np.maximum(self.sizes, 1)).sum(axis=0)
        within = ((offsets**2).sum(axis=0) - explained).clip(0) / np.maximum(rows - seen, 1)
        between = (explained - (seen - 1) * within) / np.maximum(rows - (self.sizes**2).sum(axis=0) / rows, 1)
        self.clustered = (between > 0.02 * within) & (rows > seen) & (seen > 1)
        self.prior_rows = within / np.where(self.clustered, between, 1) + 1e-9

    def read(self, cells: np.ndarray, groups: np.ndarray, counted: np.ndarray) -> np.ndarray:
        """Each row's means, for the clustered columns. Rows that were `counted` in them are taken out again."""
        codes = _codes(groups, len(self.sums) - 1)
        own = np.isfinite(cells) & (counted & np.isfinite(groups))[:, None]
        sums, sizes = self.sums[codes] - np.where(own, cells - self.centre, 0), self.sizes[codes] - own
        return (self.centre + np.where(sizes > 0, sums, 0) / (sizes + self.prior_rows))[:, self.clustered]


class GroupFeatures:
    """Widens a table with the group means of the rows that it was built on, whatever other rows come with a row."""

    def __init__(self, values: np.ndarray, layout: Layout, groups: tuple[int, ...]) -> None:
        predictors = layout.predictors & ~np.isin(np.arange(values.shape[1]), groups)
        self.numeric = np.flatnonzero(predictors & (layout.levels <= 2))
        self.labels = {j: commonest(values[:, j], MAX_LABELS) for j in np.flatnonzero(predictors & (layout.levels > 2))}
        self.columns = np.concatenate([np.flatnonzero(predictors), groups])
        self.fingerprints = np.unique(self._fingerprints(values))
        self.means = {g: GroupMeans(self._cells(values), values[:, g], layout.levels[g]) for g in groups}
        added = np.ones(sum(means.clustered.sum() for means in self.means.values()), bool)
        self.layout = Layout(
            np.append(layout.levels, 0 * added),
            np.append(predictors, added),
            np.append(layout.targets, ~added),
            layout.trial,
        )

    def widen(self, values: np.ndarray) -> np.ndarray:
        fingerprints, cells = self._fingerprints(values), self._cells(values)
        counted = self.fingerprints.take(self.fingerprints.searchsorted(fingerprints), mode="clip") == fingerprints
        return np.hstack([values, *(means.read(cells, values[:, g], counted) for g, means in self.means.items())])

    def _cells(self, values: np.ndarray) -> np.ndarray:
        shares = (np.where(np.isnan(values[:, [j]]), np.nan, values[:, [j]] == kept) for j, kept in self.labels.items())
        return np.hstack([values[:, self.numeric], *shares])

    def _fingerprints(self, values: np.ndarray) -> np.ndarray:
        """Tells the rows that are already in the means from new ones."""
        cells = np.ascontiguousarray(np.where(np.isnan(values), np.nan, values)[:, self.columns])  # one kind of NaN
        return cells.view(f"V{cells.shape[1] * cells.itemsize}")[:, 0]


def _codes(groups: np.ndarray, count: int) -> np.ndarray:
    """Rows of no known group share an extra one, which stays empty."""
    return np.where(groups < count, groups, count).astype(int)
