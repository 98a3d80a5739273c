"""`Classifier` and `Regressor`: the imputer's learner, asked for an outcome instead of a hole."""

from collections.abc import Mapping
from typing import Any, Self, cast

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.feature_selection import f_classif, f_regression
from sklearn.utils import Tags, check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from cellfill.distributions import Distribution, Labels
from cellfill.estimators.workers import workers
from cellfill.learners.contract import Layout
from cellfill.learners.network import NetworkLearner
from cellfill.table.column import Column
from cellfill.table.frames import wrap
from cellfill.table.schema import Batch, Schema

SIGNIFICANCE = 0.02


def _telling_holes(holes: np.ndarray, y: np.ndarray, levels: int) -> np.ndarray:
    """The columns whose being missing says something of the outcome. Other indicators would only add noise."""
    mixed = np.flatnonzero(holes.any(axis=0) & ~holes.all(axis=0))
    if not len(mixed) or not np.ptp(y):
        return mixed[:0]
    with np.errstate(divide="ignore", invalid="ignore"):  # an indicator may match the outcome exactly
        p_values = (f_classif if levels else f_regression)(holes[:, mixed].astype(float), y)[1]
    return mixed[~(p_values >= SIGNIFICANCE)]


class _Predictor(BaseEstimator):
    def __init__(self, *, columns: Mapping[Any, Column] | None = None, random_state: Any = 0) -> None:
        self.columns = columns
        self.random_state = random_state

    def _fit(self, X: Any, y: np.ndarray, levels: int) -> Self:
        self.schema_, batch = Schema.fit(wrap(X), self.columns or {}, None, False, None)
        validate_data(self, X, skip_check_array=True)
        check_consistent_length(batch.values, y)
        self.flagged_ = _telling_holes(batch.holes & self.schema_.predictors, y, levels)
        kinds = np.array([levels, *(field.levels for field in self.schema_.fields), *[0] * len(self.flagged_)])
        predictors = np.array([False, *self.schema_.predictors, *[True] * len(self.flagged_)])
        layout = Layout(kinds, predictors, np.arange(len(kinds)) == 0)
        with workers(None, progress=False):
            seed = check_random_state(self.random_state).randint(2**31 - 1)
            self.fitted_ = NetworkLearner().fit(self._rows(y, batch), layout, seed)
        return self

    def _distribution(self, X: Any) -> Distribution:
        check_is_fitted(self)
        frame = wrap(X)
        validate_data(self, X, skip_check_array=True, reset=False)
        rows = self._rows(np.full(len(frame), np.nan), self.schema_.encode(frame, None))
        with workers(None, progress=False):
            return self.fitted_.predict(rows, 0).ignorable

    def _rows(self, y: np.ndarray, batch: Batch) -> np.ndarray:
        return np.column_stack([y, batch.values, batch.holes[:, self.flagged_]])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


class Classifier(ClassifierMixin, _Predictor):
    """Predict labels from rows with holes, labels and dates in them, with no filling or tuning first.

    Parameters
    ----------
    columns
        `{name or position: Column(...)}`, to declare kinds or to keep a column from being used.
    random_state
        Seeds the choice of support rows.

    Examples
    --------
    >>> X = np.array([[i, np.nan if i % 3 else i % 2] for i in range(40)])
    >>> Classifier().fit(X, ["low"] * 20 + ["high"] * 20).predict([[3, np.nan], [35, 1]]).tolist()
    ['low', 'high']
    """

    def fit(self, X: Any, y: Any) -> Self:
        y = validate_data(self, y=y)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        return self._fit(X, codes, len(self.classes_))

    def predict_proba(self, X: Any) -> np.ndarray:
        return cast(Labels, self._distribution(X)).probabilities

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


class Regressor(RegressorMixin, _Predictor):
    """Predict a number's expected value from rows with holes. It takes the parameters of `Classifier`."""

    def fit(self, X: Any, y: Any) -> Self:
        return self._fit(X, validate_data(self, y=y, y_numeric=True).astype(float), 0)

    def predict(self, X: Any) -> np.ndarray:
        return self._distribution(X).mean()
