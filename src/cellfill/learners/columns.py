"""The base of learners that fit one model for each target column, and the simplest of them: the column mean."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from cellfill.distributions import Distribution, Labels, Mixture
from cellfill.learners.contract import Layout, Mapper, Prediction, Shift


class ColumnModel(Protocol):
    def predict(self, rows: np.ndarray) -> Distribution: ...


@dataclass(frozen=True)
class FittedColumns:
    models: dict[int, ColumnModel]
    shifts: Mapping[int, Shift] = field(default_factory=dict)

    def predict(self, rows: np.ndarray, column: int) -> Prediction:
        return Prediction(self.models[column].predict(rows))


class ColumnLearner(ABC):
    def fit(self, values: np.ndarray, layout: Layout, seed: int, mapper: Mapper = map) -> FittedColumns:
        targets = np.flatnonzero(layout.targets).tolist()
        models = mapper(lambda column: self.fit_column(values, layout, column, seed), targets)
        return FittedColumns(dict(zip(targets, models, strict=True)))

    @abstractmethod
    def fit_column(self, values: np.ndarray, layout: Layout, column: int, seed: int) -> ColumnModel:
        """Model `column` on the rows where it is finite."""


class Marginal:
    """A column's own distribution, whatever the row."""

    def __init__(self, cells: np.ndarray, levels: int) -> None:
        cells = cells[np.isfinite(cells)]
        self.distribution: Distribution
        if levels:
            self.distribution = Labels(np.bincount(cells.astype(int), minlength=levels)[None] / len(cells))
        else:
            offsets = cells - cells[0]  # keeps a constant column exact
            self.distribution = Mixture.normal(cells[:1] + offsets.mean(), offsets.std())

    def predict(self, rows: np.ndarray) -> Distribution:
        return self.distribution[np.zeros(len(rows), int)]


@dataclass(frozen=True)
class MeanLearner(ColumnLearner):
    """The mean of a numeric column and the label frequencies of a categorical one."""

    def fit_column(self, values: np.ndarray, layout: Layout, column: int, seed: int) -> Marginal:
        return Marginal(values[:, column], layout.levels[column])
