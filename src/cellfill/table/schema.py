"""A table's fields and declared rules, and the coding of its rows as one float matrix."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from numbers import Integral
from typing import Any, Self

import numpy as np

from cellfill.table.cells import FAMILIES, from_array
from cellfill.table.column import Column
from cellfill.table.fields import Field, infer
from cellfill.table.formula import Formula
from cellfill.table.frames import Frame, Patch, spell
from cellfill.table.skips import Skip, detect_skips

Limits = Mapping[Any, tuple[Any, Any]]
"""For each named column, the (low, high) limits that a row's hole lies strictly between. NaN stands for none."""
Fills = dict[int, tuple[np.ndarray, np.ndarray]]
"""For each column, some rows and their coded values."""

_UNDECLARED = Column()


@dataclass(frozen=True)
class Batch:
    """Coded rows. A not-applicable number is -inf, so that learners do not take it for a hole."""

    values: np.ndarray
    holes: np.ndarray  # NaN in `values` may also be a label that was not seen at fit
    storages: list[str]
    limits: dict[int, tuple[np.ndarray, np.ndarray]]

    def __getitem__(self, rows: slice | np.ndarray) -> "Batch":
        limits = {j: (low[rows], high[rows]) for j, (low, high) in self.limits.items()}
        return Batch(self.values[rows], self.holes[rows], self.storages, limits)

    def limited(self, j: int) -> int:
        """How many of a column's holes have a detection limit."""
        return int((np.isfinite(self.limits[j]).any(axis=0) & self.holes[:, j]).sum()) if j in self.limits else 0

    def __add__(self, below: "Batch") -> "Batch":
        def limits(batch: Batch, j: int) -> Any:
            return batch.limits.get(j, np.repeat([[-np.inf], [np.inf]], len(batch.values), axis=1))

        stacked = {j: tuple(np.hstack([limits(self, j), limits(below, j)])) for j in self.limits | below.limits}
        values, holes = np.vstack([self.values, below.values]), np.vstack([self.holes, below.holes])
        return Batch(values, holes, below.storages, stacked)


