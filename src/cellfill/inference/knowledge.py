"""What is declared about a table, beyond the layout of its matrix."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from cellfill.distributions import Ranges


@dataclass(frozen=True)
class Knowledge:
    bounds: Ranges = field(default_factory=dict)
    limits: Ranges = field(default_factory=dict)  # detection limits: the cell is missing because it lies there
    # In the order of evaluation: a column's inputs, and the function that gives it from some rows of the matrix.
    derived: Mapping[int, tuple[Sequence[int], Callable[[np.ndarray], np.ndarray]]] = field(default_factory=dict)
    groups: Sequence[int] = ()
    outcome: int | None = None
    delta: Mapping[int, float] = field(default_factory=dict)  # added to each draw of a numeric column
    support: np.ndarray | None = None  # a mask of the rows that the models learn from; None is all

    def support_of(self, values: np.ndarray) -> np.ndarray:
        return np.ones(len(values), bool) if self.support is None else self.support

    def range_of(self, column: int, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The bounds and the limits together, for the row positions `rows`."""
        low, high = np.full(len(rows), -np.inf), np.full(len(rows), np.inf)
        for ranges in self.bounds, self.limits:
            if column in ranges:
                low, high = np.fmax(low, ranges[column][0][rows]), np.fmin(high, ranges[column][1][rows])
        return low, high

    def dependants(self, column: int) -> list[int]:
        """The columns derived from `column`, directly or not."""
        found = [column]
        for j, (inputs, _) in self.derived.items():
            if set(inputs) & set(found):
                found.append(j)
        return found[1:]

    def derive(self, fills: np.ndarray, holes: np.ndarray) -> None:
        """Recompute the holes of the derived columns in place."""
        for j, (_, compute) in self.derived.items():
            with np.errstate(all="ignore"):
                np.copyto(fills[:, j], compute(fills), where=holes[:, j])
