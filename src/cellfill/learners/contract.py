"""What every learner takes and gives.

A table is one float matrix: NaN marks a hole, an infinity is an observed cell, and labels are coded 0, 1, 2, ...
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from cellfill.distributions import Distribution

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
"""`map`, or a stand-in that runs in threads and reports progress. Learners pass their per-column work through it."""


@dataclass(frozen=True)
class Layout:
    """The role of each column of the matrix."""

    levels: np.ndarray  # int: the number of labels, or 0 for a numeric column
    predictors: np.ndarray  # bool: may inform other columns
    targets: np.ndarray  # bool: gets a model; has at least one finite cell at fit
    trial: bool = False  # the fit is only for the gate's hidden cells, so it needs no shifts and may save some work


@dataclass(frozen=True)
class Shift:
    """The probabilities that a numeric column's holes hide its high values, or its low ones."""

    high: float
    low: float
    hard: float = 0.5  # if they do, the probability that they hide all values past some limit


@dataclass(frozen=True)
class Prediction:
    """Distributions for some cells of one column."""

    ignorable: Distribution  # given the row alone; this is what hidden cells can validate
    shifted: Distribution | None = None  # given also that the hole is informative; only for columns with a `Shift`


class Fitted(Protocol):
    @property
    def shifts(self) -> Mapping[int, Shift]:
        """The columns whose holes looked informative at fit."""

    def predict(self, rows: np.ndarray, column: int) -> Prediction:
        """Predict `column` in each of `rows`, from the row's other cells and never from the other rows."""


class Learner(Protocol):
    def fit(self, values: np.ndarray, layout: Layout, seed: int, mapper: Mapper = map) -> Fitted:
        """Model each target column on the rows where it is finite."""