@dataclass(frozen=True)
class Schema:
    fields: list[Field]
    declared: dict[int, Column]  # with "smallest" and "largest" turned into numbers
    target: int | None
    named: bool
    skips: list[Skip]

    @classmethod
    def fit(
        cls, frame: Frame, columns: Mapping[Any, Column], target: Any, detect: bool, limits: Limits | None
    ) -> tuple[Self, Batch]:
        """Understand a table. With `detect`, look for not-applicable cells that were not declared."""
        if not len(frame):
            raise ValueError("The table has no rows to learn from.")
        declared = {_position(frame.names, name, "columns="): column for name, column in columns.items()}
        values, fields = np.empty((len(frame), len(frame.names))), []
        holes = np.empty(values.shape, bool)
        for j, name in enumerate(frame.names):
            column = declared.get(j, _UNDECLARED)
            if not isinstance(column, Column):
                raise TypeError(f"columns= needs a cellfill.Column for {name!r}, not {column!r}.")
            cells = frame.read(j, as_labels=column.kind in ("category", "ordered", "group"))
            cells = frame.read(j, as_labels=True) if cells.storage == "boolean" and not column.kind else cells
            fields.append(field := infer(name, cells, column))
            holes[:, j], values[:, j] = np.isnan(cells.values), field.encode(cells) if field.modelled else np.nan
            if j in declared:
                declared[j] = _with_observed_limits(column, values[:, j], frame.names)
        outcome = None if target is None else _position(frame.names, target, "target=")
        if outcome is not None:
            fields[outcome] = replace(fields[outcome], fill=False, predictor=False)
        schema = cls(fields, declared, outcome, frame.named, [])
        schema._check_declarations()
        schema._check_formulas(values)
        batch = Batch(values, holes, [field.storage for field in fields], schema._limits(values, limits))
        schema.skips.extend(schema._declared_skips())
        if detect:
            ruled = {skip.column for skip in schema.skips} | batch.limits.keys() | schema.formulas.keys()
            free = [j for j in np.flatnonzero(schema.fillable & holes.any(axis=0)).tolist() if j not in ruled]
            controllers = np.setdiff1d(np.flatnonzero(schema.predictors), np.array(schema.groups, dtype=int))
            schema.skips.extend(detect_skips(values, np.array(free), controllers, [bool(f.labels) for f in fields]))
        return schema, schema._skipped(batch)

    def encode(self, frame: Frame, limits: Limits | None) -> Batch:
        """Code new rows as at fit. They may lack the target column."""
        values = np.full((len(frame), len(self.fields)), np.nan)
        holes, storages = np.zeros(values.shape, bool), [field.storage for field in self.fields]
        for position, j in enumerate(self._matching(frame)):
            field = self.fields[j]
            cells = frame.read(position, as_labels=bool(field.labels))
            holes[:, j], storages[j] = np.isnan(cells.values), cells.storage
            if field.modelled and field.accepts(cells.storage):
                values[:, j] = field.encode(cells)
            elif field.modelled and not holes[:, j].all():
                held = f"{FAMILIES[cells.storage]}, but held {FAMILIES[field.storage]} at fit"
                raise ValueError(f"Column {field.name!r} holds {held}. Convert it to the type that it had.")
        return self._skipped(Batch(values, holes, storages, self._limits(values, limits)))

    def decode(self, frame: Frame, batch: Batch, fills: Fills, extra: Mapping[str, np.ndarray]) -> Any:
        """The table with each column's (rows, coded values) written in, and the `extra` columns after its own."""
        patches = {}
        for position, j in enumerate(self._matching(frame)):
            if j in fills and len(fills[j][0]):
                field, (rows, values) = self.fields[j], fills[j]
                retype = not field.accepts(batch.storages[j])
                storage = field.storage if retype else batch.storages[j]
                patches[position] = Patch(rows, field.decode(values, storage), retype)
        return frame.write(patches, extra)

    def position(self, name: Any, where: str) -> int:
        return _position(self.names, name, where)

    def column(self, j: int) -> Column:
        return self.declared.get(j, _UNDECLARED)

    def inapplicable(self, values: np.ndarray) -> dict[int, np.ndarray]:
        """For each column with a rule, the rows where it does not apply. Nor does what depends on such a cell."""
        found = {skip.column: np.zeros(len(values), bool) for skip in self.skips}
        for skip in self.skips:
            found[skip.column] |= np.isin(values[:, skip.controller], skip.answers)
        nested = [skip for skip in self.skips if skip.controller in found]
        for skip in nested * len(nested):
            found[skip.column] |= found[skip.controller] & ~np.isfinite(values[:, skip.controller])
        return found

    def nested_in(self, j: int) -> list[int]:
        """Among the predictors: the column, and those that apply only where it does."""
        found = {j}
        while deeper := {skip.column for skip in self.skips if skip.controller in found} - found:
            found |= deeper
        return [k for k in found if self.predictors[k]]

    @cached_property
    def names(self) -> list[str]:
        return [field.name for field in self.fields]

    @cached_property
    def fillable(self) -> np.ndarray:
        return np.array([field.fill for field in self.fields])

    @cached_property
    def predictors(self) -> np.ndarray:
        return np.array([field.predictor for field in self.fields])

    @cached_property
    def groups(self) -> list[int]:
        return [j for j, field in enumerate(self.fields) if field.kind == "group" and field.predictor]

    @cached_property
    def formulas(self) -> dict[int, tuple[list[int], Formula]]:
        """Each derived column's inputs and formula, after those of the derived columns that it reads."""
        formulas = {j: Formula(column.derived) for j, column in self.declared.items() if column.derived}
        inputs = {j: [self._source(j, name) for name in formula.inputs] for j, formula in formulas.items()}
        try:
            return {j: (inputs[j], formulas[j]) for j in TopologicalSorter(inputs).static_order() if j in formulas}
        except CycleError as error:
            raise ValueError(f"Column {self.names[error.args[1][0]]!r} is derived from itself.") from None

    @cached_property
    def orderings(self) -> set[tuple[int, int]]:
        """The (lower, upper) pairs of columns that the declared bounds imply."""
        pairs = {(self._source(j, c.min), j) for j, c in self.declared.items() if isinstance(c.min, str)}
        pairs |= {(j, self._source(j, c.max)) for j, c in self.declared.items() if isinstance(c.max, str)}
        while implied := {(a, d) for a, b in pairs for c, d in pairs if b == c and a != d} - pairs:
            pairs |= implied
        return pairs

    def _matching(self, frame: Frame) -> list[int]:
        """The field for each of the frame's columns."""
        for expected in (range(len(self.fields)), [j for j in range(len(self.fields)) if j != self.target]):
            by_name = frame.named and self.named
            if len(frame.names) == len(expected) and (not by_name or frame.names == [self.names[j] for j in expected]):
                return list(expected)
        if not (frame.named and self.named):
            raise ValueError(
                f"X has {len(frame.names)} features, but Imputer is expecting {len(self.fields)} features as input."
            )
        new, absent = sorted({*frame.names} - {*self.names}), sorted({*self.names} - {*frame.names})
        causes = [f"{word}: {', '.join(names[:5])}" for word, names in (("new", new), ("absent", absent)) if names]
        raise ValueError(f"The columns differ from those at fit ({'; '.join(causes) or 'they are in another order'}).")

    def _source(self, j: int, name: Any, numeric: bool = True) -> int:
        """The column that the declaration of column `j` refers to."""
        source = self.position(name, f"The declaration of {self.names[j]!r}")
        field, start = self.fields[source], f"Column {self.names[j]!r} cannot depend on {name!r}"
        if source == self.target:
            raise ValueError(f"{start}: that is the target, which would leak into the fills.")
        if (not field.modelled and field.kind != "empty") or (numeric and field.levels and field.kind != "boolean"):
            raise ValueError(f"{start}, whose kind is {field.kind!r}.")
        return source

    def _check_declarations(self) -> None:
        for j, column in self.declared.items():
            if self.fields[j].labels and {column.min, column.max, column.below, column.above} != {None}:
                raise ValueError(f"Column {self.names[j]!r} holds labels, so it cannot have bounds or limits.")
        _ = self.formulas, self.orderings

    def _check_formulas(self, values: np.ndarray) -> None:
        """A formula in other units than its column would give absurd fills, also to its inputs."""
        for j, (inputs, formula) in self.formulas.items():
            computed = formula(dict(zip(formula.inputs, values[:, inputs].T, strict=True)))
            both = np.isfinite(computed) & np.isfinite(values[:, j])
            computed, known = computed[both], values[both, j]
            if len(known) < 5:
                continue
            off = ~np.isclose(computed, known, rtol=1e-6, atol=(known.std() + self.fields[j].step) / 2)
            if off.mean() > 0.5:
                timed = any(FAMILIES[self.fields[k].storage] != "numbers" for k in inputs)
                raise ValueError(
                    f"The formula of {self.names[j]!r} does not give its known cells: {formula.text} is "
                    f"{computed[off][0]:g} where the column holds {known[off][0]:g}. Check its units."
                    + " Dates and durations count in seconds."
                    * timed
                )

    def _declared_skips(self) -> list[Skip]:
        skips = []
        for j, column in self.declared.items():
            for name, answers in (column.not_applicable or {}).items():
                field = self.fields[controller := self._source(j, name, numeric=False)]
                known = [a for a in answers if (a in field.labels if field.labels else not isinstance(a, str))]
                if not known:
                    held = f"; it holds {', '.join(map(repr, field.labels[:8]))}" if field.labels else ""
                    raise ValueError(f"The not-applicable rule of {self.names[j]!r}: {name!r} has no {answers}{held}.")
                codes = tuple(float(field.labels.index(a) if field.labels else a) for a in known)
                skips.append(Skip(j, controller, codes))
        return skips

    def _skipped(self, batch: Batch) -> Batch:
        for j, rows in self.inapplicable(batch.values).items():
            if not self.fields[j].labels:
                batch.values[rows & batch.holes[:, j], j] = -np.inf
        return batch

    def _limits(self, values: np.ndarray, given: Limits | None) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """Each row's detection limits: those given with the rows, or else the declared ones."""
        limits: dict[int, list[Any]] = {}
        sides: Any
        for j, column in self.declared.items():
            if column.below is not None or column.above is not None:
                sides = (column.above, column.below)
                limits[j] = [values[:, self._source(j, s)] if isinstance(s, str) else s for s in sides]
        for name, sides in (given or {}).items():
            j = self.position(name, "limits=")
            paired = hasattr(sides, "__len__") and len(sides) == 2
            if self.fields[j].labels or not paired or any(np.shape(side) not in ((), (len(values),)) for side in sides):
                raise ValueError(f"limits= for {name!r} needs a numeric column and one (low, high) entry a row.")
            low, high = (_numbers(side) for side in sides)
            own = np.isfinite(low) | np.isfinite(high)
            limits[j] = [np.where(own, *pair) for pair in zip((low, high), limits.get(j, [None, None]), strict=True)]
        return {j: (_side(low, -np.inf, values), _side(high, np.inf, values)) for j, (low, high) in limits.items()}


