"""Any column as a few classes, and class probabilities back as a distribution for that column."""

import numpy as np

from cellfill.distributions import Distribution, Labels, Mixture
from cellfill.learners.features import commonest

BINS = 10
MAX_CLASSES = 16


class Bins:
    """Ten quantile bins, or one class for each value where there are few. A bin's centre is the mean of its cells."""

    def __init__(self, y: np.ndarray) -> None:
        distinct = np.unique(y)
        tops = distinct if len(distinct) <= MAX_CLASSES else np.quantile(y, np.arange(1, BINS) / BINS, method="lower")
        _, self.codes, sizes = np.unique(np.searchsorted(tops, y), return_inverse=True, return_counts=True)
        self.centres = np.bincount(self.codes, y) / sizes
        self.scales = np.sqrt(np.bincount(self.codes, (y - self.centres[self.codes]) ** 2) / sizes)
        self.count = len(sizes)

    def distribution(self, probabilities: np.ndarray) -> Distribution:
        ones = np.ones_like(probabilities)
        return Mixture(probabilities, ones * self.centres, ones * self.scales)


class CommonLabels:
    """The commonest labels, and one class for the rest, which share its probability by their frequencies."""

    def __init__(self, y: np.ndarray, levels: int, limit: int = MAX_CLASSES) -> None:
        kept, labels = commonest(y, limit), y.astype(int)
        self.count = len(kept)
        self.class_of = np.full(levels, self.count - 1)
        self.class_of[kept] = np.arange(self.count)
        self.codes = self.class_of[labels]
        self.shares = np.bincount(labels, minlength=levels) / np.bincount(self.codes)[self.class_of]

    def distribution(self, probabilities: np.ndarray) -> Distribution:
        return Labels(probabilities[:, self.class_of] * self.shares)
