"""The pre-trained network as a learner."""

from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import numpy as np

from cellfill.distributions import Distribution, Labels, Mixture, mix
from cellfill.learners.columns import ColumnModel, Marginal
from cellfill.learners.contract import Layout, Mapper, Prediction, Shift
from cellfill.learners.features import commonest, sample_rows
from cellfill.learners.labels import LabelForest
from cellfill.learners.shifts import find_shifts
from cellfill.model import runtime
from cellfill.model.design import Design
from cellfill.model.evidence import FEWEST, Effort, Evidence

MAX_CELLS = 3_000_000  # of support; taller tables are sampled
ONE_BY_ONE = 8  # labels that the network predicts one against the rest; a forest takes columns with more
TOGETHER = 48  # columns whose holes are read together
CHUNK = 1024  # query rows in one pass


@dataclass(frozen=True)
class NetworkLearner:
    """With `network=False` it answers with the blend of the closed-form predictions that the network would read."""

    network: bool = True
    max_support: int = 100_000
    max_features: int = 48
    weights: Path | None = None  # a folder written by `cellfill.training`; None is the shipped one

    def fit(self, values: np.ndarray, layout: Layout, seed: int, mapper: Mapper = map) -> "FittedNetwork":
        rng, targets = np.random.default_rng(seed), np.flatnonzero(layout.targets).tolist()
        rows = sample_rows(values, min(100_000, max(MAX_CELLS // values.shape[1], 2000)), rng)
        rows = rng.permutation(rows)
        if len(targets) == 1:  # the limit counts support rows, which only one target can define
            rows = rows[np.cumsum(np.isfinite(values[rows, targets[0]])) <= self.max_support]
        design = Design(
            values[rows[: None if len(targets) == 1 else self.max_support]],
            layout.levels,
            layout.predictors,
            self.max_features,
        )
        effort = _effort(len(design.values), values.shape[1], layout.trial)
        fitted = FittedNetwork({})
        for block in np.array_split(targets, max(1, -(-len(targets) // TOGETHER))):
            models = list(mapper(lambda j: self._fit_column(design, j, layout.levels[j], effort, seed), block.tolist()))
            fitted.models.update(zip(block.tolist(), models, strict=True))
            numbers = list(chain.from_iterable(_numbers(model) for model in models))
            if numbers and self.network:
                memories = runtime.read_context(self.weights, [number.evidence.context for number in numbers])
                for number, memory in zip(numbers, memories, strict=True):
                    number.memory = memory
            if self.network and not layout.trial:
                numeric = [j for j in block.tolist() if isinstance(fitted.models[j], _Number)]
                fitted.shifts.update(find_shifts(design, numeric, self.weights))
            for number in numbers:
                del number.evidence.context
        return fitted

    def _fit_column(self, design: Design, column: int, levels: int, effort: Effort, seed: int) -> ColumnModel:
        cells, rng = design.values[:, column], np.random.default_rng([seed, column])
        known = cells[np.isfinite(cells)]
        if len(known) < FEWEST or np.ptp(known) <= 1e-12 * np.abs(known).max():
            return Marginal(cells, levels)
        if not levels:
            return _Number(Evidence(design, column, cells, effort, rng), self.weights)
        labels = commonest(cells, levels)
        if len(labels) > ONE_BY_ONE:
            return LabelForest(design, column, levels, rng)
        indicators = (np.where(np.isnan(cells), np.nan, cells == label) for label in labels[len(labels) == 2 :])
        return _Labels(
            [_Number(Evidence(design, column, y, effort, rng), self.weights) for y in indicators], labels, levels
        )


def _effort(rows: int, columns: int, trial: bool) -> Effort:
    """Small tables can afford more trees, and tall ones a larger kernel. Very wide ones keep less of each column."""
    if columns > 1000:
        return Effort(kernel_rows=128, trees=12, support_tokens=56, hole_tokens=24)
    if trial:
        return Effort(kernel_rows=256, trees=int(np.clip(6_000 // rows, 16, 32)), support_tokens=96, hole_tokens=1)
    kernel_rows, trees = np.clip([rows // 2, 40_000 // rows], [448, 22], [1200, 64]).tolist()
    return Effort(kernel_rows, trees, support_tokens=160, hole_tokens=64)


@dataclass
class _Number:
    """One numeric target, or the indicator of one label."""

    evidence: Evidence
    weights: Path | None
    memory: runtime.Memory | None = None

    def predict(self, rows: np.ndarray) -> Mixture:
        return self.predict_all(rows, tail=0)[0]

    def predict_all(self, rows: np.ndarray, tail: int) -> list[Mixture]:
        """The ignorable distribution, and those for holes that hide the given tail softly and hard."""
        evidence, tokeniser = self.evidence, self.evidence.tokeniser
        chunks = [self._answer(rows[start : start + CHUNK], tail) for start in range(0, len(rows) or 1, CHUNK)]
        mixtures: list[Mixture] = []
        for parts in zip(*chunks, strict=True):
            weights, means, scales = np.concatenate(parts).astype(float).transpose(1, 0, 2)
            weights /= weights.sum(1, keepdims=True)
            mixture = Mixture(weights, means * evidence.scale + evidence.centre, scales * evidence.scale)
            if tokeniser.two_valued and not mixtures:  # the ignorable one: the cell holds one of the two values
                low, high = evidence.ends
                share = ((mixture.mean() - low) / (high - low)).clip(0, 1)
                ones = np.ones((len(share), 2))
                mixture = Mixture(np.column_stack([1 - share, share]), ones * [low, high], 0 * ones)
            mixtures.append(mixture)
        return mixtures

    def _answer(self, rows: np.ndarray, tail: int) -> list[np.ndarray]:
        if not len(rows):
            return [np.zeros((0, 3, 1))] * 3
        (queries, anchors), frame = self.evidence.queries(rows), self.evidence.tokeniser.frame
        if self.memory is None:
            return [np.stack(np.broadcast_arrays(1, anchors[:, :1], self.evidence.stack.error), axis=1)]
        return runtime.answer(self.weights, self.memory, queries, anchors, frame, tail)[: 3 if tail else 1]


@dataclass(frozen=True)
class _Labels:
    indicators: list[_Number]  # of two labels, only the second has one
    labels: np.ndarray
    levels: int

    def predict(self, rows: np.ndarray) -> Distribution:
        shares = [indicator.predict(rows).mean() for indicator in self.indicators]
        probabilities = np.zeros((len(rows), self.levels))
        probabilities[:, self.labels] = np.column_stack(shares if len(shares) > 1 else [1 - shares[0], *shares]) + 1e-4
        return Labels(probabilities / probabilities.sum(1, keepdims=True))


def _numbers(model: ColumnModel) -> list[_Number]:
    return [model] if isinstance(model, _Number) else model.indicators if isinstance(model, _Labels) else []


@dataclass(frozen=True)
class FittedNetwork:
    models: dict[int, ColumnModel]
    shifts: dict[int, Shift] = field(default_factory=dict)

    def predict(self, rows: np.ndarray, column: int) -> Prediction:
        model, shift = self.models[column], self.shifts.get(column)
        if shift and isinstance(model, _Number):
            ignorable, soft, hard = model.predict_all(rows, tail=1 if shift.high else -1)
            return Prediction(ignorable, mix([(1 - shift.hard, soft), (shift.hard, hard)]))
        return Prediction(model.predict(rows))
