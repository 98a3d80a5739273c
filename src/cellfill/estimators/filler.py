"""The fitted imputer. It does not import scikit-learn, which would double the command line's start-up time."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from cellfill.distributions import Labels
from cellfill.gate import fit_gate
from cellfill.learners.contract import Layout, Mapper
from cellfill.recipes import Recipe, resolve
from cellfill.table.column import Column
from cellfill.table.detection import detect_relations
from cellfill.table.fills import Filling
from cellfill.table.frames import Frame, wrap
from cellfill.table.schema import Batch, Fills, Limits, Schema

if TYPE_CHECKING:
    from cellfill.estimators.summary import Report
    from cellfill.inference.convergence import Draws

_CHUNK_CELLS = 1_000_000
_CHUNK_ROWS = 2_000  # at least, so that a wide table does not pay each column's overhead many times
_CHOICES = {
    "fill": ("valid", "mean", "median"),
    "mechanism": ("auto", "mar", "informative"),
    "not_applicable": ("declared", "detect"),
}


class FillWarning(UserWarning):
    """Some holes were left empty, or their fills may not be what you expect."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The parameters of `Imputer` that decide the fills."""

    recipe: str | Recipe = "auto"
    fill: str = "valid"
    mechanism: str = "auto"
    columns: Mapping[Any, Column] | None = None
    target: Any = None
    not_applicable: str = "declared"
    seed: int = 0

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {getattr(self, name)!r}.")
        if not isinstance(self.columns, Mapping | None):
            raise TypeError(f"columns must be a dict of {{name: cellfill.Column(...)}}, not {self.columns!r}.")

    def understand(self, table: Any, limits: Limits | None) -> tuple[Schema, Batch]:
        return Schema.fit(wrap(table), self.columns or {}, self.target, self.not_applicable == "detect", limits)


