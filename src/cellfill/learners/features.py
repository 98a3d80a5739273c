"""Rows as plain numbers, for models that know neither labels nor infinities."""

import numpy as np

from cellfill.learners.contract import Layout

MAX_DUMMIES = 256  # for all categorical predictors together; each keeps its commonest labels


class Features:
    """Encodes the predictors of one column: labels one-hot, infinities as the column's extremes, constants dropped."""

    def __init__(self, support: np.ndarray, layout: Layout, column: int) -> None:
        finite = np.where(np.isinf(support), np.nan, support)
        low, high = np.fmin.reduce(finite), np.fmax.reduce(finite)
        useful = layout.predictors & (low < high)
        useful[column] = False
        self.numeric = np.flatnonzero(useful & (layout.levels <= 2))
        self.low, self.high = low[self.numeric], high[self.numeric]
        categorical = np.flatnonzero(useful & (layout.levels > 2))
        self.labels = {j: commonest(support[:, j], max(MAX_DUMMIES // len(categorical), 4)) for j in categorical}

    def __bool__(self) -> bool:
        return bool(len(self.numeric) or self.labels)

    def encode(self, rows: np.ndarray) -> np.ndarray:
        numbers = rows[:, self.numeric]
        if (infinite := np.isinf(numbers)).any():
            numbers = np.where(infinite, numbers.clip(self.low, self.high), numbers)
        return np.hstack([numbers, *(rows[:, [j]] == labels for j, labels in self.labels.items())])


def commonest(codes: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` of the labels that occur, the commonest first."""
    tally = np.bincount(codes[np.isfinite(codes)].astype(int))
    return np.argsort(-tally, kind="stable")[: min(count, np.count_nonzero(tally))]


def location_and_scale(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation of each column's finite cells. The scale is 1 where they do not vary."""
    finite = np.isfinite(values)
    count = np.maximum(finite.sum(axis=0), 1)
    location = values.sum(axis=0, where=finite) / count
    scale = np.sqrt(np.square(values - location).sum(axis=0, where=finite) / count)
    return location, np.where(scale > 1e-14 * np.abs(location), scale, 1.0)


def screen(values: np.ndarray, layout: Layout, limit: int) -> dict[int, np.ndarray]:
    """Each target's predictors: all the others, or the `limit` that correlate with it most."""
    pool, targets = np.flatnonzero(layout.predictors), np.flatnonzero(layout.targets).tolist()
    if len(pool) <= limit:
        return {j: pool[pool != j] for j in targets}
    location, scale = location_and_scale(values)
    scores = np.nan_to_num((values - location) / scale, posinf=0, neginf=0).astype(np.float32)
    scores /= np.maximum(np.linalg.norm(scores, axis=0), 1e-6)
    pooled, chosen = scores[:, pool], {}
    for start in range(0, len(targets), 256):
        block = targets[start : start + 256]
        for j, strength in zip(block, np.abs(scores[:, block].T @ pooled), strict=True):
            strength[pool == j] = -1
            chosen[j] = np.sort(pool[np.argpartition(-strength, limit - 1)[:limit]])
    return chosen


def sample_rows(values: np.ndarray, limit: int, rng: np.random.Generator) -> np.ndarray:
    """The positions of about `limit` random rows, topped up so that sparse columns keep some support."""
    if len(values) <= limit:
        return np.arange(len(values))
    rows = rng.choice(len(values), limit, replace=False)
    enough = max(limit // 20, 1)
    sparse = np.flatnonzero(np.isfinite(values[rows]).sum(axis=0) < enough)
    extra = [rng.permutation(np.flatnonzero(np.isfinite(values[:, j])))[:enough] for j in sparse]
    return np.unique(np.concatenate([rows, *extra]))
