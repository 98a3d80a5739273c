"""The chain: each column predicted from the others, in sweeps. A fitted chain replays its models on new rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from cellfill.distributions import Distribution, Labels, Mixture
from cellfill.learners.contract import Fitted, Layout, Learner, Mapper, Prediction, Shift
from cellfill.learners.features import commonest, location_and_scale, sample_rows, screen
from cellfill.learners.groups import GroupFeatures


class FittedChain(Protocol):
    @property
    def shifts(self) -> Mapping[int, Shift]: ...

    def predict(self, values: np.ndarray, cells: np.ndarray, mapper: Mapper = map) -> dict[int, Prediction]:
        """Predict the holes that the mask `cells` picks, by column and in row order. It picks only target columns."""


@dataclass(frozen=True)
class Chain:
    learner: Learner
    sweeps: int | None = None  # None: one pass over the rows as they are, for a learner that takes holes
    indicators: bool = False  # other columns' missing-value indicators are features too, where there is room
    standardize: bool = False
    max_features: int = 64
    max_rows: int = 20_000
    groups: tuple[int, ...] = ()  # columns whose labels tie rows together, such as a patient's visits

    def fit(self, values: np.ndarray, layout: Layout, seed: int, mapper: Mapper = map) -> FittedChain:
        if self.groups:
            features = GroupFeatures(values, layout, self.groups)
            return _Grouped(
                features, replace(self, groups=()).fit(features.widen(values), features.layout, seed, mapper)
            )
        if self.sweeps is None:
            return _OnePass(self.learner.fit(values, layout, seed, mapper))
        values = values[sample_rows(values, self.max_rows, np.random.default_rng(seed))]
        sweeps = _Sweeps.start(values, layout, self.standardize)
        fills, holes = sweeps.begin(values)
        counts = holes.sum(axis=0)
        predictors = screen(values, layout, self.max_features)
        # A two-label predictor is a number here, so that its fills can be expected values.
        levels = np.where(layout.levels > 2, layout.levels, 0)
        for column in sorted(predictors, key=lambda j: counts[j]) * self.sweeps:
            real = predictors[column]
            flagged = real[counts[real] > 0][: (self.max_features - len(real)) * self.indicators]
            window = _Window(column, real, flagged)
            is_target = np.arange(1 + len(real) + len(flagged)) == 0
            kinds = np.concatenate([layout.levels[[column]], levels[real], np.zeros(len(flagged), int)])
            fitted = self.learner.fit(window.read(fills, holes), Layout(kinds, ~is_target, is_target), seed)
            sweeps.steps.append((window, fitted))
            if counts[column]:
                window.refill(fitted, fills, holes)
        return sweeps


@dataclass(frozen=True)
class _OnePass:
    fitted: Fitted

    @property
    def shifts(self) -> Mapping[int, Shift]:
        return self.fitted.shifts

    def predict(self, values: np.ndarray, cells: np.ndarray, mapper: Mapper = map) -> dict[int, Prediction]:
        columns = np.flatnonzero(cells.any(axis=0)).tolist()
        predictions = mapper(lambda j: self.fitted.predict(values[cells[:, j]], j), columns)
        return dict(zip(columns, predictions, strict=True))


@dataclass(frozen=True)
class _Grouped:
    features: GroupFeatures
    chain: FittedChain

    @property
    def shifts(self) -> Mapping[int, Shift]:
        return self.chain.shifts

    def predict(self, values: np.ndarray, cells: np.ndarray, mapper: Mapper = map) -> dict[int, Prediction]:
        wide = self.features.widen(values)
        return self.chain.predict(wide, np.pad(cells, [(0, 0), (0, wide.shape[1] - cells.shape[1])]), mapper)


@dataclass(frozen=True)
class _Window:
    """What one step's learner sees: the target, its predictors' current fills, then some of their indicators."""

    column: int
    real: np.ndarray
    flagged: np.ndarray

    def read(self, fills: np.ndarray, holes: np.ndarray) -> np.ndarray:
        target = np.where(holes[:, self.column], np.nan, fills[:, self.column])
        return np.column_stack([target, fills[:, self.real], holes[:, self.flagged]])

    def refill(self, fitted: Fitted, fills: np.ndarray, holes: np.ndarray) -> Prediction:
        """Update the column's holes in `fills`. Where the learner fails, the last fill stays."""
        rows = np.flatnonzero(holes[:, self.column])
        prediction = fitted.predict(self.read(fills[rows], holes[rows]), 0)
        answer = prediction.ignorable
        points = answer.mode() if isinstance(answer, Labels) and answer.probabilities.shape[1] > 2 else answer.mean()
        usable = answer.finite()
        fills[rows[usable], self.column] = points[usable]
        return prediction


@dataclass(frozen=True)
class _Sweeps:
    first_fills: np.ndarray
    location: np.ndarray
    scale: np.ndarray
    steps: list[tuple[_Window, Fitted]] = field(default_factory=list)

    @classmethod
    def start(cls, values: np.ndarray, layout: Layout, standardize: bool) -> "_Sweeps":
        mean, deviation = location_and_scale(values)
        first_fills = mean.copy()
        for j in np.flatnonzero(layout.levels > 2):
            first_fills[j] = commonest(values[:, j], 1).sum()  # 0 for a column without labels
        scaled = standardize & (layout.levels == 0)
        return cls(first_fills, np.where(scaled, mean, 0), np.where(scaled, deviation, 1))

    @property
    def shifts(self) -> Mapping[int, Shift]:
        last = {window.column: fitted for window, fitted in self.steps}
        return {column: fitted.shifts[0] for column, fitted in last.items() if 0 in fitted.shifts}

    def begin(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The table before the first sweep, and its holes."""
        holes = np.isnan(values)
        return (np.where(holes, self.first_fills, values) - self.location) / self.scale, holes

    def predict(self, values: np.ndarray, cells: np.ndarray, mapper: Mapper = map) -> dict[int, Prediction]:
        rows = cells.any(axis=1)
        fills, holes = self.begin(values[rows])
        cells, incomplete = cells[rows], set(np.flatnonzero(holes.any(axis=0)).tolist())
        last = {w.column: w.refill(fitted, fills, holes) for w, fitted in self.steps if w.column in incomplete}
        predictions = {}
        for j in np.flatnonzero(cells.any(axis=0)).tolist():
            wanted, shifted = cells[holes[:, j], j], last[j].shifted
            predictions[j] = Prediction(
                self._in_units(last[j].ignorable[wanted], j),
                None if shifted is None else self._in_units(shifted[wanted], j),
            )
        return predictions

    def _in_units(self, answer: Distribution, j: int) -> Distribution:
        if isinstance(answer, Labels):
            return answer
        return Mixture(answer.weights, answer.means * self.scale[j] + self.location[j], answer.scales * self.scale[j])