class Filler:
    """All else is rebuilt from the arguments, so they are what a saved file holds."""

    def __init__(
        self, settings: Settings, schema: Schema, support: Batch, mapper: Mapper = map, choices: Any = None
    ) -> None:
        self.settings, self.schema, self.support = settings, schema, support
        self.relations = detect_relations(support.values, schema.fields)
        self._observed = np.isfinite(support.values).any(axis=0)
        levels = np.array([field.levels for field in schema.fields])
        self.layout = Layout(levels, schema.predictors, schema.fillable & self._observed)
        recipe = resolve(settings.recipe)
        self.gate = fit_gate(
            support.values, self.layout, recipe, settings.seed, mapper, choices, schema.groups, support.limits
        )
        self.shifts = {} if settings.mechanism == "mar" else self.gate.shifts

    @classmethod
    def fit(cls, table: Any, settings: Settings, limits: Limits | None = None, mapper: Mapper = map) -> Self:
        resolve(settings.recipe)
        schema, support = settings.understand(table, limits)
        empty = [f.name for j, f in enumerate(schema.fields) if f.kind == "empty" and schema.column(j).fill]
        if empty:
            names = ", ".join(map(repr, empty[:10])) + (f" and {len(empty) - 10} more" if len(empty) > 10 else "")
            warnings.warn(f"Left unfilled, for want of any value to learn from: {names}.", FillWarning, stacklevel=3)
        return cls(settings, schema, support, mapper)

    @cached_property
    def report(self) -> "Report":
        from cellfill.estimators.summary import fitted_report

        return fitted_report(self)

    @cached_property
    def indicators(self) -> dict[str, int]:
        """The name of each missing-value indicator, and its column: one that had holes at fit."""
        columns = np.flatnonzero(self.support.holes.any(axis=0)).tolist()
        return {f"missingindicator_{self.schema.names[j]}": j for j in columns if j != self.schema.target}

    def transform(
        self, table: Any, limits: Limits | None = None, mapper: Mapper = map, indicators: bool = False
    ) -> Any:
        frame, batch = self._encode(table, limits)
        self._warn_of_drift(batch)
        extra = {name: batch.holes[:, j] for name, j in self.indicators.items()} if indicators else {}
        if taken := extra.keys() & frame.names:
            raise ValueError(f"add_indicator would overwrite the column {min(taken)!r}. Rename it.")
        return self.schema.decode(frame, batch, self.fills(batch, mapper), extra)

    def fills(self, batch: Batch, mapper: Mapper = map) -> Fills:
        return _joined([(start, self._points(*chunk)) for start, *chunk in self._predict(batch, mapper)])

    def interval(self, table: Any, level: float, limits: Limits | None = None, mapper: Mapper = map) -> tuple[Any, Any]:
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, such as 0.9, not {level!r}.")
        frame, batch = self._encode(table, limits)
        lows, highs, quantile = [], [], self.gate.quantile
        for start, filling, distributions in self._predict(batch, mapper):
            fills = self._points(filling, distributions)
            lows.append((start, filling.ends(fills, distributions, partial(quantile, q=(1 - level) / 2), np.floor)))
            highs.append((start, filling.ends(fills, distributions, partial(quantile, q=(1 + level) / 2), np.ceil)))
        low, high = (self.schema.decode(frame, batch, _joined(side), {}) for side in (lows, highs))
        return low, high

    def probabilities(self, table: Any, limits: Limits | None = None, mapper: Mapper = map) -> dict[str, Any]:
        frame, batch = self._encode(table, limits)
        labelled = {j: field.labels for j, field in enumerate(self.schema.fields) if field.labels and field.fill}
        chances = {j: np.full((len(frame), len(labels)), np.nan) for j, labels in labelled.items()}
        for start, filling, distributions in self._predict(batch, mapper):
            for j, labels in labelled.items():
                known = np.flatnonzero(np.isfinite(filling.known[:, j]))
                chances[j][start + known] = filling.known[known, j, None] == np.arange(len(labels))
                if j in distributions:
                    rows, each = distributions[j]
                    if isinstance(each, Labels):
                        chances[j][start + rows] = self.gate.probabilities(j, each)
                    else:
                        below = np.array([each.cdf(rank - 0.5) for rank in range(1, len(labels))]).reshape(
                            -1, len(rows)
                        )
                        chances[j][start + rows] = np.diff(below, axis=0, prepend=0, append=1).T
        return {self.schema.names[j]: frame.beside(dict(zip(labelled[j], chances[j].T, strict=True))) for j in labelled}

    def sample(
        self,
        table: Any,
        m: int,
        limits: Limits | None = None,
        delta: Mapping[Any, float] | None = None,
        sweeps: int | None = None,
        first_row: int = 0,
        mapper: Mapper = map,
    ) -> "Draws":
        """`first_row` is the place of these rows in a longer table, so that each part gets noise of its own."""
        from cellfill.estimators.sampling import sample

        if not isinstance(m, Integral) or m < 1:
            raise ValueError(f"m, the number of tables to draw, must be a whole number of at least 1, not {m!r}.")
        return sample(self, *self._encode(table, limits), m, delta or {}, sweeps, first_row, mapper)

    def _encode(self, table: Any, limits: Limits | None) -> tuple[Frame, Batch]:
        frame = wrap(table)
        return frame, self.schema.encode(frame, limits)

    def _predict(self, batch: Batch, mapper: Mapper) -> Iterator[tuple[int, Filling, Any]]:
        """For each chunk of rows: where it starts, its filling, and the distributions of its holes."""
        size = max(_CHUNK_CELLS // len(self.schema.fields), _CHUNK_ROWS)
        for start in range(0, len(batch.values), size):
            chunk = batch[start : start + size]
            filling = Filling(self.schema, self.relations, chunk, self.settings.fill != "mean", self.schema.fillable)
            asked = (filling.open & np.isnan(filling.known)).any()
            predicted = self.gate.predict(filling.known, bool(self.shifts), mapper, chunk.limits) if asked else {}
            yield start, filling, filling.restrict(predicted)

    def _points(self, filling: Filling, distributions: Any) -> Fills:
        return filling.points(distributions, median=self.settings.fill == "median")

    @cached_property
    def _hole_rates(self) -> dict[int, float]:
        return {j: float(np.isnan(self.support.values[:, j]).mean()) for j in self.shifts}

    def _warn_of_drift(self, batch: Batch) -> None:
        rows, drifted = len(batch.values), []
        for j, before in self._hole_rates.items() if rows >= 30 else ():
            now = float(np.isnan(batch.values[:, j]).mean())
            noise = np.sqrt(before * (1 - before) * (1 / rows + 1 / len(self.support.values)))
            if now and j not in batch.limits and abs(now - before) > max(4 * noise, 0.5 * before, 0.05):
                drifted.append(f"{self.schema.names[j]!r} ({before:.0%} at fit, {now:.0%} now)")
        if drifted:
            warnings.warn(
                f"The share of holes has changed in {', '.join(drifted[:5])}. Fills there are shifted, since holes "
                'looked informative at fit. If they now have another cause, refit or use mechanism="mar".',
                FillWarning,
                stacklevel=4,
            )


def _joined(chunks: list[tuple[int, Fills]]) -> Fills:
    if len(chunks) == 1:
        return chunks[0][1]
    parts: dict[int, list[tuple[np.ndarray, np.ndarray]]] = {}
    for start, fills in chunks:
        for j, (rows, values) in fills.items():
            parts.setdefault(j, []).append((start + rows, values))
    return {
        j: (np.concatenate([r for r, _ in each]), np.concatenate([v for _, v in each])) for j, each in parts.items()
    }
