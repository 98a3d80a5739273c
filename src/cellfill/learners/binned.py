"""A learner held to the paper's targets: ten quantile bins for numbers, sixteen classes for labels."""

from dataclasses import dataclass, replace

import numpy as np

from cellfill.distributions import Distribution, Labels
from cellfill.learners.classes import Bins, CommonLabels
from cellfill.learners.columns import ColumnLearner, ColumnModel, Marginal
from cellfill.learners.contract import Fitted, Layout, Learner


@dataclass(frozen=True)
class BinnedLearner(ColumnLearner):
    """`learner` sees each number only as its bin's centre, and its answer is read as a probability for each bin."""

    learner: Learner
    mode: bool = False  # answer with the likeliest class alone; the ablation measures what that loses

    def fit_column(self, values: np.ndarray, layout: Layout, column: int, seed: int) -> ColumnModel:
        support = np.isfinite(values[:, column])
        y, levels, coded = values[support, column], layout.levels.copy(), values.copy()
        classes = CommonLabels(y, levels[column]) if levels[column] else Bins(y)
        if classes.count == 1:
            return Marginal(y, levels[column])
        if isinstance(classes, Bins):
            coded[support, column] = classes.centres[classes.codes]
        else:
            coded[support, column], levels[column] = classes.codes, classes.count
        alone = replace(layout, levels=levels, targets=np.arange(len(levels)) == column)
        return _Binned(self.learner.fit(coded, alone, seed), column, classes, self.mode)


@dataclass(frozen=True)
class _Binned:
    fitted: Fitted
    column: int
    classes: Bins | CommonLabels
    mode: bool

    def predict(self, rows: np.ndarray) -> Distribution:
        answer = self.fitted.predict(rows, self.column).ignorable
        if isinstance(answer, Labels):
            probabilities = answer.probabilities
        else:
            assert isinstance(self.classes, Bins)
            edges = (self.classes.centres[1:] + self.classes.centres[:-1]) / 2
            below = np.column_stack([answer.cdf(edge) for edge in edges])
            probabilities = np.diff(below, prepend=0, append=1).clip(0)
        if self.mode:
            probabilities = np.eye(self.classes.count)[probabilities.argmax(axis=1)]
        return self.classes.distribution(np.where(answer.finite()[:, None], probabilities, np.nan))
