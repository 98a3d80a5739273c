"""`Imputer`, the scikit-learn transformer, and the functions `impute` and `load`."""

import warnings
from collections.abc import Mapping
from dataclasses import fields
from numbers import Integral
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_random_state

from cellfill.estimators import partitions, saving
from cellfill.estimators.filler import Filler, FillWarning, Settings
from cellfill.estimators.summary import Report
from cellfill.estimators.workers import workers
from cellfill.recipes import Recipe
from cellfill.table.column import Column
from cellfill.table.notes import why_skipped
from cellfill.table.schema import Limits

if TYPE_CHECKING:
    from cellfill.inference.convergence import Draws

_SHARED = [field.name for field in fields(Settings) if field.name != "seed"]


class Imputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Fill the holes of pandas, Polars, Arrow, NumPy or Dask tables. Type, dtypes, index and observed cells are kept.

    Parameters
    ----------
    recipe
        "auto" (the most accurate), "fast", "paper", or a `Recipe`.
    fill
        "valid" (a value that the column can hold), "mean" (the expected value of a float column) or "median".
    mechanism
        "auto" reads the pattern of holes as evidence about their values, except in draws. "mar" never does, and
        "informative" does in draws too.
    columns
        `{name or position: Column(...)}`.
    target
        The outcome's column. It is never filled by `transform` and never informs its fills. Draws model it.
    not_applicable
        "detect" leaves empty the holes that coincide exactly with one answer in another column. "declared" does so
        only where `columns` says.
    add_indicator
        Append a `missingindicator_` column for each column that had holes at fit.
    n_jobs
        The number of threads. None is one, and -1 is every core.
    progress
        Whether to show a bar. None shows it on a terminal or in a notebook.
    random_state
        Seeds the gate's hidden cells, the choice of support rows, and draws.

    Attributes
    ----------
    report_
        A `Report`: each column's kind, holes, error and verdict, and every automatic decision.

    Examples
    --------
    >>> table = np.array([[i, 2.0 * i] for i in range(20)])
    >>> Imputer().fit(table).transform([[np.nan, 50.0]])
    array([[25., 50.]])
    """

    def __init__(
        self,
        *,
        recipe: str | Recipe = "auto",
        fill: str = "valid",
        mechanism: str = "auto",
        columns: Mapping[Any, Column] | None = None,
        target: Any = None,
        not_applicable: str = "declared",
        add_indicator: bool = False,
        n_jobs: int | None = None,
        progress: bool | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.recipe = recipe
        self.fill = fill
        self.mechanism = mechanism
        self.columns = columns
        self.target = target
        self.not_applicable = not_applicable
        self.add_indicator = add_indicator
        self.n_jobs = n_jobs
        self.progress = progress
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, *, limits: Limits | None = None) -> Self:
        """Learn from a table. `y` is ignored. `limits` is `{column: (low, high)}`: each row's detection limits."""
        settings = Settings(**{name: getattr(self, name) for name in _SHARED}, seed=_seed(self.random_state))
        if partitions.is_dask(X):
            X = partitions.sample_rows(X, settings.seed, limits)
        with workers(self.n_jobs, self.progress) as mapper:
            return self._adopt(Filler.fit(X, settings, limits, mapper))

    def transform(self, X: Any, *, limits: Limits | None = None) -> Any:
        """A filled copy of the table. A row's fills do not depend on the other rows of its batch."""
        if partitions.is_dask(X):
            return partitions.transform(self._fitted(), X, self.add_indicator, limits)
        with workers(self.n_jobs, self.progress) as mapper:
            return self._fitted().transform(X, limits, mapper, self.add_indicator)

    def fit_transform(self, X: Any, y: Any = None, *, limits: Limits | None = None) -> Any:
        return self.fit(X, limits=limits).transform(X, limits=limits)

    def interval(self, table: Any, level: float = 0.9, *, limits: Limits | None = None) -> tuple[Any, Any]:
        """Two tables like the input, with the low and the high end of each hole's interval. Labels stay empty."""
        with workers(self.n_jobs, self.progress) as mapper:
            return self._fitted().interval(table, level, limits, mapper)

    def probabilities(self, table: Any, *, limits: Limits | None = None) -> dict[str, Any]:
        """For each column of labels, a table of rows by labels with the probability of each."""
        with workers(self.n_jobs, self.progress) as mapper:
            return self._fitted().probabilities(table, limits, mapper)

    def sample(
        self,
        table: Any,
        m: int = 20,
        *,
        delta: Mapping[Any, float] | None = None,
        sweeps: int | None = None,
        limits: Limits | None = None,
    ) -> "Draws":
        """A list of `m` completed tables, for `pool`. `delta` adds `{column: amount}` to the draws, in its units."""
        with workers(self.n_jobs, self.progress) as mapper:
            return self._fitted().sample(table, m, limits, delta, sweeps, mapper=mapper)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a file for `load`. It holds the training rows, so share it only as you would share them."""
        saving.save(self._fitted(), path, self.add_indicator)

    @property
    def report_(self) -> Report:
        with workers(None, progress=False):
            return self._fitted().report

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        names = super().get_feature_names_out(input_features)
        flagged = self.filler_.indicators.values() if self.add_indicator else ()
        return np.array([*names, *(f"missingindicator_{names[j]}" for j in flagged)], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _adopt(self, filler: Filler) -> Self:
        self.filler_, self.n_features_in_ = filler, len(filler.schema.names)
        self.__dict__.pop("feature_names_in_", None)
        if filler.schema.named:
            self.feature_names_in_ = np.array(filler.schema.names, dtype=object)
        return self

    def _fitted(self) -> Filler:
        if not hasattr(self, "filler_"):
            raise NotFittedError("This Imputer is not fitted yet. Call fit first.")
        return self.filler_


def impute(table: Any, *, not_applicable: str = "detect", **parameters: Any) -> Any:
    """A filled copy of the table. It takes the parameters of `Imputer`, but detects not-applicable cells by default.

    >>> impute([[1.0, 5.0], [2.0, 5.0], [3.0, np.nan]])
    array([[1., 5.],
           [2., 5.],
           [3., 5.]])
    """
    imputer = Imputer(not_applicable=not_applicable, **parameters).set_output(transform="default").fit(table)
    schema = imputer.filler_.schema
    if found := [
        f"{schema.names[skip.column]!r}: {why_skipped(schema, skip)}" for skip in schema.skips if skip.detected
    ]:
        warnings.warn(f'{" ".join(found)} To fill them, pass not_applicable="declared".', FillWarning, stacklevel=2)
    holey = zip(schema.fields, imputer.filler_.support.holes.any(axis=0), strict=True)
    if passed := [
        f"{field.name!r}, since {field.reason}."
        for j, (field, holes) in enumerate(holey)
        if holes and field.reason and field.kind != "empty" and schema.column(j).fill and j != schema.target
    ]:
        listed = " ".join(passed[:10]) + (f" And {len(passed) - 10} more." if len(passed) > 10 else "")
        advice = "Declare a kind with columns= to fill a column, or Column(fill=False) to leave it."
        warnings.warn(f"Left unfilled: {listed} {advice}", FillWarning, stacklevel=2)
    return imputer.transform(table)


def load(path: str | PathLike[str]) -> Imputer:
    """The imputer that `Imputer.save` wrote. No code in the file is run."""
    with workers(None, progress=None) as mapper:
        filler = saving.read(path, mapper)
    parameters = {name: getattr(filler.settings, name) for name in _SHARED}
    imputer = Imputer(**parameters, add_indicator=saving.adds_indicators(path), random_state=filler.settings.seed)
    return imputer._adopt(filler)


def _seed(random_state: Any) -> int:
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    state = check_random_state(random_state)
    return int(random_state if isinstance(random_state, Integral) else state.randint(2**31 - 1))
