"""Any scikit-learn classifier or regressor as a learner."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cellfill.distributions import Distribution, Mixture
from cellfill.learners.classes import MAX_CLASSES, Bins, CommonLabels
from cellfill.learners.columns import ColumnLearner, ColumnModel, Marginal
from cellfill.learners.contract import Layout
from cellfill.learners.features import Features

MIN_SUPPORT = 5


@dataclass(frozen=True)
class ScikitLearner(ColumnLearner):
    """A classifier learns a numeric column as quantile bins; a regressor learns labels one against the rest."""

    estimator: Any

    def fit_column(self, values: np.ndarray, layout: Layout, column: int, seed: int) -> ColumnModel:
        from sklearn.base import is_classifier

        support, levels = values[np.isfinite(values[:, column])], layout.levels[column]
        features, y = Features(support, layout, column), support[:, column]
        if not features or len(y) < MIN_SUPPORT or y.min() == y.max():
            return Marginal(y, levels)
        x, classifies = features.encode(support), is_classifier(self.estimator)
        if not (levels or classifies):
            return _Regression(features, self._fit(x, y, seed), y.std())
        classes = CommonLabels(y, levels, levels if classifies else MAX_CLASSES) if levels else Bins(y)
        if classes.count == 1:
            return Marginal(y, levels)
        if classifies:
            return _Classification(features, classes, self._fit(x, classes.codes, seed))
        models = [self._fit(x, (classes.codes == k).astype(float), seed) for k in range(classes.count)]
        return _Classification(features, classes, _OneAgainstRest(models))

    def _fit(self, x: np.ndarray, y: np.ndarray, seed: int) -> Any:
        from sklearn.base import clone

        model = clone(self.estimator)
        unseeded = [
            name for name, value in model.get_params().items() if name.endswith("random_state") and value is None
        ]
        return model.set_params(**dict.fromkeys(unseeded, seed)).fit(x, y)


@dataclass(frozen=True)
class _Regression:
    features: Features
    model: Any
    scale: float  # the column's own: residuals on the support rows flatter a flexible model, so the gate calibrates it

    def predict(self, rows: np.ndarray) -> Distribution:
        return Mixture.normal(np.ravel(self.model.predict(self.features.encode(rows))).astype(float), self.scale)


@dataclass(frozen=True)
class _Classification:
    features: Features
    classes: Bins | CommonLabels
    model: Any

    def predict(self, rows: np.ndarray) -> Distribution:
        x = self.features.encode(rows)
        if hasattr(self.model, "predict_proba"):
            scores = self.model.predict_proba(x).astype(float)
        else:
            scores = np.eye(self.classes.count)[self.model.predict(x)]
        return self.classes.distribution(scores / scores.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class _OneAgainstRest:
    models: list[Any]

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        return np.column_stack([model.predict(x) for model in self.models]).clip(1e-9)
