"""From distributions to values that keep every rule of the table."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from cellfill.distributions import Distribution, Labels
from cellfill.table.relations import Linear, Lookup, OneHot, Relation
from cellfill.table.schema import Batch, Fills, Schema

_NEWTON_STEPS = 12


class Filling:
    """The work of filling one batch. With `valid`, fills are values that their column can hold.

    `known` is the batch with the holes solved that exact relations determine; a model predicts the others.
    """

    def __init__(
        self, schema: Schema, relations: Sequence[Relation], batch: Batch, valid: bool, fillable: np.ndarray
    ) -> None:
        self.schema, self.relations, self.batch, self.valid = schema, relations, batch, valid
        self.open = batch.holes & fillable
        for j, rows in schema.inapplicable(batch.values).items():
            self.open[rows, j] = False
        self.known = batch.values.copy()
        for relation in relations:
            _solve(relation, self.known, np.flatnonzero(self.open[:, relation.columns].any(axis=1)))
        for j in schema.formulas:
            rows = np.flatnonzero(self.open[:, j])
            self.known[rows, j] = self.derive(j, self.known[rows])

    def restrict(self, distributions: Mapping[int, Distribution]) -> dict[int, tuple[np.ndarray, Any]]:
        """Given distributions for the NaN cells of `known`: the rows to fill, and what the rules leave possible."""
        restricted: dict[int, tuple[np.ndarray, Any]] = {}
        for j, distribution in distributions.items():
            rows = np.flatnonzero(np.isnan(self.known[:, j]))
            if not (wanted := self.open[rows, j]).all():
                rows, distribution = rows[wanted], distribution[wanted]
            if isinstance(distribution, Labels):
                distribution = self._possible_labels(j, rows, distribution)
            elif j in self.batch.limits or any(j in pair for pair in self.schema.orderings):
                # Only bounds that differ by row tell the model something. Cutting at the others would bias the mean.
                low, high = self.bounds(j, rows, self.known)
                distribution = distribution.truncate(low, high) if len(rows) else distribution
            if len(rows):
                restricted[j] = rows, distribution
        return restricted

    def points(self, distributions: Mapping[int, tuple[np.ndarray, Any]], median: bool) -> Fills:
        guess, variances = self.known.copy(), np.full(self.known.shape, np.nan)
        linked = {j for relation in self.relations if isinstance(relation, Linear) for j in relation.columns.tolist()}
        for j, (rows, distribution) in distributions.items():
            if isinstance(distribution, Labels):  # a boolean is rounded later, so that a one-hot group can compare
                guess[rows, j] = distribution.mean() if self.schema.fields[j].kind == "boolean" else distribution.mode()
                continue
            guess[rows, j] = distribution.quantile(0.5) if median else distribution.mean()
            if j in linked:
                variances[rows, j] = distribution.variance()
        return self.settle(guess, variances)

    def settle(self, guess: np.ndarray, variances: np.ndarray) -> Fills:
        """Fix one column at a time near its `guess`, each within what the earlier ones leave possible."""
        done, fields, fills = self.known.copy(), self.schema.fields, {}
        self._share_groups(guess, done)
        columns = np.flatnonzero(self.open.any(axis=0)).tolist()
        derived = [j for j in self.schema.formulas if j in columns]
        for j in columns:
            rows = np.flatnonzero(self.open[:, j])
            guess[rows, j] = self._familiar(j, rows, guess[rows, j])
        # Coarse columns go first, since a finer one can then take up their rounding.
        for j in sorted(set(columns) - set(derived), key=lambda j: (-fields[j].levels, -fields[j].step, j)) + derived:
            rows = np.flatnonzero(self.open[:, j])
            free, related = rows[np.isnan(done[rows, j])], [r for r in self.relations if j in r.columns]
            for relation in related:
                if isinstance(relation, Linear) and len(free):
                    self._project(relation, free, guess, variances, done)
            done[free, j] = self._by_formula(j, done[free], guess[free, j]) if self.schema.formulas else guess[free, j]
            done[rows, j] = self.hold(j, rows, done[rows, j], done)
            for relation in related:
                _solve(relation, done, free)
            fills[j] = rows
        if self.schema.skips:
            self._empty_inapplicable(done)
        kept = {j: rows[np.isfinite(done[rows, j])] for j, rows in fills.items()}
        return {j: (rows, done[rows, j]) for j, rows in kept.items()}

    def ends(
        self, fills: Fills, distributions: Mapping[int, tuple[np.ndarray, Any]], quantile: Callable, outward: np.ufunc
    ) -> Fills:
        """One end of each fill's interval, rounded `outward`. A determined hole's is its fill; a label has none."""
        ends = {}
        for j, (rows, values) in fills.items():
            end = np.full(len(self.known), np.nan)
            if j in distributions and not self.schema.fields[j].levels:
                cells, distribution = distributions[j]
                raw = self._familiar(j, cells, quantile(j, distribution), outward)
                end[cells] = self.hold(j, cells, raw, self.known, outward)
            further = np.minimum if outward is np.floor else np.maximum
            end = np.where(np.isnan(self.known[rows, j]), further(end[rows], values), values)
            ends[j] = rows[~np.isnan(end)], end[~np.isnan(end)]
        return ends

    def hold(self, j: int, rows: np.ndarray, values: np.ndarray, done: np.ndarray, how: Any = np.rint) -> np.ndarray:
        """Bring values within the column's bounds and, where they must be valid, onto its grid."""
        field, (low, high) = self.schema.fields[j], self.bounds(j, rows, done)
        if not (self._whole(j) and field.step):
            return np.clip(values, low, high)
        step: Any = field.step
        if j in self.batch.limits and step < 1 and field.storage == self.batch.storages[j] == "float":
            step = np.where(self._limited(j, rows), step / 10, step)  # else all that lies under 0.1 would be 0.0
        snapped = field.snap(values, step, how)
        if not ((snapped <= low) | (snapped >= high)).any():
            return snapped
        first, last = field.snap(low, step, np.ceil), field.snap(high, step, np.floor)
        if j in self.batch.limits:  # a limit itself is no fill
            above, below = (side[rows] for side in self.batch.limits[j])
            first, last = np.where(first <= above, first + step, first), np.where(last >= below, last - step, last)
        on_grid = field.snap(np.clip(snapped, first, last), step)
        return np.where(first <= last, on_grid, np.clip(values, low, high))

    def bounds(self, j: int, rows: np.ndarray, done: np.ndarray) -> tuple[Any, Any]:
        """The range of the column's holes in `rows`, given the cells that are `done`."""
        field, column = self.schema.fields[j], self.schema.column(j)
        low: Any = column.min if isinstance(column.min, float) else -np.inf
        high: Any = column.max if isinstance(column.max, float) else np.inf
        for lower, upper in self.schema.orderings:
            if j in (lower, upper):
                other = lower + upper - j
                cells, far = np.where(np.isinf(done[rows, other]), np.nan, done[rows, other]), self.schema.column(other)
                if j == upper:
                    low = np.fmax(np.fmax(low, cells), far.min if isinstance(far.min, float) else np.nan)
                else:
                    high = np.fmin(np.fmin(high, cells), far.max if isinstance(far.max, float) else np.nan)
        if j in self.batch.limits:
            low, high = np.fmax(low, self.batch.limits[j][0][rows]), np.fmin(high, self.batch.limits[j][1][rows])
        if field.kind != "derived" and (self._whole(j) or j in self.batch.limits or field.ceiling == 1):
            # What was only inferred gives way to what was declared.
            low = np.where(field.floor < high, np.fmax(low, field.floor), low)
            high = np.where(field.ceiling > low, np.fmin(high, field.ceiling), high)
        for answer, excluded in self._excluded_answers(j, rows):
            if answer in (field.floor, field.ceiling):
                low = np.where(excluded & (answer == field.floor), np.fmax(low, answer + field.step), low)
                high = np.where(excluded & (answer == field.ceiling), np.fmin(high, answer - field.step), high)
        return low, high

    def derive(self, j: int, rows: np.ndarray) -> np.ndarray:
        inputs, formula = self.schema.formulas[j]
        return formula(dict(zip(formula.inputs, rows[:, inputs].T, strict=True)))

    def _empty_inapplicable(self, done: np.ndarray) -> None:
        """A filled answer can make another hole not applicable, and then so are the holes that depend on that one."""
        answers, controllers = done.copy(), {skip.controller for skip in self.schema.skips}
        for j in controllers:
            if (field := self.schema.fields[j]).step:
                answers[self.open[:, j], j] = field.snap(done[self.open[:, j], j], field.step)
        for _ in range(1 + sum(skip.column in controllers for skip in self.schema.skips)):
            for j, rows in self.schema.inapplicable(answers).items():
                done[rows, j] = answers[rows & self.open[:, j], j] = np.nan

    def _familiar(self, j: int, rows: np.ndarray, guess: np.ndarray, how: Any = np.rint) -> np.ndarray:
        """This is weaker than a bound: a detection limit or an exact relation may still give a value never seen."""
        moved = self.schema.fields[j].familiar(guess, how) if self.valid else guess
        return np.where(self._limited(j, rows), guess, moved) if j in self.batch.limits else moved

    def _whole(self, j: int) -> bool:
        """Whether the column's fills must lie on its grid."""
        return self.valid or bool(self.schema.fields[j].labels) or self.batch.storages[j] != "float"

    def _limited(self, j: int, rows: np.ndarray) -> np.ndarray:
        return np.isfinite(self.batch.limits[j][0][rows]) | np.isfinite(self.batch.limits[j][1][rows])

    def _excluded_answers(self, j: int, rows: np.ndarray) -> list[tuple[float, np.ndarray]]:
        """An answer that makes a cell not applicable cannot be the fill in a row that has that cell."""
        skips = [skip for skip in self.schema.skips if skip.controller == j]
        nested = [self.schema.nested_in(skip.column) for skip in skips]
        had: list[Any] = [~self.batch.holes[rows[:, None], columns].all(axis=1) for columns in nested]
        return [(answer, where) for skip, where in zip(skips, had, strict=True) for answer in skip.answers]

    def _possible_labels(self, j: int, rows: np.ndarray, labels: Labels) -> Labels:
        excluded = np.zeros(labels.probabilities.shape, bool)
        for answer, where in self._excluded_answers(j, rows):
            excluded[where, int(answer)] = True
        for relation in self.relations:
            if isinstance(relation, Lookup) and relation.columns[0] == j:
                excluded |= relation.rules_out(self.known[rows, relation.columns[1]])
        excluded[excluded.all(axis=1)] = False
        if not excluded.any():
            return labels
        possible = np.where(excluded, 0.0, np.maximum(labels.probabilities, 1e-12))
        return Labels(possible / possible.sum(axis=1, keepdims=True))

    def _share_groups(self, guess: np.ndarray, done: np.ndarray) -> None:
        for group in (relation for relation in self.relations if isinstance(relation, OneHot)):
            cells = np.ix_(np.isnan(done[:, group.columns]).any(axis=1), group.columns)
            guess[cells] = group.share(guess[cells], np.isnan(done[cells]), any(map(self._whole, group.columns)))

    def _project(
        self, relation: Linear, rows: np.ndarray, guess: np.ndarray, variances: np.ndarray, done: np.ndarray
    ) -> None:
        cells = np.ix_(rows, relation.columns)
        fixed = np.isfinite(done[cells])
        start = np.where(fixed, done[cells], np.where(np.isfinite(guess[cells]), guess[cells], relation.means))
        spread = np.where(np.isnan(variances[cells]), relation.variances, variances[cells] + 1e-6 * relation.variances)
        low, high = np.empty_like(start), np.empty_like(start)
        for i, j in enumerate(relation.columns.tolist()):
            low[:, i], high[:, i] = self.bounds(j, rows, done)
        guess[cells] = relation.project(start, np.where(fixed, 0.0, spread), low, high)

    def _by_formula(self, j: int, rows: np.ndarray, guess: np.ndarray) -> np.ndarray:
        """A derived column's value. For the last hole among an observed one's inputs, the root nearest the guess."""
        if j in self.schema.formulas:
            exact = self.derive(j, rows)
            return np.where(np.isnan(exact), guess, exact)
        for derived, (inputs, _) in self.schema.formulas.items():
            if j in inputs and self.schema.predictors[derived]:
                rows[:, j] = guess
                with np.errstate(all="ignore"):
                    for _ in range(_NEWTON_STEPS):
                        here, nudge = self.derive(derived, rows), 1e-6 * (abs(rows[:, j]) + 1e-3)
                        rows[:, j] += nudge
                        rows[:, j] -= nudge * (1 + (here - rows[:, derived]) / (self.derive(derived, rows) - here))
                guess = np.where(np.isclose(self.derive(derived, rows), rows[:, derived], 1e-9), rows[:, j], guess)
        return guess


def _solve(relation: Relation, values: np.ndarray, rows: np.ndarray) -> None:
    if len(rows):
        cells = values[index := np.ix_(rows, relation.columns)]
        relation.solve(cells)
        values[index] = cells