def _numbers(limit: Any) -> np.ndarray:
    cells = from_array(np.atleast_1d(limit), as_labels=False)
    if FAMILIES[cells.storage] == "labels" or cells.storage == "other":
        raise ValueError('limits= takes numbers or dates. To name a column of limits, use Column(below="its name").')
    return cells.values


def _side(limit: Any, none: float, values: np.ndarray) -> np.ndarray:
    limit = np.broadcast_to(np.asarray(limit, dtype=float), len(values))
    return np.where(np.isfinite(limit), limit, none)


def _with_observed_limits(column: Column, values: np.ndarray, names: list[str]) -> Column:
    observed = values[np.isfinite(values)]
    if column.below == "smallest" and "smallest" not in names:
        return replace(column, below=observed.min(initial=np.inf))
    if column.above == "largest" and "largest" not in names:
        return replace(column, above=observed.max(initial=-np.inf))
    return column


def _position(names: list[str], name: Any, where: str) -> int:
    """Find a column by its name or, failing that, by its position."""
    if (spelled := spell(name)) in names:
        return names.index(spelled)
    if isinstance(name, Integral) and -len(names) <= int(name) < len(names):
        return int(name) % len(names)
    hint = "".join(f" Did you mean {near!r}?" for near in get_close_matches(spelled, names, n=1))
    raise ValueError(f"{where} names {name!r}, but the table has no such column.{hint}")
