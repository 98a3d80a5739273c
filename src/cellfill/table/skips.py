"""Not-applicable cells: holes that an answer in another column accounts for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import lgamma, log

import numpy as np

_MIN_ROWS = 3  # on either side of a detected rule
_FEW_ANSWERS = 12
MARGIN = log(1000)
"""A detected rule must beat these log odds against chance, after allowing for the number of rules tried."""


@dataclass(frozen=True)
class Skip:
    """`column` does not apply in rows where `controller` has one of `answers`."""

    column: int
    controller: int
    answers: tuple[float, ...]
    detected: bool = False


def detect_skips(values: np.ndarray, columns: np.ndarray, controllers: np.ndarray, coded: list[bool]) -> Iterator[Skip]:
    """Find the `columns` whose holes coincide exactly with one answer in one of the `controllers`.

    `coded` says of every column whether its values stand for labels.
    """
    for column in columns.tolist():
        holes = np.isnan(values[:, column])
        empty, answered = np.flatnonzero(holes), np.flatnonzero(~holes)
        if min(len(empty), len(answered)) < _MIN_ROWS:
            continue
        for controller in survivors(values, empty, controllers[controllers != column], _one_answer).tolist():
            under, elsewhere = values[empty, controller], values[answered, controller]
            answer = np.fmax.reduce(under)
            if np.isnan(answer) or (elsewhere == answer).any():
                continue
            counts = np.array([np.isfinite(under).sum(), np.isfinite(elsewhere).sum()])
            if (answer != 0 or coded[controller]) and _one_among_many(counts[0], elsewhere):
                continue
            odds = log_orderings(counts) - log(len(columns) * len(controllers))
            if counts.min() >= _MIN_ROWS and 2 * counts[0] >= len(empty) and odds > MARGIN:
                yield Skip(column, controller, (float(answer),), detected=True)
                break


def survivors(
    values: np.ndarray, rows: np.ndarray, columns: np.ndarray, holds: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """The `columns` for which a test holds on all `rows`. Most fail on the first few, so it tries those first."""
    size = 1
    while len(columns) and size < len(rows):
        size *= 8
        columns = columns[holds(values[rows[:size, ..., None], columns])]
    return columns


def log_orderings(counts: np.ndarray) -> float:
    """The log of the number of ways to order cells with these counts: the odds against their matching by chance."""
    return lgamma(counts.sum() + 1) - sum(lgamma(count + 1) for count in counts[counts > 1].tolist())


def _one_among_many(rows: int, others: np.ndarray) -> bool:
    """Whether an answer only singles out a unit: all the visits of a patient with no weight share a name and an age."""
    counts = np.unique(others[np.isfinite(others)], return_counts=True)[1]
    return len(counts) >= _FEW_ANSWERS and bool(rows < 3 * np.median(counts))


def _one_answer(cells: np.ndarray) -> np.ndarray:
    return ~(np.fmin.reduce(cells) < np.fmax.reduce(cells))
