"""The quickest learner: one Gaussian for the whole table, fitted by EM, and each hole at its conditional mean."""

from dataclasses import dataclass

import numpy as np

from cellfill.distributions import Distribution, Labels, Mixture
from cellfill.learners.columns import ColumnModel, FittedColumns, Marginal
from cellfill.learners.contract import Layout, Mapper
from cellfill.learners.features import sample_rows
from cellfill.model.design import INDICATORS, SAMPLE, Design, Features
from cellfill.model.gaussian import complete

MAX_CELLS = 2_000_000  # beyond the first `SAMPLE` rows, with labels spread over indicators
MAX_FEATURES = 48
SHRINKAGE = 0.25  # times features over rows, added to the diagonal of the correlations


@dataclass(frozen=True)
class GaussianLearner:
    """On a wide table each column gets its own Gaussian, over the features that correlate with it most."""

    max_rows: int = 3000

    def fit(self, values: np.ndarray, layout: Layout, seed: int, mapper: Mapper = map) -> FittedColumns:
        rows = min(self.max_rows, max(MAX_CELLS // layout.levels.clip(1, INDICATORS).sum(), SAMPLE))
        rng = np.random.default_rng(seed)
        values = values[rng.permutation(sample_rows(values, rows, rng))]
        design = Design(
            values, layout.levels, layout.predictors | layout.targets, max_features=MAX_FEATURES, sample=len(values)
        )
        shared = _shrunk(design, np.arange(len(design.source))) if design.narrow else None

        def fit_column(column: int) -> ColumnModel:
            own = np.flatnonzero(design.source == column)
            if not len(own):
                return Marginal(values[:, column], layout.levels[column])
            features = shared or _shrunk(
                design, np.append(own, design.screen(column, np.abs(design.correlations(design.z[:, own[0]]))))
            )
            unread = (features.source == column) | ~layout.predictors[features.source]
            return _Conditional(features, column, unread, Marginal(values[:, column], layout.levels[column]))

        targets = np.flatnonzero(layout.targets).tolist()
        return FittedColumns(dict(zip(targets, (map if shared else mapper)(fit_column, targets), strict=True)))


def is_narrow(layout: Layout) -> bool:
    """Whether one Gaussian is sure to serve every column."""
    return layout.levels.clip(1, INDICATORS + 1).sum() <= MAX_FEATURES + INDICATORS


def _shrunk(design: Design, chosen: np.ndarray) -> Features:
    return design.features(chosen, ridge=SHRINKAGE * len(chosen) / len(design.z))


@dataclass(frozen=True)
class _Conditional:
    features: Features
    column: int
    unread: np.ndarray
    marginal: Marginal

    def predict(self, rows: np.ndarray) -> Distribution:
        features, own = self.features, self.features.source == self.column
        z = features.read(rows)
        z = np.ascontiguousarray(np.where(self.unread | np.isinf(z), np.nan, z))
        filled, variance = complete(z, features.mean, features.precision, 1.0 * own, np.zeros_like(features.precision))
        means, labels = filled[:, own] * features.scale[own] + features.centre[own], features.label[own]
        if not isinstance(marginal := self.marginal.predict(rows), Labels):
            return Mixture.normal(means[:, 0], np.sqrt(variance) * features.scale[own])
        # Labels with no indicator of their own share what is left by their frequencies.
        probabilities, named, shares = marginal.probabilities, labels[labels >= 0], means[:, labels >= 0].clip(1e-4, 1)
        probabilities[:, named] = 0
        probabilities *= (1 - shares.sum(1, keepdims=True)).clip(1e-4) / (probabilities.sum(1, keepdims=True) + 1e-12)
        probabilities[:, named] = shares
        return Labels(probabilities / probabilities.sum(1, keepdims=True))
